/* Builds the index, and groups the queries into batches and tasks. traversal.c searches from each
 * batch. */
#include "neighbors/search.h"

#include <float.h>
#include <string.h>

#include "neighbors/traversal.h"

/* The queries of a task, if the rows are short. Otherwise a task is one batch. */
enum { SHORT_TASK = 512 };

void km_search_index_build(km_context *context, km_search_index *index, const km_space *space) {
    *index = (km_search_index){0};
    km_kd_tree_build(context, &index->tree, space);
    if (context->status) return;
    if (!index->tree.is_in_order) index->quantized = km_quantize_tree(context, &index->tree);
    index->by_total = km_rows_by_total(context, &index->tree.space);
}

void km_search_index_free(km_search_index *index) {
    km_kd_tree_free(&index->tree);
    km_data_free(&index->quantized);
    km_free(index->by_total);
}

/* Bisection over the doubles, which are ordered as their bits are. A true distance is at least the
 * root of the reduced one, and the arcsine adds little to a small one. */
double km_reduced_radius(const km_kd_tree *tree, double radius) {
    if (tree->metric == tree->space.metric || radius == INFINITY) return radius;
    if (km_true_distance(tree, DBL_MAX) <= radius) return DBL_MAX;
    const double square = KM_MIN(radius * radius, DBL_MAX);
    const double share = tree->metric == KM_HAVERSINE ? 1 - square / 12 : 1;
    const double ends[2] = {KM_MAX(square * share * (1 - 0x1p-40) - DBL_MIN, 0),
                            square * (1 + 0x1p-40) + DBL_MIN};
    uint64_t bits[2]; /* within the radius, and beyond it */
    double reduced_dist;
    memcpy(bits, ends, sizeof bits);
    while (bits[1] - bits[0] > 1) {
        const uint64_t middle = bits[0] + (bits[1] - bits[0]) / 2;
        memcpy(&reduced_dist, &middle, sizeof middle);
        bits[km_true_distance(tree, reduced_dist) > radius] = middle;
    }
    memcpy(&reduced_dist, bits, sizeof reduced_dist);
    return reduced_dist;
}

static int32_t leaf_of_position(const km_kd_tree *tree, int32_t position) {
    int32_t node = 0;
    for (int32_t child; (child = tree->nodes[node].child);)
        node = child + (position >= tree->nodes[child].end);
    return node;
}

static int task_queries(const km_search_job *search) {
    return km_has_short_rows(search->index) ? SHORT_TASK : search->width;
}

/* Short rows search with the others of their leaf alone, since lanes that are far apart would
 * share little. */
static void search_task(void *argument, int64_t task, int thread) {
    const km_search_job *search = argument;
    km_batch *batch =
        search->batches[thread] ? search->batches[thread] : km_traversal_open(search, thread);
    if (!batch) return;
    const km_kd_tree *tree = &search->index->tree;
    const int32_t *list = search->by_leaf ? search->by_leaf : search->queries.list;
    const int by_leaves = km_has_short_rows(search->index);
    const int64_t end = KM_MIN(search->queries.count, (task + 1) * task_queries(search));
    for (int64_t entry = task * task_queries(search); entry < end && !search->context->status;) {
        int32_t leaf = 0;
        for (batch->count = 0; entry < end && batch->count < search->width; entry++) {
            const int32_t query = list ? list[entry] : (int32_t)entry;
            if (by_leaves && !batch->count) {
                leaf = search->leaves ? search->leaves[query] : leaf_of_position(tree, query);
            } else if (by_leaves && (search->leaves ? search->leaves[query] != leaf
                                                    : query >= tree->nodes[leaf].end)) {
                break;
            }
            batch->queries[batch->count++] = query;
        }
        km_traverse(batch);
    }
}

static void find_leaves_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const km_search_job *search = argument;
    const km_rows *rows = &search->space.rows;
    const km_node *nodes = search->index->tree.nodes;
    for (int64_t i = task * SHORT_TASK; i < KM_MIN(rows->count, (task + 1) * SHORT_TASK); i++) {
        const km_node *node = nodes;
        while (node->child) {
            const double value = km_value(rows, rows->values + i * rows->stride, node->column);
            node = nodes + node->child + (value >= node->split);
        }
        search->leaves[i] = (int32_t)(node - nodes);
    }
}

/* Puts new rows in the order of their leaves, by a counting sort, so that a batch is close. */
static void sort_by_leaf(km_search_job *search) {
    km_context *context = search->context;
    const km_kd_tree *tree = &search->index->tree;
    const int32_t count = search->queries.count;
    int32_t *sizes = km_allocate_zeros(context, 2 * (int64_t)tree->n_nodes, sizeof *sizes);
    search->leaves = km_allocate(context, count, sizeof(int32_t));
    search->by_leaf = km_allocate(context, count, sizeof(int32_t));
    km_parallel_for(context, km_divide_up(count, SHORT_TASK), 200.0 * count, find_leaves_task,
                    search);
    if (!context->status) {
        int32_t *starts = sizes + tree->n_nodes;
        for (int32_t i = 0; i < count; i++) sizes[search->leaves[i]]++;
        for (int32_t node = tree->n_nodes - 1; node > 0; node--)
            sizes[tree->nodes[node].parent] += sizes[node];
        for (int32_t node = 0; node < tree->n_nodes; node++) {
            const int32_t child = tree->nodes[node].child;
            if (child)
                starts[child] = starts[node], starts[child + 1] = starts[node] + sizes[child];
        }
        for (int32_t i = 0; i < count; i++) search->by_leaf[starts[search->leaves[i]]++] = i;
    }
    km_free(sizes);
}

static double query_cycles(const km_search_index *index) {
    const km_kd_tree *tree = &index->tree;
    const km_rows *rows = &tree->space.rows;
    if (tree->space.metric == KM_GIVEN) return 2 * km_row_length(rows);
    /* Each column about doubles the leaves that border on a row's own. */
    const double near = tree->boxes ? ldexp(64, (int)KM_MIN(rows->columns, 32)) : INFINITY;
    return 200 + KM_MIN(near, tree->count) * tree->space.cycles / (tree->is_in_order ? 8 : 64);
}

void km_search_neighbors(km_context *context, const km_search_index *index, km_queries queries,
                         double radius, const km_visitor *visitor, void *job) {
    const km_kd_tree *tree = &index->tree;
    KM_ASSERT(!queries.space || (!queries.list && !queries.looks_back));
    KM_ASSERT(visitor->visit_octet ? km_has_short_rows(index) : visitor->visit != NULL);
    if (context->status || !queries.count) return;
    km_search_job search = {.context = context,
                            .index = index,
                            .queries = queries,
                            .space = queries.space ? *queries.space : tree->space,
                            .radius = radius,
                            .visitor = *visitor,
                            .job = job,
                            .width = km_seldom_prunes(index) ? KM_BATCH : KM_BATCH / 2};
    search.space.metric = tree->space.metric;
    const int is_short = km_has_short_rows(index) && km_sums_squares(tree->space.metric) &&
                         !tree->space.is_zero && !search.space.is_zero;
    search.method = tree->space.metric == KM_GIVEN ? KM_FROM_MATRIX
                    : !tree->is_in_order           ? KM_BY_FILTER
                    : is_short                     ? KM_BY_SHORT_KERNEL
                                                   : KM_BY_TILES;
    search.batches = km_allocate_zeros(context, context->threads, sizeof *search.batches);
    if (queries.space && tree->boxes) sort_by_leaf(&search);
    km_parallel_for(context, km_divide_up(queries.count, task_queries(&search)),
                    query_cycles(index) * queries.count, search_task, &search);
    for (int t = 0; search.batches && t < context->threads; t++)
        km_traversal_close(search.batches[t]);
    km_free(search.batches);
    km_free(search.leaves);
    km_free(search.by_leaf);
}
