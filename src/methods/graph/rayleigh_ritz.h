/* The small dense step of LOBPCG: the best approximations to eigenvectors within the span of a
 * basis, which may be nearly or wholly dependent. */
#ifndef KM_RAYLEIGH_RITZ_H
#define KM_RAYLEIGH_RITZ_H

#include "core/context.h"

/* For a basis S of `size` columns, gram = S'DS and energy = S'LS, both [size][size] and read from
 * their upper triangles. Both are overwritten. The first `count` columns are the last to be dropped
 * as dependent.
 *
 * values [count], out: the least eigenvalues in the span, rising. coefficients [count][size], out:
 * their vectors in terms of S. Both are zero where the span has too few dimensions. */
void km_rayleigh_ritz(km_context *context, int64_t size, double *gram, double *energy,
                      int64_t count, double *values, double *coefficients);

#endif
