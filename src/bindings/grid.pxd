# The C interface of src/methods/grid/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint16_t

from core cimport km_context
from matrix cimport km_rows


cdef extern from "methods/grid/sting.h" nogil:
    const int64_t KM_FARTHEST_PLACE

    ctypedef struct km_mesh:
        int64_t axes, intervals
        const int64_t *columns
        const double *lows
        const double *highs

    ctypedef struct km_cell_table:
        int64_t axes, count

    ctypedef struct km_peak_search:
        int64_t n_cells, n_order, n_offsets, n_near
        const double *density
        const int32_t *order
        const int64_t *offsets
        double ratio, noise

    km_cell_table km_cell_table_new(int64_t axes, int64_t *places, int32_t *slots, int64_t n_slots)
    void km_merge_peaks(km_context *, const km_peak_search *, int32_t *out)
    void km_widen_ranges(const km_rows *, double *lows, double *highs)
    void km_locate(km_context *, const km_rows *, const km_mesh *, int64_t *places)
    void km_add_cells(km_cell_table *, const int64_t *places, int64_t count, int32_t *out)
    void km_find_cells(
        km_context *, const km_cell_table *, const int64_t *places, int64_t count, int32_t *out)
    void km_summarize_rows(
        const km_rows *, const double *weights, const int32_t *cells, double *summaries)
    void km_merge_summaries(
        const double *parts, int64_t count, int64_t columns, const int32_t *cells,
        double *summaries)
    void km_connect_cells(
        km_context *, const km_cell_table *, const int64_t *steps, int64_t n_steps, int32_t *out)


cdef extern from "methods/grid/clique.h" nogil:
    ctypedef struct km_unit_members:
        int64_t count
        const int32_t *rows
        const int32_t *units

    void km_weigh_units(
        km_context *, const km_unit_members *, const uint16_t *codes, int64_t n_rows,
        int64_t intervals, const double *weights, const int64_t *chosen, int64_t n_chosen,
        int64_t n_keys, double *out)
    int64_t km_narrow_members(
        const km_unit_members *, const uint16_t *codes, int64_t intervals, const int32_t *numbers,
        int32_t *rows, int32_t *units)
