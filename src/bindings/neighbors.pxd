# The C interface of src/neighbors/. The headers there document it.

from libc.stdint cimport int32_t

from core cimport km_context
from matrix cimport km_rows, km_space


cdef extern from "neighbors/radius_search.h" nogil:
    ctypedef struct km_kd_tree:
        int32_t count

    km_space km_kd_tree_precomputed(km_rows rows)
    void km_kd_tree_build(km_context *, km_kd_tree *tree, const km_space *space)
    void km_kd_tree_free(km_kd_tree *tree)
    void km_kth_neighbor_distances(km_context *, const km_kd_tree *tree, int32_t rank, double *out)
