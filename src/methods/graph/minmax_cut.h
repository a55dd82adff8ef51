/* The passes over a graph for the min-max cut (Ding, He, Zha, Gu and Simon 2001): the sweep cut
 * of an ordering, greedy refinement by single moves, and coarsening. kmcore/graph/ uses them.
 *
 * A cluster costs the affinity that leaves it over the affinity inside it, where an inner edge
 * counts from both ends and a loop once. */
#ifndef KM_MINMAX_CUT_H
#define KM_MINMAX_CUT_H

#include "methods/graph/graph.h"

typedef struct {
    double cut, inside;
} km_side;

/* sides [clusters], out. is_border [nodes] or NULL, out: whether a node has any edge that is cut.
 */
void km_count_sides(km_context *context, const km_graph *graph, const int32_t *labels,
                    int32_t clusters, km_side *sides, uint8_t *is_border);

/* order [nodes]: a permutation of two nodes or more. The sweep cut: returns the length of the
 * prefix that costs least together with the rest; of equally good ones, the nearest to half. */
int64_t km_sweep_cut(km_context *context, const km_graph *graph, const int32_t *order);

/* labels [nodes], in and out. Moves single nodes to their neighbors' clusters while that lowers the
 * total cost, for at most so many passes. No cluster loses its last node. */
void km_move_nodes(km_context *context, const km_graph *graph, int32_t clusters, int64_t passes,
                   int32_t *labels);

/* One round of coarsening. Of the nodes that have a closest neighbor (km_heaviest_edges), the
 * `joining` ones with the largest share of their degree in that edge join it.
 * groups [nodes], out: numbered by their first nodes. Returns their number. */
int32_t km_merge_closest(km_context *context, const km_graph *graph, const int32_t *labels,
                         int64_t joining, int32_t *groups);

#endif
