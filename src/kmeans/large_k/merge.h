/* Removes spare clusters by Ward's criterion (Ward 1963): it merges the pairs whose union raises
 * the inertia least. large_k.c starts with a few clusters too many, because a natural group that
 * the border of two cells cuts gets a seed on each side, and no pass would undo that. */
#ifndef KM_LARGE_K_MERGE_H
#define KM_LARGE_K_MERGE_H

#include "kmeans/large_k/codebook.h"

/* Relabels the rows, which all lie in `count` clusters, so that they lie in the first `wanted`. */
void km_merge_clusters(km_context *context, const km_quantized_rows *rows, int64_t count,
                       int64_t wanted, int32_t *labels);

#endif
