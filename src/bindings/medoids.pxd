# The C interface of src/methods/medoids/. The headers there document it.

from libc.stdint cimport int32_t, int64_t

from core cimport km_context
from matrix cimport km_space


cdef extern from "methods/medoids/fasterpam.h" nogil:
    ctypedef struct km_client:
        pass

    ctypedef struct km_offer:
        double gain, loss
        int64_t slot

    ctypedef struct km_swaps:
        int64_t rows
        int32_t slots
        km_client *clients
        double *table
        km_offer *offers
        const km_space *space
        const double *stored
        int64_t first_stored

    int km_threads_for(const km_context *, double cycles)
    double km_strip_cycles(const km_swaps *swaps)
    void km_swaps_evaluate(km_context *, const km_swaps *swaps, const int64_t *strips, int64_t count)
    void km_swaps_place(km_context *, const km_swaps *swaps, int32_t slot, int64_t row)
