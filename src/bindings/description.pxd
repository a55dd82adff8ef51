# The C interface of src/methods/description/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t

from core cimport km_context


cdef extern from "methods/description/bins.h" nogil:
    ctypedef struct km_ordered_column:
        const double *values
        const int32_t *order
        int64_t count

    ctypedef struct km_grouped_sample:
        const int32_t *groups
        const double *sizes
        int64_t rows, n_groups

    void km_rank_bins(
        km_context *, km_ordered_column, km_grouped_sample, int n_bins, int32_t *bins, float *costs)
    void km_bin_shares(
        km_grouped_sample, const int32_t *bins, int64_t n_bins, double *own, double *others,
        double *overall)
    double km_kuiper(const double *own, const double *others, int64_t n_bins)
    void km_histogram(
        const double *values, int64_t count, double low, double width, int64_t n_bins,
        double *shares)


cdef extern from "methods/description/best_range.h" nogil:
    enum: KM_ROLE_OWN, KM_ROLE_OTHER

    ctypedef struct km_sorted_values:
        int64_t count

    ctypedef struct km_range_goal:
        double size, weight

    ctypedef struct km_range_search:
        km_sorted_values own

    ctypedef struct km_scored_range:
        double low, high, score

    km_range_search km_range_search_new(
        km_context *, km_ordered_column, const uint8_t *roles, km_range_goal)
    void km_range_search_free(km_range_search *)
    km_scored_range km_best_range(km_context *, const km_range_search *, int iterations)
    double km_range_score(const km_range_search *, double low, double high)
    double km_middle_of_gap(const km_range_search *, double end, int is_high)
