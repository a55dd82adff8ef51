/* Quickselect (Hoare's FIND, 1961): an order statistic in expected linear time. It gives the
 * medians of the trees and of the scaling, and partial sorts elsewhere. */
#ifndef KM_SELECT_H
#define KM_SELECT_H

#include <stdlib.h>

#include "kernels/base.h"

typedef struct {
    double key;
    int32_t id;
} km_keyed;

/* Puts the item of this rank in its sorted place, smaller keys before it and larger ones after. */
KM_INLINE void km_select(km_keyed *items, int64_t count, int64_t rank) {
    KM_ASSERT(count <= 1 || (0 <= rank && rank < count));
    for (int64_t low = 0, high = count - 1; low < high;) {
        const double pivot = items[rank].key;
        int64_t left = low, right = high;
        while (left <= right) {
            while (items[left].key < pivot) left++;
            while (pivot < items[right].key) right--;
            if (left <= right) {
                const km_keyed swapped = items[left];
                items[left++] = items[right];
                items[right--] = swapped;
            }
        }
        if (right < rank) low = left;
        if (rank < left) high = right;
    }
}

static inline int km_compare_keyed(const void *one, const void *other) {
    const km_keyed *a = one, *b = other;
    return a->key < b->key ? -1 : a->key > b->key ? 1 : (a->id > b->id) - (a->id < b->id);
}

/* Sorts by key, and equal keys by id. */
KM_INLINE void km_sort(km_keyed *items, int64_t count) {
    qsort(items, (size_t)count, sizeof *items, km_compare_keyed);
}

#endif
