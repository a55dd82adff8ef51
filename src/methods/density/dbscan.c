/* The three radius searches of dbscan.h, each a visitor of neighbors/radius_search.h. */
#include "methods/density/dbscan.h"

#include <string.h>

#include "core/union_find.h"

enum { NO_CORE = -1, MANY_SETS = -2, NO_CLUSTER = INT32_MAX };

/* The table of recent rows fits in the first cache. Copies lie close in the tree's order. */
enum { SEEN_BITS = 11 };

/* A row's first neighbors, in one cache line. They spare most rows the search for borders. */
enum { CACHED_NEIGHBORS = 15 };
typedef struct {
    int32_t count, positions[CACHED_NEIGHBORS];
} neighbor_cache;

/* Arrays of rows are in the tree's order, but for the weights. */
typedef struct {
    const km_kd_tree *tree;
    const double *weights;
    double min_weight;
    double sure_weight; /* so much that all negative weights cannot bring it under the least */
    uint8_t *is_core;
    neighbor_cache *caches;
    km_long_sum *weight_sums; /* in two doubles, so that their order hardly matters */
    int32_t *parents;
    int32_t *clusters;
    int32_t *representatives; /* [nodes] see "Links" below */
    int32_t *lowest;          /* [nodes] the lowest cluster of a core row */
} dbscan_job;

/* Core rows. A search ends as soon as it has found enough. */

static void add_weight(km_query_batch *batch, int lane, int32_t position) {
    const dbscan_job *job = batch->job;
    km_long_sum *sum = job->weight_sums + batch->positions[lane];
    if (job->weights) {
        km_add_exactly(job->weights[job->tree->order[position]], &sum->high, &sum->low);
    } else {
        sum->high++;
    }
    const double total = sum->high + sum->low;
    job->is_core[batch->positions[lane]] = total >= job->min_weight;
    if (total >= job->sure_weight) batch->radius[lane] = -1;
}

static void add_own_weights(km_query_batch *batch) {
    for (int lane = 0; lane < batch->count; lane++) {
        ((const dbscan_job *)batch->job)->caches[batch->positions[lane]].count = 0;
        add_weight(batch, lane, batch->positions[lane]);
    }
}

static void add_neighbor(km_query_batch *batch, int lane, int32_t position, double reduced_dist) {
    neighbor_cache *cache = ((const dbscan_job *)batch->job)->caches + batch->positions[lane];
    (void)reduced_dist;
    if (cache->count < CACHED_NEIGHBORS) cache->positions[cache->count] = position;
    cache->count++;
    add_weight(batch, lane, position);
}

/* Links, by union-find. A row looks only at earlier positions, and skips a node whose core rows are
 * all in its set already. That keeps a large radius from taking quadratic time. A node's
 * representative is one of its core rows if they are all in one set, else NO_CORE or MANY_SETS. */

static unsigned lanes_to_link(km_query_batch *batch, int32_t node, unsigned lanes) {
    const dbscan_job *job = batch->job;
    const int32_t representative = km_shared_load(job->representatives + node);
    if (representative == NO_CORE) return 0;
    const int32_t first = job->tree->spans[node].first;
    const int32_t root =
        representative == MANY_SETS ? MANY_SETS : km_find_root(job->parents, representative);
    for (int lane = 0; lane < batch->count; lane++) {
        const int32_t position = batch->positions[lane];
        if (position <= first ||
            (root != MANY_SETS && km_find_root(job->parents, position) == root))
            lanes &= ~(1u << lane);
    }
    return lanes;
}

static void link_neighbor(km_query_batch *batch, int lane, int32_t position, double reduced_dist) {
    const dbscan_job *job = batch->job;
    (void)reduced_dist;
    if (job->is_core[position]) km_join_sets(job->parents, batch->positions[lane], position);
}

static int32_t common_representative(const dbscan_job *job, int32_t a, int32_t b) {
    if (a == MANY_SETS || b == MANY_SETS) return MANY_SETS;
    if (a == NO_CORE || b == NO_CORE) return KM_MAX(a, b);
    return km_find_root(job->parents, a) == km_find_root(job->parents, b) ? a : MANY_SETS;
}

static int32_t find_representative(const dbscan_job *job, int32_t node) {
    if (node < job->tree->leaves) {
        return common_representative(job, km_shared_load(job->representatives + 2 * node),
                                     km_shared_load(job->representatives + 2 * node + 1));
    }
    const km_span span = job->tree->spans[node];
    int32_t representative = NO_CORE;
    for (int32_t position = span.first; position < span.end && representative != MANY_SETS;
         position++) {
        if (job->is_core[position])
            representative = common_representative(job, representative, position);
    }
    return representative;
}

/* Sets only grow, so a representative stays valid whichever thread names it. */
static void update_representative(km_query_batch *batch, int32_t node) {
    const dbscan_job *job = batch->job;
    if (km_shared_load(job->representatives + node) != MANY_SETS) return;
    const int32_t representative = find_representative(job, node);
    if (representative != MANY_SETS) km_shared_store(job->representatives + node, representative);
}

/* Returns an earlier position with the same dense row, if `seen` still holds one, or else
 * `position`. */
static int32_t find_copy(const km_kd_tree *tree, int32_t *seen, int32_t position) {
    if (!tree->values || (tree->is_zero && tree->is_zero[position])) return position;
    const int64_t columns = tree->space.rows.columns;
    const double *row = tree->values + position * columns;
    uint64_t hash = 0;
    for (int64_t j = 0; j < columns; j++) {
        uint64_t bits;
        memcpy(&bits, row + j, sizeof bits);
        hash = ((hash ^ bits) ^ (hash ^ bits) >> 32) * 0x9e3779b97f4a7c15u; /* Fibonacci hashing */
    }
    int32_t *slot = seen + (hash >> (64 - SEEN_BITS));
    if (*slot < 0 || memcmp(tree->values + *slot * columns, row, (size_t)columns * sizeof *row))
        *slot = position;
    return *slot;
}

/* Lists the core rows that must search. A copy of an earlier one has the same neighbors, and just
 * joins it: where a few rare rows divide every node, each copy would otherwise read the whole tree.
 */
static int32_t init_union_find(const dbscan_job *job, int32_t *list) {
    int32_t seen[1 << SEEN_BITS], count = 0;
    memset(seen, -1, sizeof seen);
    for (int32_t position = 0; position < job->tree->count; position++) {
        job->parents[position] =
            job->is_core[position] ? find_copy(job->tree, seen, position) : position;
        if (job->is_core[position] && job->parents[position] == position) list[count++] = position;
    }
    for (int32_t node = 2 * job->tree->leaves - 1; node > 0; node--)
        job->representatives[node] = find_representative(job, node);
    return count;
}

/* positions [rows] is scratch. */
static void number_clusters(const dbscan_job *job, int32_t *positions) {
    const km_kd_tree *tree = job->tree;
    int32_t *clusters = job->clusters, count = 0;
    for (int32_t position = 0; position < tree->count; position++)
        positions[tree->order[position]] = position, clusters[position] = NO_CLUSTER;
    for (int32_t row = 0; row < tree->count; row++) {
        if (!job->is_core[positions[row]]) continue;
        const int32_t root = km_find_root(job->parents, positions[row]);
        if (clusters[root] == NO_CLUSTER) clusters[root] = count++;
        clusters[positions[row]] = clusters[root];
    }
}

/* Borders. A row skips a node that has no lower cluster than it has found. */

static void find_lowest(const dbscan_job *job) {
    const km_kd_tree *tree = job->tree;
    for (int32_t node = 2 * tree->leaves - 1; node >= tree->leaves; node--) {
        int32_t lowest = NO_CLUSTER;
        for (int32_t position = tree->spans[node].first; position < tree->spans[node].end;
             position++)
            lowest = KM_MIN(lowest, job->clusters[position]);
        job->lowest[node] = lowest;
    }
    for (int32_t node = tree->leaves - 1; node > 0; node--)
        job->lowest[node] = KM_MIN(job->lowest[2 * node], job->lowest[2 * node + 1]);
}

static unsigned lanes_to_lower(km_query_batch *batch, int32_t node, unsigned lanes) {
    const dbscan_job *job = batch->job;
    for (int lane = 0; lane < batch->count; lane++)
        lanes &= ~((unsigned)(job->clusters[batch->positions[lane]] <= job->lowest[node]) << lane);
    return lanes;
}

static void take_lower(const dbscan_job *job, int32_t position, int32_t neighbor) {
    if (job->is_core[neighbor])
        job->clusters[position] = KM_MIN(job->clusters[position], job->clusters[neighbor]);
}

static void join_lower(km_query_batch *batch, int lane, int32_t position, double reduced_dist) {
    (void)reduced_dist;
    take_lower(batch->job, batch->positions[lane], position);
}

/* Labels the non-core rows whose neighbors are all cached, and lists the others. */
static int32_t assign_cached_borders(const dbscan_job *job, int32_t *list) {
    int32_t count = 0;
    for (int32_t position = 0; position < job->tree->count; position++) {
        const neighbor_cache *cache = job->caches + position;
        if (job->is_core[position]) continue;
        if (cache->count > CACHED_NEIGHBORS) {
            list[count++] = position;
        } else {
            for (int32_t i = 0; i < cache->count; i++)
                take_lower(job, position, cache->positions[i]);
        }
    }
    return count;
}

/* list [rows] is scratch. */
static void find_clusters(km_context *context, dbscan_job *job, double reduced_radius,
                          int32_t *list) {
    static const km_visitor cores = {.begin = add_own_weights, .visit = add_neighbor};
    static const km_visitor links = {
        .enter = lanes_to_link, .visit = link_neighbor, .leave = update_representative};
    static const km_visitor borders = {.enter = lanes_to_lower, .visit = join_lower};
    const km_kd_tree *tree = job->tree;

    km_radius_search(context, tree, NULL, tree->count, reduced_radius, &cores, job);
    if (context->status != KM_OK) return;
    km_radius_search(context, tree, list, init_union_find(job, list), reduced_radius, &links, job);
    number_clusters(job, list);
    find_lowest(job);
    km_radius_search(context, tree, list, assign_cached_borders(job, list), reduced_radius,
                     &borders, job);
}

void km_dbscan(km_context *context, const km_kd_tree *tree, double radius, double min_weight,
               const double *weights, int32_t *labels, uint8_t *is_core) {
    KM_ASSERT(radius >= 0);
    double sure_weight = min_weight;
    for (int32_t row = 0; weights && row < tree->count; row++)
        sure_weight -= KM_MIN(weights[row], 0);
    dbscan_job job = {
        .tree = tree,
        .weights = weights,
        .min_weight = min_weight,
        .sure_weight = sure_weight,
        .is_core = km_allocate_zeros(context, tree->count, sizeof *job.is_core),
        .caches = km_allocate(context, tree->count, sizeof *job.caches),
        .weight_sums = km_allocate_zeros(context, tree->count, sizeof *job.weight_sums),
        .parents = km_allocate(context, tree->count, sizeof *job.parents),
        .clusters = km_allocate(context, tree->count, sizeof *job.clusters),
        .representatives = km_allocate(context, 2 * tree->leaves, sizeof *job.representatives),
        .lowest = km_allocate(context, 2 * tree->leaves, sizeof *job.lowest),
    };
    if (context->status == KM_OK)
        find_clusters(context, &job, km_reduced_radius(tree, radius), labels);
    for (int32_t position = 0; context->status == KM_OK && position < tree->count; position++) {
        labels[tree->order[position]] =
            job.clusters[position] == NO_CLUSTER ? -1 : job.clusters[position];
        is_core[tree->order[position]] = job.is_core[position];
    }
    km_free(job.is_core);
    km_free(job.caches);
    km_free(job.weight_sums);
    km_free(job.parents);
    km_free(job.clusters);
    km_free(job.representatives);
    km_free(job.lowest);
}
