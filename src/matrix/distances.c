/* The passes of distances.h, which meet each row with one center. */
#include "matrix/distances.h"

#include <math.h>
#include <string.h>

typedef struct {
    const km_kernels *kernels;
    km_points *points;
    int64_t columns;
} norms_job;

static void norm_task(void *argument, int64_t center, int thread) {
    (void)thread;
    const norms_job *job = argument;
    job->kernels->sq_norm(job->points->values + center * job->columns, job->columns,
                          job->points->norms + center);
}

void km_points_set(km_context *context, km_points *points, const km_rows *rows,
                   const double *values, int64_t count) {
    km_points_free(points);
    *points = (km_points){values, count, NULL, NULL};
    if (!rows->starts) return;
    points->norms = km_allocate(context, count, sizeof *points->norms);
    norms_job job = {context->kernels, points, rows->columns};
    km_parallel_for(context, count, 0.5 * (double)count * (double)rows->columns, norm_task, &job);
}

void km_points_free(km_points *points) {
    km_free(points->norms);
    points->norms = NULL;
}

static double sparse_distance(const km_rows *rows, int64_t row, const double *center,
                              const km_sq_norm *all) {
    double differences[KM_EXACT_LANES] = {0}, rest[KM_EXACT_LANES];
    km_sq_norm covered = {{0}, {0}};
    for (int64_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
        const double value = km_value(rows, rows->values, at);
        if (value == 0) continue;
        const int32_t column = rows->indices[at], lane = column & (KM_EXACT_LANES - 1);
        const double difference = value - center[column];
        differences[lane] += difference * difference;
        km_add_exactly(center[column] * center[column], covered.high + lane, covered.low + lane);
    }
    for (int lane = 0; lane < KM_EXACT_LANES; lane++) {
        rest[lane] = (all->high[lane] - covered.high[lane]) + (all->low[lane] - covered.low[lane]);
    }
    return km_add_lanes(differences) + fmax(km_add_lanes(rest), 0);
}

void km_distances(const km_kernels *kernels, const km_rows *rows, int64_t first,
                  const int32_t *list, int32_t count, const km_points *points,
                  const int32_t *labels, int64_t center, double *out) {
    KM_ASSERT(labels || (0 <= center && center < points->count));
    if (!rows->starts) {
        km_rows centers = km_matrix_rows(points->values, points->count, rows->columns);
        if (points->floats) {
            centers.values = (const char *)points->floats, centers.type = KM_F32;
            centers.stride = km_row_bytes(&centers);
        }
        if (!labels) centers.values += center * centers.stride;
        kernels->distances(rows, first, list, count, &centers, labels, out);
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        if (labels) center = labels[i];
        out[i] = sparse_distance(rows, first + (list ? list[i] : i),
                                 points->values + center * rows->columns, points->norms + center);
    }
}

double km_point_sq_dist(const km_kernels *kernels, const double *a, const double *b,
                        int64_t columns) {
    const km_rows one = km_matrix_rows(a, 1, columns), other = km_matrix_rows(b, 1, columns);
    double sq_dist;
    kernels->distances(&one, 0, NULL, 1, &other, NULL, &sq_dist);
    return sq_dist;
}

typedef struct {
    const km_kernels *kernels;
    const km_rows *rows;
    km_points points;
    const int32_t *labels;
    const double *weights;
    double *out;
    uint64_t (*limbs)[KM_SUM_LIMBS]; /* [threads] */
    int64_t task_rows;
} paired_job;

/* Adds a finite value >= 0 to limbs that have 32 spare bits each. */
static void add_to_limbs(double value, uint64_t *limbs) {
    KM_ASSERT(!(value < 0));
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t exponent = bits >> 52 & 0x7ff, normal = exponent != 0;
    const uint64_t mantissa = (bits & (((uint64_t)1 << 52) - 1)) | normal << 52;
    const uint64_t place = exponent - normal, shift = place % 32;
    const uint64_t upper = mantissa >> (32 - shift);
    limbs += place / 32;
    limbs[0] += mantissa << shift & 0xffffffff;
    limbs[1] += upper & 0xffffffff;
    limbs[2] += upper >> 32;
}

static void carry(uint64_t *limbs) {
    for (int i = 0; i + 1 < KM_SUM_LIMBS; i++) {
        limbs[i + 1] += limbs[i] >> 32;
        limbs[i] &= 0xffffffff;
    }
}

static void paired_task(void *argument, int64_t task, int thread) {
    const paired_job *job = argument;
    const int64_t size = job->task_rows, first = task * size;
    const int32_t count = (int32_t)KM_MIN(size, job->rows->count - first);
    double buffer[KM_BLOCK], *sq_dists = job->out ? job->out + first : buffer;
    km_distances(job->kernels, job->rows, first, NULL, count, &job->points,
                 job->labels ? job->labels + first : NULL, 0, sq_dists);
    if (!job->limbs) return;
    uint64_t *limbs = job->limbs[thread];
    for (int32_t i = 0; i < count; i++) {
        add_to_limbs(job->weights ? job->weights[first + i] * sq_dists[i] : sq_dists[i], limbs);
    }
    carry(limbs);
}

void km_distances_to(km_context *context, const km_rows *rows, const double *centers, int64_t count,
                     const int32_t *labels, const double *weights, double *out, uint64_t *limbs) {
    paired_job job = {context->kernels, rows, {0},  labels,
                      weights,          out,  NULL, km_shared_task_rows(context, rows)};
    const int threads = km_threads_for(context, km_pass_cycles(rows));
    km_points_set(context, &job.points, rows, centers, count);
    if (limbs) job.limbs = km_allocate_zeros(context, threads, sizeof *job.limbs);
    km_parallel_for(context, km_divide_up(rows->count, job.task_rows), km_pass_cycles(rows),
                    paired_task, &job);
    for (int i = 0; job.limbs && i < KM_SUM_LIMBS; i++) {
        limbs[i] = 0;
        for (int t = 0; t < threads; t++) limbs[i] += job.limbs[t][i];
    }
    km_free(job.limbs);
    km_points_free(&job.points);
}
