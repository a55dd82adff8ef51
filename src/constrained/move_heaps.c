#include "constrained/move_heaps.h"

#include <math.h>

enum {
    SCAN_ITEMS = 256,
    FIRST_BATCH = 16, /* a scan lists at least so many arcs, */
    BATCH_SHARE = 16, /* and one in so many, which costs little beside the scan */
    SAMPLE = 256      /* of the arcs, to choose a floor from */
};

void km_arcs_new(km_context *context, km_arcs *arcs, km_items *items, int64_t room) {
    const int64_t k = items->clusters;
    arcs->items = items;
    arcs->pairs = km_allocate(context, k * k, sizeof *arcs->pairs);
    arcs->least = km_allocate(context, k * k, sizeof *arcs->least);
    arcs->capacity = (int32_t)KM_MIN(INT32_MAX, items->count + room);
    arcs->pool = km_allocate(context, arcs->capacity, sizeof *arcs->pool);
    arcs->floors = km_allocate(context, k * k, sizeof *arcs->floors);
    arcs->scanned = km_allocate(context, items->count, sizeof *arcs->scanned);
    arcs->targets = km_allocate(context, k, sizeof *arcs->targets);
    arcs->squares = km_allocate(context, k, sizeof *arcs->squares);
}

void km_arcs_free(km_arcs *arcs) {
    void *owned[] = {arcs->pairs,   arcs->least,   arcs->floors, arcs->pool,
                     arcs->scanned, arcs->targets, arcs->squares};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
    km_roster_free(&arcs->roster);
}

void km_arcs_clear(km_arcs *arcs) { arcs->used = arcs->roster.is_built = 0, arcs->scans = 0; }

KM_INLINE int precedes(double key, int32_t item, double other_key, int32_t other_item) {
    return key < other_key || (key == other_key && item < other_item);
}

/* Pairing heaps (Fredman, Sedgewick, Sleator and Tarjan 1986). */
static int32_t meld(km_arc *pool, int32_t one, int32_t other) {
    if (one == KM_NONE || other == KM_NONE) return one == KM_NONE ? other : one;
    const int swaps = precedes(pool[other].key, pool[other].item, pool[one].key, pool[one].item);
    const int32_t root = swaps ? other : one, child = swaps ? one : other;
    pool[child].sibling = pool[root].child;
    pool[root].child = child;
    return root;
}

static int32_t without_root(km_arc *pool, int32_t root) {
    int32_t paired = KM_NONE, result = KM_NONE;
    for (int32_t one = pool[root].child; one != KM_NONE;) {
        const int32_t other = pool[one].sibling;
        const int32_t next = other == KM_NONE ? KM_NONE : pool[other].sibling;
        one = meld(pool, one, other);
        pool[one].sibling = paired;
        paired = one, one = next;
    }
    while (paired != KM_NONE) {
        const int32_t next = pool[paired].sibling;
        result = meld(pool, result, paired);
        paired = next;
    }
    return result;
}

KM_INLINE int is_under_floor(const km_arcs *arcs, int64_t at, double key, int32_t item) {
    return precedes(key, item, arcs->floors[at], arcs->pairs[at].floor_item);
}

/* Puts an arc in this place of the pool and advances it. Without a place it lowers the floor. */
KM_INLINE void add(km_arcs *arcs, int64_t at, double key, int32_t item, int32_t *place) {
    km_pair *pair = arcs->pairs + at;
    if (!is_under_floor(arcs, at, key, item)) return;
    arcs->least[at] = KM_MIN(arcs->least[at], key);
    if (!place || *place == arcs->capacity) {
        arcs->floors[at] = key, pair->floor_item = item;
        return;
    }
    arcs->pool[*place] = (km_arc){key, item, KM_NONE, KM_NONE};
    pair->root = meld(arcs->pool, pair->root, (*place)++);
}

void km_arcs_reserve(km_arcs *arcs) {
    const int64_t k = arcs->items->clusters;
    for (km_pair *pair = arcs->pairs; pair < arcs->pairs + k * k; pair++) {
        const int32_t count = KM_MIN(pair->place, arcs->capacity - arcs->used);
        pair->place = arcs->used;
        arcs->used += count;
    }
}

void km_arcs_place(km_arcs *arcs, int64_t pair, double key, int32_t item) {
    add(arcs, pair, key, item, &arcs->pairs[pair].place);
}

int32_t km_arcs_arrive(km_context *context, km_arcs *arcs, int32_t item, int32_t cluster,
                       const float *low, const double *prices, const double *margins) {
    const km_items *items = arcs->items;
    const int32_t k = items->clusters, row = items->rows[item];
    const int64_t first = (int64_t)cluster * k;
    const double rate = km_rate(items, item), unit = items->gauge.unit,
                 *floors = arcs->floors + first;
    double own;
    km_roster_note(&arcs->roster, items, item, cluster);
    km_interval_filter_verify(context->kernels, &items->gauge, row, &cluster, 1, &own);
    int32_t count = 0, *targets = arcs->targets;
    for (int32_t to = 0; to < k; to++) {
        if (rate * (low[to] * unit - own) <= floors[to] && to != cluster) targets[count++] = to;
    }
    km_interval_filter_verify(context->kernels, &items->gauge, row, targets, count, arcs->squares);
    for (int32_t i = 0; i < count; i++) {
        const double key = rate * (arcs->squares[i] - own);
        const int is_near = arcs->pairs[first + targets[i]].root != KM_NONE ||
                            key + prices[targets[i]] - prices[cluster] <= margins[targets[i]];
        add(arcs, first + targets[i], key, item, is_near ? &arcs->used : NULL);
    }
    return count;
}

typedef struct {
    const km_kernels *kernels;
    const km_arcs *arcs;
    int32_t from, to, count;
} scan_job;

static void scan_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const scan_job *job = argument;
    const km_items *items = job->arcs->items;
    km_keyed *scanned = job->arcs->scanned + task * SCAN_ITEMS;
    const int32_t count = (int32_t)KM_MIN(SCAN_ITEMS, job->count - task * SCAN_ITEMS);
    int32_t rows[2 * SCAN_ITEMS], centers[2 * SCAN_ITEMS];
    double squares[2 * SCAN_ITEMS];
    for (int32_t i = 0; i < 2 * count; i++) {
        rows[i] = items->rows[scanned[i / 2].id];
        centers[i] = i % 2 ? job->to : job->from;
    }
    km_distances(job->kernels, &items->gauge.data->rows, 0, rows, 2 * count, &items->gauge.points,
                 centers, 0, squares);
    for (int32_t i = 0; i < count; i++)
        scanned[i].key = km_rate(items, scanned[i].id) * (squares[2 * i + 1] - squares[2 * i]);
}

/* Returns an arc that about `wanted` others precede, and at least one. */
static km_keyed choose_floor(const km_keyed *arcs, int32_t count, int64_t wanted) {
    km_keyed sample[SAMPLE] = {{0, 0}}, ties[SAMPLE];
    const int32_t step = (int32_t)km_divide_up(count, SAMPLE), size = count / KM_MAX(step, 1);
    int64_t rank = 1 + wanted / KM_MAX(step, 1);
    if (rank >= size) return (km_keyed){INFINITY, KM_NONE};
    for (int32_t i = 0; i < size; i++) sample[i] = arcs[i * step];
    km_select(sample, size, rank);
    const double key = sample[rank].key;
    int32_t tied = 0;
    for (int32_t i = 0; i < size; i++) {
        rank -= sample[i].key < key;
        if (sample[i].key == key) ties[tied++] = (km_keyed){sample[i].id, sample[i].id};
    }
    km_select(ties, tied, rank);
    return (km_keyed){key, ties[rank].id};
}

/* Lists the first arcs of a pair anew: several times as many as last time. */
static void scan(km_context *context, km_arcs *arcs, int32_t from, int32_t to, int64_t wanted) {
    const km_items *items = arcs->items;
    const int64_t k = items->clusters, at = from * k + to;
    const int32_t count = km_roster_list(context, &arcs->roster, items, from, arcs->scanned);
    scan_job job = {context->kernels, arcs, from, to, count};
    const double cycles = 60 + km_row_length(&items->gauge.data->rows);
    km_parallel_for(context, km_divide_up(count, SCAN_ITEMS), cycles * count, scan_task, &job);
    if (context->status) return;
    if (count > arcs->capacity - arcs->used) {
        for (int64_t pair = 0; pair < k * k; pair++)
            km_arcs_set_floor(arcs, pair, arcs->least[pair]);
        arcs->used = 0;
    }
    const int64_t first_batch = FIRST_BATCH + KM_MIN(count, items->count / k) / BATCH_SHARE;
    wanted = KM_MIN(count, KM_MAX(wanted + first_batch, 4 * (int64_t)arcs->pairs[at].batch));
    const km_keyed floor = choose_floor(arcs->scanned, count, wanted);
    arcs->pairs[at] = (km_pair){KM_NONE, floor.id, (int32_t)wanted, 0};
    arcs->floors[at] = floor.key;
    for (int32_t i = 0; i < count; i++)
        add(arcs, at, arcs->scanned[i].key, arcs->scanned[i].id, &arcs->used);
    arcs->scans++;
}

int32_t km_arcs_first(km_context *context, km_arcs *arcs, int32_t from, int32_t to,
                      int64_t wanted) {
    const int64_t at = (int64_t)from * arcs->items->clusters + to;
    km_pair *pair = arcs->pairs + at;
    km_arc *pool = arcs->pool;
    while (pair->root != KM_NONE && !km_held(arcs->items, pool[pair->root].item, from))
        pair->root = without_root(pool, pair->root);
    const int is_known = pair->root == KM_NONE ? arcs->floors[at] == INFINITY
                                               : is_under_floor(arcs, at, pool[pair->root].key,
                                                                pool[pair->root].item);
    if (!is_known) scan(context, arcs, from, to, wanted);
    const int found = pair->root != KM_NONE && !context->status;
    arcs->least[at] = found ? pool[pair->root].key : INFINITY;
    return found ? pool[pair->root].item : KM_NONE;
}
