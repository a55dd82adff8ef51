#include "kmeans/fuzzy_cmeans.h"

#include <math.h>

#include "matrix/distances.h"

/* A sparse row's squared distance is |x|^2 + |c|^2 - 2 x.c, unless that leaves less than this part
 * of the first two terms. Then it has lost 10 bits, and the reference formula takes over. */
#define CANCELLED 0x1p-10

enum {
    POLL_CENTERS = 256, /* centers between two looks for Ctrl-C */
    TASK_COLUMNS = 64
};

typedef struct {
    km_context *context;
    const km_rows *rows;
    const km_fuzzy_pass *pass;
    double *peaks; /* [threads][count] */

    /* Sparse rows only. */
    km_points points;
    double *by_column; /* [columns][count] the centers, so that a stored value meets a vector */
    double *norms;     /* [count] their squared lengths */
} fuzzy_job;

static int is_stopped(const fuzzy_job *job, const km_strip *strip, int64_t center) {
    return center % POLL_CENTERS == POLL_CENTERS - 1 && km_stopped(job->context, strip->thread);
}

static void measure_dense(const fuzzy_job *job, const km_strip *strip, double *sq_dists) {
    const int64_t columns = job->rows->columns;
    for (int64_t c = 0; c < job->pass->count && !is_stopped(job, strip, c); c++) {
        job->context->kernels->strip_sq_dists(strip->values, columns,
                                              job->pass->centers + c * columns, NULL,
                                              sq_dists + c * KM_STRIP);
    }
}

/* dots [count] is scratch. */
static void measure_sparse(const fuzzy_job *job, const km_strip *strip, double *dots,
                           double *sq_dists) {
    const km_kernels *kernels = job->context->kernels;
    const km_rows *rows = job->rows;
    const int64_t count = job->pass->count;
    for (int i = 0; i < strip->count && !km_stopped(job->context, strip->thread); i++) {
        const int64_t row = strip->first + i;
        double norm = 0;
        memset(dots, 0, (size_t)count * sizeof *dots);
        for (int64_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
            const double value = km_value(rows, rows->values, at);
            kernels->add_multiples(job->by_column + rows->indices[at] * count, 0, &value, 1, count,
                                   dots);
            norm += value * value;
        }
        for (int64_t c = 0; c < count; c++) {
            double *sq_dist = sq_dists + c * KM_STRIP + i;
            *sq_dist = (norm + job->norms[c]) - 2 * dots[c];
            if (*sq_dist < CANCELLED * (norm + job->norms[c])) {
                km_distances(kernels, rows, row, NULL, 1, &job->points, NULL, c, sq_dist);
            }
        }
    }
    for (int i = strip->count; i < KM_STRIP; i++) {
        for (int64_t c = 0; c < count; c++) sq_dists[c * KM_STRIP + i] = 1;
    }
}

/* A labelled row's cells become (cell + a f) / (1 + a), with f its one-hot label. That is its
 * membership u if the cells are plain memberships e. If they are powers e^m it is its weight in the
 * mean, which for m = 2 is that of Pedrycz and Waletzky: u^2 + a (u - f)^2 = (e^2 + a f) / (1 + a).
 */
static void supervise(const km_fuzzy_pass *pass, const km_strip *strip, double *cells) {
    const double kept = 1 / (1 + pass->label_weight);
    const double given = pass->label_weight / (1 + pass->label_weight);
    for (int i = 0; pass->known && i < strip->count; i++) {
        KM_ASSERT(strip->known[i] < pass->count);
        if (strip->known[i] < 0) continue;
        for (int64_t c = 0; c < pass->count; c++) cells[c * KM_STRIP + i] *= kept;
        cells[(int64_t)strip->known[i] * KM_STRIP + i] += given;
    }
}

static void shift_powers(const fuzzy_job *job, const km_strip *strip, const double *sq_dists,
                         const double *least, const double *sums, double *powers) {
    const km_fuzzy_pass *pass = job->pass;
    double *peaks = job->peaks + strip->thread * pass->count;
    for (int i = 0; i < strip->count; i++) {
        const double log_sum = km_log(sums[i]);
        for (int64_t c = 0; c < pass->count; c++) {
            const double ratio = km_sq_dist_ratio(least[i], sq_dists[c * KM_STRIP + i]);
            const double log_power = ratio > 0 && strip->weights[i] > 0
                                         ? pass->m * (km_log(ratio) / (pass->m - 1) - log_sum)
                                         : -INFINITY;
            if (log_power > peaks[c]) peaks[c] = log_power;
            powers[c * KM_STRIP + i] = km_exp(KM_MIN(log_power - pass->shifts[c], 0));
        }
    }
}

/* `own` [count] is scratch. */
static void add_sparse_rows(const fuzzy_job *job, const km_strip *strip, const double *powers,
                            double *own, double *sums) {
    const km_rows *rows = job->rows;
    const int64_t count = job->pass->count, *starts = rows->starts + strip->first;
    for (int i = 0; i < strip->count && !km_stopped(job->context, strip->thread); i++) {
        for (int64_t c = 0; c < count; c++) own[c] = powers[c * KM_STRIP + i];
        for (int64_t at = starts[i]; at < starts[i + 1]; at++) {
            const double value = km_value(rows, rows->values, at);
            job->context->kernels->add_multiples(own, 0, &value, 1, count,
                                                 sums + rows->indices[at] * count);
        }
    }
}

static void add_sums(const fuzzy_job *job, const km_strip *strip, double *powers, double *scratch) {
    const km_kernels *kernels = job->context->kernels;
    const int64_t count = job->pass->count, columns = job->rows->columns;
    double *power_sums = strip->totals + KM_FUZZY_HEAD, *sums = power_sums + count;
    for (int64_t c = 0; c < count && !is_stopped(job, strip, c); c++) {
        double *own = powers + c * KM_STRIP;
        power_sums[c] += kernels->strip_apply_weights(own, strip->weights, 0);
        if (job->rows->starts) continue;
        kernels->strip_moments(strip->values, columns, own, NULL, sums + c * columns, NULL);
    }
    if (job->rows->starts) add_sparse_rows(job, strip, powers, scratch, sums);
}

static void visit(const void *argument, const km_strip *strip) {
    const fuzzy_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    const km_fuzzy_pass *pass = job->pass;
    const int64_t size = pass->count * KM_STRIP;
    double *sq_dists = strip->scratch, *memberships = sq_dists + size, *powers = memberships + size;
    double least[KM_STRIP], sums[KM_STRIP], costs[KM_STRIP] = {0};
    if (job->rows->starts) {
        measure_sparse(job, strip, memberships, sq_dists);
    } else {
        measure_dense(job, strip, sq_dists);
    }
    if (job->context->status != KM_OK) return;
    kernels->strip_memberships(sq_dists, pass->count, pass->m, memberships, powers, least, sums);
    supervise(pass, strip, powers);
    for (int64_t at = 0; at < size; at += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) costs[i] += powers[at + i] * sq_dists[at + i];
    }
    strip->totals[KM_FUZZY_OBJECTIVE] += kernels->strip_dot(costs, strip->weights);
    strip->totals[KM_FUZZY_INERTIA] += kernels->strip_dot(least, strip->weights);
    if (pass->memberships) {
        supervise(pass, strip, memberships);
        km_strip_store(strip, memberships, pass->count, pass->out_type, pass->memberships);
    }
    if (pass->shifts) {
        shift_powers(job, strip, sq_dists, least, sums, powers);
        supervise(pass, strip, powers);
    }
    if (pass->wants_sums) add_sums(job, strip, powers, memberships);
}

static void transpose_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const fuzzy_job *job = argument;
    const int64_t count = job->pass->count, columns = job->rows->columns;
    for (int64_t j = task * TASK_COLUMNS; j < KM_MIN(columns, (task + 1) * TASK_COLUMNS); j++) {
        for (int64_t c = 0; c < count; c++) {
            job->by_column[j * count + c] = job->pass->centers[c * columns + j];
        }
    }
}

static void prepare_sparse(fuzzy_job *job) {
    km_context *context = job->context;
    const int64_t count = job->pass->count, columns = job->rows->columns;
    km_points_set(context, &job->points, job->rows, job->pass->centers, count);
    job->by_column = km_allocate(context, count * columns, sizeof(double));
    job->norms = km_allocate(context, count, sizeof(double));
    km_parallel_for(context, km_divide_up(columns, TASK_COLUMNS), (double)(count * columns),
                    transpose_task, job);
    for (int64_t c = 0; c < count && context->status == KM_OK; c++) {
        const km_sq_norm *norm = job->points.norms + c;
        job->norms[c] = km_add_lanes(norm->high) + km_add_lanes(norm->low);
    }
}

void km_fuzzy_run(km_context *context, const km_rows *rows, const km_fuzzy_pass *pass,
                  double *totals) {
    KM_ASSERT(pass->count > 0 && pass->m > 1 && !pass->shifts == !pass->peaks);
    const int64_t count = pass->count, peaks = pass->shifts ? context->threads * count : 0;
    fuzzy_job job = {.context = context, .rows = rows, .pass = pass};
    job.peaks = km_allocate(context, peaks, sizeof(double));
    if (!job.peaks) return;
    for (int64_t at = 0; at < peaks; at++) job.peaks[at] = -INFINITY;
    if (rows->starts) prepare_sparse(&job);

    const double length = km_row_length(rows), pair = 4 + length * (rows->starts ? 1.5 : 0.25);
    const km_ordered_reduce reduce = {
        .rows = rows,
        .weights = pass->weights,
        .known = pass->known,
        .totals_size = KM_FUZZY_HEAD + (pass->wants_sums ? count * (1 + rows->columns) : 0),
        .scratch_size = 3 * count * KM_STRIP,
        .row_cycles = 8 + length + (double)count * pair,
        .visit = visit,
        .job = &job};
    km_ordered_reduce_run(context, &reduce, totals);
    for (int64_t at = 0; at < peaks; at++) {
        double *peak = pass->peaks + at % count;
        if (at < count || job.peaks[at] > *peak) *peak = job.peaks[at];
    }
    km_points_free(&job.points);
    km_free(job.by_column);
    km_free(job.norms);
    km_free(job.peaks);
}
