/* The rows within a fixed radius of each query, as the arrays of a CSR matrix. One search counts
 * them, so that the caller can refuse or allocate, and another lists them. Both are in the caller's
 * order and take the true radius. */
#ifndef KM_WITHIN_H
#define KM_WITHIN_H

#include "neighbors/search.h"

/* counts [queries], out. */
void km_count_within(km_context *context, const km_search_index *index, km_queries queries,
                     double radius, int64_t *counts);

/* Writes each query's rows and distances from its cursor on, in no stated order, and advances that.
 * cursors [queries]. */
void km_list_within(km_context *context, const km_search_index *index, km_queries queries,
                    double radius, int64_t *cursors, int32_t *rows, double *distances);

/* For a visitor that counts: adds a node's other rows to counts [KM_BATCH] in the lanes that cover
 * it, and returns those lanes. */
uint64_t km_count_covered(km_batch *batch, const km_kd_tree *tree, int are_own, int32_t node,
                          uint64_t lanes, int64_t *counts);

#endif
