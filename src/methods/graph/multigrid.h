/* Products with a graph's Laplacian, and an approximate inverse by aggregation multigrid (Braess
 * 1995), for the eigensolver. A factorization would fill in on graphs of many dimensions.
 *
 * W is the matrix of affinities, D the diagonal matrix of its row sums, and L = D - W. A block is
 * `width` vectors side by side: [nodes][width]. One task computes a row of a product, in the order
 * of its entries, so threads change nothing. */
#ifndef KM_MULTIGRID_H
#define KM_MULTIGRID_H

#include "methods/graph/graph.h"

typedef struct km_multigrid km_multigrid;

/* Borrows the graph. km_multigrid_free also takes NULL, and the result of a call that failed. */
km_multigrid *km_multigrid_new(km_context *context, const km_graph *graph, int64_t width);
void km_multigrid_free(km_multigrid *grid);

/* [nodes]: the diagonal of D, in which a node without any affinity has 1. */
const double *km_multigrid_degrees(const km_multigrid *grid);

/* out = L block. */
void km_laplacian_product(km_context *context, const km_multigrid *grid, const double *block,
                          double *out);

/* out is near the solution of (L + shift D) out = right, for a positive shift. The map from `right`
 * to `out` is symmetric and positive definite. */
void km_multigrid_cycle(km_context *context, km_multigrid *grid, double shift, const double *right,
                        double *out);

#endif
