# The passes of mini-batch k-means. engine/lottery.h and running.h have the arguments.

def lottery_points(uint64_t stream, double length, int64_t count):
    """Return `count` rising points on a line of this length."""
    points = np.empty(count)
    c.km_lottery_points(stream, length, count, <double *>address(points))
    return points


def lottery_find(const double[::1] ends not None, const double[::1] points not None):
    """Return the row that owns each point."""
    require(ends.shape[0] > 0)
    found = np.empty(points.shape[0], np.int64)
    cdef int64_t *out = <int64_t *>address(found)
    with nogil:
        c.km_lottery_find(&ends[0], ends.shape[0], &points[0], points.shape[0], out)
    return found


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
