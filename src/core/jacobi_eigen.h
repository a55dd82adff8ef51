/* Eigenvectors of a small symmetric matrix by Jacobi's rotations, with the same bits everywhere. */
#ifndef KM_JACOBI_EIGEN_H
#define KM_JACOBI_EIGEN_H

#include "core/context.h"

/* matrix [size][size], in and out: ends with the eigenvalues on its diagonal, in no order.
 * vectors [size][size], in and out: the identity, then an eigenvector on each line. */
void km_jacobi_eigen(km_context *context, int64_t size, double *matrix, double *vectors);

#endif
