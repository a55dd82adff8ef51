/* Filters for greedy k-means++ (Arthur and Vassilvitskii 2007), which tries several candidates for
 * each seed and keeps the one that lowers the cost most. They find the rows that a panel of
 * candidates may improve, and bound each candidate's gain. kmeans/kmeanspp.c verifies the rest.
 *
 * `closest` holds each row's squared distance to its nearest seed, in scaled coordinates, rounded
 * up and capped at KM_HUGE. */
#ifndef KM_KERNEL_KMEANSPP_GAINS_H
#define KM_KERNEL_KMEANSPP_GAINS_H

#include "kernels/filter/error_bounds.h"
#include "kernels/filter/microkernel.h"

/* Lists the rows, of at most KM_BLOCK, that lie beyond the reach[label] within which no candidate
 * can beat their seed. Both arrays of rows are padded to whole panels. */
static int32_t within_reach(const float *closest, const int32_t *labels, const float *reach,
                            int32_t count, int32_t *list) {
    KM_ASSERT(count <= KM_BLOCK);
    int32_t length = 0;
    for (int32_t i = 0; i < count; i += LANES) {
        vm open = vf_less(vf_gather(reach, vi_load(labels + i)), vf_load(closest + i));
        length = append(list, length, vi_count_from(i), vm_bits(open) & first_bits(count - i));
    }
    return length;
}

typedef struct {
    const km_pack *pack;
    const km_panels *panels;
    int32_t *slots, count; /* slots [count + a panel] */
    const float *limits;   /* by slot: a bound on a nearer candidate's approximate distance */
    float (*approx_dists)[KM_PANEL]; /* out [count + 1]: of the hits */
    int32_t *hits;                   /* out [count + 1]: their places in `slots` */
    uint16_t *masks;                 /* out [count + 1] */
} hit_job;

/* Keeps the approximate distances of the hits, the slots that some candidate may improve. Returns
 * how many those are. */
KM_INLINE int32_t find_hits_of(km_form form, const hit_job *shared) {
    const hit_job job = *shared;
    const km_pack pack = *job.pack;
    const km_panels panels = *job.panels;
    const int32_t ahead = km_is_quantized(form) ? prefetch_distance(pack.stride) : 0;
    int32_t found = 0;
    pad_slots(job.slots, job.count);
    for (int32_t first = 0; first < job.count; first += TILE_ROWS) {
        if (km_is_quantized(form)) prefetch_tile(&pack, job.slots, first, job.count, ahead);
        tile_approx_dists approx_dists[KM_PANEL / LANES];
        KM_UNROLL for (int v = 0; v < KM_PANEL / LANES; v++) {
            if (v == 0 || v * LANES < panels.count) {
                microkernel(form, 1, &pack, job.slots + first, &panels, v * LANES, approx_dists[v]);
            } else {
                EACH_ROW(r) approx_dists[v][r][0] = vf_set(INFINITY);
            }
        }
        EACH_ROW(r) {
            const vf limit = vf_set(job.limits[job.slots[first + r]]);
            unsigned mask = 0;
            KM_UNROLL for (int v = 0; v < KM_PANEL / LANES; v++) {
                vf_store(job.approx_dists[found] + v * LANES, approx_dists[v][r][0]);
                mask |= vm_bits(vf_less(approx_dists[v][r][0], limit)) << v * LANES;
            }
            job.hits[found] = first + r;
            job.masks[found] = (uint16_t)mask;
            found += mask != 0;
        }
    }
    while (found && job.hits[found - 1] >= job.count) found--; /* the repeats in the last tile */
    return found;
}

KM_OUT_OF_LINE int32_t find_hits(km_form form, const hit_job *job) {
    return FOR_FORM(form, find_hits_of, job);
}

KM_INLINE void bound_gains_of(km_form form, const km_pack *pack, const int32_t *list, int32_t count,
                              const km_panels *panels, const float *closest, const double *weights,
                              km_gains *gains) {
    enum { VECTORS = KM_PANEL / LANES };
    const float weight_error = 0x1p-40f; /* keeps products clear of underflow; weights are <= 1 */
    const int64_t columns = panels->columns, width = panels->count;
    const center_bounds center = bounds_of_group(panels, 0);
    const vf zero = vf_set(0);
    int32_t slots[KM_LIST], hits[KM_LIST];
    uint16_t masks[KM_LIST];
    float limits[KM_BLOCK];
    for (int32_t i = 0; i < count; i += LANES) {
        vi_store(slots + i, form == KM_FLOAT32 ? vi_count_from(i) : vi_load(list + i));
    }
    for (int32_t i = 0; i <= slots[count - 1]; i += LANES) {
        const row_bounds row =
            bounds_of_rows(form, vf_load(pack->norms + i), vf_load(pack->errors + i), columns);
        const vf sq_dists = form == KM_FLOAT32
                                ? vf_gather(closest, vi_select(vm_from_bits(first_bits(count - i)),
                                                               vi_load(list + i), vi_set(0)))
                                : vf_load(closest + i);
        vf_store(limits + i, approx_above(form, sq_dists, &row, center));
    }
    gains->count = find_hits(
        form, &(hit_job){pack, panels, slots, count, limits, gains->approx_dists, hits, masks});

    vf low[VECTORS], high[VECTORS];
    KM_UNROLL for (int v = 0; v < VECTORS; v++) low[v] = high[v] = zero;
    for (int32_t hit = 0; hit < gains->count; hit++) {
        const int32_t at = list[hits[hit]];
        gains->rows[hit] = (uint16_t)at;
        gains->masks[hit] = masks[hit];
        const row_bounds row = bounds_of_slot(form, pack, slots[hits[hit]], columns);
        const float weight = weights ? (float)weights[at] : 1;
        const vf weight_low = vf_set(KM_MAX(weight - weight_error, 0)),
                 weight_high = vf_set(weight + weight_error);
        const vf most = vf_set(closest[at] < KM_HUGE ? closest[at] : INFINITY);
        const vf least = vf_set(closest[at] * (1 - 0x1p-20f) - 2 * KM_UNDERFLOW);
        KM_UNROLL for (int v = 0; v < VECTORS; v++) {
            if (v * LANES >= width) continue;
            const vf approx_dist = vf_load(gains->approx_dists[hit] + v * LANES);
            const vf below = sq_dist_below(form, approx_dist, &row, center);
            vf above = sq_dist_above(form, approx_dist, &row, center);
            above =
                vf_select(vf_less(above, vf_set(KM_MAX_TRUSTED_APPROX)), above, vf_set(KM_HUGE));
            high[v] = vf_madd(weight_high, vf_max(vf_sub(most, below), zero), high[v]);
            low[v] = vf_madd(weight_low, vf_max(vf_sub(least, above), zero), low[v]);
        }
    }
    /* A sum of KM_BLOCK terms is within 2^-13 of exact. */
    KM_UNROLL for (int v = 0; v < VECTORS; v++) {
        vf_store(gains->low + v * LANES, vf_mul(low[v], vf_set(1 - 0x1p-13f)));
        vf_store(gains->high + v * LANES, vf_mul(high[v], vf_set(1 + 0x1p-13f)));
    }
}

/* Bounds each candidate's weighted gain over the listed rows of a block, and notes the rows.
 * Slots are as in filter.h. list [count + a panel], count > 0; closest and weights are indexed by
 * it. */
static void bound_gains(km_form form, const km_pack *pack, const int32_t *list, int32_t count,
                        const km_panels *panels, const float *closest, const double *weights,
                        km_gains *gains) {
    KM_ASSERT(0 < count && count <= KM_BLOCK && panels->count <= KM_PANEL);
    const km_pack own_pack = *pack;
    const km_panels own_panels = *panels;
    km_gains own = *gains;
    FOR_FORM(form, bound_gains_of, &own_pack, list, count, &own_panels, closest, weights, &own);
    *gains = own;
}

#endif
