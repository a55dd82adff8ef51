/* What the kernels of soft clustering share with the passes that call them
 * (matrix/ordered_reduce.h).
 *
 * Those kernels work on a strip: KM_STRIP rows in float64, transposed to [columns][KM_STRIP]. Each
 * row has a lane of its own, so the width of a vector cannot affect a result. */
#ifndef KM_KERNEL_STRIPS_H
#define KM_KERNEL_STRIPS_H

#include <float.h>

#include "kernels/exact/transcendental.h"

enum {
    KM_STRIP = 64,      /* rows in a strip; it sets the order of sums, and so their last bits */
    KM_FACTOR_PANEL = 4 /* columns of a triangular factor that lie side by side */
};

/* least / sq_dist, where 0 / 0 is one. The result is zero or a normal number. */
KM_INLINE double km_sq_dist_ratio(double least, double sq_dist) {
    const double ratio = sq_dist == least ? 1 : least / sq_dist;
    return ratio < DBL_MIN ? 0 : ratio;
}

#endif
