/* How far a float32 key can be from the squared distance that it estimates.
 *
 * In the frame, let x be a row, c a center, N = |x|^2, D = |x - c|^2 and u = 2^-24. A tile
 * computes the key K = (|x|^2 + |c|^2) - 2 x.c. In units of u (|x|^2 + |c|^2), which bounds
 * 2u |x||c|, the errors are at most: d for the dot product of d terms in any order, d/4 + 5 for
 * the norms (summed in four lanes or more), 4 for rounding x and c to float32, and 4 for the last
 * additions. While d u <= 1/32, higher-order terms add under 4%. With the rate
 * g = (1.3 d + 16) u, and since |c|^2 <= 2N + 2D,
 *
 *     |K - D| <= g (3N + 2D) + KM_UNDERFLOW.
 *
 * The bound names no center, so one far center costs the others no precision. The constants
 * below leave room for the rounding of the bounds themselves and of the reference formula. */
#ifndef KM_ERROR_BOUNDS_H
#define KM_ERROR_BOUNDS_H

#include <math.h>

#include "kernels/kernels.h"

/* Covers underflow in float32 and, with scales up to KM_MAX_SCALE, in the reference formula. */
#define KM_UNDERFLOW 0x1p-80f
#define KM_MAX_SCALE 0x1p480
#define KM_MAX_RATE 0x1p-5f

/* A vector too long for float32 is "wild" and is packed as zeros. A wild row gets a norm that
 * makes each of its keys negative and its slack huge, so the reference formula decides it. A
 * wild center gets a norm that is a lower bound on its distance from every tame row:
 * (2^41 - 2^39)^2 > 2^80. No upper bound is drawn from a key that large. */
#define KM_MAX_ROW_NORM 0x1p78f
#define KM_MAX_CENTER_NORM 0x1p82f
#define KM_OUT_OF_RANGE_NORM (-0x1p110f)
#define KM_OUT_OF_RANGE_CENTER_NORM 0x1p80f
#define KM_MAX_TRUSTED_APPROX 0x1p79f
#define KM_HUGE 0x1p120f

/* Padding must never have the least key. This is above every key of a tame row, which is at most
 * (2^39 + 2^41)^2, and it vanishes beside KM_OUT_OF_RANGE_NORM, where the tie goes to a real
 * center. */
#define KM_PADDING_NORM 0x1p84f

#define KM_SLACK_RATE 3.2f
#define KM_SHRINK_RATE 3.0f
#define KM_GROW_RATE 4.0f

KM_INLINE float km_rounding_rate(int64_t terms) { return (1.3f * (float)terms + 16) * 0x1p-24f; }

KM_INLINE float km_slack(float norm, float rate) {
    return KM_SLACK_RATE * rate * fabsf(norm) + KM_UNDERFLOW;
}

/* The least that D can be, given the key. */
KM_INLINE float km_sq_dist_below(float key, float norm, float rate) {
    float square = (key - km_slack(norm, rate)) * (1 - KM_SHRINK_RATE * rate);
    return KM_MAX(square, 0);
}

/* The most that D can be, given the key. */
KM_INLINE float km_sq_dist_above(float key, float norm, float rate) {
    if (key >= KM_MAX_TRUSTED_APPROX) return KM_HUGE;
    return (KM_MAX(key, 0) + km_slack(norm, rate)) * (1 + KM_GROW_RATE * rate);
}

/* The most that the key can be, given that D is at most `square`. */
KM_INLINE float km_approx_above(float square, float norm, float rate) {
    return square * (1 + KM_GROW_RATE * rate) + km_slack(norm, rate);
}

/* A lower bound is scaled by this before its lowest bits give way to its epoch. */
#define KM_STAMP_ROOM (1 - 0x1p-18f)
/* Lower bounds stay below this, and so below the root of KM_HUGE, which caps upper bounds. */
#define KM_FARTHEST 0x1p45f

KM_INLINE float km_stamp(float lower, int epoch) {
    uint32_t bits;
    lower = KM_MIN(KM_MAX(lower, 0), KM_FARTHEST) * KM_STAMP_ROOM;
    memcpy(&bits, &lower, sizeof bits);
    bits = (bits & ~(uint32_t)(KM_EPOCHS - 1)) | (uint32_t)epoch;
    memcpy(&lower, &bits, sizeof bits);
    return lower;
}

#endif
