# What the other native modules may cimport from the engine.
from libc.stdint cimport int32_t, int64_t

from constrained cimport km_cost_table
from matrix cimport km_data


cdef class CostTable:
    cdef km_cost_table table
    cdef int n_threads
    cdef list kept  # The owners of the memory that `table` points to.
    cdef object centers, potentials
    cdef readonly object nearest

    cdef void *keep(self, array) except? NULL
    cdef int set_part(self, int index, km_data *data, const int32_t *rows,
                      int64_t count) except -1
