/* The two-level initialization (hierarchical k-means) on quantized rows, for large_k.c.
 *
 * It clusters a sample into about the root of k cells, gives every row to a cell, shares the k
 * centers out among the cells, and clusters each cell by itself, cells in parallel.
 *
 * For even clusters, a cell's share follows its weight, and its seeds are random rows. For the
 * least inertia, every cell runs greedy k-means++, and the k seeds that gained most are kept,
 * whichever cells they are in. That shares the centers out as one k-means++ over all rows would. */
#ifndef KM_TWO_LEVEL_H
#define KM_TWO_LEVEL_H

#include "kmeans/large_k/online_passes.h"

/* Fills labels [rows->count], which must be at least as many as the clusters. `training.passes` is
 * the number of passes in each cell. With none, only the seeds get labels, and the other rows -1.
 */
void km_two_level(km_context *context, const km_quantized_rows *rows, km_training training,
                  int32_t *labels);

#endif
