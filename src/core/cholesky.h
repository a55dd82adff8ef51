/* Dense linear algebra on stacks of small matrices: the Cholesky factorization, triangular
 * inverses, linear systems and products. Gaussian mixtures, AutoClass and the semi-supervised
 * ensemble use it. It is written here because it keeps a fixed order of operations, and so the same
 * bits everywhere, which BLAS and LAPACK do not promise.
 * Matrices are contiguous, and no output overlaps an input. */
#ifndef KM_CHOLESKY_H
#define KM_CHOLESKY_H

#include "core/context.h"

/* For each of `count` symmetric matrices A [size][size], the upper triangular R with R'R = A.
 * failed [count], out: whether A is not positive definite, as far as rounding lets one tell. */
void km_cholesky(km_context *context, const double *matrices, int64_t count, int64_t size,
                 double *out, uint8_t *failed);

/* The inverse of each upper triangular matrix. */
void km_invert_upper(km_context *context, const double *matrices, int64_t count, int64_t size,
                     double *out);

/* For each positive definite A [size][size] and B [size][width], the X with AX = B. X is not a
 * number where the factorization fails. */
void km_solve(km_context *context, const double *matrices, const double *rights, int64_t count,
              int64_t size, int64_t width, double *out);

/* The first two for one matrix, within a task on `thread`. The first returns whether it failed. */
int km_cholesky_one(km_context *context, int thread, const double *given, int64_t size,
                    double *root);
void km_invert_upper_one(km_context *context, int thread, const double *root, int64_t size,
                         double *inverse);

/* out [count][height][width] = left [count][height][depth] times right [count][depth][width]. */
void km_multiply(km_context *context, const double *left, const double *right, int64_t count,
                 int64_t height, int64_t depth, int64_t width, double *out);

#endif
