/* Single linkage of few rows by Prim's algorithm, for kmcore/hierarchy/_single.py. It compares all
 * pairs, which for some hundreds of rows is faster than building an index.
 *
 * A row that joins the tree is paired with the row that joined before it, and not with its nearest.
 * Once the merges are sorted by height, that row is in the same cluster (Mullner 2011). */
#ifndef KM_PRIM_H
#define KM_PRIM_H

#include "matrix/pairwise.h"

/* The rows are dense and the metric is Euclidean. Out, in no useful order: pairs [rows - 1][2], a
 * row from either side of each merge, and heights [rows - 1]. Gives up and returns 0 as soon as two
 * heights are equal, since the tree then depends on the algorithm. */
int km_prim_linkage(km_context *context, const km_space *space, int64_t *pairs, double *heights);

#endif
