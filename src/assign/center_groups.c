#include "assign/center_groups.h"

#include <string.h>

#include "core/select.h"

enum { SAMPLE = 64, ROUNDS = 3 };

typedef struct {
    km_context *context;
    const double *centers;
    int64_t count, columns, width, groups;
    int64_t parts; /* at this level */
    km_keyed *items;
} split_job;

/* (center - mean) . direction */
static double project(const double *center, const double *mean, const double *direction,
                      int64_t columns) {
    double lanes[8] = {0};
    int64_t j = 0;
    for (; j + 8 <= columns; j += 8) {
        for (int i = 0; i < 8; i++) lanes[i] += (center[j + i] - mean[j + i]) * direction[j + i];
    }
    for (; j < columns; j++) lanes[0] += (center[j] - mean[j]) * direction[j];
    return lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7];
}

/* Starts from the most distant center of a sample, then takes the direction between the two
 * sides, as 2-means would. */
static void find_direction(const split_job *job, const km_keyed *items, int64_t count, double *mean,
                           double *direction) {
    const int64_t size = KM_MIN(SAMPLE, count), columns = job->columns;
    const double *sample[SAMPLE];
    double signs[SAMPLE], widest = -1;
    for (int64_t i = 0; i < size; i++) {
        sample[i] = job->centers + items[i * count / size].id * columns;
        for (int64_t j = 0; j < columns; j++) mean[j] += sample[i][j] * (1 / (double)size);
    }
    for (int64_t i = 0, chosen = 0; i < size; i++) {
        const double sq_dist =
            project(sample[i], mean, sample[i], columns) - project(sample[i], mean, mean, columns);
        signs[i] = 0;
        if (sq_dist > widest || i == 0) signs[chosen] = 0, signs[chosen = i] = 1, widest = sq_dist;
    }
    for (int round = 0; round <= ROUNDS; round++) {
        for (int64_t i = 0; round > 0 && i < size; i++) {
            signs[i] = project(sample[i], mean, direction, columns) > 0 ? 1 : -1;
        }
        memset(direction, 0, (size_t)columns * sizeof *direction);
        for (int64_t i = 0; i < size; i++) {
            const double sign = signs[i];
            if (sign == 0) continue;
            for (int64_t j = 0; j < columns; j++) direction[j] += sign * (sample[i][j] - mean[j]);
        }
    }
}

/* The first position of a part, when the groups are divided into so many. */
static int64_t part_start(const split_job *job, int64_t part, int64_t parts) {
    return KM_MIN(job->count, job->groups * part / parts * job->width);
}

static void split_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const split_job *job = argument;
    const int64_t start = part_start(job, part, job->parts);
    const int64_t count = part_start(job, part + 1, job->parts) - start;
    const int64_t left = part_start(job, 2 * part + 1, 2 * job->parts) - start;
    if (left == 0 || left == count) return;
    double *mean = km_allocate_zeros(job->context, 2 * job->columns, sizeof *mean);
    if (!mean) return;
    double *direction = mean + job->columns;
    km_keyed *items = job->items + start;
    find_direction(job, items, count, mean, direction);
    for (int64_t i = 0; i < count; i++) {
        items[i].key =
            project(job->centers + items[i].id * job->columns, mean, direction, job->columns);
    }
    km_select(items, count, left);
    km_free(mean);
}

void km_group_centers(km_context *context, const double *centers, int64_t count, int64_t columns,
                      int64_t width, int32_t *order) {
    KM_ASSERT(width > 0 && count <= INT32_MAX);
    split_job job = {context, centers,
                     count,   columns,
                     width,   km_divide_up(count, width),
                     1,       km_allocate(context, count, sizeof(km_keyed))};
    if (!job.items) return;
    for (int64_t i = 0; i < count; i++) job.items[i] = (km_keyed){0, (int32_t)i};
    for (; job.parts < job.groups; job.parts *= 2) {
        km_parallel_for(context, job.parts, (double)count * (40 + 3 * (double)columns), split_task,
                        &job);
    }
    for (int64_t i = 0; i < count; i++) order[i] = job.items[i].id;
    km_free(job.items);
}
