/* The cheapest assignment of suppliers to clusters whose loads have bounds: a min-cost flow, solved
 * by successive shortest paths (Ahuja, Magnanti and Orlin 1993, chapter 9).
 *
 * By complementary slackness, an assignment is the cheapest if there are dual potentials, one for
 * each cluster and one for the sink, that meet three conditions. Every supplier lies in the
 * clusters that are cheapest for it, potentials included. Only a full cluster has a potential above
 * the sink's. Only a cluster at its lower bound has one below it.
 *
 * priced_assign.h meets the first condition for any potentials. Shortest paths on the graph of the
 * clusters then repair the loads and keep the conditions. Suppliers may be split, but with supplies
 * of 1 none ever is. dual_newton.h can spare most paths. ConstrainedKMeans uses this for bounds on
 * sizes, as Bradley, Bennett and Demiriz (2000) proposed. */
#ifndef KM_MIN_COST_FLOW_H
#define KM_MIN_COST_FLOW_H

#include "constrained/dual_newton.h"

typedef struct {
    km_flow_problem problem;
    km_priced_assign assign;
    km_move_heaps moves;
    km_cluster_graph graph;
    km_allowed allowed;     /* as in assign/plan.h */
    int64_t changed, paths; /* out: labels that the assignment changed, and paths after it */
} km_min_cost_flow;

/* Borrows margins [clusters], as in priced_assign.h. The result must not move once it has solved.
 */
KM_INLINE km_min_cost_flow km_min_cost_flow_new(km_flow_problem problem, double *margins,
                                                km_allowed allowed) {
    return (km_min_cost_flow){problem, km_priced_assign_new(margins), .allowed = allowed};
}

/* Takes the centers, and returns what dual_newton.h and the paths work on. lower and upper
 * [clusters] must admit the total supply, and each add up within 62 bits. potentials [clusters +
 * 1], in and out, end with the sink's. */
km_dual km_min_cost_flow_set(km_context *context, km_min_cost_flow *flow, const double *centers,
                             const int64_t *lower, const int64_t *upper, double *potentials);

/* Split suppliers are rounded. Very unequal supplies may end the paths early, with loads still out
 * of bounds. Returns 0, without any path, if the potentials leave an imbalance above `hopeless`. */
int km_min_cost_flow_solve(km_context *context, km_min_cost_flow *flow, km_dual dual,
                           int keeps_ties, double hopeless);
void km_min_cost_flow_free(km_min_cost_flow *flow);

#endif
