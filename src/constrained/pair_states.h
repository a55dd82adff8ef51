/* Which nodes of the search in pair_search.h are settled, and which are queued for a single move.
 * This follows the caller's changes to labels, pins and centers; pair_search.c follows its own
 * moves. */
#ifndef KM_PAIR_STATES_H
#define KM_PAIR_STATES_H

#include "constrained/pair_search.h"

/* The bits of a node's state. */
enum {
    KM_UNSETTLED = 1, /* set on every node that is not settled, and maybe on others */
    KM_PROMISING = 2, /* its last chain came near to gaining, or it has had none where it is */
    KM_QUEUED = 4,
    KM_PROPOSED = 8, /* no move has touched it since its proposal */
    KM_BINDS = 16    /* on a component's first node, briefly: the ideal labels break an edge */
};

/* Finds the connected components, and marks every node as unsettled. */
void km_pair_states_start(km_pair_search *search);

/* Catches up with the caller's changes, and queues the nodes that may gain from a move. */
void km_pair_states_update(km_pair_search *search);

/* Whether a node in `cluster` would break an edge stronger than `cap`, given the others' labels. */
KM_INLINE int km_breaks_edge(const km_pair_problem *problem, const int32_t *labels, int32_t node,
                             int32_t cluster, double cap) {
    int breaks = 0;
    for (int64_t edge = problem->starts[node]; edge < problem->starts[node + 1]; edge++) {
        const double strength = km_strength(problem, edge);
        breaks |= km_is_broken(strength, labels[problem->neighbors[edge]] == cluster) &
                  (fabs(strength) > cap);
    }
    return breaks;
}

/* Lists up to `most` nodes from `*node` to before `end` that have a bit of `kind`, and advances
 * `*node`. Returns how many. */
KM_INLINE int32_t km_list_nodes(const uint8_t *states, int kind, int32_t *node, int32_t end,
                                int64_t most, int32_t *out) {
    int32_t count = 0, at = *node;
    for (; at < end && count < most; at++) out[count] = at, count += (states[at] & kind) != 0;
    *node = at;
    return count;
}

KM_INLINE void km_enqueue_node(km_pair_search *search, int32_t node) {
    if (search->states[node] & KM_QUEUED) return;
    search->states[node] |= KM_QUEUED;
    search->queue[search->waiting++] = node;
}

#endif
