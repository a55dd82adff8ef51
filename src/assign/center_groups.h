/* Groups of nearby centers, for the grouped bounds of strategies/bounds.c.
 *
 * One lower bound serves a group well only if its centers are close together. Yinyang k-means finds
 * the groups by k-means on the centers. Here they must all have one size, so the centers are
 * bisected recursively along a direction of large spread. The grouping affects speed alone. */
#ifndef KM_CENTER_GROUPS_H
#define KM_CENTER_GROUPS_H

#include "core/context.h"

/* centers [count][columns]; order [count], out: the center at each position. Each run of `width`
 * positions is a group. */
void km_group_centers(km_context *context, const double *centers, int64_t count, int64_t columns,
                      int64_t width, int32_t *order);

#endif
