/* The several nearest centers of each row, exactly, by filter-and-verify.
 *
 * To find m centers, the m-th least approximate distance gives an upper bound on the m-th least
 * true one. Only the centers that may lie within that bound are verified by the reference formula,
 * and a binary heap keeps the best m. kmcore.assign(n_nearest=m) uses it. */
#ifndef KM_TOP_K_H
#define KM_TOP_K_H

#include "assign/plan.h"
#include "matrix/packed_cache.h"

/* labels and sq_dists [rows][wanted], out: nearest first, ties in the order of the centers.
 * centers [count][columns]; 1 <= wanted <= count. */
void km_top_k(km_context *context, km_data *data, const double *centers, int64_t count,
              km_allowed allowed, int64_t wanted, int32_t *labels, double *sq_dists);

#endif
