/* Exact squared distances from rows to centers, by the reference formula
 * (kernels/exact/reference.h). They verify what the filters leave undecided, and give every cost
 * and distance that k-means reports. Outputs belong to the caller.
 *
 * For a sparse row the formula is the dense one over its non-zero columns, plus the center's
 * squared entries in the other columns. Those are all its squared entries less the ones that the
 * row covers. Both sums are compensated, in two doubles a lane, so that a large column does not
 * cancel the small ones. A row equal to the center gets exactly zero, and a row without zeros gets
 * the dense result. */
#ifndef KM_DISTANCES_H
#define KM_DISTANCES_H

#include "matrix/matrix.h"

/* Centers as the reference formula needs them. All zeros is a valid, empty set. */
typedef struct {
    const double *values; /* [count][columns], borrowed */
    int64_t count;
    km_sq_norm *norms;   /* [count] for sparse rows, else NULL; owned */
    const float *floats; /* NULL, or for float32 rows the very same values in half the space */
} km_points;

/* Replaces the centers in `points`, and prepares them for these rows. */
void km_points_set(km_context *context, km_points *points, const km_rows *rows,
                   const double *values, int64_t count);
void km_points_free(km_points *points);

/* out[i] = the squared distance from row first + list[i] to center labels[i]. Without a list the
 * rows are consecutive; without labels the center is `center`. */
void km_distances(const km_kernels *kernels, const km_rows *rows, int64_t first,
                  const int32_t *list, int32_t count, const km_points *points,
                  const int32_t *labels, int64_t center, double *out);

/* The squared distance between two points [columns], by the reference formula. */
double km_point_sq_dist(const km_kernels *kernels, const double *a, const double *b,
                        int64_t columns);

enum { KM_SUM_LIMBS = 72 };

/* Each row's squared distance to center labels[row], or to the only center. Either output may be
 * NULL: out [rows], and limbs [KM_SUM_LIMBS], the exact total of those times the weights, if any.
 * Limb i is worth 2^(32 i - 1074), so together they span every double. */
void km_distances_to(km_context *context, const km_rows *rows, const double *centers, int64_t count,
                     const int32_t *labels, const double *weights, double *out, uint64_t *limbs);

#endif
