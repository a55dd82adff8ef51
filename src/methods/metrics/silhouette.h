/* The mean distances that a silhouette (Rousseeuw 1987) compares, for kmcore/metrics/. Each
 * distance is computed once, and none is kept. */
#ifndef KM_SILHOUETTE_H
#define KM_SILHOUETTE_H

#include "matrix/pairwise.h"

/* labels [rows], ascending; sizes [clusters]. within [rows], out: each row's mean distance to the
 * others of its cluster, or 0; between [rows], out: the least to the rows of another cluster. */
void km_mean_distances(km_context *context, const km_space *space, const int32_t *labels,
                       const int64_t *sizes, double *within, double *between);

#endif
