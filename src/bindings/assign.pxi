# Assignment of rows to their nearest centers.

cdef class Assigner:
    """Labels the same rows again and again. `passes` says about how often."""

    cdef km_assigner assigner
    cdef Rows rows
    cdef int n_threads
    cdef object centers  # The engine reads them again in the next pass.
    cdef readonly object labels

    def __cinit__(self, Rows rows not None, str algorithm, int64_t passes, int n_threads):
        self.rows, self.n_threads = rows, n_threads
        self.labels = np.empty(rows.data.rows.count, np.int32)
        self.assigner.data = &rows.data
        self.assigner.labels = <int32_t *>address(self.labels)
        self.assigner.allowed = allowed_strategies(algorithm)
        self.assigner.passes = passes

    def __dealloc__(self):
        km_assigner_free(&self.assigner)

    def assign(self, centers not None):
        """Update `labels`. The centers must not be modified before the next call."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_assigner_assign(&context, &self.assigner, points, matrix.shape[0])
        self.centers = centers
        finish(&context)

    def adopt(self, centers not None, labels not None, squares not None):
        """Take the known result of `assign`, and derive bounds from its squared distances."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        cdef const double *known = self.rows.weights(squares)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        self.labels[:] = labels
        with nogil:
            km_assigner_adopt(&context, &self.assigner, points, matrix.shape[0], known)
        self.centers = centers
        finish(&context)

    @property
    def work(self):
        """The pairs of a row and a center that each stage of the last pass computed."""
        return self.assigner.work


cdef class ChunkAssigner:
    """Labels dense rows that come in chunks. The sample stands for them all in setting the frame.

    A chunk may keep bounds, for at most `most_groups` groups. They stay valid only if it is
    labelled exactly once after each move.
    """

    cdef km_assigner assigner
    cdef Rows sample
    cdef int n_threads
    cdef object centers

    def __cinit__(self, Rows sample not None, str algorithm, int64_t passes, int64_t chunk_rows,
                  int64_t most_groups, int n_threads):
        require(chunk_rows > 0 and sample.data.rows.starts == NULL)
        self.sample, self.n_threads = sample, n_threads
        self.assigner.data = &sample.data
        self.assigner.allowed = allowed_strategies(algorithm)
        self.assigner.passes = passes
        self.assigner.chunk_rows, self.assigner.most_groups = chunk_rows, most_groups

    def __dealloc__(self):
        km_assigner_free(&self.assigner)

    def move(self, centers not None):
        """Take the next centers, as many as before. They must not be modified."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.sample.centers(matrix)
        require(self.centers is None or len(self.centers) == matrix.shape[0])
        cdef km_context context = begin(self.sample.kernels, self.n_threads)
        with nogil:
            km_assigner_move(&context, &self.assigner, points, matrix.shape[0])
        self.centers = centers
        finish(&context)

    def new_bounds(self, int64_t n_rows):
        """Return room for the bounds of a chunk, which is empty if this plan keeps none."""
        return np.empty(km_chunk_bounds(&self.assigner, n_rows), np.float32)

    cdef km_chunk chunk(self, int32_t[::1] labels, float[::1] bounds, bint is_known) except *:
        cdef km_chunk chunk = km_chunk(labels.shape[0], &labels[0], NULL, False)
        require(self.centers is not None)
        if bounds is not None and bounds.shape[0]:
            require(bounds.shape[0] == km_chunk_bounds(&self.assigner, chunk.count))
            chunk.bounds, chunk.has_bounds = &bounds[0], is_known
        return chunk

    def label(self, Rows rows not None, labels not None, bounds, bint is_known, bint lasting):
        """Update a chunk's labels and bounds, which are those of the last centers if `is_known`."""
        cdef km_chunk chunk = self.chunk(labels, bounds, is_known)
        cdef const km_rows *own = &self.sample.data.rows
        require(rows.data.rows.count == chunk.count and rows.data.rows.columns == own.columns)
        require(rows.data.rows.type == own.type and rows.data.rows.starts == NULL)
        require(rows.kernels == self.sample.kernels)
        km_morton_tree_free(rows.data.tree)  # It may be in another frame.
        rows.data.tree = NULL
        cdef km_context context = begin(rows.kernels, self.n_threads)
        with nogil:
            km_chunk_label(&context, &self.assigner, &chunk, &rows.data, lasting)
        finish(&context)

    def label_unread(self, labels not None, bounds not None):
        """Do what `label` does without the rows, if the bounds suffice. Tell whether they do."""
        cdef km_chunk chunk = self.chunk(labels, bounds, True)
        cdef km_context context = begin(self.sample.kernels, self.n_threads)
        cdef bint is_settled
        with nogil:
            is_settled = km_chunk_is_settled(&context, &self.assigner, &chunk)
            if is_settled:
                km_chunk_label(&context, &self.assigner, &chunk, NULL, False)
        finish(&context)
        return is_settled
