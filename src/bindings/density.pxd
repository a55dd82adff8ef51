# The C interface of src/methods/density/. The headers there document it.

from libc.stdint cimport int32_t, uint8_t

from core cimport km_context
from neighbors cimport km_kd_tree


cdef extern from "methods/density/dbscan.h" nogil:
    void km_dbscan(
        km_context *, const km_kd_tree *tree, double radius, double min_weight,
        const double *weights, int32_t *labels, uint8_t *is_core)
