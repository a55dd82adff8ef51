#include "neighbors/outside.h"

#include <math.h>

enum { MIXED = -1 };

typedef struct {
    km_outside of;
    int has_own_cores;
} outside_job;

static int32_t common_group(const int32_t *groups, int32_t first, int32_t end) {
    int32_t differing = 0;
    for (int32_t at = first; at < end; at++) differing |= groups[at] ^ groups[first];
    return differing ? MIXED : groups[first];
}

static double least_of(const double *values, int32_t first, int32_t end) {
    double least = INFINITY;
    for (int32_t at = first; at < end; at++) least = KM_MIN(least, values[at]);
    return least;
}

void km_outside_prepare(km_context *context, km_outside *outside) {
    const km_kd_tree *tree = &outside->index->tree;
    const int finds_cores = outside->cores && !outside->node_cores;
    if (finds_cores) outside->node_cores = km_allocate(context, tree->n_nodes, sizeof(double));
    if (outside->groups && !outside->node_groups)
        outside->node_groups = km_allocate(context, tree->n_nodes, sizeof(int32_t));
    for (int32_t number = tree->n_nodes - 1; number >= 0 && !context->status; number--) {
        const km_node node = tree->nodes[number];
        if (outside->groups) {
            outside->node_groups[number] =
                node.child ? common_group(outside->node_groups, node.child, node.child + 2)
                           : common_group(outside->groups, node.first, node.end);
        }
        if (finds_cores) {
            outside->node_cores[number] =
                node.child ? least_of(outside->node_cores, node.child, node.child + 2)
                           : least_of(outside->cores, node.first, node.end);
        }
    }
}

void km_outside_free(km_outside *outside) {
    km_free(outside->node_groups);
    km_free(outside->node_cores);
}

/* The length that a query's edge must be under. */
static double length_to_beat(const km_outside *of, int32_t query) {
    return of->bounds ? KM_MIN(of->lengths[query], of->bounds[of->groups[query]])
                      : of->lengths[query];
}

static void seek_shorter(km_batch *batch, int lane, double length) {
    const km_outside *of = batch->job;
    km_seek_below(batch, lane,
                  of->floors && length <= of->floors[batch->queries[lane]] ? 0 : length);
}

static void set_radii(km_batch *batch) {
    for (int lane = 0; lane < batch->count; lane++)
        seek_shorter(batch, lane, length_to_beat(batch->job, batch->queries[lane]));
}

static uint64_t lanes_that_may_gain(km_batch *batch, int32_t node, uint64_t lanes) {
    const km_outside *of = batch->job;
    const int32_t group = of->groups ? of->node_groups[node] : MIXED;
    uint64_t futile = 0;
    for (int lane = 0; group != MIXED && lane < batch->count; lane++)
        futile |= (uint64_t)(of->groups[batch->queries[lane]] == group) << lane;
    if (of->cores) {
        const double least = of->node_cores[node];
        KM_EACH_BIT(lane, lanes & ~futile) {
            futile |= (uint64_t)(least > batch->lanes.radii[lane]) << lane;
        }
    }
    return lanes & ~futile;
}

static void take_shorter(km_batch *batch, int lane, uint32_t hits) {
    const outside_job *job = batch->job;
    const km_outside *of = &job->of;
    const int32_t query = batch->queries[lane];
    const double own_core = job->has_own_cores ? of->cores[query] : 0;
    KM_EACH_BIT(hit, hits) {
        const int32_t position = batch->first + (int32_t)hit;
        if (of->groups && of->groups[position] == of->groups[query]) continue;
        const double core = of->cores ? KM_MAX(of->cores[position], own_core) : 0;
        if (core > batch->lanes.radii[lane]) continue;
        const double distance = km_hit_distance(batch, lane, (int)hit);
        if (distance > batch->lanes.radii[lane]) continue;
        of->nearest[query] = position, of->lengths[query] = KM_MAX(distance, core);
        seek_shorter(batch, lane, of->lengths[query]);
    }
}

static void raise_floors(km_batch *batch) {
    const km_outside *of = batch->job;
    for (int lane = 0; of->floors && lane < batch->count; lane++) {
        const int32_t query = batch->queries[lane];
        const double shown = length_to_beat(of, query);
        of->floors[query] = KM_MAX(of->floors[query], shown);
    }
}

void km_outside_search(km_context *context, km_outside *outside, km_queries queries) {
    static const km_visitor visitor = {.begin = set_radii,
                                       .enter = lanes_that_may_gain,
                                       .visit = take_shorter,
                                       .finish = raise_floors};
    KM_ASSERT(!queries.space || !outside->groups);
    outside_job job = {*outside, outside->cores && !queries.space};
    km_search_neighbors(context, outside->index, queries, INFINITY, &visitor, &job);
}

void km_nearest_allowed(km_context *context, const km_search_index *index, km_queries queries,
                        const int32_t *groups, const double *cores, int32_t *rows,
                        double *lengths) {
    const km_kd_tree *tree = &index->tree;
    int32_t *own_groups = groups ? km_allocate(context, tree->count, sizeof *own_groups) : NULL;
    double *own_cores = cores ? km_allocate(context, tree->count, sizeof *own_cores) : NULL;
    km_outside outside = {.index = index,
                          .groups = own_groups,
                          .cores = own_cores,
                          .nearest = km_allocate(context, queries.count, sizeof(int32_t)),
                          .lengths = km_allocate(context, queries.count, sizeof(double))};
    for (int32_t position = 0; position < tree->count && !context->status; position++) {
        if (groups) own_groups[position] = groups[tree->order[position]];
        if (cores) own_cores[position] = km_reduced_distance(tree, cores[tree->order[position]]);
    }
    for (int32_t query = 0; query < queries.count && !context->status; query++)
        outside.nearest[query] = -1, outside.lengths[query] = INFINITY;
    km_outside_prepare(context, &outside);
    km_outside_search(context, &outside, queries);
    for (int32_t query = 0; query < queries.count && !context->status; query++) {
        const int32_t row = km_query_row(index, &queries, query), found = outside.nearest[query];
        rows[row] = found < 0 ? -1 : tree->order[found];
        lengths[row] = km_true_distance(tree, outside.lengths[query]);
    }
    km_outside_free(&outside);
    km_free(outside.nearest);
    km_free(outside.lengths);
    km_free(own_groups);
    km_free(own_cores);
}
