# The method of multipliers, or augmented Lagrangian (Hestenes 1969), for an `Assignment`.
#
# A load outside its bounds costs half its stiffness times the squared excess, after a shift by its
# multiplier. A sweep moves each node to the cluster that lowers this sum most, and then updates the
# multipliers. They approach the dual potentials of the linear relaxation, and the loads come within
# a few demands of their bounds. Loads are counted in mean demands.

# A stiffness grows by this factor while its load stays far outside, and up to this multiple.
cdef double STIFFENING = 1.5, MOST_STIFFNESS = 1e12
# A load is near enough within so many mean demands, and this share of itself.
cdef double NEAR = 1.5, NEAR_SHARE = 1e-3
# The candidates are stale if this share of the nodes may have a cheaper cluster.
cdef double STALE_SHARE = 1.0 / 128
# The nodes near a border are listed before every so many sweeps. Until then a potential is expected
# to move by this multiple of its last drift, and of what a node of mean demand does to it.
cdef int SCAN_EVERY = 4
cdef double REACH = 3


# The arrays of an `Assignment` that the inner loops read. Where `m` and `width` are constants, the
# compiler unrolls those loops.
cdef struct Candidates:
    const int32_t *clusters
    const int32_t *slots
    const double *costs
    const double *shares
    int64_t n_nodes
    int32_t m, width


cdef inline double priced(Candidates nodes, const double *potentials, int64_t node,
                          int64_t slot) noexcept nogil:
    """What a candidate costs with these potentials."""
    cdef int32_t j
    cdef int64_t place = node + slot * nodes.n_nodes, cluster = nodes.clusters[place]
    cdef double total = nodes.costs[place]
    for j in range(nodes.m):
        total += nodes.shares[node * nodes.m + j] * potentials[cluster * nodes.m + j]
    return total


@cython.final
cdef class Multipliers:
    """`typical` is about what it costs a node to move to its second cluster.

    The multipliers begin as the problem's potentials.
    """

    cdef Assignment problem
    cdef double[:, ::1] multipliers, stiffness, residuals
    cdef double typical, softest
    cdef uint8_t[::1] is_breaking  # [node] whether it may have a broken edge
    cdef int32_t[::1] tied  # the nodes that have edges
    cdef bint has_clashes
    cdef Candidates nodes
    cdef double[:, ::1] drifts  # how far the multipliers have lately moved in a sweep
    cdef double[:, ::1] lows, highs  # what the potentials may reach before the next scan
    cdef int32_t[::1] border
    cdef int32_t n_border
    cdef int32_t held  # a node that stays where it is

    def __cinit__(self, Assignment problem not None, double typical):
        self.problem, self.typical, self.held = problem, typical, NONE
        self.softest = typical * problem.k / problem.n_nodes
        self.multipliers = np.array(problem.potentials)
        self.residuals = np.zeros((problem.k, problem.m))
        self.stiffness = np.full((problem.k, problem.m), self.softest)
        self.is_breaking = np.zeros(problem.n_nodes, np.uint8)
        self.tied = np.flatnonzero(np.diff(problem.starts)).astype(np.int32)
        self.drifts, self.lows, self.highs = np.full((3, problem.k, problem.m), typical)
        self.border = np.empty(problem.n_nodes, np.int32)
        self.nodes = Candidates(
            &problem.clusters[0, 0], &problem.slots[0], &problem.costs[0, 0], &problem.shares[0, 0],
            problem.n_nodes, problem.m, problem.width)
        problem.clash_costs[:] = typical / 16

    def displace(self, int32_t node):
        """Move a node to its cheapest other candidate, and hold it there."""
        cdef int32_t slot, own = self.problem.slots[node], best = own
        cdef double cost, least = INFINITY
        for slot in range(self.problem.counts[node]):
            cost = self.problem.costs[node, slot]
            cost += self.problem.price(node, self.problem.clusters[node, slot])
            if slot != own and cost < least:
                best, least = slot, cost
        self.problem.move(node, best)
        self.held = node

    def relax(self, int32_t sweeps, double largest=INFINITY, bint is_resumed=False):
        """Sweep until the loads are near or the candidates stale. Return whether each is so.

        Nodes of more than `largest` mean demands stay where they are. `is_resumed` says that no
        label has changed since the last call.
        """
        cdef bint is_near = False, is_stale = False
        cdef int32_t at, node, turn
        with nogil:
            if not is_resumed:
                for at in range(self.tied.shape[0]):
                    node = self.tied[at]
                    self.check_edges(node)
                self.problem.count_loads()
                self.price_all()
            for turn in range(sweeps):
                self.has_clashes = False
                if turn % SCAN_EVERY == 0:
                    is_stale = self.scan(largest) > STALE_SHARE * self.problem.n_nodes
                self.sweep()
                is_near = self.update(min(NEAR, largest)) and not self.has_clashes
                self.price_all()
                if is_near or is_stale:
                    break
        return is_near, is_stale

    cdef inline void check_edges(self, int32_t node) noexcept nogil:
        self.is_breaking[node] = self.problem.broken(node, self.problem.labels[node]) > 0

    cdef inline double slope(self, int32_t cluster, int32_t j, int64_t more) noexcept nogil:
        """The derivative of a load's penalty, with so much more load."""
        cdef int64_t load = self.problem.loads[cluster, j] + more
        cdef double rate = self.stiffness[cluster, j] * self.problem.scales[j]
        cdef double shift = self.multipliers[cluster, j]
        return (max(shift + rate * (load - self.problem.upper[cluster, j]), 0)
                + min(shift + rate * (load - self.problem.lower[cluster, j]), 0))

    cdef inline double penalty_change(self, int32_t node, int32_t cluster,
                                      int64_t sign) noexcept nogil:
        cdef int32_t j
        cdef double before, after, change = 0
        for j in range(self.problem.m):
            before = self.problem.potentials[cluster, j]
            after = self.slope(cluster, j, sign * self.problem.demands[node, j])
            change += (after - before) / self.stiffness[cluster, j] * (after + before) / 2
        return change

    cdef inline void reprice(self, int32_t cluster) noexcept nogil:
        cdef int32_t j
        for j in range(self.problem.m):
            self.problem.potentials[cluster, j] = self.slope(cluster, j, 0)

    cdef void price_all(self) noexcept nogil:
        cdef int32_t cluster
        for cluster in range(self.problem.k):
            self.reprice(cluster)

    cdef int64_t scan(self, double largest) except -1 nogil:
        """List the nodes near a border. Return how many nodes cost more than their cutoffs.

        Such a node has a second candidate that could win if the potentials drift on.
        """
        cdef int32_t at, node, cluster, j, count
        cdef int64_t n_stale
        cdef double reach
        cdef Candidates nodes = self.nodes
        for cluster in range(self.problem.k):
            for j in range(self.problem.m):
                reach = REACH * (self.drifts[cluster, j] + self.stiffness[cluster, j])
                self.lows[cluster, j] = self.problem.potentials[cluster, j] - reach
                self.highs[cluster, j] = self.problem.potentials[cluster, j] + reach
        if nodes.m == 1 and nodes.width == UNROLLED:
            nodes.m, nodes.width = 1, UNROLLED
            n_stale = self.list_border(nodes)
        else:
            n_stale = self.list_border(nodes)
        if largest < INFINITY or self.held != NONE:
            count, self.n_border = self.n_border, 0
            for at in range(count):
                node = self.border[self.n_border] = self.border[at]
                self.n_border += (self.problem.size(node) <= largest) & (node != self.held)
        spend(&self.problem.meter, nodes.n_nodes * nodes.width)
        return n_stale

    cdef inline int64_t list_border(self, Candidates nodes) noexcept nogil:
        cdef int32_t node, slot, n_close, count = 0
        cdef int64_t n_stale = 0
        cdef const double *lows = &self.lows[0, 0]
        cdef const double *highs = &self.highs[0, 0]
        cdef const double *cutoffs = &self.problem.cutoffs[0]
        cdef const uint8_t *is_breaking = &self.is_breaking[0]
        cdef int32_t *border = &self.border[0]
        cdef double own
        for node in range(nodes.n_nodes):
            own, n_close = priced(nodes, highs, node, nodes.slots[node]), 0
            for slot in range(nodes.width):
                n_close += priced(nodes, lows, node, slot) <= own
            n_stale += priced(nodes, lows, node, nodes.slots[node]) + own > 2 * cutoffs[node]
            border[count] = node
            count += (n_close > 1) | is_breaking[node]
        self.n_border = count
        return n_stale

    cdef int sweep(self) except -1 nogil:
        """Move each node near a border once, if it has a cheaper cluster or breaks an edge."""
        cdef Candidates nodes = self.nodes
        if nodes.m == 1 and nodes.width == UNROLLED:
            nodes.m, nodes.width = 1, UNROLLED
            self.visit_border(nodes)
        else:
            self.visit_border(nodes)
        return spend(&self.problem.meter, <int64_t>self.n_border * nodes.width)

    cdef inline void visit_border(self, Candidates nodes) noexcept nogil:
        cdef int32_t at, node, slot
        cdef const double *potentials = &self.problem.potentials[0, 0]
        cdef double own, least
        for at in range(self.n_border):
            node = self.border[at]
            own = least = priced(nodes, potentials, node, nodes.slots[node])
            for slot in range(nodes.width):
                least = min(least, priced(nodes, potentials, node, slot))
            if (least < own) | self.is_breaking[node]:
                self.visit(node)

    cdef void visit(self, int32_t node) noexcept nogil:
        cdef int32_t slot, target, origin = self.problem.labels[node]
        cdef int32_t best = self.problem.slots[node]
        cdef int64_t edge, clashes = 0
        cdef double own = self.problem.costs[node, best], price = self.problem.price(node, origin)
        cdef double change, clash_cost, least = 0
        for slot in range(self.problem.counts[node]):
            target, clash_cost = self.problem.clusters[node, slot], 0
            change = self.problem.costs[node, slot] - own
            change += self.problem.edge_change(node, target, &clash_cost, &clashes)
            change += clash_cost
            # The penalties are convex, so their slopes bound their change from below.
            if change + (self.problem.price(node, target) - price) < least:
                change += self.penalty_change(node, origin, -1)
                change += self.penalty_change(node, target, 1)
                if change < least:
                    best, least = slot, change
        if least < 0:
            self.problem.move(node, best)
            self.reprice(origin)
            self.reprice(self.problem.labels[node])
            for edge in range(self.problem.starts[node], self.problem.starts[node + 1]):
                self.is_breaking[self.problem.neighbors[edge]] = True
        self.check_edges(node)
        if self.problem.count_clashes(node):
            self.has_clashes = True
            self.problem.clash_costs[node] = min(
                STIFFENING * self.problem.clash_costs[node], MOST_STIFFNESS * self.typical)

    cdef bint update(self, double least) noexcept nogil:
        """Let the slopes be the multipliers. Return whether all loads are near their targets."""
        cdef int32_t cluster, j
        cdef double slope, stiffness, residual, last, near
        cdef bint is_near = True
        for cluster in range(self.problem.k):
            for j in range(self.problem.m):
                slope, stiffness = self.problem.potentials[cluster, j], self.stiffness[cluster, j]
                residual = (slope - self.multipliers[cluster, j]) / stiffness
                last = self.residuals[cluster, j]
                near = least + NEAR_SHARE * self.problem.loads[cluster, j] * self.problem.scales[j]
                if fabs(residual) <= near or residual * last < 0:
                    stiffness = max(stiffness / STIFFENING, self.softest)
                elif STIFFENING * fabs(residual) > fabs(last):
                    stiffness = min(stiffness * STIFFENING, MOST_STIFFNESS * self.softest)
                is_near &= fabs(residual) <= near
                self.drifts[cluster, j] = max(fabs(slope - self.multipliers[cluster, j]),
                                              self.drifts[cluster, j] / 2)
                self.multipliers[cluster, j], self.residuals[cluster, j] = slope, residual
                self.stiffness[cluster, j] = stiffness
        return is_near
