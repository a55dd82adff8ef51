/* The loads of the clusters as a smooth function of the dual potentials, and its derivatives.
 *
 * Loads change in steps, so each open supplier (priced_assign.h) is shared among the candidates
 * that cost it nearly the least, as in quadratically regularized transport (Lorenz, Manns and Meyer
 * 2021). The derivatives are then the Laplacian of a graph on the clusters, whose weights are how
 * much supply crosses between two for each unit of potential. dual_newton.c solves with it.
 *
 * `margins` are those that listed the candidates, and amounts are in units of `unit`. */
#ifndef KM_SMOOTHED_LOADS_H
#define KM_SMOOTHED_LOADS_H

#include "constrained/cluster_graph.h"
#include "constrained/priced_assign.h"

/* Joins each open supplier's first candidate to its others, and sets the densities. */
void km_link_candidates(km_context *context, const km_flow_problem *problem,
                        const km_priced_assign *assign, const double *margins, double unit,
                        km_cluster_graph *graph);

/* Gives each open supplier its cheapest candidate, and sets the weights of the linked graph. A
 * supplier is shared over the fraction `smoothing` of its first two candidates' margins. shared
 * [clusters], out, is what that adds to the loads. */
void km_smooth_loads(km_flow_problem *problem, const km_candidate *candidates,
                     const double *potentials, const double *margins, double smoothing, double unit,
                     km_cluster_graph *graph, double *shared);

/* What the problem's present centers add to the loads, to first order, since the pass that listed
 * the candidates. The weights of the linked graph become its densities. added [clusters], out */
void km_predict_loads(km_context *context, const km_flow_problem *problem,
                      const km_priced_assign *assign, const double *margins, double unit,
                      km_cluster_graph *graph, double *added);

#endif
