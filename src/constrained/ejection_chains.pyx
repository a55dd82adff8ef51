# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""Ejection chains (Glover 1996), which repair loads or lower the cost within the bounds on sizes.

In a chain, each cluster but the ends takes one node and gives another; the ends may meet. Costs
come from a cost table with the dual potentials of the linear relaxation. Few moves gain under
those, so a best-first search in Dijkstra's order finds cheap chains. Edges are as in
pair_moves.h. `PackingAssigner` in kmcore/kmeans/_constrained/ uses it.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from constrained cimport km_cost_table, km_cost_table_exact
from search_tools cimport NONE, Loads, Meter, spend, violation, violation_change

from kmcore._native.engine cimport CostTable

import numpy as np


cdef enum:
    # A pair of clusters lists this many of its cheapest moves, or a share of this many in all.
    FEWEST_MOVES = 16
    CLUSTER_MOVES = 256
    # Chains that a search keeps for each cluster. More of them offer more choice of demands.
    MOST_WIDTH = 16
    IMPROVE_WIDTH = 2
    IMPROVE_EXPANSIONS = 24

# A chain must gain this share of the costs that it touches, which rounding cannot account for.
cdef double CLEAR_GAIN = 2.0 ** -40


cdef struct Move:
    double cost
    int32_t node

# A chain from the root cluster, as its last move and the chain before that.
cdef struct Link:
    double cost, dual_cost  # with the potentials, and their part of that
    int64_t first_demand, change  # the latter: in the violations of the inner clusters
    int64_t move
    int32_t cluster, parent
    bint is_open


cdef class EjectionChains:
    """Improves `labels` in place. They never break a hard edge."""

    cdef CostTable owner
    cdef km_cost_table *table
    cdef const int64_t[::1] starts, demands, lower, upper
    cdef const int32_t[::1] neighbors
    cdef const double[::1] strengths, weights
    cdef int32_t[::1] labels
    cdef int64_t[::1] totals
    cdef Loads loads
    cdef int32_t n_movable, k, pair_moves, cursor
    cdef Meter meter

    cdef Move *moves
    cdef int64_t[::1] firsts  # [from * k + to] where a pair's moves start, cheapest first
    cdef int32_t[::1] counts
    cdef double[::1] penalties  # [k] zeros between uses

    # One search. Going forward the root gives a node, and going backward it takes one.
    cdef Link *links  # [k][width], and the root
    cdef uint8_t[::1] on_path
    cdef int32_t root, width
    cdef bint forward, repairs
    cdef Link best
    cdef double best_score

    def __cinit__(self, CostTable table not None, starts, neighbors, strengths, weights, demands,
                  lower, upper, labels):
        self.owner, self.table = table, &table.table
        self.starts, self.neighbors, self.strengths = starts, neighbors, strengths
        self.weights, self.labels = weights, labels
        self.demands, self.lower, self.upper = demands, lower, upper
        self.n_movable, self.k = len(table.costs.nearest), len(lower)
        self.pair_moves = max(FEWEST_MOVES, CLUSTER_MOVES // self.k)
        self.totals = np.zeros(self.k, np.int64)
        self.loads = Loads(&self.totals[0], &self.lower[0], &self.upper[0])
        pairs = len(lower) ** 2
        size = min(self.n_movable * self.table.width, pairs * self.pair_moves)
        self.moves = <Move *>PyMem_Malloc(size * sizeof(Move))
        self.links = <Link *>PyMem_Malloc((<size_t>self.k * MOST_WIDTH + 1) * sizeof(Link))
        if self.moves == NULL or self.links == NULL:
            raise MemoryError("kmcore could not allocate its working memory.")
        self.firsts, self.counts = np.empty(pairs, np.int64), np.empty(pairs, np.int32)
        self.penalties, self.on_path = np.zeros(self.k), np.zeros(self.k, np.uint8)

    def __dealloc__(self):
        PyMem_Free(self.moves)
        PyMem_Free(self.links)

    @property
    def work(self):
        """The steps taken so far, each about one look at a move."""
        return self.meter.spent

    def repair(self, int64_t budget):
        """Bring the loads within their bounds, and say if that has worked."""
        cdef int64_t deadline = self.meter.spent + budget
        cdef int32_t cluster, width = 1
        cdef bint progress
        with nogil:
            self.repairs = True
            self.count_loads()
            while not self.fits() and width <= MOST_WIDTH and self.meter.spent < deadline:
                self.list_moves()
                progress = False
                for cluster in range(self.k):
                    while violation(&self.loads, cluster, 0) and self.meter.spent < deadline:
                        self.forward = self.totals[cluster] > self.upper[cluster]
                        if not self.search(cluster, width, <int64_t>width * self.k):
                            break
                        progress |= self.apply()
                width = width if progress else 4 * width
        return self.fits()

    def improve(self, int64_t budget):
        """Lower the cost of labels that fit."""
        cdef int64_t deadline = self.meter.spent + budget
        cdef bint progress = True
        with nogil:
            self.repairs, self.forward = False, True
            self.count_loads()
            while progress and self.meter.spent < deadline:
                self.list_moves()
                progress = False
                for _ in range(self.k):
                    self.cursor = (self.cursor + 1) % self.k
                    while (self.meter.spent < deadline
                           and self.search(self.cursor, IMPROVE_WIDTH, IMPROVE_EXPANSIONS)):
                        progress |= self.apply()
                    if self.meter.spent >= deadline:
                        break

    cdef void count_loads(self) noexcept nogil:
        cdef int64_t node
        self.totals[:] = 0
        for node in range(self.labels.shape[0]):
            self.totals[self.labels[node]] += self.demands[node]

    cdef bint fits(self) noexcept nogil:
        cdef int32_t cluster
        for cluster in range(self.k):
            if violation(&self.loads, cluster, 0):
                return False
        return True

    # The cheapest moves

    cdef inline int32_t option(self, int32_t node, int64_t slot) noexcept nogil:
        return self.table.ids[node * self.table.width + slot] if self.table.ids else <int32_t>slot

    cdef inline double potential_term(self, int32_t node, int32_t origin,
                                      int32_t target) noexcept nogil:
        cdef const double *potentials = self.table.costs.potentials
        return self.demands[node] * (potentials[target] - potentials[origin])

    cdef int list_moves(self) except -1 nogil:
        cdef int32_t node, own, target
        cdef int64_t slot, edge, pair, total = 0, width = self.table.width
        cdef double base, cost
        self.counts[:] = 0
        for node in range(self.n_movable):
            for slot in range(width):
                self.counts[<int64_t>self.labels[node] * self.k + self.option(node, slot)] += 1
        for pair in range(self.counts.shape[0]):
            self.firsts[pair] = total
            total += min(self.counts[pair], self.pair_moves)
            self.counts[pair] = 0
        spend(&self.meter, self.counts.shape[0])
        for node in range(self.n_movable):
            own = self.labels[node]
            for edge in range(self.starts[node], self.starts[node + 1]):
                self.penalties[self.labels[self.neighbors[edge]]] += self.strengths[edge]
            base = km_cost_table_exact(self.table, node, own)
            for slot in range(width if self.demands[node] or not self.repairs else 0):
                target = self.option(node, slot)
                cost = self.weights[node] * (self.table.entries[node * width + slot] - base)
                cost += self.penalties[target] - self.penalties[own]
                if target != own and cost < INFINITY:
                    self.list_move(<int64_t>own * self.k + target, node, cost)
            for edge in range(self.starts[node], self.starts[node + 1]):
                self.penalties[self.labels[self.neighbors[edge]]] = 0
            spend(&self.meter, width + self.starts[node + 1] - self.starts[node])
        return 0

    cdef inline void list_move(self, int64_t pair, int32_t node, double cost) noexcept nogil:
        cdef Move *moves = self.moves + self.firsts[pair]
        cdef int32_t at = self.counts[pair]
        if at < self.pair_moves:
            self.counts[pair] += 1
        elif cost < moves[at - 1].cost:
            at -= 1
        else:
            return
        while at > 0 and cost < moves[at - 1].cost:
            moves[at] = moves[at - 1]
            at -= 1
        moves[at].cost, moves[at].node = cost, node

    # Chains

    cdef bint search(self, int32_t root, int32_t width, int64_t expansions) except -1 nogil:
        """Set `best` to a chain from the root, and say if there is one."""
        cdef int64_t at, chosen, size = <int64_t>self.k * width
        cdef double most_repaired = 2 * <double>violation(&self.loads, root, 0)
        cdef Link *start = self.links + size
        self.root, self.width = root, width
        self.best_score = INFINITY if self.repairs else 0
        self.best.move = NONE
        for at in range(size):
            self.links[at].cost, self.links[at].is_open = INFINITY, True
        start.cost, start.dual_cost, start.change, start.cluster = 0, 0, 0, root
        start.parent = NONE
        chosen = size
        for _ in range(expansions):
            self.expand(<int32_t>chosen)
            chosen = NONE
            for at in range(size):
                if self.links[at].is_open and self.links[at].cost < (
                        INFINITY if chosen == NONE else self.links[chosen].cost):
                    chosen = at
            spend(&self.meter, size // 2 + self.k)
            if chosen == NONE or (
                    self.repairs and self.links[chosen].cost >= most_repaired * self.best_score):
                break
        return self.best.move != NONE

    cdef void mark_path(self, int32_t link, bint value) noexcept nogil:
        while self.links[link].parent != NONE:
            self.on_path[self.links[link].cluster] = value
            link = self.links[link].parent

    cdef int expand(self, int32_t parent) except -1 nogil:
        cdef Link *last = self.links + parent
        cdef Link link
        cdef int32_t there, node, origin, target, here = last.cluster
        cdef int64_t pair, move, demand, change, sign = 1 if self.forward else -1
        cdef bint is_root = last.parent == NONE
        cdef int64_t carried = 0 if is_root else self.demands[self.moves[last.move].node]
        last.is_open, link.is_open, link.parent = False, True, parent
        self.mark_path(parent, True)
        for there in range(self.k):
            origin, target = (here, there) if self.forward else (there, here)
            pair = <int64_t>origin * self.k + target
            if self.counts[pair] == 0 or self.on_path[there]:
                continue
            spend(&self.meter, 2 * self.counts[pair])
            for move in range(self.firsts[pair], self.firsts[pair] + self.counts[pair]):
                node = self.moves[move].node
                if self.labels[node] != origin or self.moves[move].cost == INFINITY:
                    continue
                demand = self.demands[node]
                change = 0 if is_root else violation_change(
                    &self.loads, here, sign * (carried - demand))
                if change > 0:
                    continue
                link.cost, link.cluster = last.cost + self.moves[move].cost, there
                link.dual_cost = last.dual_cost + self.potential_term(node, origin, target)
                link.first_demand = demand if is_root else last.first_demand
                link.change, link.move = last.change + change, move
                if there == self.root:
                    change = violation_change(
                        &self.loads, there, sign * (demand - link.first_demand))
                else:
                    change = violation_change(&self.loads, self.root, -sign * link.first_demand)
                    change += violation_change(&self.loads, there, sign * demand)
                    self.keep(&link)
                self.consider(&link, link.change + change)
        self.mark_path(parent, False)
        return 0

    cdef inline void keep(self, const Link *link) noexcept nogil:
        """Let a chain replace the costliest open one that ends in its cluster."""
        cdef Link *kept = self.links + <int64_t>link.cluster * self.width
        cdef Link *costliest = NULL
        cdef int32_t at
        for at in range(self.width):
            if kept[at].is_open and (costliest == NULL or kept[at].cost > costliest.cost):
                costliest = kept + at
        if costliest != NULL and link.cost < costliest.cost:
            costliest[0] = link[0]

    cdef inline void consider(self, const Link *link, int64_t change) noexcept nogil:
        cdef double score
        if change > 0 or (self.repairs and change == 0):
            return
        score = link.cost / <double>-change if self.repairs else link.cost - link.dual_cost
        if score < self.best_score:
            self.best, self.best_score = link[0], score

    cdef bint apply(self) except -1 nogil:
        """Make the moves of `best`. If it is not as good as listed, strike one of them instead."""
        cdef Link *link = &self.best
        cdef double change = 0, scale = 0
        cdef bint legal = True
        while link.parent != NONE:
            self.shift(link, True, &change, &scale)
            link = self.links + link.parent
        link = &self.best
        while link.parent != NONE:
            legal &= not self.clashes(self.moves[link.move].node)
            link = self.links + link.parent
        if legal and (self.repairs or change < -CLEAR_GAIN * scale):
            return True
        link = &self.best
        while link.parent != NONE:
            self.shift(link, False, &change, &scale)
            link = self.links + link.parent
        self.moves[self.best.move].cost = INFINITY
        return False

    cdef int shift(self, const Link *link, bint onward, double *change,
                   double *scale) except -1 nogil:
        """Make or undo a link's move, and add up its true cost and the size of its terms."""
        cdef int32_t node = self.moves[link.move].node, origin = self.labels[node], other
        cdef int32_t earlier = self.links[link.parent].cluster
        cdef int32_t target = link.cluster if onward == self.forward else earlier
        cdef int64_t edge, demand = self.demands[node]
        cdef double before = self.weights[node] * km_cost_table_exact(self.table, node, origin)
        cdef double after = self.weights[node] * km_cost_table_exact(self.table, node, target)
        change[0] += after - before - self.potential_term(node, origin, target)
        scale[0] += before + after
        for edge in range(self.starts[node], self.starts[node + 1]):
            other = self.labels[self.neighbors[edge]]
            if (other == origin or other == target) and self.strengths[edge] < INFINITY:
                change[0] += self.strengths[edge] if other == target else -self.strengths[edge]
                scale[0] += fabs(self.strengths[edge])
        self.labels[node] = target
        self.totals[origin] -= demand
        self.totals[target] += demand
        return spend(&self.meter, 8 + self.starts[node + 1] - self.starts[node])

    cdef bint clashes(self, int32_t node) noexcept nogil:
        cdef int64_t edge
        for edge in range(self.starts[node], self.starts[node + 1]):
            if (self.strengths[edge] == INFINITY
                    and self.labels[self.neighbors[edge]] == self.labels[node]):
                return True
        return False
