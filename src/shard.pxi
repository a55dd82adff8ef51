# Assignment of rows to their nearest centers.

cdef class Labeller:
    """Labels the same rows again and again. `passes` says about how often."""

    cdef c.km_shard shard
    cdef Rows rows
    cdef int n_threads
    cdef object centers  # The engine reads them again in the next pass.
    cdef readonly object labels

    def __cinit__(self, Rows rows not None, str algorithm, int64_t passes, int n_threads):
        self.rows, self.n_threads = rows, n_threads
        self.labels = np.empty(rows.data.rows.count, np.int32)
        self.shard.data = &rows.data
        self.shard.labels = <int32_t *>address(self.labels)
        self.shard.allowed = allowed_devices(algorithm)
        self.shard.passes = passes

    def __dealloc__(self):
        c.km_shard_free(&self.shard)

    def assign(self, centers not None):
        """Update `labels`. The centers must not be modified before the next call."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            c.km_shard_assign(&context, &self.shard, points, matrix.shape[0])
        self.centers = centers
        finish(&context)

    def adopt(self, centers not None, labels not None, squares not None):
        """Take the known result of `assign`, and derive bounds from its squared distances."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        cdef const double *known = self.rows.weights(squares)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        self.labels[:] = labels
        with nogil:
            c.km_shard_adopt(&context, &self.shard, points, matrix.shape[0], known)
        self.centers = centers
        finish(&context)

    @property
    def work(self):
        """The pairs of a row and a center that each stage of the last pass computed."""
        return self.shard.work
