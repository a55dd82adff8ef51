# Counts the work of a search, and answers Ctrl-C as it goes.
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t


cdef struct Meter:
    int64_t spent, polled


cdef inline int spend(Meter *meter, int64_t steps) except -1 nogil:
    meter.spent += steps
    if meter.spent - meter.polled > 1 << 20:
        meter.polled = meter.spent
        with gil:
            PyErr_CheckSignals()
    return 0
