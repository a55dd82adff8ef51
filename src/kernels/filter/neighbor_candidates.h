/* The filter of the neighbor search: which rows of a run may be within each query's radius.
 *
 * The queries take the place of centers in the microkernel, so each has a lane, and its radius
 * gives the lane a limit on approximate distances (error_bounds.h). That limit grows with a row's
 * length and error, so the largest of the run serve for all its rows. neighbors/pair_filter.c calls
 * it. */
#ifndef KM_KERNEL_NEIGHBOR_CANDIDATES_H
#define KM_KERNEL_NEIGHBOR_CANDIDATES_H

#include "kernels/filter/microkernel.h"

KM_INLINE vf largest_magnitude(const float *values, int count) {
    vf largest = vf_set(0);
    for (int i = 0; i < count; i += LANES) {
        const vf some =
            i + LANES <= count ? vf_load(values + i) : vf_load_part(values + i, count - i);
        largest = vf_max(largest, vf_abs(some));
    }
    return reduce(REDUCE_MAX, largest);
}

KM_INLINE uint64_t neighbor_candidates_of(km_form form, uint64_t lanes, const float *sq_radii,
                                          const km_panels *queries, const float *errors,
                                          const km_pack *rows, int count, uint32_t *hits) {
    enum { vectors = TILE_VECTORS, WIDTH = TILE_VECTORS * LANES };
    const row_bounds row = bounds_of_rows(form, largest_magnitude(rows->norms, count),
                                          largest_magnitude(rows->errors, count), queries->columns);
    int32_t slots[KM_ROW_RUN];
    for (int i = 0; i < KM_ROW_RUN; i++) slots[i] = KM_MIN(i, count - 1);
    uint64_t found = 0;
    for (int first = 0; first < KM_BATCH; first += WIDTH) {
        if (!(lanes >> first & (((uint64_t)1 << WIDTH) - 1))) continue;
        float limits[WIDTH];
        int32_t *bits = (int32_t *)hits + first;
        EACH_VECTOR(v) {
            const int at = first + v * LANES;
            const center_bounds query = {vf_load(errors + at),
                                         root_above(vf_load(queries->norms + at))};
            const vf sq_radius = vf_min(vf_load(sq_radii + at), vf_set(KM_HUGE));
            vf_store(limits + v * LANES, approx_above(form, sq_radius, &row, query));
            vi_store(bits + v * LANES, vi_set(0));
        }
        for (int i = 0; i < count; i += TILE_ROWS) {
            tile_approx_dists approx_dists;
            microkernel(form, vectors, rows, slots + i, queries, first, approx_dists);
            EACH_VECTOR(v) {
                const vf limit = vf_load(limits + v * LANES);
                vi own = vi_load(bits + v * LANES);
                EACH_ROW(r) {
                    own = vi_select(vf_less(limit, approx_dists[r][v]), own,
                                    vi_or(own, vi_set((int32_t)(1u << (i + r)))));
                }
                vi_store(bits + v * LANES, own);
            }
        }
        EACH_VECTOR(v) {
            const vi own = vi_and(vi_load(bits + v * LANES),
                                  vi_set((int32_t)(UINT32_MAX >> (KM_ROW_RUN - count))));
            vi_store(bits + v * LANES, own);
            found |= (uint64_t)(vm_bits(vi_equal(own, vi_set(0))) ^ ALL_LANES)
                     << (first + v * LANES);
        }
    }
    return lanes & found;
}

/* hits [KM_BATCH], out: for each of the lanes, the candidates among the first `count` slots of
 * `rows`. Returns the lanes that have any. `queries` holds the lanes in whole runs, errors
 * [KM_BATCH] the lengths of their residuals, and `scale` is that of the scaled coordinates. */
static uint64_t neighbor_candidates(km_form form, const km_lanes *batch, uint64_t lanes,
                                    double scale, const km_panels *queries, const float *errors,
                                    const km_pack *rows, int count, uint32_t *hits) {
    KM_ASSERT(form != KM_SPARSE && 0 < count && count <= KM_ROW_RUN && !queries->paired);
    const vd factor = vd_set(scale * scale * (batch->metric == KM_COSINE ? 2 : 1) * (1 + 0x1p-20));
    float sq_radii[KM_BATCH];
    for (int at = 0; at < KM_BATCH; at += 8) {
        vd_store_floats(sq_radii + at,
                        vd_madd(vd_load(batch->radii + at), factor, vd_set(KM_UNDERFLOW)));
    }
    const km_pack own_rows = *rows;
    const km_panels own_queries = *queries;
#define CANDIDATES(form) \
    neighbor_candidates_of(form, lanes, sq_radii, &own_queries, errors, &own_rows, count, hits)
    if (INT8_LIMIT && form == KM_INT8) return CANDIDATES(KM_INT8);
    return INT8_LIMIT && form == KM_INT16 ? CANDIDATES(KM_INT16) : CANDIDATES(KM_FLOAT32);
#undef CANDIDATES
}

#endif
