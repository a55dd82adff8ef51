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


cdef class Multipliers:
    """`typical` is about what it costs a node to move to its second cluster.

    The multipliers begin as the problem's potentials.
    """

    cdef Assignment problem
    cdef double[:, ::1] multipliers, stiffness, residuals
    cdef double typical, softest
    cdef int32_t held  # a node that stays where it is

    def __cinit__(self, Assignment problem not None, double typical):
        self.problem, self.typical, self.held = problem, typical, NONE
        self.softest = typical * problem.k / problem.n_nodes
        self.multipliers = np.array(problem.potentials)
        self.residuals = np.zeros((problem.k, problem.m))
        self.stiffness = np.full((problem.k, problem.m), self.softest)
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

    def relax(self, int64_t sweeps, double largest=INFINITY):
        """Sweep until the loads are near or the candidates stale. Return whether each is so.

        Nodes of more than `largest` mean demands stay where they are.
        """
        cdef bint is_near = False, is_stale = False
        with nogil:
            self.problem.count_loads()
            self.price_all()
            while sweeps > 0 and not is_near and not is_stale:
                is_stale = self.sweep(largest) > STALE_SHARE * self.problem.n_nodes
                is_near = self.update(min(NEAR, largest))
                self.price_all()
                sweeps -= 1
        return is_near, is_stale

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

    cdef int64_t sweep(self, double largest) except -1 nogil:
        """Move each node once. Return how many then cost more than their cutoffs."""
        cdef int32_t node, slot, best, origin, target
        cdef int64_t clashes = 0, n_stale = 0
        cdef double own, price, change, least, clash_cost
        for node in range(self.problem.n_nodes):
            if self.problem.size(node) > largest or node == self.held:
                continue
            origin, best, least = self.problem.labels[node], self.problem.slots[node], 0
            own, price = self.problem.costs[node, best], self.problem.price(node, origin)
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
            else:
                n_stale += own + price > self.problem.cutoffs[node]
            if self.problem.count_clashes(node):
                self.problem.clash_costs[node] = min(
                    STIFFENING * self.problem.clash_costs[node], MOST_STIFFNESS * self.typical)
            spend(&self.problem.meter, self.problem.counts[node])
        return n_stale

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
                self.multipliers[cluster, j], self.residuals[cluster, j] = slope, residual
                self.stiffness[cluster, j] = stiffness
        return is_near
