/* Nearly balances the loads by Newton's method on the dual potentials, without any paths.
 *
 * The loads are the gradient of the transportation problem's dual, and smoothed_loads.h gives their
 * derivatives. Small steps are judged on the candidates of one pass over the suppliers. A large one
 * takes another pass, and is taken anew with the slopes of secants if it went too far. Nothing
 * proves that the steps converge, so min_cost_flow.h has the last word.
 *
 * Only the passes run on threads. The rest has a fixed order and uses no libm, so its bits are the
 * same everywhere.
 *
 * The imbalance is the supply that must move for the loads to meet the bounds that their potentials
 * ask for, in mean supplies. */
#ifndef KM_DUAL_NEWTON_H
#define KM_DUAL_NEWTON_H

#include "constrained/cluster_graph.h"
#include "constrained/priced_assign.h"

/* Borrows everything. The problem's filter holds the centers, and `graph` is scratch. */
typedef struct {
    km_flow_problem *problem;
    km_priced_assign *assign;
    km_cluster_graph *graph;
    const int64_t *lower, *upper; /* [clusters] */
    double *potentials;           /* [clusters + 1] in and out */
} km_dual;

typedef struct {
    double tolerance; /* an imbalance that will do; the steps aim at a quarter of it */
    double hopeless;  /* one that is not worth a step */
    int only_open;    /* for the first pass, as in priced_assign.h */
} km_newton_goal;

typedef struct {
    int64_t changed; /* labels, in the first pass */
    int passes;
    int is_met; /* if not, the potentials are those of the best pass, and the labels arbitrary */
    double imbalance;
} km_newton_result;

km_newton_result km_dual_newton(km_context *context, km_dual dual, km_newton_goal goal);

/* Moves the potentials of the last pass along with the centers, to first order. */
void km_dual_predict(km_context *context, km_dual dual);

#endif
