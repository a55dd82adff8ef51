/* Optimal k-means on one column, from its sorted distinct values.
 *
 * The method is branch and bound, from coarse bins to single values. Each level solves the problem
 * on its bins (penalty_search.h), proves of most bins that no optimal border lies in them, and
 * splits the rest. kmcore/_lloyd/_one_column.py uses it for the default fit of `KMeans`. */
#ifndef KM_ONE_COLUMN_H
#define KM_ONE_COLUMN_H

#include "core/context.h"

/* Writes the means of a partition of least SSE, in ascending order. The `count` values ascend
 * strictly, their weights are positive, and 1 <= clusters <= count. centers [clusters], out. */
void km_optimal_centers(km_context *context, const double *values, const double *weights,
                        int32_t count, int32_t clusters, double *centers);

#endif
