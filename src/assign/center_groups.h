/* Orders centers so that each run of `width` holds near neighbors, which one bound serves well.
 * The order affects speed alone. */
#ifndef KM_CENTER_GROUPS_H
#define KM_CENTER_GROUPS_H

#include "core/context.h"

/* centers [count][columns]; order [count], out: the center at each position. */
void km_group_centers(km_context *context, const double *centers, int64_t count, int64_t columns,
                      int64_t width, int32_t *order);

#endif
