/* The eigenvectors of L q = lambda D q with the least eigenvalues, for spectral clustering and the
 * min-max cut. multigrid.h defines the matrices.
 *
 * The method is the locally optimal block preconditioned conjugate gradient (LOBPCG; Knyazev 2001),
 * with one multigrid cycle as its preconditioner. Every sum has a fixed order, so the result has
 * the same bits on any machine and any number of threads. */
#ifndef KM_LOBPCG_H
#define KM_LOBPCG_H

#include "methods/graph/graph.h"

/* The vectors that are constant on each connected part are known, and are left out.
 *
 * block [nodes][width]: in, random numbers; out, the vectors by rising eigenvalue, with q'Dq = 1.
 * The first `wanted` converge, and the others only speed that up. A column is zero if the graph has
 * no more vectors, or none that rounding leaves distinct.
 * `tolerance` bounds the relative error of a vector, in the norm that L defines.
 * Returns whether the vectors converged within `most_steps`. */
int km_least_eigenvectors(km_context *context, const km_graph *graph, int64_t width, int64_t wanted,
                          double tolerance, int64_t most_steps, double *block);

#endif
