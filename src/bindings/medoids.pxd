# The C interface of src/methods/medoids/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_space


cdef extern from "methods/medoids/fasterpam.h" nogil:
    ctypedef struct km_client:
        pass

    ctypedef struct km_swap:
        double gain, loss
        int64_t slot

    ctypedef struct km_pam:
        int64_t rows
        int32_t slots
        km_swap *best_swaps
        const km_space *space
        const double *stored
        int64_t first_stored

    int km_threads_for(const km_context *, double cycles)
    km_pam km_pam_new(
        int64_t rows, int32_t slots, km_client *clients, double *table, km_swap *best_swaps,
        const km_space *space)
    double km_pam_strip_cycles(const km_pam *pam)
    void km_pam_evaluate(km_context *, const km_pam *pam, const int64_t *strips, int64_t count)
    void km_pam_cluster_sums(km_context *, const km_pam *pam, const km_client *members,
                             double *sums)
    void km_pam_place(km_context *, const km_pam *pam, int32_t slot, int64_t row)
