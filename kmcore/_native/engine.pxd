# What the other native modules may cimport from the engine.
from constrained cimport km_cost_table


cdef class CostTable:
    cdef km_cost_table table
    cdef readonly object costs, entries, ids
