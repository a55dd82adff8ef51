/* Exact distances between rows under a metric, a tile at a time: a block of rows against up to
 * eight points, or 32 in a wide tile. K-medoids, the hierarchies, the silhouette and the radius
 * search get their distances here.
 *
 * A distance depends on its two rows alone: not on their order, their places in a tile, the threads
 * or the instruction set. Equal rows are at distance zero.
 *
 * Dense rows take the reference formula, with magnitudes in place of squares for Manhattan. Sparse
 * rows sum those terms over the columns that both fill, and add what each has elsewhere: its total
 * less its part in those columns. Both sums are compensated, so that a large column does not cancel
 * the small ones.
 *
 * The cosine distance is half the squared distance of rows at unit length, and 1 if either is all
 * zeros. Under KM_GIVEN the rows are precomputed distances, and a point is a column. Those are
 * clipped to the range from zero to the space's ceiling as they are read. KM_SQUARED is the
 * Euclidean distance without its root.
 *
 * KM_CORRELATION is the cosine of centered rows, for sparse rows, which centering would fill. They
 * are scaled so that they would have unit length once centered, and the part of the squared
 * distance that lies along the vector of ones is taken off: see `offsets`. Under KM_HAVERSINE, rows
 * are dense unit vectors in three columns. kernels/exact/metric_formulas.h has the other metrics.
 */
#ifndef KM_PAIRWISE_H
#define KM_PAIRWISE_H

#include "matrix/matrix.h"

enum { KM_TILE_POINTS = 8, KM_WIDE_POINTS = 32 };

/* A compensated sum; see km_add_exactly. */
typedef struct {
    double high, low;
} km_long_sum;

/* Rows under a metric. */
typedef struct {
    km_rows rows;
    km_metric metric;
    const uint8_t *is_zero; /* [rows] for the cosine if any row is all zeros, else NULL; borrowed */
    double ceiling;         /* under KM_GIVEN */
    double parameter; /* the power of KM_MINKOWSKI; for KM_HAMMING the columns, empty ones too */
    const double
        *offsets; /* [rows] under KM_CORRELATION, along the unit vector of ones; borrowed */

    int32_t block; /* the most rows in a tile */
    double cycles; /* roughly, from one row to a tile's points */

    /* Sparse rows again, by column and without zeros. Owned. */
    int64_t *column_starts; /* [columns + 1] */
    int64_t *column_rows;   /* ascending within a column */
    double *column_values;
    km_long_sum *totals; /* [rows] the sum of each row's squares or magnitudes */
    int64_t longest;     /* the most values that a row stores */
} km_space;

/* The caller sets `parameter` and `offsets` next. The space must be freed even if this fails. */
km_space km_space_new(km_context *context, const km_rows *rows, km_metric metric,
                      const uint8_t *is_zero, double ceiling);
void km_space_free(km_space *space);

/* One thread's workspace for tiles. The points are rows of `others`, which may be `space`
 * itself, and has its metric, columns and dense or sparse form. */
typedef struct {
    const km_kernels *kernels;
    const km_space *space, *others;
    int count, width; /* the points, and the most that the tile takes */
    int64_t points[KM_WIDE_POINTS];
    double *distances; /* [block][width]; owns the memory of the next two */
    double *panel;     /* dense: the points, [width / KM_TILE_POINTS][columns][KM_TILE_POINTS] */
    void *scratch;
} km_tile;

/* Returns 0, with the status set, if there is no memory. Otherwise the tile must be closed. */
int km_tile_open(km_context *context, km_tile *tile, const km_space *space, const km_space *others);
/* The same, but the width is KM_WIDE_POINTS where that is faster: for dense rows of many columns
 * under a sum of squares. Otherwise, and from km_tile_open, it is KM_TILE_POINTS. */
int km_tile_open_wide(km_context *context, km_tile *tile, const km_space *space,
                      const km_space *others);
void km_tile_close(km_tile *tile);

/* Selects `count` points, at most the tile's width: list[first] and on, or without a list the rows
 * from `first` on. */
void km_tile_set_points(km_tile *tile, const int64_t *list, int64_t first, int count);

/* Returns [count][width]: the distances from at most a block of rows to the points, valid
 * until the next call. Lanes past the last point are finite, up to a multiple of eight. */
const double *km_tile_fill(km_tile *tile, int64_t first, int32_t count);

/* Where the distance from row i to point j goes: values[i * row_step + j / 8 * tile_step + j % 8].
 * A plain matrix has a tile step of 8. */
typedef struct {
    double *values;
    int64_t row_step, tile_step;
} km_tiled_matrix;

/* The distances from every row to `count` points, listed as for km_tile_set_points from 0 on. */
void km_space_distances(km_context *context, const km_space *space, const km_space *others,
                        const int64_t *list, int64_t count, km_tiled_matrix out);

/* labels, distances [rows][wanted]: each row's nearest of those points, in order; of equally near
 * ones, the first. The lists are kept by insertion, so `wanted` should be small. */
void km_space_nearest(km_context *context, const km_space *space, const km_space *others,
                      const int64_t *list, int64_t count, int32_t wanted, int32_t *labels,
                      double *distances);

/* distances [count] between the two rows of pairs [count][2], which are best sorted by the first.
 */
void km_space_pairs(km_context *context, const km_space *space, const int64_t *pairs, int64_t count,
                    double *distances);

#endif
