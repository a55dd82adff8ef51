/* The cells of a grid over dense rows, as STING keeps them (Wang, Yang and Muntz 1997).
 *
 * This finds each row's cell, numbers the occupied cells in a hash table with linear probing,
 * adds up their statistics, and groups them into connected regions or density peaks. A cell's
 * place is its interval on each axis. STING and CLIQUE, in kmcore/grid, both use it. Every array
 * belongs to the caller. */
#ifndef KM_STING_H
#define KM_STING_H

#include "matrix/matrix.h"

/* Places are cut off at this distance from 0, below which a double holds them with room to spare.
 */
#define KM_FARTHEST_PLACE ((int64_t)1 << 48)

/* Each axis cuts [low, high] into equal intervals, numbered from 0, and goes on at that width. */
typedef struct {
    int64_t axes, intervals;
    const int64_t *columns; /* [axes] */
    const double *lows, *highs;
} km_mesh;

/* A hash table that numbers cells as they first appear. */
typedef struct {
    int64_t axes, count;
    int64_t *places; /* [capacity, axes], of which `count` are in use */
    int32_t *slots;  /* [mask + 1], a power of two above the capacity: a cell's number, or -1 */
    uint64_t mask;
} km_cell_table;

/* Returns an empty table in the caller's arrays, whose slots it clears. */
km_cell_table km_cell_table_new(int64_t axes, int64_t *places, int32_t *slots, int64_t n_slots);

/* Lowers lows [columns] and raises highs [columns] to take in the rows. */
void km_widen_ranges(const km_rows *rows, double *lows, double *highs);

/* places [rows, axes]. An interval holds its lower edge, and the one that ends at `high` both. */
void km_locate(km_context *context, const km_rows *rows, const km_mesh *mesh, int64_t *places);

/* places [count, axes]; out [count]: their numbers. The table must have room for all of them. */
void km_add_cells(km_cell_table *table, const int64_t *places, int64_t count, int32_t *out);
/* The same without adding: -1 for a cell that is absent. */
void km_find_cells(km_context *context, const km_cell_table *table, const int64_t *places,
                   int64_t count, int32_t *out);

/* A summary is a weight and then [4, columns]: means, variances, minima, maxima. All zeros is the
 * empty one. These add rows, or other summaries, to summaries[cells[i]] in order, so the bits do
 * not depend on how the rows are split into calls. Weights are positive, or NULL for ones. */
void km_summarize_rows(const km_rows *rows, const double *weights, const int32_t *cells,
                       double *summaries);
void km_merge_summaries(const double *parts, int64_t count, int64_t columns, const int32_t *cells,
                        double *summaries);

/* Connects the cells that differ by one of steps [n_steps, axes]. out [table->count]: each
 * cell's region, numbered by its first cell. */
void km_connect_cells(km_context *context, const km_cell_table *table, const int64_t *steps,
                      int64_t n_steps, int32_t *out);

/* Climbs to the peaks of a density on a full grid, and merges those with no clear dip between them
 * (ToMATo: Chazal, Guibas, Oudot and Skraba 2013). A peak of height p stays apart from a higher
 * one that it meets at height s if s < ratio * p and (p - s)^2 > noise * (p + s). */
typedef struct {
    int64_t n_cells, n_order, n_offsets, n_near;
    const double *density;  /* [n_cells] */
    const int32_t *order;   /* [n_order]: the cells of positive density, the densest first */
    const int64_t *offsets; /* [n_offsets]: to the neighbors. Those after the first n_near are
                               tried only by a cell that would otherwise be a peak. */
    double ratio, noise;
} km_peak_search;

/* out [n_cells]: the peak of each cell, or -1 for one that is not in the order. */
void km_merge_peaks(km_context *context, const km_peak_search *search, int32_t *out);

#endif
