/* The searches of dbscan.h, each a visitor of neighbors/search.h. */
#include "methods/density/dbscan.h"

#include "core/union_find.h"
#include "neighbors/within.h"

enum { NO_CORE = -1, MANY_SETS = -2, NO_CLUSTER = INT32_MAX };

/* The degrees that the search for core rows reports. */
enum { ALONE, NOT_ALONE, CORE };

/* From so many neighbors on, it pays to look for nodes that lie wholly within the radius. */
enum { MANY_NEIGHBORS = 2 * KM_SMALL_LEAF };

/* One thread's batch. */
typedef struct {
    int64_t counts[KM_BATCH];   /* of the neighbors */
    km_long_sum sums[KM_BATCH]; /* of their weights, in two doubles so that order hardly matters */
    int32_t root;               /* of a set, */
    uint64_t joined;            /* and lanes that are known to be in it */
} lane_state;

/* Arrays of rows are in the tree's order, but for the weights. */
typedef struct {
    const km_search_index *index;
    const km_kd_tree *tree;
    const double *weights;
    double min_weight;
    double sure_weight; /* so much that all negative weights cannot bring it under the least */
    lane_state *states; /* [threads] */

    /* A row is core if its degree is `core_degree`. With `kept` [rows][core_degree], a degree
     * counts the neighbors there, and grows during the search for links. */
    int32_t *degrees, core_degree, *kept;
    int32_t *parents;
    int32_t *representatives; /* [nodes] see "Links" below */
} dbscan_job;

KM_INLINE int is_core_row(const dbscan_job *job, int32_t position) {
    return km_shared_load(job->degrees + position) == job->core_degree;
}

/* Core rows. A search ends as soon as it has found enough. */

static double weight_so_far(const km_batch *batch, int lane) {
    const dbscan_job *job = batch->job;
    const lane_state *state = job->states + batch->thread;
    if (!job->weights) return (double)(state->counts[lane] + 1);
    return state->sums[lane].high + state->sums[lane].low;
}

static int ends_as_core(km_batch *batch, int lane) {
    if (weight_so_far(batch, lane) < ((const dbscan_job *)batch->job)->sure_weight) return 0;
    km_end_lane(batch, lane);
    return 1;
}

static void add_own_weights(km_batch *batch) {
    const dbscan_job *job = batch->job;
    lane_state *state = job->states + batch->thread;
    for (int lane = 0; lane < batch->count; lane++) {
        state->counts[lane] = 0;
        if (job->weights)
            state->sums[lane] =
                (km_long_sum){job->weights[job->tree->order[batch->queries[lane]]], 0};
        ends_as_core(batch, lane);
    }
}

static uint64_t add_whole_node(km_batch *batch, int32_t node, uint64_t lanes) {
    const dbscan_job *job = batch->job;
    const uint64_t covering =
        km_count_covered(batch, job->tree, 1, node, lanes, job->states[batch->thread].counts);
    KM_EACH_BIT(lane, covering) ends_as_core(batch, (int)lane);
    return lanes & ~covering;
}

static void add_neighbors(km_batch *batch, int lane, uint32_t hits) {
    const dbscan_job *job = batch->job;
    lane_state *state = job->states + batch->thread;
    if (batch->is_verified && !job->weights) {
        state->counts[lane] += km_count_bits(hits);
        ends_as_core(batch, lane);
        return;
    }
    km_long_sum *sum = state->sums + lane;
    KM_EACH_BIT(hit, hits) {
        if (!km_is_within(batch, lane, (int)hit)) continue;
        state->counts[lane]++;
        const int32_t row = job->tree->order[batch->first + (int32_t)hit];
        if (job->weights) km_add_exactly(job->weights[row], &sum->high, &sum->low);
        if (ends_as_core(batch, lane)) return;
    }
}

static void report_degrees(km_batch *batch) {
    const dbscan_job *job = batch->job;
    for (int lane = 0; lane < batch->count; lane++) {
        const int32_t degree = job->states[batch->thread].counts[lane] ? NOT_ALONE : ALONE;
        job->degrees[batch->queries[lane]] =
            weight_so_far(batch, lane) >= job->min_weight ? CORE : degree;
    }
}

/* Links, by union-find. A core row skips a node whose core rows are all in its set already, which
 * keeps a large radius from taking quadratic time. A node's representative is one of its core rows
 * if they are all in one set, else NO_CORE or MANY_SETS. A row that may yet become core counts as a
 * set of its own. */

static void forget_joined(km_batch *batch) {
    ((const dbscan_job *)batch->job)->states[batch->thread].root = NO_CORE;
}

static uint64_t lanes_to_link(km_batch *batch, int32_t node, uint64_t lanes) {
    const dbscan_job *job = batch->job;
    lane_state *state = job->states + batch->thread;
    const int32_t representative = km_shared_load(job->representatives + node);
    if (representative == NO_CORE) return 0;
    if (representative == MANY_SETS) return lanes;
    const int32_t root = km_find_root(job->parents, representative);
    if (root != state->root) state->root = root, state->joined = 0;
    KM_EACH_BIT(lane, lanes & ~state->joined) {
        state->joined |= (uint64_t)(km_find_root(job->parents, batch->queries[lane]) == root)
                         << lane;
    }
    return lanes & ~state->joined;
}

/* Keeps a neighbor of a row that is not yet core. Returns whether the row is core now. */
static int keep_neighbor(const dbscan_job *job, int32_t position, int32_t neighbor) {
    for (int32_t degree; (degree = km_shared_load(job->degrees + position)) < job->core_degree;) {
        if (!km_shared_replace(job->degrees + position, degree, degree + 1)) continue;
        job->kept[(int64_t)position * job->core_degree + degree] = neighbor;
        return degree + 1 == job->core_degree;
    }
    return 1;
}

/* Only core rows are ever joined, so two rows of one set have nothing to learn from each other. */
static void link_neighbors(km_batch *batch, int lane, uint32_t hits) {
    const dbscan_job *job = batch->job;
    const int32_t query = batch->queries[lane];
    const int is_one_set = km_shared_load(job->representatives + batch->node) >= 0;
    int32_t root = km_find_root(job->parents, query);
    KM_EACH_BIT(hit, hits) {
        const int32_t position = batch->first + (int32_t)hit;
        if (km_find_root(job->parents, position) == root) continue;
        if (!job->kept && !is_core_row(job, position)) continue;
        if (!km_is_within(batch, lane, (int)hit)) continue;
        if (job->kept &&
            keep_neighbor(job, query, position) + keep_neighbor(job, position, query) < 2)
            continue;
        km_join_sets(job->parents, root, position);
        if (is_one_set) return;
        root = km_find_root(job->parents, root);
    }
}

static int32_t common_representative(const dbscan_job *job, int32_t a, int32_t b) {
    if (a == MANY_SETS || b == MANY_SETS) return MANY_SETS;
    if (a == NO_CORE || b == NO_CORE) return KM_MAX(a, b);
    return km_find_root(job->parents, a) == km_find_root(job->parents, b) ? a : MANY_SETS;
}

static int32_t find_representative(const dbscan_job *job, int32_t number) {
    const km_node *node = job->tree->nodes + number;
    if (node->child) {
        return common_representative(job, km_shared_load(job->representatives + node->child),
                                     km_shared_load(job->representatives + node->child + 1));
    }
    int32_t representative = NO_CORE;
    for (int32_t position = node->first; position < node->end && representative != MANY_SETS;
         position++) {
        const int32_t own = is_core_row(job, position) ? position : job->kept ? MANY_SETS : NO_CORE;
        representative = common_representative(job, representative, own);
    }
    return representative;
}

/* Sets only grow, so a representative stays valid whichever thread names it. */
static void update_representative(km_batch *batch, int32_t node) {
    const dbscan_job *job = batch->job;
    if (km_shared_load(job->representatives + node) != MANY_SETS) return;
    const int32_t representative = find_representative(job, node);
    if (representative != MANY_SETS) km_shared_store(job->representatives + node, representative);
}

/* list [rows] is scratch. */
static void link_core_rows(km_context *context, dbscan_job *job, double radius, int32_t *list) {
    static const km_visitor visitor = {.begin = forget_joined,
                                       .enter = lanes_to_link,
                                       .visit = link_neighbors,
                                       .leave = update_representative};
    const km_kd_tree *tree = job->tree;
    /* Precomputed distances need not be symmetric. */
    km_queries queries = {.list = list, .looks_back = tree->space.metric != KM_GIVEN};
    for (int32_t position = 0; position < tree->count; position++) {
        job->parents[position] = list[queries.count] = position;
        queries.count += job->kept || is_core_row(job, position);
    }
    for (int32_t node = tree->n_nodes - 1; node >= 0; node--)
        job->representatives[node] = find_representative(job, node);
    km_search_neighbors(context, job->index, queries, radius, &visitor, job);

    for (int32_t position = 0; job->kept && !context->status && position < tree->count;
         position++) {
        const int32_t *kept = job->kept + (int64_t)position * job->core_degree;
        for (int32_t i = 0; is_core_row(job, position) && i < job->core_degree; i++) {
            if (is_core_row(job, kept[i])) km_join_sets(job->parents, position, kept[i]);
        }
    }
}

/* clusters [rows], out: NO_CLUSTER for a row that is not core. scratch [rows]. */
static void number_clusters(const dbscan_job *job, int32_t *clusters, int32_t *scratch) {
    const km_kd_tree *tree = job->tree;
    int32_t *parents = job->parents, *first_rows = clusters, count = 0;
    /* A parent is earlier, and so points at its root already. */
    for (int32_t position = 0; position < tree->count; position++) {
        const int32_t root = parents[position] = parents[parents[position]];
        const int32_t row = tree->order[position];
        first_rows[root] = root == position ? row : KM_MIN(first_rows[root], row);
        scratch[position] = -1;
    }
    for (int32_t position = 0; position < tree->count; position++) {
        if (parents[position] == position && is_core_row(job, position))
            scratch[first_rows[position]] = position;
    }
    for (int32_t row = 0; row < tree->count; row++) {
        if (scratch[row] >= 0) clusters[scratch[row]] = count++;
    }
    for (int32_t position = 0; position < tree->count; position++)
        clusters[position] = is_core_row(job, position) ? clusters[parents[position]] : NO_CLUSTER;
}

/* Borders. A row skips a node that has no lower cluster than it has found. */

typedef struct {
    const int32_t *clusters; /* [rows] of the core rows */
    int32_t *lowest;         /* [nodes] */
    int32_t *found;          /* [queries] */
} border_job;

static uint64_t lanes_to_lower(km_batch *batch, int32_t node, uint64_t lanes) {
    const border_job *job = batch->job;
    KM_EACH_BIT(lane, lanes) {
        lanes &= ~((uint64_t)(job->found[batch->queries[lane]] <= job->lowest[node]) << lane);
    }
    return lanes;
}

static void join_lower(km_batch *batch, int lane, uint32_t hits) {
    const border_job *job = batch->job;
    int32_t *found = job->found + batch->queries[lane];
    KM_EACH_BIT(hit, hits) {
        const int32_t cluster = job->clusters[batch->first + (int32_t)hit];
        if (cluster < *found && km_is_within(batch, lane, (int)hit)) *found = cluster;
    }
}

/* Lowers found [queries] to the lowest cluster within the radius. */
static void search_borders(km_context *context, const km_search_index *index, km_queries queries,
                           double radius, const int32_t *clusters, int32_t *found) {
    static const km_visitor visitor = {.enter = lanes_to_lower, .visit = join_lower};
    const km_kd_tree *tree = &index->tree;
    border_job job = {clusters, km_allocate(context, tree->n_nodes, sizeof(int32_t)), found};
    for (int32_t number = tree->n_nodes - 1; number >= 0 && !context->status; number--) {
        const km_node node = tree->nodes[number];
        const int32_t *below = node.child ? job.lowest + node.child : clusters + node.first;
        int32_t lowest = NO_CLUSTER;
        for (int32_t i = 0; i < (node.child ? 2 : node.end - node.first); i++)
            lowest = KM_MIN(lowest, below[i]);
        job.lowest[number] = lowest;
    }
    km_search_neighbors(context, index, queries, radius, &visitor, &job);
    km_free(job.lowest);
}

/* found [rows], out: every row's cluster. list [rows] is scratch. */
static void label_borders(km_context *context, const dbscan_job *job, double radius,
                          const int32_t *clusters, int32_t *found, int32_t *list) {
    km_queries queries = {.list = list};
    for (int32_t position = 0; position < job->tree->count; position++) {
        found[position] = clusters[position];
        if (is_core_row(job, position) || job->degrees[position] == ALONE) continue;
        if (!job->kept) list[queries.count++] = position;
        for (int32_t i = 0; job->kept && i < job->degrees[position]; i++) {
            const int32_t cluster = clusters[job->kept[(int64_t)position * job->core_degree + i]];
            found[position] = KM_MIN(found[position], cluster);
        }
    }
    search_borders(context, job->index, queries, radius, clusters, found);
}

void km_dbscan(km_context *context, const km_search_index *index, double radius, double min_weight,
               const double *weights, int32_t *labels, uint8_t *is_core) {
    KM_ASSERT(radius >= 0);
    const km_kd_tree *tree = &index->tree;
    dbscan_job job = {
        .index = index,
        .tree = tree,
        .weights = weights,
        .min_weight = min_weight,
        .sure_weight = min_weight,
        .states = km_allocate(context, context->threads, sizeof *job.states),
        .degrees = km_allocate_zeros(context, tree->count, sizeof *job.degrees),
        .core_degree = CORE,
        .parents = km_allocate(context, tree->count, sizeof *job.parents),
        .representatives = km_allocate(context, tree->n_nodes, sizeof *job.representatives),
    };
    int32_t *clusters = km_allocate(context, tree->count, sizeof *clusters);
    radius = km_reduced_radius(tree, radius);
    for (int32_t row = 0; weights && row < tree->count; row++)
        job.sure_weight -= KM_MIN(weights[row], 0);

    if (km_seldom_prunes(index) && tree->space.metric != KM_GIVEN && !weights &&
        min_weight <= KM_DBSCAN_KEPT + 1) {
        job.core_degree = (int32_t)KM_MAX(ceil(min_weight) - 1, 0);
        job.kept = km_allocate(context, (int64_t)tree->count * job.core_degree, sizeof *job.kept);
    } else {
        const km_visitor cores = {.begin = add_own_weights,
                                  .enter = !weights && min_weight >= MANY_NEIGHBORS ? add_whole_node
                                                                                    : NULL,
                                  .visit = add_neighbors,
                                  .finish = report_degrees};
        km_search_neighbors(context, index, km_all_queries(index, NULL), radius, &cores, &job);
    }
    if (!context->status) link_core_rows(context, &job, radius, labels);
    if (!context->status) number_clusters(&job, clusters, labels);
    int32_t *found = job.parents;
    if (!context->status) label_borders(context, &job, radius, clusters, found, labels);
    for (int32_t position = 0; !context->status && position < tree->count; position++) {
        labels[tree->order[position]] = found[position] == NO_CLUSTER ? -1 : found[position];
        is_core[tree->order[position]] = (uint8_t)is_core_row(&job, position);
    }
    km_free(job.states);
    km_free(job.degrees);
    km_free(job.kept);
    km_free(job.parents);
    km_free(job.representatives);
    km_free(clusters);
}

void km_dbscan_predict(km_context *context, const km_search_index *index, const km_space *queries,
                       double radius, const int32_t *clusters, int32_t *labels) {
    const km_kd_tree *tree = &index->tree;
    int32_t *in_order = km_allocate(context, tree->count, sizeof *in_order);
    if (!in_order) return;
    for (int32_t position = 0; position < tree->count; position++) {
        const int32_t cluster = clusters[tree->order[position]];
        in_order[position] = cluster < 0 ? NO_CLUSTER : cluster;
    }
    for (int64_t row = 0; row < queries->rows.count; row++) labels[row] = NO_CLUSTER;
    search_borders(context, index, km_all_queries(index, queries), km_reduced_radius(tree, radius),
                   in_order, labels);
    for (int64_t row = 0; row < queries->rows.count; row++)
        labels[row] = labels[row] == NO_CLUSTER ? -1 : labels[row];
    km_free(in_order);
}
