/* The product of a sparse matrix and a narrow dense one, for co-clustering and CLUSTER/2. Each
 * entry adds its terms in order and none is fused, as in km_multiply, so the two give the same bits
 * for the same matrix. */
#ifndef KM_SPARSE_PRODUCT_H
#define KM_SPARSE_PRODUCT_H

#include "matrix/matrix.h"

/* out [count][width] = left times right [columns][width]. `left` is sparse and float64. */
void km_multiply_sparse(km_context *context, const km_rows *left, const double *right,
                        int64_t width, double *out);

#endif
