/* Local search for the labels of nodes that pairs tie together, under fixed centers. pair_moves.h
 * defines the problem and the moves. `PairAssigner` in kmcore/kmeans/_constrained/ calls the search
 * in every assignment step.
 *
 * A node is settled if it has its ideal label, which is its pin or else its nearest center, and
 * breaks no edge. It can gain nothing, and most nodes are settled. The search keeps track of the
 * others from call to call (pair_states.h), and reads only their edges and distances.
 *
 * Moves are evaluated speculatively: all threads work on a list of nodes against the same labels,
 * and one thread then makes the moves that gain, in the order of the list. It evaluates a node
 * again if an earlier move may have changed the answer. So no result, and no count of steps,
 * depends on the number of threads. */
#ifndef KM_PAIR_SEARCH_H
#define KM_PAIR_SEARCH_H

#include "constrained/pair_moves.h"

typedef struct {
    km_pair_problem problem;
    int threads;
    km_cost_reader *readers; /* [threads] */
    km_pair_mover *movers;   /* [threads] brief */
    km_pair_mover serial;    /* shares the first reader */

    /* All of these are [nodes]. */
    uint8_t *states;
    int32_t *seen;         /* the labels that `states` describes */
    int32_t *ideals;       /* of this call */
    int32_t *components;   /* the first node of each one's connected component */
    int32_t *proposals;    /* the cheapest cluster of a queued node, if its state says so */
    int32_t *wave, *queue; /* the nodes that are tried for single moves now, and next */
    int32_t *starts;       /* the nodes from which chains are tried */
    uint8_t *verdicts;     /* on each of those */

    int32_t waiting;    /* the length of the queue */
    int32_t cursors[2]; /* where the chains from promising nodes go on, and those from all */
    int64_t steps;      /* out: of all calls */
    int64_t polled;
} km_pair_search;

/* Borrows the problem's arrays. The caller may change labels and pins between calls. Every context
 * must have as many threads as this one, and the search must stay at its address. */
void km_pair_search_init(km_context *context, km_pair_search *search, km_pair_problem problem);
void km_pair_search_free(km_pair_search *search);

/* The next two need the centers and the nearest centers of `costs` set. A connected component whose
 * ideal labels break no edge takes them. */

/* Makes single moves as if no strength exceeded `cap`. Returns whether a stronger edge is broken.
 */
int km_pair_search_relax(km_context *context, km_pair_search *search, double cap);

/* From labels that break no hard edge, makes single moves, and chains for about `budget` steps.
 * Chains start first from promising nodes, then from all in turn, across calls. A call makes at
 * most one of `parts` parts of that round, or with one part, rounds until one gains nothing. */
void km_pair_search_improve(km_context *context, km_pair_search *search, int64_t budget,
                            int32_t parts);

/* The total strength of the broken edges. */
double km_pair_search_penalty(km_pair_search *search);

#endif
