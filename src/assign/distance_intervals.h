/* Intervals the squared distances from any few rows to all centers, by a filter. */
#ifndef KM_DISTANCE_INTERVALS_H
#define KM_DISTANCE_INTERVALS_H

#include "assign/packed_centers.h"

enum { KM_GAUGE_ROWS = 96 };

/* One thread's buffers, which the caller may overwrite. Bounds are in the frame, as
 * kernels/filter/intervals.h gives them. */
typedef struct {
    float *low, *high; /* [rows][stride] */
    km_pack floats;
    const km_pack *pack; /* where the rows lie, or NULL without a filter */
    int32_t slots[KM_GAUGE_ROWS + KM_PANEL];
} km_reading;

/* Starts as zeros apart from `data`. */
typedef struct {
    km_data *data;
    km_points points;
    km_centers centers; /* empty if no filter repays its set-up: then no bound says anything */
    km_form form;
    int32_t rows;         /* the most in one reading */
    int64_t stride;       /* the centers, in whole panels */
    double unit;          /* what a square of 1 in the frame stands for */
    km_reading *readings; /* [threads] */
    int threads;
} km_gauge;

/* Turns to new centers, of the same number as before. `allowed` is as in plan.h. */
void km_gauge_set(km_context *context, km_gauge *gauge, const double *centers, int64_t count,
                  int allowed);
void km_gauge_free(km_gauge *gauge);

/* Estimated cycles to read one row. */
double km_gauge_cycles(const km_kernels *kernels, const km_gauge *gauge);

/* Reads the listed rows; NULL on failure. With `approx_only`, `low` holds the keys of the filter.
 */
const km_reading *km_gauge_read(km_context *context, const km_gauge *gauge, int thread,
                                const int32_t *list, int32_t count, int approx_only);

/* out [count]: one row's squared distances to the listed centers, by the reference formula. */
void km_gauge_measure(const km_kernels *kernels, const km_gauge *gauge, int64_t row,
                      const int32_t *centers, int64_t count, double *out);

#endif
