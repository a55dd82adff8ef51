# The engine's C interface for mixtures and fuzzy c-means. The headers document it.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from engine_api cimport km_context, km_rows


cdef extern from "engine/gaussians.h" nogil:
    ctypedef enum km_spread:
        KM_NO_SPREAD, KM_DIAGONALS, KM_ONE_MATRIX, KM_MATRICES

    ctypedef struct km_mixture:
        int64_t count
        km_spread spread
        const double *offsets
        const double *means
        const double *factors
        uint64_t stream

    ctypedef struct km_mixture_pass:
        const double *weights
        const int32_t *known
        const double *pivots
        km_spread moments
        int32_t *labels
        void *scores
        void *shares
        bint out_is_double

    ctypedef struct km_moments_layout:
        int64_t width, masses, sums, seconds, size

    double km_log(double x)
    km_moments_layout km_moments_layout_for(int64_t count, int64_t columns, km_spread moments)
    void km_mixture_sweep(
        km_context *, const km_rows *rows, const km_mixture *mixture, const km_mixture_pass *work,
        double *totals)
    void km_normals(km_context *, uint64_t stream, int64_t count, double *out)


cdef extern from "engine/fuzzy.h" nogil:
    ctypedef struct km_fuzzy_pass:
        const double *centers
        int64_t count
        double m
        const double *weights
        const int32_t *known
        double label_weight
        bint wants_sums
        const double *shifts
        double *peaks
        void *memberships
        bint out_is_double

    enum:
        KM_FUZZY_OBJECTIVE, KM_FUZZY_LEAST_SQUARES, KM_FUZZY_HEAD

    void km_fuzzy_sweep(
        km_context *, const km_rows *rows, const km_fuzzy_pass *work, double *totals)


cdef extern from "engine/cholesky.h" nogil:
    void km_cholesky(
        km_context *, const double *matrices, int64_t count, int64_t size, double *out,
        uint8_t *failed)
    void km_invert_upper(
        km_context *, const double *matrices, int64_t count, int64_t size, double *out)
    void km_multiply(
        km_context *, const double *left, const double *right, int64_t count, int64_t height,
        int64_t depth, int64_t width, double *out)
