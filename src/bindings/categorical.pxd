# The C interface of src/methods/categorical/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from core cimport km_context


cdef extern from "methods/categorical/cactus.h" nogil:
    ctypedef struct km_value_rows:
        const int32_t *cells
        const double *weights
        int64_t rows, columns, values
    ctypedef struct km_regions:
        int64_t count, size
        int64_t *starts
        int32_t *members
    ctypedef struct km_value_graph:
        int64_t values, words
        const uint64_t *links
        const int32_t *column_of
    ctypedef enum km_combiner:
        KM_COMBINE_SUM, KM_COMBINE_PRODUCT, KM_COMBINE_NORM, KM_COMBINE_MAX
    void km_count_value_pairs(km_context *, const km_value_rows *, double *counts)
    void km_combine_values(
        km_context *, const km_value_rows *, km_combiner, double p, const double *basins,
        int64_t width, double *images)
    void km_sum_values(
        km_context *, const km_value_rows *, const double *basins, int64_t width, double *sums)
    bint km_find_regions(
        km_context *, const km_value_graph *, int64_t min_columns, int64_t most, int64_t budget,
        km_regions *found)
    void km_region_supports(
        km_context *, const km_value_rows *, const int32_t *column_of, const km_regions *,
        double *supports)
    void km_first_regions(
        km_context *, const km_value_rows *, const int32_t *column_of, const km_regions *,
        int32_t *labels)
    void km_nearest_regions(
        km_context *, const km_value_rows *, const double *scores, int64_t count, int32_t *labels)


cdef extern from "methods/categorical/jaccard_join.h" nogil:
    enum:
        KM_COMMON_ITEMS

    ctypedef struct km_baskets:
        int64_t count
        const int64_t *starts
        const int64_t *tails
        const int32_t *items

    ctypedef struct km_basket_index:
        km_baskets sets
        double theta
        int64_t n_items
        const int64_t *holder_starts
        const int32_t *holders

    void km_find_neighbors(
        km_context *, const km_basket_index *, const int32_t *chosen, int64_t count,
        int64_t *degrees, const int64_t *starts, int32_t *neighbors)
    void km_label_by_neighbors(
        km_context *, const km_basket_index *, const km_baskets *queries, const int32_t *labels,
        const double *norms, int64_t clusters, int32_t *out)


cdef extern from "methods/categorical/rock.h" nogil:
    enum:
        KM_TOO_MANY_PAIRS

    ctypedef struct km_neighbor_graph:
        int64_t rows
        const int64_t *starts
        const int32_t *neighbors

    void km_integer_powers(int64_t count, double exponent, double *out)
    int64_t km_merge_by_links(
        km_context *, const km_neighbor_graph *, double exponent, int64_t max_pairs,
        int64_t max_partners, int32_t *merges)


cdef extern from "methods/categorical/kprototypes.h" nogil:
    ctypedef struct km_mixed_table:
        int64_t rows, n_codes, n_numbers

    ctypedef struct km_prototypes:
        int64_t count
        int32_t *codes
        double *numbers

    km_mixed_table km_mixed_new(
        km_context *, int64_t rows, int64_t n_codes, int64_t n_numbers, const int32_t *codes,
        const double *numbers, const int64_t *sizes, const double *factors, double gamma,
        double margin)
    void km_mixed_free(km_mixed_table *table)
    void km_mixed_assign(
        km_context *, const km_mixed_table *, const km_prototypes *, int32_t *labels,
        double *distances)
    void km_mixed_update(
        km_context *, const km_mixed_table *table, const int32_t *labels, const double *weights,
        const uint8_t *is_stale, km_prototypes *prototypes)
