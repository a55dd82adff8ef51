#include "assign/center_gaps.h"

#include <string.h>

#include "kernels/filter/error_bounds.h"

enum {
    FEWEST_GROUPS = 6,
    FEWEST_ROWS = 16384,  /* fewer do not repay the sample, */
    ROWS_PER_CENTER = 16, /* nor the gaps and the grouping */
    SAMPLED_ROWS = 16,
    SAMPLED_CENTERS = 64
};

/* The largest share of the centers that may survive a row's gaps. Groups survive more often. */
#define MOST_SURVIVING 0.4

typedef struct {
    const km_pass *pass;
    int64_t surviving[SAMPLED_ROWS];
} sample_job;

/* Counts the sampled centers that lie within twice a row's distance of its nearest center. */
static void sample_task(void *argument, int64_t index, int thread) {
    (void)thread;
    sample_job *job = argument;
    const km_kernels *kernels = job->pass->context->kernels;
    const km_rows *rows = &job->pass->data->rows;
    const km_points *points = job->pass->points;
    const int64_t row = rows->count * (2 * index + 1) / (2 * SAMPLED_ROWS), columns = rows->columns;
    double least = INFINITY, sq_dist;
    const double *nearest = points->values;
    for (int64_t center = 0; center < points->count; center++) {
        km_distances(kernels, rows, row, NULL, 1, points, NULL, center, &sq_dist);
        if (sq_dist < least) least = sq_dist, nearest = points->values + center * columns;
    }
    for (int64_t i = 0; i < SAMPLED_CENTERS; i++) {
        const double *other = points->values + points->count * i / SAMPLED_CENTERS * columns;
        job->surviving[index] += km_point_sq_dist(kernels, nearest, other, columns) <= 4 * least;
    }
}

int km_gaps_repay(const km_pass *pass, int64_t width) {
    const km_plan *plan = pass->plan;
    const int64_t groups = km_divide_up(plan->centers, width);
    if (plan->rows.starts || plan->chunks.rows || groups < 2 || groups > KM_MAX_WIDTH) return 0;
    const int64_t fewest_rows = KM_MAX(FEWEST_ROWS, ROWS_PER_CENTER * plan->centers);
    if (!plan->allowed.forced && (groups < FEWEST_GROUPS || plan->rows.count < fewest_rows))
        return 0;
    sample_job job = {.pass = pass};
    km_parallel_for(pass->context, SAMPLED_ROWS,
                    SAMPLED_ROWS * (double)plan->centers * plan->costs.verify, sample_task, &job);
    int64_t surviving = 0;
    for (int i = 0; i < SAMPLED_ROWS; i++) surviving += job.surviving[i];
    return (double)surviving <= MOST_SURVIVING * SAMPLED_ROWS * SAMPLED_CENTERS;
}

void km_gaps_start(const km_pass *pass, km_block_filter *filter) {
    const km_panels *panels = &filter->centers.panels;
    filter->gaps = km_allocate_zeros(pass->context, panels->count * km_gaps_stride(panels->groups),
                                     sizeof(float));
    filter->means = km_centers_new(pass->context, pass->data, panels->groups,
                                   km_round_up(panels->groups, KM_PANEL), filter->plan.quantized);
}

typedef struct {
    const km_pass *pass;
    const km_block_filter *filter;
    int32_t size; /* the centers of a task */
    float *gaps;
    double *means; /* [groups][columns] */
} gaps_job;

/* Filters some centers as if they were rows. Their lower bounds leave out only the leader. */
static void gaps_task(void *argument, int64_t index, int thread) {
    const gaps_job *job = argument;
    const km_kernels *kernels = job->pass->context->kernels;
    const km_block_filter *filter = job->filter;
    const km_panels *panels = &filter->centers.panels;
    km_workspace *workspace = km_workspace_for(job->pass->context, filter, thread);
    if (!workspace) return;
    const int64_t first = index * job->size;
    const int32_t count = (int32_t)KM_MIN(job->size, panels->count - first);
    const km_rows centers =
        km_matrix_rows(job->pass->points->values, panels->count, panels->columns);
    km_block *block = km_open_block(filter, workspace, NULL, count, 0, NULL);
    kernels->reset_bounds(block, panels->groups);
    kernels->pack(&centers, &job->pass->data->scaling, 0, filter->centers.order + first, count,
                  KM_MAX_ROW_NORM, &workspace->floats);
    if (filter->plan.quantized) {
        const km_pack *quantized = km_quantized_scratch(job->pass->context, filter, workspace);
        if (!quantized) return;
        kernels->quantize(panels->quantized_form, &workspace->floats, count, panels->columns, 127,
                          NULL, quantized);
        kernels->filter(panels->quantized_form, block, quantized, panels);
    } else {
        kernels->filter(KM_FLOAT32, block, &workspace->floats, panels);
    }
    for (int32_t i = 0; i < count; i++) {
        float *gaps = job->gaps + (first + i) * km_gaps_stride(panels->groups);
        for (int64_t group = 0; group < panels->groups; group++)
            gaps[group] = *km_lower(block, panels->groups, i, group);
        if (block->positions[i] != first + i) gaps[block->positions[i] / panels->width] = 0;
    }
}

/* The cycles to filter one row against one group. */
static double group_cycles(const km_block_filter *filter) {
    const km_plan *plan = &filter->plan;
    const double panel = plan->quantized ? plan->costs.quantized : plan->costs.floats;
    return panel * (double)(filter->centers.panels.width / KM_PANEL);
}

static double gaps_cycles(const km_block_filter *filter) {
    const km_panels *panels = &filter->centers.panels;
    return (double)(panels->count * panels->groups) * group_cycles(filter);
}

void km_gaps_measure(const km_pass *pass, const km_block_filter *filter, float *out) {
    gaps_job job = {pass, filter, KM_MIN(filter->plan.block_rows, 4 * KM_PANEL), out, NULL};
    km_parallel_for(pass->context, km_divide_up(filter->centers.panels.count, job.size),
                    gaps_cycles(filter), gaps_task, &job);
}

static void mean_task(void *argument, int64_t group, int thread) {
    (void)thread;
    const gaps_job *job = argument;
    const km_centers *centers = &job->filter->centers;
    const int64_t columns = centers->panels.columns, first = group * centers->panels.width;
    const int64_t count = KM_MIN(centers->panels.width, centers->panels.count - first);
    double *mean = job->means + group * columns;
    for (int64_t at = first; at < first + count; at++) {
        const double *center = job->pass->points->values + centers->order[at] * columns;
        for (int64_t j = 0; j < columns; j++) mean[j] += center[j] * (1 / (double)count);
    }
}

static void set_means(const km_pass *pass, km_block_filter *filter) {
    const km_panels *panels = &filter->centers.panels;
    gaps_job job = {.pass = pass, .filter = filter};
    job.means = km_allocate_zeros(pass->context, panels->groups * panels->columns, sizeof(double));
    km_parallel_for(pass->context, panels->groups, (double)(panels->count * panels->columns),
                    mean_task, &job);
    km_points means = {.values = job.means, .count = panels->groups};
    km_centers_set(pass->context, &filter->means, pass->data, &means, NULL);
    km_free(job.means);
}

/* Whether the gaps saved more in the last pass than they cost. */
static int have_repaid(const km_block_filter *filter) {
    km_gap_counts total = {0, 0};
    for (int t = 0; t < filter->plan.threads; t++) {
        km_workspace *workspace = filter->workspaces[t];
        if (!workspace) continue;
        total.rows += workspace->gap_counts.rows, total.pruned += workspace->gap_counts.pruned;
        workspace->gap_counts = (km_gap_counts){0, 0};
    }
    if (!total.rows) return 1;
    if (filter->plan.allowed.forced) return total.pruned > 0;
    const double spent = gaps_cycles(filter) + 2 * km_own_group_cycles(filter) * (double)total.rows;
    return (double)total.pruned * group_cycles(filter) > spent;
}

void km_gaps_update(const km_pass *pass, km_block_filter *filter, int has_bounds) {
    if (!filter->gaps || pass->context->status) return;
    if (!have_repaid(filter)) {
        km_free(filter->gaps);
        filter->gaps = NULL;
        return;
    }
    if (!has_bounds) set_means(pass, filter);
    km_gaps_measure(pass, filter, filter->gaps);
}
