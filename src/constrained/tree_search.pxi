# A very large neighborhood search for an `Assignment` with one capacity, by dynamic programming.
#
# Between narrow bounds, a change in one load must be matched almost exactly by others, all along a
# chain of clusters, and single moves or swaps seldom do that. A round draws a spanning forest of
# the clusters. A knapsack recursion lists the cheapest ways to pass each amount over each of its
# edges, and a pass from the leaves to the roots chooses one for all edges at once.
#
# A table keeps one way for each range of amounts, with the exact amount, so the labels always fit.
# Amount zero has a cell of its own, so they never get worse. Nodes with edges stay where they are.

cdef enum:
    CELLS = 256  # the ranges of amounts; one more cell holds zero
    ITEMS = 16  # moves over an edge in either direction


cdef struct Way:
    int64_t amount
    double cost, key  # without and with the potentials
    uint32_t moves  # a bit for each of the edge's moves; in `merged`, the child's cell
    int32_t source  # the cell of another table that it builds on


cdef inline void clear(Way *table) noexcept nogil:
    cdef int32_t cell
    for cell in range(CELLS + 1):
        table[cell].key = INFINITY


cdef inline void keep_way(Way *table, Way way, int shift) noexcept nogil:
    cdef uint64_t cell = <uint64_t>(way.amount + (<int64_t>(CELLS // 2) << shift)) >> shift
    if cell < CELLS:
        cell = cell if way.amount else CELLS
        if way.key < table[cell].key:
            table[cell] = way


@cython.final
cdef class TreeSearch:
    """Improves labels that fit. `typical` is about what a move to a second cluster costs."""

    cdef Assignment problem
    cdef double typical
    cdef uint64_t random
    cdef int shift  # A cell spans two to this power.

    cdef double[:, ::1] strengths  # [cluster][cluster] how many cheap moves join them
    cdef double[::1] pulls
    cdef int32_t[::1] parents, order  # Parents come first.
    cdef double[:, ::1] keys  # [cluster][2 ITEMS] heaps of the moves to and from its parent
    cdef int64_t[:, ::1] moves

    # For each cluster, the ways to take an amount from its children so far, and to pass one to its
    # parent. `merged` is the parent's first table just after it took this child.
    cdef object storage
    cdef Way *taken
    cdef Way *passed
    cdef Way *merged
    cdef int32_t[::1] chosen

    def __cinit__(self, Assignment problem not None, double typical, uint64_t seed):
        cdef int64_t k = problem.k, size = k * (CELLS + 1)
        assert problem.m == 1
        self.problem, self.typical, self.random = problem, typical, seed
        self.strengths, self.pulls = np.empty((k, k)), np.empty(k)
        self.parents, self.order, self.chosen = np.empty((3, k), np.int32)
        self.keys, self.moves = np.empty((k, 2 * ITEMS)), np.empty((k, 2 * ITEMS), np.int64)
        self.storage = np.zeros(3 * size * sizeof(Way) // sizeof(int64_t), np.int64)
        cdef int64_t[::1] words = self.storage
        self.taken = <Way *>&words[0]
        self.passed, self.merged = self.taken + size, self.taken + 2 * size

    def improve(self, int shift):
        """Make one round, with ranges of two to this power."""
        cdef int32_t at, cluster
        self.shift = shift
        with nogil:
            self.problem.count_loads()
            self.draw_forest()
            self.list_moves()
            for cluster in range(self.problem.k):
                self.begin(self.taken + <int64_t>cluster * (CELLS + 1))
            for at in range(self.problem.k - 1, -1, -1):
                self.pass_up(self.order[at])
                spend(&self.problem.meter, 2 * ITEMS * CELLS)
            self.apply()

    cdef inline double reduced_cost(self, int32_t node, int32_t slot) noexcept nogil:
        cdef double price = self.problem.price(node, self.problem.clusters[node, slot])
        price -= self.problem.price(node, self.problem.labels[node])
        return self.change(node, slot) + price

    cdef inline double change(self, int32_t node, int32_t slot) noexcept nogil:
        return self.problem.costs[node, slot] - self.problem.costs[node, self.problem.slots[node]]

    cdef inline double uniform(self) noexcept nogil:
        return (1 + draw(&self.random, 1 << 16)) / 65536.0

    cdef int draw_forest(self) except -1 nogil:
        """Prim's algorithm, for the most strength after a random factor."""
        cdef int32_t node, slot, at, other, last, best = 0, k = self.problem.k
        cdef double share, pull
        self.strengths[:, :] = 0
        for node in range(self.problem.n_nodes):
            for slot in range(self.problem.counts[node]):
                share = self.typical / (self.typical + max(self.reduced_cost(node, slot), 0))
                other = self.problem.clusters[node, slot]
                self.strengths[self.problem.labels[node], other] += share * share
        self.pulls[:] = 0
        self.parents[:] = NONE
        for at in range(k):
            self.order[at] = last = best
            self.pulls[last] = -1
            for other in range(k):
                if self.pulls[other] >= 0:
                    share = self.uniform()
                    share *= share * share
                    pull = self.strengths[last, other] + self.strengths[other, last]
                    pull *= share * share
                    if pull > self.pulls[other]:
                        self.pulls[other], self.parents[other] = pull, last
                    best = other if self.pulls[other] > self.pulls[best] else best
        return spend(&self.problem.meter,
                     <int64_t>k * k + 2 * <int64_t>self.problem.n_nodes * self.problem.width)

    cdef void list_moves(self) noexcept nogil:
        """Offer each node to one edge of the forest, which keeps about the cheapest."""
        cdef int32_t node, slot, origin, target, best, at
        cdef double key, least
        self.keys[:, :] = INFINITY
        self.moves[:, :] = NONE
        for node in range(self.problem.n_nodes):
            origin, least, best = self.problem.labels[node], INFINITY, NONE
            for slot in range(self.problem.counts[node]):
                target = self.problem.clusters[node, slot]
                if self.parents[origin] == target or self.parents[target] == origin:
                    key = self.reduced_cost(node, slot) * self.uniform()
                    if key < least:
                        best, least = slot, key
            if best != NONE and self.problem.starts[node] == self.problem.starts[node + 1]:
                target, at = self.problem.clusters[node, best], 0
                if self.parents[target] == origin:
                    origin, at = target, ITEMS
                offer(&self.keys[origin, at], &self.moves[origin, at], ITEMS, least,
                      <int64_t>node * self.problem.width + best)

    cdef inline void begin(self, Way *table) noexcept nogil:
        clear(table)
        table[CELLS] = Way(0, 0, 0, 0, 0)

    cdef inline double potential(self, int32_t cluster) noexcept nogil:
        return self.problem.potentials[cluster, 0] * self.problem.scales[0]

    cdef inline int32_t filled(self, const Way *table, Way *out) noexcept nogil:
        """Copy the ways of a table, each with its cell as the source, and return their number."""
        cdef int32_t cell, count = 0
        for cell in range(CELLS + 1):
            out[count] = table[cell]
            out[count].source = cell
            count += table[cell].key < INFINITY
        return count

    cdef void list_ways(self, int32_t cluster, Way *table) noexcept nogil:
        """The knapsack recursion over the moves between a cluster and its parent."""
        cdef Way[CELLS + 1] ways
        cdef Way way
        cdef int32_t turn, item, at, node, slot
        cdef int64_t amount, move
        cdef double cost, key
        self.begin(table)
        for turn in range(2 * ITEMS):
            item = turn // 2 + turn % 2 * ITEMS  # Taking turns keeps the sums within range.
            move = self.moves[cluster, item]
            if move == NONE:
                continue
            node, slot = <int32_t>(move // self.problem.width), <int32_t>(move % self.problem.width)
            amount = self.problem.demands[node, 0] * (1 if item < ITEMS else -1)
            cost, key = self.change(node, slot), self.reduced_cost(node, slot)
            for at in range(self.filled(table, ways)):
                way = ways[at]
                keep_way(table, Way(way.amount + amount, way.cost + cost, way.key + key,
                                    way.moves | <uint32_t>1 << item, 0), self.shift)

    cdef void pass_up(self, int32_t cluster) noexcept nogil:
        """Join what a cluster can take from its children to what it can pass to its parent."""
        cdef Way[CELLS + 1] edge, firsts, seconds
        cdef Way way
        cdef int32_t parent = self.parents[cluster], one, other, n_seconds
        cdef int64_t offset = <int64_t>cluster * (CELLS + 1), amount
        cdef int64_t lowest = self.problem.lower[cluster, 0] - self.problem.loads[cluster, 0]
        cdef int64_t highest = self.problem.upper[cluster, 0] - self.problem.loads[cluster, 0]
        cdef double least, cost, potential = 0 if parent == NONE else self.potential(parent)
        self.list_ways(cluster, edge)
        clear(self.passed + offset)
        n_seconds = self.filled(self.taken + offset, seconds)
        for one in range(self.filled(edge, firsts)):
            way, least = firsts[one], INFINITY
            for other in range(n_seconds):
                if lowest <= seconds[other].amount - way.amount <= highest:
                    if seconds[other].cost < least:
                        least, way.source = seconds[other].cost, seconds[other].source
            way.cost += least
            way.key = way.cost + potential * way.amount
            keep_way(self.passed + offset, way, self.shift)
        if parent == NONE:
            return
        clear(self.merged + offset)
        n_seconds = self.filled(self.passed + offset, seconds)
        for one in range(self.filled(self.taken + <int64_t>parent * (CELLS + 1), firsts)):
            way = firsts[one]
            for other in range(n_seconds):
                amount, cost = way.amount + seconds[other].amount, way.cost + seconds[other].cost
                keep_way(self.merged + offset, Way(amount, cost, way.key + seconds[other].key,
                                                   seconds[other].source, way.source), self.shift)
            self.problem.meter.spent += n_seconds
        memcpy(self.taken + <int64_t>parent * (CELLS + 1), self.merged + offset, sizeof(edge))

    cdef void apply(self) noexcept nogil:
        """Follow the choices down from the roots, and make their moves."""
        cdef int32_t at, cluster, parent, item, cell
        cdef int64_t offset, move
        cdef Way way
        for at in range(self.problem.k):
            cluster, cell = self.order[at], CELLS
            parent, offset = self.parents[cluster], <int64_t>cluster * (CELLS + 1)
            if parent != NONE:
                way = self.merged[offset + self.chosen[parent]]
                self.chosen[parent], cell = way.source, way.moves
            way = self.passed[offset + cell]
            self.chosen[cluster] = way.source
            for item in range(2 * ITEMS):
                move = self.moves[cluster, item]
                if way.moves >> item & 1 and move != NONE:
                    self.problem.move(<int32_t>(move // self.problem.width),
                                      <int32_t>(move % self.problem.width))
