# Random numbers for searches. They follow from the state alone, so a search always repeats.
from libc.stdint cimport int32_t, uint64_t


cdef inline int32_t draw(uint64_t *state, int32_t bound) noexcept nogil:
    """Return a number below `bound`, from the high bits of Knuth's linear generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return <int32_t>((state[0] >> 32) * <uint64_t>bound >> 32)
