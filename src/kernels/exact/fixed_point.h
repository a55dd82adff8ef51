/* The fixed-point format in which sums of doubles are exact, with its scalar operations.
 * exact_sums.h explains the arithmetic and has the vector forms. kmeans/cluster_sums.c chooses a
 * format that fits the data. */
#ifndef KM_FIXED_POINT_H
#define KM_FIXED_POINT_H

#include <float.h>
#include <string.h>

#include "kernels/base.h"

#if FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD == -1
#error "kmcore needs every operation rounded to its own type; on 32-bit x86 use -mfpmath=sse"
#endif

enum { KM_MAX_LIMBS = 128 };

/* A sum is held in `limbs` signed 64-bit integers, the most significant first. */
typedef struct {
    int limbs;
    double units[KM_MAX_LIMBS];    /* what one step of each limb is worth: a power of two */
    double rounders[KM_MAX_LIMBS]; /* 1.5 * 2^52 units */
} km_fixed_point;

/* Adds `value` to the unevaluated sum *high + *low (Knuth's two-sum). */
static inline void km_add_exactly(double value, double *high, double *low) {
    double sum = *high + value, absorbed = sum - *high;
    *low += (*high - (sum - absorbed)) + (value - absorbed);
    *high = sum;
}

/* Adds limb * unit, in two halves that a double holds exactly. */
static inline void km_add_limb(int64_t limb, double unit, double *high, double *low) {
    km_add_exactly((double)(limb >> 32) * (0x1p32 * unit), high, low);
    km_add_exactly((double)(limb & 0xffffffff) * unit, high, low);
}

/* Adds one value, times `sign`, to the limbs that lie `stride` apart. */
static inline void km_accumulate(const km_fixed_point *format, double value, int64_t sign,
                                 int64_t *limbs, int64_t stride) {
    KM_ASSERT(format->limbs <= KM_MAX_LIMBS && (sign == 1 || sign == -1));
    for (int limb = 0; limb < format->limbs; limb++) {
        double rounder = format->rounders[limb], rounded = value + rounder;
        int64_t plus, minus;
        memcpy(&plus, &rounded, sizeof plus);
        memcpy(&minus, &rounder, sizeof minus);
        limbs[limb * stride] += sign * (plus - minus);
        value -= rounded - rounder;
    }
}

#endif
