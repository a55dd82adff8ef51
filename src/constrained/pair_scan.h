/* The passes over the whole graph of pairs that kempe_search.pyx needs, on all threads.
 *
 * Most nodes lie with their nearest center, and no pair draws them away. A scan finds the others,
 * so that the search, whose moves depend on their order, visits only those. It reads no distance,
 * and each node's flags depend on its own edges alone. */
#ifndef KM_PAIR_SCAN_H
#define KM_PAIR_SCAN_H

#include "core/context.h"

/* Symmetric, in CSR form. kempe_search.pyx says what the strengths mean. */
typedef struct {
    int32_t nodes;
    const int64_t *starts;
    const int32_t *neighbors;
    const double *strengths;
} km_node_graph;

enum {
    KM_MAY_MOVE = 1, /* the node lacks its ideal label, or breaks an edge */
    KM_BINDS = 2     /* the ideal labels break one of its edges */
};

/* A node's ideal label is its nearest center, or its pin. All arrays are [nodes]. */
void km_scan_pairs(km_context *context, km_node_graph graph, const int32_t *labels,
                   const int32_t *ideals, uint8_t *flags);

/* out [nodes]: the first node of each one's connected component. */
void km_pair_components(km_context *context, km_node_graph graph, int32_t *out);

#endif
