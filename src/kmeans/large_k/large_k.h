/* Training for many clusters, on a quantized copy of dense rows: a two-level initialization
 * (two_level.h), and then online passes over all rows (online_passes.h). It returns labels, from
 * which kmcore._lloyd._large_k takes the exact means.
 *
 * The result is approximate, but is the same on every CPU and for any number of threads. */
#ifndef KM_LARGE_K_H
#define KM_LARGE_K_H

#include "kmeans/large_k/online_passes.h"

/* Fills labels [rows->count], with -1 for the rows of no weight. `weights` may be NULL, and are at
 * most 1. With `on_sphere` the rows have unit length, and so do the centers that they are compared
 * with. Returns 0, with the labels undefined, if these rows cannot be trained on in this way. */
int km_train_large_k(km_context *context, const km_rows *rows, const double *weights, int on_sphere,
                     km_training training, int32_t *labels);

#endif
