/* Online k-means on quantized rows: Hartigan's method (Hartigan 1975) in mini-batches. The
 * two-level initialization runs it on each cell, and large_k.c on all rows.
 *
 * A pass takes the rows batch by batch. Each row of a batch goes to the cluster that lowers the
 * inertia most, and then the means are updated. That gains much more in a pass than Lloyd's
 * algorithm does, above all in many columns, where a row's own part in its mean holds it in place.
 *
 * Before a pass, each cluster that is empty or tiny gives up its rows, and starts again from one
 * row of a large cluster, which it then splits. */
#ifndef KM_ONLINE_PASSES_H
#define KM_ONLINE_PASSES_H

#include "kmeans/large_k/search.h"

typedef struct {
    int64_t clusters, passes;
    int is_even; /* whether to aim at clusters of even weight, or else at the least inertia */
    uint64_t rng_key;
} km_training;

/* Improves labels [rows->count] in place. A row may start at -1, in no cluster, but not all rows
 * may. Many clusters are searched by probing (search.h). If only seeds have labels, a warm-up on
 * part of the rows then turns them into means first. */
void km_online_passes(km_context *context, const km_quantized_rows *rows, km_training training,
                      int32_t *labels);

#endif
