/* The eigenvalues and eigenvectors of a small symmetric matrix, by the cyclic Jacobi method (Golub
 * and Van Loan, Matrix Computations). Unlike LAPACK, it gives the same bits everywhere. Python
 * calls it as engine.diagonalize. */
#ifndef KM_JACOBI_EIGEN_H
#define KM_JACOBI_EIGEN_H

#include "core/context.h"

/* matrix [size][size], in and out: ends with the eigenvalues on its diagonal, in no order.
 * vectors [size][size], in and out: the identity, then an eigenvector in each row. */
void km_jacobi_eigen(km_context *context, int64_t size, double *matrix, double *vectors);

#endif
