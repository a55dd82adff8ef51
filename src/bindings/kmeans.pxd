# The C interface of src/kmeans/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint64_t

from core cimport km_context, km_element
from matrix cimport km_data, km_rows
from assign cimport km_allowed


cdef extern from "kmeans/cluster_sums.h" nogil:
    ctypedef struct km_fixed_point:
        int limbs

    ctypedef struct km_accumulator_format:
        km_fixed_point values
        int64_t columns, weight_at, count_at, size

    ctypedef struct km_means:
        bint round_to_float, unit_length
        const double *previous
        double *centers
        double shift
        bint moved

    void km_accumulator_format_init(
        km_accumulator_format *, int64_t rows, int64_t columns, int low, int high, int weight_low)
    void km_totals_update(
        km_context *, const km_accumulator_format *, const km_rows *rows, const double *weights,
        const int32_t *labels, int32_t *counted, int64_t clusters, int64_t *records)
    double km_record_weight(const km_accumulator_format *format, const int64_t *record)
    void km_totals_means(
        km_context *, const km_accumulator_format *, const int64_t *records, int64_t clusters,
        km_means *means)


cdef extern from "kmeans/repair.h" nogil:
    ctypedef struct km_objective:
        km_data *data
        const double *weights
        const km_accumulator_format *format
        bint round_to_float, unit_length
        int64_t clusters, fixed

    void km_repair(
        km_context *, const km_objective *, km_allowed allowed, int64_t kept, int64_t passes,
        uint64_t rng_key, double *centers)


cdef extern from "kmeans/momentum.h" nogil:
    ctypedef struct km_momentum:
        bint round_to_float, unit_length
        double relaxation, momentum
        const double *centers
        const double *origin
        double *velocity
        double *next
        double shift, between, residual, gain

    void km_momentum_step(
        km_context *, const km_accumulator_format *, const int64_t *records, int64_t clusters,
        km_momentum *step)


cdef extern from "kmeans/two_means.h" nogil:
    ctypedef struct km_two_means:
        const km_accumulator_format *format
        int64_t rows_read

    km_two_means km_two_means_new(
        const km_rows *rows, const km_accumulator_format *format, const double *weights,
        const int32_t *members, int64_t count, const double *anchor, const double *sq_dists,
        double mean_sq_dist, double max_sq_dist, int32_t *sides, km_allowed allowed)
    void km_two_means_step(
        km_context *, km_two_means *, const double *centers, const int64_t *whole, int64_t *records)
    void km_two_means_free(km_two_means *)


cdef extern from "kmeans/bisect_tree.h" nogil:
    ctypedef struct km_child:
        int32_t *members
        double *sq_dists
        double cost, max_sq_dist

    void km_split_rows(
        km_context *, const km_rows *rows, const double *weights, const int32_t *members,
        const int32_t *sides, int64_t count, const double *points, km_child *children)
    void km_descend(
        km_context *, const km_rows *rows, const double *centers, const int32_t *children,
        int64_t nodes, int32_t *leaves)


cdef extern from "kmeans/weighted_sampling.h" nogil:
    void km_stratified_points(uint64_t rng_key, double length, int64_t count, double *points)
    ctypedef struct km_importance:
        const int32_t *labels
        const double *sq_dists
        const double *weights
        const double *cluster_rates
        double total_weight, rate

    void km_importance_ends(const km_importance *importance, int64_t rows, double *ends)
    void km_inverse_cdf(
        const double *ends, int64_t rows, const double *points, int64_t count, int64_t *found)

    enum:
        KM_D2_WEIGHT_FALL

    ctypedef struct km_d2_weights:
        pass

    ctypedef struct km_d2_table:
        uint64_t total

    km_d2_weights km_d2_weights_new(const double *sq_dists, const double *weights, int exponent)
    int km_d2_exponent(int64_t rows, double largest)
    uint64_t km_d2_sum(const km_d2_weights *, int64_t first, int64_t end)
    int64_t km_d2_pick_part(
        const uint64_t *sums, uint64_t total, uint64_t rng_key, int64_t draw, uint64_t *offset)
    int64_t km_d2_pick_row(const km_d2_weights *, int64_t first, int64_t end, uint64_t offset)
    void km_d2_table_draw(
        const km_d2_table *, const km_d2_weights *, uint64_t rng_key, int64_t count, int64_t *rows)


cdef extern from "kmeans/minibatch_update.h" nogil:
    ctypedef struct km_running_means:
        int64_t count
        double *centers
        double *weights
        double *lengths
        bint round_to_float
        double cost, shift

    void km_running_means_add(
        km_context *, km_running_means *means, const km_rows *rows, const double *weights,
        const int32_t *labels, double *sq_dists)


cdef extern from "kmeans/kmeanspp.h" nogil:
    ctypedef struct km_seeds:
        int64_t count, capacity
        km_d2_weights d2
        km_d2_table table

    km_seeds km_seeds_new(
        km_context *, const km_rows *rows, double *sq_dists, int32_t *labels, int64_t count,
        int64_t capacity, km_allowed allowed)
    void km_seeds_free(km_seeds *)
    void km_seeds_start(km_context *, km_seeds *, km_data *data, const double *weights)
    int64_t km_seeds_add_best(km_context *, km_seeds *, const int64_t *rows, int64_t count)
    void km_seeds_add(km_context *, km_seeds *, const double *point)
    void km_seeds_resume(
        km_context *, km_seeds *, km_data *data, const double *weights, const double *points,
        int64_t count, int64_t winner)
    void km_seeds_suspend(km_seeds *)
    void km_seeds_gains(
        km_context *, km_seeds *, int exponent, const double *candidates, int64_t count,
        uint64_t *gains)


cdef extern from "kmeans/fuzzy_cmeans.h" nogil:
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
        km_element out_type

    enum:
        KM_FUZZY_OBJECTIVE, KM_FUZZY_INERTIA, KM_FUZZY_HEAD

    void km_fuzzy_run(
        km_context *, const km_rows *rows, const km_fuzzy_pass *work, double *totals)


cdef extern from "kmeans/distinct_values.h" nogil:
    ctypedef struct km_column:
        double *values
        double *weights

    int32_t km_distinct_values(
        km_context *, km_column column, km_column spare, int32_t count, double *totals)


cdef extern from "kmeans/one_column.h" nogil:
    void km_optimal_centers(
        km_context *, const double *values, const double *weights, int32_t count, int32_t clusters,
        double *centers)


cdef extern from "kmeans/large_k/large_k.h" nogil:
    ctypedef struct km_training:
        int64_t clusters, passes
        bint is_even
        uint64_t rng_key

    bint km_train_large_k(
        km_context *, const km_rows *, const double *weights, bint on_sphere, km_training,
        int32_t *labels)
