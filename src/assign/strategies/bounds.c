/* The "bounds" strategy: triangle-inequality pruning with grouped bounds, as in Yinyang k-means
 * (Ding et al. 2015). With one group these are Hamerly's bounds (2010), and with one center in each
 * group they would be Elkan's (2003).
 *
 * Each row keeps an upper bound on the distance to its center, and a lower bound for each group of
 * centers. A group is filtered again (filter_verify.h) only when its bound, less the group's drift
 * (center_drift.h), falls under the upper one. Most fits of several passes use this strategy. */
#include <math.h>
#include <string.h>

#include "assign/center_drift.h"
#include "assign/center_gaps.h"
#include "assign/center_groups.h"
#include "assign/filter_verify.h"
#include "kernels/filter/error_bounds.h"

enum {
    BOUND_BYTES = 256,    /* a row may spend this on bounds and caches, or its own size if more */
    GROUP_CYCLES = 13,    /* a cheaper group does not repay the upkeep of its bound */
    FULL_PASSES = 4,      /* with few centers, a whole fit costs about so many unpruned passes */
    GROUPING_ROWS = 4096, /* fewer rows do not repay grouping the centers by nearness, */
    STEP_ROWS = 8192,     /* nor keeping the centers' steps */
    STEP_COLUMNS = 8,     /* with fewer, successive steps are seldom at right angles */
    ADOPTING_ROWS = 16    /* for each center; fewer do not repay the gaps between centers */
};

typedef struct {
    km_block_filter *filter;
    km_center_drift drift;
} bounds_state;

static km_plan with_pruning(const km_plan *plan) {
    km_plan pruned = *plan;
    km_tune_plan(&pruned, KM_MIN(plan->passes, FULL_PASSES));
    return pruned;
}

/* The width of the narrowest groups that repay their bounds and fit in a row's share of memory. */
static int64_t preferred_width(const km_plan *plan) {
    const km_rows *rows = &plan->rows;
    const int quantized = with_pruning(plan).quantized;
    double bytes = km_row_length(rows) * (km_computed_size(rows->type) + (rows->starts ? 4 : 0));
    bytes = KM_MAX(bytes, BOUND_BYTES);
    if (quantized)
        bytes -= (double)(km_round_up(rows->columns, KM_PANEL) *
                          km_entry_size(km_quantized_form(plan->kernels, rows->columns)));
    if (rows->starts) bytes -= 4 * km_row_length(rows);
    const int64_t fitting = km_divide_up(plan->centers, (int64_t)(bytes / sizeof(float)));
    const double panel = quantized ? plan->costs.quantized : plan->costs.floats;
    const int64_t repaying = KM_PANEL * (int64_t)ceil(GROUP_CYCLES / panel);
    return km_round_up(KM_MIN(plan->centers, KM_MAX(repaying, fitting)), KM_PANEL);
}

/* The same within the limit that chunks set. */
static int64_t choose_width(const km_plan *plan) {
    const int64_t groups = plan->chunks.rows ? plan->chunks.groups : plan->centers;
    const int64_t fitting = km_round_up(km_divide_up(plan->centers, groups), KM_PANEL);
    const int64_t preferred = preferred_width(plan);
    return KM_MAX(preferred, fitting);
}

static int applies(const km_plan *plan) {
    if (!plan->filter || !plan->chunks.rows) return plan->filter;
    return plan->chunks.groups > 0 &&
           choose_width(plan) <= KM_MAX(preferred_width(plan), KM_MAX_WIDTH);
}

/* Bounds typically leave a third of the rows, and a sixth of the panels. */
static double cost(const km_plan *plan, const km_work *last) {
    (void)last;
    if (plan->passes == 1) return INFINITY;
    const double groups = (double)km_divide_up(plan->centers, choose_width(plan));
    const double panels = (double)km_divide_up(plan->centers, KM_PANEL);
    return (double)plan->rows.count *
           (3 + groups + plan->costs.read / 3 + panels * plan->costs.floats / 6);
}

static int64_t memory_size(const km_plan *plan, int64_t rows) {
    return km_bounds_size(km_round_up(rows, with_pruning(plan).block_rows),
                          km_divide_up(plan->centers, choose_width(plan)));
}

static bounds_state *new_state(const km_pass *pass) {
    km_context *context = pass->context;
    const km_plan plan = with_pruning(pass->plan);
    const km_rows *rows = &plan.rows;
    const int64_t width = choose_width(&plan);
    bounds_state *state = km_allocate_zeros(context, 1, sizeof *state);
    if (!state || !(state->filter = km_block_filter_new(pass, &plan, width))) return state;
    km_centers *centers = &state->filter->centers;
    const int keeps_steps = !rows->starts && rows->columns >= STEP_COLUMNS &&
                            rows->columns <= KM_QUANTIZED_COLUMNS &&
                            (plan.allowed.forced || rows->count >= STEP_ROWS);
    state->drift = km_center_drift_new(context, &centers->panels, keeps_steps);
    if (!rows->starts && (plan.allowed.forced || rows->count >= GROUPING_ROWS))
        km_group_centers(context, pass->points->values, plan.centers, rows->columns, width,
                         centers->order);
    if (km_gaps_repay(pass, width)) km_gaps_start(pass, state->filter);
    return state;
}

static int prepare(const km_pass *pass, void **state, const double *previous) {
    const int is_first = !*state;
    if (is_first) *state = new_state(pass);
    if (pass->context->status) return 1;
    bounds_state *own = *state;
    km_centers *centers = &own->filter->centers;
    if (!is_first)
        km_center_drift_record(pass->context, &own->drift, centers, pass->data->scaling.scale,
                               previous, pass->points->values);
    km_centers_set(pass->context, centers, pass->data, pass->points,
                   is_first ? NULL : own->drift.last);
    km_gaps_update(pass, own->filter, !is_first);
    return 1;
}

static void assign(const km_pass *pass, void *state, const km_chunk *chunk) {
    bounds_state *own = state;
    km_filter_verify(pass, own->filter, chunk, &own->drift.drifts);
}

static void free_state(void *state) {
    bounds_state *own = state;
    km_block_filter_free(own->filter);
    km_center_drift_free(&own->drift);
    km_free(own);
}

/* Applying the drift changes the bounds, so this works on copies. It stops at the first pending
 * row. */
static int skips_rows(const km_pass *pass, void *state, const km_chunk *chunk) {
    const bounds_state *own = state;
    const km_panels *panels = &own->filter->centers.panels;
    km_workspace *workspace = km_workspace_for(pass->context, own->filter, 0);
    if (!workspace) return 0;
    const int64_t rows = own->filter->plan.block_rows, size = km_bounds_size(rows, panels->groups);
    for (int64_t index = 0; index * rows < chunk->count; index++) {
        memcpy(workspace->bounds, (float *)chunk->memory + index * size,
               (size_t)size * sizeof(float));
        km_block *block =
            km_open_block(own->filter, workspace, NULL, chunk->count, index, &own->drift.drifts);
        pass->context->kernels->apply_drift(block, panels, &own->drift.drifts);
        if (block->pending_count) return 0;
    }
    return 1;
}

typedef struct {
    const km_pass *pass;
    const bounds_state *state;
    const km_chunk *chunk;
    const double *sq_dists; /* [rows] */
    float *gaps;            /* [positions][km_gaps_stride] */
    int32_t *positions;     /* [centers] */
} adopt_job;

/* By the triangle inequality, a row within u of its center is at least gap - u from the others. */
static void adopt_task(void *argument, int64_t index, int thread) {
    const adopt_job *job = argument;
    const km_block_filter *filter = job->state->filter;
    const km_panels *panels = &filter->centers.panels;
    km_workspace *workspace = km_workspace_for(job->pass->context, filter, thread);
    if (!workspace) return;
    km_block *block =
        km_open_block(filter, workspace, job->chunk->memory, job->chunk->count, index, NULL);
    job->pass->context->kernels->reset_bounds(block, panels->groups);
    const int64_t first = index * filter->plan.block_rows;
    const int32_t *labels = job->chunk->labels + first, count = block->count;
    const double *sq_dists = job->sq_dists + first, scale = job->pass->data->scaling.scale;
    for (int32_t i = 0; i < count; i++) {
        const double upper = sqrt(sq_dists[i]) * scale * (1 + 0x1p-20) + sqrt(KM_UNDERFLOW);
        block->positions[i] = job->positions[labels[i]];
        block->upper[i] = (float)KM_MIN(upper, sqrt(KM_HUGE));
    }
    for (int32_t i = 0; i < count; i++) {
        const float *gaps = job->gaps + block->positions[i] * km_gaps_stride(panels->groups);
        for (int64_t group = 0; group < panels->groups; group++) {
            *km_lower(block, panels->groups, i, group) =
                km_stamp(gaps[group] - block->upper[i], block->epoch);
        }
    }
}

static int adopt(const km_pass *pass, void **state, const km_chunk *chunk, const double *sq_dists) {
    km_context *context = pass->context;
    const int64_t count = pass->points->count;
    if (pass->data->rows.starts || count > chunk->count / ADOPTING_ROWS) return 0;
    prepare(pass, state, NULL);
    if (context->status) return 0;
    adopt_job job = {.pass = pass, .state = *state, .chunk = chunk, .sq_dists = sq_dists};
    KM_ASSERT(job.state->drift.drifts.epoch == 0);
    const km_block_filter *filter = job.state->filter;
    const int64_t groups = filter->centers.panels.groups, block_rows = filter->plan.block_rows;
    job.gaps = km_allocate(context, count * km_gaps_stride(groups), sizeof(float));
    job.positions = km_allocate(context, count, sizeof(int32_t));
    for (int32_t at = 0; !context->status && at < count; at++)
        job.positions[filter->centers.order[at]] = at;
    km_gaps_measure(pass, filter, job.gaps);
    km_parallel_for(context, km_divide_up(chunk->count, block_rows),
                    (double)chunk->count * (8 + (double)groups), adopt_task, &job);
    km_free(job.gaps);
    km_free(job.positions);
    return 1;
}

const km_strategy km_bounds_strategy = {
    .name = "bounds",
    .quantized_name = "bounds+codes",
    .algorithm = KM_ELKAN,
    .applies = applies,
    .cost = cost,
    .prepare = prepare,
    .assign = assign,
    .free = free_state,
    .memory_size = memory_size,
    .skips_rows = skips_rows,
    .adopt = adopt,
};
