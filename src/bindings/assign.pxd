# The C interface of src/assign/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_rows


cdef extern from "assign/morton_tree.h" nogil:
    ctypedef struct km_tree

    ctypedef struct km_data:
        km_rows rows
        km_tree *tree

    void km_data_free(km_data *data)
    void km_tree_free(km_tree *tree)


cdef extern from "assign/assigner.h" nogil:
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


cdef extern from "assign/top_k.h" nogil:
    void km_nearest(
        km_context *, km_data *data, const double *centers, int64_t count, int allowed,
        int64_t wanted, int32_t *labels, double *squares)
