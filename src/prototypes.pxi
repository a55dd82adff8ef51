# The passes of k-modes and k-prototypes.

cdef extern from "engine/prototypes.h" nogil:
    ctypedef struct km_mixed:
        int64_t rows, n_codes, n_numbers
        const int32_t *codes
        const double *numbers
        const int64_t *sizes
        const double *factors
        double gamma, margin

    ctypedef struct km_prototypes:
        int64_t count
        int32_t *codes
        double *numbers

    void km_mixed_pack(c.km_context *, km_mixed *table)
    void km_mixed_free(km_mixed *table)
    void km_mixed_assign(
        c.km_context *, const km_mixed *table, const km_prototypes *prototypes, int32_t *labels,
        double *distances)
    void km_mixed_update(
        c.km_context *, const km_mixed *table, const int32_t *labels, const double *weights,
        const uint8_t *is_stale, km_prototypes *prototypes)


cdef class MixedRows:
    """Rows of codes and numbers. Each code is below its column's entry in `sizes`."""

    cdef km_mixed table
    cdef object arrays  # Keeps alive what `table` points to.
    cdef int n_threads

    def __cinit__(
        self, const int32_t[:, ::1] codes not None, const double[:, ::1] numbers not None,
        const int64_t[::1] sizes not None, const double[::1] factors not None, double gamma,
        double margin, int n_threads,
    ):
        require(codes.shape[0] == numbers.shape[0] and codes.shape[1] == sizes.shape[0])
        require(factors.shape[0] == numbers.shape[1])
        self.arrays = codes, numbers, sizes, factors
        self.n_threads = n_threads
        self.table.rows, self.table.gamma = codes.shape[0], gamma
        self.table.n_codes, self.table.n_numbers = codes.shape[1], numbers.shape[1]
        self.table.codes, self.table.numbers = &codes[0, 0], &numbers[0, 0]
        self.table.sizes, self.table.factors, self.table.margin = &sizes[0], &factors[0], margin
        cdef c.km_context context = begin(current_kernels(), n_threads)
        with nogil:
            km_mixed_pack(&context, &self.table)
        finish(&context)

    def __dealloc__(self):
        km_mixed_free(&self.table)

    cdef km_prototypes prototypes(self, int32_t[:, ::1] modes, double[:, ::1] means) except *:
        require(0 < modes.shape[0] == means.shape[0] <= INT32_MAX)
        require(modes.shape[1] == self.table.n_codes and means.shape[1] == self.table.n_numbers)
        return km_prototypes(modes.shape[0], &modes[0, 0], &means[0, 0])

    def assign(self, modes not None, means not None):
        """Return each row's nearest prototype, and the distance to it."""
        cdef km_prototypes prototypes = self.prototypes(modes, means)
        labels, distances = np.empty(self.table.rows, np.int32), np.empty(self.table.rows)
        cdef int32_t *nearest = <int32_t *>address(labels)
        cdef double *least = <double *>address(distances)
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_mixed_assign(&context, &self.table, &prototypes, nearest, least)
        finish(&context)
        return labels, distances

    def update(
        self, modes not None, means not None, const int32_t[::1] labels not None,
        const double[::1] weights not None, const uint8_t[::1] is_stale not None,
    ):
        """Move the stale prototypes, in place, to the modes and means of their rows."""
        cdef km_prototypes prototypes = self.prototypes(modes, means)
        require(labels.shape[0] == self.table.rows and is_stale.shape[0] == prototypes.count)
        require(weights.shape[0] == self.table.rows)
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_mixed_update(
                &context, &self.table, &labels[0], &weights[0], &is_stale[0], &prototypes)
        finish(&context)
