/* Everything here is by position, and in reduced distances times alpha. Searches run between fixed
 * points of a round and share no bounds while they run, so threads change nothing. */
#include "neighbors/spanning_tree.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/union_find.h"
#include "neighbors/k_nearest.h"
#include "neighbors/outside.h"

enum {
    SPARE_NEIGHBORS =
        5, /* listed beyond the rank, which raises the floor above the core distance */
    MOST_NEIGHBORS = 16,
    TASK_ROWS = 8192,
    /* Searches wait while one component in so many can merge without them. */
    PATIENCE = 4,
    /* The rows that must search do so in ever denser samples, since each lowers the bounds. */
    FIRST_STRIDE = 4096,
    STRIDE_STEP = 16,
    INSERTED_EDGES = 24,
    SORT_BUCKETS = 1024
};

typedef struct {
    uint64_t key; /* the bits of its length */
    int32_t ends[2];
} sorted_edge;

typedef struct {
    km_context *context;
    const km_kd_tree *tree;
    double alpha;
    km_nearest_report lists; /* whose distances become the lengths of edges */
    km_outside edges;        /* each row's best known edge, and its floor */
    int32_t *components;     /* [rows] numbered from 0 */
    int32_t n_components, n_edges;
    int32_t *stale; /* [rows] the rows that must search */

    /* For each component. */
    double *bounds;   /* the length of its best known edge */
    int32_t *holders; /* the row that has that edge, or -1 */
    uint8_t *is_unsure;
    int32_t *sizes, *parents;

    sorted_edge *taken; /* [rows - 1] */
    double *cores;
} tree_job;

static void for_rows(tree_job *job, double cycles, km_task *task) {
    const int32_t count = job->tree->count;
    km_parallel_for(job->context, km_divide_up(count, TASK_ROWS), cycles * count, task, job);
}

#define EACH_ROW_OF(task, row)                                                             \
    for (int64_t row = (task) * TASK_ROWS, end = KM_MIN(job.tree->count, row + TASK_ROWS); \
         row < end; row++)

static void report_cores_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const tree_job job = *(tree_job *)argument;
    EACH_ROW_OF(task, row) {
        const double core = km_true_distance(job.tree, job.lists.at_rank[row]);
        job.cores[job.tree->order[row]] = core;
        if (job.alpha != 1)
            job.lists.at_rank[row] = fmin(km_reduced_distance(job.tree, core * job.alpha), DBL_MAX);
    }
}

/* Sets a row's best edge from its list. */
KM_INLINE void read_list(const tree_job *job, int64_t row) {
    const int64_t listed = job->lists.listed;
    const int32_t *others = job->lists.rows + row * listed, own = job->components[row];
    const double *lengths = job->lists.distances + row * listed;
    /* Lengths are not negative, so they order as their bits do, and integers select without a
     * branch. */
    const uint64_t infinite = (uint64_t)0x7ff << 52;
    uint64_t least = infinite;
    int32_t nearest = -1;
    for (int64_t i = 0; i < listed; i++) {
        uint64_t length;
        memcpy(&length, lengths + i, sizeof length);
        length |= -(uint64_t)(job->components[others[i]] == own);
        nearest ^= (nearest ^ others[i]) & -(int32_t)(length < least);
        least = KM_MIN(least, length);
    }
    job->edges.nearest[row] = nearest;
    memcpy(job->edges.lengths + row, &least, sizeof least);
}

static void first_edges_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const tree_job job = *(tree_job *)argument;
    const int64_t listed = job.lists.listed;
    const double *cores = job.edges.cores;
    EACH_ROW_OF(task, row) {
        const int32_t *others = job.lists.rows + row * listed;
        double *lengths = job.lists.distances + row * listed;
        job.edges.floors[row] = KM_MAX(lengths[listed - 1], cores ? cores[row] : 0);
        for (int64_t i = 0; cores && i < listed; i++) {
            const double core = KM_MAX(cores[row], cores[others[i]]);
            lengths[i] = KM_MAX(lengths[i], core);
        }
        read_list(&job, row);
    }
}

static void refresh_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const tree_job job = *(tree_job *)argument;
    /* The rows are listed first, since a branch on each would often be mispredicted. */
    int32_t *outdated = job.stale + task * TASK_ROWS, count = 0;
    EACH_ROW_OF(task, row) {
        const int32_t nearest = job.edges.nearest[row];
        outdated[count] = (int32_t)row;
        count += (nearest >= 0) & (job.components[KM_MAX(nearest, 0)] == job.components[row]);
    }
    for (int32_t i = 0; i < count; i++) read_list(&job, outdated[i]);
}

static void renumber_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const tree_job job = *(tree_job *)argument;
    EACH_ROW_OF(task, row) job.components[row] = job.parents[job.components[row]];
}

KM_INLINE void offer_edge(const tree_job *job, int32_t row) {
    const int32_t component = job->components[row];
    if (job->edges.lengths[row] < job->bounds[component])
        job->bounds[component] = job->edges.lengths[row], job->holders[component] = row;
}

/* Finds each component's best known edge, and lists the rows that may have a shorter one. */
static int32_t find_best_edges(const tree_job *shared) {
    const tree_job job = *shared;
    for (int32_t component = 0; component < job.n_components; component++)
        job.bounds[component] = INFINITY, job.holders[component] = -1, job.is_unsure[component] = 0;
    for (int32_t row = 0; row < job.tree->count; row++) offer_edge(&job, row);
    int32_t count = 0;
    for (int32_t row = 0; row < job.tree->count; row++) {
        job.stale[count] = row;
        count += job.edges.floors[row] < job.bounds[job.components[row]];
    }
    for (int32_t i = 0; i < count; i++) job.is_unsure[job.components[job.stale[i]]] = 1;
    return count;
}

/* Makes every component sure of its best edge, but for the one with the most rows to search from,
 * which the others reach anyway. */
static void search_from_stale_rows(tree_job *job, int32_t count) {
    int32_t *stale = job->stale, *sizes = job->sizes, exempt = job->components[stale[0]];
    memset(sizes, 0, (size_t)job->n_components * sizeof *sizes);
    for (int32_t i = 0; i < count; i++) {
        const int32_t component = job->components[stale[i]];
        if (++sizes[component] > sizes[exempt]) exempt = component;
    }
    memset(job->is_unsure, 0, (size_t)job->n_components);
    job->is_unsure[exempt] = 1;
    km_outside_prepare(job->context, &job->edges);

    /* Where a radius saves nothing, rows find their own best edges, which raises their floors. */
    const int shares_bounds = !km_seldom_prunes(job->edges.index);
    job->edges.bounds = shares_bounds ? job->bounds : NULL;
    for (int32_t stride = shares_bounds ? FIRST_STRIDE : STRIDE_STEP; stride;
         stride /= STRIDE_STEP) {
        int32_t *sample = job->parents, n_sampled = 0, n_left = 0;
        for (int32_t i = 0; i < count; i++) {
            const int32_t row = stale[i], component = job->components[row];
            if (component == exempt || job->edges.floors[row] >= job->bounds[component]) continue;
            if (i % stride == 0) {
                sample[n_sampled++] = row;
            } else {
                stale[n_left++] = row;
            }
        }
        km_outside_search(job->context, &job->edges, (km_queries){NULL, sample, n_sampled, 0});
        for (int32_t i = 0; i < n_sampled; i++) offer_edge(job, sample[i]);
        count = n_left;
    }
}

/* Edges that close a cycle are all of one length, so any of them can go. */
static void merge_components(tree_job *job) {
    int32_t *parents = job->parents, count = 0;
    for (int32_t component = 0; component < job->n_components; component++)
        parents[component] = component;
    for (int32_t component = 0; component < job->n_components; component++) {
        if (job->is_unsure[component]) continue;
        const int32_t row = job->holders[component], other = job->edges.nearest[row];
        const int32_t a = km_find_root(parents, component);
        const int32_t b = km_find_root(parents, job->components[other]);
        if (a == b) continue;
        parents[KM_MAX(a, b)] = KM_MIN(a, b);
        sorted_edge *edge = job->taken + job->n_edges++;
        edge->ends[0] = job->tree->order[row], edge->ends[1] = job->tree->order[other];
        memcpy(&edge->key, job->bounds + component, sizeof edge->key);
    }
    /* A parent is earlier, and so has its new number already. */
    for (int32_t component = 0; component < job->n_components; component++) {
        const int32_t parent = parents[component], is_root = parent == component;
        parents[component] = is_root ? count : parents[parent];
        count += is_root;
    }
    KM_ASSERT(count < job->n_components);
    job->n_components = count;
    for_rows(job, 2, renumber_task);
}

/* A stable radix sort by the bits of the lengths. It divides by the leading bits in which they
 * differ, so that the parts soon fit in the cache. `spare` is as long as `edges`. */
static void sort_edges(sorted_edge *edges, sorted_edge *spare, int32_t count) {
    if (count <= INSERTED_EDGES) {
        for (int32_t i = 1, at; i < count; i++) {
            const sorted_edge edge = edges[i];
            for (at = i; at && edges[at - 1].key > edge.key; at--) edges[at] = edges[at - 1];
            edges[at] = edge;
        }
        return;
    }
    uint64_t low = UINT64_MAX, high = 0;
    for (int32_t i = 0; i < count; i++)
        low = KM_MIN(low, edges[i].key), high = KM_MAX(high, edges[i].key);
    if (low == high) return;
    int shift = 0;
    while ((high - low) >> shift >= (uint64_t)KM_MIN(count, SORT_BUCKETS)) shift++;
    const int32_t buckets = (int32_t)((high - low) >> shift) + 1;
    int32_t starts[SORT_BUCKETS + 1];
    memset(starts, 0, (size_t)(buckets + 1) * sizeof *starts);
    for (int32_t i = 0; i < count; i++) starts[((edges[i].key - low) >> shift) + 1]++;
    for (int32_t bucket = 1; bucket < buckets; bucket++) starts[bucket] += starts[bucket - 1];
    for (int32_t i = 0; i < count; i++) spare[starts[(edges[i].key - low) >> shift]++] = edges[i];
    memcpy(edges, spare, (size_t)count * sizeof *edges);
    for (int32_t bucket = 0, first = 0; bucket < buckets; first = starts[bucket++]) {
        if (starts[bucket] - first > 1) sort_edges(edges + first, spare, starts[bucket] - first);
    }
}

static void report_edges(const tree_job *job, int64_t *pairs, double *lengths) {
    sort_edges(job->taken, (sorted_edge *)pairs, job->n_edges);
    for (int64_t i = 0; i < job->n_edges; i++) {
        const sorted_edge edge = job->taken[i];
        double length;
        memcpy(&length, &edge.key, sizeof length);
        lengths[i] = km_true_distance(job->tree, length) / job->alpha;
        pairs[2 * i] = edge.ends[0], pairs[2 * i + 1] = edge.ends[1];
    }
}

static void grow_tree(tree_job *job) {
    const km_search_index *index = job->edges.index;
    km_k_nearest(job->context, index, km_all_queries(index, NULL), job->lists);
    if (job->lists.rank) for_rows(job, 10, report_cores_task);
    if (job->context->status) return;
    for (int32_t row = 0; row < job->tree->count; row++) job->components[row] = row;
    for_rows(job, 60, first_edges_task);
    while (!km_stopped(job->context, 0)) {
        const int32_t n_stale = find_best_edges(job);
        int64_t n_sure = 0;
        for (int32_t component = 0; component < job->n_components; component++)
            n_sure += !job->is_unsure[component];
        if (PATIENCE * n_sure < job->n_components) search_from_stale_rows(job, n_stale);
        if (job->context->status) return;
        merge_components(job);
        if (job->n_components == 1) break;
        for_rows(job, 10, refresh_task);
    }
}

void km_spanning_tree(km_context *context, const km_search_index *index, int32_t rank, double alpha,
                      int64_t *pairs, double *lengths, double *cores) {
    const int64_t count = index->tree.count;
    KM_ASSERT(0 <= rank && rank < count && alpha > 0);
    if (!rank) memset(cores, 0, (size_t)count * sizeof *cores);
    if (count == 1) return;
    const int64_t listed =
        KM_MIN(KM_MIN((int64_t)rank + SPARE_NEIGHBORS, MOST_NEIGHBORS), count - 1);
    double *reals = km_allocate(context, (listed + 4) * count, sizeof *reals);
    int32_t *integers = km_allocate(context, (listed + 6) * count, sizeof *integers);
    sorted_edge *taken = km_allocate(context, count - 1, sizeof *taken);
    uint8_t *flags = km_allocate(context, count, 1);
    if (!context->status) {
        tree_job job = {
            .context = context,
            .tree = &index->tree,
            .alpha = alpha,
            .lists = {(int32_t)listed, integers + 6 * count, reals + 4 * count, rank, reals, 1},
            .edges = {.index = index,
                      .groups = integers,
                      .cores = rank ? reals : NULL,
                      .nearest = integers + count,
                      .lengths = reals + count,
                      .floors = reals + 2 * count},
            .components = integers,
            .n_components = (int32_t)count,
            .stale = integers + 2 * count,
            .bounds = reals + 3 * count,
            .holders = integers + 3 * count,
            .is_unsure = flags,
            .sizes = integers + 4 * count,
            .parents = integers + 5 * count,
            .taken = taken,
            .cores = cores};
        grow_tree(&job);
        if (!context->status) report_edges(&job, pairs, lengths);
        km_outside_free(&job.edges);
    }
    km_free(reals);
    km_free(integers);
    km_free(taken);
    km_free(flags);
}
