# What the other native modules may cimport from the engine.
from constrained cimport km_cost_table


cdef class CostTable:
    cdef km_cost_table table
    cdef int n_threads
    cdef list kept  # The owners of the memory that `table` points to.
    cdef object centers, potentials
    cdef readonly object nearest

    cdef void *keep(self, array) except? NULL
