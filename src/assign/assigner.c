#include "assign/assigner.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "assign/center_groups.h"

void km_assigner_free(km_assigner *assigner) {
    km_points_free(&assigner->points);
    km_centers_free(&assigner->centers);
    km_center_drift_free(&assigner->drift);
    km_box_labels_free(&assigner->boxes);
    km_free(assigner->bounds);
    for (int t = 0; t < assigner->workspace_count; t++) km_workspace_free(assigner->workspaces[t]);
    km_free(assigner->workspaces);
    *assigner = (km_assigner){.data = assigner->data,
                              .labels = assigner->labels,
                              .allowed = assigner->allowed,
                              .passes = assigner->passes,
                              .chunk_rows = assigner->chunk_rows,
                              .most_groups = assigner->most_groups};
}

typedef struct {
    km_pass pass;
    km_assigner *assigner;
    const double *squares; /* adopting: [rows] */
    float *gaps;           /* adopting: [groups][centers] */
    int32_t *places;       /* adopting: [centers] the position of each */
} assigner_job;

static int64_t count_blocks(const km_assigner *assigner) {
    return km_divide_up(assigner->data->rows.count, assigner->plan.block_rows);
}

static int32_t rows_in_block(const km_assigner *assigner, int64_t index) {
    return (int32_t)KM_MIN(assigner->plan.block_rows,
                           assigner->data->rows.count - index * assigner->plan.block_rows);
}

/* Points the workspace's block at the kept bounds of block `index`, or at its own scratch. */
static km_block *open_block(const km_assigner *assigner, km_workspace *workspace, int keep,
                            int64_t index, int32_t count) {
    km_block *block = &workspace->block;
    const int64_t stride = assigner->plan.block_rows, groups = assigner->centers.panels.groups;
    block->count = count;
    block->epoch = assigner->drift.drifts.epoch;
    float *bounds = keep ? assigner->bounds + index * (groups + 2) * stride : workspace->bounds;
    block->positions = (int32_t *)bounds;
    block->upper = bounds + stride;
    block->lower = block->upper + stride;
    return block;
}

/* Names the bounds of a block, and its rows if this block suggests that most will be read. */
static void look_ahead(const km_assigner *assigner, km_workspace *workspace, int64_t index) {
    const km_rows *rows = &assigner->data->rows;
    km_block *block = &workspace->block;
    memset(block->ahead, 0, sizeof block->ahead);
    if (index == count_blocks(assigner)) return;
    const int64_t size = assigner->plan.block_rows, groups = assigner->centers.panels.groups;
    const int64_t count = rows_in_block(assigner, index);
    if (assigner->bounds) {
        const float *bounds = assigner->bounds + index * (groups + 2) * size;
        block->ahead[0] =
            (km_ahead){(const char *)bounds, (const char *)(bounds + (groups + 2) * size), 0};
    }
    if (!rows->starts && groups > 1 && 2 * block->pending_count > block->count) {
        const km_pack *cache = &assigner->data->cache;
        const int quantized = cache->values && km_tries_quantized(assigner->plan, workspace);
        const int64_t stride = quantized ? cache->stride : rows->stride;
        const char *start = (quantized ? cache->values : rows->values) + index * size * stride;
        if (quantized || stride == km_row_bytes(rows)) {
            block->ahead[1] = (km_ahead){start, start + count * stride, 0};
        }
    }
    for (int i = 0; i < KM_AHEAD; i++) {
        km_ahead *ahead = block->ahead + i;
        ahead->step = km_round_up(1 + (ahead->end - ahead->at) * KM_AHEAD_ROWS /
                                          KM_MAX(workspace->pairs_lately, size / 8),
                                  64);
    }
}

static void filter_task(void *argument, int64_t index, int thread) {
    const assigner_job *job = argument;
    const km_assigner *assigner = job->assigner;
    const km_kernels *kernels = job->pass.context->kernels;
    km_workspace *workspace = km_workspace_for(&job->pass, assigner->workspaces + thread);
    if (!workspace) return;
    km_block *block = open_block(assigner, workspace, assigner->bounds != NULL, index,
                                 rows_in_block(assigner, index));
    const int64_t groups = assigner->centers.panels.groups,
                  first = index * assigner->plan.block_rows;
    if (assigner->has_bounds) {
        kernels->apply_drift(block, &assigner->centers.panels, &assigner->drift.drifts);
    } else {
        kernels->reset_bounds(block, groups);
    }
    look_ahead(assigner, workspace, index + 1);
    km_filter_verify(&job->pass, workspace, thread, first, !assigner->has_bounds,
                     assigner->labels + first);
}

/* Every center by the reference formula: the quickest way through a small job. */
static void reference_task(void *argument, int64_t index, int thread) {
    const assigner_job *job = argument;
    const km_assigner *assigner = job->assigner;
    const int64_t first = index * assigner->plan.block_rows;
    const int32_t count = rows_in_block(assigner, index);
    int32_t *labels = assigner->labels + first;
    double least[KM_BLOCK], squares[KM_BLOCK];
    for (int32_t i = 0; i < count; i++) least[i] = INFINITY;
    for (int32_t center = 0; center < assigner->points.count; center++) {
        if (center % 64 == 63 && km_stopped(job->pass.context, thread)) return;
        km_distances(job->pass.context->kernels, &assigner->data->rows, first, NULL, count,
                     &assigner->points, NULL, center, squares);
        for (int32_t i = 0; i < count; i++) {
            labels[i] = squares[i] < least[i] ? center : labels[i];
            least[i] = KM_MIN(least[i], squares[i]);
        }
    }
}

/* Takes new centers; returns the ones before, if their number is the same. */
static const double *take_centers(km_context *context, km_assigner *assigner, const double *centers,
                                  int64_t count) {
    if (count != assigner->points.count) {
        km_assigner_free(assigner);
        const km_rows *rows = &assigner->data->rows;
        assigner->plan =
            assigner->chunk_rows
                ? km_plan_chunks(context, rows, count, assigner->allowed, assigner->passes,
                                 assigner->chunk_rows, assigner->most_groups)
                : km_choose_plan(context, rows, count, assigner->allowed, assigner->passes);
    }
    const double *previous = assigner->points.values;
    km_points_set(context, &assigner->points, &assigner->data->rows, centers, count);
    assigner->work = (km_work){0};
    return previous;
}

/* Lays out the centers for the filters, after building what the plan needs if this is the first
 * time. */
static void prepare_filters(km_context *context, km_assigner *assigner, const double *previous) {
    km_data *data = assigner->data;
    const km_plan plan = assigner->plan;
    km_points *points = &assigner->points;
    if (!assigner->workspaces) {
        previous = NULL;
        km_data_scaling(context, data);
        if (data->rows.starts || (plan.strategies & KM_QUANTIZED && assigner->passes > 1))
            km_data_cache(context, data);
        assigner->centers = km_centers_new(context, data, points->count, plan.width,
                                           plan.strategies & KM_QUANTIZED);
        assigner->workspaces =
            km_allocate_zeros(context, context->threads, sizeof *assigner->workspaces);
        if (context->status) return;
        assigner->workspace_count = context->threads;
        if (plan.strategies & KM_BOUNDS) {
            const int64_t padded = count_blocks(assigner) * plan.block_rows;
            assigner->bounds =
                km_allocate(context, padded * (assigner->centers.panels.groups + 2), sizeof(float));
            assigner->drift =
                km_center_drift_new(context, &assigner->centers.panels, plan.keeps_steps);
            if (plan.orders_centers)
                km_group_centers(context, points->values, points->count, data->rows.columns,
                                 plan.width, assigner->centers.order);
        }
    }
    if (previous && assigner->bounds) {
        km_center_drift_record(context, &assigner->drift, &assigner->centers, data->scaling.scale,
                               previous, points->values);
    }
    km_centers_set(context, &assigner->centers, data, points,
                   previous ? assigner->drift.last : NULL);
}

static assigner_job job_for(km_context *context, km_assigner *assigner) {
    return (assigner_job){
        .pass = {context, assigner->data, &assigner->points, &assigner->centers, assigner->plan},
        .assigner = assigner};
}

/* Returns whether boxes labelled the rows. They are given up for good once they cannot, or once
 * they cost more than the filters would. */
static int assign_by_boxes(km_context *context, km_assigner *assigner) {
    const int done = km_assign_by_boxes(context, assigner->data, &assigner->points,
                                        &assigner->boxes, assigner->labels, &assigner->work);
    if (!done || !km_boxes_repay(context->kernels, &assigner->data->rows, assigner->points.count,
                                 assigner->plan, assigner->work)) {
        assigner->plan.strategies &= ~KM_BOXES;
        km_box_labels_free(&assigner->boxes);
    }
    return done;
}

static void label_rows(km_context *context, km_assigner *assigner) {
    const km_rows *rows = &assigner->data->rows;
    const km_costs costs = km_estimate(context->kernels, rows);
    const int64_t count = assigner->points.count;
    assigner_job job = job_for(context, assigner);
    if (!(assigner->plan.strategies & KM_FILTER)) {
        assigner->work.reference = rows->count * count;
        km_parallel_for(context, count_blocks(assigner),
                        (double)assigner->work.reference * costs.reference, reference_task, &job);
        return;
    }
    const double cycles = costs.read + costs.floats * (double)km_divide_up(count, KM_PANEL);
    km_parallel_for(context, count_blocks(assigner), cycles * (double)rows->count, filter_task,
                    &job);
    assigner->has_bounds = assigner->bounds != NULL;
    for (int t = 0; t < assigner->workspace_count; t++) {
        km_workspace *workspace = assigner->workspaces[t];
        if (!workspace) continue;
        assigner->work.quantized += workspace->work.quantized;
        assigner->work.floats += workspace->work.floats;
        assigner->work.reference += workspace->work.reference;
        workspace->work = (km_work){0};
    }
}

void km_assigner_assign(km_context *context, km_assigner *assigner, const double *centers,
                        int64_t count) {
    const double *previous = take_centers(context, assigner, centers, count);
    if (assigner->plan.strategies & KM_BOXES && assign_by_boxes(context, assigner)) return;
    if (assigner->plan.strategies & KM_FILTER) prepare_filters(context, assigner, previous);
    label_rows(context, assigner);
}

void km_assigner_move(km_context *context, km_assigner *assigner, const double *centers,
                      int64_t count) {
    const double *previous = take_centers(context, assigner, centers, count);
    if (assigner->plan.strategies & KM_FILTER) prepare_filters(context, assigner, previous);
}

int64_t km_chunk_bounds(const km_assigner *assigner, int64_t rows) {
    if (!assigner->bounds) return 0;
    return km_round_up(rows, assigner->plan.block_rows) * (assigner->centers.panels.groups + 2);
}

/* The assigner with the chunk's rows in place of its own. It owns nothing. */
static km_assigner view_of(const km_assigner *assigner, const km_chunk *chunk, km_data *data) {
    km_assigner view = *assigner;
    view.data = data;
    view.labels = chunk->labels;
    view.bounds = chunk->bounds;
    view.has_bounds = chunk->has_bounds;
    return view;
}

/* Rows that have a number and a shape, but no values. */
static km_data absent_rows(const km_assigner *assigner, int64_t count) {
    km_data data = {.rows = assigner->data->rows, .scaling = assigner->data->scaling};
    data.rows.count = count;
    return data;
}

int km_chunk_is_settled(km_context *context, const km_assigner *assigner, const km_chunk *chunk) {
    if (!chunk->has_bounds) return 0;
    km_data data = absent_rows(assigner, chunk->count);
    km_assigner view = view_of(assigner, chunk, &data);
    const assigner_job job = job_for(context, &view);
    km_workspace *workspace = km_workspace_for(&job.pass, assigner->workspaces);
    if (!workspace) return 0;
    /* Loosening changes the bounds, so it works on copies. The first doubt ends the search. */
    const int64_t size = km_chunk_bounds(assigner, 1);
    for (int64_t index = 0; index < count_blocks(&view); index++) {
        memcpy(workspace->bounds, chunk->bounds + index * size, (size_t)size * sizeof(float));
        km_block *block = open_block(&view, workspace, 0, index, rows_in_block(&view, index));
        context->kernels->apply_drift(block, &assigner->centers.panels, &assigner->drift.drifts);
        if (block->pending_count) return 0;
    }
    return 1;
}

void km_chunk_label(km_context *context, const km_assigner *assigner, const km_chunk *chunk,
                    km_data *data, int lasting) {
    km_data absent = absent_rows(assigner, chunk->count);
    if (data && assigner->plan.strategies & KM_FILTER) {
        km_data_take_scaling(context, data, &assigner->data->scaling);
        if (lasting && assigner->plan.strategies & KM_QUANTIZED && assigner->passes > 1)
            km_data_cache(context, data);
    }
    km_assigner view = view_of(assigner, chunk, data ? data : &absent);
    label_rows(context, &view);
}

/* Filters the centers against themselves, for the gap from each to the others of each group. */
static void gaps_task(void *argument, int64_t index, int thread) {
    const assigner_job *job = argument;
    const km_assigner *assigner = job->assigner;
    const km_kernels *kernels = job->pass.context->kernels;
    const km_panels *panels = &assigner->centers.panels;
    km_workspace *workspace = km_workspace_for(&job->pass, assigner->workspaces + thread);
    if (!workspace) return;
    const int64_t first = index * assigner->plan.block_rows;
    const int32_t count = (int32_t)KM_MIN(assigner->plan.block_rows, panels->count - first);
    const km_rows centers = km_matrix_rows(assigner->points.values, panels->count, panels->columns);
    km_block *block = open_block(assigner, workspace, 0, 0, count);
    kernels->reset_bounds(block, panels->groups);
    kernels->pack(&centers, &assigner->data->scaling, first, NULL, count, KM_MAX_ROW_NORM,
                  &workspace->floats);
    kernels->filter(KM_FLOAT32, block, &workspace->floats, panels);
    for (int32_t i = 0; i < block->pending_count; i++) block->positions[block->pending[i]] = -1;
    for (int64_t group = 0; group < panels->groups; group++) {
        for (int32_t i = 0; i < count; i++) {
            const int leads = block->positions[i] == job->places[first + i];
            job->gaps[group * panels->count + first + i] =
                leads ? *km_lower(block, panels->groups, i, group) : 0;
        }
    }
}

/* A row within u of its center is at least gap - u from the others. */
static void adopt_task(void *argument, int64_t index, int thread) {
    const assigner_job *job = argument;
    const km_assigner *assigner = job->assigner;
    const km_panels *panels = &assigner->centers.panels;
    km_workspace *workspace = km_workspace_for(&job->pass, assigner->workspaces + thread);
    if (!workspace) return;
    km_block *block = open_block(assigner, workspace, 1, index, rows_in_block(assigner, index));
    job->pass.context->kernels->reset_bounds(block, panels->groups);
    const int64_t first = index * assigner->plan.block_rows;
    const int32_t *labels = assigner->labels + first, count = block->count;
    const double *squares = job->squares + first, scale = assigner->data->scaling.scale;
    for (int32_t i = 0; i < count; i++) {
        const double upper = sqrt(squares[i]) * scale * (1 + 0x1p-20) + sqrt(KM_UNDERFLOW);
        block->positions[i] = job->places[labels[i]];
        block->upper[i] = (float)KM_MIN(upper, sqrt(KM_HUGE));
    }
    for (int64_t group = 0; group < panels->groups; group++) {
        const float *gaps = job->gaps + group * panels->count;
        for (int32_t i = 0; i < count; i++) {
            *km_lower(block, panels->groups, i, group) =
                km_stamp(gaps[labels[i]] - block->upper[i], block->epoch);
        }
    }
}

void km_assigner_adopt(km_context *context, km_assigner *assigner, const double *centers,
                       int64_t count, const double *squares) {
    const km_rows *rows = &assigner->data->rows;
    km_assigner_free(assigner);
    take_centers(context, assigner, centers, count);
    /* The gaps cost a pass over the centers, which only many more rows repay. */
    const int wanted = KM_FILTER | KM_BOUNDS;
    if ((assigner->plan.strategies & (wanted | KM_BOXES)) != wanted || rows->starts ||
        count > rows->count / 16)
        return;
    prepare_filters(context, assigner, NULL);
    assigner_job job = job_for(context, assigner);
    const int64_t groups = assigner->centers.panels.groups;
    job.squares = squares;
    job.gaps = km_allocate(context, groups * count, sizeof(float));
    job.places = km_allocate(context, count, sizeof(int32_t));
    for (int32_t at = 0; !context->status && at < count; at++)
        job.places[assigner->centers.order[at]] = at;
    const double panels = (double)km_divide_up(count, KM_PANEL);
    km_parallel_for(context, km_divide_up(count, assigner->plan.block_rows),
                    (double)count * panels * km_estimate(context->kernels, rows).floats, gaps_task,
                    &job);
    km_parallel_for(context, count_blocks(assigner), (double)rows->count * (8 + (double)groups),
                    adopt_task, &job);
    assigner->has_bounds = 1;
    km_free(job.gaps);
    km_free(job.places);
}
