/* A weighted, undirected graph, and the passes that make one or find its connected parts. The
 * min-max cut and the eigensolver build on it. Each pass runs on one thread. */
#ifndef KM_GRAPH_H
#define KM_GRAPH_H

#include "core/context.h"

/* A symmetric matrix of positive affinities, in compressed rows whose entries are in any order. An
 * entry on the diagonal is a loop. */
typedef struct {
    int64_t nodes;
    int64_t *starts; /* [nodes + 1] */
    int32_t *neighbors;
    double *affinities;
} km_graph;

/* Whether to give up, for a loop over nodes that asks at every step. */
KM_INLINE int km_graph_stopped(km_context *context, int64_t step) {
    return step % 256 == 0 && km_stopped(context, 0);
}

/* chosen, affinities [nodes][count]: the distinct nodes that each node chose, and a measure that is
 * the same from either end. A pair that only one end chose counts `one_sided` times that.
 * loops [nodes]: zero for a node that chose itself. `out` has its `nodes` set, and room for
 * nodes (2 count + 1) entries. Its entries are zero where the affinities are. */
void km_symmetrize_choices(km_context *context, const int32_t *chosen, const double *affinities,
                           int64_t count, double one_sided, const double *loops, km_graph *out);

/* parts [nodes], out: the connected parts, numbered by their first nodes. Returns their number.
 * order [nodes], out: the nodes in breadth-first order. */
int32_t km_connected_parts(km_context *context, const km_graph *graph, int32_t *parts,
                           int32_t *order);

/* The graph with a node for each of `count` groups, in which the affinity inside a group is a loop.
 * groups [nodes]: -1 leaves a node out. outer [count] or NULL, zeros: becomes each group's affinity
 * to the nodes left out. km_free_graph frees the result, even after a failure. */
km_graph km_contract_graph(km_context *context, const km_graph *graph, const int32_t *groups,
                           int32_t count, double *outer);
void km_free_graph(km_graph *graph);

/* closest, heaviest [nodes], out: each node's neighbor of most affinity, the first of equal ones,
 * and that affinity; itself and zero if it has none. degrees [nodes], out: the sums of the rows.
 * ties [nodes] or NULL, out: the sums of the affinities among which the heaviest was chosen.
 * labels [nodes] or NULL: only a neighbor with the node's own label can be the closest. */
void km_heaviest_edges(km_context *context, const km_graph *graph, const int32_t *labels,
                       int32_t *closest, double *heaviest, double *degrees, double *ties);

#endif
