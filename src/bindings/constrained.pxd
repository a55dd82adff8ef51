# The C interface of src/constrained/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t

from core cimport km_context
from matrix cimport km_data
from assign cimport km_allowed


cdef extern from "constrained/node_costs.h" nogil:
    ctypedef struct km_interval:
        double low, high

    ctypedef struct km_node_part:
        pass

    ctypedef struct km_node_costs:
        int64_t centers
        const double *potentials

    ctypedef struct km_cost_row:
        pass

    km_node_part km_node_part_new(
        km_data *data, const int32_t *rows, int64_t count, km_allowed allowed)
    km_node_costs km_node_costs_new(
        km_node_part first, km_node_part second, int64_t centers, int32_t *nearest,
        const double *factors, const double *potentials)
    void km_node_costs_free(km_node_costs *costs)
    void km_node_costs_set(km_context *, km_node_costs *costs, const double *centers)
    km_interval km_cost_row_interval(const km_node_costs *costs, km_cost_row row, int32_t center)


cdef extern from "constrained/cost_reader.h" nogil:
    ctypedef struct km_cost_reader:
        pass

    void km_cost_reader_open(km_context *, km_cost_reader *reader, km_node_costs *costs, int thread)
    void km_cost_reader_free(km_cost_reader *reader)
    km_cost_row km_cost_reader_row(km_cost_reader *reader, int32_t node)
    double km_cost_reader_exact(km_cost_reader *reader, int32_t node, int32_t center)


cdef extern from "constrained/cost_table.h" nogil:
    ctypedef struct km_cost_table:
        km_node_costs *costs
        int64_t width
        double *entries
        int32_t *ids
        bint is_filled

    km_cost_table km_cost_table_new(
        km_node_costs *costs, int64_t width, double *entries, int32_t *ids)
    void km_cost_table_fill(km_context *, km_cost_table *table, const uint8_t *skipped)
    double km_cost_table_exact(const km_cost_table *table, int64_t node, int32_t center)


cdef extern from "constrained/pair_search.h" nogil:
    ctypedef struct km_pair_problem:
        km_node_costs *costs
        int32_t nodes
        const int64_t *starts
        const int32_t *neighbors
        const double *strengths
        const double *weights
        const int32_t *pins
        int32_t *labels
        bint has_hard, has_soft

    ctypedef struct km_pair_search:
        int64_t steps

    void km_pair_search_init(km_context *, km_pair_search *search, km_pair_problem problem)
    void km_pair_search_free(km_pair_search *search)
    bint km_pair_search_relax(km_context *, km_pair_search *search, double cap)
    void km_pair_search_improve(km_context *, km_pair_search *search, int64_t budget, int32_t parts)
    double km_pair_search_penalty(km_pair_search *search)


cdef extern from "constrained/min_cost_flow.h" nogil:
    ctypedef struct km_flow_problem:
        int32_t clusters

    ctypedef struct km_move_heaps:
        int64_t scans

    ctypedef struct km_priced_assign:
        int32_t open_count

    ctypedef struct km_dual:
        pass

    ctypedef struct km_newton_goal:
        double tolerance, hopeless
        bint only_open

    ctypedef struct km_newton_result:
        int64_t changed
        int passes
        bint is_met
        double imbalance

    ctypedef struct km_min_cost_flow:
        km_flow_problem problem
        km_priced_assign assign
        km_move_heaps moves
        int64_t changed, paths

    km_flow_problem km_flow_problem_new(
        km_data *data, int32_t count, int32_t clusters, const int32_t *rows, const double *rates,
        const int64_t *supplies, int32_t *labels, int64_t *loads)
    km_min_cost_flow km_min_cost_flow_new(
        km_flow_problem problem, double *margins, km_allowed allowed)
    km_dual km_min_cost_flow_set(
        km_context *, km_min_cost_flow *flow, const double *centers, const int64_t *lower,
        const int64_t *upper, double *potentials)
    bint km_min_cost_flow_solve(
        km_context *, km_min_cost_flow *flow, km_dual dual, bint keeps_ties, double hopeless)
    km_newton_result km_dual_newton(km_context *, km_dual dual, km_newton_goal goal)
    void km_dual_predict(km_context *, km_dual dual)
    void km_min_cost_flow_free(km_min_cost_flow *flow)
