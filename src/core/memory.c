/* Aligned, checked allocation for the whole engine; context.h has the interface. It asks for no
 * huge pages: they gain a few percent when the system has them at hand, and lose more in a virtual
 * machine that must first fetch them from its host. */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#include <string.h>

#include "core/context.h"

#if defined(_WIN32)
#include <malloc.h>
#endif

enum { CACHE_LINE = 64 };

static void *aligned(size_t bytes) {
#if defined(_WIN32)
    return _aligned_malloc(bytes, CACHE_LINE);
#else
    void *memory;
    return posix_memalign(&memory, CACHE_LINE, bytes) ? NULL : memory;
#endif
}

void *km_allocate(km_context *context, int64_t count, size_t size) {
    KM_ASSERT(size > 0);
    void *memory = NULL;
    if ((uint64_t)count <= PTRDIFF_MAX / size) memory = aligned(KM_MAX((size_t)count * size, 1));
    if (!memory && context->status == KM_OK) context->status = KM_NO_MEMORY;
    return memory;
}

void *km_allocate_zeros(km_context *context, int64_t count, size_t size) {
    void *memory = km_allocate(context, count, size);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

void km_free(void *memory) {
#if defined(_WIN32)
    _aligned_free(memory);
#else
    free(memory);
#endif
}
