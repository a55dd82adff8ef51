/* The items of a transport problem, and the clusters that hold them. */
#ifndef KM_FLOW_PROBLEM_H
#define KM_FLOW_PROBLEM_H

#include "assign/distance_intervals.h"

enum { KM_NONE = -1 };

typedef struct {
    int64_t amount;
    int32_t cluster, next;
} km_part;

/* A unit of an item costs its rate times its row's squared distance. */
typedef struct {
    km_interval_filter gauge;
    int32_t count, clusters;
    const int32_t *rows;     /* [count] */
    const double *rates;     /* [count] in (0, 1], or NULL for ones */
    const int64_t *supplies; /* [count] positive, or NULL for ones */
    int32_t *labels; /* [count] a cluster; or, for an item that is split, -1 less its first part */
    int64_t *loads;  /* [clusters] */
    km_part *parts;  /* owned */
    int32_t part_count, spare_part; /* the spare ones are linked */
} km_items;

KM_INLINE double km_rate(const km_items *items, int32_t item) {
    return items->rates ? items->rates[item] : 1;
}

KM_INLINE int64_t km_supply(const km_items *items, int32_t item) {
    return items->supplies ? items->supplies[item] : 1;
}

/* How much of an item a cluster holds. */
KM_INLINE int64_t km_held(const km_items *items, int32_t item, int32_t cluster) {
    const int32_t label = items->labels[item];
    if (label >= 0) return label == cluster ? km_supply(items, item) : 0;
    for (int32_t at = -1 - label; at != KM_NONE; at = items->parts[at].next) {
        if (items->parts[at].cluster == cluster) return items->parts[at].amount;
    }
    return 0;
}

void km_items_move(km_context *context, km_items *items, int32_t item, int32_t from, int32_t to,
                   int64_t amount);

/* Gives each split item whole to the cluster that holds most of it, and frees the parts. */
void km_items_round(km_context *context, km_items *items);

#endif
