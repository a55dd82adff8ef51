/* Lock-free union-find, with path halving and linking by index, so that many threads may join sets
 * at once. DBSCAN builds its clusters with it.
 *
 * parents[i] <= i always, so there is no cycle, and a root changes only by an atomic
 * compare-and-swap, so no join is lost. A stale read gives an earlier ancestor, which is still in
 * the same set. The sets at the end do not depend on the order of the joins. */
#ifndef KM_UNION_FIND_H
#define KM_UNION_FIND_H

#include "kernels/base.h"

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
KM_INLINE int32_t km_shared_load(const int32_t *at) { return *(const volatile int32_t *)at; }
KM_INLINE void km_shared_store(int32_t *at, int32_t value) { *(volatile int32_t *)at = value; }
KM_INLINE int km_shared_replace(int32_t *at, int32_t old, int32_t value) {
    return _InterlockedCompareExchange((volatile long *)at, value, old) == old;
}
#else
KM_INLINE int32_t km_shared_load(const int32_t *at) {
    return __atomic_load_n(at, __ATOMIC_RELAXED);
}
KM_INLINE void km_shared_store(int32_t *at, int32_t value) {
    __atomic_store_n(at, value, __ATOMIC_RELAXED);
}
KM_INLINE int km_shared_replace(int32_t *at, int32_t old, int32_t value) {
    return __atomic_compare_exchange_n(at, &old, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}
#endif

/* Halves the path as it goes. Equal roots prove one set; while others join, unequal ones do not
 * prove two. */
KM_INLINE int32_t km_find_root(int32_t *parents, int32_t item) {
    for (;;) {
        const int32_t parent = km_shared_load(parents + item);
        const int32_t above = km_shared_load(parents + parent);
        KM_ASSERT(above <= parent && parent <= item);
        if (above == parent) return parent;
        km_shared_store(parents + item, above);
        item = above;
    }
}

KM_INLINE void km_join_sets(int32_t *parents, int32_t a, int32_t b) {
    do {
        a = km_find_root(parents, a), b = km_find_root(parents, b);
    } while (a != b && !km_shared_replace(parents + KM_MAX(a, b), KM_MAX(a, b), KM_MIN(a, b)));
}

#endif
