/* A chart of the squared distances from nodes to centers, for searches that weigh many moves.
 *
 * An entry is a bracket around the value of the reference formula, and closes on that value when
 * it is asked for. Brackets differ between instruction sets, so a search may use them only to skip
 * what the exact values would also rule out. Other modules link only the inline functions.
 *
 * In a chart with prices, a value includes the node's factor times the center's price, the entries
 * are exactly those of the least values, and all are closed. */
#ifndef KM_COST_TABLE_H
#define KM_COST_TABLE_H

#include "assign/distance_intervals.h"

typedef struct {
    double low, high;
} km_bracket;

/* Consecutive nodes that are rows of one matrix. */
typedef struct {
    km_gauge gauge;
    const int32_t *rows; /* [count] */
    int64_t count;
    int64_t doubts;       /* exact values in and since the last fill */
    int64_t fresh_doubts; /* the same for the last fill by a screen */
    int carried;          /* whether the last fill only widened the brackets */
    int allowed;          /* as in assign/plan.h */
} km_chart_part;

typedef struct km_chart {
    km_chart_part parts[2];
    int64_t centers;
    int64_t width;       /* entries a node: all centers, or some of its nearest */
    km_bracket *entries; /* [nodes][width] */
    int32_t *ids;        /* [nodes][width] the center of each entry, ascending; NULL for all */
    double *rest;        /* [nodes] with ids: a lower bound for every center without an entry */
    int32_t *nearest;    /* [nodes] exact */
    const double *factors, *prices; /* [nodes], [centers]; not negative; or both NULL */
    const km_kernels *kernels;
    double (*measure)(struct km_chart *chart, int64_t node, int32_t center);
} km_chart;

/* Fills the caller's arrays. The centers must stay as they are through the next call. */
void km_chart_fill(km_context *context, km_chart *chart, const double *centers);
void km_chart_free(km_chart *chart);

/* A center's entry, or NULL. */
KM_INLINE km_bracket *km_chart_entry(const km_chart *chart, int64_t node, int32_t center) {
    const int64_t first = node * chart->width;
    if (!chart->ids) return chart->entries + first + center;
    for (int64_t at = first; at < first + chart->width; at++) {
        if (chart->ids[at] == center) return chart->entries + at;
    }
    return NULL;
}

KM_INLINE double km_chart_exact(km_chart *chart, int64_t node, int32_t center) {
    km_bracket *entry = km_chart_entry(chart, node, center);
    if (!entry) return chart->measure(chart, node, center);
    if (entry->low < entry->high) entry->low = entry->high = chart->measure(chart, node, center);
    return entry->low;
}

KM_INLINE double km_chart_low(const km_chart *chart, int64_t node, int32_t center) {
    const km_bracket *entry = km_chart_entry(chart, node, center);
    return entry ? entry->low : chart->rest[node];
}

KM_INLINE double km_chart_high(km_chart *chart, int64_t node, int32_t center) {
    const km_bracket *entry = km_chart_entry(chart, node, center);
    return entry ? entry->high : chart->measure(chart, node, center);
}

#endif
