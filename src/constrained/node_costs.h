/* The squared distances from nodes to centers, as the searches under pairs and demands see them.
 *
 * A node is a row, or the mean of rows that must stay together. Its value for a center is the
 * squared distance by the reference formula, plus the node's factor times the center's dual
 * potential if there are potentials. Values are found by filter-and-verify: a filter gives an
 * interval around each, and the formula is evaluated only where a decision needs it. Intervals
 * differ between instruction sets, so a search may use them only to skip what the exact values
 * would also rule out.
 *
 * This holds the filters. cost_table.h tabulates the least values of all nodes, and
 * cost_reader.h computes those of a few on demand. */
#ifndef KM_NODE_COSTS_H
#define KM_NODE_COSTS_H

#include <float.h>

#include "assign/distance_intervals.h"
#include "kernels/filter/error_bounds.h"

typedef struct {
    double low, high;
} km_interval;

/* Consecutive nodes that are rows of one matrix. */
typedef struct {
    km_interval_filter filter;
    const int32_t *rows; /* [count] */
    int64_t count;
    km_allowed allowed;         /* as in assign/plan.h */
    int64_t filtered, verified; /* nodes and values, by the readers of the present centers */
    int prefers_filter;         /* whether a node's filter costs less than a few exact values */
    /* [count][2][centers] or NULL: the bounds of all nodes, as in km_cost_row. Readers that would
     * filter most nodes copy these instead. */
    float *bounds;
} km_node_part;

typedef struct {
    km_node_part parts[2];
    int64_t centers;
    int32_t *nearest; /* [nodes] the first center of least value; a table or the caller sets it */
    const double *factors, *potentials; /* [nodes], [centers]; not negative; or both NULL */
    const km_kernels *kernels;
} km_node_costs;

KM_INLINE km_node_part km_node_part_new(km_data *data, const int32_t *rows, int64_t count,
                                        km_allowed allowed) {
    return (km_node_part){km_interval_filter_new(data), rows, count, .allowed = allowed};
}

/* Borrows all arrays. The nodes are those of `first`, then those of `second`. Either may be empty.
 */
KM_INLINE km_node_costs km_node_costs_new(km_node_part first, km_node_part second, int64_t centers,
                                          int32_t *nearest, const double *factors,
                                          const double *potentials) {
    KM_ASSERT(!factors == !potentials);
    return (km_node_costs){{first, second}, centers, nearest, factors, .potentials = potentials};
}
void km_node_costs_free(km_node_costs *costs);

/* Turns to these centers, which must stay as they are through the next call. */
void km_node_costs_set(km_context *context, km_node_costs *costs, const double *centers);

KM_INLINE int64_t km_node_count(const km_node_costs *costs) {
    return costs->parts[0].count + costs->parts[1].count;
}

KM_INLINE int km_node_part_of(const km_node_costs *costs, int64_t node) {
    KM_ASSERT(0 <= node && node < km_node_count(costs));
    return node >= costs->parts[0].count;
}

/* A node's row in the matrix of its part. */
KM_INLINE int32_t km_node_row(const km_node_costs *costs, int64_t node) {
    const int part = km_node_part_of(costs, node);
    return costs->parts[part].rows[node - part * costs->parts[0].count];
}

/* What a value has beyond the squared distance. */
KM_INLINE double km_node_potential(const km_node_costs *costs, int64_t node, int32_t center) {
    return costs->potentials ? KM_MIN(costs->factors[node] * costs->potentials[center], 0x1p1000)
                             : 0;
}

/* A node's bounds from the filter, each [centers]. `unit` turns them into squared distances. */
typedef struct {
    int32_t node;
    float *low, *high;
    double unit;
} km_cost_row;

KM_INLINE km_interval km_cost_row_interval(const km_node_costs *costs, km_cost_row row,
                                           int32_t center) {
    const double extra = km_node_potential(costs, row.node, center);
    const double high = row.high[center] < KM_HUGE ? row.high[center] * row.unit : DBL_MAX;
    return (km_interval){row.low[center] * row.unit + extra, KM_MIN(high + extra, DBL_MAX)};
}

/* Filters the listed rows of a part, no more than one batch, into out [count] pointers to
 * [2][centers]. After a failure the bounds say nothing. */
void km_node_filter(km_context *context, const km_node_part *part, int thread, const int32_t *rows,
                    int32_t count, float *const *out);

double km_node_sq_dist(const km_node_costs *costs, int64_t node, int32_t center);

#endif
