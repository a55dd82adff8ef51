# The cheapest assignment of rows under bounds on the clusters' loads.

cdef class Transport:
    """Solves for the listed rows again and again. engine/items.h and transport.h have the terms."""

    cdef c.km_transport transport
    cdef Rows rows
    cdef tuple kept  # The owners of the memory that `transport` points to.
    cdef int n_threads
    cdef readonly object labels, loads, margins

    def __cinit__(self, Rows rows not None, const int32_t[::1] listed not None,
                  const double[::1] rates, const int64_t[::1] supplies, int32_t n_clusters,
                  int n_threads):
        cdef c.km_items *items = &self.transport.items
        cdef int64_t i, count = listed.shape[0]
        require(0 < count <= INT32_MAX and n_clusters > 0)
        require(rates is None or rates.shape[0] == count)
        require(supplies is None or supplies.shape[0] == count)
        for i in range(count):
            require(0 <= listed[i] < rows.data.rows.count)
        self.rows, self.kept, self.n_threads = rows, (listed, rates, supplies), n_threads
        self.labels, self.loads = np.zeros(count, np.int32), np.zeros(n_clusters, np.int64)
        self.margins = np.zeros(n_clusters)
        items.gauge.data, items.count, items.clusters = &rows.data, <int32_t>count, n_clusters
        items.rows = &listed[0]
        if rates is not None:
            items.rates = &rates[0]
        if supplies is not None:
            items.supplies = &supplies[0]
        items.labels, items.loads = <int32_t *>address(self.labels), <int64_t *>address(self.loads)
        self.transport.survey.margins = <double *>address(self.margins)
        self.transport.allowed = allowed_devices("lloyd")

    def __dealloc__(self):
        c.km_transport_free(&self.transport)

    def solve(self, const double[:, ::1] centers not None, const int64_t[::1] lower not None,
              const int64_t[::1] upper not None, double[::1] prices not None, bint keeps_ties):
        """Update `labels`, `loads` and the prices. Return about how many labels changed."""
        cdef const double *points = self.rows.centers(centers)
        cdef int64_t k = self.transport.items.clusters
        require(centers.shape[0] == lower.shape[0] == upper.shape[0] == prices.shape[0] - 1 == k)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            c.km_transport_solve(
                &context, &self.transport, points, &lower[0], &upper[0], &prices[0], keeps_ties)
        finish(&context)
        return self.transport.changed + self.transport.paths

    @property
    def work(self):
        """The paths of the last solution, and its scans of a cluster."""
        return {"paths": self.transport.paths, "scans": self.transport.arcs.scans}
