/* Dense rows into the frame, as float32 and as int8 codes. */

KM_INLINE void shift_floats(const float *row, const float *later, const km_frame *frame, int64_t columns, float *out) {
    const vf scale = vf_set((float)frame->scale);
    const float *origin = frame->origin_float;
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
        KM_PREFETCH(later + j);
        vf_store(out + j, vf_mul(vf_sub(vf_load(row + j), vf_load(origin + j)), scale));
    }
    if (j < columns) {
        vf last = vf_load_part(row + j, (int)(columns - j));
        vf_store(out + j, vf_mul(vf_sub(last, vf_load(origin + j)), scale));
    }
}

KM_INLINE void shift_doubles(const double *row, const double *later, const km_frame *frame, int64_t columns,
                             float *out) {
    const vd scale = vd_set(frame->scale);
    const double *origin = frame->origin;
    int64_t j = 0;
    for (; j + 8 <= columns; j += 8) {
        KM_PREFETCH(later + j);
        vd_store_floats(out + j, vd_mul(vd_sub(vd_load(row + j), vd_load(origin + j)), scale));
    }
    if (j < columns) {
        vd last = vd_load_part(row + j, (int)(columns - j));
        vd_store_floats(out + j, vd_mul(vd_sub(last, vd_load(origin + j)), scale));
    }
}

KM_INLINE float *slot_floats(const km_pack *pack, int64_t slot) {
    return (float *)(pack->values + slot * pack->stride);
}

/* Sets the norms of a vector's worth of slots, of which `count` are in use. */
KM_INLINE void measure(const km_pack *pack, int32_t first, int32_t count, int64_t columns,
                       float tame_norm) {
    const float rate = km_rounding_rate(columns);
    vf squares[LANES];
    KM_UNROLL for (int r = 0; r < LANES; r++) squares[r] = vf_set(0);
    for (int64_t j = 0; j < columns; j += LANES) {
        KM_UNROLL for (int r = 0; r < LANES; r++) {
            vf values = vf_load(slot_floats(pack, first + r) + j);
            squares[r] = vf_madd(values, values, squares[r]);
        }
    }
    vf norms = fold(FOLD_SUM, squares);
    vm tame = vf_less(norms, vf_set(rate <= KM_MAX_RATE ? tame_norm : 0));
    vf_store(pack->norms + first, vf_select(tame, norms, vf_set(KM_WILD_NORM)));
    vf_store(pack->errors + first, vf_set(KM_MIN(rate, KM_MAX_RATE)));
    for (unsigned wild = ~vm_bits(tame) & first_bits(count); wild; wild >>= 1, first++) {
        if (wild & 1) memset(slot_floats(pack, first), 0, (size_t)pack->stride);
    }
}

/* Packs the listed rows (consecutive ones without a list) into slots 0 to count - 1.
 * `out` has room for whole panels of slots, and its padding columns hold zeros. */
static void pack_rows(const km_rows *rows, const km_frame *shared_frame, int64_t first,
                      const int32_t *list, int32_t count, float tame_norm,
                      const km_pack *shared_out) {
    /* Vector stores may alias anything, so what the loops read is copied to locals. */
    const km_frame frame = *shared_frame;
    const km_pack out = *shared_out;
    const int64_t columns = rows->columns, stride = rows->stride, bytes = row_bytes(rows);
    const int is_double = rows->is_double, ahead = prefetch_distance(bytes);
    const int64_t last = rows->count - 1 - first;
    const char *base = rows->values + first * stride;
    for (int32_t i = 0; list && i < KM_MIN(ahead, count); i++) {
        prefetch_row(base + list[i] * stride, bytes);
    }
    for (int32_t start = 0; start < count; start += LANES) {
        for (int32_t i = start; i < KM_MIN(start + LANES, count); i++) {
            const char *row = base + (list ? list[i] : i) * stride;
            const char *later = base + (list ? list[KM_MIN(i + ahead, count - 1)] : KM_MIN(i + ahead, last)) * stride;
            KM_PREFETCH(later);
            KM_PREFETCH(later + bytes - 1);
            if (is_double) {
                shift_doubles((const double *)row, (const double *)later, &frame, columns, slot_floats(&out, i));
            } else {
                shift_floats((const float *)row, (const float *)later, &frame, columns, slot_floats(&out, i));
            }
        }
        measure(&out, start, count - start, columns, tame_norm);
    }
}

#if CODE_LIMIT
/* Rounds packed floats to whole numbers q within +-limit, slot for slot.
 *
 * The step is |x|^2 / (q.x), which makes the residual x - step q orthogonal to x; keys.h relies
 * on that. Its length is then |x| tan(a), where a is the angle between x and q, and |x| sin(a) is
 * at most the length of the residual that plain rounding leaves. */
static void encode(const km_pack *shared_floats, int32_t count, int64_t columns, int limit,
                   const km_pack *shared_out) {
    const km_pack floats = *shared_floats, out = *shared_out;
    const float negligible = 0x1p-50f; /* smaller vectors become zeros, within KM_UNDERFLOW */
    for (int32_t first = 0; first < count; first += LANES) {
        const int32_t used = KM_MIN(LANES, count - first);
        vf peaks[LANES], products[LANES], residuals[LANES];
        KM_UNROLL for (int r = 0; r < LANES; r++) peaks[r] = products[r] = residuals[r] = vf_set(0);
        for (int64_t j = 0; j < columns; j += LANES) {
            KM_UNROLL for (int r = 0; r < LANES; r++) {
                peaks[r] = vf_max(peaks[r], vf_abs(vf_load(slot_floats(&floats, first + r) + j)));
            }
        }
        float peak[LANES], factor[LANES], product[LANES], residual[LANES];
        vf_store(peak, fold(FOLD_MAX, peaks));
        for (int r = 0; r < LANES; r++) factor[r] = (float)limit / KM_MAX(peak[r], negligible);

        for (int r = 0; r < used; r++) {
            const float *values = slot_floats(&floats, first + r);
            char *codes = out.values + (first + r) * out.stride;
            const vf times = vf_set(peak[r] > negligible ? factor[r] : 0);
            vf dot = vf_set(0), lost = vf_set(0);
            for (int64_t j = 0; j < columns; j += LANES) {
                vf value = vf_load(values + j), scaled = vf_mul(value, times);
                vi code = vi_round(scaled);
                vi_store_bytes(codes + j, vi_add(code, vi_set(128)));
                vf whole = vf_from_ints(code), rest = vf_sub(scaled, whole);
                dot = vf_madd(whole, value, dot);
                lost = vf_madd(rest, rest, lost);
            }
            products[r] = dot;
            residuals[r] = lost;
        }
        vf_store(product, fold(FOLD_SUM, products));
        vf_store(residual, fold(FOLD_SUM, residuals));

        for (int r = 0; r < used; r++) {
            const float norm = floats.norms[first + r];
            float step = 0, error = negligible * sqrtf((float)columns);
            if (peak[r] > negligible) {
                float square = residual[r] / (factor[r] * factor[r]);
                step = norm / product[r];
                error = sqrtf(square / (1 - square / norm)) + 0x1p-22f * sqrtf(norm);
            }
            out.norms[first + r] = norm;
            out.steps[first + r] = step;
            out.errors[first + r] = error * (1 + 0x1p-7f);
        }
    }
}
#endif
