/* The minimum spanning tree of an index's rows, by Boruvka's algorithm: in each round, components
 * take their shortest edges to other components. Single linkage and HDBSCAN stand on it.
 *
 * One search lists each row's nearest rows, and gives its core distance. Every unlisted edge is at
 * least as long as the last listed distance, which is the row's floor. A row searches again
 * (outside.h) only if its floor is below the best edge that its component knows. */
#ifndef KM_SPANNING_TREE_H
#define KM_SPANNING_TREE_H

#include "neighbors/search.h"

/* A row's core distance is that to its nearest other row of this rank, which is below the number of
 * rows, or 0 for a rank of 0. An edge is as long as the greatest of distance / alpha and its ends'
 * core distances. Precomputed distances must be dense.
 *
 * Out, in the caller's order: pairs [rows - 1][2] and lengths [rows - 1], shortest first; cores
 * [rows]. */
void km_spanning_tree(km_context *context, const km_search_index *index, int32_t rank, double alpha,
                      int64_t *pairs, double *lengths, double *cores);

#endif
