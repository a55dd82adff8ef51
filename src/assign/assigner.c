#include "assign/assigner.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "assign/center_groups.h"

void km_shard_free(km_shard *shard) {
    km_points_free(&shard->points);
    km_centers_free(&shard->centers);
    km_travel_free(&shard->travel);
    km_box_labels_free(&shard->boxes);
    km_free(shard->bounds);
    for (int t = 0; t < shard->workspace_count; t++) km_workspace_free(shard->workspaces[t]);
    km_free(shard->workspaces);
    *shard = (km_shard){.data = shard->data,
                        .labels = shard->labels,
                        .allowed = shard->allowed,
                        .passes = shard->passes,
                        .piece_rows = shard->piece_rows,
                        .most_groups = shard->most_groups};
}

typedef struct {
    km_pass pass;
    km_shard *shard;
    const double *squares; /* adopting: [rows] */
    float *gaps;           /* adopting: [groups][centers] */
    int32_t *places;       /* adopting: [centers] the position of each */
} shard_job;

static int64_t count_blocks(const km_shard *shard) {
    return km_divide_up(shard->data->rows.count, shard->plan.block_rows);
}

static int32_t rows_in_block(const km_shard *shard, int64_t index) {
    return (int32_t)KM_MIN(shard->plan.block_rows,
                           shard->data->rows.count - index * shard->plan.block_rows);
}

/* Points the workspace's block at the kept bounds of block `index`, or at its own scratch. */
static km_block *open_block(const km_shard *shard, km_workspace *workspace, int keep, int64_t index,
                            int32_t count) {
    km_block *block = &workspace->block;
    const int64_t stride = shard->plan.block_rows, groups = shard->centers.panels.groups;
    block->count = count;
    block->epoch = shard->travel.drifts.epoch;
    float *bounds = keep ? shard->bounds + index * (groups + 2) * stride : workspace->bounds;
    block->positions = (int32_t *)bounds;
    block->upper = bounds + stride;
    block->lower = block->upper + stride;
    return block;
}

/* Names the bounds of a block, and its rows if this block suggests that most will be read. */
static void look_ahead(const km_shard *shard, km_workspace *workspace, int64_t index) {
    const km_rows *rows = &shard->data->rows;
    km_block *block = &workspace->block;
    memset(block->ahead, 0, sizeof block->ahead);
    if (index == count_blocks(shard)) return;
    const int64_t size = shard->plan.block_rows, groups = shard->centers.panels.groups;
    const int64_t count = rows_in_block(shard, index);
    if (shard->bounds) {
        const float *bounds = shard->bounds + index * (groups + 2) * size;
        block->ahead[0] =
            (km_ahead){(const char *)bounds, (const char *)(bounds + (groups + 2) * size), 0};
    }
    if (!rows->starts && groups > 1 && 2 * block->pending_count > block->count) {
        const km_pack *cache = &shard->data->cache;
        const int codes = cache->values && km_tries_codes(shard->plan, workspace);
        const int64_t stride = codes ? cache->stride : rows->stride;
        const char *start = (codes ? cache->values : rows->values) + index * size * stride;
        if (codes || stride == rows->columns * (rows->is_double ? 8 : 4)) {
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

static void screen_task(void *argument, int64_t index, int thread) {
    const shard_job *job = argument;
    const km_shard *shard = job->shard;
    const km_kernels *kernels = job->pass.context->kernels;
    km_workspace *workspace = km_workspace_for(&job->pass, shard->workspaces + thread);
    if (!workspace) return;
    km_block *block =
        open_block(shard, workspace, shard->bounds != NULL, index, rows_in_block(shard, index));
    const int64_t groups = shard->centers.panels.groups, first = index * shard->plan.block_rows;
    if (shard->has_bounds) {
        kernels->loosen(block, &shard->centers.panels, &shard->travel.drifts);
    } else {
        kernels->open_all(block, groups);
    }
    look_ahead(shard, workspace, index + 1);
    km_cascade(&job->pass, workspace, thread, first, !shard->has_bounds, shard->labels + first);
}

/* Every center by the reference formula: the quickest way through a small job. */
static void reference_task(void *argument, int64_t index, int thread) {
    const shard_job *job = argument;
    const km_shard *shard = job->shard;
    const int64_t first = index * shard->plan.block_rows;
    const int32_t count = rows_in_block(shard, index);
    int32_t *labels = shard->labels + first;
    double least[KM_BLOCK], squares[KM_BLOCK];
    for (int32_t i = 0; i < count; i++) least[i] = INFINITY;
    for (int32_t center = 0; center < shard->points.count; center++) {
        if (center % 64 == 63 && km_stopped(job->pass.context, thread)) return;
        km_distances(job->pass.context->kernels, &shard->data->rows, first, NULL, count,
                     &shard->points, NULL, center, squares);
        for (int32_t i = 0; i < count; i++) {
            labels[i] = squares[i] < least[i] ? center : labels[i];
            least[i] = KM_MIN(least[i], squares[i]);
        }
    }
}

/* Takes new centers; returns the ones before, if their number is the same. */
static const double *take_centers(km_context *context, km_shard *shard, const double *centers,
                                  int64_t count) {
    if (count != shard->points.count) {
        km_shard_free(shard);
        const km_rows *rows = &shard->data->rows;
        shard->plan = shard->piece_rows
                          ? km_plan_pieces(context, rows, count, shard->allowed, shard->passes,
                                           shard->piece_rows, shard->most_groups)
                          : km_choose_plan(context, rows, count, shard->allowed, shard->passes);
    }
    const double *previous = shard->points.values;
    km_points_set(context, &shard->points, &shard->data->rows, centers, count);
    shard->work = (km_work){0};
    return previous;
}

/* Lays out the centers for the screens, after building what the plan needs if this is the first
 * time. */
static void prepare_screens(km_context *context, km_shard *shard, const double *previous) {
    km_data *data = shard->data;
    const km_plan plan = shard->plan;
    km_points *points = &shard->points;
    if (!shard->workspaces) {
        previous = NULL;
        km_data_frame(context, data);
        if (data->rows.starts || (plan.devices & KM_CODES && shard->passes > 1))
            km_data_cache(context, data);
        shard->centers =
            km_centers_new(context, data, points->count, plan.width, plan.devices & KM_CODES);
        shard->workspaces = km_allocate_zeros(context, context->threads, sizeof *shard->workspaces);
        if (context->status) return;
        shard->workspace_count = context->threads;
        if (plan.devices & KM_BOUNDS) {
            const int64_t padded = count_blocks(shard) * plan.block_rows;
            shard->bounds =
                km_allocate(context, padded * (shard->centers.panels.groups + 2), sizeof(float));
            shard->travel = km_travel_new(context, &shard->centers.panels, plan.keeps_steps);
            if (plan.orders_centers)
                km_group_centers(context, points->values, points->count, data->rows.columns,
                                 plan.width, shard->centers.order);
        }
    }
    if (previous && shard->bounds) {
        km_travel_record(context, &shard->travel, &shard->centers, data->frame.scale, previous,
                         points->values);
    }
    km_centers_set(context, &shard->centers, data, points, previous ? shard->travel.last : NULL);
}

static shard_job job_for(km_context *context, km_shard *shard) {
    return (shard_job){.pass = {context, shard->data, &shard->points, &shard->centers, shard->plan},
                       .shard = shard};
}

/* Returns whether boxes labelled the rows. They are given up for good once they cannot, or once
 * they cost more than the screens would. */
static int assign_by_boxes(km_context *context, km_shard *shard) {
    const int done = km_assign_by_boxes(context, shard->data, &shard->points, &shard->boxes,
                                        shard->labels, &shard->work);
    if (!done || !km_boxes_repay(context->kernels, &shard->data->rows, shard->points.count,
                                 shard->plan, shard->work)) {
        shard->plan.devices &= ~KM_BOXES;
        km_box_labels_free(&shard->boxes);
    }
    return done;
}

static void label_rows(km_context *context, km_shard *shard) {
    const km_rows *rows = &shard->data->rows;
    const km_costs costs = km_estimate(context->kernels, rows);
    const int64_t count = shard->points.count;
    shard_job job = job_for(context, shard);
    if (!(shard->plan.devices & KM_SCREEN)) {
        shard->work.reference = rows->count * count;
        km_parallel_for(context, count_blocks(shard),
                        (double)shard->work.reference * costs.reference, reference_task, &job);
        return;
    }
    const double cycles = costs.read + costs.floats * (double)km_divide_up(count, KM_PANEL);
    km_parallel_for(context, count_blocks(shard), cycles * (double)rows->count, screen_task, &job);
    shard->has_bounds = shard->bounds != NULL;
    for (int t = 0; t < shard->workspace_count; t++) {
        km_workspace *workspace = shard->workspaces[t];
        if (!workspace) continue;
        shard->work.codes += workspace->work.codes;
        shard->work.floats += workspace->work.floats;
        shard->work.reference += workspace->work.reference;
        workspace->work = (km_work){0};
    }
}

void km_shard_assign(km_context *context, km_shard *shard, const double *centers, int64_t count) {
    const double *previous = take_centers(context, shard, centers, count);
    if (shard->plan.devices & KM_BOXES && assign_by_boxes(context, shard)) return;
    if (shard->plan.devices & KM_SCREEN) prepare_screens(context, shard, previous);
    label_rows(context, shard);
}

void km_shard_move(km_context *context, km_shard *shard, const double *centers, int64_t count) {
    const double *previous = take_centers(context, shard, centers, count);
    if (shard->plan.devices & KM_SCREEN) prepare_screens(context, shard, previous);
}

int64_t km_piece_bounds(const km_shard *shard, int64_t rows) {
    if (!shard->bounds) return 0;
    return km_round_up(rows, shard->plan.block_rows) * (shard->centers.panels.groups + 2);
}

/* The shard with the piece's rows in place of its own. It owns nothing. */
static km_shard view_of(const km_shard *shard, const km_piece *piece, km_data *data) {
    km_shard view = *shard;
    view.data = data;
    view.labels = piece->labels;
    view.bounds = piece->bounds;
    view.has_bounds = piece->has_bounds;
    return view;
}

/* Rows that have a number and a shape, but no values. */
static km_data absent_rows(const km_shard *shard, int64_t count) {
    km_data data = {.rows = shard->data->rows, .frame = shard->data->frame};
    data.rows.count = count;
    return data;
}

int km_piece_is_settled(km_context *context, const km_shard *shard, const km_piece *piece) {
    if (!piece->has_bounds) return 0;
    km_data data = absent_rows(shard, piece->count);
    km_shard view = view_of(shard, piece, &data);
    const shard_job job = job_for(context, &view);
    km_workspace *workspace = km_workspace_for(&job.pass, shard->workspaces);
    if (!workspace) return 0;
    /* Loosening changes the bounds, so it works on copies. The first doubt ends the search. */
    const int64_t size = km_piece_bounds(shard, 1);
    for (int64_t index = 0; index < count_blocks(&view); index++) {
        memcpy(workspace->bounds, piece->bounds + index * size, (size_t)size * sizeof(float));
        km_block *block = open_block(&view, workspace, 0, index, rows_in_block(&view, index));
        context->kernels->loosen(block, &shard->centers.panels, &shard->travel.drifts);
        if (block->pending_count) return 0;
    }
    return 1;
}

void km_piece_label(km_context *context, const km_shard *shard, const km_piece *piece,
                    km_data *data, int lasting) {
    km_data absent = absent_rows(shard, piece->count);
    if (data && shard->plan.devices & KM_SCREEN) {
        km_data_take_frame(context, data, &shard->data->frame);
        if (lasting && shard->plan.devices & KM_CODES && shard->passes > 1)
            km_data_cache(context, data);
    }
    km_shard view = view_of(shard, piece, data ? data : &absent);
    label_rows(context, &view);
}

/* Screens the centers against themselves, for the gap from each to the others of each group. */
static void gaps_task(void *argument, int64_t index, int thread) {
    const shard_job *job = argument;
    const km_shard *shard = job->shard;
    const km_kernels *kernels = job->pass.context->kernels;
    const km_panels *panels = &shard->centers.panels;
    km_workspace *workspace = km_workspace_for(&job->pass, shard->workspaces + thread);
    if (!workspace) return;
    const int64_t first = index * shard->plan.block_rows;
    const int32_t count = (int32_t)KM_MIN(shard->plan.block_rows, panels->count - first);
    const km_rows centers = km_matrix_rows(shard->points.values, panels->count, panels->columns);
    km_block *block = open_block(shard, workspace, 0, 0, count);
    kernels->open_all(block, panels->groups);
    kernels->pack(&centers, &shard->data->frame, first, NULL, count, KM_TAME_ROW_NORM,
                  &workspace->floats);
    kernels->screen(KM_FLOATS, block, &workspace->floats, panels);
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
    const shard_job *job = argument;
    const km_shard *shard = job->shard;
    const km_panels *panels = &shard->centers.panels;
    km_workspace *workspace = km_workspace_for(&job->pass, shard->workspaces + thread);
    if (!workspace) return;
    km_block *block = open_block(shard, workspace, 1, index, rows_in_block(shard, index));
    job->pass.context->kernels->open_all(block, panels->groups);
    const int64_t first = index * shard->plan.block_rows;
    const int32_t *labels = shard->labels + first, count = block->count;
    const double *squares = job->squares + first, scale = shard->data->frame.scale;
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

void km_shard_adopt(km_context *context, km_shard *shard, const double *centers, int64_t count,
                    const double *squares) {
    const km_rows *rows = &shard->data->rows;
    km_shard_free(shard);
    take_centers(context, shard, centers, count);
    /* The gaps cost a pass over the centers, which only many more rows repay. */
    const int wanted = KM_SCREEN | KM_BOUNDS;
    if ((shard->plan.devices & (wanted | KM_BOXES)) != wanted || rows->starts ||
        count > rows->count / 16)
        return;
    prepare_screens(context, shard, NULL);
    shard_job job = job_for(context, shard);
    const int64_t groups = shard->centers.panels.groups;
    job.squares = squares;
    job.gaps = km_allocate(context, groups * count, sizeof(float));
    job.places = km_allocate(context, count, sizeof(int32_t));
    for (int32_t at = 0; !context->status && at < count; at++)
        job.places[shard->centers.order[at]] = at;
    const double panels = (double)km_divide_up(count, KM_PANEL);
    km_parallel_for(context, km_divide_up(count, shard->plan.block_rows),
                    (double)count * panels * km_estimate(context->kernels, rows).floats, gaps_task,
                    &job);
    km_parallel_for(context, count_blocks(shard), (double)rows->count * (8 + (double)groups),
                    adopt_task, &job);
    shard->has_bounds = 1;
    km_free(job.gaps);
    km_free(job.places);
}
