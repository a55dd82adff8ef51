/* The update step of mini-batch k-means (Sculley 2010): each center is the running mean of the rows
 * that it has been given. kmcore.MiniBatchKMeans calls it once for each batch. */
#ifndef KM_MINIBATCH_UPDATE_H
#define KM_MINIBATCH_UPDATE_H

#include "matrix/distances.h"

/* The arrays belong to the caller, and are updated in place. */
typedef struct {
    int64_t count;
    double *centers; /* [count][columns] */
    double *weights; /* [count]: the total weight of the rows that each center has been given */
    double *lengths; /* [count] under the cosine, where mean = center * length; otherwise NULL */
    int round_to_float;
    double cost;  /* out: the weighted sum of `sq_dists` */
    double shift; /* out: the sum of the centers' squared moves */
} km_running_means;

/* Adds each row to the mean of center labels[row]. weights [rows] or NULL; sq_dists [rows], out:
 * each row's squared distance from its center before that. */
void km_running_means_add(km_context *context, km_running_means *means, const km_rows *rows,
                          const double *weights, const int32_t *labels, double *sq_dists);

#endif
