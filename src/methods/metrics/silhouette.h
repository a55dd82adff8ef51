/* The mean distances that a silhouette (Rousseeuw 1987) compares, for kmcore/metrics/. No
 * distance is kept. */
#ifndef KM_SILHOUETTE_H
#define KM_SILHOUETTE_H

#include "matrix/pairwise.h"

/* labels [rows], ascending; sizes [clusters]. within [rows], out: each row's mean distance to the
 * others of its cluster, or 0; between [rows], out: the least to the rows of another cluster. */
void km_mean_distances(km_context *context, const km_space *space, const int32_t *labels,
                       const int64_t *sizes, double *within, double *between);

/* Partitions of the same weighted rows. Their clusters are numbered through, and none is empty. */
typedef struct {
    int64_t count;
    const int64_t *starts;   /* [count + 1] the first cluster of each */
    const int32_t *clusters; /* [rows][count] */
    const double *weights;   /* [rows], positive */
    const double *sizes;     /* [all clusters] their weights */
} km_partitions;

/* The same means, weighted, for all partitions from one pass. within, between [count][rows] */
void km_mean_distances_of(km_context *context, const km_space *space, km_partitions partitions,
                          double *within, double *between);

#endif
