/* The several nearest centers of each row, exactly, by filter-and-verify.
 *
 * To find m centers, the filter keeps for each row the centers that may lie within its m-th least
 * distance (kernels/filter/nearest_candidates.h). The reference formula verifies those, and a
 * bucket sort ranks them. A task is a block of rows and, when the rows are too few for the threads,
 * a part of the centers. `search` uses this, as does `predict` on few rows. */
#ifndef KM_TOP_K_H
#define KM_TOP_K_H

#include "assign/prepared_centers.h"

/* labels and sq_dists [rows][wanted], out: nearest first, ties in the order of the centers.
 * 1 <= wanted <= the number of centers, which were prepared with the context's kernels. */
void km_search_prepared(km_context *context, const km_prepared *prepared, const km_rows *rows,
                        int64_t wanted, int32_t *labels, double *sq_dists);

/* The same for centers [count][columns] that are searched once. */
void km_top_k(km_context *context, km_data *data, const double *centers, int64_t count,
              km_allowed allowed, int64_t wanted, int32_t *labels, double *sq_dists);

#endif
