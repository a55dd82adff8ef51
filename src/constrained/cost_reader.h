/* One thread's access to the values of node_costs.h, computed when they are asked for.
 *
 * A search over pairs needs the distances of only the few nodes that are in a conflict. A reader
 * filters a node against all centers, keeps the intervals in a small direct-mapped cache, and
 * narrows one when its exact value has been computed. It writes nothing that is shared, so any
 * number of readers can work at once. */
#ifndef KM_COST_READER_H
#define KM_COST_READER_H

#include "constrained/node_costs.h"

typedef struct {
    km_node_costs *costs;
    km_context *context;
    int thread;
    int64_t slots;  /* a power of two */
    int32_t *nodes; /* [slots] the node in each, or -1 */
    float *bounds;  /* [slots][2][centers] lower, then upper, in the filter's scaled coordinates */
    int64_t filtered[2], verified[2]; /* for each part */
    char padding[128];                /* CPUs fetch cache lines in pairs */
} km_cost_reader;

/* Starts on the present centers, with an empty cache. A new reader is all zeros. */
void km_cost_reader_open(km_context *context, km_cost_reader *reader, km_node_costs *costs,
                         int thread);
/* Adds the reader's counts to those of the parts, on one thread at a time. */
void km_cost_reader_close(km_cost_reader *reader);
void km_cost_reader_free(km_cost_reader *reader);

/* Filters these nodes in batches, which costs far less than one at a time. */
void km_cost_reader_load(km_cost_reader *reader, const int32_t *nodes, int64_t count);

KM_INLINE int km_cost_reader_has(const km_cost_reader *reader, int32_t node) {
    return reader->nodes[node & (reader->slots - 1)] == node;
}

/* The row is valid until the reader is asked for another node. */
KM_INLINE km_cost_row km_cost_reader_row(km_cost_reader *reader, int32_t node) {
    const km_node_costs *costs = reader->costs;
    if (!km_cost_reader_has(reader, node)) km_cost_reader_load(reader, &node, 1);
    float *low = reader->bounds + 2 * (node & (reader->slots - 1)) * costs->centers;
    const double unit = costs->parts[km_node_part_of(costs, node)].filter.unit;
    return (km_cost_row){node, low, low + costs->centers, unit};
}

double km_cost_reader_exact(km_cost_reader *reader, int32_t node, int32_t center);

/* An interval around one value, from the filter or exact, whichever costs less. */
km_interval km_cost_reader_interval(km_cost_reader *reader, int32_t node, int32_t center);

#endif
