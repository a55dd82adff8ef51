# The distances from nodes to centers, for the searches of other modules.

cdef class Chart:
    """Brackets for the listed rows of `singles`, and then for all rows of `means`."""

    def __cinit__(self, Rows singles not None, const int32_t[::1] rows not None, Rows means,
                  int64_t n_centers, int64_t width, int n_threads, const double[::1] factors=None):
        cdef int64_t i, n_means = 0 if means is None else means.data.rows.count
        cdef int64_t n_nodes = rows.shape[0] + n_means
        require(0 < width <= n_centers)
        for i in range(rows.shape[0]):
            require(0 <= rows[i] < singles.data.rows.count)
        self.n_threads, self.chart.centers, self.chart.width = n_threads, n_centers, width
        self.nearest = np.empty(n_nodes, np.int32)
        self.chart.nearest = <int32_t *>address(self.nearest)
        self.kept = [singles, rows, means, factors]
        if factors is not None:
            require(factors.shape[0] >= n_nodes)
            self.prices = np.zeros(n_centers)
            self.chart.factors, self.chart.prices = &factors[0], <double *>address(self.prices)
        self.chart.entries = <c.km_bracket *>self.keep(np.empty((n_nodes, width, 2)))
        if width < n_centers:
            self.chart.ids = <int32_t *>self.keep(np.empty((n_nodes, width), np.int32))
            self.chart.rest = <double *>self.keep(np.empty(n_nodes))
        self.set_part(0, &singles.data, &rows[0], rows.shape[0])
        if n_means:
            require(means.data.rows.columns == singles.data.rows.columns)
            every = <int32_t *>self.keep(np.arange(n_means, dtype=np.int32))
            self.set_part(1, &means.data, every, n_means)

    def __dealloc__(self):
        c.km_chart_free(&self.chart)

    cdef void *keep(self, array) except? NULL:
        self.kept.append(array)
        return address(array)

    cdef int set_part(self, int index, c.km_data *data, const int32_t *rows,
                      int64_t count) except -1:
        cdef c.km_chart_part *part = &self.chart.parts[index]
        part.gauge.data, part.rows, part.count = data, rows, count
        part.allowed = allowed_devices("lloyd")
        return 0

    def fill(self, centers not None, prices=None):
        """Turn to these centers, which must never be modified."""
        cdef const double[:, ::1] matrix = centers
        cdef Rows singles = self.kept[0]
        cdef const double *points = singles.centers(matrix)
        require(matrix.shape[0] == self.chart.centers)
        if prices is not None:
            self.prices[:] = prices
        cdef c.km_context context = begin(singles.kernels, self.n_threads)
        with nogil:
            c.km_chart_fill(&context, &self.chart, points)
        self.centers = centers
        finish(&context)

    def bracket(self, int64_t node, int32_t center):
        """Return the lower bound, the exact value and the upper bound."""
        require(0 <= node < len(self.nearest) and 0 <= center < self.chart.centers)
        require(self.centers is not None)
        low, high = c.km_chart_low(&self.chart, node, center), c.km_chart_high(
            &self.chart, node, center)
        return low, c.km_chart_exact(&self.chart, node, center), high
