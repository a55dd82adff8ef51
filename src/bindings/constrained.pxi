# Python classes for src/constrained/, which kmcore/kmeans/_constrained/ uses: the costs of nodes,
# the local search under pairs, and the min-cost flow for bounds on sizes.

from libc.string cimport memset


cdef class NodeCosts:
    """The listed rows of `singles`, then all rows of `means`. See constrained/node_costs.h."""

    cdef km_node_costs costs
    cdef Rows singles
    cdef int n_threads
    cdef tuple kept  # The owners of the memory that `costs` points to.
    cdef object centers, potentials
    cdef readonly object nearest

    def __cinit__(self, Rows singles not None, const int32_t[::1] rows not None, Rows means,
                  int64_t n_centers, int n_threads, const double[::1] factors=None):
        cdef int64_t i, n_means = 0 if means is None else means.data.rows.count
        cdef int64_t n_nodes = rows.shape[0] + n_means
        require(n_centers > 0)
        for i in range(rows.shape[0]):
            require(0 <= rows[i] < singles.data.rows.count)
        require(means is None or means.data.rows.columns == singles.data.rows.columns)
        require(factors is None or factors.shape[0] >= n_nodes)
        every = np.arange(n_means, dtype=np.int32)
        self.singles, self.n_threads, self.kept = singles, n_threads, (rows, means, factors, every)
        self.nearest, self.potentials = np.zeros(n_nodes, np.int32), np.zeros(n_centers)
        cdef km_allowed allowed = allowed_strategies("lloyd")
        cdef const double *factor_values = NULL
        cdef const double *potentials = NULL
        if factors is not None:
            factor_values = &factors[0]
            potentials = <double *>address(self.potentials)
        self.costs = km_node_costs_new(
            km_node_part_new(&singles.data, &rows[0], rows.shape[0], allowed),
            km_node_part_new(
                &means.data if n_means else NULL, <int32_t *>address(every), n_means, allowed),
            n_centers, <int32_t *>address(self.nearest), factor_values, potentials)

    def __dealloc__(self):
        km_node_costs_free(&self.costs)

    cdef km_context begin(self) noexcept:
        return begin(self.singles.kernels, self.n_threads)

    def set_centers(self, centers not None, potentials=None):
        """Turn to these centers, which must never be modified. This leaves `nearest` as it is."""
        cdef const double[:, ::1] matrix = centers
        cdef const double *points = self.singles.centers(matrix)
        require(matrix.shape[0] == self.costs.centers)
        if potentials is not None:
            self.potentials[:] = potentials
        cdef km_context context = self.begin()
        with nogil:
            km_node_costs_set(&context, &self.costs, points)
        self.centers = centers
        finish(&context)

    def intervals(self, int32_t node):
        """Return for each center a reader's bounds, the exact value, and its bounds after that."""
        require(0 <= node < len(self.nearest) and self.centers is not None)
        cdef km_context context = self.begin()
        cdef km_cost_reader reader
        cdef km_cost_row row
        cdef int32_t center
        memset(&reader, 0, sizeof(reader))
        try:
            km_cost_reader_open(&context, &reader, &self.costs, 0)
            finish(&context)
            row, found = km_cost_reader_row(&reader, node), []
            for center in range(self.costs.centers):
                before = km_cost_row_interval(&self.costs, row, center)
                exact = km_cost_reader_exact(&reader, node, center)
                after = km_cost_row_interval(&self.costs, row, center)
                found.append((before.low, before.high, exact, after.low, after.high))
            return found
        finally:
            km_cost_reader_free(&reader)


cdef class CostTable:
    """The `width` least values of every node. `ids` has their centers, unless those are all."""

    def __cinit__(self, NodeCosts costs not None, int64_t width):
        require(0 < width <= costs.costs.centers)
        cdef int32_t *ids = NULL
        self.costs, self.entries = costs, np.empty((len(costs.nearest), width))
        if width < costs.costs.centers:
            self.ids = np.empty(self.entries.shape, np.int32)
            ids = <int32_t *>address(self.ids)
        self.table = km_cost_table_new(&costs.costs, width, <double *>address(self.entries), ids)

    def fill(self, centers not None, potentials=None, const uint8_t[::1] skipped=None):
        """Turn the costs to these centers, and set `nearest`. `skipped` nodes are left stale."""
        cdef NodeCosts costs = self.costs
        cdef const uint8_t *marks = NULL
        if skipped is not None:
            require(self.table.is_filled and len(skipped) == len(costs.nearest))
            marks = &skipped[0]
        costs.set_centers(centers, potentials)
        cdef km_context context = costs.begin()
        with nogil:
            km_cost_table_fill(&context, &self.table, marks)
        finish(&context)


cdef class PairSearch:
    """Improves `labels` in place. constrained/pair_search.h describes the methods."""

    cdef km_pair_search search
    cdef NodeCosts costs
    cdef tuple kept  # The owners of the memory that `search` points to.

    def __cinit__(self, NodeCosts costs not None, const int64_t[::1] starts not None,
                  const int32_t[::1] neighbors not None, const double[::1] strengths not None,
                  const double[::1] weights not None, const int32_t[::1] pins not None,
                  int32_t[::1] labels not None):
        cdef int64_t n_nodes = labels.shape[0]
        require(len(costs.nearest) <= n_nodes <= INT32_MAX // 2)
        require(n_nodes == starts.shape[0] - 1 == weights.shape[0] == pins.shape[0])
        require(starts[n_nodes] == neighbors.shape[0] == strengths.shape[0])
        self.costs, self.kept = costs, (starts, neighbors, strengths, weights, pins, labels)
        cdef km_pair_problem problem = km_pair_problem(
            &costs.costs, <int32_t>n_nodes, &starts[0], &neighbors[0], &strengths[0], &weights[0],
            &pins[0], &labels[0], np.max(strengths, initial=0) == np.inf,
            np.min(strengths, initial=np.inf) < np.inf)
        cdef km_context context = costs.begin()
        with nogil:
            km_pair_search_init(&context, &self.search, problem)
        finish(&context)

    def __dealloc__(self):
        km_pair_search_free(&self.search)

    @property
    def work(self):
        """The steps taken so far, each about one look at a neighbor."""
        return self.search.steps

    def relax(self, double cap):
        require(self.costs.centers is not None)
        cdef km_context context = self.costs.begin()
        cdef bint is_violated
        with nogil:
            is_violated = km_pair_search_relax(&context, &self.search, cap)
        finish(&context)
        return is_violated

    def improve(self, int64_t budget, int32_t parts):
        require(parts > 0 and self.costs.centers is not None)
        cdef km_context context = self.costs.begin()
        with nogil:
            km_pair_search_improve(&context, &self.search, budget, parts)
        finish(&context)

    def penalty(self):
        return km_pair_search_penalty(&self.search)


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

    cdef km_dual take(self, km_context *context, const double[:, ::1] centers,
                      const int64_t[::1] lower, const int64_t[::1] upper,
                      double[::1] potentials) except *:
        cdef const double *points = self.rows.centers(centers)
        cdef int64_t k = self.flow.problem.clusters
        require(centers.shape[0] == lower.shape[0] == upper.shape[0] == k)
        require(potentials.shape[0] == k + 1)
        cdef km_dual dual
        context[0] = begin(self.rows.kernels, self.n_threads)
        with nogil:
            dual = km_min_cost_flow_set(
                context, &self.flow, points, &lower[0], &upper[0], &potentials[0])
        return dual

    def solve(self, const double[:, ::1] centers not None, const int64_t[::1] lower not None,
              const int64_t[::1] upper not None, double[::1] potentials not None, bint keeps_ties,
              double hopeless=np.inf):
        """Update `labels`, `loads` and the potentials. Return about how many labels changed.

        Return None instead if the potentials leave an imbalance above `hopeless`.
        """
        cdef km_context context
        cdef km_dual dual = self.take(&context, centers, lower, upper, potentials)
        cdef bint is_solved
        with nogil:
            is_solved = km_min_cost_flow_solve(&context, &self.flow, dual, keeps_ties, hopeless)
        finish(&context)
        return self.flow.changed + self.flow.paths if is_solved else None

    def predict(self, const double[:, ::1] centers not None, const int64_t[::1] lower not None,
                const int64_t[::1] upper not None, double[::1] potentials not None):
        """Move the potentials of the last solution along with the centers."""
        cdef km_context context
        cdef km_dual dual = self.take(&context, centers, lower, upper, potentials)
        with nogil:
            km_dual_predict(&context, dual)
        finish(&context)

    def approximate(self, const double[:, ::1] centers not None, const int64_t[::1] lower not None,
                    const int64_t[::1] upper not None, double[::1] potentials not None,
                    double tolerance, double hopeless, bint only_open):
        """Update as `solve` does, by constrained/dual_newton.h.

        Return how many labels changed, the passes, whether the tolerance is met, and the imbalance.
        """
        cdef km_context context
        cdef km_dual dual = self.take(&context, centers, lower, upper, potentials)
        cdef km_newton_result result
        with nogil:
            result = km_dual_newton(&context, dual, km_newton_goal(tolerance, hopeless, only_open))
        finish(&context)
        return result.changed, result.passes, result.is_met, result.imbalance

    @property
    def n_open(self):
        """The rows that had several candidates in the last pass over all."""
        return self.flow.assign.open_count

    @property
    def work(self):
        """The paths of the last solution, and its scans of a cluster."""
        return {"paths": self.flow.paths, "scans": self.flow.moves.scans}
