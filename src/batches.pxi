# The passes of mini-batch k-means. engine/lottery.h and running.h have the arguments.

def favor(const int32_t[::1] labels not None, int64_t n_clusters, const double[::1] weights,
          double[::1] squares not None):
    """Turn squared distances into the `ends` of a lottery, in place."""
    cdef int64_t n_rows = squares.shape[0]
    require(0 < n_rows == labels.shape[0] and (weights is None or weights.shape[0] == n_rows))
    cdef const double *factors = NULL
    if weights is not None:
        factors = &weights[0]
    cdef c.km_context context = begin(current_kernels(), 1)
    with nogil:
        c.km_lottery_favor(&context, &labels[0], n_clusters, factors, n_rows, &squares[0])
    finish(&context)


def lottery(const double[::1] ends, int64_t n_rows, uint64_t stream, int64_t count):
    """Return `count` rows in rising order, and how often each is drawn on average."""
    require(n_rows > 0 and (ends is None or (ends.shape[0] == n_rows and ends[n_rows - 1] > 0)))
    cdef const double *line = NULL
    if ends is not None:
        line = &ends[0]
    drawn, expected = np.empty(count, np.int64), np.empty(count)
    cdef int64_t *out_drawn = <int64_t *>address(drawn)
    cdef double *out_expected = <double *>address(expected)
    with nogil:
        c.km_lottery_draw(line, n_rows, stream, count, out_drawn, out_expected)
    return drawn, expected


def add_to_means(Rows rows not None, weights, labels not None, double[:, ::1] centers not None,
                 double[::1] totals not None, double[::1] lengths, bint round_to_float,
                 int n_threads):
    """Update running means in place. Return the rows' squares before, their cost, and the shift."""
    cdef int64_t count = centers.shape[0]
    rows.centers(centers)
    require(totals.shape[0] == count and (lengths is None or lengths.shape[0] == count))
    cdef c.km_running means = c.km_running(
        count, &centers[0, 0], &totals[0], NULL, round_to_float, 0, 0)
    if lengths is not None:
        means.lengths = &lengths[0]
    cdef const double *factors = rows.weights(weights)
    cdef const int32_t *targets = rows.labels(labels)
    squares = np.empty(rows.data.rows.count)
    cdef double *out = <double *>address(squares)
    cdef c.km_context context = begin(rows.kernels, n_threads)
    with nogil:
        c.km_running_add(&context, &means, &rows.data.rows, factors, targets, out)
    finish(&context)
    return squares, means.cost, means.shift
