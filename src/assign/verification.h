/* The second half of filter-and-verify (filter_verify.h): decides the rows that the filter left.
 *
 * Each row's leader is measured first, which halves the interval in which another center can still
 * win. The centers within it are listed and measured next. Long float32 rows are measured in
 * float32 (kernels/filter/float_distances.h), and by the reference formula only where two centers
 * are too close for that. All other rows go straight to the formula. */
#ifndef KM_VERIFICATION_H
#define KM_VERIFICATION_H

#include "assign/filter_verify.h"

/* Gives the pending rows of the workspace's block, which holds the rows from `first` on, their
 * positions and bounds. `form` and `pack` are those of the last filter. Returns the (row, group)
 * pairs whose approximate distances it computed again. */
int64_t km_verify_pending(const km_pass *pass, const km_centers *centers, km_workspace *workspace,
                          int thread, int64_t first, km_form form, const km_pack *pack);

#endif
