/* The update step of k-means with momentum: Nesterov's method (1983), over-relaxed.
 *
 * Lloyd's update is a gradient step, scaled for each center by the weight of its cluster. This one
 * goes a little further, and adds a share of the earlier steps. The same pass over the totals
 * measures what the loop in kmcore/_lloyd/_momentum.py needs to decide when to stop. */
#ifndef KM_MOMENTUM_H
#define KM_MOMENTUM_H

#include "kmeans/cluster_sums.h"

/* The arguments and results of km_momentum_step. Lloyd's update of a center is called its target.
 *
 * For fixed labels and any centers, the inertia is the rows' scatter about `origin`, less
 * `between`, plus the clusters' weights times the squared distances from means to centers. That
 * last term is `residual` at the targets, and `residual + gain` at `centers`. */
typedef struct {
    int round_to_float, unit_length;
    double relaxation, momentum;
    const double *centers; /* [clusters][columns] */
    const double *origin;  /* [columns]: the mean of all rows */
    double *velocity;      /* [clusters][columns], in and out */
    double *next;          /* [clusters][columns], out: rounded and scaled as targets are */
    double shift;          /* out: the sum of the squared moves to `next` */
    double between, residual, gain; /* out */
} km_momentum;

void km_momentum_step(km_context *context, const km_accumulator_format *format,
                      const int64_t *records, int64_t clusters, km_momentum *step);

#endif
