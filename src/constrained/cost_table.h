/* A table of the least values of every node, under dual potentials. node_costs.h defines them.
 *
 * The local search in ejection_chains.pyx reads it. That is a separate extension module, so it can
 * call only the inline function. */
#ifndef KM_COST_TABLE_H
#define KM_COST_TABLE_H

#include "constrained/node_costs.h"

typedef struct {
    km_node_costs *costs;
    int64_t width;   /* entries a node: all centers, or those of its least values */
    double *entries; /* [nodes][width] exact */
    int32_t *ids;    /* [nodes][width] the center of each entry, ascending; NULL for all */
    int is_filled;
    double (*sq_dist)(const km_node_costs *costs, int64_t node, int32_t center);
} km_cost_table;

/* Borrows all arguments. */
KM_INLINE km_cost_table km_cost_table_new(km_node_costs *costs, int64_t width, double *entries,
                                          int32_t *ids) {
    KM_ASSERT(0 < width && width <= costs->centers && (width == costs->centers) == !ids);
    return (km_cost_table){costs, width, entries, .ids = ids};
}

/* Fills the entries and the nearest centers, for the centers that `costs` has. The nodes that are
 * marked in skipped [nodes], if it is given, are left stale. */
void km_cost_table_fill(km_context *context, km_cost_table *table, const uint8_t *skipped);

KM_INLINE double km_cost_table_exact(const km_cost_table *table, int64_t node, int32_t center) {
    const km_node_costs *costs = table->costs;
    KM_ASSERT(0 <= node && node < km_node_count(costs) && 0 <= center && center < costs->centers);
    const int64_t first = node * table->width;
    if (!table->ids) return table->entries[first + center];
    for (int64_t at = first; at < first + table->width; at++) {
        if (table->ids[at] == center) return table->entries[at];
    }
    return table->sq_dist(costs, node, center) + km_node_potential(costs, node, center);
}

#endif
