# The C interface of src/methods/density/. The headers there document it.

from libc.stdint cimport int32_t, uint8_t

from core cimport km_context
from matrix cimport km_space


cdef extern from "methods/density/dbscan.h" nogil:
    ctypedef struct km_index:
        int32_t count

    void km_index_build(km_context *, km_index *index, const km_space *space)
    void km_index_free(km_index *index)
    void km_ranked_distances(km_context *, const km_index *index, int32_t rank, double *out)
    void km_dbscan(
        km_context *, const km_index *index, double radius, double least_weight,
        const double *weights, int32_t *labels, uint8_t *is_core)
