/* The threaded passes of pairwise.h, which store the distances of tiles or keep the least. */
#include <math.h>
#include <string.h>

#include "matrix/pairwise.h"

enum {
    TASK_POINTS = 4 * KM_WIDE_POINTS, /* a block of rows is read from memory once for so many */
    MIRROR_CYCLES = 32                /* to copy a row's distances to a tile's points, transposed */
};

typedef struct {
    km_context *context;
    const km_space *space, *others;
    const int64_t *list;
    int64_t count;
    km_tiled_matrix out;
    int mirrors; /* whether each distance is computed once, and stored on both sides */
    int32_t wanted, *labels;
    double *distances;
} points_job;

static double cycles_for(const km_space *space, int64_t points) {
    return space->cycles * (double)space->rows.count * (double)km_divide_up(points, KM_TILE_POINTS);
}

KM_INLINE double *cell_of(km_tiled_matrix matrix, int64_t row, int64_t point) {
    return matrix.values + row * matrix.row_step + point / KM_TILE_POINTS * matrix.tile_step +
           point % KM_TILE_POINTS;
}

static void store_tile(km_tiled_matrix matrix, const km_tile *tile, int64_t first, int32_t count,
                       int64_t point) {
    for (int lane = 0; lane < tile->count; lane += KM_TILE_POINTS) {
        const int lanes = KM_MIN(KM_TILE_POINTS, tile->count - lane);
        const double *in = tile->distances + lane;
        double *out = cell_of(matrix, first, point + lane);
        for (int32_t i = 0; i < count; i++, in += tile->width, out += matrix.row_step) {
            if (lanes == KM_TILE_POINTS) { /* a constant size compiles to vector moves */
                memcpy(out, in, KM_TILE_POINTS * sizeof *in);
            } else {
                memcpy(out, in, (size_t)lanes * sizeof *in);
            }
        }
    }
}

/* Stores the tile transposed. `first` and `count` are multiples of KM_TILE_POINTS. */
static void store_mirror(km_tiled_matrix matrix, const km_tile *tile, int64_t first, int64_t count,
                         int64_t point) {
    for (int64_t i = 0; i < count; i += KM_TILE_POINTS) {
        const double *in = tile->distances + i * tile->width;
        double *out = cell_of(matrix, point, first + i);
        for (int lane = 0; lane < tile->count; lane++, out += matrix.row_step) {
            for (int r = 0; r < KM_TILE_POINTS; r++) out[r] = in[r * tile->width + lane];
        }
    }
}

static void distances_task(void *argument, int64_t task, int thread) {
    const points_job job = *(points_job *)argument;
    const int64_t block = job.space->block, blocks = km_divide_up(job.space->rows.count, block);
    const int64_t first = task % blocks * block, start = task / blocks * TASK_POINTS;
    const int64_t end = KM_MIN(job.count, start + TASK_POINTS);
    const int64_t count = KM_MIN(block, (job.mirrors ? end : job.space->rows.count) - first);
    km_tile tile;
    if (count <= 0 || !km_tile_open_wide(job.context, &tile, job.space, job.others)) return;
    for (int64_t j = start; j < end && !km_stopped(job.context, thread); j += tile.width) {
        km_tile_set_points(&tile, job.list, j, (int)KM_MIN(tile.width, end - j));
        km_tile_fill(&tile, first, (int32_t)count);
        store_tile(job.out, &tile, first, (int32_t)count, j);
        if (job.mirrors) store_mirror(job.out, &tile, first, KM_MIN(count, start - first), j);
    }
    km_tile_close(&tile);
}

static int lists_all_rows(const km_space *space, const int64_t *list, int64_t count) {
    if (count != space->rows.count) return 0;
    for (int64_t j = 0; list && j < count; j++) {
        if (list[j] != j) return 0;
    }
    return 1;
}

void km_space_distances(km_context *context, const km_space *space, const km_space *others,
                        const int64_t *list, int64_t count, km_tiled_matrix out) {
    points_job job = {context, space, others, list, count, .out = out};
    job.mirrors = space == others && space->metric != KM_GIVEN && space->cycles > MIRROR_CYCLES &&
                  lists_all_rows(space, list, count);
    const int64_t blocks = km_divide_up(space->rows.count, space->block);
    km_parallel_for(context, blocks * km_divide_up(count, TASK_POINTS), cycles_for(space, count),
                    distances_task, &job);
}

/* Offers the points from `point` on to one row's sorted list. */
KM_INLINE void keep_nearest(const double *in, int count, int32_t point, int32_t wanted,
                            int32_t *labels, double *distances) {
    double limit = distances[wanted - 1];
    if (wanted == 1) {
        int32_t label = *labels;
        for (int lane = 0; lane < count; lane++) {
            label = in[lane] < limit ? point + lane : label;
            limit = KM_MIN(in[lane], limit);
        }
        *labels = label, *distances = limit;
        return;
    }
    for (int lane = 0; lane < count; lane++) {
        if (in[lane] >= limit) continue;
        int32_t at = wanted - 1;
        for (; at > 0 && in[lane] < distances[at - 1]; at--)
            labels[at] = labels[at - 1], distances[at] = distances[at - 1];
        labels[at] = point + lane, distances[at] = in[lane];
        limit = distances[wanted - 1];
    }
}

static void nearest_task(void *argument, int64_t task, int thread) {
    const points_job job = *(points_job *)argument;
    const int64_t first = task * job.space->block, wanted = job.wanted;
    const int32_t count = (int32_t)KM_MIN(job.space->block, job.space->rows.count - first);
    int32_t *labels = job.labels + first * wanted;
    double *distances = job.distances + first * wanted;
    km_tile tile;
    if (!km_tile_open_wide(job.context, &tile, job.space, job.others)) return;
    for (int64_t at = 0; at < count * wanted; at++) labels[at] = 0, distances[at] = INFINITY;
    for (int64_t j = 0; j < job.count && !km_stopped(job.context, thread); j += tile.width) {
        km_tile_set_points(&tile, job.list, j, (int)KM_MIN(tile.width, job.count - j));
        const double *in = km_tile_fill(&tile, first, count);
        for (int32_t i = 0; i < count; i++) {
            keep_nearest(in + i * tile.width, tile.count, (int32_t)j, job.wanted,
                         labels + i * wanted, distances + i * wanted);
        }
    }
    km_tile_close(&tile);
}

void km_space_nearest(km_context *context, const km_space *space, const km_space *others,
                      const int64_t *list, int64_t count, int32_t wanted, int32_t *labels,
                      double *distances) {
    KM_ASSERT(0 < wanted && wanted <= count);
    points_job job = {context, space, others, list, count, {0}, 0, wanted, labels, distances};
    km_parallel_for(context, km_divide_up(space->rows.count, space->block),
                    cycles_for(space, count), nearest_task, &job);
}

/* Here the list holds pairs. A run of pairs with the same first row shares a tile. */
static void pairs_task(void *argument, int64_t task, int thread) {
    const points_job job = *(points_job *)argument;
    const int64_t end = KM_MIN(job.count, (task + 1) * KM_BLOCK);
    km_tile tile;
    if (!km_tile_open(job.context, &tile, job.space, job.space)) return;
    for (int64_t at = task * KM_BLOCK; at < end && !km_stopped(job.context, thread);
         at += tile.count) {
        const int64_t *pairs = job.list + 2 * at;
        int64_t points[KM_TILE_POINTS] = {0};
        int count = 0;
        for (; count < KM_MIN(KM_TILE_POINTS, end - at) && pairs[2 * count] == *pairs; count++)
            points[count] = pairs[2 * count + 1];
        km_tile_set_points(&tile, points, 0, count);
        memcpy(job.distances + at, km_tile_fill(&tile, *pairs, 1), (size_t)count * sizeof(double));
    }
    km_tile_close(&tile);
}

void km_space_pairs(km_context *context, const km_space *space, const int64_t *pairs, int64_t count,
                    double *distances) {
    points_job job = {context, space, space, pairs, count, .distances = distances};
    km_parallel_for(context, km_divide_up(count, KM_BLOCK), 4 * space->cycles * (double)count,
                    pairs_task, &job);
}
