#include "kmeans/partition.h"

#include <string.h>

#include "matrix/copies.h"

int km_round_center(const km_objective *objective, double *point) {
    const int64_t columns = objective->format->columns;
    if (objective->unit_length) return km_scale_to_unit(point, columns, objective->round_to_float);
    for (int64_t j = 0; objective->round_to_float && j < columns; j++) point[j] = (float)point[j];
    return 1;
}

double km_record_center(const km_kernels *kernels, const km_objective *objective,
                        const int64_t *record, double *center) {
    const km_accumulator_format *format = objective->format;
    if (record[format->count_at] == 0) return 0;
    double mass = km_record_mean(kernels, format, record, center);
    if (objective->unit_length) mass *= sqrt(km_sum_of_squares(center, format->columns));
    return km_round_center(objective, center) ? mass : 0;
}

km_partition km_partition_new(km_context *context, const km_objective *objective,
                              km_allowed allowed, int64_t passes) {
    const int64_t rows = objective->data->rows.count, clusters = objective->clusters;
    const int64_t values = clusters * objective->format->columns;
    km_partition partition = {.objective = *objective,
                              .labels = km_allocate(context, rows, sizeof(int32_t)),
                              .records = km_allocate_many_zeros(
                                  context, clusters * objective->format->size, sizeof(int64_t)),
                              .centers = km_allocate(context, values, sizeof(double)),
                              .masses = km_allocate(context, clusters, sizeof(double)),
                              .sq_dists = km_allocate(context, rows, sizeof(double)),
                              .members = km_allocate(context, rows, sizeof(int32_t)),
                              .starts = km_allocate(context, clusters + 1, sizeof(int64_t)),
                              .nearest = km_allocate(context, rows, sizeof(int32_t)),
                              .targets = {km_allocate(context, values, sizeof(double)),
                                          km_allocate(context, values, sizeof(double))},
                              .gains = km_allocate(context, clusters, sizeof(double))};
    partition.assigner = km_assigner_new(objective->data, partition.nearest, allowed, passes,
                                         (km_chunk_limits){0, 0});
    if (partition.labels) memset(partition.labels, -1, (size_t)rows * sizeof(int32_t));
    return partition;
}

void km_partition_free(km_partition *partition) {
    km_assigner_free(&partition->assigner);
    void *owned[] = {partition->labels,     partition->records,  partition->centers,
                     partition->masses,     partition->sq_dists, partition->members,
                     partition->starts,     partition->nearest,  partition->targets[0],
                     partition->targets[1], partition->gains};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
}

static void update_center(const km_kernels *kernels, km_partition *partition, int64_t cluster) {
    const km_objective *objective = &partition->objective;
    const int64_t columns = objective->format->columns;
    partition->masses[cluster] = INFINITY, partition->gains[cluster] = 0;
    if (cluster < objective->fixed) return;
    const double *target = partition->targets[0] + cluster * columns;
    const int64_t *record = partition->records + cluster * objective->format->size;
    double *center = partition->centers + cluster * columns;
    const double mass = partition->masses[cluster] =
        km_record_center(kernels, objective, record, center);
    if (mass == 0) memcpy(center, target, (size_t)columns * sizeof *center);
    partition->gains[cluster] = mass * km_point_sq_dist(kernels, center, target, columns);
}

typedef struct {
    const km_kernels *kernels;
    km_partition *partition;
    int64_t task_clusters;
    double overshoot;
} update_job;

static void update_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const update_job *job = argument;
    const int64_t end = KM_MIN(job->partition->objective.clusters, (task + 1) * job->task_clusters);
    for (int64_t cluster = task * job->task_clusters; cluster < end; cluster++)
        update_center(job->kernels, job->partition, cluster);
}

/* Turns the centers into targets[0], each one past its center as seen from targets[1]. */
static void target_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const update_job job = *(update_job *)argument;
    const km_partition *partition = job.partition;
    const int64_t columns = partition->objective.format->columns;
    const int64_t end = KM_MIN(partition->objective.clusters, (task + 1) * job.task_clusters);
    for (int64_t cluster = task * job.task_clusters; cluster < end; cluster++) {
        const double *center = partition->centers + cluster * columns;
        const double *last = partition->targets[1] + cluster * columns;
        double *next = partition->targets[0] + cluster * columns;
        if (job.overshoot > 0 && partition->gains[cluster] != 0) {
            for (int64_t j = 0; j < columns; j++)
                next[j] = center[j] + job.overshoot * (center[j] - last[j]);
            km_round_center(&partition->objective, next);
        } else {
            memcpy(next, center, (size_t)columns * sizeof *next);
        }
    }
}

double km_partition_step(km_context *context, km_partition *partition, double overshoot) {
    if (context->status) return 0;
    const km_objective *objective = &partition->objective;
    const int64_t clusters = objective->clusters, size = objective->format->size;
    update_job job = {context->kernels, partition, 1 + 4096 / size, overshoot};
    const int64_t tasks = km_divide_up(clusters, job.task_clusters);
    /* The assigner reads its last centers again, so the next ones go to the other buffer. */
    double *last = partition->targets[0];
    partition->targets[0] = partition->targets[1], partition->targets[1] = last;
    km_parallel_for(context, tasks, (double)clusters * (20 + (double)objective->format->columns),
                    target_task, &job);
    if (context->status) return 0;
    km_assigner_assign(context, &partition->assigner, partition->targets[0], clusters);
    km_totals_update(context, objective->format, &objective->data->rows, objective->weights,
                     partition->nearest, partition->labels, clusters, partition->records);
    km_parallel_for(context, tasks, (double)clusters * (100 + 2 * (double)size), update_task, &job);
    double gain = 0;
    for (int64_t cluster = 0; !context->status && cluster < clusters; cluster++)
        gain += partition->gains[cluster];
    return gain;
}

void km_partition_move(const km_kernels *kernels, km_partition *partition, int32_t row,
                       int32_t cluster) {
    const km_objective *objective = &partition->objective;
    const int64_t from = partition->labels[row], size = objective->format->size;
    KM_ASSERT(from != cluster && km_row_weight(objective, row) > 0);
    const km_move move = {row, partition->records + from * size,
                          partition->records + cluster * size};
    km_totals_move(kernels, objective->format, &objective->data->rows, objective->weights, &move,
                   1);
    partition->labels[row] = cluster;
    update_center(kernels, partition, from);
    update_center(kernels, partition, cluster);
}

void km_partition_measure(km_context *context, km_partition *partition) {
    if (context->status) return;
    const km_objective *objective = &partition->objective;
    const km_rows *rows = &objective->data->rows;
    km_distances_to(context, rows, partition->centers, objective->clusters, partition->labels, NULL,
                    partition->sq_dists, NULL);
    if (context->status) return;
    double cost = 0;
    for (int64_t row = 0; row < rows->count; row++)
        cost += km_row_weight(objective, row) * partition->sq_dists[row];
    partition->cost = cost;
}

/* A counting sort. While it places the rows, starts[c + 1] is the next free place of cluster c. */
void km_partition_list_members(km_partition *partition) {
    const km_objective *objective = &partition->objective;
    const km_accumulator_format *format = objective->format;
    int64_t *starts = partition->starts;
    starts[0] = 0;
    for (int64_t cluster = 0, total = 0; cluster < objective->clusters; cluster++) {
        starts[cluster + 1] = total;
        total += partition->records[cluster * format->size + format->count_at];
    }
    for (int32_t row = 0; row < objective->data->rows.count; row++) {
        if (km_row_weight(objective, row) > 0)
            partition->members[starts[partition->labels[row] + 1]++] = row;
    }
}

void km_distances_to_point(km_context *context, const km_rows *rows, const int32_t *list,
                           int64_t count, const double *point, double *out) {
    km_points points = {0};
    km_points_set(context, &points, rows, point, 1);
    if (context->status) {
        memset(out, 0, (size_t)count * sizeof *out);
    } else {
        km_distances(context->kernels, rows, 0, list, (int32_t)count, &points, NULL, 0, out);
    }
    km_points_free(&points);
}
