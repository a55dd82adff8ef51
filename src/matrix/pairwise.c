/* The tiles of pairwise.h. Dense rows go through the distance_block kernel. Sparse rows go through
 * an inverted index (the matrix by column), so a point meets only the entries that share its
 * columns. */
#include "matrix/pairwise.h"

#include <math.h>
#include <string.h>

enum {
    DENSE_BLOCK = 256,   /* a tile stays in the first cache level */
    SPARSE_BLOCK = 1024, /* enough rows to repay one search in each of a point's columns */
    TASK_POINTS = 16 * KM_TILE_POINTS /* a block of rows is read from memory once for so many */
};

/* What a sparse row and a point have in the columns that both fill. */
typedef struct {
    double differences;
    km_long_sum row, point;
} overlap;

KM_INLINE double term(km_metric metric, double value) {
    return metric == KM_MANHATTAN ? fabs(value) : value * value;
}

KM_INLINE void add_term(km_long_sum *sum, double value) {
    km_add_exactly(value, &sum->high, &sum->low);
}

KM_INLINE double remainder_of(km_long_sum total, km_long_sum part) {
    const double rest = (total.high - part.high) + (total.low - part.low);
    return KM_MAX(rest, 0);
}

static void index_columns(km_context *context, km_space *space) {
    const km_rows *rows = &space->rows;
    const int64_t stored = rows->starts[rows->count];
    /* Counts start two places late, so that filling leaves each column's start in its own. */
    int64_t *starts = km_allocate_zeros(context, rows->columns + 2, sizeof *starts);
    space->column_starts = starts;
    space->column_rows = km_allocate(context, stored + 1, sizeof *space->column_rows);
    space->column_values = km_allocate(context, stored + 1, sizeof *space->column_values);
    space->totals = km_allocate_zeros(context, rows->count, sizeof *space->totals);
    if (context->status != KM_OK) return;

    for (int64_t at = rows->starts[0]; at < stored; at++) {
        starts[(int64_t)rows->indices[at] + 2] += km_value(rows, rows->values, at) != 0;
    }
    double shared_entries = 0;
    for (int64_t j = 2; j < rows->columns + 2; j++) {
        shared_entries += (double)starts[j] * (double)starts[j];
        starts[j] += starts[j - 1];
    }
    space->cycles =
        KM_TILE_POINTS * (8 + 8 * shared_entries / (double)rows->count / (double)rows->count);

    for (int64_t i = 0; i < rows->count; i++) {
        if (i % SPARSE_BLOCK == 0 && km_stopped(context, 0)) return;
        for (int64_t at = rows->starts[i]; at < rows->starts[i + 1]; at++) {
            const double value = km_value(rows, rows->values, at);
            if (value == 0) continue;
            const int64_t place = starts[(int64_t)rows->indices[at] + 1]++;
            space->column_rows[place] = i, space->column_values[place] = value;
            add_term(space->totals + i, term(space->metric, value));
        }
    }
}

km_space km_space_new(km_context *context, const km_rows *rows, km_metric metric,
                      const uint8_t *is_zero, double ceiling) {
    KM_ASSERT(metric != KM_GIVEN || !rows->starts);
    km_space space = {.rows = *rows, .metric = metric, .is_zero = is_zero, .ceiling = ceiling};
    space.block = rows->starts ? SPARSE_BLOCK : DENSE_BLOCK;
    space.cycles = 12 + (metric == KM_GIVEN ? 0 : 1.2 * (double)rows->columns);
    if (rows->starts) index_columns(context, &space);
    return space;
}

void km_space_free(km_space *space) {
    km_free(space->column_starts);
    km_free(space->column_rows);
    km_free(space->column_values);
    km_free(space->totals);
}

int km_tile_open(km_context *context, km_tile *tile, const km_space *space,
                 const km_space *others) {
    const int64_t columns = space->metric == KM_GIVEN ? 0 : space->rows.columns;
    KM_ASSERT(others->metric == space->metric && !others->rows.starts == !space->rows.starts);
    const int64_t cells = (int64_t)space->block * KM_TILE_POINTS;
    const int64_t panel = space->rows.starts ? 0 : columns * KM_TILE_POINTS;
    const int64_t scratch = space->rows.starts
                                ? space->block * (int64_t)(sizeof(overlap) / sizeof(double))
                                : km_distance_scratch(columns);
    double *memory = km_allocate(context, cells + panel + scratch, sizeof *memory);
    if (!memory) return 0;
    *tile = (km_tile){context->kernels,      space, others, 0, {0}, memory, memory + cells,
                      memory + cells + panel};
    return 1;
}

void km_tile_close(km_tile *tile) { km_free(tile->distances); }

void km_tile_set_points(km_tile *tile, const int64_t *list, int64_t first, int count) {
    const km_rows *others = &tile->others->rows;
    KM_ASSERT(0 < count && count <= KM_TILE_POINTS);
    tile->count = count;
    for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
        const int64_t at = first + KM_MIN(lane, count - 1);
        tile->points[lane] = list ? list[at] : at;
    }
    if (others->starts || tile->space->metric == KM_GIVEN) return;
    double *point = tile->scratch;
    for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
        if (lane < count) km_read_row(others, tile->points[lane], point);
        for (int64_t j = 0; j < others->columns; j++)
            tile->panel[j * KM_TILE_POINTS + lane] = point[j];
    }
}

static void fill_given(const km_tile *tile, int64_t first, int32_t count) {
    const km_rows rows = tile->space->rows;
    const double ceiling = tile->space->ceiling;
    for (int32_t i = 0; i < count; i++) {
        const char *row = rows.values + (first + i) * rows.stride;
        for (int lane = 0; lane < KM_TILE_POINTS; lane++)
            tile->distances[i * KM_TILE_POINTS + lane] = km_value(&rows, row, tile->points[lane]);
    }
    for (int32_t at = 0; at < count * KM_TILE_POINTS; at++) {
        const double distance = KM_MAX(tile->distances[at], 0);
        tile->distances[at] = KM_MIN(distance, ceiling);
    }
}

static void fill_dense(const km_tile *tile, int64_t first, int32_t count) {
    const km_output out = {KM_F64, tile->distances, KM_TILE_POINTS};
    tile->kernels->distance_block(tile->space->metric, &tile->space->rows, first, count,
                                  tile->panel, NULL, KM_TILE_POINTS, tile->scratch, &out);
}

/* The place of a column's first entry from this row on. */
static int64_t find_entry(const km_space *space, int64_t column, int64_t row) {
    int64_t low = space->column_starts[column], high = space->column_starts[column + 1];
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        const int before = space->column_rows[middle] < row;
        low = before ? middle + 1 : low, high = before ? high : middle;
    }
    return low;
}

static void fill_sparse_lane(const km_tile *tile, int lane, int64_t first, int32_t count) {
    const km_space *space = tile->space;
    const km_rows *others = &tile->others->rows;
    const km_metric metric = space->metric;
    const int64_t point = tile->points[lane];
    overlap *overlaps = memset(tile->scratch, 0, (size_t)count * sizeof *overlaps);
    for (int64_t at = others->starts[point]; at < others->starts[point + 1]; at++) {
        const double value = km_value(others, others->values, at);
        if (value == 0) continue;
        const int64_t column = others->indices[at], end = space->column_starts[column + 1];
        for (int64_t entry = find_entry(space, column, first);
             entry < end && space->column_rows[entry] < first + count; entry++) {
            overlap *shared = overlaps + (space->column_rows[entry] - first);
            const double theirs = space->column_values[entry];
            shared->differences += term(metric, theirs - value);
            add_term(&shared->row, term(metric, theirs));
            add_term(&shared->point, term(metric, value));
        }
    }
    const km_long_sum total = tile->others->totals[point];
    for (int32_t i = 0; i < count; i++) {
        const double rest = remainder_of(space->totals[first + i], overlaps[i].row) +
                            remainder_of(total, overlaps[i].point);
        const double sum = overlaps[i].differences + rest;
        tile->distances[i * KM_TILE_POINTS + lane] = metric == KM_EUCLIDEAN ? sqrt(sum)
                                                     : metric == KM_COSINE  ? sum / 2
                                                                            : sum;
    }
}

static void mark_zero_rows(const km_tile *tile, int64_t first, int32_t count) {
    const uint8_t *rows = tile->space->is_zero, *points = tile->others->is_zero;
    for (int lane = 0; (rows || points) && lane < tile->count; lane++) {
        const int always = points && points[tile->points[lane]];
        for (int32_t i = 0; i < count; i++) {
            if (always || (rows && rows[first + i])) tile->distances[i * KM_TILE_POINTS + lane] = 1;
        }
    }
}

const double *km_tile_fill(km_tile *tile, int64_t first, int32_t count) {
    KM_ASSERT(count <= tile->space->block && first + count <= tile->space->rows.count);
    if (tile->space->metric == KM_GIVEN) {
        fill_given(tile, first, count);
    } else if (!tile->space->rows.starts) {
        fill_dense(tile, first, count);
    } else {
        if (tile->count < KM_TILE_POINTS)
            memset(tile->distances, 0, (size_t)count * KM_TILE_POINTS * sizeof(double));
        for (int lane = 0; lane < tile->count; lane++) fill_sparse_lane(tile, lane, first, count);
    }
    mark_zero_rows(tile, first, count);
    return tile->distances;
}

typedef struct {
    km_context *context;
    const km_space *space, *others;
    const int64_t *list;
    int64_t count;
    km_tiled_matrix out;
    int32_t *labels;
    double *distances;
} points_job;

static double cycles_for(const km_space *space, int64_t points) {
    return space->cycles * (double)space->rows.count * (double)km_divide_up(points, KM_TILE_POINTS);
}

static void distances_task(void *argument, int64_t task, int thread) {
    const points_job job = *(points_job *)argument;
    const int64_t block = job.space->block, blocks = km_divide_up(job.space->rows.count, block);
    const int64_t first = task % blocks * block, start = task / blocks * TASK_POINTS;
    const int32_t count = (int32_t)KM_MIN(block, job.space->rows.count - first);
    km_tile tile;
    if (!km_tile_open(job.context, &tile, job.space, job.others)) return;
    for (int64_t j = start; j < KM_MIN(job.count, start + TASK_POINTS); j += KM_TILE_POINTS) {
        if (km_stopped(job.context, thread)) break;
        km_tile_set_points(&tile, job.list, j, (int)KM_MIN(KM_TILE_POINTS, job.count - j));
        const double *in = km_tile_fill(&tile, first, count);
        double *out =
            job.out.values + j / KM_TILE_POINTS * job.out.tile_step + first * job.out.row_step;
        for (int32_t i = 0; i < count; i++, in += KM_TILE_POINTS, out += job.out.row_step) {
            if (tile.count == KM_TILE_POINTS) { /* a constant size compiles to vector moves */
                memcpy(out, in, KM_TILE_POINTS * sizeof *in);
            } else {
                memcpy(out, in, (size_t)tile.count * sizeof *in);
            }
        }
    }
    km_tile_close(&tile);
}

void km_space_distances(km_context *context, const km_space *space, const km_space *others,
                        const int64_t *list, int64_t count, km_tiled_matrix out) {
    points_job job = {context, space, others, list, count, out, NULL, NULL};
    const int64_t blocks = km_divide_up(space->rows.count, space->block);
    km_parallel_for(context, blocks * km_divide_up(count, TASK_POINTS), cycles_for(space, count),
                    distances_task, &job);
}

static void nearest_task(void *argument, int64_t task, int thread) {
    const points_job job = *(points_job *)argument;
    const int64_t first = task * job.space->block;
    const int32_t count = (int32_t)KM_MIN(job.space->block, job.space->rows.count - first);
    km_tile tile;
    if (!km_tile_open(job.context, &tile, job.space, job.others)) return;
    for (int64_t j = 0; j < job.count && !km_stopped(job.context, thread); j += KM_TILE_POINTS) {
        km_tile_set_points(&tile, job.list, j, (int)KM_MIN(KM_TILE_POINTS, job.count - j));
        const double *in = km_tile_fill(&tile, first, count);
        for (int64_t i = first; i < first + count; i++, in += KM_TILE_POINTS) {
            double least = j ? job.distances[i] : INFINITY;
            int32_t label = j ? job.labels[i] : 0;
            for (int lane = 0; lane < tile.count; lane++) {
                label = in[lane] < least ? (int32_t)j + lane : label;
                least = KM_MIN(in[lane], least);
            }
            job.labels[i] = label, job.distances[i] = least;
        }
    }
    km_tile_close(&tile);
}

void km_space_nearest(km_context *context, const km_space *space, const km_space *others,
                      const int64_t *list, int64_t count, int32_t *labels, double *distances) {
    points_job job = {context, space, others, list, count, {0}, labels, distances};
    km_parallel_for(context, km_divide_up(space->rows.count, space->block),
                    cycles_for(space, count), nearest_task, &job);
}
