/* The several nearest centers of each row. */
#ifndef KM_NEAREST_H
#define KM_NEAREST_H

#include "data.h"

/* labels and squares [rows][wanted], out: nearest first, ties in the order of the centers.
 * centers [count][columns]; 1 <= wanted <= count; `allowed` as in plan.h. */
void km_nearest(km_context *context, km_data *data, const double *centers, int64_t count,
                int allowed, int64_t wanted, int32_t *labels, double *squares);

#endif
