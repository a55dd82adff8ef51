/* A deterministic parallel reduction: a pass over the rows that adds up floating-point totals, to
 * the same bits on any number of threads. Gaussian mixtures, AutoClass and fuzzy c-means run their
 * iterations with it.
 *
 * The rows are cut into segments by the shape of the job alone. Each segment adds its strips in
 * order into totals of its own, and those are added in the order of the segments. Threads decide
 * only how many segments are under way at once. */
#ifndef KM_ORDERED_REDUCE_H
#define KM_ORDERED_REDUCE_H

#include "kernels/exact/mixture_strips.h"
#include "matrix/matrix.h"

/* Up to KM_STRIP consecutive rows. The last is repeated to fill the strip, without weight. */
typedef struct {
    int64_t first;
    int count, thread;
    const double *values; /* [columns][KM_STRIP]; dense rows only */
    double weights[KM_STRIP];
    int32_t known[KM_STRIP]; /* each row's given cluster, or -1 */
    double *scratch;         /* the thread's own */
    double *totals;          /* to add to */
} km_strip;

/* A pass: `visit` is called with `job` for each strip. Sizes are in doubles. */
typedef struct {
    const km_rows *rows;
    const double *weights; /* [rows] or NULL */
    const int32_t *known;  /* [rows] or NULL */
    int64_t totals_size, scratch_size;
    double row_cycles; /* must depend on the shape of the job alone */
    void (*visit)(const void *job, const km_strip *strip);
    const void *job;
} km_ordered_reduce;

/* totals [totals_size], out */
void km_ordered_reduce_run(km_context *context, const km_ordered_reduce *pass, double *totals);

/* Copies `count` dense rows from `first` on to values [columns][KM_STRIP]. */
void km_strip_load(const km_rows *rows, int64_t first, int count, double *values);

/* Copies cells [width][KM_STRIP] to the strip's rows of out [rows][width], float64 or float32. */
void km_strip_store(const km_strip *strip, const double *cells, int64_t width, km_element out_type,
                    void *out);

#endif
