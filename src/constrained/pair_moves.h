/* The moves of the local search under pairs, evaluated by one thread without changing any label.
 *
 * The problem is a weighted graph coloring. A node costs its weight times its value in
 * node_costs.h. An edge of positive strength costs that much while its ends share a cluster, and
 * one of negative strength while they do not; infinity is a hard cannot-link.
 *
 * A single move takes a node to its cheapest cluster, as in iterated conditional modes (Besag
 * 1986). Where edges block that, a chain moves several nodes: the neighbors in the way go to their
 * own cheapest clusters, or two clusters are swapped along a Kempe chain, which is a connected set
 * of nodes in those two. Every answer, and every counted step, follows from exact distances alone.
 * pair_search.h decides which moves are evaluated, and makes them. */
#ifndef KM_PAIR_MOVES_H
#define KM_PAIR_MOVES_H

#include <math.h>

#include "constrained/cost_reader.h"

enum { KM_NO_CLUSTER = -1 };

/* The graph is symmetric, in CSR form. Nodes past those of `costs` must be pinned. */
typedef struct {
    km_node_costs *costs;
    int32_t nodes;
    const int64_t *starts;
    const int32_t *neighbors;
    const double *strengths;
    const double *weights; /* [nodes] */
    const int32_t *pins;   /* [nodes] a node stays where it is unless this is KM_NO_CLUSTER */
    int32_t *labels;       /* [nodes] */
    int has_hard;          /* whether any strength is infinite */
    int has_soft;          /* whether any strength is finite */
} km_pair_problem;

KM_INLINE int64_t km_degree(const km_pair_problem *problem, int32_t node) {
    return problem->starts[node + 1] - problem->starts[node];
}

/* A graph of hard edges spares the search this array, which is its largest. */
KM_INLINE double km_strength(const km_pair_problem *problem, int64_t edge) {
    return problem->has_soft ? problem->strengths[edge] : INFINITY;
}

KM_INLINE int km_is_broken(double strength, int together) { return together == (strength > 0); }

/* The moves on trial lie in a direct-mapped table over the labels. A brief mover has a small table
 * and a limit on its steps, so that every thread can afford one. */
typedef struct {
    km_pair_problem problem;
    km_cost_reader *reader;
    int64_t steps;      /* so far; each is about one look at a neighbor */
    int64_t step_limit; /* for the present chain */
    int is_brief, has_given_up;
    int was_near; /* out: whether the last chain came near to gaining */

    int32_t length, capacity, mask;
    int32_t *chain, *destinations; /* [capacity] the nodes on trial, and their clusters */
    int32_t *places;               /* [mask + 1] one more than a node's place in the chain, or 0 */

    /* [nodes] the clusters, modulo 64, toward which a node's swap has failed; NULL if brief */
    uint64_t *explored;
    int has_explored;

    double *penalties;             /* [centers] zeros between uses */
    int32_t *candidates, *targets; /* [centers] */
    char padding[128];             /* CPUs fetch cache lines in pairs */
} km_pair_mover;

/* Borrows the problem's arrays and the reader, which must be open whenever the mover is used. */
km_pair_mover km_pair_mover_new(km_context *context, km_pair_problem problem,
                                km_cost_reader *reader, int is_brief);
void km_pair_mover_free(km_pair_mover *mover);

/* A node's best cluster, given all other labels, as if no strength exceeded `cap`. Among equals it
 * is the nearest, and then the first. KM_NO_CLUSTER if all are barred. */
int32_t km_cheapest_cluster(km_pair_mover *mover, int32_t node, double cap);

/* Looks for a chain that starts by moving this node, breaks no hard edge, and gains. Returns its
 * length, with the moves in `chain` and `destinations`, or 0. A brief mover that reaches one of its
 * limits returns 0 and sets `has_given_up`. */
int32_t km_find_chain(km_pair_mover *mover, int32_t node);

#endif
