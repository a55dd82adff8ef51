#include "constrained/cluster_members.h"

static int32_t most_arrivals(const km_items *items) { return items->count / 2 + 64; }

void km_roster_note(km_roster *roster, const km_items *items, int32_t item, int32_t cluster) {
    if (roster->arrival_count == most_arrivals(items)) roster->is_built = 0;
    if (!roster->is_built) return;
    roster->arrivals[roster->arrival_count] = (struct km_arrival){item, roster->latest[cluster]};
    roster->latest[cluster] = roster->arrival_count++;
}

/* Advances the cursor of each cluster that holds each item, and with `out` lists the item there. */
KM_INLINE void deal(const km_items *items, int64_t *cursors, int32_t *out) {
    for (int32_t item = 0; item < items->count; item++) {
        const int32_t label = items->labels[item];
        for (int32_t at = label < 0 ? -1 - label : KM_NONE; label >= 0 || at != KM_NONE;
             at = items->parts[at].next) {
            const int64_t place = cursors[label < 0 ? items->parts[at].cluster : label]++;
            if (out) out[place] = item;
            if (label >= 0) break;
        }
    }
}

static void build(km_context *context, km_roster *roster, const km_items *items) {
    const int32_t k = items->clusters;
    if (!roster->latest) {
        roster->latest = km_allocate(context, k, sizeof *roster->latest);
        roster->starts = km_allocate(context, k + 2, sizeof *roster->starts);
        roster->arrivals = km_allocate(context, most_arrivals(items), sizeof *roster->arrivals);
        roster->is_listed = km_allocate_zeros(context, items->count, 1);
    }
    if (!roster->members || items->parts) {
        km_free(roster->members);
        roster->members =
            km_allocate(context, (int64_t)items->count + items->part_count, sizeof(int32_t));
    }
    if (context->status) return;
    for (int32_t c = 0; c < k + 2; c++) roster->starts[c] = 0;
    deal(items, roster->starts + 2, NULL);
    for (int32_t c = 0; c < k; c++) {
        roster->starts[c + 2] += roster->starts[c + 1];
        roster->latest[c] = KM_NONE;
    }
    deal(items, roster->starts + 1, roster->members);
    roster->arrival_count = 0, roster->is_built = 1;
}

int32_t km_roster_list(km_context *context, km_roster *roster, const km_items *items,
                       int32_t cluster, km_keyed *out) {
    if (!roster->is_built) build(context, roster, items);
    if (context->status) return 0;
    int32_t count = 0;
    for (int32_t at = roster->latest[cluster]; at != KM_NONE; at = roster->arrivals[at].earlier) {
        const int32_t item = roster->arrivals[at].item;
        if (roster->is_listed[item] || !km_held(items, item, cluster)) continue;
        roster->is_listed[item] = 1;
        out[count++].id = item;
    }
    const int32_t arrived = count;
    for (int64_t at = roster->starts[cluster]; at < roster->starts[cluster + 1]; at++) {
        const int32_t item = roster->members[at];
        if (!roster->is_listed[item] && km_held(items, item, cluster)) out[count++].id = item;
    }
    for (int32_t i = 0; i < arrived; i++) roster->is_listed[out[i].id] = 0;
    return count;
}

void km_roster_free(km_roster *roster) {
    km_free(roster->members);
    km_free(roster->starts);
    km_free(roster->latest);
    km_free(roster->arrivals);
    km_free(roster->is_listed);
}
