# What the combinatorial searches in this folder share: a count of their work, random numbers, and
# the loads of clusters against their bounds.
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef enum:
    NONE = -1


# Budgets count steps rather than time, so that a search ends at the same point on every machine.
cdef struct Meter:
    int64_t spent, polled


cdef inline int spend(Meter *meter, int64_t steps) except -1 nogil:
    """Count some steps, and answer Ctrl-C now and then."""
    meter.spent += steps
    if meter.spent - meter.polled > 1 << 20:
        meter.polled = meter.spent
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline int32_t draw(uint64_t *state, int32_t bound) noexcept nogil:
    """Return a number below `bound`, from the high bits of Knuth's linear congruential RNG."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return <int32_t>((state[0] >> 32) * <uint64_t>bound >> 32)


cdef struct Loads:
    int64_t *of
    const int64_t *lower
    const int64_t *upper


cdef inline int64_t violation(const Loads *loads, int32_t cluster, int64_t more) noexcept nogil:
    """How far a cluster would lie outside its bounds with so much more load."""
    cdef int64_t load = loads.of[cluster] + more
    return max(load - loads.upper[cluster], loads.lower[cluster] - load, 0)


cdef inline int64_t violation_change(const Loads *loads, int32_t cluster,
                                     int64_t more) noexcept nogil:
    return violation(loads, cluster, more) - violation(loads, cluster, 0)
