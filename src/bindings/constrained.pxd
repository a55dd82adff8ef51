# The C interface of src/constrained/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t

from core cimport km_context
from matrix cimport km_data
from assign cimport km_allowed


cdef extern from "constrained/cost_table.h" nogil:
    ctypedef struct km_interval:
        double low, high

    ctypedef struct km_cost_table_part:
        pass

    ctypedef struct km_cost_table:
        int64_t centers, width
        km_interval *entries
        int32_t *ids
        double *rest
        int32_t *nearest
        const double *potentials
        const uint8_t *skipped

    km_cost_table_part km_cost_table_part_new(
        km_data *data, const int32_t *rows, int64_t count, km_allowed allowed)
    km_cost_table km_cost_table_new(
        km_cost_table_part first, km_cost_table_part second, int64_t centers, int64_t width,
        km_interval *entries, int32_t *ids, double *rest, int32_t *nearest, const double *factors,
        const double *potentials)
    void km_cost_table_fill(km_context *, km_cost_table *table, const double *centers)
    void km_cost_table_free(km_cost_table *table)
    km_interval *km_cost_table_entry(const km_cost_table *table, int64_t node, int32_t center)
    double km_cost_table_exact(km_cost_table *table, int64_t node, int32_t center)
    double km_cost_table_low(const km_cost_table *table, int64_t node, int32_t center)
    double km_cost_table_high(km_cost_table *table, int64_t node, int32_t center)


cdef extern from "constrained/pair_scan.h" nogil:
    ctypedef struct km_node_graph:
        int32_t nodes
        const int64_t *starts
        const int32_t *neighbors
        const double *strengths

    enum:
        KM_MAY_MOVE
        KM_BINDS

    void km_scan_pairs(km_context *, km_node_graph graph, const int32_t *labels,
                       const int32_t *ideals, uint8_t *flags)
    void km_pair_components(km_context *, km_node_graph graph, int32_t *out)


cdef extern from "constrained/min_cost_flow.h" nogil:
    ctypedef struct km_flow_problem:
        int32_t clusters

    ctypedef struct km_move_heaps:
        int64_t scans

    ctypedef struct km_min_cost_flow:
        km_flow_problem problem
        km_move_heaps moves
        int64_t changed, paths

    km_flow_problem km_flow_problem_new(
        km_data *data, int32_t count, int32_t clusters, const int32_t *rows, const double *rates,
        const int64_t *supplies, int32_t *labels, int64_t *loads)
    km_min_cost_flow km_min_cost_flow_new(
        km_flow_problem problem, double *margins, km_allowed allowed)
    void km_min_cost_flow_solve(
        km_context *, km_min_cost_flow *flow, const double *centers, const int64_t *lower,
        const int64_t *upper, double *potentials, bint keeps_ties)
    void km_min_cost_flow_free(km_min_cost_flow *flow)
