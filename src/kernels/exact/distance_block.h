/* Exact distances from a block of rows to a block of points, tiled as a matrix product is.
 * `transform` (matrix/distance_matrix.c) and the methods that compare rows with rows
 * (matrix/pairwise.c) compute theirs here.
 *
 * The points lie in exact panels, [columns][8] in float64, with one point in each lane. A result
 * has the bits of the reference formula (reference.h, matrix/distances.h), whose eight partial sums
 * become eight vectors. Lanes never mix, so a result does not depend on the other rows, the other
 * points or the instruction set. */
#ifndef KM_KERNEL_DISTANCE_BLOCK_H
#define KM_KERNEL_DISTANCE_BLOCK_H

#include "kernels/exact/exact_sums.h"
#include "kernels/isa/vector.h"

/* The shapes of the tiles, in rows and panels, which keep their sums in registers. */
enum {
    BLOCK_ROWS = KM_DISTANCE_ROWS,
    EXACT_ROWS = LANES == 16 ? 4 : 2,
    EXACT_PANELS = LANES == 16 ? 2 : 1,
    FUSED_PANELS = LANES == 16 ? 4 : 1
};

/* Fused sums repay their check from so many columns on, and up to so many it seldom fails. */
enum { FEWEST_FUSED_COLUMNS = 24, MOST_FUSED_COLUMNS = 1 << 16 };

KM_INLINE vd finish_distance(km_metric metric, vd sum) {
    return metric == KM_EUCLIDEAN ? vd_sqrt(sum)
           : metric == KM_COSINE  ? vd_mul(sum, vd_set(0.5))
                                  : sum;
}

/* Stores the first `count` lanes, or all if that is more than eight, from out[row][point] on. */
KM_INLINE void store_distances(const km_output *out, int64_t row, int64_t point, int64_t count,
                               vd distances) {
    const int64_t at = row * out->step + point;
    if (count < 8) {
        double lanes[8];
        vd_store(lanes, distances);
        KM_UNROLL for (int c = 0; c < 7; c++) {
            if (c < count) km_store(out->type, lanes + c, 1, 1, out->values, at + c);
        }
    } else if (out->type == KM_F64) {
        vd_store((double *)out->values + at, distances);
    } else {
        vd_store_floats((float *)out->values + at, distances);
    }
}

/* Dense rows. */

/* BLOCK_ROWS rows in float64, of which `count` are wanted, from row `first` of the output on. */
typedef struct {
    const double *of[BLOCK_ROWS];
    int64_t columns;
    int32_t first, count;
} tile_rows;

typedef struct {
    vd of[EXACT_ROWS][EXACT_PANELS];
} tile_sums;

#define FOR_TILE(rows, panels) \
    KM_UNROLL for (int r = 0; r < (rows); r++) KM_UNROLL for (int p = 0; p < (panels); p++)

/* x * 1 - c rounds as x - c does. On x86, half of the rows subtract so, on the multipliers, since
 * the adders have the most to do. */
KM_INLINE vd term_of(int absolute, int row, double value, const double *points) {
    const vd x = vd_set(value), c = vd_load(points);
    const vd difference = LANES >= 8 && row % 2 ? vd_fused_msub(x, vd_set(1), c) : vd_sub(x, c);
    return absolute ? vd_abs(difference) : vd_mul(difference, difference);
}

KM_INLINE tile_sums add_sums(int width, tile_sums a, tile_sums b) {
    FOR_TILE(EXACT_ROWS, width) a.of[r][p] = vd_add(a.of[r][p], b.of[r][p]);
    return a;
}

/* One of the formula's eight partial sums. `is_full` says that each of them has a column. */
KM_INLINE tile_sums lane_sums(int absolute, int is_full, int width, const double *const *rows,
                              int64_t columns, const double *panels, int lane) {
#define TERM(j) term_of(absolute, r, rows[r][j], panels + 8 * (p * columns + (j)))
    tile_sums sums;
    FOR_TILE(EXACT_ROWS, EXACT_PANELS) {
        sums.of[r][p] = p < width && (is_full || lane < columns) ? TERM(lane) : vd_set(0);
    }
    for (int64_t j = lane + KM_EXACT_LANES; is_full && j < columns; j += KM_EXACT_LANES) {
        FOR_TILE(EXACT_ROWS, width) sums.of[r][p] = vd_add(sums.of[r][p], TERM(j));
    }
    return sums;
#undef TERM
}

/* The reference formula for `width` panels from `point` on; if `absolute`, with magnitudes in place
 * of squares. The partial sums come in the order of its tree, so that few are alive at once. */
KM_INLINE void exact_tile(int absolute, int is_full, int width, km_metric metric,
                          const tile_rows *rows, const double *panels, int64_t point,
                          int64_t points, const km_output *out) {
#define LANE(lane) lane_sums(absolute, is_full, width, rows->of + i, rows->columns, panels, lane)
#define PAIR(lane) add_sums(width, LANE(lane), LANE(lane + 4))
    panels += point * rows->columns;
    for (int i = 0; i < rows->count; i += EXACT_ROWS) {
        const tile_sums even = add_sums(width, PAIR(0), PAIR(2)),
                        all = add_sums(width, even, add_sums(width, PAIR(1), PAIR(3)));
        FOR_TILE(EXACT_ROWS, width) {
            if (i + r >= rows->count) continue;
            store_distances(out, rows->first + i + r, point + 8 * p, points - point - 8 * p,
                            finish_distance(metric, all.of[r][p]));
        }
    }
#undef PAIR
#undef LANE
}

KM_INLINE void exact_tiles_of(int absolute, km_metric metric, const tile_rows *rows,
                              const double *panels, int64_t point, int64_t end, km_output out) {
    if (rows->columns < KM_EXACT_LANES) {
        for (; point < end; point += 8)
            exact_tile(absolute, 0, 1, metric, rows, panels, point, end, &out);
        return;
    }
    for (; !absolute && EXACT_PANELS > 1 && point + 8 * (EXACT_PANELS - 1) < end;
         point += 8 * EXACT_PANELS)
        exact_tile(absolute, 1, EXACT_PANELS, metric, rows, panels, point, end, &out);
    for (; point < end; point += 8)
        exact_tile(absolute, 1, 1, metric, rows, panels, point, end, &out);
}

KM_OUT_OF_LINE void exact_tiles(km_metric metric, const tile_rows *rows, const double *panels,
                                int64_t point, int64_t end, const km_output *out) {
    const tile_rows own = *rows;
    if (metric == KM_MANHATTAN) {
        exact_tiles_of(1, KM_MANHATTAN, &own, panels, point, end, *out);
    } else {
        exact_tiles_of(0, metric, &own, panels, point, end, *out);
    }
}

/* For a float32 output, a faster sum nearly always settles the result (Ziv's rounding test).
 *
 * This sum fuses each square into its addition, and takes the columns in their order. It has the
 * reference formula's differences, and no term is negative. So with u = 2^-53 and d columns it is
 * within (d + 1) u of the true sum of their squares, relatively, and the reference is within
 * (d / 8 + 4) u. The two roots and the products below add 3 u. If both ends of that interval round
 * to one float32, so does the reference. Sums so small that underflow matters round to zero in any
 * case. Returns 0 if a result is in doubt or infinite, and then the tile must be computed again. */
KM_INLINE int fused_tile(int width, km_metric metric, const tile_rows *rows, const double *panels,
                         int64_t point, int64_t points, const km_output *out) {
    const int64_t columns = rows->columns;
    vd sums[BLOCK_ROWS][FUSED_PANELS], doubts = vd_set(0);
    panels += point * columns;
    FOR_TILE(BLOCK_ROWS, width) sums[r][p] = vd_set(0);
    for (int64_t j = 0; j < columns; j++) {
        FOR_TILE(BLOCK_ROWS, width) {
            const vd difference =
                vd_sub(vd_set(rows->of[r][j]), vd_load(panels + 8 * (p * columns + j)));
            sums[r][p] = vd_madd(difference, difference, sums[r][p]);
        }
    }
    const double error = (double)(2 * columns + 16) * 0x1p-53;
    FOR_TILE(BLOCK_ROWS, width) {
        if (r >= rows->count) continue;
        const vd distances = finish_distance(metric, sums[r][p]);
        const vd low = vd_round_to_floats(vd_mul(distances, vd_set(1 - error)));
        const vd high = vd_round_to_floats(vd_mul(distances, vd_set(1 + error)));
        doubts = vd_add(doubts, vd_sub(high, low));
        store_distances(out, rows->first + r, point + 8 * p, points - point - 8 * p, distances);
    }
    return vd_sum(doubts) == 0;
}

KM_OUT_OF_LINE void fused_tiles(km_metric metric, const tile_rows *rows, const double *panels,
                                int64_t points, const km_output *out) {
    const km_output floats = {KM_F32, out->values, out->step};
    const tile_rows own = *rows;
    for (int64_t point = 0, end; point < points; point = end) {
        const int is_wide = FUSED_PANELS > 1 && point + 8 * (FUSED_PANELS - 1) < points;
        end = KM_MIN(points, point + 8 * (is_wide ? FUSED_PANELS : 1));
        if (!(is_wide ? fused_tile(FUSED_PANELS, metric, &own, panels, point, points, &floats)
                      : fused_tile(1, metric, &own, panels, point, points, &floats)))
            exact_tiles(metric, rows, panels, point, end, out);
    }
}

KM_INLINE void widen_row(km_element type, const km_rows *rows, int64_t row, double *out) {
    const km_row own = km_row_at(type, rows, row);
    const int64_t columns = rows->columns;
    int64_t j = 0;
    for (; j + 8 <= columns; j += 8) vd_store(out + j, load_columns(type, own, j));
    if (j < columns) vd_store(out + j, load_last_columns(type, own, j, (int)(columns - j)));
}

/* The tile of the rows from `first + i` on, of `count` in all. */
KM_INLINE tile_rows read_tile(const km_rows *rows, int64_t first, int32_t i, int32_t count,
                              double *scratch) {
    tile_rows tile = {.columns = rows->columns, .first = i, .count = KM_MIN(BLOCK_ROWS, count - i)};
    KM_UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
        if (r >= tile.count) {
            tile.of[r] = tile.of[0];
        } else if (rows->type == KM_F64) {
            tile.of[r] = (const double *)km_row_at(KM_F64, rows, first + i + r).values;
        } else {
            double *wide = scratch + r * km_round_up(rows->columns, 8);
            KM_FOR_FLOAT32(rows->type, widen_row, rows, first + i + r, wide);
            tile.of[r] = wide;
        }
    }
    return tile;
}

/* Many rows against one full panel. A call of exact_tiles would serve one tile, and in few columns
 * its set-up costs half as much as the tile. */
KM_INLINE void one_panel_of(int is_full, km_metric metric, km_rows rows, int64_t first,
                            int32_t count, const double *panel, double *scratch, km_output out) {
    for (int32_t i = 0; i < count; i += BLOCK_ROWS) {
        const tile_rows tile = read_tile(&rows, first, i, count, scratch);
        exact_tile(0, is_full, 1, metric, &tile, panel, 0, 8, &out);
    }
}

KM_OUT_OF_LINE void one_panel(km_metric metric, const km_rows *rows, int64_t first, int32_t count,
                              const double *panel, double *scratch, const km_output *out) {
    const km_output doubles = {KM_F64, out->values, out->step};
    if (rows->columns < KM_EXACT_LANES) {
        one_panel_of(0, metric, *rows, first, count, panel, scratch, doubles);
    } else {
        one_panel_of(1, metric, *rows, first, count, panel, scratch, doubles);
    }
}

/* One row against many panels. The constant count lets the compiler drop the tile's other rows. */
KM_OUT_OF_LINE void one_row(km_metric metric, const km_rows *rows, int64_t row,
                            const double *panels, int64_t points, double *scratch,
                            const km_output *out) {
    const tile_rows tile = read_tile(rows, row, 0, 1, scratch);
    exact_tiles_of(0, metric, &tile, panels, 0, points, (km_output){KM_F64, out->values, 0});
}

static void dense_block(km_metric metric, const km_rows *rows, int64_t first, int32_t count,
                        const double *panels, int64_t points, double *scratch,
                        const km_output *out) {
    if (out->type == KM_F64 && metric != KM_MANHATTAN && (count == 1 || points == 8)) {
        if (count == 1) one_row(metric, rows, first, panels, points, scratch, out);
        else one_panel(metric, rows, first, count, panels, scratch, out);
        return;
    }
    const int fuses = out->type == KM_F32 && metric != KM_MANHATTAN &&
                      FEWEST_FUSED_COLUMNS <= rows->columns && rows->columns <= MOST_FUSED_COLUMNS;
    for (int32_t i = 0; i < count; i += BLOCK_ROWS) {
        const tile_rows tile = read_tile(rows, first, i, count, scratch);
        if (fuses) {
            fused_tiles(metric, &tile, panels, points, out);
        } else {
            exact_tiles(metric, &tile, panels, 0, points, out);
        }
    }
}

/* Sparse rows. */

/* km_add_lanes for each lane. */
KM_INLINE vd add_tree(const vd s[KM_EXACT_LANES]) {
    return vd_add(vd_add(vd_add(s[0], s[4]), vd_add(s[2], s[6])),
                  vd_add(vd_add(s[1], s[5]), vd_add(s[3], s[7])));
}

/* The squared length of values [columns]. */
static void sq_norm(const double *values, int64_t columns, km_sq_norm *out) {
    vd high = vd_set(0), low = high;
    for (int64_t j = 0; j < columns; j += 8) {
        const vd part =
            j + 8 <= columns ? vd_load(values + j) : vd_load_part(values + j, (int)(columns - j));
        add_exactly(vd_mul(part, part), &high, &low);
    }
    vd_store(out->high, high), vd_store(out->low, low);
}

/* A panel's columns are prefetched so many stored values ahead. */
enum { SPARSE_AHEAD = 24 };

KM_INLINE void sparse_panel(km_element type, km_metric metric, const km_rows *rows, int64_t first,
                            int32_t count, const double *panel, const km_sq_norm *norms,
                            int64_t point, int64_t points, km_output out) {
    const km_rows own = *rows;
    const int64_t last = own.starts[first + count] - 1;
    double all_high[KM_EXACT_LANES][8], all_low[KM_EXACT_LANES][8];
    for (int c = 0; c < 8; c++) {
        const km_sq_norm *norm = norms + KM_MIN(point + c, points - 1);
        for (int lane = 0; lane < KM_EXACT_LANES; lane++)
            all_high[lane][c] = norm->high[lane], all_low[lane][c] = norm->low[lane];
    }
    for (int32_t i = 0; i < count; i++) {
        vd sums[KM_EXACT_LANES], high[KM_EXACT_LANES], low[KM_EXACT_LANES];
        KM_UNROLL for (int lane = 0; lane < KM_EXACT_LANES; lane++) {
            sums[lane] = high[lane] = low[lane] = vd_set(0);
        }
        for (int64_t at = own.starts[first + i], end = own.starts[first + i + 1]; at < end; at++) {
            KM_PREFETCH(panel + 8 * (int64_t)own.indices[KM_MIN(at + SPARSE_AHEAD, last)]);
            const double value = km_load(type, own.values, at);
            if (value == 0) continue;
            const int64_t column = own.indices[at], lane = column & (KM_EXACT_LANES - 1);
            const vd entries = vd_load(panel + 8 * column);
            sums[lane] = vd_add(sums[lane], term_of(0, 1, value, panel + 8 * column));
            add_exactly(vd_mul(entries, entries), high + lane, low + lane);
        }
        /* The formula's rest is negated here, so that a minimum clips it. */
        KM_UNROLL for (int lane = 0; lane < KM_EXACT_LANES; lane++) {
            high[lane] = vd_add(vd_sub(high[lane], vd_load(all_high[lane])),
                                vd_sub(low[lane], vd_load(all_low[lane])));
        }
        const vd sum = vd_sub(add_tree(sums), vd_min(add_tree(high), vd_set(0)));
        store_distances(&out, i, point, points - point, finish_distance(metric, sum));
    }
}

/* out[i][c] = the distance from row first + i to point c, for `count` rows and `points` points.
 * For the cosine, both have unit length. Sparse rows cannot take the Manhattan metric.
 *
 * panels [points / 8][columns][8], with finite values in any spare lanes. Sparse rows need norms
 * [points]. Dense rows that are not float64 need scratch [km_distance_scratch(columns)]. */
static void distance_block(km_metric metric, const km_rows *rows, int64_t first, int32_t count,
                           const double *panels, const km_sq_norm *norms, int64_t points,
                           double *scratch, const km_output *out) {
    KM_ASSERT(metric != KM_GIVEN && !km_is_narrow(out->type));
    KM_ASSERT(!rows->starts || (norms && metric != KM_MANHATTAN));
    if (!rows->starts) {
        dense_block(metric, rows, first, count, panels, points, scratch, out);
        return;
    }
    for (int64_t point = 0; point < points; point += 8) {
        const double *panel = panels + point * rows->columns;
        if (rows->type == KM_F64) {
            sparse_panel(KM_F64, metric, rows, first, count, panel, norms, point, points, *out);
        } else {
            sparse_panel(KM_F32, metric, rows, first, count, panel, norms, point, points, *out);
        }
    }
}

#endif
