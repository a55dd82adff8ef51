/* The passes over a graph for the min-max cut (Ding, He, Zha, Gu and Simon 2001): the sweep cut
 * of an ordering, greedy refinement by single moves, and two ways to coarsen. kmcore/graph/ uses
 * them.
 *
 * A cluster costs the affinity that leaves it over the affinity inside it, where an inner edge
 * counts from both ends and a loop once. */
#ifndef KM_MINMAX_CUT_H
#define KM_MINMAX_CUT_H

#include "core/context.h"

/* A symmetric matrix of positive affinities, in compressed rows. All arrays are borrowed. */
typedef struct {
    int64_t nodes;
    const int64_t *starts; /* [nodes + 1] */
    const int32_t *neighbors;
    const double *affinities;
} km_graph;

/* order [nodes]: a permutation of two nodes or more. The sweep cut: returns the length of the
 * prefix that costs least together with the rest; of equally good ones, the nearest to half. */
int64_t km_sweep_cut(km_context *context, const km_graph *graph, const int32_t *order);

/* labels [nodes], in and out. Moves single nodes to their neighbors' clusters while that lowers the
 * total cost, for at most so many passes. No cluster loses its last node. */
void km_move_nodes(km_context *context, const km_graph *graph, int32_t clusters, int64_t passes,
                   int32_t *labels);

/* closest, heaviest [nodes], out: each node's neighbor of most affinity, the first of equal ones,
 * and that affinity; itself and zero if it has none. labels [nodes] or NULL: only a neighbor with
 * the node's own label counts. */
void km_heaviest_edges(km_context *context, const km_graph *graph, const int32_t *labels,
                       int32_t *closest, double *heaviest);

/* groups [nodes], out: small groups of strongly connected nodes, for the next level of a multigrid.
 * Returns their number. A node that has a neighbor is never alone. */
int32_t km_aggregate_nodes(km_context *context, const km_graph *graph, int32_t *groups);

#endif
