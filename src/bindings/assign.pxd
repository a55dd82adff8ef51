# The C interface of src/assign/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_data, km_morton_tree


cdef extern from "assign/morton_tree.h" nogil:
    void km_morton_tree_free(km_morton_tree *tree)


cdef extern from "assign/assigner.h" nogil:
    enum:
        KM_FILTER, KM_BOUNDS, KM_QUANTIZED, KM_BOXES, KM_FORCED

    ctypedef struct km_work:
        int64_t quantized, floats, reference

    ctypedef struct km_assigner:
        km_data *data
        int32_t *labels
        int allowed
        int64_t passes, chunk_rows, most_groups
        km_work work

    ctypedef struct km_chunk:
        int64_t count
        int32_t *labels
        float *bounds
        bint has_bounds

    void km_assigner_assign(km_context *, km_assigner *assigner, const double *centers, int64_t count)
    void km_assigner_adopt(
        km_context *, km_assigner *assigner, const double *centers, int64_t count,
        const double *squares)
    void km_assigner_free(km_assigner *assigner)
    void km_assigner_move(km_context *, km_assigner *assigner, const double *centers, int64_t count)
    int64_t km_chunk_bounds(const km_assigner *assigner, int64_t rows)
    bint km_chunk_is_settled(km_context *, const km_assigner *assigner, const km_chunk *chunk)
    void km_chunk_label(
        km_context *, const km_assigner *assigner, const km_chunk *chunk, km_data *data, bint lasting)


cdef extern from "assign/top_k.h" nogil:
    void km_top_k(
        km_context *, km_data *data, const double *centers, int64_t count, int allowed,
        int64_t wanted, int32_t *labels, double *squares)
