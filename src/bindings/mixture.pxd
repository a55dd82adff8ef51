# The C interface of src/methods/mixture/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint64_t

from core cimport km_context, km_element
from matrix cimport km_rows


cdef extern from "methods/mixture/gmm_em.h" nogil:
    ctypedef enum km_covariance_type:
        KM_NO_COVARIANCE, KM_DIAGONALS, KM_ONE_MATRIX, KM_MATRICES

    ctypedef struct km_mixture:
        int64_t count
        km_covariance_type covariance_type
        const double *offsets
        const double *means
        const double *factors
        uint64_t rng_key

    ctypedef struct km_row_outputs:
        int32_t *labels
        void *scores
        void *responsibilities
        km_element type

    ctypedef struct km_mixture_pass:
        const double *weights
        const int32_t *known
        const double *pivots
        km_covariance_type moments
        km_row_outputs outputs

    ctypedef struct km_moments_layout:
        int64_t width, weight_sums, sums, seconds, size

    km_mixture_pass km_mixture_pass_for(const double *pivots, km_covariance_type moments)
    km_moments_layout km_moments_layout_for(int64_t count, int64_t columns, km_covariance_type)
    void km_mixture_e_step(
        km_context *, const km_rows *, const km_mixture *, const km_mixture_pass *, double *totals)


cdef extern from "methods/mixture/autoclass_em.h" nogil:
    ctypedef struct km_cases:
        int64_t count, numeric, categorical
        const double *numbers
        const int32_t *codes
        const int64_t *starts
        const double *weights

    ctypedef struct km_classes:
        int64_t matrices
        const double *factors
        const double *inverses
        const double *whitened_means

    enum:
        KM_CLASS_LIKELIHOOD, KM_CLASS_ENTROPY, KM_CLASS_HEAD, KM_CLASS_WIDTH_STEP

    km_classes km_independent_classes(
        int64_t count, int64_t numeric, const double *offsets, const double *gaussians,
        const double *costs)
    int64_t km_class_totals_size(const km_cases *rows, const km_classes *classes)
    double km_log_gamma(double value)
    void km_autoclass_e_step(
        km_context *, const km_cases *rows, const km_classes *classes,
        const km_row_outputs *outputs, double *totals)
