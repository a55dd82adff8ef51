# The bindings of src/kmeans/: exact cluster sums, and the passes of mini-batch, bisecting and fuzzy
# k-means. kmcore._data and kmeans use them. The C headers name the methods and document the
# arguments.

cdef class AccumulatorFormat:
    """How a cluster's totals are held in `size` integers."""

    cdef km_accumulator_format format
    cdef readonly int64_t n_columns, limbs, size, weight_at, count_at
    cdef tuple arguments

    def __cinit__(self, int64_t n_rows, int64_t n_columns, int low, int high, int weight_low):
        require(n_rows < 1LL << 48 and high < 500 and weight_low <= 0)
        km_accumulator_format_init(&self.format, n_rows, n_columns, low, high, weight_low)
        self.size, self.count_at = self.format.size, self.format.count_at
        self.n_columns, self.limbs = n_columns, self.format.values.limbs
        self.weight_at = self.format.weight_at
        self.arguments = n_rows, n_columns, low, high, weight_low

    def with_columns(self, int64_t n_columns):
        """Return the format that holds the same numbers for rows of another length."""
        return AccumulatorFormat(self.arguments[0], n_columns, *self.arguments[2:])

    def __reduce__(self):
        return AccumulatorFormat, self.arguments

    def update(self, int64_t[:, ::1] records not None, Rows rows not None, weights,
               labels not None, int32_t[::1] counted not None, int n_threads):
        """Move rows from the records that `counted` names (-1 for none) to those of `labels`."""
        require(records.shape[1] == self.size and counted.shape[0] == rows.data.rows.count)
        require(rows.data.rows.columns == self.format.columns)
        cdef const double *factors = rows.weights(weights)
        cdef const int32_t *targets = rows.labels(labels)
        cdef km_context context = begin(rows.kernels, n_threads)
        with nogil:
            km_totals_update(
                &context, &self.format, &rows.data.rows, factors, targets, &counted[0],
                records.shape[0], &records[0, 0])
        finish(&context)

    def weight(self, const int64_t[::1] record not None):
        """Return the sum of the weights in one record."""
        require(record.shape[0] == self.size)
        return km_record_weight(&self.format, &record[0])

    def means(self, const int64_t[:, ::1] records not None, const double[:, ::1] previous not None,
              bint round_to_float, bint unit_length, int n_threads):
        """Return the means, the sum of their squared moves, and whether any has moved."""
        require(records.shape[1] == self.size and records.shape[0] == previous.shape[0])
        require(previous.shape[1] == self.format.columns)
        centers = np.empty((previous.shape[0], previous.shape[1]))
        cdef km_means means = km_means(
            round_to_float, unit_length, &previous[0, 0], <double *>address(centers), 0, False)
        cdef km_context context = begin(current_kernels(), n_threads)
        with nogil:
            km_totals_means(&context, &self.format, &records[0, 0], records.shape[0], &means)
        finish(&context)
        return centers, means.shift, means.moved

    def momentum_step(self, const int64_t[:, ::1] records not None,
                      const double[:, ::1] centers not None, const double[::1] origin not None,
                      double[:, ::1] velocity not None, double relaxation, double momentum,
                      bint round_to_float, bint unit_length, int n_threads):
        """Update `velocity`. Return the next centers, and the sums that km_momentum lists."""
        require(records.shape[1] == self.size)
        require(records.shape[0] == centers.shape[0] == velocity.shape[0])
        require(centers.shape[1] == origin.shape[0] == velocity.shape[1] == self.format.columns)
        moved = np.empty((centers.shape[0], centers.shape[1]))
        cdef km_momentum step = km_momentum(
            round_to_float, unit_length, relaxation, momentum, &centers[0, 0], &origin[0],
            &velocity[0, 0], <double *>address(moved), 0, 0, 0, 0)
        cdef km_context context = begin(current_kernels(), n_threads)
        with nogil:
            km_momentum_step(&context, &self.format, &records[0, 0], records.shape[0], &step)
        finish(&context)
        return moved, step.shift, step.between, step.residual, step.gain


def repair(Rows rows not None, weights, sum_format, double[:, ::1] centers not None, int64_t n_kept,
           int64_t passes, str algorithm, uint64_t rng_key):
    """Improve the centers in place. `sum_format` is the rows' `kmcore._data.SumFormat`."""
    cdef AccumulatorFormat accumulator = sum_format.accumulator
    cdef km_objective objective = km_objective(
        &rows.data, rows.weights(weights), &accumulator.format, sum_format.round_to_float,
        sum_format.unit_length, centers.shape[0], sum_format.n_fixed)
    cdef km_allowed allowed = allowed_strategies(algorithm)
    rows.centers(centers)
    require(accumulator.format.columns == centers.shape[1])
    require(0 < rows.data.rows.count <= INT32_MAX)
    require(0 <= objective.fixed <= n_kept <= objective.clusters)
    cdef km_context context = begin(rows.kernels, sum_format.n_threads)
    with nogil:
        km_repair(&context, &objective, allowed, n_kept, passes, rng_key, &centers[0, 0])
    finish(&context)


def add_to_means(Rows rows not None, weights, labels not None, double[:, ::1] centers not None,
                 double[::1] totals not None, double[::1] lengths, bint round_to_float,
                 int n_threads):
    """Update running means in place. Return the old squared distances, the cost and the shift."""
    cdef int64_t count = centers.shape[0]
    rows.centers(centers)
    require(totals.shape[0] == count and (lengths is None or lengths.shape[0] == count))
    cdef km_running_means means = km_running_means(
        count, &centers[0, 0], &totals[0], NULL, round_to_float, 0, 0)
    if lengths is not None:
        means.lengths = &lengths[0]
    cdef const double *factors = rows.weights(weights)
    cdef const int32_t *targets = rows.labels(labels)
    sq_dists = np.empty(rows.data.rows.count)
    cdef double *out = <double *>address(sq_dists)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_running_means_add(&context, &means, &rows.data.rows, factors, targets, out)
    finish(&context)
    return sq_dists, means.cost, means.shift


# The passes of bisecting k-means.

cdef class TwoMeans:
    """Assigns the listed rows to the nearer of two centers, in each iteration of 2-means."""

    cdef km_two_means state
    cdef Rows rows
    cdef tuple kept  # The owners of the memory that `state` points to.
    cdef int n_threads
    cdef readonly object sides

    def __cinit__(self, Rows rows not None, AccumulatorFormat sum_format not None, weights,
                  const int32_t[::1] members not None, const double[:, ::1] anchor not None,
                  const double[::1] sq_dists not None, double mean_sq_dist, double max_sq_dist,
                  str algorithm, int n_threads):
        require(0 < members.shape[0] == sq_dists.shape[0])
        require(rows.data.rows.columns == sum_format.format.columns)
        self.rows, self.n_threads = rows, n_threads
        self.kept = sum_format, weights, members, anchor, sq_dists
        self.sides = np.empty(members.shape[0], np.int32)
        self.state = km_two_means_new(
            &rows.data.rows, &sum_format.format, rows.weights(weights), &members[0],
            members.shape[0], rows.centers(anchor), &sq_dists[0], mean_sq_dist, max_sq_dist,
            <int32_t *>address(self.sides), allowed_strategies(algorithm))

    def __dealloc__(self):
        km_two_means_free(&self.state)

    def step(self, const double[:, ::1] centers not None, const int64_t[::1] whole not None):
        """Update `sides`, and return the two sides' records, given that of all the members."""
        cdef int64_t size = self.state.format.size
        require(centers.shape[0] == 2 and whole.shape[0] == size)
        cdef const double *points = self.rows.centers(centers)
        records = np.empty((2, size), np.int64)
        cdef int64_t *out = <int64_t *>address(records)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_two_means_step(&context, &self.state, points, &whole[0], out)
        finish(&context)
        return records

    @property
    def rows_read(self):
        """The number of rows that the last step read."""
        return self.state.rows_read


def split_rows(Rows rows not None, weights, const int32_t[::1] members not None,
               const int32_t[::1] sides not None, const double[:, ::1] points not None,
               int n_threads):
    """Return each side's members, their squared distances, their cost and the largest."""
    cdef int64_t count = members.shape[0], ones = np.count_nonzero(sides)
    require(0 < count == sides.shape[0] and points.shape[0] == 2)
    cdef const double *factors = rows.weights(weights)
    cdef const double *centers = rows.centers(points)
    cdef km_child children[2]
    cdef int side
    arrays = [(np.empty(size, np.int32), np.empty(size)) for size in (count - ones, ones)]
    for side in range(2):
        children[side].members = <int32_t *>address(arrays[side][0])
        children[side].sq_dists = <double *>address(arrays[side][1])
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_split_rows(
            &context, &rows.data.rows, factors, &members[0], &sides[0], count, centers, children)
    finish(&context)
    return [(*arrays[i], children[i].cost, children[i].max_sq_dist) for i in range(2)]


def descend(Rows rows not None, const double[:, ::1] centers not None,
            const int32_t[:, ::1] children not None, int n_threads):
    """Return the leaf that each row reaches from node 0, always going to the nearer child."""
    cdef const double *points = rows.centers(centers)
    cdef int64_t node, count = centers.shape[0]
    require(children.shape[0] == count and children.shape[1] == 2)
    for node in range(count):
        require(children[node, 0] < 0 or node < children[node, 0] < children[node, 1] < count)
    leaves = np.empty(rows.data.rows.count, np.int32)
    cdef int32_t *out = <int32_t *>address(leaves)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_descend(&context, &rows.data.rows, points, &children[0, 0], count, out)
    finish(&context)
    return leaves


# The passes of fuzzy c-means.

cdef class Fuzzy:
    """Rows under a fuzzifier, with their weights and known clusters; see kmeans/fuzzy_cmeans.h."""

    cdef Rows rows
    cdef object weights, known
    cdef double m, label_weight
    cdef int n_threads

    def __cinit__(self, Rows rows not None, weights, known, double m, double label_weight,
                  int n_threads):
        require(m > 1)
        self.rows, self.weights, self.known = rows, weights, known
        self.m, self.label_weight, self.n_threads = m, label_weight, n_threads

    cdef km_fuzzy_pass new_pass(self, const double[:, ::1] centers) except *:
        return km_fuzzy_pass(
            self.rows.centers(centers), centers.shape[0], self.m, self.rows.weights(self.weights),
            self.rows.labels(self.known), self.label_weight, False, NULL, NULL, NULL, KM_F64)

    cdef object run(self, km_fuzzy_pass work):
        cdef const km_rows *rows = &self.rows.data.rows
        cdef int64_t sums_size = work.count * (1 + rows.columns) if work.wants_sums else 0
        totals = np.empty(<int>KM_FUZZY_HEAD + sums_size)
        cdef double *out = <double *>address(totals)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_fuzzy_run(&context, rows, &work, out)
        finish(&context)
        return totals

    def sums(self, const double[:, ::1] centers not None, const double[::1] shifts=None):
        """Return the objective, the inertia, and each center's sums of u^m and of u^m x."""
        cdef km_fuzzy_pass work = self.new_pass(centers)
        work.wants_sums = True
        if shifts is not None:
            require(shifts.shape[0] == work.count)
            peaks = np.empty(work.count)
            work.shifts, work.peaks = &shifts[0], <double *>address(peaks)
        totals = self.run(work)
        power_sums, sums = np.split(totals[<int>KM_FUZZY_HEAD:], [work.count])
        sums = sums.reshape(work.count, -1, order="F" if self.rows.data.rows.starts else "C")
        objective = float(totals[<int>KM_FUZZY_OBJECTIVE])
        return objective, float(totals[<int>KM_FUZZY_INERTIA]), power_sums, sums

    def peaks(self, const double[:, ::1] centers not None):
        """Return the logarithm of the largest u^m of each center, without labels."""
        cdef km_fuzzy_pass work = self.new_pass(centers)
        shifts, peaks = np.zeros(work.count), np.empty(work.count)
        work.shifts, work.peaks = <double *>address(shifts), <double *>address(peaks)
        self.run(work)
        return peaks

    def objective(self, const double[:, ::1] centers not None):
        """Return the weighted sum of u^m times squared distances."""
        return float(self.run(self.new_pass(centers))[<int>KM_FUZZY_OBJECTIVE])

    def memberships(self, const double[:, ::1] centers not None, dtype):
        """Return each row's membership in each cluster."""
        cdef km_fuzzy_pass work = self.new_pass(centers)
        shape = self.rows.data.rows.count, work.count
        result = np.empty(shape, dtype)
        work.memberships, work.out_type = address(result), output_type(dtype)
        self.run(work)
        return result


# Optimal k-means on one column.

def distinct_values(double[::1] values not None, double[::1] weights, int n_threads):
    """Return the ascending distinct values that have weight, and their total weights.

    The arguments are overwritten, and the results may be views of them. None stands for ones.
    """
    require(0 < values.shape[0] < INT32_MAX // 2)
    require(weights is None or weights.shape[0] == values.shape[0])
    cdef int32_t count = <int32_t>values.shape[0]
    cdef double[::1] spare_values = np.empty(count), spare_weights, totals = spare_values
    cdef km_column column = km_column(&values[0], NULL), spare = km_column(&spare_values[0], NULL)
    if weights is not None:
        spare_weights = np.empty(count)
        column.weights, spare.weights = &weights[0], &spare_weights[0]
        totals = weights
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        count = km_distinct_values(&context, column, spare, count, &totals[0])
    finish(&context)
    return np.asarray(values)[:count], np.asarray(totals)[:count]


def optimal_centers(
    const double[::1] values not None, const double[::1] weights not None, int32_t n_clusters,
):
    """Return the means of the best partition of ascending distinct values with positive weights."""
    require(1 <= n_clusters <= values.shape[0] == weights.shape[0] < INT32_MAX // 2)
    centers = np.empty(n_clusters)
    cdef double *out = <double *>address(centers)
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_optimal_centers(
            &context, &values[0], &weights[0], <int32_t>values.shape[0], n_clusters, out)
    finish(&context)
    return centers


# Training for many clusters.

def train_large_k(Rows rows not None, weights, bint on_sphere, int64_t n_clusters, int64_t n_passes,
                  bint is_even, uint64_t rng_key, int n_threads):
    """Return labels, with -1 for rows of no weight, or None if the rows cannot be quantized."""
    require(n_clusters > 0 and n_passes >= 0)
    cdef const double *factors = rows.weights(weights)
    cdef km_training training = km_training(n_clusters, n_passes, is_even, rng_key)
    labels = np.empty(rows.data.rows.count, np.int32)
    cdef int32_t *out = <int32_t *>address(labels)
    cdef km_context context = begin(rows.kernels, n_threads)
    cdef bint is_trained
    with nogil:
        is_trained = km_train_large_k(&context, &rows.data.rows, factors, on_sphere, training, out)
    finish(&context)
    return labels if is_trained else None
