#include "kmeans/momentum.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "matrix/distances.h"

typedef struct {
    double shift, between, residual, gain;
} cluster_terms;

typedef struct {
    const km_kernels *kernels;
    const km_accumulator_format *format;
    const int64_t *records;
    int64_t clusters, task_clusters, stride;
    const km_momentum *step;
    double *scratch;      /* [threads][2][stride] */
    cluster_terms *terms; /* [clusters] */
} momentum_job;

/* Turns a point into a center, in place. Returns 0 if it has no direction or is out of range. */
static int as_center(const km_momentum *step, double *point, int64_t columns) {
    if (step->unit_length) return km_scale_to_unit(point, columns, step->round_to_float);
    if (!step->round_to_float) return 1;
    int64_t beyond = 0;
    for (int64_t j = 0; j < columns; j++) beyond += fabs(point[j]) > FLT_MAX;
    if (beyond) return 0;
    for (int64_t j = 0; j < columns; j++) point[j] = (float)point[j];
    return 1;
}

static cluster_terms move_center(const momentum_job *job, int64_t cluster, double *mean,
                                 double *target) {
    const km_momentum *step = job->step;
    const km_kernels *kernels = job->kernels;
    const int64_t columns = job->format->columns;
    const size_t bytes = (size_t)columns * sizeof(double);
    const int64_t *record = job->records + cluster * job->format->size;
    const double *center = step->centers + cluster * columns;
    double *velocity = step->velocity + cluster * columns, *next = step->next + cluster * columns;
    if (record[job->format->count_at] == 0) {
        memcpy(next, center, bytes);
        memset(velocity, 0, bytes);
        return (cluster_terms){0, 0, 0, 0};
    }
    const double weight = km_record_mean(kernels, job->format, record, mean);
    memcpy(target, mean, bytes);
    if (!as_center(step, target, columns)) memcpy(target, center, bytes);

    const double relaxation = step->relaxation, momentum = step->momentum;
    for (int64_t j = 0; j < columns; j++) {
        const double move = relaxation * (target[j] - center[j]);
        velocity[j] = momentum * velocity[j] + move;
        next[j] = center[j] + (move + momentum * velocity[j]);
    }
    if (!as_center(step, next, columns)) memcpy(next, target, bytes);

    const double residual = km_point_sq_dist(kernels, mean, target, columns);
    return (cluster_terms){
        .shift = km_point_sq_dist(kernels, next, center, columns),
        .between = weight * km_point_sq_dist(kernels, mean, step->origin, columns),
        .residual = weight * residual,
        .gain = weight * (km_point_sq_dist(kernels, mean, center, columns) - residual)};
}

static void momentum_task(void *argument, int64_t task, int thread) {
    const momentum_job *job = argument;
    double *mean = job->scratch + 2 * thread * job->stride;
    const int64_t end = KM_MIN(job->clusters, (task + 1) * job->task_clusters);
    for (int64_t c = task * job->task_clusters; c < end; c++)
        job->terms[c] = move_center(job, c, mean, mean + job->stride);
}

void km_momentum_step(km_context *context, const km_accumulator_format *format,
                      const int64_t *records, int64_t clusters, km_momentum *step) {
    KM_ASSERT(clusters > 0 && step->next != step->centers);
    const int64_t stride = km_round_up(format->columns, 8);
    momentum_job job = {context->kernels,
                        format,
                        records,
                        clusters,
                        1 + 4096 / format->size,
                        stride,
                        step,
                        km_allocate(context, 2 * context->threads * stride, sizeof(double)),
                        km_allocate(context, clusters, sizeof(cluster_terms))};
    km_parallel_for(context, km_divide_up(clusters, job.task_clusters),
                    (double)clusters * (200 + 6 * (double)format->size), momentum_task, &job);
    step->shift = step->between = step->residual = step->gain = 0;
    for (int64_t c = 0; !context->status && c < clusters; c++) {
        step->shift += job.terms[c].shift;
        step->between += job.terms[c].between;
        step->residual += job.terms[c].residual;
        step->gain += job.terms[c].gain;
    }
    km_free(job.scratch);
    km_free(job.terms);
}
