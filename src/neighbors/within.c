#include "neighbors/within.h"

typedef struct {
    const km_search_index *index;
    km_queries queries;
    int64_t *places; /* [queries] counts or cursors */
    int32_t *rows;
    double *distances;
    int64_t (*counts)[KM_BATCH]; /* [threads] */
} within_job;

uint64_t km_count_covered(km_batch *batch, const km_kd_tree *tree, int are_own, int32_t node,
                          uint64_t lanes, int64_t *counts) {
    const int32_t first = tree->nodes[node].first, end = tree->nodes[node].end;
    const uint64_t covering = km_lanes_covering(batch, node, lanes);
    KM_EACH_BIT(lane, covering) {
        const int32_t query = batch->queries[lane];
        counts[lane] += end - first - (are_own && first <= query && query < end);
    }
    return covering;
}

static int64_t *place_of(const km_batch *batch, int lane) {
    const within_job *job = batch->job;
    return job->places + km_query_row(job->index, &job->queries, batch->queries[lane]);
}

static uint64_t count_node(km_batch *batch, int32_t node, uint64_t lanes) {
    const within_job *job = batch->job;
    return lanes & ~km_count_covered(batch, &job->index->tree, !job->queries.space, node, lanes,
                                     job->counts[batch->thread]);
}

static void count_hits(km_batch *batch, int lane, uint32_t hits) {
    int64_t *count = ((const within_job *)batch->job)->counts[batch->thread] + lane;
    if (batch->is_verified) {
        *count += km_count_bits(hits);
    } else {
        KM_EACH_BIT(hit, hits) *count += km_is_within(batch, lane, (int)hit);
    }
}

static void report_counts(km_batch *batch) {
    int64_t *counts = ((const within_job *)batch->job)->counts[batch->thread];
    for (int lane = 0; lane < batch->count; lane++)
        *place_of(batch, lane) = counts[lane], counts[lane] = 0;
}

void km_count_within(km_context *context, const km_search_index *index, km_queries queries,
                     double radius, int64_t *counts) {
    static const km_visitor visitor = {
        .enter = count_node, .visit = count_hits, .finish = report_counts};
    within_job job = {.index = index, .queries = queries, .places = counts};
    job.counts = km_allocate_zeros(context, context->threads, sizeof *job.counts);
    km_search_neighbors(context, index, queries, km_reduced_radius(&index->tree, radius), &visitor,
                        &job);
    km_free(job.counts);
}

static void list_hits(km_batch *batch, int lane, uint32_t hits) {
    const within_job *job = batch->job;
    const km_kd_tree *tree = &job->index->tree;
    int64_t *cursor = place_of(batch, lane);
    KM_EACH_BIT(hit, hits) {
        const double distance = km_hit_distance(batch, lane, (int)hit);
        if (distance > batch->lanes.radii[lane]) continue;
        job->rows[*cursor] = tree->order[batch->first + (int32_t)hit];
        job->distances[(*cursor)++] = km_true_distance(tree, distance);
    }
}

void km_list_within(km_context *context, const km_search_index *index, km_queries queries,
                    double radius, int64_t *cursors, int32_t *rows, double *distances) {
    static const km_visitor visitor = {.visit = list_hits};
    within_job job = {index, queries, cursors, rows, distances, NULL};
    km_search_neighbors(context, index, queries, km_reduced_radius(&index->tree, radius), &visitor,
                        &job);
}
