/* Weighted sampling with replacement, by inverse CDF, in two forms.
 *
 * Stratified sampling splits the total weight into `count` equal strata, draws one point in each,
 * and binary-searches the cumulative weights. Mini-batch and bisecting k-means use it.
 *
 * D^2 sampling (Arthur and Vassilvitskii 2007) draws a row in proportion to its D^2 weight: its
 * weight times its squared distance from the nearest seed. k-means++ uses it. D^2 weights are
 * scaled by 2^exponent and truncated to integers, so their sums are exact, and a draw does not
 * depend on how the rows are split into parts. A draw first picks a part by the parts' sums, and
 * then scans that part. The parts are blocks in a km_d2_table, and chunks for rows not in memory.
 */
#ifndef KM_WEIGHTED_SAMPLING_H
#define KM_WEIGHTED_SAMPLING_H

#include "core/context.h"

/* points [count], out: one in each of `count` equal strata of [0, length), which spreads the draws
 * more evenly than independent ones. */
void km_stratified_points(uint64_t rng_key, double length, int64_t count, double *points);

/* ends [rows]: the cumulative weights. found [count], out: the first row that ends beyond each
 * point, so never one of zero weight. */
void km_inverse_cdf(const double *ends, int64_t rows, const double *points, int64_t count,
                    int64_t *found);

/* The importance of a row to a clustering: its share of the weight, times the sum of `rate` times
 * its squared distance and of its cluster's rate. The importances add up to about 2 at most. */
typedef struct {
    const int32_t *labels;       /* [rows] */
    const double *sq_dists;      /* [rows] */
    const double *weights;       /* [rows], or NULL */
    const double *cluster_rates; /* [clusters] */
    double total_weight, rate;
} km_importance;

/* ends [rows + 1], out: 0, and the cumulative importances. Each importance is rounded to a fixed
 * point at which their sums are exact, so a draw does not depend on how the rows are split. */
void km_importance_ends(const km_importance *importance, int64_t rows, double *ends);

/* The exponent is chosen anew when the total D^2 weight has fallen by this factor, since the
 * integers have then lost precision. */
enum { KM_D2_WEIGHT_FALL = 1024 };

typedef struct {
    const double *sq_dists; /* [rows], borrowed */
    const double *weights;  /* [rows], each at most 1, or NULL; borrowed */
    int exponent;
    double factors[2]; /* their product is 2^exponent, which one double may not hold */
} km_d2_weights;

km_d2_weights km_d2_weights_new(const double *sq_dists, const double *weights, int exponent);

/* The D^2 weight that the row would have at this squared distance. */
KM_INLINE uint64_t km_d2_weight(const km_d2_weights *d2, int64_t row, double sq_dist) {
    if (d2->weights) sq_dist *= d2->weights[row];
    const double scaled = sq_dist * d2->factors[0] * d2->factors[1];
    KM_ASSERT(0 <= scaled && scaled < 0x1p63);
    return (uint64_t)(int64_t)scaled;
}

/* The exponent at which the total of so many rows fits in 62 bits. `largest` is the greatest
 * product of a weight and a squared distance. */
int km_d2_exponent(int64_t rows, double largest);

/* The total of the part that has the rows from `first` up to `end`. */
uint64_t km_d2_sum(const km_d2_weights *d2, int64_t first, int64_t end);

/* Returns the part in which draw number `draw` falls, and sets its offset within that part's sum.
 * The parts' sums must add up to `total`, which must not be zero. */
int64_t km_d2_pick_part(const uint64_t *sums, uint64_t total, uint64_t rng_key, int64_t draw,
                        uint64_t *offset);

/* The row at this offset within a part. */
int64_t km_d2_pick_row(const km_d2_weights *d2, int64_t first, int64_t end, uint64_t offset);

/* The sums of the blocks of rows in memory. Whoever lowers a row's squared distance subtracts the
 * change from its block's sum, and then updates the table. */
typedef struct {
    int64_t rows, block_rows, blocks;
    uint64_t *sums; /* [blocks]; the owner frees it */
    uint64_t total, total_at_rescale;
} km_d2_table;

km_d2_table km_d2_table_new(km_context *context, int64_t rows, int64_t block_rows);

/* Finds the total. If it has fallen far, or `rescale` is set, as it must be at first, this gives
 * `d2` a new exponent and sums the blocks again. */
void km_d2_table_update(km_context *context, km_d2_table *table, km_d2_weights *d2, int rescale);

/* rows [count], out: the first draws of the RNG key. The total must not be zero. */
void km_d2_table_draw(const km_d2_table *table, const km_d2_weights *d2, uint64_t rng_key,
                      int64_t count, int64_t *rows);

#endif
