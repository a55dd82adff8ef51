#include "kmeans/bisect_tree.h"

#include <math.h>
#include <string.h>

/* What one task found. Tasks do not depend on threads, and their sums are added in order. */
typedef struct {
    int64_t starts[2];
    double costs[2], max_sq_dist[2];
} task_result;

typedef struct {
    const km_kernels *kernels;
    const km_rows *rows;
    const double *weights;
    const int32_t *members, *sides;
    int64_t count, task_rows;
    km_points points;
    const km_child *children;
    task_result *results; /* [tasks] */
} split_job;

enum { AHEAD = 16 };

KM_INLINE void measure_short(int columns, const km_rows rows, const int32_t *list, int32_t count,
                             const double *restrict point, double *restrict sq_dists) {
    for (int32_t i = 0; i < count; i++) {
        KM_PREFETCH(rows.values + list[KM_MIN(i + AHEAD, count - 1)] * rows.stride);
        double sq_dist = 0;
        for (int j = 0; j < columns; j++) {
            const double gap = km_cell(rows.type, &rows, list[i], j) - point[j];
            sq_dist += gap * gap;
        }
        sq_dists[i] = sq_dist;
    }
}

/* These distances decide no label, so very short rows can skip the lanes of the reference formula.
 */
KM_OUT_OF_LINE void measure(const split_job *job, const int32_t *list, int32_t count, int side,
                            double *sq_dists) {
    const km_rows *rows = job->rows;
    const double *point = job->points.values + side * rows->columns;
    if (rows->starts || rows->columns > 3) {
        km_distances(job->kernels, rows, 0, list, count, &job->points, NULL, side, sq_dists);
    } else if (rows->columns == 3) {
        measure_short(3, *rows, list, count, point, sq_dists);
    } else {
        measure_short((int)rows->columns, *rows, list, count, point, sq_dists);
    }
}

/* In lanes, since one chain of sums would take longer than measuring short rows does. */
KM_OUT_OF_LINE void add_up(const double *sq_dists, const int32_t *list, int32_t count,
                           const double *weights, double *cost, double *max_sq_dist) {
    double sums[KM_EXACT_LANES] = {0}, largest[KM_EXACT_LANES] = {0};
    int32_t i = 0;
    for (; !weights && i + KM_EXACT_LANES <= count; i += KM_EXACT_LANES) {
        for (int lane = 0; lane < KM_EXACT_LANES; lane++) {
            sums[lane] += sq_dists[i + lane];
            largest[lane] = KM_MAX(largest[lane], sq_dists[i + lane]);
        }
    }
    for (; i < count; i++) {
        const int lane = i % KM_EXACT_LANES;
        sums[lane] += weights ? weights[list[i]] * sq_dists[i] : sq_dists[i];
        largest[lane] = KM_MAX(largest[lane], sq_dists[i]);
    }
    *cost = km_add_lanes(sums);
    *max_sq_dist = 0;
    for (int lane = 0; lane < KM_EXACT_LANES; lane++)
        *max_sq_dist = KM_MAX(*max_sq_dist, largest[lane]);
}

static void split_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const split_job *job = argument;
    const int64_t first = task * job->task_rows;
    const int32_t count = (int32_t)KM_MIN(job->task_rows, job->count - first);
    const int32_t *members = job->members + first, *sides = job->sides + first;
    task_result *own = job->results + task;
    int32_t lists[2][KM_BLOCK], ones = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t member = members[i], side = sides[i];
        KM_ASSERT(side == 0 || side == 1);
        lists[0][i - ones] = lists[1][ones] = member;
        ones += side;
    }
    for (int side = 0; side < 2; side++) {
        const int32_t size = side ? ones : count - ones, *list = lists[side];
        double *sq_dists = job->children[side].sq_dists + own->starts[side];
        memcpy(job->children[side].members + own->starts[side], list, (size_t)size * sizeof *list);
        measure(job, list, size, side, sq_dists);
        add_up(sq_dists, list, size, job->weights, own->costs + side, own->max_sq_dist + side);
    }
}

void km_split_rows(km_context *context, const km_rows *rows, const double *weights,
                   const int32_t *members, const int32_t *sides, int64_t count,
                   const double *points, km_child children[2]) {
    /* The size of a task ignores stored zeros, which must not change a sum. */
    const int64_t size = rows->starts ? KM_BLOCK / 4 : km_task_rows(rows);
    const int64_t tasks = km_divide_up(count, size);
    split_job job = {context->kernels, rows, weights, members, sides, count, size, {0},
                     children,         NULL};
    job.results = km_allocate(context, tasks, sizeof *job.results);
    km_points_set(context, &job.points, rows, points, 2);
    for (int64_t task = 0, ones = 0; !context->status && task < tasks; task++) {
        const int64_t end = KM_MIN(count, (task + 1) * size);
        job.results[task] = (task_result){.starts = {task * size - ones, ones}};
        for (int64_t i = task * size; i < end; i++) ones += sides[i];
    }
    km_parallel_for(context, tasks, 2 * km_pass_cycles(rows) * (double)count / (double)rows->count,
                    split_task, &job);
    for (int side = 0; !context->status && side < 2; side++) {
        km_child *child = children + side;
        child->cost = child->max_sq_dist = 0;
        for (int64_t task = 0; task < tasks; task++) {
            child->cost += job.results[task].costs[side];
            child->max_sq_dist = KM_MAX(child->max_sq_dist, job.results[task].max_sq_dist[side]);
        }
    }
    km_points_free(&job.points);
    km_free(job.results);
}

typedef struct {
    km_context *context;
    const km_rows *rows;
    km_points points;
    const int32_t (*children)[2];
    int32_t *leaves;
} descent_job;

static void descent_task(void *argument, int64_t task, int thread) {
    const descent_job *job = argument;
    const int64_t size = km_task_rows(job->rows), first = task * size;
    int32_t count = (int32_t)KM_MIN(size, job->rows->count - first), *nodes = job->leaves + first;
    int32_t list[KM_BLOCK], children[2][KM_BLOCK];
    double sq_dists[2][KM_BLOCK];
    for (int32_t i = 0; i < count; i++) list[i] = i, nodes[i] = 0;
    while (count > 0 && !km_stopped(job->context, thread)) {
        int32_t inner = 0;
        for (int32_t i = 0; i < count; i++) {
            const int32_t *pair = job->children[nodes[list[i]]];
            KM_ASSERT(pair[0] < 0 || (nodes[list[i]] < pair[0] && nodes[list[i]] < pair[1]));
            list[inner] = list[i], children[0][inner] = pair[0], children[1][inner] = pair[1];
            inner += pair[0] >= 0;
        }
        count = inner;
        for (int side = 0; side < 2; side++) {
            km_distances(job->context->kernels, job->rows, first, list, count, &job->points,
                         children[side], 0, sq_dists[side]);
        }
        for (int32_t i = 0; i < count; i++)
            nodes[list[i]] = children[sq_dists[1][i] < sq_dists[0][i]][i];
    }
}

void km_descend(km_context *context, const km_rows *rows, const double *centers,
                const int32_t *children, int64_t nodes, int32_t *leaves) {
    descent_job job = {context, rows, {0}, (const int32_t (*)[2])children, leaves};
    km_points_set(context, &job.points, rows, centers, nodes);
    km_parallel_for(context, km_divide_up(rows->count, km_task_rows(rows)),
                    2 * log2((double)nodes) * km_pass_cycles(rows), descent_task, &job);
    km_points_free(&job.points);
}
