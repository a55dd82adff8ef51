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
#include <string.h>

#include "kernels/kernels.h"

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
KM_INLINE float km_sq_dist_below(float approx_dist, float norm, float rate) {
    float sq_dist = (approx_dist - km_slack(norm, rate)) * (1 - KM_SHRINK_RATE * rate);
    return KM_MAX(sq_dist, 0);
}

/* The most that D can be, given the key. */
KM_INLINE float km_sq_dist_above(float approx_dist, float norm, float rate) {
    if (approx_dist >= KM_MAX_TRUSTED_APPROX) return KM_HUGE;
    return (KM_MAX(approx_dist, 0) + km_slack(norm, rate)) * (1 + KM_GROW_RATE * rate);
}

/* The most that the key can be, given that D is at most `square`. */
KM_INLINE float km_approx_above(float sq_dist, float norm, float rate) {
    return sq_dist * (1 + KM_GROW_RATE * rate) + km_slack(norm, rate);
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

#ifdef LANES /* The rest is for kernel bodies, which have vector operations. */
#include "kernels/isa/vector.h"

/* From a tile's key to bounds on the squared distance D. error_bounds.h covers float32 keys.
 *
 * A key from codes puts the codes' product in place of x.c. With residuals r and s, of lengths e
 * and f, that product is off by r.c + x.s - r.s. Since r is orthogonal to x, r.c = r.(c - x), and
 * likewise for s. So, wherever the distance is at most t, the key is off by a further
 *
 *     Q(t) = 2 (e min(|c|, t) + f min(|x|, t) + e f).
 *
 * In the units of error_bounds.h, with sums in eight lanes or more, the rounding errors are at
 * most: d/8 + 5 for the norms, 4 (d/8 + 5) + 4 because the residuals are orthogonal only to
 * rounding, and 12 for the inputs and the last operations. That makes the rate (0.7 d + 44) u. */

typedef struct {
    vf slack, shrink, grow;
    vf error, length; /* codes: at least e and |x| */
} row_bounds;

typedef struct {
    vf error, length; /* codes: at least f and |c| */
} center_bounds;

/* At least the root of a >= 0. */
KM_INLINE vf root_above(vf a) {
    return vf_mul(vf_sqrt_below(vf_max(a, vf_set(KM_UNDERFLOW))), vf_set(1 + 0x1p-9f));
}

KM_INLINE row_bounds bounds_of_rows(km_form form, vf norms, vf errors, int64_t columns) {
    vf rate = km_is_quantized(form) ? vf_set((0.7f * (float)columns + 44) * 0x1p-24f) : errors;
    vf norm = vf_abs(norms), one = vf_set(1);
    return (row_bounds){
        .slack = vf_madd(vf_mul(rate, vf_set(KM_SLACK_RATE)), norm, vf_set(KM_UNDERFLOW)),
        .shrink = vf_madd(rate, vf_set(-KM_SHRINK_RATE), one),
        .grow = vf_madd(rate, vf_set(KM_GROW_RATE), one),
        .error = errors,
        .length = km_is_quantized(form) ? root_above(norm) : one,
    };
}

KM_INLINE row_bounds bounds_of_slot(km_form form, const km_pack *pack, int32_t slot,
                                    int64_t columns) {
    return bounds_of_rows(form, vf_set(pack->norms[slot]), vf_set(pack->errors[slot]), columns);
}

/* Q(reach) / 2. */
KM_INLINE vf half_quantization_error(const row_bounds *row, center_bounds center, vf reach) {
    vf along_row = vf_mul(row->error, vf_add(vf_min(center.length, reach), center.error));
    return vf_madd(center.error, vf_min(row->length, reach), along_row);
}

/* At most D for every center whose key is `key` or more. For codes: either the distance exceeds
 * the root of the key, or Q at that root applies. */
KM_INLINE vf sq_dist_below(km_form form, vf approx_dist, const row_bounds *row,
                           center_bounds center) {
    vf sq_dist = vf_sub(approx_dist, row->slack);
    if (km_is_quantized(form)) {
        sq_dist = vf_madd(half_quantization_error(row, center, root_above(approx_dist)), vf_set(-2),
                          sq_dist);
    }
    return vf_max(vf_mul(sq_dist, row->shrink), vf_set(0));
}

/* At least D for the center with this key. For codes: D <= K + 2 (e + f) sqrt(D) + 2ef gives
 * sqrt(D) <= sqrt(K) + 2.5 (e + f), and Q at that distance applies. */
KM_INLINE vf sq_dist_above(km_form form, vf approx_dist, const row_bounds *row,
                           center_bounds center) {
    vf sq_dist = vf_mul(vf_add(vf_max(approx_dist, vf_set(0)), row->slack), row->grow);
    if (km_is_quantized(form)) {
        vf reach = vf_madd(vf_add(row->error, center.error), vf_set(2.5f), root_above(sq_dist));
        sq_dist = vf_madd(half_quantization_error(row, center, reach), vf_add(row->grow, row->grow),
                          sq_dist);
    }
    return vf_select(vf_less(approx_dist, vf_set(KM_MAX_TRUSTED_APPROX)), sq_dist, vf_set(KM_HUGE));
}

/* At least the key of every center whose D is at most `square`. */
KM_INLINE vf approx_above(km_form form, vf sq_dist, const row_bounds *row, center_bounds center) {
    vf approx_dist = vf_madd(sq_dist, row->grow, row->slack);
    if (!km_is_quantized(form)) return approx_dist;
    return vf_madd(half_quantization_error(row, center, root_above(sq_dist)), vf_set(2),
                   approx_dist);
}
#endif

#endif
