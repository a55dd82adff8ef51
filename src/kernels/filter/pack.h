/* Packing for the microkernel: dense rows go to float32 in scaled coordinates, and from there to
 * int8 or int16 by scalar quantization, with one step for each vector. This is the only place where
 * the distance filters read dense rows. matrix/packed_cache.c and the passes of assign/ and kmeans/
 * pack rows and centers with it. */
#ifndef KM_KERNEL_PACK_H
#define KM_KERNEL_PACK_H

#include "kernels/filter/error_bounds.h"

KM_INLINE void shift_floats(km_element type, km_row row, const char *later,
                            const km_scaling *scaling, int64_t columns, float *out) {
    const vf scale = vf_set((float)scaling->scale);
    const float *origin = scaling->origin_float;
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
        KM_PREFETCH(later + j * km_elements[type].size);
        vf_store(out + j,
                 vf_mul(vf_sub(load_floats(type, row, j, LANES), vf_load(origin + j)), scale));
    }
    if (j < columns) {
        vf last = load_floats(type, row, j, (int)(columns - j));
        vf_store(out + j, vf_mul(vf_sub(last, vf_load(origin + j)), scale));
    }
}

KM_INLINE void shift_doubles(const double *row, const double *later, const km_scaling *scaling,
                             int64_t columns, float *out) {
    const vd scale = vd_set(scaling->scale);
    const double *origin = scaling->origin;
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

/* out = (row - origin) * scale. `later` is a row to prefetch. */
KM_INLINE void shift_row(km_element type, km_row row, const char *later, const km_scaling *scaling,
                         int64_t columns, float *out) {
    if (type == KM_F64) {
        shift_doubles((const double *)row.values, (const double *)later, scaling, columns, out);
    } else {
        shift_floats(type, row, later, scaling, columns, out);
    }
}

KM_INLINE float *slot_floats(const km_pack *pack, int64_t slot) {
    return (float *)(pack->values + slot * pack->stride);
}

/* Sets the norms of a vector's worth of slots, of which `count` are in use. */
KM_INLINE void set_norms(const km_pack *pack, int32_t first, int32_t count, int64_t columns,
                         float max_norm) {
    const float rate = km_rounding_rate(columns);
    vf squares[LANES];
    KM_UNROLL for (int r = 0; r < LANES; r++) squares[r] = vf_set(0);
    for (int64_t j = 0; j < columns; j += LANES) {
        KM_UNROLL for (int r = 0; r < LANES; r++) {
            vf values = vf_load(slot_floats(pack, first + r) + j);
            squares[r] = vf_madd(values, values, squares[r]);
        }
    }
    vf norms = reduce_each(REDUCE_SUM, squares);
    vm in_range = vf_less(norms, vf_set(rate <= KM_MAX_RATE ? max_norm : 0));
    vf_store(pack->norms + first, vf_select(in_range, norms, vf_set(KM_OUT_OF_RANGE_NORM)));
    vf_store(pack->errors + first, vf_set(KM_MIN(rate, KM_MAX_RATE)));
    for (unsigned out_of_range = ~vm_bits(in_range) & first_bits(count); out_of_range;
         out_of_range >>= 1, first++) {
        if (out_of_range & 1) memset(slot_floats(pack, first), 0, (size_t)pack->stride);
    }
}

/* Shifts those of the listed rows that go into the slots from `start` to a vector's worth later. */
KM_INLINE void shift_rows(km_element type, const km_rows *rows, const km_scaling *scaling,
                          int64_t first, const int32_t *list, int32_t start, int32_t count,
                          int ahead, const km_pack *out) {
    const int64_t last = rows->count - 1 - first, bytes = rows->columns * km_elements[type].size;
    for (int32_t i = start; i < KM_MIN(start + LANES, count); i++) {
        const km_row row = km_row_at(type, rows, first + (list ? list[i] : i));
        const int64_t next = list ? list[KM_MIN(i + ahead, count - 1)] : KM_MIN(i + ahead, last);
        const char *later = later_row(type, rows, first + next);
        KM_PREFETCH(later);
        KM_PREFETCH(later + bytes - 1);
        shift_row(type, row, later, scaling, rows->columns, slot_floats(out, i));
    }
}

/* Packs the listed rows (consecutive ones without a list) into slots 0 to count - 1.
 * `out` has room for whole panels of slots, and its padding columns hold zeros. */
static void pack_rows(const km_rows *shared_rows, const km_scaling *shared_scaling, int64_t first,
                      const int32_t *list, int32_t count, float max_norm,
                      const km_pack *shared_out) {
    /* Vector stores may alias anything, so what the loops read is copied to locals. */
    const km_rows rows = *shared_rows;
    const km_scaling scaling = *shared_scaling;
    const km_pack out = *shared_out;
    KM_ASSERT(!rows.starts && out.stride >= 4 * km_round_up(rows.columns, LANES));
    const int64_t bytes = km_row_bytes(&rows);
    const int ahead = prefetch_distance(bytes);
    for (int32_t i = 0; list && i < KM_MIN(ahead, count); i++) {
        prefetch_row(later_row(rows.type, &rows, first + list[i]), bytes);
    }
    for (int32_t start = 0; start < count; start += LANES) {
        KM_FOR_EACH_ELEMENT(rows.type, shift_rows, &rows, &scaling, first, list, start, count,
                            ahead, &out);
        set_norms(&out, start, count - start, rows.columns, max_norm);
    }
}

#if INT8_LIMIT
/* An int16 vector has about this length, so that each entry fits and so does a dot product. */
#define INT16_LENGTH 32000.0f
/* Shorter vectors become zeros, within KM_UNDERFLOW. */
#define NEGLIGIBLE 0x1p-50f

/* Rounding lengthens half a run by at most sqrt(KM_RUN / 2) / 2, which leaves it under 181. */
#define HALF_RUN_LENGTH 178.0f

/* Lane by lane, the squares of what must each come to at most 127 in int8: an entry, a pair's sum
 * as a share of its limit, and likewise the length of half a run (microkernel.h). */
KM_INLINE vf int8_sq_sizes(const float *values, int64_t columns, int limit) {
    vf largest = vf_set(0);
    for (int64_t start = 0; start < columns; start += KM_RUN) {
        vf peaks = vf_set(0), sums = peaks;
        for (int64_t j = start; j < KM_MIN(columns, start + KM_RUN); j += LANES) {
            const vf value = vf_load(values + j), square = vf_mul(value, value);
            peaks = vf_max(peaks, square);
            sums = vf_add(sums, square);
            if (!SUMS_IN_INT16 || limit == 127) continue;
            /* A pair that adds up to 127 is rounded to at most 2 KM_PAIR_LIMIT. */
            const vf pairs = combine(REDUCE_SUM, value, value, 0);
            peaks = vf_max(peaks, vf_mul(pairs, pairs));
        }
        if (SUMS_IN_INT16) {
            /* Level 1 would add the two halves of the run. */
            KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) {
                if (level != 1) sums = combine(REDUCE_SUM, sums, sums, level);
            }
            const float share = 127 / HALF_RUN_LENGTH;
            peaks = vf_max(peaks, vf_mul(sums, vf_set(share * share)));
        }
        largest = vf_max(largest, peaks);
    }
    return largest;
}

KM_INLINE vf int8_sizes(const km_pack *floats, int32_t first, int64_t columns, int limit) {
    vf squares[LANES];
    for (int r = 0; r < LANES; r++)
        squares[r] = int8_sq_sizes(slot_floats(floats, first + r), columns, limit);
    return vf_sqrt(reduce_each(REDUCE_MAX, squares));
}

/* Rows are rounded a few at a time, which hides the latency of their sums. */
enum { ROUNDED_ROWS = 4 };

/* Rounds the slots from first + start on, each times its factor. Lane by lane, `products` gets the
 * dot product of the floats with the whole numbers, and `residuals` the squares of what is lost. */
KM_INLINE void round_rows(km_form form, const km_pack *floats, int32_t first, int start,
                          int32_t count, int64_t columns, const float *factors, const km_pack *out,
                          const km_rows *later, vf *products, vf *residuals) {
    const float *values[ROUNDED_ROWS];
    const char *later_rows[ROUNDED_ROWS];
    const int64_t later_size = km_elements[later->type].size;
    char *entries[ROUNDED_ROWS];
    vf factor[ROUNDED_ROWS], dot[ROUNDED_ROWS], lost[ROUNDED_ROWS];
    KM_UNROLL for (int r = 0; r < ROUNDED_ROWS; r++) {
        const int32_t slot = KM_MIN(first + start + r, count - 1);
        values[r] = slot_floats(floats, slot);
        entries[r] = out->values + slot * out->stride;
        later_rows[r] = later->values + slot * later->stride;
        factor[r] = vf_set(factors[slot - first]);
        dot[r] = lost[r] = vf_set(0);
    }
    for (int64_t j = 0; j < columns; j += LANES) {
        KM_UNROLL for (int r = 0; r < ROUNDED_ROWS; r++) {
            KM_PREFETCH_FAR(later_rows[r] + j * later_size);
            const vf value = vf_load(values[r] + j), scaled = vf_mul(value, factor[r]);
            const vi rounded = vi_round(scaled);
            if (form == KM_INT8) {
                vi_store_int8(entries[r] + j, vi_add(rounded, vi_set(128)));
            } else {
                vi_store_int16(entries[r] + 2 * j, rounded);
            }
            const vf whole = vf_from_ints(rounded), rest = vf_sub(scaled, whole);
            dot[r] = vf_madd(whole, value, dot[r]);
            lost[r] = vf_madd(rest, rest, lost[r]);
        }
    }
    KM_UNROLL for (int r = 0; r < ROUNDED_ROWS; r++) {
        products[start + r] = dot[r], residuals[start + r] = lost[r];
    }
}

/* Rounds packed floats x to whole numbers q, slot for slot: int16, or int8 whose pairs have a mean
 * within +-limit, which is 127 or the table's own.
 *
 * The step is |x|^2 / (q.x), which makes the residual x - step q orthogonal to x; error_bounds.h
 * relies on that. Its length is then |x| tan(a), where a is the angle between x and q, and |x|
 * sin(a) is at most the length of the residual that plain rounding leaves.
 *
 * `later`, unless it is NULL, holds `count` rows to prefetch, as memory would be idle here. */
static void quantize(km_form form, const km_pack *shared_floats, int32_t count, int64_t columns,
                     int limit, const km_rows *shared_later, const km_pack *shared_out) {
    KM_ASSERT(km_is_quantized(form) && columns <= KM_QUANTIZED_COLUMNS);
    KM_ASSERT(limit == 127 || limit == INT8_LIMIT);
    const km_pack floats = *shared_floats, out = *shared_out;
    const km_rows later =
        shared_later ? *shared_later : (km_rows){.values = floats.values, .type = KM_F32};
    const vf zero = vf_set(0), one = vf_set(1);
    for (int32_t first = 0; first < count; first += LANES) {
        const vf norms = vf_load(floats.norms + first), lengths = vf_sqrt(vf_max(norms, zero));
        const vf sizes = form == KM_INT8 ? int8_sizes(&floats, first, columns, limit) : lengths;
        const vm counts = vf_less(vf_set(NEGLIGIBLE), sizes);
        const vf units = vf_mul(vf_select(counts, sizes, one),
                                vf_set(1 / (form == KM_INT8 ? 127.0f : INT16_LENGTH)));
        float factors[LANES];
        vf_store(factors, vf_select(counts, vf_div(one, units), zero));

        vf products[LANES], residuals[LANES];
        for (int r = 0; r < LANES; r += ROUNDED_ROWS) {
            FOR_QUANTIZED(form, round_rows, &floats, first, r, count, columns, factors, &out,
                          &later, products, residuals);
        }

        /* In quantized units, so that no square underflows. */
        const vm used = vm_from_bits(vm_bits(counts) & first_bits(count - first));
        const vf lost = reduce_each(REDUCE_SUM, residuals),
                 scaled = vf_select(used, vf_div(lengths, units), one);
        const vf cosine = vf_sub(one, vf_div(lost, vf_mul(scaled, scaled)));
        const vf error =
            vf_madd(vf_sqrt(vf_div(lost, cosine)), units, vf_mul(lengths, vf_set(0x1p-22f)));
        const vf step = vf_div(norms, vf_select(used, reduce_each(REDUCE_SUM, products), one));
        vf_store(out.norms + first, norms);
        vf_store(out.steps + first, vf_select(used, step, zero));
        vf_store(out.errors + first,
                 vf_mul(vf_select(used, error, vf_set(NEGLIGIBLE * sqrtf((float)columns))),
                        vf_set(1 + 0x1p-7f)));
    }
}
#endif

#endif
