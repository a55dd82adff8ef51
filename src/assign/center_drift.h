/* How far each center, and each group of centers, has drifted since each epoch.
 *
 * With many columns, successive steps of a center are nearly at right angles, so its net
 * displacement is much shorter than its path (Newling and Fleuret 2016). Where that repays, the
 * steps are kept as int8 codes and added up as vectors. */
#ifndef KM_CENTER_DRIFT_H
#define KM_CENTER_DRIFT_H

#include "assign/packed_centers.h"

typedef struct {
    km_drifts drifts;
    float *last;               /* drifts.last */
    float (*since)[KM_EPOCHS]; /* [positions + groups]: each center's, then drifts.groups */
    km_pack steps;             /* [positions][KM_EPOCHS] slots of codes, or empty */
} km_center_drift;

km_center_drift km_center_drift_new(km_context *context, const km_panels *panels, int keeps_steps);
void km_center_drift_free(km_center_drift *drift);

/* Ends an epoch, in which the centers went from `previous` to `now`, both [count][columns]. */
void km_center_drift_record(km_context *context, km_center_drift *drift, const km_centers *centers,
                            double scale, const double *previous, const double *now);

#endif
