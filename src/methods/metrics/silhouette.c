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
    int takes_roots; /* of the tiles' distances, which are then squared */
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

/* Up to LANES points of one cluster, from row `point` on, and their lanes of a tile. */
typedef struct {
    int64_t point;
    int count;
    double *distances;
} strip;

/* Adds a strip to row_sums [count][LANES] too. */
static void sum_for_points(const silhouette_job *job, const km_tile *tile, strip own, int64_t first,
                           int32_t count, double *row_sums, partial *out) {
    const int32_t *labels = job->labels + first;
    for (int lane = 0; lane < own.count; lane++) out[lane] = (partial){0, 0, INFINITY};
    for (int32_t i = 0; i < count;) {
        const int32_t cluster = labels[i];
        int32_t end = cluster == labels[count - 1] ? count : i;
        while (end < count && labels[end] == cluster) end++;
        double sums[LANES];
        tile->kernels->add_strip(job->takes_roots, own.distances + i * tile->width, tile->width,
                                 end - i, row_sums + i * LANES, sums);
        i = end;
        for (int lane = 0; lane < own.count; lane++) {
            if (cluster == labels[0]) {
                out[lane].first = sums[lane];
            } else if (end == count) {
                out[lane].last = sums[lane];
            } else {
                finish_cluster(job, own.point + lane, cluster, sums[lane], &out[lane].least);
            }
        }
    }
}

/* Passes the rows' sums on once the strip's cluster or the turn ends. */
static void sum_for_rows(const silhouette_job *job, strip own, int64_t first, int32_t count,
                         double *restrict sums) {
    const int64_t next = own.point + own.count;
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

/* Gives the tile strips of the points from `point` on, and returns how many. */
static int set_strips(const silhouette_job *job, km_tile *tile, int64_t point, strip *strips) {
    int64_t list[KM_WIDE_POINTS];
    int lanes = 0;
    for (; lanes < tile->width && point < job->end; lanes += LANES) {
        int count = (int)KM_MIN(LANES, job->end - point);
        while (job->labels[point + count - 1] != job->labels[point]) count--;
        for (int lane = 0; lane < LANES; lane++)
            list[lanes + lane] = point + KM_MIN(lane, count - 1);
        strips[lanes / LANES] = (strip){point, count, tile->distances + lanes};
        point += count;
    }
    km_tile_set_points(tile, list, 0, lanes - LANES + strips[lanes / LANES - 1].count);
    return lanes / LANES;
}

static void block_task(void *argument, int64_t task, int thread) {
    const silhouette_job *job = argument;
    const km_space *space = job->space;
    const int64_t first = job->start + task * space->block;
    const int32_t count = (int32_t)KM_MIN(space->block, space->rows.count - first);
    double *sums = km_allocate_zeros(job->context, count * LANES, sizeof *sums);
    km_tile tile;
    if (sums && km_tile_open_wide(job->context, &tile, space, space)) {
        for (int64_t point = job->start; point < job->end && !km_stopped(job->context, thread);) {
            strip strips[KM_WIDE_POINTS / LANES];
            const int filled = set_strips(job, &tile, point, strips);
            km_tile_fill(&tile, first, count);
            for (const strip *own = strips; own < strips + filled; point += own++->count) {
                for (int32_t i = 0; own->count < LANES && i < count; i++) {
                    for (int lane = own->count; lane < LANES; lane++)
                        own->distances[i * tile.width + lane] = 0;
                }
                /* Under the cosine, a row of zeros is not at distance zero from itself. */
                for (int lane = 0; task == 0 && lane < own->count; lane++)
                    own->distances[(point + lane - first) * tile.width + lane] = 0;
                sum_for_points(job, &tile, *own, first, count, sums,
                               job->partials + task * space->block + (point - job->start));
                if (task > 0) sum_for_rows(job, *own, first, count, sums);
            }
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
    const int takes_roots = own.metric == KM_EUCLIDEAN && !own.rows.starts;
    if (takes_roots) own.metric = KM_SQUARED;
    silhouette_job job = {context,           &own, takes_roots, labels, sizes, .within = within,
                          .between = between};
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

/* Several partitions at once. A task takes a tile of points through all rows, so each distance is
 * computed twice, but no sum is shared among tasks. */

typedef struct {
    km_context *context;
    const km_space *space;
    km_partitions partitions;
    double *within, *between;
} partitions_job;

/* sums [all clusters][LANES], from the point's own lane on. */
static void finish_point(const partitions_job *job, int64_t point, const double *sums) {
    const km_partitions all = job->partitions;
    for (int64_t p = 0; p < all.count; p++) {
        const int64_t own = all.clusters[point * all.count + p],
                      at = p * job->space->rows.count + point;
        const double others = all.sizes[own] - all.weights[point];
        double least = INFINITY;
        for (int64_t c = all.starts[p]; c < all.starts[p + 1]; c++) {
            const double mean = sums[c * LANES] / all.sizes[c];
            if (c != own) least = KM_MIN(mean, least);
        }
        job->within[at] = others > 0 ? sums[own * LANES] / others : 0, job->between[at] = least;
    }
}

static void partitions_task(void *argument, int64_t task, int thread) {
    const partitions_job *job = argument;
    const km_space *space = job->space;
    const km_partitions all = job->partitions;
    const int64_t rows = space->rows.count, clusters = all.starts[all.count];
    const int64_t start = task * KM_WIDE_POINTS, end = KM_MIN(rows, start + KM_WIDE_POINTS);
    km_tile tile;
    if (!km_tile_open_wide(job->context, &tile, space, space)) return;
    double *sums = km_allocate(job->context, clusters * tile.width, sizeof *sums);
    for (int64_t point = start; sums && point < end; point += tile.width) {
        km_tile_set_points(&tile, NULL, point, (int)KM_MIN(tile.width, end - point));
        memset(sums, 0, (size_t)(clusters * tile.width) * sizeof *sums);
        for (int64_t first = 0; first < rows && !km_stopped(job->context, thread);
             first += space->block) {
            const int32_t count = (int32_t)KM_MIN(space->block, rows - first);
            km_tile_fill(&tile, first, count);
            /* Blocks hold whole tiles, so this one has all points or none. */
            for (int lane = 0; first <= point && point < first + count && lane < tile.count; lane++)
                tile.distances[(point + lane - first) * tile.width + lane] = 0;
            for (int lane = 0; lane < tile.count; lane += LANES) {
                tile.kernels->add_by_cluster(tile.distances + lane, tile.width, count,
                                             all.weights + first, all.clusters + first * all.count,
                                             all.count, sums + lane * clusters);
            }
        }
        for (int lane = 0; lane < tile.count; lane++)
            finish_point(job, point + lane, sums + lane / LANES * LANES * clusters + lane % LANES);
    }
    km_free(sums);
    km_tile_close(&tile);
}

void km_mean_distances_of(km_context *context, const km_space *space, km_partitions partitions,
                          double *within, double *between) {
    KM_ASSERT(space->block % KM_WIDE_POINTS == 0);
    partitions_job job = {context, space, partitions, within, between};
    const double rows = (double)space->rows.count;
    km_parallel_for(context, km_divide_up(space->rows.count, KM_WIDE_POINTS),
                    rows * rows / LANES * (space->cycles + 2 * (double)partitions.count),
                    partitions_task, &job);
}
