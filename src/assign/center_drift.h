/* Center drift: how far each center, and each group of centers, has moved since each of the last
 * KM_EPOCHS passes, which are called epochs. strategies/bounds.c widens its bounds by these.
 *
 * With many columns, successive steps of a center are nearly at right angles, so its net
 * displacement is much shorter than its path (the "ns" bounds of Newling and Fleuret 2016). Where
 * that repays, the steps are quantized to int8 and added up as vectors. */
#ifndef KM_CENTER_DRIFT_H
#define KM_CENTER_DRIFT_H

#include "matrix/packed_centers.h"

typedef struct {
    km_drifts drifts;          /* a view of the next two, for the kernels */
    float *last;               /* drifts.last */
    float (*since)[KM_EPOCHS]; /* [positions + groups]: each center's, then drifts.groups */
    km_pack steps;             /* [positions][KM_EPOCHS] slots of int8 vectors, or empty */
} km_center_drift;

km_center_drift km_center_drift_new(km_context *context, const km_panels *panels, int keeps_steps);
void km_center_drift_free(km_center_drift *drift);

/* Ends an epoch, in which the centers went from `previous` to `now`, both [count][columns]. */
void km_center_drift_record(km_context *context, km_center_drift *drift, const km_centers *centers,
                            double scale, const double *previous, const double *now);

#endif
