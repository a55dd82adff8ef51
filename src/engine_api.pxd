# The engine's C interface. The headers document it.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t


cdef extern from "engine/context.h" nogil:
    ctypedef struct km_kernels:
        const char *name

    ctypedef enum km_status:
        KM_OK, KM_NO_MEMORY, KM_INTERRUPTED

    ctypedef struct km_context:
        const km_kernels *kernels
        int threads
        int (*interrupted)() noexcept nogil
        km_status status
        int peak_threads
        double last_poll

    enum:
        KM_PANEL

    const km_kernels *km_kernels_at(int index)
    int km_bound_cpus()
    void km_forget_stalls()
    int km_openmp_threads()
    int km_openmp_version()
    const char *km_openmp_runtime()


cdef extern from "engine/mappings.h" nogil:
    int km_guard_mapping(void *start, size_t length)
    bint km_mapping_failed(int guard)
    bint km_any_mapping_failed()
    void km_unguard_mapping(int guard)


cdef extern from "engine/rows.h" nogil:
    ctypedef struct km_rows:
        const char *values
        int64_t count, columns, stride
        bint is_double
        const int32_t *indices
        const int64_t *starts

    void km_read_row(const km_rows *rows, int64_t row, double *out)
    void km_extent(km_context *, const km_rows *rows, double *out)
    void km_project(
        km_context *, const km_rows *rows, const double *origin, const double *direction,
        double *out)
    void km_unit_rows(
        km_context *, const km_rows *rows, bint out_is_double, void *out, uint8_t *is_zero)


cdef extern from "engine/distances.h" nogil:
    enum:
        KM_SUM_DIGITS

    void km_distances_to(
        km_context *, const km_rows *rows, const double *centers, int64_t count,
        const int32_t *labels, const double *weights, double *out, uint64_t *digits)
    void km_distance_matrix(
        km_context *, const km_rows *rows, const double *centers, int64_t count, bint take_root,
        bint out_is_double, void *out)


cdef extern from "engine/tree.h" nogil:
    ctypedef struct km_tree

    ctypedef struct km_data:
        km_rows rows
        km_tree *tree

    void km_data_free(km_data *data)
    void km_tree_free(km_tree *tree)


cdef extern from "engine/shard.h" nogil:
    enum:
        KM_SCREEN, KM_BOUNDS, KM_CODES, KM_BOXES, KM_FORCED

    ctypedef struct km_work:
        int64_t codes, floats, reference

    ctypedef struct km_shard:
        km_data *data
        int32_t *labels
        int allowed
        int64_t passes, piece_rows, most_groups
        km_work work

    ctypedef struct km_piece:
        int64_t count
        int32_t *labels
        float *bounds
        bint has_bounds

    void km_shard_assign(km_context *, km_shard *shard, const double *centers, int64_t count)
    void km_shard_adopt(
        km_context *, km_shard *shard, const double *centers, int64_t count,
        const double *squares)
    void km_shard_free(km_shard *shard)
    void km_shard_move(km_context *, km_shard *shard, const double *centers, int64_t count)
    int64_t km_piece_bounds(const km_shard *shard, int64_t rows)
    bint km_piece_is_settled(km_context *, const km_shard *shard, const km_piece *piece)
    void km_piece_label(
        km_context *, const km_shard *shard, const km_piece *piece, km_data *data, bint lasting)


cdef extern from "engine/nearest.h" nogil:
    void km_nearest(
        km_context *, km_data *data, const double *centers, int64_t count, int allowed,
        int64_t wanted, int32_t *labels, double *squares)


cdef extern from "engine/totals.h" nogil:
    ctypedef struct km_layout:
        int64_t columns, count_at, size

    ctypedef struct km_means:
        bint round_to_float, unit_length
        const double *previous
        double *centers
        double shift
        bint moved

    void km_layout_init(
        km_layout *layout, int64_t rows, int64_t columns, int low, int high, int weight_low)
    void km_totals_update(
        km_context *, const km_layout *layout, const km_rows *rows, const double *weights,
        const int32_t *labels, int32_t *counted, int64_t clusters, int64_t *records)
    double km_record_weight(const km_layout *layout, const int64_t *record)
    void km_totals_means(
        km_context *, const km_layout *layout, const int64_t *records, int64_t clusters,
        km_means *means)


cdef extern from "engine/fork.h" nogil:
    ctypedef struct km_fork:
        const km_rows *rows
        const km_layout *layout
        const double *weights
        const int32_t *members
        int64_t count
        const double *anchor
        const double *squares
        double typical, most
        int32_t *sides
        int allowed
        int64_t looked

    void km_fork_step(km_context *, km_fork *fork, const double *centers, int64_t *record)
    void km_fork_free(km_fork *fork)


cdef extern from "engine/branches.h" nogil:
    ctypedef struct km_branch:
        int32_t *members
        double *squares
        double cost, most

    void km_part_rows(
        km_context *, const km_rows *rows, const double *weights, const int32_t *members,
        const int32_t *sides, int64_t count, const double *points, km_branch *branches)
    void km_descend(
        km_context *, const km_rows *rows, const double *centers, const int32_t *children,
        int64_t nodes, int32_t *leaves)


cdef extern from "engine/lottery.h" nogil:
    void km_lottery_points(uint64_t stream, double length, int64_t count, double *points)
    void km_lottery_find(
        const double *ends, int64_t rows, const double *points, int64_t count, int64_t *found)


cdef extern from "engine/running.h" nogil:
    ctypedef struct km_running:
        int64_t count
        double *centers
        double *weights
        double *lengths
        bint round_to_float
        double cost, shift

    void km_running_add(
        km_context *, km_running *means, const km_rows *rows, const double *weights,
        const int32_t *labels, double *squares)


cdef extern from "engine/random.h" nogil:
    uint64_t km_random(uint64_t stream, uint64_t index)
    uint64_t km_skip(uint64_t stream, uint64_t count)
    void km_race(
        km_context *, uint64_t stream, const double *weights, int64_t count, double *out)


cdef extern from "engine/seeds.h" nogil:
    enum:
        KM_MASS_BITS, KM_MASS_FALL

    ctypedef struct km_seeds:
        uint16_t *takers
        km_data *data
        const double *weights
        double *squares
        int32_t *labels
        int64_t capacity
        int allowed
        int64_t count
        uint64_t total

    void km_seeds_start(km_context *, km_seeds *seeds)
    void km_seeds_free(km_seeds *seeds)
    int64_t km_seeds_add_best(km_context *, km_seeds *seeds, const int64_t *rows, int64_t count)
    void km_seeds_add(km_context *, km_seeds *seeds, const double *point)
    void km_seeds_gains(
        km_context *, km_seeds *seeds, const double *points, int exponent,
        const double *candidates, int64_t count, uint64_t *gains)
    void km_seeds_take(km_context *, km_seeds *seeds, const double *point, int candidate)
    void km_seeds_draw(
        const km_seeds *seeds, uint64_t stream, int64_t count, int64_t *rows)


cdef extern from "engine/chart.h" nogil:
    ctypedef struct km_gauge:
        km_data *data

    ctypedef struct km_bracket:
        double low, high

    ctypedef struct km_chart_part:
        km_gauge gauge
        const int32_t *rows
        int64_t count
        int allowed

    ctypedef struct km_chart:
        km_chart_part parts[2]
        int64_t centers, width
        km_bracket *entries
        int32_t *ids
        double *rest
        int32_t *nearest
        const double *factors
        const double *prices

    void km_chart_fill(km_context *, km_chart *chart, const double *centers)
    void km_chart_free(km_chart *chart)
    km_bracket *km_chart_entry(const km_chart *chart, int64_t node, int32_t center)
    double km_chart_exact(km_chart *chart, int64_t node, int32_t center)
    double km_chart_low(const km_chart *chart, int64_t node, int32_t center)
    double km_chart_high(km_chart *chart, int64_t node, int32_t center)


cdef extern from "engine/transport.h" nogil:
    ctypedef struct km_items:
        km_gauge gauge
        int32_t count, clusters
        const int32_t *rows
        const double *rates
        const int64_t *supplies
        int32_t *labels
        int64_t *loads

    ctypedef struct km_survey:
        double *margins

    ctypedef struct km_arcs:
        int64_t scans

    ctypedef struct km_transport:
        km_items items
        km_survey survey
        km_arcs arcs
        int allowed
        int64_t changed, paths

    void km_transport_solve(
        km_context *, km_transport *transport, const double *centers, const int64_t *lower,
        const int64_t *upper, double *prices, bint keeps_ties)
    void km_transport_free(km_transport *transport)
