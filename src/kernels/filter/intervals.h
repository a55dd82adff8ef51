/* An interval around every squared distance D of a few rows, for callers that want more than the
 * nearest center. The constrained solvers get their costs so, through assign/. */
#ifndef KM_KERNEL_INTERVALS_H
#define KM_KERNEL_INTERVALS_H

#include "kernels/filter/error_bounds.h"
#include "kernels/filter/microkernel.h"

KM_INLINE void approx_to_intervals(km_form form, const km_pack *pack, const int32_t *slots,
                                   int32_t count, const km_panels *panels, float *low,
                                   float *high) {
    const int64_t stride = km_round_up(panels->count, KM_PANEL);
    const center_bounds center = bounds_of_group(panels, 0);
    for (int32_t i = 0; i < count; i++, low += stride, high += stride) {
        const row_bounds row = bounds_of_slot(form, pack, slots[i], panels->columns);
        const vf least_high = vf_set(pack->norms[slots[i]] < 0 ? KM_HUGE : 0);
        for (int64_t c = 0; c < panels->count; c += LANES) {
            const vf approx_dist = vf_load(low + c);
            vf_store(low + c, sq_dist_below(form, approx_dist, &row, center));
            vf_store(high + c, vf_max(sq_dist_above(form, approx_dist, &row, center), least_high));
        }
    }
}

/* Bounds on D for the listed slots and all centers, which form one group. An upper bound of
 * KM_HUGE or more says nothing. The shapes are those of store_approx_dists. */
static void intervals(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                      const km_panels *panels, float *low, float *high) {
    KM_ASSERT(panels->groups == 1);
    store_approx_dists(form, pack, slots, count, panels, 0, panels->count, low);
    FOR_FORM(form, approx_to_intervals, pack, slots, count, panels, low, high);
}

#endif
