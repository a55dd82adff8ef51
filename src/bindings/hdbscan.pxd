# The C interface of src/methods/density/condensed_tree.h, which documents it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context


cdef extern from "methods/density/condensed_tree.h" nogil:
    ctypedef struct km_condensed_tree:
        int32_t count
        int32_t *parents
        int32_t *sizes
        double *births
        double *deaths
        double *stabilities

    ctypedef struct km_selection:
        int takes_leaves
        int allows_root
        int64_t max_size
        double epsilon

    int64_t km_most_nodes(int64_t rows, int64_t min_size)
    void km_condense_tree(
        km_context *, int64_t rows, const int64_t *pairs, const double *lengths, int64_t min_size,
        km_condensed_tree *, int32_t *homes, double *levels)
    void km_select_clusters(km_context *, const km_condensed_tree *, km_selection, int32_t *owners)
    void km_least_deaths(const km_condensed_tree *, double *out)
