/* A page of a mapped file that has been truncated, or whose disk is full or fails, raises SIGBUS in
 * whichever thread touches it. Copying rows out with read(2) would avoid that, at the cost of a
 * copy in every pass. So while a mapping is guarded, a handler moves it aside and puts zeros in its
 * place. The interrupted loop then runs to its end, and its caller discards the result.
 *
 * The handler is installed only while there is a guard, and passes on every other SIGBUS. Moving a
 * mapping without leaving a hole, into which other threads would fall, takes Linux 5.13. */
#define _GNU_SOURCE
#include "core/mappings.h"

#ifdef __linux__
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4 /* The C library's headers may be older than the kernel. */
#endif

enum { MOST_MAPPINGS = 1024 };

typedef struct {
    void *_Atomic start; /* NULL while the entry is free */
    size_t length;
    int guards;
    atomic_int has_failed;
    void *_Atomic moved; /* where the file's pages are, after a failure */
} mapping;

static mapping mappings[MOST_MAPPINGS];
static int n_guarded;
static atomic_int n_failed;
static struct sigaction previous;

/* Returns whether the access can be tried again. */
static int replace_by_zeros(mapping *file) {
    if (atomic_exchange(&file->has_failed, 1)) return 1; /* Another thread is at it. */
    n_failed++;
    void *moved =
        mremap(file->start, file->length, file->length, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    if (moved == MAP_FAILED) return 0;
    file->moved = moved;
    return mmap(file->start, file->length, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *unused) {
    (void)unused;
    const int error = errno, is_fault = info->si_code > 0;
    int is_handled = 0;
    for (mapping *file = mappings; is_fault && file < mappings + MOST_MAPPINGS; file++) {
        const uintptr_t start = (uintptr_t)file->start;
        if (start && (uintptr_t)info->si_addr - start < file->length)
            is_handled = replace_by_zeros(file);
    }
    if (!is_handled) {
        /* A fault comes again by itself, and then goes to the earlier handler. */
        sigaction(number, &previous, NULL);
        if (!is_fault) raise(number);
    }
    errno = error;
}

int km_guard_mapping(void *start, size_t length) {
    int guard = -1;
    for (int i = 0, seen = 0; i < MOST_MAPPINGS && (seen < n_guarded || guard < 0); i++) {
        if (mappings[i].start == start) {
            mappings[i].guards++;
            return i;
        }
        if (mappings[i].start) seen++;
        else if (guard < 0) guard = i;
    }
    if (guard < 0) return -1;
    mappings[guard].length = length;
    mappings[guard].guards = 1;
    mappings[guard].start = start;
    if (n_guarded++ == 0) {
        struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
        sigemptyset(&action.sa_mask);
        sigaction(SIGBUS, &action, &previous);
    }
    return guard;
}

int km_mapping_failed(int guard) { return guard >= 0 && mappings[guard].has_failed; }
int km_any_mapping_failed(void) { return n_failed > 0; }

void km_unguard_mapping(int guard) {
    if (guard < 0 || --mappings[guard].guards > 0) return;
    mapping *file = mappings + guard;
    void *start = atomic_exchange(&file->start, NULL), *moved = atomic_exchange(&file->moved, NULL);
    if (moved) mremap(moved, file->length, file->length, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    n_failed -= atomic_exchange(&file->has_failed, 0);
    if (--n_guarded == 0) {
        struct sigaction current;
        sigaction(SIGBUS, NULL, &current);
        if (current.sa_sigaction == on_bus_error) sigaction(SIGBUS, &previous, NULL);
    }
}

#else
int km_guard_mapping(void *start, size_t length) { return (void)start, (void)length, -1; }
int km_mapping_failed(int guard) { return (void)guard, 0; }
int km_any_mapping_failed(void) { return 0; }
void km_unguard_mapping(int guard) { (void)guard; }
#endif
