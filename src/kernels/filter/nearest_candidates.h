/* The centers that may be among a row's m nearest, from its approximate distances.
 *
 * The m-th least upper bound on D is at least the m-th least D, so a center whose lower bound
 * exceeds it is ruled out. That order statistic is found by bisection, in which each step counts a
 * vector of values at once. assign/top_k.c verifies the centers that remain. */
#ifndef KM_KERNEL_NEAREST_CANDIDATES_H
#define KM_KERNEL_NEAREST_CANDIDATES_H

#include "kernels/filter/error_bounds.h"

/* Four buckets for each wanted center leave about 15% too many centers below the first bound. */
enum { BUCKETS_A_CENTER = 4, LEAST_BUCKETS = 4 * LANES };

/* A number that `wanted` of the values do not exceed, and few more. The values are not negative, so
 * they order as their bits do. count >= wanted; a vector of padding is written after them. */
KM_INLINE float bound_of_least(float *values, int32_t count, int32_t wanted) {
    vf_store(values + count, vf_set(KM_HUGE));
    vf least = vf_set(KM_HUGE), most = vf_set(0);
    for (int32_t i = 0; i < count; i += LANES) {
        least = vf_min(least, vf_load(values + i));
        if (i < wanted) most = vf_max(most, vf_load(values + i));
    }
    float ends[2] = {vf_first(reduce(REDUCE_MIN, least)), vf_first(reduce(REDUCE_MAX, most))};
    if (wanted == 1) return ends[0];
    int32_t low, high;
    memcpy(&low, ends, sizeof low);
    memcpy(&high, ends + 1, sizeof high);
    for (low &= INT32_MAX, high &= INT32_MAX; low < high;) {
        const int32_t middle = low + (high - low) / 2;
        int32_t within = 0;
        for (int32_t i = 0; i < count; i += LANES)
            within +=
                count_bits(vm_bits(vi_less(vi_from_bits(vf_load(values + i)), vi_set(middle + 1))));
        high = within >= wanted ? middle : high;
        low = within >= wanted ? low : middle + 1;
        if ((uint32_t)(within - wanted) <= (uint32_t)wanted / 32) break;
    }
    memcpy(ends, &high, sizeof high);
    return ends[0];
}

/* The least approximate distance in each of `buckets` interleaved subsets of the centers. */
KM_INLINE void bucket_minima(const float *approx_dists, int32_t width, int32_t buckets,
                             float *out) {
    for (int32_t first = 0; first < buckets; first += LEAST_BUCKETS) {
        vf least[LEAST_BUCKETS / LANES];
        KM_UNROLL for (int v = 0; v < LEAST_BUCKETS / LANES; v++) least[v] = vf_set(KM_HUGE);
        for (int32_t at = first; at + LEAST_BUCKETS <= width; at += buckets) {
            KM_UNROLL for (int v = 0; v < LEAST_BUCKETS / LANES; v++) {
                least[v] = vf_min(least[v], vf_load(approx_dists + at + v * LANES));
            }
        }
        KM_UNROLL for (int v = 0; v < LEAST_BUCKETS / LANES; v++) {
            vf_store(out + first + v * LANES, vf_max(least[v], vf_set(0)));
        }
    }
}

/* Lists the offsets of the approximate distances that are at most `limit`. */
KM_INLINE int32_t list_within(const float *approx_dists, int32_t width, vf limit, int32_t *out) {
    int32_t count = 0, at = 0;
    for (; at + 4 * LANES <= width; at += 4 * LANES) {
        vf values[4];
        KM_UNROLL for (int v = 0; v < 4; v++) values[v] = vf_load(approx_dists + at + v * LANES);
        const vf least = vf_min(vf_min(values[0], values[1]), vf_min(values[2], values[3]));
        if (vm_bits(vf_less(limit, least)) == ALL_LANES) continue;
        KM_UNROLL for (int v = 0; v < 4; v++) {
            count = append(out, count, vi_count_from(at + v * LANES),
                           vm_bits(vf_less(limit, values[v])) ^ ALL_LANES);
        }
    }
    for (; at < width; at += LANES) {
        const unsigned beyond = vm_bits(vf_less(limit, vf_load(approx_dists + at)));
        count = append(out, count, vi_count_from(at), ~beyond & first_bits(width - at));
    }
    return count;
}

/* Drops the candidates whose lower bounds exceed the list's bound. */
KM_INLINE void drop_beyond_bound(km_nearest_list *list) {
    const km_nearest_list own = *list;
    int32_t count = 0;
    for (int32_t i = 0; i < own.count; i += LANES) {
        const vf low = vf_load(own.low + i), high = vf_load(own.high + i);
        const unsigned kept = ~vm_bits(vf_less(vf_set(own.bound), low)) & first_bits(own.count - i);
        vf_store(own.low + count, vf_from_bits(vi_compress(vi_from_bits(low), kept)));
        vf_store(own.high + count, vf_from_bits(vi_compress(vi_from_bits(high), kept)));
        count = append(own.positions, count, vi_load(own.positions + i), kept);
    }
    list->count = count;
}

KM_INLINE void nearest_candidates_of(km_form form, const km_pack *pack, int32_t slot,
                                     const km_panels *panels, const float *errors, int32_t position,
                                     int32_t width, const float *approx_dists, int32_t wanted,
                                     km_nearest_list *list) {
    const row_bounds row = bounds_of_slot(form, pack, slot, panels->columns);
    const center_bounds any = bounds_of_group(panels, 0);
    const vf least_high = vf_set(pack->norms[slot] < 0 ? KM_HUGE : 0);
    int32_t *positions = list->positions + list->count;
    float *low = list->low + list->count, *high = list->high + list->count;

    const int64_t buckets = km_round_up(BUCKETS_A_CENTER * (int64_t)wanted, LEAST_BUCKETS);
    if (list->bound >= KM_HUGE && buckets <= width) {
        bucket_minima(approx_dists, width, (int32_t)buckets, high);
        const vf last = vf_set(bound_of_least(high, (int32_t)buckets, wanted));
        list->bound = vf_first(vf_max(sq_dist_above(form, last, &row, any), least_high));
    }
    const vf limit = approx_above(form, vf_set(list->bound), &row, any);
    const int32_t count = list_within(approx_dists, width, limit, positions);
    if (!count) return;

    /* Each center that is left gets its own error, so that a long one costs the others little. */
    vi_store(positions + count, vi_set(0));
    for (int32_t i = 0; i < count; i += LANES) {
        const vi offsets = vi_load(positions + i), at = vi_add(offsets, vi_set(position));
        const vf approx_dist = vf_gather(approx_dists, offsets);
        center_bounds center = any;
        if (km_is_quantized(form)) center.error = vf_gather(errors, at);
        vf_store(low + i, sq_dist_below(form, approx_dist, &row, center));
        vf_store(high + i, vf_max(sq_dist_above(form, approx_dist, &row, center), least_high));
        vi_store(positions + i, at);
    }
    list->count += count;
    if (list->count <= wanted) return;
    const float bound = bound_of_least(list->high, list->count, wanted);
    list->bound = KM_MIN(list->bound, bound);
    drop_beyond_bound(list);
}

/* Offers a slot's list the `width` centers from `position` on, whose approximate distances are as
 * store_approx_dists left them. The panels form one group, and errors [positions] holds the lengths
 * of their residuals. The list has room for `width` more centers and a panel. */
static void nearest_candidates(km_form form, const km_pack *pack, int32_t slot,
                               const km_panels *panels, const float *errors, int32_t position,
                               int32_t width, const float *approx_dists, int32_t wanted,
                               km_nearest_list *list) {
    KM_ASSERT(panels->groups == 1 && position + width <= panels->count);
    FOR_FORM(form, nearest_candidates_of, pack, slot, panels, errors, position, width, approx_dists,
             wanted, list);
}

#endif
