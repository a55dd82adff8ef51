# Random draws, and the state of k-means++.

MASS_BITS, MASS_FALL = c.KM_MASS_BITS, c.KM_MASS_FALL


def substream(uint64_t stream, uint64_t index):
    """Return the stream of random numbers that has this index within another."""
    return c.km_random(stream, index)


def skip(uint64_t stream, uint64_t count):
    """Return the stream that lacks the first `count` numbers of this one."""
    return c.km_skip(stream, count)


def integers(uint64_t stream, int64_t count):
    """Return the first numbers of a stream."""
    result = np.empty(count, np.uint64)
    cdef uint64_t *out = <uint64_t *>address(result)
    cdef int64_t i
    with nogil:
        for i in range(count):
            out[i] = c.km_random(stream, i)
    return result


def race(uint64_t stream, int64_t n_rows, const double[::1] weights, int n_threads):
    """Return exponential waiting times, with the weights as rates."""
    require(weights is None or weights.shape[0] == n_rows)
    cdef const double *speeds = NULL
    if weights is not None:
        speeds = &weights[0]
    result = np.empty(n_rows)
    cdef double *out = <double *>address(result)
    cdef c.km_context context = begin(current_kernels(), n_threads)
    with nogil:
        c.km_race(&context, stream, speeds, n_rows, out)
    finish(&context)
    return result


cdef class Seeds:
    """Up to `capacity` seeds, with each row's nearest in `labels` and `squares`."""

    cdef c.km_seeds seeds
    cdef Rows rows
    cdef object weights
    cdef int n_threads
    cdef readonly object labels, squares

    def __cinit__(self, Rows rows not None, weights, int64_t capacity, int n_threads):
        cdef int64_t n_rows = rows.data.rows.count
        require(0 < capacity <= INT32_MAX and n_rows > 0)
        self.rows, self.weights, self.n_threads = rows, weights, n_threads
        self.labels = np.empty(n_rows + c.KM_PANEL, np.int32)[:n_rows]
        self.squares = np.empty(n_rows)
        self.seeds.data = &rows.data
        self.seeds.weights = rows.weights(weights)
        self.seeds.squares = <double *>address(self.squares)
        self.seeds.labels = <int32_t *>address(self.labels)
        self.seeds.capacity = capacity
        self.seeds.allowed = allowed_devices("lloyd")
        cdef c.km_context context = begin(rows.kernels, n_threads)
        with nogil:
            c.km_seeds_start(&context, &self.seeds)
        finish(&context)

    def __dealloc__(self):
        c.km_seeds_free(&self.seeds)

    @property
    def exhausted(self):
        """Whether every row of positive weight coincides with a seed."""
        return self.seeds.total == 0

    def draw(self, uint64_t stream, int64_t count):
        """Return rows drawn in proportion to weight times squared distance."""
        require(self.seeds.total > 0)
        result = np.empty(count, np.int64)
        c.km_seeds_draw(&self.seeds, stream, count, <int64_t *>address(result))
        return result

    def add(self, const double[::1] point not None):
        """Add any point."""
        require(point.shape[0] == self.rows.data.rows.columns)
        require(self.seeds.count < self.seeds.capacity)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            c.km_seeds_add(&context, &self.seeds, &point[0])
        finish(&context)

    def add_best(self, const int64_t[::1] candidates not None):
        """Add the row that lowers the weighted sum of `squares` most, and return it."""
        cdef int64_t i, best
        require(candidates.shape[0] > 0 and self.seeds.count < self.seeds.capacity)
        for i in range(candidates.shape[0]):
            require(0 <= candidates[i] < self.rows.data.rows.count)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            best = c.km_seeds_add_best(&context, &self.seeds, &candidates[0], candidates.shape[0])
        finish(&context)
        return best


def seed_gains(Rows rows not None, weights, squares not None, labels not None,
               const double[:, ::1] points not None, int exponent,
               const double[:, ::1] candidates not None, bint lasting, int n_threads):
    """Return the mass that each candidate would take from rows that know their nearest point.

    Also return for each row the mask of the candidates that would take it, or None if they are too
    many for that. With `lasting` the rows will come again, and may get a cache.
    """
    cdef int64_t n_rows = rows.data.rows.count
    padded = np.empty(n_rows + c.KM_PANEL, np.int32)
    padded[:n_rows] = labels
    gains = np.empty(candidates.shape[0], np.uint64)
    cdef uint64_t *out = <uint64_t *>address(gains)
    cdef const double *known = rows.centers(points)
    cdef const double *tried = rows.centers(candidates)
    cdef c.km_seeds seeds
    memset(&seeds, 0, sizeof(seeds))
    seeds.data = &rows.data
    seeds.weights = rows.weights(weights)
    seeds.squares = <double *>rows.weights(squares)
    seeds.labels = <int32_t *>address(padded)
    seeds.capacity = points.shape[0]
    takers = np.zeros(n_rows, np.uint16) if candidates.shape[0] <= c.KM_PANEL else None
    if takers is not None:
        seeds.takers = <uint16_t *>address(takers)
    seeds.allowed = allowed_devices("lloyd") & ~(0 if lasting else c.KM_CODES)
    cdef c.km_context context = begin(rows.kernels, n_threads)
    with nogil:
        c.km_seeds_gains(&context, &seeds, known, exponent, tried, candidates.shape[0], out)
        c.km_seeds_free(&seeds)
    finish(&context)
    return gains, takers


def take_rows(Rows rows not None, uint16_t[::1] takers not None, int candidate,
              const double[:, ::1] point not None, int32_t label, double[::1] squares not None,
              int32_t[::1] labels not None, int n_threads):
    """Give the rows that a candidate of `seed_gains` takes its label and their distance from it."""
    require(0 < rows.data.rows.count == takers.shape[0] == squares.shape[0] == labels.shape[0])
    require(0 <= candidate < c.KM_PANEL)
    cdef const double *values = rows.centers(point)
    cdef c.km_seeds seeds
    memset(&seeds, 0, sizeof(seeds))
    seeds.data, seeds.capacity = &rows.data, label
    seeds.takers, seeds.squares, seeds.labels = &takers[0], &squares[0], &labels[0]
    cdef c.km_context context = begin(rows.kernels, n_threads)
    with nogil:
        c.km_seeds_take(&context, &seeds, values, candidate)
        c.km_seeds_free(&seeds)
    finish(&context)
