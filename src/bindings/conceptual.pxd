# The C interface of src/methods/conceptual/, whose headers document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context


cdef extern from "methods/conceptual/cobweb.h" nogil:
    enum: KM_MOST_CHILDREN

    ctypedef struct km_concept_layout:
        int64_t numeric
        int64_t categorical
        int64_t width
        const int64_t *starts
        const double *precisions

    ctypedef struct km_mixed_rows:
        int64_t count
        const double *numbers
        const int32_t *codes

    ctypedef struct km_concept_tree:
        km_concept_layout layout
        int32_t count
        int32_t *starts
        double *concepts

    void km_grow_concepts(
        km_context *, km_concept_tree *, int32_t capacity, const km_mixed_rows *, int32_t *places)
    void km_find_concepts(
        km_context *, const km_concept_tree *, const km_mixed_rows *, int32_t *leaves)
    int32_t km_cut_concepts(
        km_context *, const km_concept_tree *, int32_t parts, int32_t clusters, double *out)
