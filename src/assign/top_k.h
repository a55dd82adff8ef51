/* The several nearest centers of each row. */
#ifndef KM_TOP_K_H
#define KM_TOP_K_H

#include "assign/plan.h"
#include "matrix/packed_cache.h"

/* labels and squares [rows][wanted], out: nearest first, ties in the order of the centers.
 * centers [count][columns]; 1 <= wanted <= count; `allowed` as in plan.h. */
void km_top_k(km_context *context, km_data *data, const double *centers, int64_t count,
              km_allowed allowed, int64_t wanted, int32_t *labels, double *squares);

#endif
