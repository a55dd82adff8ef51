/* The state of a transportation problem: suppliers, and the clusters that hold their supply.
 *
 * A supplier is a row with a whole amount of supply, which is 1 where sizes count rows. A cluster's
 * load is the supply that it holds. A supplier is usually in one cluster; one that is split has a
 * linked list of parts. min_cost_flow.h solves the problem. */
#ifndef KM_FLOW_PROBLEM_H
#define KM_FLOW_PROBLEM_H

#include "assign/distance_intervals.h"

enum { KM_NONE = -1 };

typedef struct {
    int64_t amount;
    int32_t cluster, next;
} km_flow_part;

/* A unit of supply costs the supplier's rate times its row's squared distance to the center. */
typedef struct {
    km_interval_filter filter;
    int32_t count, clusters;
    const int32_t *rows;            /* [count] */
    const double *rates;            /* [count] in (0, 1], or NULL for ones */
    const int64_t *supplies;        /* [count] positive, or NULL for ones */
    int32_t *labels;                /* [count] a cluster; or, if split, -1 minus the first part */
    int64_t *loads;                 /* [clusters] */
    km_flow_part *parts;            /* owned */
    int32_t part_count, spare_part; /* the spare ones are linked */
} km_flow_problem;

/* Borrows all arrays. `labels` and `loads` receive the solutions. */
KM_INLINE km_flow_problem km_flow_problem_new(km_data *data, int32_t count, int32_t clusters,
                                              const int32_t *rows, const double *rates,
                                              const int64_t *supplies, int32_t *labels,
                                              int64_t *loads) {
    KM_ASSERT(count > 0 && clusters > 0);
    return (km_flow_problem){
        km_interval_filter_new(data), count, clusters, rows, rates, supplies, labels, loads,
        .spare_part = KM_NONE};
}

KM_INLINE double km_rate(const km_flow_problem *problem, int32_t supplier) {
    return problem->rates ? problem->rates[supplier] : 1;
}

KM_INLINE int64_t km_supply(const km_flow_problem *problem, int32_t supplier) {
    return problem->supplies ? problem->supplies[supplier] : 1;
}

/* How much of a supplier's supply a cluster holds. */
KM_INLINE int64_t km_held(const km_flow_problem *problem, int32_t supplier, int32_t cluster) {
    const int32_t label = problem->labels[supplier];
    if (label >= 0) return label == cluster ? km_supply(problem, supplier) : 0;
    for (int32_t at = -1 - label; at != KM_NONE; at = problem->parts[at].next) {
        if (problem->parts[at].cluster == cluster) return problem->parts[at].amount;
    }
    return 0;
}

/* Moves some of the supply that `from` holds. */
void km_flow_move(km_context *context, km_flow_problem *problem, int32_t supplier, int32_t from,
                  int32_t to, int64_t amount);

/* Gives each split supplier whole to the cluster that holds most of it, and frees the parts. */
void km_flow_round(km_context *context, km_flow_problem *problem);

#endif
