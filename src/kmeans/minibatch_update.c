/* One task adds all the rows of a center, in their order, so threads do not change a sum. The sums
 * are of differences from the mean, so a mean of equal rows is that row. */
#include "kmeans/minibatch_update.h"

#include <math.h>
#include <string.h>

#include "kmeans/cluster_sums.h"

typedef struct {
    const km_kernels *kernels;
    km_running_means *means;
    const km_rows *rows;
    const double *weights;
    int64_t task_centers, padded;
    int64_t *heads;  /* [centers] each one's first row of positive weight, or -1 */
    int64_t *links;  /* [rows] the next such row of the same center, or -1 */
    double *shifts;  /* [centers] */
    double *scratch; /* [threads][3][padded] */
} running_job;

KM_INLINE void add_values(km_element type, const char *values, int64_t count, double weight,
                          const double *mean, double *sums) {
    for (int64_t j = 0; j < count; j++) sums[j] += weight * (km_load(type, values, j) - mean[j]);
}

/* Adds weight * (row - mean) to `offsets`. A sparse row adds only its non-zero columns, and notes
 * the weight in `covered`. */
static void add_row(const km_rows *rows, int64_t row, double weight, const double *restrict mean,
                    double *restrict offsets, double *restrict covered) {
    const int64_t columns = rows->columns;
    if (rows->starts) {
        for (int64_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
            const double value = km_value(rows, rows->values, at);
            const int32_t j = rows->indices[at];
            if (value != 0) offsets[j] += weight * (value - mean[j]), covered[j] += weight;
        }
    } else {
        float buffer[KM_SEGMENT];
        for (int64_t j = 0; j < columns; j += KM_SEGMENT) {
            const int64_t count = KM_MIN(KM_SEGMENT, columns - j);
            add_values(km_computes_as(rows->type), km_segment(rows, row, j, count, buffer), count,
                       weight, mean + j, offsets + j);
        }
    }
}

/* Returns the center's squared move. */
static double update_center(const running_job *job, int64_t index, double *scratch) {
    const km_running_means *means = job->means;
    const km_rows *rows = job->rows;
    const int64_t columns = rows->columns;
    const size_t bytes = (size_t)columns * sizeof(double);
    double *center = means->centers + index * columns, *mean = scratch;
    double *offsets = scratch + job->padded, *covered = offsets + job->padded, added = 0;
    if (means->weights[index] == 0) { /* differences from a far center would lose precision */
        km_read_row(rows, job->heads[index], mean);
    } else {
        const double length = means->lengths ? means->lengths[index] : 1;
        for (int64_t j = 0; j < columns; j++) mean[j] = center[j] * length;
    }
    memset(offsets, 0, bytes);
    if (rows->starts) memset(covered, 0, bytes);
    for (int64_t row = job->heads[index]; row >= 0; row = job->links[row]) {
        const double weight = job->weights ? job->weights[row] : 1;
        add_row(rows, row, weight, mean, offsets, covered);
        added += weight;
    }
    if (rows->starts) {
        for (int64_t j = 0; j < columns; j++) offsets[j] -= (added - covered[j]) * mean[j];
    }
    const double rate = 1 / (means->weights[index] += added);
    for (int64_t j = 0; j < columns; j++) mean[j] += offsets[j] * rate;
    if (means->lengths) {
        memset(offsets, 0, bytes);
        means->lengths[index] = sqrt(km_point_sq_dist(job->kernels, mean, offsets, columns));
        if (!km_scale_to_unit(mean, columns, means->round_to_float)) return 0;
    } else if (means->round_to_float) {
        for (int64_t j = 0; j < columns; j++) mean[j] = (float)mean[j];
    }
    const double shift = km_point_sq_dist(job->kernels, mean, center, columns);
    memcpy(center, mean, bytes);
    return shift;
}

static void running_task(void *argument, int64_t task, int thread) {
    const running_job *job = argument;
    const int64_t end = KM_MIN(job->means->count, (task + 1) * job->task_centers);
    double *scratch = job->scratch + thread * 3 * job->padded;
    for (int64_t c = task * job->task_centers; c < end; c++) {
        job->shifts[c] = job->heads[c] < 0 ? 0 : update_center(job, c, scratch);
    }
}

void km_running_means_add(km_context *context, km_running_means *means, const km_rows *rows,
                          const double *weights, const int32_t *labels, double *sq_dists) {
    const int64_t count = means->count, padded = km_round_up(rows->columns, KM_PANEL);
    const double cycles = 2 * km_pass_cycles(rows) + 2 * (double)count * (double)rows->columns;
    km_distances_to(context, rows, means->centers, count, labels, NULL, sq_dists, NULL);
    running_job job = {context->kernels, means, rows, weights, .padded = padded};
    job.task_centers = 1 + count / (8 * context->threads);
    job.heads = km_allocate(context, count + rows->count, sizeof(int64_t));
    job.shifts = km_allocate(context, count, sizeof(double));
    job.scratch =
        km_allocate(context, km_threads_for(context, cycles) * 3 * padded, sizeof(double));
    if (!context->status) {
        job.links = job.heads + count;
        for (int64_t c = 0; c < count; c++) job.heads[c] = -1;
        double cost = 0;
        for (int64_t row = rows->count - 1; row >= 0; row--) {
            if (weights && weights[row] == 0) continue;
            cost += weights ? weights[row] * sq_dists[row] : sq_dists[row];
            KM_ASSERT(0 <= labels[row] && labels[row] < count);
            job.links[row] = job.heads[labels[row]];
            job.heads[labels[row]] = row;
        }
        means->cost = cost;
    }
    km_parallel_for(context, km_divide_up(count, job.task_centers), cycles, running_task, &job);
    means->shift = 0;
    for (int64_t c = 0; !context->status && c < count; c++) means->shift += job.shifts[c];
    km_free(job.heads);
    km_free(job.shifts);
    km_free(job.scratch);
}
