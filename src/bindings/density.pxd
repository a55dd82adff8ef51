# The C interface of src/methods/density/. The headers there document it.

from libc.stdint cimport int32_t, uint8_t

from core cimport km_context
from matrix cimport km_space
from neighbors cimport km_search_index


cdef extern from "methods/density/dbscan.h" nogil:
    void km_dbscan(
        km_context *, const km_search_index *, double radius, double min_weight,
        const double *weights, int32_t *labels, uint8_t *is_core)
    void km_dbscan_predict(
        km_context *, const km_search_index *, const km_space *queries, double radius,
        const int32_t *clusters, int32_t *labels)
