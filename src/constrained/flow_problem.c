#include "constrained/flow_problem.h"

#include <string.h>

static void release_part(km_items *items, int32_t at) {
    items->parts[at].next = items->spare_part;
    items->spare_part = at;
}

static void add_spare_parts(km_context *context, km_items *items) {
    const int32_t before = items->part_count, count = 2 * before + 64;
    km_part *parts = km_allocate(context, count, sizeof *parts);
    if (!parts) return;
    if (before) memcpy(parts, items->parts, (size_t)before * sizeof *parts);
    km_free(items->parts);
    items->parts = parts, items->part_count = count, items->spare_part = KM_NONE;
    for (int32_t at = before; at < count; at++) release_part(items, at);
}

/* Returns the new first part of a list. */
static int32_t add_to_list(km_context *context, km_items *items, int32_t first, int32_t cluster,
                           int64_t amount) {
    for (int32_t *link = &first; *link != KM_NONE; link = &items->parts[*link].next) {
        const int32_t at = *link;
        if (items->parts[at].cluster != cluster) continue;
        if ((items->parts[at].amount += amount) == 0) {
            *link = items->parts[at].next;
            release_part(items, at);
        }
        return first;
    }
    if (!items->parts || items->spare_part == KM_NONE) add_spare_parts(context, items);
    if (context->status) return first;
    const int32_t at = items->spare_part;
    items->spare_part = items->parts[at].next;
    items->parts[at] = (km_part){amount, cluster, first};
    return at;
}

void km_items_move(km_context *context, km_items *items, int32_t item, int32_t from, int32_t to,
                   int64_t amount) {
    int32_t *label = items->labels + item;
    items->loads[from] -= amount;
    items->loads[to] += amount;
    if (amount == km_supply(items, item)) { /* It was whole, and stays so. */
        *label = to;
        return;
    }
    int32_t first = *label < 0 ? -1 - *label
                               : add_to_list(context, items, KM_NONE, from, km_supply(items, item));
    first = add_to_list(context, items, first, to, amount);
    first = add_to_list(context, items, first, from, -amount);
    if (context->status) return;
    *label = items->parts[first].next == KM_NONE ? to : -1 - first;
    if (*label >= 0) release_part(items, first);
}

void km_items_round(km_context *context, km_items *items) {
    for (int32_t item = 0; items->parts && !context->status && item < items->count; item++) {
        if (items->labels[item] >= 0) continue;
        km_part best = {0, 0, 0};
        for (int32_t at = -1 - items->labels[item]; at != KM_NONE; at = items->parts[at].next) {
            items->loads[items->parts[at].cluster] -= items->parts[at].amount;
            if (items->parts[at].amount > best.amount) best = items->parts[at];
        }
        items->labels[item] = best.cluster;
        items->loads[best.cluster] += km_supply(items, item);
    }
    km_free(items->parts);
    items->parts = NULL, items->part_count = 0;
}
