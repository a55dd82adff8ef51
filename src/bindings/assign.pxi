# The assignment step of Lloyd's algorithm (assign/assigner.h). kmcore._lloyd runs its loop on it,
# and the estimators that have centers predict with it.

cdef dict ALGORITHMS = {"lloyd": KM_LLOYD, "elkan": KM_ELKAN, "auto": KM_AUTO}
cdef dict STRATEGIES = strategy_names()


cdef dict strategy_names():
    """Map each value of KMCORE_ENGINE to a row of the strategy table, and whether to quantize."""
    cdef int row = 0
    names = {}
    while km_strategies[row]:
        names[km_strategies[row].name.decode()] = row, False
        if km_strategies[row].quantized_name:
            names[km_strategies[row].quantized_name.decode()] = row, True
        row += 1
    return names


cdef km_allowed allowed_strategies(str algorithm) except *:
    forced = setting("KMCORE_ENGINE", STRATEGIES)
    if forced is None:
        return km_allow(<km_algorithm><int>ALGORITHMS[algorithm])
    return km_force(km_strategies[<int>forced[0]], forced[1])


cdef class PackedCenters:
    """Centers in float32 or float64, packed to search about `n_rows` rows that are like `rows`.

    The centers must not be modified. Nothing here changes after it is made, so that, unlike the
    other objects, it may be used by several threads at once and after a failed search.
    """

    cdef km_prepared prepared
    cdef Rows centers
    cdef km_allowed allowed
    cdef km_element computes_as
    cdef bint is_sparse

    def __cinit__(self, centers not None, Rows rows not None, int64_t n_rows, int n_threads):
        self.centers, self.allowed = Rows(centers), allowed_strategies("lloyd")
        self.centers.kernels = rows.kernels
        self.computes_as = km_computes_as(rows.data.rows.type)
        self.is_sparse = rows.data.rows.starts != NULL
        cdef km_rows *values = &self.centers.data.rows
        require(centers.flags.c_contiguous and 0 < values.count <= INT32_MAX)
        require(values.columns == rows.data.rows.columns)
        values.stride = values.columns * self.centers.view.itemsize  # That of one row is arbitrary.
        cdef km_context context = begin(rows.kernels, n_threads)
        with nogil:
            self.prepared = km_prepare(&context, values, &rows.data.rows, n_rows, self.allowed)
        finish(&context)

    def __dealloc__(self):
        km_prepared_free(&self.prepared)

    cpdef bint suits(self, Rows rows) except -1:
        """Tell whether these rows, and the settings of the engine, are like those it was for."""
        cdef km_allowed allowed = allowed_strategies("lloyd")
        require(rows is not None and rows.data.rows.columns == self.centers.data.rows.columns)
        return (
            rows.kernels == self.centers.kernels
            and km_computes_as(rows.data.rows.type) == self.computes_as
            and (rows.data.rows.starts != NULL) == self.is_sparse
            and allowed.forced == self.allowed.forced
            and allowed.quantized == self.allowed.quantized)

    def nearest(self, Rows rows not None, int64_t wanted, int n_threads):
        """Return the labels and squared distances of each row's `wanted` nearest centers."""
        require(self.suits(rows) and 1 <= wanted <= self.centers.data.rows.count)
        shape = rows.data.rows.count, wanted
        labels, sq_dists = np.empty(shape, np.int32), np.empty(shape)
        cdef int32_t *out_labels = <int32_t *>address(labels)
        cdef double *out_sq_dists = <double *>address(sq_dists)
        cdef km_context context = begin(rows.kernels, n_threads)
        with nogil:
            km_search_prepared(
                &context, &self.prepared, &rows.data.rows, wanted, out_labels, out_sq_dists)
        finish(&context)
        return labels, sq_dists


def nearest(Rows rows not None, centers not None, int64_t wanted, int n_threads):
    """Do as `PackedCenters.nearest`, for centers that are searched once."""
    packed = PackedCenters(centers, rows, rows.data.rows.count, n_threads)
    return packed.nearest(rows, wanted, n_threads)


def same_bytes(one not None, other not None, int n_threads):
    """Tell whether two C-contiguous float matrices of one shape and type hold the same bytes."""
    cdef Rows first = Rows(one), second = Rows(other)
    require(one.flags.c_contiguous and other.flags.c_contiguous)
    require(first.view.len == second.view.len)
    cdef km_context context = begin(first.kernels, n_threads)
    cdef bint same
    with nogil:
        same = km_same_bytes(
            &context, <const char *>first.view.buf, <const char *>second.view.buf, first.view.len)
    finish(&context)
    return same


cdef class Assigner:
    """Finds the nearest center of every row, pass after pass. `passes` says about how often.

    Rows in memory are one chunk, which the assigner keeps itself: a pass is one call of `assign`.

    Dense rows may instead come in chunks of up to `chunk_rows`, with room for `most_groups` lower
    bounds a row. Then `rows` is a sample that sets the centering and scaling. A pass is one `move`,
    and exactly one `label` or successful `label_unread` for each chunk that keeps its bounds.
    """

    cdef km_assigner assigner
    cdef Rows rows
    cdef int n_threads
    cdef object centers  # The engine reads them again in the next pass.
    cdef readonly object labels

    def __cinit__(self, Rows rows not None, str algorithm, int64_t passes, int n_threads,
                  int64_t chunk_rows=0, int64_t most_groups=0):
        require(chunk_rows == 0 or (chunk_rows > 0 and rows.data.rows.starts == NULL))
        self.rows, self.n_threads = rows, n_threads
        self.labels = np.empty(rows.data.rows.count, np.int32)
        self.assigner = km_assigner_new(
            &rows.data, <int32_t *>address(self.labels), allowed_strategies(algorithm), passes,
            km_chunk_limits(chunk_rows, most_groups))

    def __dealloc__(self):
        km_assigner_free(&self.assigner)

    def assign(self, centers not None):
        """Update `labels`. The centers must not be modified before the next call."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        require(self.assigner.limits.rows == 0)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_assigner_assign(&context, &self.assigner, points, matrix.shape[0])
        self.centers = centers
        finish(&context)

    def adopt(self, centers not None, labels not None, sq_distances not None):
        """Take the known result of `assign`, and derive bounds from its squared distances."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        cdef const double *sq_dists = self.rows.weights(sq_distances)
        require(self.assigner.limits.rows == 0)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        self.labels[:] = labels
        with nogil:
            km_assigner_adopt(&context, &self.assigner, points, matrix.shape[0], sq_dists)
        self.centers = centers
        finish(&context)

    def move(self, centers not None):
        """Take the next centers for the chunks, as many as before. They must not be modified."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.rows.centers(matrix)
        require(self.assigner.limits.rows > 0)
        require(self.centers is None or len(self.centers) == matrix.shape[0])
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_assigner_move(&context, &self.assigner, points, matrix.shape[0])
        self.centers = centers
        finish(&context)

    cdef int64_t bounds_size(self, int64_t n_rows) except -1:
        require(self.assigner.limits.rows > 0 and self.centers is not None)
        return km_assigner_memory_size(&self.assigner, n_rows)

    def new_bounds(self, int64_t n_rows):
        """Return room for the bounds of a chunk, which is empty if the strategy keeps none."""
        return np.empty(self.bounds_size(n_rows), np.float32)

    cdef km_chunk chunk(self, int32_t[::1] labels, float[::1] bounds, bint is_known) except *:
        cdef km_chunk chunk = km_chunk(labels.shape[0], &labels[0], NULL, is_known, False)
        cdef int64_t size = self.bounds_size(chunk.count)
        if bounds is not None and bounds.shape[0]:
            require(bounds.shape[0] == size)
            chunk.memory = &bounds[0]
        return chunk

    def label(self, Rows rows not None, labels not None, bounds, bint is_known, bint lasting):
        """Update a chunk's labels and bounds, which are those of the last centers if `is_known`.

        With `lasting`, the same `rows` will come again, so they may be given a cache.
        """
        cdef km_chunk chunk = self.chunk(labels, bounds, is_known)
        cdef const km_rows *own = &self.rows.data.rows
        require(rows.data.rows.count == chunk.count and rows.data.rows.columns == own.columns)
        require(km_computes_as(rows.data.rows.type) == km_computes_as(own.type))
        require(rows.data.rows.starts == NULL)
        require(rows.kernels == self.rows.kernels)
        chunk.is_lasting = lasting
        cdef km_context context = begin(rows.kernels, self.n_threads)
        with nogil:
            km_assigner_label(&context, &self.assigner, &chunk, &rows.data)
        finish(&context)

    def label_unread(self, labels not None, bounds not None):
        """Do what `label` does without the rows, if the bounds suffice. Tell whether they do."""
        cdef km_chunk chunk = self.chunk(labels, bounds, True)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        cdef bint is_done
        with nogil:
            is_done = km_assigner_label_unread(&context, &self.assigner, &chunk)
        finish(&context)
        return is_done

    @property
    def work(self):
        """The pairs of a row and a center that each stage of the last pass computed."""
        return self.assigner.work
