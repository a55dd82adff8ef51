#include "arcs.h"

#include <math.h>
#include <string.h>

enum { FIRST_BATCH = 16, SCAN_ITEMS = 256 };

void km_arcs_new(km_context *context, km_arcs *arcs, km_items *items, int64_t room) {
    const int64_t k = items->clusters;
    arcs->items = items;
    arcs->pairs = km_allocate(context, k * k, sizeof *arcs->pairs);
    arcs->least = km_allocate(context, k * k, sizeof *arcs->least);
    arcs->capacity = (int32_t)KM_MIN(INT32_MAX, items->count + room);
    arcs->pool = km_allocate(context, arcs->capacity, sizeof *arcs->pool);
    arcs->members = km_allocate(context, items->count, sizeof *arcs->members);
    arcs->strays = km_allocate(context, items->count, sizeof *arcs->strays);
    arcs->is_stray = km_allocate(context, items->count, sizeof *arcs->is_stray);
    arcs->scanned = km_allocate(context, items->count, sizeof *arcs->scanned);
    arcs->starts = km_allocate(context, k + 2, sizeof *arcs->starts);
    arcs->every = km_allocate(context, k, sizeof *arcs->every);
    arcs->squares = km_allocate(context, k, sizeof *arcs->squares);
    for (int32_t c = 0; !context->status && c < k; c++) arcs->every[c] = c;
}

void km_arcs_free(km_arcs *arcs) {
    void *owned[] = {arcs->pairs,    arcs->least,   arcs->pool,   arcs->members, arcs->strays,
                     arcs->is_stray, arcs->scanned, arcs->starts, arcs->every,   arcs->squares};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
}

void km_arcs_clear(km_arcs *arcs) { arcs->used = arcs->has_members = 0, arcs->scans = 0; }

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

/* Puts an arc in the next place of the pool, or lowers the floor if there is none. */
static void add_at(km_arcs *arcs, int64_t at, double key, int32_t item, int32_t *place) {
    km_pair *pair = arcs->pairs + at;
    if (!precedes(key, item, pair->floor, pair->floor_item)) return;
    arcs->least[at] = KM_MIN(arcs->least[at], key);
    if (*place == arcs->capacity) {
        pair->floor = key, pair->floor_item = item;
        return;
    }
    arcs->pool[*place] = (km_arc){key, item, KM_NONE, KM_NONE};
    pair->root = meld(arcs->pool, pair->root, (*place)++);
}

static void add(km_arcs *arcs, int64_t pair, double key, int32_t item) {
    add_at(arcs, pair, key, item, &arcs->used);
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
    add_at(arcs, pair, key, item, &arcs->pairs[pair].place);
}

static void add_stray(km_arcs *arcs, int32_t item) {
    if (!arcs->is_stray[item]) arcs->strays[arcs->stray_count++] = item;
    arcs->is_stray[item] = 1;
}

void km_arcs_arrive(km_context *context, km_arcs *arcs, int32_t item, int32_t cluster) {
    const km_items *items = arcs->items;
    const int64_t k = items->clusters;
    const double rate = km_rate(items, item);
    if (arcs->has_members) add_stray(arcs, item);
    km_gauge_measure(context->kernels, &items->gauge, items->rows[item], arcs->every, k,
                     arcs->squares);
    for (int32_t to = 0; to < k; to++) {
        const double key = rate * (arcs->squares[to] - arcs->squares[cluster]);
        if (to != cluster) add(arcs, cluster * k + to, key, item);
    }
}

static void sort_members(km_arcs *arcs) {
    const km_items *items = arcs->items;
    int32_t *ends = arcs->starts + 1;
    memset(arcs->starts, 0, (size_t)(items->clusters + 2) * sizeof *arcs->starts);
    memset(arcs->is_stray, 0, (size_t)items->count);
    arcs->stray_count = 0, arcs->has_members = 1;
    for (int32_t i = 0; i < items->count; i++) {
        if (items->labels[i] >= 0) ends[items->labels[i] + 1]++;
    }
    for (int32_t c = 0; c < items->clusters; c++) ends[c + 1] += ends[c];
    for (int32_t i = 0; i < items->count; i++) {
        if (items->labels[i] >= 0) arcs->members[ends[items->labels[i]]++] = i;
        if (items->labels[i] < 0) add_stray(arcs, i);
    }
}

/* Lists a cluster's items in `scanned`. Returns how many. */
static int32_t list_members(km_arcs *arcs, int32_t cluster) {
    const km_items *items = arcs->items;
    if (!arcs->has_members || arcs->stray_count > items->count / 16 + 2 * items->clusters)
        sort_members(arcs);
    int32_t count = 0;
    for (int32_t at = arcs->starts[cluster]; at < arcs->starts[cluster + 1]; at++) {
        const int32_t item = arcs->members[at];
        if (!arcs->is_stray[item] && km_held(items, item, cluster))
            arcs->scanned[count++].id = item;
    }
    for (int32_t at = 0; at < arcs->stray_count; at++) {
        if (km_held(items, arcs->strays[at], cluster)) arcs->scanned[count++].id = arcs->strays[at];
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

/* Returns the arc of this rank. Reorders the arcs. */
static km_keyed arc_of_rank(km_keyed *arcs, int32_t count, int32_t rank) {
    km_select(arcs, count, rank);
    const double key = arcs[rank].key;
    int32_t ties = 0;
    for (int32_t i = 0; i < count; i++) {
        rank -= arcs[i].key < key;
        if (arcs[i].key != key) continue;
        const int32_t item = arcs[i].id;
        arcs[i] = arcs[ties];
        arcs[ties++] = (km_keyed){item, item};
    }
    km_select(arcs, ties, rank);
    for (int32_t i = 0; i < ties; i++) arcs[i].key = key;
    return arcs[rank];
}

/* Lists the first arcs of a pair anew: twice as many as last time, or more. */
static void scan(km_context *context, km_arcs *arcs, int32_t from, int32_t to, int64_t wanted) {
    const km_items *items = arcs->items;
    const int64_t k = items->clusters, at = from * k + to;
    scan_job job = {context->kernels, arcs, from, to, list_members(arcs, from)};
    const double cycles = 60 + km_row_length(&items->gauge.data->rows);
    km_parallel_for(context, km_divide_up(job.count, SCAN_ITEMS), cycles * job.count, scan_task,
                    &job);
    if (context->status) return;
    wanted = KM_MAX(wanted + FIRST_BATCH, 2 * (int64_t)arcs->pairs[at].batch);
    const int32_t batch = (int32_t)KM_MIN(job.count, wanted);
    if (batch > arcs->capacity - arcs->used) {
        for (int64_t pair = 0; pair < k * k; pair++)
            km_arcs_set_floor(arcs, pair, arcs->least[pair]);
        arcs->used = 0;
    }
    const km_keyed floor = batch < job.count ? arc_of_rank(arcs->scanned, job.count, batch)
                                             : (km_keyed){INFINITY, KM_NONE};
    arcs->pairs[at] = (km_pair){floor.key, floor.id, KM_NONE, batch, 0};
    for (int32_t i = 0; i < job.count; i++)
        add(arcs, at, arcs->scanned[i].key, arcs->scanned[i].id);
    arcs->scans++;
}

int32_t km_arcs_first(km_context *context, km_arcs *arcs, int32_t from, int32_t to,
                      int64_t wanted) {
    const int64_t at = (int64_t)from * arcs->items->clusters + to;
    km_pair *pair = arcs->pairs + at;
    km_arc *pool = arcs->pool;
    while (pair->root != KM_NONE && !km_held(arcs->items, pool[pair->root].item, from))
        pair->root = without_root(pool, pair->root);
    if (pair->root == KM_NONE
            ? pair->floor < INFINITY
            : !precedes(pool[pair->root].key, pool[pair->root].item, pair->floor, pair->floor_item))
        scan(context, arcs, from, to, wanted);
    const int found = pair->root != KM_NONE && !context->status;
    arcs->least[at] = found ? pool[pair->root].key : INFINITY;
    return found ? pool[pair->root].item : KM_NONE;
}
