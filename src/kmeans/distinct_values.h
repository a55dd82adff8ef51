/* The distinct values of a column in ascending order, each with the total weight of its rows.
 *
 * The sort is a stable distribution sort (bucket sort, falling back on MSD radix sort), which takes
 * linear time. kmcore/_lloyd/_one_column.py prepares the input of one_column.h with it. */
#ifndef KM_DISTINCT_VALUES_H
#define KM_DISTINCT_VALUES_H

#include "core/context.h"

/* Finite values, and their weights or NULL for ones. */
typedef struct {
    double *values, *weights;
} km_column;

/* Moves the distinct values of positive weight to the front of `column`, and returns their number.
 * The weights of equal values are added in the order given. `spare` is scratch of the same form.
 * totals [count], out: it may be `column.weights` or `spare.values`. */
int32_t km_distinct_values(km_context *context, km_column column, km_column spare, int32_t count,
                           double *totals);

#endif
