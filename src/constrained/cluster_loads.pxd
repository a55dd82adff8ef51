# Loads of clusters against their bounds.
from libc.stdint cimport int32_t, int64_t


cdef struct Loads:
    int64_t *of
    const int64_t *lower
    const int64_t *upper


cdef inline int64_t violation(const Loads *loads, int32_t cluster, int64_t more) noexcept nogil:
    """How far a cluster would lie outside its bounds with so much more load."""
    cdef int64_t load = loads.of[cluster] + more
    return max(load - loads.upper[cluster], loads.lower[cluster] - load, 0)


cdef inline int64_t violation_change(const Loads *loads, int32_t cluster, int64_t more) noexcept nogil:
    return violation(loads, cluster, more) - violation(loads, cluster, 0)
