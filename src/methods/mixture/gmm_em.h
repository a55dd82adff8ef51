/* One iteration of EM for a Gaussian mixture (Dempster, Laird and Rubin 1977).
 *
 * A single pass over dense rows does the E step, which gives each row's responsibilities, and
 * adds up the weighted moments that the M step needs. kmcore/mixture/_gaussian/_em.py finishes
 * the M step. GaussianMixture also predicts and scores through this pass. */
#ifndef KM_GMM_EM_H
#define KM_GMM_EM_H

#include "matrix/ordered_reduce.h"

/* What a mixture holds for its components' covariances, and which second moments a pass adds up. */
typedef enum {
    KM_NO_COVARIANCE,
    KM_DIAGONALS, /* [count][columns] */
    KM_ONE_MATRIX,
    KM_MATRICES /* [count][columns][columns] */
} km_covariance_type;

/* A row's term for a component is offset - |(x - mean) factor|^2 / 2. Matrices are upper
 * triangular. Without covariances there is no model: responsibilities are drawn from `rng_key`. */
typedef struct {
    int64_t count;
    km_covariance_type covariance_type;
    const double *offsets, *means, *factors;
    uint64_t rng_key;
} km_mixture;

/* What an E step writes for each row. Each of the pointers may be NULL. */
typedef struct {
    int32_t *labels;        /* [rows] */
    void *scores;           /* [rows] logarithms of the density */
    void *responsibilities; /* [rows][components] */
    km_element type;        /* of the last two */
} km_row_outputs;

/* Each of the pointers may be NULL. */
typedef struct {
    const double *weights;      /* [rows] */
    const int32_t *known;       /* [rows] the one component that a row may belong to, or -1 */
    const double *pivots;       /* [count][columns] to take moments about; without them none are */
    km_covariance_type moments; /* KM_ONE_MATRIX adds all components' scatter together */
    km_row_outputs outputs;
} km_mixture_pass;

/* Returns a pass without weights, known components or outputs. */
KM_INLINE km_mixture_pass km_mixture_pass_for(const double *pivots, km_covariance_type moments) {
    return (km_mixture_pass){.pivots = pivots, .moments = moments};
}

/* The totals are: the weighted sum of the scores, and the sum of the weights, in a head of their
 * own; weight sums [count]; first moments [count][width]; and second moments, [count][width] or
 * upper triangles [count or 1][width][width]. `width` is the columns in whole vectors. */
typedef struct {
    int64_t width, weight_sums, sums, seconds, size;
} km_moments_layout;

km_moments_layout km_moments_layout_for(int64_t count, int64_t columns, km_covariance_type moments);

/* totals, out: [layout.size] with pivots, else [layout.weight_sums]. */
void km_mixture_e_step(km_context *context, const km_rows *rows, const km_mixture *mixture,
                       const km_mixture_pass *pass, double *totals);

/* Writes a strip's labels, scores and responsibilities [count][KM_STRIP] where they are wanted. */
void km_store_row_outputs(const km_row_outputs *outputs, const km_strip *strip,
                          const int32_t *labels, const double *scores,
                          const double *responsibilities, int64_t count);

/* Lays an upper triangular factor [columns][columns] out as strip_whiten reads it.
 * panels, out: [columns, rounded up to KM_FACTOR_PANEL][columns]. */
void km_pack_factor(const double *factor, int64_t columns, double *panels);

#endif
