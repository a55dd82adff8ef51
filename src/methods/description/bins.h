/* Counts of one column's rows in bins, from which `describe` scores and draws the column.
 *
 * A column of numbers is sorted once. Its ranks, and every search of best_range.h, use that order.
 */
#ifndef KM_BINS_H
#define KM_BINS_H

#include "core/context.h"

typedef struct {
    const double *values; /* [count], with NaN for a blank */
    const int32_t *order; /* [count]: the rows by ascending value, and then the blank ones */
    int64_t count;
} km_ordered_column;

/* A sample of a table. Group 0 is the rows in no cluster, and group c + 1 is cluster c. */
typedef struct {
    const int32_t *groups; /* [rows] */
    const double *sizes;   /* [n_groups]: the rows of each group in the whole table */
    int64_t rows, n_groups;
} km_grouped_sample;

/* A value's rank is the share of the filled rows below it, plus half the share that equals it.
 * `bins` [rows] gets 0 for a blank, and else 1 to `n_bins` by equal steps of rank. `costs` [rows]
 * gets the distance from the group's mean rank, or for a blank the share of it that is filled. */
void km_rank_bins(km_context *context, km_ordered_column column, km_grouped_sample sample,
                  int n_bins, int32_t *bins, float *costs);

/* Estimates the share of the table's rows in each bin: in each group and outside it, both
 * [n_groups][n_bins], and `overall` [n_bins]. `own` and `overall` start as zeros. */
void km_bin_shares(km_grouped_sample sample, const int32_t *bins, int64_t n_bins, double *own,
                   double *others, double *overall);

/* Kuiper's statistic of two lists of shares [n_bins]: the range of their cumulative difference. */
double km_kuiper(const double *own, const double *others, int64_t n_bins);

/* Fills `shares` [n_bins], which start as zeros, for bins of one width from `low` on. The bins at
 * the ends take the values beyond them. No value is NaN. */
void km_histogram(const double *values, int64_t count, double low, double width, int64_t n_bins,
                  double *shares);

#endif
