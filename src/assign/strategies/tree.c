/* The "tree" strategy, for many centers of few columns: a k-d tree over the centers, which each row
 * searches (neighbors/nearest_search.h).
 *
 * It keeps nothing about the rows and needs no order among them, so it serves a single pass. Over
 * many passes, the "boxes" strategy repays its tree over the rows instead. */
#include <math.h>

#include "assign/strategy.h"
#include "neighbors/nearest_search.h"

enum {
    BUILD_CYCLES = 30, /* for a center, in one level */
    ROW_CYCLES = 100,  /* to find a row's leaf, and to pass the planes above it */
    TRIAL_ROWS = 64,
    TASK_ROWS = 256
};

/* A typical search takes so many distances, times this for each column. */
#define LEAST_DISTANCES 13
#define GROWTH 1.7

typedef struct {
    const km_pass *pass;
    const km_kd_tree *tree;
    int32_t *labels;
    km_work *work; /* [threads] */
} tree_job;

static int applies(const km_plan *plan) {
    return !plan->chunks.rows && !plan->rows.starts && plan->rows.columns <= KM_NEAREST_COLUMNS;
}

static double search_cycles(const km_plan *plan, double distances) {
    return ROW_CYCLES + distances * (4 + (double)plan->rows.columns);
}

static double typical_cycles(const km_plan *plan) {
    return search_cycles(plan, LEAST_DISTANCES * pow(GROWTH, (double)plan->rows.columns));
}

static double cost(const km_plan *plan, const km_work *last) {
    (void)last;
    const double centers = (double)plan->centers;
    if (plan->passes != 1 || plan->centers <= KM_SMALL_LEAF) return INFINITY;
    return BUILD_CYCLES * centers * log2(centers) + (double)plan->rows.count * typical_cycles(plan);
}

static void free_state(void *state) {
    km_kd_tree_free(state);
    km_free(state);
}

/* Gives up if a filter would be faster on a sample of the rows, as it is when many centers are
 * about equally far from them. */
static int prepare(const km_pass *pass, void **state, const double *previous) {
    (void)previous;
    const km_rows *rows = &pass->data->rows;
    const km_rows centers =
        km_matrix_rows(pass->points->values, pass->points->count, rows->columns);
    if (*state) free_state(*state);
    if (!(*state = km_allocate(pass->context, 1, sizeof(km_kd_tree)))) return 0;
    km_space space = km_space_new(pass->context, &centers, KM_SQUARED, NULL, INFINITY);
    km_kd_tree_build(pass->context, *state, &space);
    km_space_free(&space);
    if (pass->context->status || pass->plan->allowed.forced) return 1;
    const int64_t trials = KM_MIN(TRIAL_ROWS, rows->count);
    int64_t distances = 0;
    int32_t label;
    for (int64_t i = 0; i < trials; i++)
        distances += km_kd_tree_nearest(*state, rows, rows->count / trials * i, 1, &label);
    /* Near ties and the selection make a filter on short rows slower than its products alone. */
    return search_cycles(pass->plan, (double)distances / (double)trials) <
           2 * km_filter_cycles(pass->plan);
}

static void tree_task(void *argument, int64_t task, int thread) {
    const tree_job *job = argument;
    const km_rows *rows = &job->pass->data->rows;
    const int64_t first = task * TASK_ROWS;
    const int32_t count = (int32_t)KM_MIN(TASK_ROWS, rows->count - first);
    const int64_t distances =
        km_kd_tree_nearest(job->tree, rows, first, count, job->labels + first);
    job->work[thread].reference += distances;
}

static void assign(const km_pass *pass, void *state, const km_chunk *chunk) {
    km_context *context = pass->context;
    tree_job job = {pass, state, chunk->labels,
                    km_allocate_zeros(context, context->threads, sizeof *job.work)};
    km_parallel_for(context, km_divide_up(chunk->count, TASK_ROWS),
                    typical_cycles(pass->plan) * (double)chunk->count, tree_task, &job);
    for (int t = 0; job.work && t < context->threads; t++)
        km_collect_work(pass->work, job.work + t);
    km_free(job.work);
}

const km_strategy km_tree_strategy = {
    .name = "tree",
    .algorithm = KM_AUTO,
    .applies = applies,
    .cost = cost,
    .prepare = prepare,
    .assign = assign,
    .free = free_state,
};
