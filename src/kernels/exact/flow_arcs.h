/* Passes over all arcs that leave one cluster in the min-cost flow of size-constrained k-means
 * (constrained/shortest_paths.c and move_heaps.c). Each lists the few targets that pass a test in
 * float64, which rounds as the caller's own arithmetic does. */
#ifndef KM_KERNEL_FLOW_ARCS_H
#define KM_KERNEL_FLOW_ARCS_H

#include "kernels/isa/vector.h"

/* Appends first + i for each of the first `lanes` bits i that is clear. */
KM_INLINE int32_t append_clear(int32_t *out, int32_t count, int32_t first, unsigned bits,
                               int lanes) {
    bits = ~bits & ((1u << lanes) - 1);
    for (int i = 0; i < 8; i += LANES)
        count = append(out, count, vi_count_from(first + i), bits >> i & ALL_LANES);
    return count;
}

KM_INLINE vd load_lanes(const double *values, int lanes) {
    return lanes == 8 ? vd_load(values) : vd_load_part(values, lanes);
}

/* Lists the targets with start + ((key + potential) - own) <= limit. Without `limits` [count], each
 * limit is zero. out [count + a panel] */
static int32_t short_arcs(const double *keys, const double *potentials, int32_t count, double own,
                          double start, const double *limits, int32_t *out) {
    int32_t found = 0;
    for (int32_t c = 0; c < count; c += 8) {
        const int lanes = KM_MIN(8, count - c);
        const vd sum = vd_add(load_lanes(keys + c, lanes), load_lanes(potentials + c, lanes));
        const vd through = vd_add(vd_set(start), vd_sub(sum, vd_set(own)));
        const vd limit = limits ? load_lanes(limits + c, lanes) : vd_set(0);
        found = append_clear(out, found, c, vd_less_bits(limit, through), lanes);
    }
    return found;
}

/* Lists the targets with rate * (low * unit - own) <= floor. low [count, in whole panels]; out
 * [count + a panel] */
static int32_t moves_under_floors(const float *low, const double *floors, int32_t count,
                                  double unit, double own, double rate, int32_t *out) {
    int32_t found = 0;
    for (int32_t c = 0; c < count; c += 8) {
        const int lanes = KM_MIN(8, count - c);
        const vd extra = vd_sub(vd_mul(vd_load_floats(low + c), vd_set(unit)), vd_set(own));
        const vd key = vd_mul(vd_set(rate), extra);
        found =
            append_clear(out, found, c, vd_less_bits(load_lanes(floors + c, lanes), key), lanes);
    }
    return found;
}

#endif
