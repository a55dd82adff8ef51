/* Each block of rows in turn serves as the points, against itself and every later block. A later
 * row adds up its distances to one cluster over several turns. A point gets partial sums from the
 * blocks, which are then added in order. So no sum depends on the threads. */
#include "methods/metrics/silhouette.h"

#include <math.h>
#include <string.h>

enum { LANES = KM_TILE_POINTS };

/* What a point learns from one block: its sums for the first and the last cluster there, and the
 * least mean for those in between, which are whole. */
typedef struct {
    double first, last, least;
} partial;

typedef struct {
    km_context *context;
    const km_space *space;
    const int32_t *labels;
    const int64_t *sizes;
    double *within, *between;
    double *running;    /* [rows] the sum for the cluster that the points have reached */
    partial *partials;  /* [blocks from that of the points on][points] */
    int64_t start, end; /* of the points */
} silhouette_job;

/* Takes a row's whole sum for a cluster. `least` stands for its `between`. */
KM_INLINE void finish_cluster(const silhouette_job *job, int64_t row, int32_t cluster, double sum,
                              double *least) {
    if (cluster == job->labels[row]) {
        job->within[row] = sum / (double)KM_MAX(job->sizes[cluster] - 1, 1);
    } else {
        const double mean = sum / (double)job->sizes[cluster];
        *least = KM_MIN(*least, mean);
    }
}

/* Adds a tile to row_sums [count][LANES] too. */
static void sum_for_points(const silhouette_job *job, const km_tile *tile, int64_t first,
                           int32_t count, double *row_sums, partial *out) {
    const int32_t *labels = job->labels + first;
    for (int lane = 0; lane < tile->count; lane++) out[lane] = (partial){0, 0, INFINITY};
    for (int32_t i = 0; i < count;) {
        const int32_t cluster = labels[i];
        int32_t end = cluster == labels[count - 1] ? count : i;
        while (end < count && labels[end] == cluster) end++;
        double sums[LANES];
        tile->kernels->add_strip(job->space->metric == KM_SQUARED, tile->distances + i * LANES,
                                 end - i, row_sums + i * LANES, sums);
        i = end;
        for (int lane = 0; lane < tile->count; lane++) {
            if (cluster == labels[0]) {
                out[lane].first = sums[lane];
            } else if (end == count) {
                out[lane].last = sums[lane];
            } else {
                finish_cluster(job, tile->points[lane], cluster, sums[lane], &out[lane].least);
            }
        }
    }
}

/* Passes the rows' sums on once the tile's cluster or the turn ends. */
static void sum_for_rows(const silhouette_job *job, const km_tile *tile, int64_t first,
                         int32_t count, double *restrict sums) {
    const int64_t next = tile->points[0] + tile->count;
    const int32_t cluster = job->labels[next - 1];
    const int is_whole = job->labels[next] != cluster;
    for (int32_t i = 0; (is_whole || next == job->end) && i < count; i++) {
        const int64_t row = first + i;
        job->running[row] += km_add_lanes(sums + i * LANES);
        memset(sums + i * LANES, 0, LANES * sizeof *sums);
        if (!is_whole) continue;
        finish_cluster(job, row, cluster, job->running[row], job->between + row);
        job->running[row] = 0;
    }
}

static void block_task(void *argument, int64_t task, int thread) {
    const silhouette_job *job = argument;
    const km_space *space = job->space;
    const int64_t first = job->start + task * space->block;
    const int32_t count = (int32_t)KM_MIN(space->block, space->rows.count - first);
    double *sums = km_allocate_zeros(job->context, count * LANES, sizeof *sums);
    km_tile tile;
    if (sums && km_tile_open(job->context, &tile, space, space)) {
        for (int64_t point = job->start; point < job->end && !km_stopped(job->context, thread);
             point += tile.count) {
            int width = (int)KM_MIN(LANES, job->end - point);
            while (job->labels[point + width - 1] != job->labels[point]) width--;
            km_tile_set_points(&tile, NULL, point, width);
            km_tile_fill(&tile, first, count);
            for (int32_t i = 0; width < LANES && i < count; i++) {
                for (int lane = width; lane < LANES; lane++) tile.distances[i * LANES + lane] = 0;
            }
            /* Under the cosine, a row of zeros is not at distance zero from itself. */
            for (int lane = 0; task == 0 && lane < width; lane++)
                tile.distances[(point + lane - first) * LANES + lane] = 0;
            sum_for_points(job, &tile, first, count, sums,
                           job->partials + task * space->block + (point - job->start));
            if (task > 0) sum_for_rows(job, &tile, first, count, sums);
        }
        km_tile_close(&tile);
    }
    km_free(sums);
}

static void merge_partials(const silhouette_job *job) {
    const int64_t rows = job->space->rows.count, block = job->space->block;
    for (int64_t first = job->start; first < rows; first += block) {
        const int64_t end = KM_MIN(rows, first + block);
        const int32_t head = job->labels[first], tail = job->labels[end - 1];
        const partial *part = job->partials + (first - job->start);
        for (int64_t point = job->start; point < job->end; point++, part++) {
            double sum = job->running[point] + part->first, *least = job->between + point;
            *least = KM_MIN(*least, part->least);
            if (head != tail) finish_cluster(job, point, head, sum, least), sum = part->last;
            if (end == rows || job->labels[end] != tail)
                finish_cluster(job, point, tail, sum, least), sum = 0;
            job->running[point] = sum;
        }
    }
}

void km_mean_distances(km_context *context, const km_space *space, const int32_t *labels,
                       const int64_t *sizes, double *within, double *between) {
    const int64_t rows = space->rows.count, block = space->block;
    km_space own = *space;
    if (own.metric == KM_EUCLIDEAN && !own.rows.starts) own.metric = KM_SQUARED;
    silhouette_job job = {context, &own, labels, sizes, .within = within, .between = between};
    job.running = km_allocate_zeros(context, rows, sizeof *job.running);
    job.partials = km_allocate(context, km_round_up(rows, block), sizeof *job.partials);
    for (int64_t row = 0; row < rows; row++) {
        KM_ASSERT(row == 0 || labels[row - 1] <= labels[row]);
        between[row] = INFINITY;
    }
    for (; job.start < rows && !context->status; job.start = job.end) {
        job.end = KM_MIN(rows, job.start + block);
        const double pairs = (double)(rows - job.start) * (double)(job.end - job.start);
        km_parallel_for(context, km_divide_up(rows - job.start, block),
                        pairs * space->cycles / LANES, block_task, &job);
        if (!context->status) merge_partials(&job);
    }
    km_free(job.running);
    km_free(job.partials);
}
