/* A weighted graph on the clusters, and linear systems in its Laplacian. dual_newton.c keeps its
 * Hessian here. */
#ifndef KM_CLUSTER_GRAPH_H
#define KM_CLUSTER_GRAPH_H

#include "core/context.h"

typedef struct {
    double weight;  /* in the Laplacian */
    double density; /* for the caller: what the weight is made from */
    int32_t one, other;
} km_cluster_edge;

/* All zeros is a graph that has yet to be cleared. */
typedef struct {
    int32_t clusters, count, room;
    km_cluster_edge *edges; /* [room] of which the first is a spare */
    int32_t *places;        /* [pairs of clusters] among the edges, or 0 */
    double *scratch;
} km_cluster_graph;

/* Removes all edges, and makes room for so many. */
void km_cluster_graph_clear(km_context *context, km_cluster_graph *graph, int32_t clusters,
                            int64_t edges);
void km_cluster_graph_free(km_cluster_graph *graph);

KM_INLINE int32_t *km_cluster_graph_place(const km_cluster_graph *graph, int32_t one,
                                          int32_t other) {
    const int64_t high = KM_MAX(one, other);
    return graph->places + high * (high - 1) / 2 + KM_MIN(one, other);
}

/* Adds to the weight between two clusters. Once the room is used up, new edges are dropped. */
KM_INLINE void km_cluster_graph_add(km_cluster_graph *graph, int32_t one, int32_t other,
                                    double weight) {
    KM_ASSERT(one != other);
    int32_t *place = km_cluster_graph_place(graph, one, other);
    if (!*place && graph->count < graph->room)
        graph->edges[ *place = graph->count++] = (km_cluster_edge){0, 0, one, other};
    graph->edges[*place].weight += weight;
}

/* Roughly solves (Laplacian + diagonal) x = right by conjugate gradients (Hestenes and Stiefel
 * 1952). Where the diagonal is infinite, x stays as given. All arrays are [clusters]. */
void km_cluster_graph_solve(km_cluster_graph *graph, const double *diagonal, const double *right,
                            double *x);

#endif
