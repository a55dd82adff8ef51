/* Arithmetic on scalar-quantized vectors that gives the same bits on every CPU. Training for many
 * clusters (kmeans/large_k/) runs on it.
 *
 * The filters treat a quantized vector as an estimate of the row, and verify. Here the quantized
 * vectors are the data, so nothing is verified. Their products come from the microkernel and are
 * exact in integers, and each float operation after that is rounded by itself, in a fixed order.
 * Of a km_pack, these kernels use the values, the steps and the norms. */
#ifndef KM_KERNEL_QUANTIZED_H
#define KM_KERNEL_QUANTIZED_H

#include "kernels/filter/argmin2.h"

/* Adding this to a float below 2^22 leaves the nearest integer in its lowest bits. */
#define ROUNDER 0x1.8p23f

KM_INLINE void encode_as(km_form form, const float *values, int64_t columns, int limit,
                         float factor, const km_pack *out, int64_t slot) {
    const int64_t padded = km_round_up(columns, KM_PANEL);
    char *entries = out->values + slot * out->stride;
    vf peaks = vf_set(0);
    for (int64_t j = 0; j < padded; j += LANES) peaks = vf_max(peaks, vf_abs(vf_load(values + j)));
    const float peak = KM_MAX(vf_first(reduce(REDUCE_MAX, peaks)), 0x1p-100f);
    const vf scale = vf_set((float)limit / peak);
    const vi offset = vi_mul(vi_from_bits(vf_set(ROUNDER)), vi_set(-1));
    vi squares = vi_set(0);
    for (int64_t j = 0; j < padded; j += LANES) {
        const vf shifted = vf_add(vf_mul(vf_load(values + j), scale), vf_set(ROUNDER));
        const vi entry = vi_add(vi_from_bits(shifted), offset);
        squares = vi_add(squares, vi_mul(entry, entry));
        if (form == KM_INT8) {
            vi_store_int8(entries + j, vi_add(entry, vi_set(128)));
        } else {
            vi_store_int16(entries + 2 * j, entry);
        }
    }
    KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) {
        squares = vi_add(vi_half(squares, squares, 0, level), vi_half(squares, squares, 1, level));
    }
    const float step = peak > 0x1p-100f ? peak / (float)limit * factor : 0;
    out->steps[slot] = step;
    out->norms[slot] = vf_first(vf_from_ints(squares)) * step * step;
}

/* Quantizes `factor` times the values [columns, padded with zeros to whole panels] into a slot,
 * with entries within +-limit. The norm is that of the quantized vector. */
static void encode(km_form form, const float *values, int64_t columns, int limit, float factor,
                   const km_pack *out, int64_t slot) {
    KM_ASSERT(km_is_quantized(form) && (int64_t)limit * limit * columns <= INT32_MAX);
    FOR_QUANTIZED(form, encode_as, values, columns, limit, factor, out, slot);
}

/* Adds `factor` times the vector in a slot to sums [columns, in whole panels]. */
static void add_decoded(km_form form, const km_pack *pack, int64_t slot, float factor,
                        float *sums) {
    const char *entries = pack->values + slot * pack->stride;
    const int64_t padded = pack->stride / km_entry_size(form);
    const float step = factor * pack->steps[slot];
    if (form == KM_INT16) {
        for (int64_t j = 0; j < padded; j++) sums[j] += step * (float)((const int16_t *)entries)[j];
        return;
    }
    for (int64_t j = 0; j < padded; j += LANES) {
        const vi bytes = vi_and(vi_load_int8((const int8_t *)entries + j), vi_set(255));
        const vf vector = vf_from_ints(vi_add(bytes, vi_set(-128)));
        vf_store(sums + j, vf_add(vf_load(sums + j), vf_mul(vector, vf_set(step))));
    }
}

/* The microkernel without its fused multiply-add, which not every CPU has. */
KM_INLINE void sq_dist_tile(km_form form, int vectors, const km_pack *pack, const int32_t *slots,
                            const km_panels *panels, int64_t position, tile_approx_dists tile) {
    quantized_products(form, vectors, pack, slots, panels, position, tile);
    EACH_ROW(r) {
        const int64_t slot = ((const volatile int32_t *)slots)[r]; /* as in the microkernel */
        EACH_VECTOR(v) {
            const vf norms =
                vf_add(vf_set(pack->norms[slot]), vf_load(panels->norms + position + v * LANES));
            tile[r][v] = vf_add(vf_mul(tile[r][v], vf_set(pack->steps[slot])), norms);
        }
    }
}

KM_INLINE void store_sq_dist_tile(km_form form, int vectors, const km_pack *pack,
                                  const int32_t *slots, const km_panels *panels, int64_t position,
                                  int64_t stride, float *out) {
    tile_approx_dists tile;
    sq_dist_tile(form, vectors, pack, slots, panels, position, tile);
    EACH_ROW(r)
        EACH_VECTOR(v) vf_store(out + r * stride + position + v * LANES, tile[r][v]);
}

KM_INLINE void quantized_sq_dists_of(km_form form, const km_pack *pack, const int32_t *slots,
                                     int32_t count, const km_panels *panels, float *out) {
    const int64_t width = km_round_up(panels->count, KM_PANEL), step = TILE_VECTORS * LANES;
    for (int32_t i = 0; i < count; i += TILE_ROWS) {
        int64_t at = 0;
        for (; at + step <= width; at += step)
            store_sq_dist_tile(form, TILE_VECTORS, pack, slots + i, panels, at, width,
                               out + i * width);
        for (; at < width; at += LANES)
            store_sq_dist_tile(form, 1, pack, slots + i, panels, at, width, out + i * width);
    }
}

/* The squared distances from the listed slots to all positions. Rounding can make one negative.
 * slots [count + a panel], count > 0; out [count][positions], both rounded up to whole panels. */
static void quantized_sq_dists(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                               const km_panels *panels, float *out) {
    const km_pack own_pack = *pack;
    km_panels own_panels = *panels;
    own_panels.paired = 0;
    pad_slots(slots, count);
    FOR_QUANTIZED(form, quantized_sq_dists_of, &own_pack, slots, count, &own_panels, out);
}

/* For a panel of candidates with sq_dists [count][KM_PANEL], sets out [KM_PANEL] to what each would
 * save on rows that are now closest [count] from a center. `weights` [count] may be NULL. */
static void sum_savings(const float *sq_dists, const float *closest, const float *weights,
                        int32_t count, float *out) {
    for (int at = 0; at < KM_PANEL; at += LANES) {
        vf sum = vf_set(0);
        for (int32_t i = 0; i < count; i++) {
            const vf saved = vf_sub(vf_set(closest[i]), vf_load(sq_dists + i * KM_PANEL + at));
            sum = vf_add(sum, vf_mul(vf_max(saved, vf_set(0)), vf_set(weights ? weights[i] : 1)));
        }
        vf_store(out + at, sum);
    }
}

KM_INLINE void keep_least_cost(km_form form, int vectors, const km_pack *pack, const int32_t *slots,
                               const km_panels *panels, const km_cost_span *span, int32_t at,
                               vi least[TILE_ROWS]) {
    const int32_t position = span->start + at;
    tile_approx_dists tile;
    sq_dist_tile(form, vectors, pack, slots, panels, position, tile);
    EACH_ROW(r) {
        const vi own = vi_set(span->own[((const volatile int32_t *)slots)[r]]);
        EACH_VECTOR(v) {
            const int32_t first = position + v * LANES;
            const vf factor = vf_select(vi_equal(own, vi_count_from(first)),
                                        vf_load(span->leave + first), vf_load(span->join + first));
            const vi cost = vi_and(vi_from_bits(vf_mul(tile[r][v], factor)), vi_set(-KM_SPAN));
            least[r] = vi_min(least[r], vi_or(cost, vi_count_from(at + v * LANES)));
        }
    }
}

KM_INLINE void least_costs_of(km_form form, const km_pack *pack, const int32_t *slots,
                              int32_t count, const km_panels *panels, const km_cost_span *span,
                              int32_t *out) {
    const int32_t step = TILE_VECTORS * LANES;
    for (int32_t i = 0; i < count; i += TILE_ROWS) {
        vi least[TILE_ROWS];
        EACH_ROW(r) least[r] = vi_set(INT32_MAX);
        int32_t at = 0;
        for (; span->width - at > step - LANES; at += step)
            keep_least_cost(form, TILE_VECTORS, pack, slots + i, panels, span, at, least);
        for (; at < span->width; at += LANES)
            keep_least_cost(form, 1, pack, slots + i, panels, span, at, least);
        KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) {
            const int left = TILE_ROWS >> level;
            KM_UNROLL for (int r = 0; r < TILE_ROWS / 2; r++) {
                if (r && 2 * r >= left) continue;
                const vi a = least[2 * r], b = left > 1 ? least[2 * r + 1] : a;
                least[r] = vi_min(vi_half(a, b, 0, level), vi_half(a, b, 1, level));
            }
        }
        vi_store(out + i, least[0]);
    }
}

/* Each listed row's least cost in the span, tagged as in argmin2.h: a float's bits, with the place
 * in the span in place of the lowest eight. slots and out [count + a panel], count > 0 */
static void least_costs(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                        const km_panels *panels, const km_cost_span *span, int32_t *out) {
    KM_ASSERT(span->start % KM_PANEL == 0 && 0 < span->width && span->width <= KM_SPAN);
    const km_pack own_pack = *pack;
    const km_cost_span own_span = *span;
    km_panels own_panels = *panels;
    own_panels.paired = 0;
    pad_slots(slots, count);
    FOR_QUANTIZED(form, least_costs_of, &own_pack, slots, count, &own_panels, &own_span, out);
}

/* A row's finalists: for each remainder modulo KM_PANEL, the two least of those columns, tagged. */
enum { FINALISTS = 2 * KM_PANEL / LANES };
KM_INLINE void find_finalists(const float *row, int64_t width, int32_t tags, vf out[FINALISTS]) {
    for (int v = 0; v < FINALISTS / 2; v++) {
        vf least = vf_set(KM_HUGE), next = least;
        for (int32_t at = v * LANES; at < width; at += KM_PANEL) {
            const vi bits = vi_from_bits(vf_max(vf_load(row + at), vf_set(KM_UNDERFLOW)));
            const vf tagged = vf_from_bits(vi_or(vi_and(bits, vi_set(~tags)), vi_count_from(at)));
            next = vf_min(next, vf_max(least, tagged));
            least = vf_min(least, tagged);
        }
        out[2 * v] = least, out[2 * v + 1] = next;
    }
}

/* For each row of sq_dists [count][width], about the `wanted` columns with the least values, the
 * least first: they are chosen among the row's finalists. `width` is a whole number of panels, and
 * out is [wanted][count], with `count` rounded up to whole panels. */
static void least_columns(const float *sq_dists, int32_t count, int64_t width, int wanted,
                          int32_t *out) {
    KM_ASSERT(width % KM_PANEL == 0 && wanted <= KM_MIN(width, 2 * KM_PANEL));
    const int32_t tags = tag_mask(width);
    for (int32_t first = 0; first < count; first += LANES) {
        vf finalists[LANES][FINALISTS], least[LANES];
        float last[LANES] = {0};
        for (int r = 0; r < LANES; r++)
            find_finalists(sq_dists + KM_MIN(first + r, count - 1) * width, width, tags,
                           finalists[r]);
        for (int rank = 0; rank < wanted; rank++) {
            KM_UNROLL for (int r = 0; r < LANES; r++) {
                least[r] = vf_set(KM_HUGE);
                KM_UNROLL for (int v = 0; v < FINALISTS; v++) {
                    least[r] = vf_select(vf_less(vf_set(last[r]), finalists[r][v]),
                                         vf_min(least[r], finalists[r][v]), least[r]);
                }
            }
            const vf found = reduce_each(REDUCE_MIN, least);
            vf_store(last, found);
            vi_store(out + rank * km_round_up(count, KM_PANEL) + first,
                     vi_and(vi_from_bits(found), vi_set(tags)));
        }
    }
}

#endif
