/* The bookkeeping of rounds.h. Each step is one or two serial passes over the live slots. */
#include "methods/hierarchy/rounds.h"

/* Where many clusters have the same neighbor, each merge sends them all searching again. So a round
 * gets only so many searches for each merge of the last, and at least enough for two tiles. */
enum { SEARCHES_A_MERGE = 4, FEWEST_SEARCHES = 16 };

typedef struct km_slot {
    double cost, height; /* of merging with `nearest`; of the merge that made this cluster */
    int64_t nearest;
    uint8_t is_known; /* whether `nearest` still holds; if not, the cost is a lower bound */
    uint8_t is_paired;
} slot_state;

km_rounds km_rounds_new(km_context *context, int64_t rows, double *weights, int64_t *pairs,
                        double *heights) {
    km_rounds rounds = {rows, rows, .weights = weights, .pairs = pairs, .heights = heights};
    rounds.budget = rows;
    rounds.live = km_allocate(context, 5 * rows, sizeof *rounds.live);
    rounds.queries.costs = km_allocate_zeros(context, 3 * rows, sizeof(double));
    rounds.slots = km_allocate_zeros(context, rows, sizeof *rounds.slots);
    rounds.stale = km_allocate(context, rows, sizeof *rounds.stale);
    if (context->status != KM_OK) return rounds;
    rounds.queries.rows = rounds.live + rows, rounds.queries.nearest = rounds.live + 2 * rows;
    rounds.merges = (km_merges){rounds.live + 3 * rows, 0, rounds.live + 4 * rows,
                                rounds.queries.costs + rows, rounds.queries.costs + 2 * rows};
    for (int64_t slot = 0; slot < rows; slot++)
        rounds.live[slot] = slot, rounds.merges.partners[slot] = -1;
    return rounds;
}

void km_rounds_free(km_rounds *rounds) {
    km_free(rounds->live);
    km_free(rounds->queries.costs);
    km_free(rounds->slots);
    km_free(rounds->stale);
}

/* Keeps the queries of least cost, and of equal ones the first, up to the budget. */
static void keep_cheapest(km_rounds *rounds) {
    km_nearest_queries *queries = &rounds->queries;
    for (int64_t q = 0; q < queries->count; q++)
        rounds->stale[q] = (km_keyed){rounds->slots[queries->rows[q]].cost, 0};
    km_select(rounds->stale, queries->count, rounds->budget - 1);
    const double limit = rounds->stale[rounds->budget - 1].key;
    int64_t ties = 0, kept = 0;
    for (int64_t q = 0; q < rounds->budget; q++) ties += rounds->stale[q].key == limit;
    for (int64_t q = 0; q < queries->count; q++) {
        const double cost = rounds->slots[queries->rows[q]].cost;
        if (cost < limit || (cost == limit && ties-- > 0)) queries->rows[kept++] = queries->rows[q];
    }
    queries->count = kept;
}

int km_rounds_begin(km_rounds *rounds) {
    km_merges *merges = &rounds->merges;
    for (; merges->count > 0; merges->count--) {
        const int64_t slot = merges->slots[merges->count - 1];
        rounds->weights[slot] += rounds->weights[merges->partners[slot]];
        merges->partners[slot] = -1, rounds->slots[slot].is_paired = 0;
    }
    km_nearest_queries *queries = &rounds->queries;
    queries->count = 0;
    for (int64_t at = 0; at < rounds->n_live; at++) {
        queries->rows[queries->count] = rounds->live[at];
        queries->count += !rounds->slots[rounds->live[at]].is_known;
    }
    if (queries->count > rounds->budget) keep_cheapest(rounds);
    return rounds->n_live > 1;
}

/* Comparing costs, and not slots, finds reciprocal neighbors among ties too. */
static void match_neighbors(km_rounds *rounds) {
    for (int64_t at = 0; at < rounds->n_live; at++) {
        const int64_t slot = rounds->live[at];
        slot_state *own = rounds->slots + slot, *other = rounds->slots + own->nearest;
        if (!own->is_known || own->cost > other->cost || own->is_paired || other->is_paired)
            continue;
        const int64_t later = KM_MAX(slot, own->nearest);
        own->is_paired = other->is_paired = 1;
        rounds->merges.partners[later] = KM_MIN(slot, own->nearest);
        rounds->merges.costs[later] = own->cost;
    }
}

static void record_merge(km_rounds *rounds, int64_t slot) {
    km_merges *merges = &rounds->merges;
    const int64_t partner = merges->partners[slot];
    const int64_t turn = rounds->rows - rounds->n_live + merges->count;
    slot_state *own = rounds->slots + slot;
    /* Rounding must not put a merge below its children. */
    const double children = KM_MAX(own->height, rounds->slots[partner].height);
    rounds->heights[turn] = own->height = own->cost = KM_MAX(merges->costs[slot], children);
    rounds->pairs[2 * turn] = partner, rounds->pairs[2 * turn + 1] = slot;
    const double added = rounds->weights[partner];
    merges->shares[slot] = added / (rounds->weights[slot] + added);
    merges->slots[merges->count++] = slot;
}

void km_rounds_pair(km_rounds *rounds) {
    const km_nearest_queries queries = rounds->queries;
    for (int64_t q = 0; q < queries.count; q++) {
        slot_state *own = rounds->slots + queries.rows[q];
        own->nearest = queries.nearest[q], own->cost = queries.costs[q], own->is_known = 1;
    }
    match_neighbors(rounds);
    int64_t kept = 0;
    for (int64_t at = 0; at < rounds->n_live; at++) {
        const int64_t slot = rounds->live[at];
        slot_state *own = rounds->slots + slot;
        const int absorbs = rounds->merges.partners[slot] >= 0;
        if (absorbs) record_merge(rounds, slot);
        own->is_known &= !(own->is_paired | rounds->slots[own->nearest].is_paired);
        rounds->live[kept] = slot;
        kept += absorbs || !own->is_paired;
    }
    rounds->n_live = kept;
    const int64_t count = rounds->merges.count;
    rounds->budget = count ? KM_MAX(FEWEST_SEARCHES, SEARCHES_A_MERGE * count)
                           : KM_MIN(2 * rounds->budget, rounds->rows);
}
