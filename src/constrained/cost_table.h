/* A table of the squared distances from nodes to centers, evaluated lazily by filter-and-verify.
 *
 * A node is a row, or the mean of rows that must stay together. An entry is an interval around the
 * value of the reference formula, and closes on that value when it is asked for. Intervals differ
 * between instruction sets, so a search may use them only to skip what the exact values would also
 * rule out.
 *
 * In a table with dual potentials, a value includes the node's factor times the center's potential,
 * the entries are exactly those of the least values, and all are closed.
 *
 * The local searches in kempe_search.pyx and ejection_chains.pyx read it. They are separate
 * extension modules, so they can call only the inline functions. */
#ifndef KM_COST_TABLE_H
#define KM_COST_TABLE_H

#include "assign/distance_intervals.h"

typedef struct {
    double low, high;
} km_interval;

/* Consecutive nodes that are rows of one matrix. */
typedef struct {
    km_interval_filter filter;
    const int32_t *rows; /* [count] */
    int64_t count;
    int64_t verified;         /* exact values in and since the last fill */
    int64_t freshly_verified; /* the same for the last fill by a filter */
    int carried;              /* whether the last fill only widened the intervals */
    km_allowed allowed;       /* as in assign/plan.h */
} km_cost_table_part;

typedef struct km_cost_table {
    km_cost_table_part parts[2];
    int64_t centers;
    int64_t width;        /* entries a node: all centers, or some of its nearest */
    km_interval *entries; /* [nodes][width] */
    int32_t *ids;         /* [nodes][width] the center of each entry, ascending; NULL for all */
    double *rest;         /* [nodes] with ids: a lower bound for every center without an entry */
    int32_t *nearest;     /* [nodes] exact */
    const double *factors, *potentials; /* [nodes], [centers]; not negative; or both NULL */
    const uint8_t *skipped; /* [nodes] with potentials: those that a fill leaves stale; or NULL */
    int is_filled;
    const km_kernels *kernels;
    double (*verify)(struct km_cost_table *table, int64_t node, int32_t center);
} km_cost_table;

KM_INLINE km_cost_table_part km_cost_table_part_new(km_data *data, const int32_t *rows,
                                                    int64_t count, km_allowed allowed) {
    return (km_cost_table_part){km_interval_filter_new(data), rows, count, .allowed = allowed};
}

/* Borrows all arrays. The nodes are those of `first`, then those of `second`. Either may be empty.
 */
KM_INLINE km_cost_table km_cost_table_new(km_cost_table_part first, km_cost_table_part second,
                                          int64_t centers, int64_t width, km_interval *entries,
                                          int32_t *ids, double *rest, int32_t *nearest,
                                          const double *factors, const double *potentials) {
    KM_ASSERT(0 < width && width <= centers);
    KM_ASSERT(width == centers ? !ids : ids && rest);
    KM_ASSERT(!factors == !potentials);
    return (km_cost_table){{first, second}, centers, width,
                           entries,         ids,     rest,
                           nearest,         factors, .potentials = potentials};
}

/* Fills the caller's arrays. The centers must stay as they are through the next call. */
void km_cost_table_fill(km_context *context, km_cost_table *table, const double *centers);
void km_cost_table_free(km_cost_table *table);

/* A center's entry, or NULL. */
KM_INLINE km_interval *km_cost_table_entry(const km_cost_table *table, int64_t node,
                                           int32_t center) {
    KM_ASSERT(0 <= node && node < table->parts[0].count + table->parts[1].count);
    KM_ASSERT(0 <= center && center < table->centers);
    const int64_t first = node * table->width;
    if (!table->ids) return table->entries + first + center;
    for (int64_t at = first; at < first + table->width; at++) {
        if (table->ids[at] == center) return table->entries + at;
    }
    return NULL;
}

KM_INLINE double km_cost_table_exact(km_cost_table *table, int64_t node, int32_t center) {
    km_interval *entry = km_cost_table_entry(table, node, center);
    if (!entry) return table->verify(table, node, center);
    if (entry->low < entry->high) entry->low = entry->high = table->verify(table, node, center);
    return entry->low;
}

KM_INLINE double km_cost_table_low(const km_cost_table *table, int64_t node, int32_t center) {
    const km_interval *entry = km_cost_table_entry(table, node, center);
    return entry ? entry->low : table->rest[node];
}

KM_INLINE double km_cost_table_high(km_cost_table *table, int64_t node, int32_t center) {
    const km_interval *entry = km_cost_table_entry(table, node, center);
    return entry ? entry->high : table->verify(table, node, center);
}

#endif
