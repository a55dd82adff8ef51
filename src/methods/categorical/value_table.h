/* A table of categories in which the values of all columns are numbered in one sequence, and the
 * passes over it.
 *
 * CACTUS and STIRR both count the rows that hold each pair of values. The other passes are the
 * update and the row scores of STIRR (Gibson, Kleinberg and Raghavan 1998), in which a basin is
 * a vector with a weight for each value. kmcore/categorical/_values.py builds the table. */
#ifndef KM_VALUE_TABLE_H
#define KM_VALUE_TABLE_H

#include "core/context.h"

/* No value occurs in two columns. */
typedef struct {
    const int32_t *cells;  /* [rows][columns], each below `values` */
    const double *weights; /* [rows], or NULL for ones */
    int64_t rows, columns, values;
} km_value_rows;

typedef enum { KM_COMBINE_SUM, KM_COMBINE_PRODUCT, KM_COMBINE_NORM, KM_COMBINE_MAX } km_combiner;

/* counts [values][values], in and out: gains the weight of the rows that hold u and, in a later
 * column, v, at [u][v]. */
void km_count_value_pairs(km_context *context, const km_value_rows *table, double *counts);

/* basins [values][width]; images [values][width], out: for each value the weighted sum, over its
 * rows, of the combination of the row's other values. The p-norm keeps signs through its powers
 * and its root, and the maximum is the entry furthest from zero. */
void km_combine_values(km_context *context, const km_value_rows *table, km_combiner combiner,
                       double p, const double *basins, int64_t width, double *images);

/* basins [values][width]; sums [rows][width], in and out: gains the entries of each row's values.
 */
void km_sum_values(km_context *context, const km_value_rows *table, const double *basins,
                   int64_t width, double *sums);

#endif
