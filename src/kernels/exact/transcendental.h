/* The exponential and the logarithm, by range reduction and a series. They use basic operations
 * alone, since those of C libraries differ in their last bits. Both are within a few units in the
 * last place, and have no branch, so that compilers turn loops over them into vector code.
 * Mixtures, fuzzy c-means and the categorical methods use them. */
#ifndef KM_TRANSCENDENTAL_H
#define KM_TRANSCENDENTAL_H

#include <string.h>

#include "kernels/base.h"

/* log(2) in two parts. The first times any exponent is exact. */
#define KM_LOG2_HIGH 0x1.62e42feep-1
#define KM_LOG2_LOW 0x1.a39ef35793c76p-33

KM_INLINE uint64_t km_bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KM_INLINE double km_double_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For x <= 709. Below -708, where results stop being normal numbers, it gives zero. */
KM_INLINE double km_exp(double x) {
    /* Adding this rounds to an integer n, and leaves n in the lowest bits. */
    const double rounder = 0x1.8p52, shifted = x * 0x1.71547652b82fep0 + rounder;
    const double n = shifted - rounder, r = (x - n * KM_LOG2_HIGH) - n * KM_LOG2_LOW;
    /* Taylor's series; |r| <= 0.35, so the first term left out is below 2^-57. */
    const double r2 = r * r;
    double even = 1.0 / 479001600, odd = 1.0 / 6227020800;
    even = even * r2 + 1.0 / 3628800, odd = odd * r2 + 1.0 / 39916800;
    even = even * r2 + 1.0 / 40320, odd = odd * r2 + 1.0 / 362880;
    even = even * r2 + 1.0 / 720, odd = odd * r2 + 1.0 / 5040;
    even = even * r2 + 1.0 / 24, odd = odd * r2 + 1.0 / 120;
    even = even * r2 + 1.0 / 2, odd = odd * r2 + 1.0 / 6;
    const double series = 1 + (r + r2 * (even + r * odd));
    const double power = km_double_of((km_bits_of(shifted) + 1023) << 52);
    return x < -708 ? 0 : series * power;
}

/* For positive normal x. */
KM_INLINE double km_log(double x) {
    /* x = 2^n m, with m from sqrt(1/2) to sqrt(2). */
    const uint64_t least = km_bits_of(0x1.6a09e667f3bcdp-1), fraction = ((uint64_t)1 << 52) - 1;
    const uint64_t bits = km_bits_of(x) + (km_bits_of(1) - least);
    const double n = km_double_of(km_bits_of(0x1p52) | bits >> 52) - (0x1p52 + 1023);
    const double m = km_double_of((bits & fraction) + least);
    /* log(m) = 2 atanh(z); |z| <= 0.18, so the first term left out is below 2^-60 of it. */
    const double z = (m - 1) / (m + 1), z2 = z * z, z4 = z2 * z2;
    double even = 2.0 / 19, odd = 2.0 / 21;
    even = even * z4 + 2.0 / 15, odd = odd * z4 + 2.0 / 17;
    even = even * z4 + 2.0 / 11, odd = odd * z4 + 2.0 / 13;
    even = even * z4 + 2.0 / 7, odd = odd * z4 + 2.0 / 9;
    even = even * z4 + 2.0 / 3, odd = odd * z4 + 2.0 / 5;
    return n * KM_LOG2_HIGH + (2 * z + (z * z2 * (even + z2 * odd) + n * KM_LOG2_LOW));
}

#endif
