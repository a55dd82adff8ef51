/* Aligned, checked allocation. */
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include <stdlib.h>
#include <string.h>

#include "context.h"

#if defined(_WIN32)
#include <malloc.h>
#elif defined(__linux__)
#include <sys/mman.h>
#endif

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static void *aligned(size_t bytes) {
#if defined(_WIN32)
    return _aligned_malloc(bytes, CACHE_LINE);
#else
    /* Touching fresh small pages costs more than most passes over them do. */
    const int large = bytes >= HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, large ? HUGE_PAGE : CACHE_LINE, bytes)) return NULL;
#if defined(MADV_HUGEPAGE)
    if (large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
#endif
}

void *km_allocate(km_context *context, int64_t count, size_t size) {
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
