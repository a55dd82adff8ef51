/* How far an approximate distance can be from the squared distance that it estimates. This forward
 * error analysis is what makes the filters exact: a center is ruled out only by these bounds. The
 * first half covers float32 products, in scalar code for the layers above. The second half adds
 * quantized products, in vector code for the kernels.
 *
 * In scaled coordinates, let x be a row, c a center, N = |x|^2, D = |x - c|^2, d the number of
 * columns and u = 2^-24. The microkernel computes the approximate distance
 *
 *     A = (|x|^2 + |c|^2) - 2 x.c.
 *
 * In units of u (|x|^2 + |c|^2), which bounds 2u |x||c|, its errors are at most:
 *
 *     d        for the dot product of d terms, in any order (Higham 2002, section 3.1);
 *     d/4 + 5  for the norms, which are summed in four lanes or more;
 *     4        for rounding x and c to float32;
 *     4        for the last additions.
 *
 * While d u <= 1/32, higher-order terms add under 4%. With the rounding rate g = (1.3 d + 16) u,
 * and since |c|^2 <= 2N + 2D,
 *
 *     |A - D| <= g (3N + 2D) + KM_UNDERFLOW.
 *
 * Solved for D, that is an absolute slack, which depends on the row alone, and a factor that
 * shrinks or grows A. The bound names no center, so one far center costs the others no precision.
 * The constants below leave room for the rounding of the bounds themselves and of the reference
 * formula. */
#ifndef KM_ERROR_BOUNDS_H
#define KM_ERROR_BOUNDS_H

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

/* The largest scale, and the largest rounding rate, for which the analysis holds. */
#define KM_MAX_SCALE 0x1p480
#define KM_MAX_RATE 0x1p-5f

/* A vector too long for float32 is out of range, and is packed as zeros. Such a row gets a norm
 * that makes each of its approximate distances negative and its slack huge, so the reference
 * formula decides it. Such a center gets a norm that is a lower bound on its squared distance from
 * every row in range: (2^41 - 2^39)^2 > 2^80. No upper bound is drawn from an approximate distance
 * that large. */
#define KM_MAX_ROW_NORM 0x1p78f
#define KM_MAX_CENTER_NORM 0x1p82f
#define KM_OUT_OF_RANGE_NORM (-0x1p110f)
#define KM_OUT_OF_RANGE_CENTER_NORM 0x1p80f
#define KM_MAX_TRUSTED_APPROX 0x1p79f
#define KM_HUGE 0x1p120f

/* Padding must never seem nearest. This is above every approximate distance of a row in range,
 * which is at most (2^39 + 2^41)^2. It vanishes beside KM_OUT_OF_RANGE_NORM, where the tie goes to
 * a real center. */
#define KM_PADDING_NORM 0x1p84f

/* Multiples of g: the 3 of 3N and the 2 of 2D, with the room mentioned above. */
#define KM_SLACK_RATE 3.2f
#define KM_SHRINK_RATE 3.0f
#define KM_GROW_RATE 4.0f

KM_INLINE float km_rounding_rate(int64_t terms) { return (1.3f * (float)terms + 16) * 0x1p-24f; }

KM_INLINE float km_slack(float norm, float rate) {
    return KM_SLACK_RATE * rate * fabsf(norm) + KM_UNDERFLOW;
}

/* The least that D can be, given A. */
KM_INLINE float km_sq_dist_below(float approx_dist, float norm, float rate) {
    float sq_dist = (approx_dist - km_slack(norm, rate)) * (1 - KM_SHRINK_RATE * rate);
    return KM_MAX(sq_dist, 0);
}

/* The most that D can be, given A. */
KM_INLINE float km_sq_dist_above(float approx_dist, float norm, float rate) {
    if (approx_dist >= KM_MAX_TRUSTED_APPROX) return KM_HUGE;
    return (KM_MAX(approx_dist, 0) + km_slack(norm, rate)) * (1 + KM_GROW_RATE * rate);
}

/* The most that A can be, given that D is at most `sq_dist`. */
KM_INLINE float km_approx_above(float sq_dist, float norm, float rate) {
    return sq_dist * (1 + KM_GROW_RATE * rate) + km_slack(norm, rate);
}

/* A lower bound is scaled by this before its lowest bits give way to its epoch. */
#define KM_STAMP_ROOM (1 - 0x1p-18f)
/* Lower bounds stay below this, and so below the root of KM_HUGE, which caps upper bounds. */
#define KM_FARTHEST 0x1p45f

/* A lower bound as km_block stores it: rounded down, with the epoch in its lowest bits. */
KM_INLINE float km_stamp(float lower, int epoch) {
    KM_ASSERT(0 <= epoch && epoch < KM_EPOCHS);
    uint32_t bits;
    lower = KM_MIN(KM_MAX(lower, 0), KM_FARTHEST) * KM_STAMP_ROOM;
    memcpy(&bits, &lower, sizeof bits);
    bits = (bits & ~(uint32_t)(KM_EPOCHS - 1)) | (uint32_t)epoch;
    memcpy(&lower, &bits, sizeof bits);
    return lower;
}

#ifdef LANES /* The rest is for kernel bodies, which have vector operations. */
#include "kernels/isa/vector.h"

/* Quantized vectors put their own product in place of x.c. Let r and s be the residuals that
 * quantizing x and c leaves, with lengths e and f. Then that product is off by r.c + x.s - r.s.
 * pack.h makes r orthogonal to x, so r.c = r.(c - x), and likewise for s. So, wherever the distance
 * is at most t, A is off by a further
 *
 *     Q(t) = 2 (e min(|c|, t) + f min(|x|, t) + e f).
 *
 * In the units above, with sums in eight lanes or more, the rounding errors are at most:
 *
 *     d/8 + 5          for the norms;
 *     4 (d/8 + 5) + 4  because the residuals are orthogonal only to rounding;
 *     12               for the inputs and the last operations.
 *
 * That makes the rounding rate (0.7 d + 44) u. With four lanes, the term in d doubles. */

typedef struct {
    vf slack, shrink, grow;
    vf error, length; /* quantized: at least e and |x| */
} row_bounds;

typedef struct {
    vf error, length; /* quantized: at least f and |c| */
} center_bounds;

/* At least the root of a >= 0. */
KM_INLINE vf root_above(vf a) {
    return vf_mul(vf_sqrt_below(vf_max(a, vf_set(KM_UNDERFLOW))), vf_set(1 + 0x1p-9f));
}

KM_INLINE row_bounds bounds_of_rows(km_form form, vf norms, vf errors, int64_t columns) {
    const float per_column = LANES < 8 ? 1.4f : 0.7f;
    vf rate =
        km_is_quantized(form) ? vf_set((per_column * (float)columns + 44) * 0x1p-24f) : errors;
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

KM_INLINE center_bounds bounds_of_group(const km_panels *panels, int64_t group) {
    return (center_bounds){vf_set(panels->group_errors[group]),
                           vf_set(panels->group_lengths[group])};
}

/* The same for a group in each lane. */
KM_INLINE center_bounds bounds_of_groups(km_form form, const km_panels *panels, vi groups) {
    if (!km_is_quantized(form)) return (center_bounds){vf_set(0), vf_set(0)};
    return (center_bounds){vf_gather(panels->group_errors, groups),
                           vf_gather(panels->group_lengths, groups)};
}

/* Q(reach) / 2. */
KM_INLINE vf half_quantization_error(const row_bounds *row, center_bounds center, vf reach) {
    vf along_row = vf_mul(row->error, vf_add(vf_min(center.length, reach), center.error));
    return vf_madd(center.error, vf_min(row->length, reach), along_row);
}

/* At most D, for every center whose A is `approx_dist` or more. If quantized: either the distance
 * exceeds sqrt(A), or Q at that root applies. */
KM_INLINE vf sq_dist_below(km_form form, vf approx_dist, const row_bounds *row,
                           center_bounds center) {
    vf sq_dist = vf_sub(approx_dist, row->slack);
    if (km_is_quantized(form)) {
        sq_dist = vf_madd(half_quantization_error(row, center, root_above(approx_dist)), vf_set(-2),
                          sq_dist);
    }
    return vf_max(vf_mul(sq_dist, row->shrink), vf_set(0));
}

/* The same for the distance t, to within one rounding. int16 has precision to spare, and takes a
 * shorter way: Q(t) <= 2 (e + f) t + 2ef gives A - slack <= (t sqrt(1 + 2g) + e + f)^2. */
KM_INLINE vf dist_below(km_form form, vf approx_dist, const row_bounds *row, center_bounds center) {
    if (form != KM_INT16) return vf_sqrt(sq_dist_below(form, approx_dist, row, center));
    const vf root = vf_sqrt(vf_max(vf_sub(approx_dist, row->slack), vf_set(0)));
    return vf_max(vf_mul(vf_sub(root, vf_add(row->error, center.error)), row->shrink), vf_set(0));
}

/* At least D, for the center with this A. If quantized: D <= A + 2 (e + f) sqrt(D) + 2ef gives
 * sqrt(D) <= sqrt(A) + 2.5 (e + f), and Q at that distance applies. */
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

/* At least A, for every center whose D is at most `sq_dist`. */
KM_INLINE vf approx_above(km_form form, vf sq_dist, const row_bounds *row, center_bounds center) {
    vf approx_dist = vf_madd(sq_dist, row->grow, row->slack);
    if (!km_is_quantized(form)) return approx_dist;
    return vf_madd(half_quantization_error(row, center, root_above(sq_dist)), vf_set(2),
                   approx_dist);
}
#endif

#endif
