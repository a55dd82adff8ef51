/* Numbers the nodes of a dendrogram as SciPy does, by union-find, for kmcore/hierarchy/_tree.py. */
#ifndef KM_LINKAGE_MATRIX_H
#define KM_LINKAGE_MATRIX_H

#include "core/context.h"

/* pairs [rows - 1][2]: a row from either side of each merge, in order. matrix [rows - 1][4], out:
 * each merge's two children, a zero for its height, and its size. */
void km_linkage_matrix(km_context *context, int32_t rows, const int64_t *pairs, double *matrix);

#endif
