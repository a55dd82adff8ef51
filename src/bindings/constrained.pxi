# Python classes for src/constrained/, which kmcore/kmeans/_constrained/ uses: the cost table that
# the local searches read, the passes over their graph, and the min-cost flow for bounds on sizes.


cdef class CostTable:
    """Intervals for the listed rows of `singles`, and then for all rows of `means`."""

    def __cinit__(self, Rows singles not None, const int32_t[::1] rows not None, Rows means,
                  int64_t n_centers, int64_t width, int n_threads, const double[::1] factors=None):
        cdef int64_t i, n_means = 0 if means is None else means.data.rows.count
        cdef int64_t n_nodes = rows.shape[0] + n_means
        require(0 < width <= n_centers)
        for i in range(rows.shape[0]):
            require(0 <= rows[i] < singles.data.rows.count)
        require(means is None or means.data.rows.columns == singles.data.rows.columns)
        require(factors is None or factors.shape[0] >= n_nodes)
        self.n_threads, self.kept = n_threads, [singles, rows, means, factors]
        self.nearest, self.potentials = np.empty(n_nodes, np.int32), np.zeros(n_centers)
        cdef km_allowed allowed = allowed_strategies("lloyd")
        cdef bint is_narrow = width < n_centers
        cdef const double *factor_values = NULL
        cdef const double *potentials = NULL
        if factors is not None:
            factor_values = &factors[0]
            potentials = <double *>address(self.potentials)
        every = <int32_t *>self.keep(np.arange(n_means, dtype=np.int32))
        self.table = km_cost_table_new(
            km_cost_table_part_new(&singles.data, &rows[0], rows.shape[0], allowed),
            km_cost_table_part_new(&means.data if n_means else NULL, every, n_means, allowed),
            n_centers, width, <km_interval *>self.keep(np.empty((n_nodes, width, 2))),
            <int32_t *>self.keep(np.empty((n_nodes, width), np.int32)) if is_narrow else NULL,
            <double *>self.keep(np.empty(n_nodes)) if is_narrow else NULL,
            <int32_t *>address(self.nearest), factor_values, potentials)

    def __dealloc__(self):
        km_cost_table_free(&self.table)

    cdef void *keep(self, array) except? NULL:
        self.kept.append(array)
        return address(array)

    def fill(self, centers not None, potentials=None, const uint8_t[::1] skipped=None):
        """Turn to these centers, which must never be modified. `skipped` nodes are left stale."""
        cdef const double[:, ::1] matrix = centers
        cdef Rows singles = self.kept[0]
        cdef const double *points = singles.centers(matrix)
        require(matrix.shape[0] == self.table.centers)
        require(skipped is None or self.centers is not None and len(skipped) == len(self.nearest))
        self.table.skipped = NULL
        if skipped is not None:
            self.table.skipped = &skipped[0]
        if potentials is not None:
            self.potentials[:] = potentials
        cdef km_context context = begin(singles.kernels, self.n_threads)
        with nogil:
            km_cost_table_fill(&context, &self.table, points)
        self.centers = centers
        finish(&context)

    def interval(self, int64_t node, int32_t center):
        """Return the lower bound, the exact value and the upper bound."""
        require(0 <= node < len(self.nearest) and 0 <= center < self.table.centers)
        require(self.centers is not None)
        low = km_cost_table_low(&self.table, node, center)
        high = km_cost_table_high(&self.table, node, center)
        return low, km_cost_table_exact(&self.table, node, center), high


cdef class PairGraph:
    """The parallel passes over a graph of pairs. constrained/pair_scan.h has the terms."""

    cdef km_node_graph graph
    cdef Rows rows
    cdef tuple kept  # The owners of the memory that `graph` points to.
    cdef int n_threads

    def __cinit__(self, CostTable table not None, const int64_t[::1] starts not None,
                  const int32_t[::1] neighbors not None, const double[::1] strengths not None):
        require(0 < starts.shape[0] <= INT32_MAX)
        require(starts[starts.shape[0] - 1] == neighbors.shape[0] == strengths.shape[0])
        self.rows, self.n_threads = table.kept[0], table.n_threads
        self.kept = starts, neighbors, strengths
        self.graph = km_node_graph(
            <int32_t>starts.shape[0] - 1, &starts[0], &neighbors[0], &strengths[0])

    def components(self):
        """Return the first node of each one's connected component."""
        result = np.empty(self.graph.nodes, np.int32)
        cdef int32_t *out = <int32_t *>address(result)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_pair_components(&context, self.graph, out)
        finish(&context)
        return result

    def scan(self, const int32_t[::1] labels not None, const int32_t[::1] ideals not None,
             uint8_t[::1] flags not None):
        """Set the flags of all nodes."""
        require(labels.shape[0] == ideals.shape[0] == flags.shape[0] == self.graph.nodes)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_scan_pairs(&context, self.graph, &labels[0], &ideals[0], &flags[0])
        finish(&context)


cdef class MinCostFlow:
    """Assigns the listed rows, again and again. constrained/min_cost_flow.h has the terms."""

    cdef km_min_cost_flow flow
    cdef Rows rows
    cdef tuple kept  # The owners of the memory that `flow` points to.
    cdef int n_threads
    cdef readonly object labels, loads, margins

    def __cinit__(self, Rows rows not None, const int32_t[::1] listed not None,
                  const double[::1] rates, const int64_t[::1] supplies, int32_t n_clusters,
                  int n_threads):
        cdef int64_t i, count = listed.shape[0]
        require(0 < count <= INT32_MAX and n_clusters > 0)
        require(rates is None or rates.shape[0] == count)
        require(supplies is None or supplies.shape[0] == count)
        for i in range(count):
            require(0 <= listed[i] < rows.data.rows.count)
        self.rows, self.kept, self.n_threads = rows, (listed, rates, supplies), n_threads
        self.labels, self.loads = np.zeros(count, np.int32), np.zeros(n_clusters, np.int64)
        self.margins = np.zeros(n_clusters)
        cdef const double *rate_values = NULL
        cdef const int64_t *supply_values = NULL
        if rates is not None:
            rate_values = &rates[0]
        if supplies is not None:
            supply_values = &supplies[0]
        cdef km_flow_problem problem = km_flow_problem_new(
            &rows.data, <int32_t>count, n_clusters, &listed[0], rate_values, supply_values,
            <int32_t *>address(self.labels), <int64_t *>address(self.loads))
        self.flow = km_min_cost_flow_new(
            problem, <double *>address(self.margins), allowed_strategies("lloyd"))

    def __dealloc__(self):
        km_min_cost_flow_free(&self.flow)

    def solve(self, const double[:, ::1] centers not None, const int64_t[::1] lower not None,
              const int64_t[::1] upper not None, double[::1] potentials not None, bint keeps_ties):
        """Update `labels`, `loads` and the potentials. Return about how many labels changed."""
        cdef const double *points = self.rows.centers(centers)
        cdef int64_t k = self.flow.problem.clusters
        require(centers.shape[0] == lower.shape[0] == upper.shape[0] == k)
        require(potentials.shape[0] == k + 1)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_min_cost_flow_solve(
                &context, &self.flow, points, &lower[0], &upper[0], &potentials[0], keeps_ties)
        finish(&context)
        return self.flow.changed + self.flow.paths

    @property
    def work(self):
        """The paths of the last solution, and its scans of a cluster."""
        return {"paths": self.flow.paths, "scans": self.flow.moves.scans}
