# Simulated annealing (Kirkpatrick et al. 1983) on the core of an `Assignment`.
#
# Under good dual potentials few moves are cheap, and the best labels differ from those of
# `Multipliers` almost only by these. They form the core. A trial makes one to three of them between
# the same two clusters. Loads may leave their bounds, at a penalty whose weight rises while they
# are outside and falls while they are not, as in Yagiura, Ibaraki and Glover (2004).

cdef enum:
    EPOCHS = 256  # The temperature and the weights change so often in a run.
    LAST_EPOCHS = 64  # In the last of those no weight falls, and so many more may follow.
    MANY_LOADS = 48  # So many loads seldom all fit at once, and earn as many epochs again.
    CLASSES = 16  # Clusters whose numbers differ by a multiple of this form a class.
    NEIGHBORHOOD = 8  # A swap often takes one of so many moves that are nearest in demand.

cdef double SMALL = 0.1  # of a mean demand
cdef double COOLING = 0.985, RISE = 1.15, STEEP_RISE = 2, FALL = 0.96


def cheapest_moves(Assignment problem not None, int32_t quota, int32_t spread):
    """Return the nodes, slots and reduced costs of the cheapest moves from and to each cluster.

    Each has up to `quota` of either kind. Those may all be tiny and lead to one neighbor, so it
    also gets the `spread` moves to each class of clusters that cost least for their size. All moves
    of a node with a broken hard edge are added.
    """
    cdef int64_t size = 2 * quota + CLASSES * spread, at
    cdef double[::1] heaps = np.full(problem.k * size, INFINITY)
    cdef int64_t[::1] moves = np.full(problem.k * size, NONE, np.int64)
    cdef double[:, ::1] gaps = np.zeros((problem.n_nodes, problem.width))
    cdef uint8_t[:, ::1] is_urgent = np.zeros((problem.n_nodes, problem.width), np.uint8)
    cdef int32_t node, slot, origin, target
    cdef int64_t move, clashes = 0
    cdef double own, gap, clash_cost = 0
    cdef bint is_clashing
    with nogil:
        for node in range(problem.n_nodes):
            origin, is_clashing = problem.labels[node], problem.count_clashes(node) > 0
            own = problem.costs[node, problem.slots[node]] + problem.price(node, origin)
            for slot in range(problem.counts[node]):
                target = problem.clusters[node, slot]
                if target == origin:
                    continue
                gap = problem.costs[node, slot] + problem.price(node, target) - own
                gap += problem.edge_change(node, target, &clash_cost, &clashes)
                gaps[node, slot], is_urgent[node, slot] = gap, is_clashing
                move, at = <int64_t>node * problem.width + slot, origin * size
                offer(&heaps[at], &moves[at], quota, gap, move)
                at += 2 * quota + target % CLASSES * spread
                offer(&heaps[at], &moves[at], spread, gap / (problem.size(node) + SMALL), move)
                at = target * size + quota
                offer(&heaps[at], &moves[at], quota, gap, move)
            spend(&problem.meter, problem.counts[node])
    found = np.union1d(moves, np.flatnonzero(is_urgent))
    found = found[found >= 0]
    return *np.divmod(found, problem.width), np.asarray(gaps).ravel()[found]


cdef inline void offer(double *keys, int64_t *values, int32_t size, double key,
                       int64_t value) noexcept nogil:
    """Let an entry replace the largest of a binary heap, if it is less."""
    cdef int64_t at = 0, child = 1
    if key >= keys[0]:
        return
    while child < size:
        child += child + 1 < size and keys[child + 1] > keys[child]
        if keys[child] <= key:
            break
        keys[at], values[at] = keys[child], values[child]
        at, child = child, 2 * child + 1
    keys[at], values[at] = key, value


cdef class Annealer:
    """One run on these moves, each of which takes a node from its label to a slot, or back."""

    cdef Assignment problem
    cdef int32_t[::1] nodes, homes, aways  # [move] ordered by pair of clusters, then by demand
    cdef int32_t[::1] firsts, sizes  # [move] the run of moves between the same two clusters
    cdef int32_t[::1] members  # the nodes that have moves
    cdef double[:, ::1] weights  # [cluster][capacity]
    cdef uint64_t random
    cdef bint is_strict
    cdef double cost, least
    cdef int64_t n_broken  # loads and hard edges

    # The best labels that fit, as the slots then of the nodes that have moved since.
    cdef int32_t[::1] best_slots, moved
    cdef int32_t n_moved

    def __cinit__(self, Assignment problem not None, nodes, slots, uint64_t seed):
        self.problem, self.random = problem, seed
        one, other = np.asarray(problem.labels)[nodes], np.asarray(problem.clusters)[nodes, slots]
        pairs = np.minimum(one, other).astype(np.int64) * problem.k + np.maximum(one, other)
        order = np.lexsort((*np.asarray(problem.demands)[nodes].T, pairs))
        _, firsts, sizes = np.unique(pairs[order], return_index=True, return_counts=True)
        self.firsts = np.repeat(firsts, sizes).astype(np.int32)
        self.sizes = np.repeat(sizes, sizes).astype(np.int32)
        self.nodes, self.aways = nodes[order].astype(np.int32), slots[order].astype(np.int32)
        self.homes = np.asarray(problem.slots)[nodes[order]]
        self.members = np.unique(self.nodes)
        self.best_slots = np.full(problem.n_nodes, NONE, np.int32)
        self.moved = np.empty(self.members.shape[0], np.int32)

    def run(self, int64_t trials, double temperature, bint is_strict):
        """Leave the best labels that fit, if any did. A strict run never lets them cease to fit."""
        cdef int32_t epoch, node
        cdef int64_t clashes = 0
        cdef int64_t spare = min(<int64_t>self.problem.k * self.problem.m // MANY_LOADS, 4)
        self.weights = np.full((self.problem.k, self.problem.m), temperature)
        self.is_strict, self.cost, self.least = is_strict, 0, INFINITY
        with nogil:
            self.problem.count_loads()
            for node in range(self.problem.n_nodes):
                clashes += self.problem.count_clashes(node)
            self.n_broken = self.problem.count_outside() + clashes // 2
            self.keep_if_best()
            for epoch in range(EPOCHS + LAST_EPOCHS * (1 + spare)):
                if epoch >= EPOCHS and self.n_broken == 0:
                    break
                for _ in range(1 + trials // EPOCHS):
                    self.trial(temperature)
                self.adapt_weights(RISE if epoch < EPOCHS + LAST_EPOCHS else STEEP_RISE,
                                   FALL if epoch < EPOCHS - LAST_EPOCHS else 1)
                temperature *= COOLING
            for node in range(self.n_moved if self.least < INFINITY else 0):
                self.problem.move(self.moved[node], self.best_slots[self.moved[node]])

    cdef void adapt_weights(self, double rise, double fall) noexcept nogil:
        cdef int32_t cluster, j, at, node
        for cluster in range(self.problem.k):
            for j in range(self.problem.m):
                self.weights[cluster, j] = min(1e300, self.weights[cluster, j] * (
                    rise if self.problem.excess(cluster, j) else fall))
        for at in range(self.members.shape[0] if self.problem.neighbors.shape[0] else 0):
            node = self.members[at]
            if self.problem.count_clashes(node):
                self.problem.clash_costs[node] = min(RISE * self.problem.clash_costs[node], 1e300)

    cdef inline double penalty(self, int32_t cluster, int64_t *n_outside) noexcept nogil:
        """What a cluster's excess loads cost: their potentials, and their weights on top."""
        cdef int32_t j
        cdef double excess, total = 0
        for j in range(self.problem.m):
            excess = self.problem.excess(cluster, j) * self.problem.scales[j]
            total += (max(excess * self.problem.potentials[cluster, j], 0)
                      + fabs(excess) * self.weights[cluster, j])
            n_outside[0] += excess != 0
        return total

    cdef inline int32_t partner(self, int32_t move) noexcept nogil:
        cdef int32_t first = self.firsts[move], size = self.sizes[move]
        if size > NEIGHBORHOOD and draw(&self.random, 2):
            first = min(max(move - NEIGHBORHOOD // 2, first), first + size - NEIGHBORHOOD)
            size = NEIGHBORHOOD
        return first + draw(&self.random, size)

    cdef int trial(self, double temperature) except -1 nogil:
        cdef int32_t[3] nodes, slots
        cdef int32_t first = draw(&self.random, <int32_t>self.nodes.shape[0]), move = first
        cdef int32_t node = self.nodes[move], own = self.problem.slots[node], slot, step, count = 0
        cdef int32_t origin = self.problem.labels[node], target = NONE
        cdef int64_t before = 0, after = 0
        cdef double change = 0, penalty = 0
        for step in range(1 + draw(&self.random, 3)):
            if step:
                move = self.partner(first)
                node = self.nodes[move]
                own = self.problem.slots[node]
                # A partner must be in one of the two clusters, and the first in the target.
                if (self.problem.labels[node] != target and (
                        step == 1 or self.problem.labels[node] != origin)) or node == nodes[0]:
                    continue
            slot = self.homes[move] if own == self.aways[move] else self.aways[move]
            if step == 0:
                target = self.problem.clusters[node, slot]
                penalty -= self.penalty(origin, &before)
                penalty -= self.penalty(target, &before)
            elif self.problem.labels[node] + self.problem.clusters[node, slot] != origin + target:
                continue
            change += self.problem.costs[node, slot] - self.problem.costs[node, own]
            change += self.problem.edge_change(
                node, self.problem.clusters[node, slot], &penalty, &after)
            self.problem.move(node, slot)
            nodes[count], slots[count] = node, own
            count += 1
        penalty += self.penalty(origin, &after)
        penalty += self.penalty(target, &after)
        # The product of two uniform numbers stands in for an exponential one, which needs libm.
        temperature *= draw(&self.random, 1 << 16) / 32768.0
        temperature *= draw(&self.random, 1 << 16) / 32768.0
        if change + penalty < temperature and not (self.is_strict and after > before):
            self.cost += change
            self.n_broken += after - before
            for step in range(count):
                if self.best_slots[nodes[step]] == NONE:
                    self.best_slots[nodes[step]] = slots[step]
                    self.moved[self.n_moved] = nodes[step]
                    self.n_moved += 1
            self.keep_if_best()
        else:
            for step in range(count - 1, -1, -1):
                self.problem.move(nodes[step], slots[step])
        return spend(&self.problem.meter, 16)

    cdef inline void keep_if_best(self) noexcept nogil:
        if self.n_broken == 0 and self.cost < self.least:
            self.least = self.cost
            while self.n_moved:
                self.n_moved -= 1
                self.best_slots[self.moved[self.n_moved]] = NONE
