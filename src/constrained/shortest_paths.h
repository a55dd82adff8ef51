/* Shortest paths in the residual network of a flow, by Dijkstra's method on reduced costs.
 *
 * The nodes are the clusters and a sink, to which each cluster sends a flow within its bounds. The
 * arc between two clusters is their cheapest move (move_heaps.h). Its length is the reduced cost:
 * the move's key plus the dual potential at its end, less that at its start. Lengths are evaluated
 * lazily, from lower bounds. A node is closed only by an arc whose length is exact, so the bounds
 * on the other arcs have no part in the result. min_cost_flow.c augments along the paths. */
#ifndef KM_SHORTEST_PATHS_H
#define KM_SHORTEST_PATHS_H

#include "constrained/move_heaps.h"

enum { KM_NEAR = 32, KM_MASK_WORDS = 4 };

typedef struct {
    double distance; /* while the node is open, a lower bound */
    int32_t parent;
    int32_t supplier; /* that moves on the arc from the parent */
    int32_t place;    /* in the heap of open nodes, or KM_NONE */
    int32_t turn;     /* in which it was closed, or KM_NONE */
} km_visit;

/* A cluster's shortest arcs. Most searches need no others, so they are copied here from the k x k
 * tables, which outgrow the caches. */
typedef struct {
    double rest;                  /* at most the length of every other arc to a cluster */
    double radius;                /* about how long the arcs were when they were chosen, or 0 */
    uint64_t mask[KM_MASK_WORDS]; /* of the targets, as in km_network */
    int32_t count, targets[KM_NEAR];
    int32_t suppliers[KM_NEAR]; /* of the cheapest move when last asked for, or KM_NONE */
    double keys[KM_NEAR];       /* the pair's least key */
} km_near;

/* Arrays have a place for every node. */
typedef struct {
    km_context *context;
    km_move_heaps *moves;
    int32_t sink;
    const int64_t *lower, *upper;
    double *potentials;
    double largest_potential; /* at least every magnitude */
    int64_t *sink_flows;
    int64_t *excess; /* load less flow to the sink; for the sink, all flows less all loads */
    km_visit *visits;
    km_near *near;
    int32_t *heap, heap_size, *closed, closed_count;
    double *limits; /* a node's distance until it is closed, and minus infinity afterward */
    /* A heap of closed nodes, by a lower bound on the distances through arcs not yet relaxed. */
    km_keyed *lower_bounds;
    /* A bit for each target, modulo the number of bits. It is set if the node has relaxed its arc
     * to that target in this search, and may be set otherwise. */
    uint64_t (*masks)[KM_MASK_WORDS];
    int32_t *listed; /* scratch, with a panel more */
    km_keyed *arcs;  /* scratch */
} km_network;

/* Borrows its arguments. The result must be freed, even if `context` reports a failure. */
km_network km_network_new(km_context *context, km_move_heaps *moves, const int64_t *lower,
                          const int64_t *upper, double *potentials);
void km_network_free(km_network *net);

/* What an arc to or from the sink can carry. */
KM_INLINE int64_t km_residual(const km_network *net, int32_t from, int32_t to) {
    return to == net->sink ? net->upper[from] - net->sink_flows[from]
                           : net->sink_flows[to] - net->lower[to];
}

/* Returns the nearest node that lacks load, or KM_NONE on failure, and changes the potentials so
 * that the path to it has no length. `wanted` is as for km_moves_cheapest. */
int32_t km_find_path(km_network *net, int32_t source, int64_t wanted);

/* Takes note that the least key of a pair may have fallen. */
void km_note_shorter(km_network *net, int32_t from, int32_t to);

#endif
