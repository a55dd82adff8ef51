/* The centers are transposed into exact panels, and each task gives a block of rows and a span of
 * panels to the distance_block kernel. Rows too few to repay the transposing go pair by pair. */
#include "matrix/distance_matrix.h"

#include <math.h>

enum {
    SPAN_VALUES = 1 << 15,      /* a span of this size stays in the second-level cache */
    SPAN_POINTS = 32,           /* a span has a multiple of this, for the kernel's widest tile */
    TASK_PRODUCTS = 1 << 22,    /* about so many make a task */
    TRANSPOSED_COLUMNS = 2048,  /* of one panel, in one task */
    BATCH_VALUES = 1 << 20,     /* the panels at hand take so many, unless threads need more */
    FEWEST_DENSE_ROWS = 6,      /* that repay the transposing */
    COLUMNS_A_STORED_VALUE = 8, /* sparse rows repay it with one value for so many columns */
    PAIRS = 256                 /* the centers of a task that goes pair by pair */
};

typedef struct {
    const km_kernels *kernels;
    const km_rows *rows;
    km_points points;
    km_metric metric;
    km_output out;
    int64_t start, end; /* the batch of centers that is in `panels` */
    int64_t span, task_rows;
    double *panels;  /* [batch / 8][columns][8] */
    double *scratch; /* [threads][km_distance_scratch] */
} matrix_job;

static void pairs_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const matrix_job *job = argument;
    const int64_t spans = km_divide_up(job->points.count, job->span);
    const int64_t row = task / spans, start = task % spans * job->span;
    const int32_t count = (int32_t)KM_MIN(job->span, job->points.count - start);
    int32_t same_row[PAIRS] = {0}, centers[PAIRS];
    double distances[PAIRS];
    for (int32_t c = 0; c < PAIRS; c++) centers[c] = (int32_t)(start + KM_MIN(c, count - 1));
    km_distances(job->kernels, job->rows, row, same_row, count, &job->points, centers, 0,
                 distances);
    for (int32_t c = 0; c < count; c++)
        distances[c] = job->metric == KM_EUCLIDEAN ? sqrt(distances[c]) : distances[c] / 2;
    km_store(job->out.type, distances, 1, count, job->out.values, row * job->out.step + start);
}

/* Spare lanes repeat the last center. */
static void transpose_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const matrix_job *job = argument;
    const int64_t columns = job->rows->columns, parts = km_divide_up(columns, TRANSPOSED_COLUMNS);
    const int64_t place = task / parts * 8, first = task % parts * TRANSPOSED_COLUMNS;
    const double *centers[8];
    for (int c = 0; c < 8; c++)
        centers[c] = job->points.values + KM_MIN(job->start + place + c, job->end - 1) * columns;
    double *restrict out = job->panels + place * columns;
    for (int64_t j = first, end = KM_MIN(columns, first + TRANSPOSED_COLUMNS); j < end; j++) {
        for (int c = 0; c < 8; c++) out[8 * j + c] = centers[c][j];
    }
}

/* Consecutive tasks share their rows if those are dense. Sparse rows are short and their panels
 * long, so there they share a panel. */
static void block_task(void *argument, int64_t task, int thread) {
    const matrix_job *job = argument;
    const km_rows *rows = job->rows;
    const int64_t spans = km_divide_up(job->end - job->start, job->span);
    const int64_t blocks = km_divide_up(rows->count, job->task_rows);
    const int64_t first = (rows->starts ? task % blocks : task / spans) * job->task_rows;
    const int64_t place = (rows->starts ? task / blocks : task % spans) * job->span;
    const int64_t center = job->start + place;
    km_output out = job->out;
    out.values = (char *)out.values + (first * out.step + center) * km_elements[out.type].size;
    job->kernels->distance_block(
        job->metric, rows, first, (int32_t)KM_MIN(job->task_rows, rows->count - first),
        job->panels + place * rows->columns, rows->starts ? job->points.norms + center : NULL,
        KM_MIN(job->span, job->end - center),
        job->scratch ? job->scratch + thread * km_distance_scratch(rows->columns) : NULL, &out);
}

static void run_blocks(km_context *context, matrix_job *job) {
    const km_rows *rows = job->rows;
    const int64_t columns = rows->columns, count = job->points.count;
    const double length = km_row_length(rows);
    const double pair_cycles = rows->starts ? 8 + 0.6 * length : 1.5 + 0.1 * length;
    const int threads =
        km_threads_for(context, (double)rows->count * (double)km_round_up(count, 8) * pair_cycles);
    const int64_t unit = rows->starts ? 8 : SPAN_POINTS;
    job->span = KM_MIN(km_round_up(count, 8), km_round_up(1 + SPAN_VALUES / columns, unit));
    const int64_t batch = KM_MIN(km_round_up(count, 8),
                                 km_round_up(KM_MAX(BATCH_VALUES / columns, threads), job->span));
    const double wanted = KM_MIN(TASK_PRODUCTS / ((double)job->span * (1 + length)),
                                 (double)(rows->count * (batch / job->span)) / (8 * threads));
    job->task_rows = km_round_up(1 + (int64_t)KM_MIN(wanted, KM_BLOCK), KM_DISTANCE_ROWS);
    job->panels = km_allocate(context, batch * columns, sizeof(double));
    if (!rows->starts && rows->type != KM_F64)
        job->scratch = km_allocate(context, threads * km_distance_scratch(columns), sizeof(double));
    for (; job->start < count && !context->status; job->start = job->end) {
        job->end = KM_MIN(count, job->start + batch);
        const int64_t size = km_round_up(job->end - job->start, 8);
        km_parallel_for(context, size / 8 * km_divide_up(columns, TRANSPOSED_COLUMNS),
                        (double)(size * columns), transpose_task, job);
        km_parallel_for(context,
                        km_divide_up(rows->count, job->task_rows) * km_divide_up(size, job->span),
                        (double)rows->count * (double)size * pair_cycles, block_task, job);
    }
    km_free(job->panels);
    km_free(job->scratch);
}

void km_distance_matrix(km_context *context, const km_rows *rows, const double *centers,
                        int64_t count, int take_root, km_element out_type, void *out) {
    matrix_job job = {.kernels = context->kernels,
                      .rows = rows,
                      .metric = take_root ? KM_EUCLIDEAN : KM_COSINE,
                      .out = {out_type, out, count}};
    km_points_set(context, &job.points, rows, centers, count);
    const double values = (double)rows->count * km_row_length(rows);
    if (rows->starts ? COLUMNS_A_STORED_VALUE * values >= (double)rows->columns
                     : rows->count >= FEWEST_DENSE_ROWS) {
        run_blocks(context, &job);
    } else {
        job.span = KM_MIN(PAIRS, 1 + TASK_PRODUCTS / 16 / (1 + (int64_t)km_row_length(rows)));
        km_parallel_for(context, rows->count * km_divide_up(count, job.span),
                        km_pass_cycles(rows) * (double)count, pairs_task, &job);
    }
    km_points_free(&job.points);
}
