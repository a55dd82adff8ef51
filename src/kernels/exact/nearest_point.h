/* The nearest of some points to one query, for searches whose points change after every query, so
 * that packing them for a filter would not repay. BIRCH's tree and CURE use it.
 *
 * The points lie in panels of eight, [panels][columns][8]. Each has a lane of its own, and no
 * multiply-add is fused, so every table gives the same bits. */
#ifndef KM_KERNEL_NEAREST_POINT_H
#define KM_KERNEL_NEAREST_POINT_H

#include "kernels/exact/reference.h"

typedef struct {
    vd costs, places; /* the best so far in each lane */
    vd next;          /* the places of the next panel */
} lane_minima;

KM_INLINE double least_lane(vd a) {
    double lanes[8];
    vd_store(lanes, a);
    KM_UNROLL for (int i = 0; i < 4; i++) lanes[i] = KM_MIN(lanes[i], lanes[i + 4]);
    return KM_MIN(KM_MIN(lanes[0], lanes[2]), KM_MIN(lanes[1], lanes[3]));
}

/* Several panels at once hide the latency of the additions. Places from `end` on do not count. */
KM_INLINE void search_panels(int n_panels, const double *panels, int64_t columns, vd end,
                             const double *query, const double *weights, double weight,
                             lane_minima *best) {
    vd sums[4];
    KM_UNROLL for (int p = 0; p < n_panels; p++) sums[p] = vd_set(0);
    for (int64_t j = 0; j < columns; j++) {
        KM_UNROLL for (int p = 0; p < n_panels; p++) {
            sums[p] =
                add_square(sums[p], vd_load(panels + (p * columns + j) * 8), vd_set(query[j]));
        }
    }
    KM_UNROLL for (int p = 0; p < n_panels; p++) {
        vd costs = sums[p];
        if (weights) {
            double shares[8];
            for (int i = 0; i < 8; i++)
                shares[i] = weights[8 * p + i] / (weights[8 * p + i] + weight);
            costs = vd_mul(costs, vd_load(shares));
        }
        if (p == n_panels - 1) costs = vd_select_less(best->next, end, costs, vd_set(INFINITY));
        best->places = vd_select_less(costs, best->costs, best->next, best->places);
        best->costs = vd_min(costs, best->costs);
        best->next = vd_add(best->next, vd_set(8));
    }
}

/* Returns the first of `count` points of least cost, and sets *cost. The cost is the squared
 * distance. With weights, which fill whole panels, it is that times w / (w + weight): the rise in
 * the sum of squares if the query joined the point, for each unit of the query's `weight`. */
static int32_t nearest_point(const double *panels, int32_t count, int64_t columns,
                             const double *query, const double *weights, double weight,
                             double *cost) {
    static const double first_places[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    KM_ASSERT(count > 0 && (!weights || weight > 0));
    lane_minima best = {vd_set(INFINITY), vd_set(0), vd_load(first_places)};
    const vd end = vd_set(count);
    for (int64_t at = 0; at < count; at += 32) {
        const double *own = panels + at * columns, *own_weights = weights ? weights + at : NULL;
        if (count - at > 24) {
            search_panels(4, own, columns, end, query, own_weights, weight, &best);
        } else if (count - at > 16) {
            search_panels(3, own, columns, end, query, own_weights, weight, &best);
        } else if (count - at > 8) {
            search_panels(2, own, columns, end, query, own_weights, weight, &best);
        } else {
            search_panels(1, own, columns, end, query, own_weights, weight, &best);
        }
    }
    *cost = least_lane(best.costs);
    const vd last = vd_set(count - 1);
    return (int32_t)least_lane(vd_select_less(vd_set(*cost), best.costs, last, best.places));
}

#endif
