# The C interface of src/assign/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_data, km_morton_tree, km_rows


cdef extern from "assign/morton_tree.h" nogil:
    void km_morton_tree_free(km_morton_tree *tree)


cdef extern from "assign/strategy.h" nogil:
    ctypedef enum km_algorithm:
        KM_LLOYD, KM_ELKAN, KM_AUTO

    ctypedef struct km_strategy:
        const char *name
        const char *quantized_name

    ctypedef struct km_allowed:
        bint quantized
        const km_strategy *forced

    ctypedef struct km_work:
        int64_t quantized, floats, reference

    ctypedef struct km_chunk:
        int64_t count
        int32_t *labels
        void *memory
        bint is_known, is_lasting

    const km_strategy *km_strategies[]
    km_allowed km_allow(km_algorithm algorithm)
    km_allowed km_force(const km_strategy *strategy, bint quantized)


cdef extern from "assign/assigner.h" nogil:
    ctypedef struct km_chunk_limits:
        int64_t rows, groups

    ctypedef struct km_assigner:
        km_chunk_limits limits
        km_work work

    km_assigner km_assigner_new(
        km_data *data, int32_t *labels, km_allowed allowed, int64_t passes, km_chunk_limits limits)
    void km_assigner_free(km_assigner *assigner)
    void km_assigner_move(km_context *, km_assigner *assigner, const double *centers, int64_t count)
    int64_t km_assigner_memory_size(const km_assigner *assigner, int64_t rows)
    void km_assigner_label(
        km_context *, km_assigner *assigner, const km_chunk *chunk, km_data *data)
    bint km_assigner_label_unread(km_context *, km_assigner *assigner, const km_chunk *chunk)
    void km_assigner_assign(
        km_context *, km_assigner *assigner, const double *centers, int64_t count)
    void km_assigner_adopt(
        km_context *, km_assigner *assigner, const double *centers, int64_t count,
        const double *sq_dists)


cdef extern from "assign/prepared_centers.h" nogil:
    ctypedef struct km_prepared:
        pass

    km_prepared km_prepare(
        km_context *, const km_rows *centers, const km_rows *rows, int64_t n_rows,
        km_allowed allowed)
    void km_prepared_free(km_prepared *prepared)
    bint km_same_bytes(km_context *, const char *one, const char *other, int64_t size)


cdef extern from "assign/top_k.h" nogil:
    void km_search_prepared(
        km_context *, const km_prepared *prepared, const km_rows *rows, int64_t wanted,
        int32_t *labels, double *sq_dists)
