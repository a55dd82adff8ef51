# The bindings of the seedings and samples in src/kmeans/: k-means++ and draws by importance.
# kmcore._sampling and seeding use them. kmeans.pxd declares the C functions.

# The state of k-means++.

D2_WEIGHT_FALL = KM_D2_WEIGHT_FALL


def d2_exponent(int64_t n_rows, double largest):
    """Return the exponent of the D² weights, given the largest weight times squared distance."""
    return km_d2_exponent(n_rows, largest)


def d2_pick_parts(const uint64_t[::1] sums not None, uint64_t rng_key, int64_t count):
    """Return the part in which each draw falls, and its offset within that part's sum."""
    cdef uint64_t offset, total = np.sum(sums)
    require(total > 0)
    picks = []
    for draw in range(count):
        part = km_d2_pick_part(&sums[0], total, rng_key, draw, &offset)
        picks.append((part, offset))
    return picks


cdef km_d2_weights as_d2_weights(
    const double[::1] sq_dists, const double[::1] weights, int exponent
) except *:
    require(sq_dists.shape[0] > 0 and (weights is None or weights.shape[0] == sq_dists.shape[0]))
    cdef const double *factors = NULL
    if weights is not None:
        factors = &weights[0]
    return km_d2_weights_new(&sq_dists[0], factors, exponent)


def d2_sum(sq_dists not None, weights, int exponent):
    """Return the total D² weight of one part."""
    cdef km_d2_weights d2 = as_d2_weights(sq_dists, weights, exponent)
    return km_d2_sum(&d2, 0, len(sq_dists))


def d2_pick_row(sq_dists not None, weights, int exponent, uint64_t offset):
    """Return the row at this offset within one part."""
    cdef km_d2_weights d2 = as_d2_weights(sq_dists, weights, exponent)
    return km_d2_pick_row(&d2, 0, len(sq_dists), offset)


cdef class ChunkSeeds:
    """The k-means++ state of one chunk: each row's nearest seed, in `labels` and `sq_dists`.

    If it begins with `count` seeds, the caller fills those arrays. With `lasting` the same `Rows`
    will come again, and may get a cache.
    """

    cdef km_seeds seeds
    cdef int n_threads
    cdef readonly object labels, sq_dists

    def __init__(self, Rows rows not None, int64_t count, int64_t capacity, bint lasting,
                 int n_threads):
        cdef int64_t n_rows = rows.data.rows.count
        require(0 <= count <= capacity <= INT32_MAX and capacity > 0 and n_rows > 0)
        self.n_threads = n_threads
        self.labels = np.empty(n_rows + KM_PANEL, np.int32)[:n_rows]
        self.sq_dists = np.empty(n_rows)
        cdef km_allowed allowed = allowed_strategies("lloyd")
        allowed.quantized &= lasting
        cdef km_context context = begin(rows.kernels, n_threads)
        self.seeds = km_seeds_new(
            &context, &rows.data.rows, <double *>address(self.sq_dists),
            <int32_t *>address(self.labels), count, capacity, allowed)
        finish(&context)

    def __dealloc__(self):
        km_seeds_free(&self.seeds)

    @property
    def count(self):
        """The number of seeds that this chunk has added."""
        return self.seeds.count

    def step(self, Rows rows not None, weights, const double[:, ::1] points not None,
             int64_t winner, int exponent, const double[:, ::1] candidates not None):
        """Add the last of the seeds `points` if it is new, and return the candidates' gains."""
        cdef int64_t count = points.shape[0], n_candidates = candidates.shape[0]
        require(0 < self.seeds.count <= count <= min(self.seeds.count + 1, self.seeds.capacity))
        require(rows.data.rows.count == len(self.labels) and candidates.shape[1] == points.shape[1])
        cdef const double *factors = rows.weights(weights)
        cdef const double *known = rows.centers(points)
        gains = np.empty(n_candidates, np.uint64)
        cdef uint64_t *out = <uint64_t *>address(gains)
        cdef km_context context = begin(rows.kernels, self.n_threads)
        with nogil:
            km_seeds_resume(&context, &self.seeds, &rows.data, factors, known, count, winner)
            if n_candidates:
                km_seeds_gains(
                    &context, &self.seeds, exponent, &candidates[0, 0], n_candidates, out)
            km_seeds_suspend(&self.seeds)
        finish(&context)
        return gains


cdef class Seeds(ChunkSeeds):
    """The state of rows in memory, which are the only chunk, and so draw and choose themselves."""

    cdef Rows rows
    cdef object weights

    def __init__(self, Rows rows not None, weights, int64_t capacity, int n_threads):
        ChunkSeeds.__init__(self, rows, 0, capacity, True, n_threads)
        self.rows, self.weights = rows, weights
        cdef const double *factors = rows.weights(weights)
        cdef km_context context = begin(rows.kernels, n_threads)
        with nogil:
            km_seeds_start(&context, &self.seeds, &rows.data, factors)
        finish(&context)

    def result(self, chosen):
        """Return the chosen rows as points, and each row's nearest seed and squared distance."""
        return self.rows.take(chosen), (self.labels, self.sq_dists)

    @property
    def exhausted(self):
        """Whether every row of positive weight coincides with a seed."""
        return self.seeds.table.total == 0

    def draw(self, uint64_t rng_key, int64_t count):
        """Return rows drawn in proportion to weight times squared distance."""
        require(self.seeds.table.total > 0)
        result = np.empty(count, np.int64)
        km_d2_table_draw(
            &self.seeds.table, &self.seeds.d2, rng_key, count, <int64_t *>address(result))
        return result

    def add(self, const double[::1] point not None):
        """Add any point."""
        require(point.shape[0] == self.rows.data.rows.columns)
        require(self.seeds.count < self.seeds.capacity)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_seeds_add(&context, &self.seeds, &point[0])
        finish(&context)

    def add_best(self, const int64_t[::1] candidates not None):
        """Add the row that lowers the total D² weight most, and return it."""
        cdef int64_t i, best
        require(candidates.shape[0] > 0 and self.seeds.count < self.seeds.capacity)
        for i in range(candidates.shape[0]):
            require(0 <= candidates[i] < self.rows.data.rows.count)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            best = km_seeds_add_best(&context, &self.seeds, &candidates[0], candidates.shape[0])
        finish(&context)
        return best


# Stratified sampling, and the update of mini-batch k-means.

def stratified_points(uint64_t rng_key, double length, int64_t count):
    """Return one point in each of `count` equal strata of [0, length)."""
    points = np.empty(count)
    km_stratified_points(rng_key, length, count, <double *>address(points))
    return points


def importance_ends(const int32_t[::1] labels not None, const double[::1] sq_dists not None,
                    const double[::1] weights, const double[::1] cluster_rates not None,
                    double total_weight, double rate):
    """Return 0, and the cumulative importances of the rows. Every label must have a rate."""
    cdef int64_t count = labels.shape[0]
    require(count > 0 and sq_dists.shape[0] == count)
    require(weights is None or weights.shape[0] == count)
    cdef km_importance importance = km_importance(
        &labels[0], &sq_dists[0], NULL, &cluster_rates[0], total_weight, rate)
    if weights is not None:
        importance.weights = &weights[0]
    ends = np.empty(count + 1)
    cdef double *out = <double *>address(ends)
    with nogil:
        km_importance_ends(&importance, count, out)
    return ends


def inverse_cdf(const double[::1] ends not None, const double[::1] points not None):
    """Return the first row whose cumulative weight in `ends` exceeds each point."""
    require(ends.shape[0] > 0)
    found = np.empty(points.shape[0], np.int64)
    cdef int64_t *out = <int64_t *>address(found)
    with nogil:
        km_inverse_cdf(&ends[0], ends.shape[0], &points[0], points.shape[0], out)
    return found
