# Exact totals per cluster.

cdef class Layout:
    """How a cluster's totals are held in `size` integers; engine/totals.h has the arguments."""

    cdef c.km_layout layout
    cdef readonly int64_t size, count_at
    cdef tuple arguments

    def __cinit__(self, int64_t n_rows, int64_t n_columns, int low, int high, int weight_low):
        require(n_rows < 1LL << 48 and high < 500 and weight_low <= 0)
        c.km_layout_init(&self.layout, n_rows, n_columns, low, high, weight_low)
        self.size, self.count_at = self.layout.size, self.layout.count_at
        self.arguments = n_rows, n_columns, low, high, weight_low

    def __reduce__(self):
        return Layout, self.arguments

    def update(self, int64_t[:, ::1] records not None, Rows rows not None, weights,
               labels not None, int32_t[::1] counted not None, int n_threads):
        """Move rows from the records that `counted` names (-1 for none) to those of `labels`."""
        require(records.shape[1] == self.size and counted.shape[0] == rows.data.rows.count)
        require(rows.data.rows.columns == self.layout.columns)
        cdef const double *factors = rows.weights(weights)
        cdef const int32_t *targets = rows.labels(labels)
        cdef c.km_context context = begin(rows.kernels, n_threads)
        with nogil:
            c.km_totals_update(
                &context, &self.layout, &rows.data.rows, factors, targets, &counted[0],
                records.shape[0], &records[0, 0])
        finish(&context)

    def weight(self, const int64_t[::1] record not None):
        """Return the sum of the weights in one record."""
        require(record.shape[0] == self.size)
        return c.km_record_weight(&self.layout, &record[0])

    def means(self, const int64_t[:, ::1] records not None, const double[:, ::1] previous not None,
              bint round_to_float, bint unit_length, int n_threads):
        """Return the means, the sum of their squared moves, and whether any has moved."""
        require(records.shape[1] == self.size and records.shape[0] == previous.shape[0])
        require(previous.shape[1] == self.layout.columns)
        centers = np.empty((previous.shape[0], previous.shape[1]))
        cdef c.km_means means = c.km_means(
            round_to_float, unit_length, &previous[0, 0], <double *>address(centers), 0, False)
        cdef c.km_context context = begin(current_kernels(), n_threads)
        with nogil:
            c.km_totals_means(&context, &self.layout, &records[0, 0], records.shape[0], &means)
        finish(&context)
        return centers, means.shift, means.moved
