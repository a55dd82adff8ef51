/* The assignment step under dual potentials, for the min-cost flow of size-constrained k-means
 * (constrained/priced_assign.c). A center costs a row rate * D + potential, with D the squared
 * distance. These kernels bound each center's extra cost, its reduced cost: how much more it costs
 * the row than the cheapest center does.
 *
 * The bounds of error_bounds.h are linear in a float32 approximate distance, so one multiply-add
 * gives each. The caller has widened the rates and the potentials to cover the rounding here. */
#ifndef KM_KERNEL_PRICED_ARGMIN_H
#define KM_KERNEL_PRICED_ARGMIN_H

#include "kernels/isa/vector.h"

/* least = min(least, values); both [count, in whole panels]. */
static void keep_least(float *least, const float *values, int32_t count) {
    for (int32_t c = 0; c < count; c += LANES)
        vf_store(least + c, vf_min(vf_load(least + c), vf_load(values + c)));
}

/* Turns approx_dists [count][centers, in whole panels] into lower bounds on the extra costs. A row
 * with only one center within its margin gets that label, and its bounds enter that center's row of
 * floors [centers][centers, in whole panels]. Any other row gets -1. */
static void priced_argmin(float *approx_dists, const km_row_terms *terms, int32_t count,
                          const km_potentials *potentials, float *floors, int32_t *labels) {
    const int32_t centers = potentials->count;
    const int64_t stride = km_round_up(centers, KM_PANEL);
    const float *low = potentials->low, *high = potentials->high, *margins = potentials->margins;
    KM_ASSERT(count <= KM_BLOCK);
    float offsets[KM_BLOCK];
    for (int32_t i = 0; i < count; i++) {
        const float *row = approx_dists + i * stride;
        const vf rate = vf_set(terms[i].rate_high);
        vf least = vf_set(INFINITY);
        for (int32_t c = 0; c < centers; c += LANES)
            least = vf_min(least, vf_madd(vf_load(row + c), rate, vf_load(high + c)));
        offsets[i] = vf_first(reduce(REDUCE_MIN, least)) + terms[i].slack;
    }
    for (int32_t i = 0; i < count; i++) {
        float *row = approx_dists + i * stride;
        const vf rate = vf_set(terms[i].rate_low), offset = vf_set(offsets[i]);
        vf marks = vf_set(0);
        for (int32_t c = 0; c < centers; c += LANES) {
            const vf extra = vf_sub(vf_madd(vf_load(row + c), rate, vf_load(low + c)), offset);
            const vm within = vf_less(extra, vf_load(margins + c));
            vf_store(row + c, extra);
            marks = vf_add(marks, vf_select(within, vf_load(potentials->marks + c), vf_set(0)));
        }
        /* Each mark is at least `centers`, so a sum below twice that is a single mark. */
        const float sum = vf_first(reduce(REDUCE_SUM, marks));
        labels[i] = sum < 2 * (float)centers ? (int32_t)sum - centers : -1;
    }
    for (int32_t i = 0; i < count; i++) {
        if (labels[i] >= 0)
            keep_least(floors + labels[i] * stride, approx_dists + i * stride, centers);
    }
}

/* Lists the centers whose extra cost may be within their margin. out [centers + a panel] */
static int32_t priced_candidates(const float *extras, const km_potentials *potentials,
                                 int32_t *out) {
    int32_t count = 0;
    for (int32_t c = 0; c < potentials->count; c += LANES) {
        const unsigned within =
            vm_bits(vf_less(vf_load(extras + c), vf_load(potentials->margins + c)));
        count = append(out, count, vi_count_from(c), within);
    }
    return count;
}

#endif
