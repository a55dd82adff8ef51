/* Sets of lanes and of rows, held as the bits of an integer. */
#ifndef KM_BITS_H
#define KM_BITS_H

#include "kernels/base.h"

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
KM_INLINE int km_lowest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanForward64(&index, bits);
    return (int)index;
}
#else
KM_INLINE int km_lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
#endif

/* The baseline of x86 has no instruction for this. */
KM_INLINE int km_count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555u;
    bits = (bits & 0x3333333333333333u) + (bits >> 2 & 0x3333333333333333u);
    return (int)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
}

KM_INLINE uint64_t km_bit(int index) { return (uint64_t)1 << index; }

/* The lowest `count` bits, for a count from 1 to 64. */
KM_INLINE uint64_t km_low_bits(int count) { return UINT64_MAX >> (64 - count); }

/* Runs a statement with `index` at each bit of a set, from the lowest. The set is read once. */
#define KM_EACH_BIT(index, bits)                                             \
    for (uint64_t index##_rest = (bits), index = 0;                          \
         index##_rest && (index = (uint64_t)km_lowest_bit(index##_rest), 1); \
         index##_rest &= index##_rest - 1)

#endif
