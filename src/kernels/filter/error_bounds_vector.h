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
KM_INLINE vf half_code_error(const row_bounds *row, center_bounds center, vf reach) {
    vf along_row = vf_mul(row->error, vf_add(vf_min(center.length, reach), center.error));
    return vf_madd(center.error, vf_min(row->length, reach), along_row);
}

/* At most D for every center whose key is `key` or more. For codes: either the distance exceeds
 * the root of the key, or Q at that root applies. */
KM_INLINE vf sq_dist_below(km_form form, vf key, const row_bounds *row, center_bounds center) {
    vf square = vf_sub(key, row->slack);
    if (km_is_quantized(form)) {
        square = vf_madd(half_code_error(row, center, root_above(key)), vf_set(-2), square);
    }
    return vf_max(vf_mul(square, row->shrink), vf_set(0));
}

/* At least D for the center with this key. For codes: D <= K + 2 (e + f) sqrt(D) + 2ef gives
 * sqrt(D) <= sqrt(K) + 2.5 (e + f), and Q at that distance applies. */
KM_INLINE vf sq_dist_above(km_form form, vf key, const row_bounds *row, center_bounds center) {
    vf square = vf_mul(vf_add(vf_max(key, vf_set(0)), row->slack), row->grow);
    if (km_is_quantized(form)) {
        vf reach = vf_madd(vf_add(row->error, center.error), vf_set(2.5f), root_above(square));
        square = vf_madd(half_code_error(row, center, reach), vf_add(row->grow, row->grow), square);
    }
    return vf_select(vf_less(key, vf_set(KM_MAX_TRUSTED_APPROX)), square, vf_set(KM_HUGE));
}

/* At least the key of every center whose D is at most `square`. */
KM_INLINE vf approx_above(km_form form, vf square, const row_bounds *row, center_bounds center) {
    vf key = vf_madd(square, row->grow, row->slack);
    if (!km_is_quantized(form)) return key;
    return vf_madd(half_code_error(row, center, root_above(square)), vf_set(2), key);
}
