/* Label spreading (Zhou et al. 2004): solves (I - alpha S) F = Y by Polyak's heavy ball method,
 * for the normalized graph S of SemiSupervisedClustering's prototypes.
 *
 * Each column of F is a problem of its own, so a task runs all steps on a strip of columns. A node
 * adds its edges in their stored order, so no result depends on the threads. */
#ifndef KM_LABEL_SPREADING_H
#define KM_LABEL_SPREADING_H

#include "core/context.h"

typedef struct {
    int64_t nodes;
    const int64_t *starts;    /* [nodes + 1]: where each node's edges lie */
    const int32_t *neighbors; /* [edges] */
    const float *weights;     /* [edges] */
} km_spreading_graph;

/* From F[-1] = 0 and F[0] = sources, takes `steps` steps of
 * F[t + 1] = inertia F[t - 1] + sources + weights F[t].
 * `sources` and `masses` (out) are [nodes][columns]. */
void km_spread_labels(km_context *context, km_spreading_graph graph, const float *sources,
                      int64_t columns, float inertia, int steps, float *masses);

/* Node i has the share shares[i][r] in node nearest[i][r], and no node twice. overlaps[i][r] (out)
 * is the dot product of the shares of those two nodes. All three are [nodes][count]. */
void km_neighborhood_overlaps(km_context *context, const int32_t *nearest, const double *shares,
                              int64_t nodes, int64_t count, double *overlaps);

#endif
