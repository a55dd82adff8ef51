/* Divisive analysis (DIANA; Kaufman and Rousseeuw 1990, chapter 6), for DivisiveClustering. A
 * cluster is split by moving rows one at a time to a "splinter group", which its most remote row
 * starts. */
#ifndef KM_DIANA_H
#define KM_DIANA_H

#include "core/context.h"

/* Splits until every row stands alone. Ties go to the lowest row.
 * matrix [count][count], whose diagonal is ignored.
 * out, each split before that of its parent: pairs [count - 1][2], a row from either side, and
 * diameters [count - 1]. */
void km_diana(km_context *context, const double *matrix, int64_t count, int64_t *pairs,
              double *diameters);

#endif
