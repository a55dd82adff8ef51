/* The tiles of pairwise.h. Dense rows go through the distance_block kernel. Sparse rows go through
 * an inverted index (the matrix by column), so a point meets only the entries that share its
 * columns. A metric that cannot be summed in that way merges the two rows of each pair. */
#include "matrix/pairwise.h"

#include <math.h>
#include <string.h>

#include "kernels/exact/metric_formulas.h"

enum {
    DENSE_BLOCK = 256,   /* a tile stays in the first cache level */
    SPARSE_BLOCK = 1024, /* enough rows to repay one search in each of a point's columns */
    WIDE_COLUMNS = 24    /* from so many on, reading a row is worth sharing among more points */
};

/* What a sparse row and a point have in the columns that both fill. */
typedef struct {
    double differences;
    km_long_sum row, point;
} overlap;

KM_INLINE int has_own_formula(km_metric metric) { return metric >= KM_HAVERSINE; }

KM_INLINE int merges_rows(km_metric metric) {
    return has_own_formula(metric) && metric != KM_JACCARD;
}

/* Roughly what a column of dense rows costs, for one row and KM_TILE_POINTS points. */
static double column_cycles(km_metric metric) {
    switch (metric) {
    case KM_GIVEN: return 0;
    case KM_HAVERSINE: return 30;
    case KM_MINKOWSKI: return 20;
    case KM_CANBERRA: return 8;
    default: return has_own_formula(metric) ? 3 : 1.2;
    }
}

KM_INLINE double term(km_metric metric, double value) {
    if (metric == KM_JACCARD) return 1;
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
    KM_ASSERT(rows->starts ? metric != KM_GIVEN && metric != KM_HAVERSINE && metric != KM_GOWER
                           : metric != KM_CORRELATION);
    km_space space = {.rows = *rows, .metric = metric, .is_zero = is_zero, .ceiling = ceiling};
    space.block = rows->starts ? SPARSE_BLOCK : DENSE_BLOCK;
    space.cycles = 12 + column_cycles(metric) * (double)rows->columns;
    if (rows->starts && merges_rows(metric)) {
        for (int64_t i = 0; i < rows->count; i++)
            space.longest = KM_MAX(space.longest, rows->starts[i + 1] - rows->starts[i]);
        space.cycles =
            KM_TILE_POINTS * (12 + 2 * km_row_length(rows) * (8 + column_cycles(metric)));
    } else if (rows->starts) {
        index_columns(context, &space);
    }
    return space;
}

void km_space_free(km_space *space) {
    km_free(space->column_starts);
    km_free(space->column_rows);
    km_free(space->column_values);
    km_free(space->totals);
}

static int open_tile(km_context *context, km_tile *tile, const km_space *space,
                     const km_space *others, int width) {
    const int64_t columns = space->metric == KM_GIVEN ? 0 : space->rows.columns;
    KM_ASSERT(others->metric == space->metric && !others->rows.starts == !space->rows.starts);
    const int64_t cells = (int64_t)space->block * width;
    const int64_t panel = space->rows.starts ? 0 : columns * width;
    const int64_t scratch = !space->rows.starts ? km_distance_scratch(columns)
                            : merges_rows(space->metric)
                                ? 2 * (space->longest + others->longest)
                                : space->block * (int64_t)(sizeof(overlap) / sizeof(double));
    double *memory = km_allocate(context, cells + panel + scratch, sizeof *memory);
    if (!memory) return 0;
    *tile = (km_tile){context->kernels,
                      space,
                      others,
                      .width = width,
                      .distances = memory,
                      .panel = memory + cells,
                      .scratch = memory + cells + panel};
    return 1;
}

int km_tile_open(km_context *context, km_tile *tile, const km_space *space,
                 const km_space *others) {
    return open_tile(context, tile, space, others, KM_TILE_POINTS);
}

int km_tile_open_wide(km_context *context, km_tile *tile, const km_space *space,
                      const km_space *others) {
    const km_metric metric = space->metric;
    const int is_wide = !space->rows.starts && space->rows.columns >= WIDE_COLUMNS &&
                        (metric == KM_EUCLIDEAN || metric == KM_SQUARED || metric == KM_COSINE);
    return open_tile(context, tile, space, others, is_wide ? KM_WIDE_POINTS : KM_TILE_POINTS);
}

void km_tile_close(km_tile *tile) { km_free(tile->distances); }

KM_INLINE void transpose_points(km_element type, const km_rows *rows, const int64_t *points,
                                double *restrict panel) {
    const char *values[KM_TILE_POINTS];
    for (int c = 0; c < KM_TILE_POINTS; c++)
        values[c] = km_row_at(rows->type, rows, points[c]).values;
    for (int64_t j = 0, columns = rows->columns; j < columns; j++) {
        for (int c = 0; c < KM_TILE_POINTS; c++)
            panel[j * KM_TILE_POINTS + c] = km_load(type, values[c], j);
    }
}

void km_tile_set_points(km_tile *tile, const int64_t *list, int64_t first, int count) {
    const km_rows *others = &tile->others->rows;
    KM_ASSERT(0 < count && count <= tile->width);
    const int lanes = (int)km_round_up(count, KM_TILE_POINTS);
    tile->count = count;
    for (int lane = 0; lane < lanes; lane++) {
        const int64_t at = first + KM_MIN(lane, count - 1);
        tile->points[lane] = list ? list[at] : at;
    }
    if (others->starts || tile->space->metric == KM_GIVEN) return;
    KM_ASSERT(!km_is_narrow(others->type));
    for (int lane = 0; lane < lanes; lane += KM_TILE_POINTS) {
        double *panel = tile->panel + lane * others->columns;
        if (others->type == KM_F64) {
            transpose_points(KM_F64, others, tile->points + lane, panel);
        } else {
            transpose_points(KM_F32, others, tile->points + lane, panel);
        }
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
    const km_space *space = tile->space;
    if (has_own_formula(space->metric)) {
        tile->kernels->metric_strip(space->metric, space->parameter, &space->rows, first, count,
                                    tile->panel, tile->scratch, tile->distances);
        return;
    }
    const km_output out = {KM_F64, tile->distances, tile->width};
    tile->kernels->distance_block(space->metric, &space->rows, first, count, tile->panel, NULL,
                                  km_round_up(tile->count, KM_TILE_POINTS), tile->scratch, &out);
}

/* Lays out the values of a sparse row and a point in the columns that either fills, and applies
 * the dense formula to those. */
static double merged_distance(const km_tile *tile, int64_t row, int64_t point) {
    const km_rows *rows = &tile->space->rows, *others = &tile->others->rows;
    double *ours = tile->scratch, *theirs = ours + tile->space->longest + tile->others->longest;
    int64_t at = rows->starts[row], other = others->starts[point], columns = 0;
    for (const int64_t end = rows->starts[row + 1], other_end = others->starts[point + 1];
         at < end || other < other_end; columns++) {
        const int64_t a = at < end ? rows->indices[at] : INT64_MAX;
        const int64_t b = other < other_end ? others->indices[other] : INT64_MAX;
        ours[columns] = a <= b ? km_value(rows, rows->values, at++) : 0;
        theirs[columns] = b <= a ? km_value(others, others->values, other++) : 0;
    }
    double distance;
    km_metric_lanes(1, tile->space->metric, tile->space->parameter, ours, theirs, columns,
                    &distance);
    return distance;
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
    double *out = tile->distances + lane;
    if (merges_rows(metric)) {
        for (int32_t i = 0; i < count; i++)
            out[i * KM_TILE_POINTS] = merged_distance(tile, first + i, point);
        return;
    }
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
        double sum = overlaps[i].differences + rest;
        if (metric == KM_JACCARD) { /* The terms count columns: `rest` those of one row alone. */
            sum = rest / KM_MAX(sum, 1);
        } else if (metric == KM_CORRELATION) {
            const double gap = space->offsets[first + i] - tile->others->offsets[point];
            sum = KM_MAX(sum - gap * gap, 0) / 2;
        }
        out[i * KM_TILE_POINTS] = metric == KM_EUCLIDEAN ? sqrt(sum)
                                  : metric == KM_COSINE  ? sum / 2
                                                         : sum;
    }
}

static void mark_zero_rows(const km_tile *tile, int64_t first, int32_t count) {
    const uint8_t *rows = tile->space->is_zero, *points = tile->others->is_zero;
    for (int lane = 0; (rows || points) && lane < tile->count; lane++) {
        const int always = points && points[tile->points[lane]];
        for (int32_t i = 0; i < count; i++) {
            if (always || (rows && rows[first + i])) tile->distances[i * tile->width + lane] = 1;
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
