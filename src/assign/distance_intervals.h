/* Intervals that hold the squared distances from any few rows to all centers.
 *
 * This is the first half of filter-and-verify, for callers that want more than the nearest center.
 * A float32 or quantized filter gives approximate distances, and their proved error bounds turn
 * them into intervals. The caller then verifies the pairs that it needs exactly. The cost table and
 * the min-cost flow in constrained/ use it. */
#ifndef KM_DISTANCE_INTERVALS_H
#define KM_DISTANCE_INTERVALS_H

#include "assign/plan.h"
#include "matrix/packed_centers.h"

enum { KM_INTERVAL_ROWS = 96 };

/* One thread's intervals for a batch of rows, which the caller may overwrite. They are in scaled
 * coordinates, as kernels/filter/intervals.h gives them. */
typedef struct {
    float *low, *high; /* [rows][stride] */
    km_pack floats;
    const km_pack *pack; /* holds the rows, or NULL without a filter */
    int32_t slots[KM_INTERVAL_ROWS + KM_PANEL];
} km_interval_batch;

typedef struct {
    km_data *data;
    km_points points;
    km_centers centers; /* empty if no filter repays its set-up: then every interval is unbounded */
    km_form form;
    int32_t rows;               /* the most in one batch */
    int64_t stride;             /* the number of centers, in whole panels */
    double unit;                /* turns a scaled squared distance into a true one */
    km_interval_batch *batches; /* [threads] */
    int threads;
} km_interval_filter;

/* Borrows `data`, and allocates nothing until the first centers are set. */
KM_INLINE km_interval_filter km_interval_filter_new(km_data *data) {
    return (km_interval_filter){.data = data};
}
void km_interval_filter_free(km_interval_filter *filter);

/* Takes new centers, as many as before. */
void km_interval_filter_set(km_context *context, km_interval_filter *filter, const double *centers,
                            int64_t count, km_allowed allowed);

/* Estimated cycles to filter one row. */
double km_interval_filter_cycles(const km_kernels *kernels, const km_interval_filter *filter);

/* Filters the listed rows, and returns NULL on failure. With `approx_only`, `low` holds the
 * approximate distances instead. */
const km_interval_batch *km_interval_filter_run(km_context *context,
                                                const km_interval_filter *filter, int thread,
                                                const int32_t *list, int32_t count,
                                                int approx_only);

/* out [count]: one row's squared distances to the listed centers, by the reference formula. */
void km_interval_filter_verify(const km_kernels *kernels, const km_interval_filter *filter,
                               int64_t row, const int32_t *centers, int64_t count, double *out);

#endif
