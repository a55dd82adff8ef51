#include "constrained/move_heaps.h"

#include <math.h>

enum {
    SCAN_SUPPLIERS = 256,
    FIRST_BATCH = 16, /* a scan lists at least so many moves, */
    BATCH_SHARE = 16, /* and one in so many, which costs little beside the scan */
    SAMPLE = 256      /* of the moves, to choose a floor from */
};

void km_moves_new(km_context *context, km_move_heaps *moves, km_flow_problem *problem,
                  int64_t room) {
    const int64_t k = problem->clusters;
    *moves = (km_move_heaps){.problem = problem, .members = km_members_new()};
    moves->pairs = km_allocate(context, k * k, sizeof *moves->pairs);
    moves->least = km_allocate(context, k * k, sizeof *moves->least);
    moves->capacity = (int32_t)KM_MIN(INT32_MAX, problem->count + room);
    moves->pool = km_allocate(context, moves->capacity, sizeof *moves->pool);
    moves->floors = km_allocate(context, k * k, sizeof *moves->floors);
    moves->scanned = km_allocate(context, problem->count, sizeof *moves->scanned);
    moves->targets = km_allocate(context, k + KM_PANEL, sizeof *moves->targets);
    moves->sq_dists = km_allocate(context, k, sizeof *moves->sq_dists);
}

void km_moves_free(km_move_heaps *moves) {
    void *owned[] = {moves->pairs,   moves->least,   moves->floors,  moves->pool,
                     moves->scanned, moves->targets, moves->sq_dists};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
    km_members_free(&moves->members);
}

void km_moves_clear(km_move_heaps *moves) {
    moves->used = moves->members.is_built = 0, moves->scans = 0;
}

KM_INLINE int precedes(double key, int32_t supplier, double other_key, int32_t other_supplier) {
    return key < other_key || (key == other_key && supplier < other_supplier);
}

/* Pairing heaps (Fredman, Sedgewick, Sleator and Tarjan 1986). */
static int32_t meld(km_heap_move *pool, int32_t one, int32_t other) {
    if (one == KM_NONE || other == KM_NONE) return one == KM_NONE ? other : one;
    const int swaps =
        precedes(pool[other].key, pool[other].supplier, pool[one].key, pool[one].supplier);
    const int32_t root = swaps ? other : one, child = swaps ? one : other;
    pool[child].sibling = pool[root].child;
    pool[root].child = child;
    return root;
}

static int32_t without_root(km_heap_move *pool, int32_t root) {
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

KM_INLINE int is_under_floor(const km_move_heaps *moves, int64_t at, double key, int32_t supplier) {
    return precedes(key, supplier, moves->floors[at], moves->pairs[at].floor_supplier);
}

/* Puts a move in this place of the pool and advances it. Without a place it lowers the floor. */
KM_INLINE void add(km_move_heaps *moves, int64_t at, double key, int32_t supplier, int32_t *place) {
    km_pair_heap *pair = moves->pairs + at;
    if (!is_under_floor(moves, at, key, supplier)) return;
    moves->least[at] = KM_MIN(moves->least[at], key);
    if (!place || *place == moves->capacity) {
        moves->floors[at] = key, pair->floor_supplier = supplier;
        return;
    }
    KM_ASSERT(*place < moves->capacity);
    moves->pool[*place] = (km_heap_move){key, supplier, KM_NONE, KM_NONE};
    pair->root = meld(moves->pool, pair->root, (*place)++);
}

void km_moves_reserve(km_move_heaps *moves) {
    const int64_t k = moves->problem->clusters;
    for (km_pair_heap *pair = moves->pairs; pair < moves->pairs + k * k; pair++) {
        const int32_t count = KM_MIN(pair->place, moves->capacity - moves->used);
        pair->place = moves->used;
        moves->used += count;
    }
}

void km_moves_place(km_move_heaps *moves, int64_t pair, double key, int32_t supplier) {
    add(moves, pair, key, supplier, &moves->pairs[pair].place);
}

int32_t km_moves_arrive(km_context *context, km_move_heaps *moves, int32_t supplier,
                        int32_t cluster, const float *low, const double *potentials,
                        const double *margins) {
    const km_flow_problem *problem = moves->problem;
    const int32_t k = problem->clusters, row = problem->rows[supplier];
    const int64_t first = (int64_t)cluster * k;
    const double rate = km_rate(problem, supplier), unit = problem->filter.unit,
                 *floors = moves->floors + first;
    double own;
    km_members_add(&moves->members, problem, supplier, cluster);
    km_interval_filter_verify(context->kernels, &problem->filter, row, &cluster, 1, &own);
    int32_t count = 0, *targets = moves->targets;
    const int32_t found =
        context->kernels->moves_under_floors(low, floors, k, unit, own, rate, targets);
    for (int32_t i = 0; i < found; i++) {
        KM_PREFETCH(moves->pairs + first + targets[i]);
        KM_PREFETCH(moves->least + first + targets[i]);
        if (targets[i] != cluster) targets[count++] = targets[i];
    }
    km_interval_filter_verify(context->kernels, &problem->filter, row, targets, count,
                              moves->sq_dists);
    for (int32_t i = 0; i < count; i++) {
        const double key = rate * (moves->sq_dists[i] - own);
        const int is_near = moves->pairs[first + targets[i]].root != KM_NONE ||
                            key + potentials[targets[i]] - potentials[cluster] <=
                                margins[targets[i]] + margins[cluster];
        add(moves, first + targets[i], key, supplier, is_near ? &moves->used : NULL);
    }
    return count;
}

typedef struct {
    const km_kernels *kernels;
    const km_move_heaps *moves;
    int32_t from, to, count;
} scan_job;

static void scan_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const scan_job *job = argument;
    const km_flow_problem *problem = job->moves->problem;
    km_keyed *scanned = job->moves->scanned + task * SCAN_SUPPLIERS;
    const int32_t count = (int32_t)KM_MIN(SCAN_SUPPLIERS, job->count - task * SCAN_SUPPLIERS);
    if (count < 1) return; /* No task is empty, but gcc 14 cannot tell, and warns. */
    int32_t rows[2 * SCAN_SUPPLIERS], centers[2 * SCAN_SUPPLIERS];
    double sq_dists[2 * SCAN_SUPPLIERS];
    for (int32_t i = 0; i < 2 * count; i++) {
        rows[i] = problem->rows[scanned[i / 2].id];
        centers[i] = i % 2 ? job->to : job->from;
    }
    km_distances(job->kernels, &problem->filter.data->rows, 0, rows, 2 * count,
                 &problem->filter.points, centers, 0, sq_dists);
    for (int32_t i = 0; i < count; i++)
        scanned[i].key = km_rate(problem, scanned[i].id) * (sq_dists[2 * i + 1] - sq_dists[2 * i]);
}

/* Returns a move that about `wanted` others precede, and at least one. */
static km_keyed choose_floor(const km_keyed *moves, int32_t count, int64_t wanted) {
    km_keyed sample[SAMPLE] = {{0, 0}}, ties[SAMPLE];
    const int32_t step = (int32_t)km_divide_up(count, SAMPLE), size = count / KM_MAX(step, 1);
    int64_t rank = 1 + wanted / KM_MAX(step, 1);
    if (rank >= size) return (km_keyed){INFINITY, KM_NONE};
    for (int32_t i = 0; i < size; i++) sample[i] = moves[i * step];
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

/* Lists the first moves of a pair anew: several times as many as last time. */
static void scan(km_context *context, km_move_heaps *moves, int32_t from, int32_t to,
                 int64_t wanted) {
    const km_flow_problem *problem = moves->problem;
    const int64_t k = problem->clusters, at = from * k + to;
    const int32_t count = km_members_list(context, &moves->members, problem, from, moves->scanned);
    scan_job job = {context->kernels, moves, from, to, count};
    const double cycles = 60 + km_row_length(&problem->filter.data->rows);
    km_parallel_for(context, km_divide_up(count, SCAN_SUPPLIERS), cycles * count, scan_task, &job);
    if (context->status) return;
    if (count > moves->capacity - moves->used) {
        for (int64_t pair = 0; pair < k * k; pair++)
            km_moves_set_floor(moves, pair, moves->least[pair]);
        moves->used = 0;
    }
    const int64_t first_batch = FIRST_BATCH + KM_MIN(count, problem->count / k) / BATCH_SHARE;
    wanted = KM_MIN(count, KM_MAX(wanted + first_batch, 4 * (int64_t)moves->pairs[at].batch));
    const km_keyed floor = choose_floor(moves->scanned, count, wanted);
    moves->pairs[at] = (km_pair_heap){KM_NONE, floor.id, (int32_t)wanted, 0};
    moves->floors[at] = floor.key;
    for (int32_t i = 0; i < count; i++)
        add(moves, at, moves->scanned[i].key, moves->scanned[i].id, &moves->used);
    moves->scans++;
}

int32_t km_moves_cheapest(km_context *context, km_move_heaps *moves, int32_t from, int32_t to,
                          int64_t wanted) {
    KM_ASSERT(from != to);
    const int64_t at = (int64_t)from * moves->problem->clusters + to;
    km_pair_heap *pair = moves->pairs + at;
    km_heap_move *pool = moves->pool;
    while (pair->root != KM_NONE && !km_held(moves->problem, pool[pair->root].supplier, from))
        pair->root = without_root(pool, pair->root);
    const int is_known = pair->root == KM_NONE ? moves->floors[at] == INFINITY
                                               : is_under_floor(moves, at, pool[pair->root].key,
                                                                pool[pair->root].supplier);
    if (!is_known) scan(context, moves, from, to, wanted);
    const int found = pair->root != KM_NONE && !context->status;
    moves->least[at] = found ? pool[pair->root].key : INFINITY;
    return found ? pool[pair->root].supplier : KM_NONE;
}
