# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""Local search for the labels of nodes that pairs tie together, under fixed centers.

The problem is a weighted graph coloring. A node costs its weight times its squared distance. An
edge of positive strength costs that much while its ends share a cluster, and one of negative
strength while they do not; infinity is a hard cannot-link.

The search moves single nodes to their cheapest clusters, as in iterated conditional modes (Besag
1986). Where cannot-links block that, it swaps two clusters along a Kempe chain: a connected set of
nodes in those two clusters. Every decision, and all counted work, follows from exact distances
alone. `PairAssigner` in kmcore/kmeans/_constrained/ calls it in every assignment step.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from constrained cimport (
    KM_BINDS, KM_MAY_MOVE, km_cost_table, km_cost_table_entry, km_cost_table_exact,
    km_cost_table_high, km_cost_table_low, km_interval)
from search_tools cimport NONE, Meter, spend

from kmcore._native.engine cimport CostTable

import numpy as np

from kmcore._native.engine import PairGraph


cdef enum:
    # Rounded sums could make single moves go round in a circle, so they end after so many passes.
    MOST_PASSES = 100
    # A Kempe chain is given up if it is clearly losing at this length, or at twice the last.
    FIRST_REVIEW = 4

# A chain must gain more than rounding could account for.
cdef double CLEAR_GAIN = 1 - 2.0 ** -40
# One that loses less than this is tried again at once, since the centers drift.
cdef double NEAR_MISS = 1.01


cdef struct TrialCosts:
    km_interval before, after


cdef inline bint is_broken(double strength, bint together) noexcept nogil:
    return together if strength > 0 else not together


cdef class KempeSearch:
    """Improves `labels` in place. A node whose entry in `pins` is not -1 stays where it is.

    The graph is in CSR form and symmetric. Nodes past those of the cost table must be pinned.
    """

    cdef CostTable owner
    cdef km_cost_table *table
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] neighbors, components, pins
    cdef const double[::1] strengths, weights
    cdef int32_t[::1] labels
    cdef int32_t n_nodes, k
    cdef bint has_soft
    cdef Meter meter

    cdef object graph
    cdef int32_t[::1] ideals  # each node's pin, or else its nearest center
    cdef uint8_t[::1] flags  # of the last scan

    cdef double[::1] penalties  # [k] zeros between uses
    cdef int32_t[::1] candidates, targets  # [k]

    cdef int32_t[::1] queue  # a ring of the nodes that may have a better single move
    cdef uint8_t[::1] queued
    cdef int32_t head, waiting

    cdef int32_t[::1] chain  # the nodes moved on trial
    cdef int32_t[::1] origins  # where each node came from, or NONE
    cdef int32_t length
    cdef uint64_t[::1] explored  # the clusters, modulo 64, toward which a node's swap has failed
    cdef uint8_t[::1] promising  # whether a node's last chain came near to gaining
    cdef int32_t cursor, fruitless

    def __cinit__(self, CostTable table not None, starts, neighbors, strengths, weights, pins,
                  labels):
        self.owner, self.table = table, &table.table
        self.starts, self.neighbors, self.strengths = starts, neighbors, strengths
        self.graph = PairGraph(table, starts, neighbors, strengths)
        self.components = self.graph.components()
        self.weights, self.pins, self.labels = weights, pins, labels
        self.n_nodes, self.k = <int32_t>self.labels.shape[0], <int32_t>self.table.centers
        self.has_soft = np.isfinite(strengths).any()
        self.penalties = np.zeros(self.k)
        self.candidates, self.targets = np.empty((2, self.k), np.int32)
        lists = np.full((4, self.n_nodes), NONE, np.int32)
        self.queue, self.chain, self.origins, self.ideals = lists
        self.queued, self.promising, self.flags = np.zeros((3, self.n_nodes), np.uint8)
        self.explored = np.empty(self.n_nodes, np.uint64)

    @property
    def work(self):
        """The steps taken so far, each about one look at a neighbor or a center."""
        return self.meter.spent

    def relax(self, double cap):
        """Make single moves as if no strength exceeded `cap`. Say if a stronger edge is broken."""
        cdef bint is_violated
        self.scan()
        with nogil:
            self.move_singly(cap)
            is_violated = self.breaks_above(cap)
        return is_violated

    def improve(self, int64_t budget):
        """From labels that break no hard edge, make single moves, and chains for `budget` steps.

        Chains start first from promising nodes, then from all in turn, across calls.
        """
        cdef int64_t deadline
        cdef int32_t node
        self.scan()
        with nogil:
            self.move_singly(INFINITY)
            self.explored[:] = 0
            deadline = self.meter.spent + 2 * budget
            for node in range(self.n_nodes):
                if self.promising[node] and self.meter.spent < deadline:
                    self.move_chain(node)
            deadline, self.fruitless = self.meter.spent + budget, 0
            while self.fruitless < self.n_nodes and self.meter.spent < deadline:
                self.fruitless += 1
                self.move_chain(self.cursor)
                self.cursor = self.cursor + 1 if self.cursor + 1 < self.n_nodes else 0
                if self.cursor == 0:
                    self.explored[:] = 0

    def penalty(self):
        """Return the total strength of the broken edges."""
        cdef int32_t node, other
        cdef int64_t edge
        cdef double total = 0
        with nogil:
            for node in range(self.n_nodes):
                for edge in range(self.starts[node], self.starts[node + 1]):
                    other = self.neighbors[edge]
                    if node < other and self.breaks(node, edge):
                        total += fabs(self.strengths[edge])
        return total

    cdef inline bint breaks(self, int32_t node, int64_t edge) noexcept nogil:
        return is_broken(
            self.strengths[edge], self.labels[node] == self.labels[self.neighbors[edge]])

    cdef bint breaks_above(self, double cap) noexcept nogil:
        cdef int32_t node
        cdef int64_t edge
        for node in range(self.n_nodes):
            for edge in range(self.starts[node], self.starts[node + 1]):
                if fabs(self.strengths[edge]) > cap and self.breaks(node, edge):
                    return True
        return False

    cdef int scan(self) except -1:
        """Give their ideal labels to the components in which those break no edge.

        In the other components, queue the nodes that may have a better single move.
        """
        cdef int32_t node
        cdef uint8_t *binds = &self.queued[0]
        for node in range(self.n_nodes):
            self.ideals[node] = (
                self.table.nearest[node] if self.pins[node] == NONE else self.pins[node])
        self.graph.scan(self.labels, self.ideals, self.flags)
        for node in range(self.n_nodes):
            binds[self.components[node]] |= self.flags[node] & KM_BINDS
        for node in range(self.n_nodes):
            if not binds[self.components[node]]:
                self.labels[node], self.flags[node] = self.ideals[node], 0
        memset(binds, 0, self.n_nodes)
        for node in range(self.n_nodes):
            if self.flags[node] & KM_MAY_MOVE:
                self.enqueue(node)
        return 0

    # Single moves

    cdef inline void enqueue(self, int32_t node) noexcept nogil:
        cdef int64_t tail = <int64_t>self.head + self.waiting
        if not self.queued[node] and self.pins[node] == NONE:
            self.queued[node] = True
            self.queue[tail if tail < self.n_nodes else tail - self.n_nodes] = node
            self.waiting += 1

    cdef inline void enqueue_neighbors(self, int32_t node) noexcept nogil:
        cdef int64_t edge
        for edge in range(self.starts[node], self.starts[node + 1]):
            self.enqueue(self.neighbors[edge])

    cdef int move_singly(self, double cap) except -1 nogil:
        """Move queued nodes to their cheapest clusters until none has a cheaper one."""
        cdef int32_t node, best
        cdef int64_t visits = 0
        while self.waiting:
            node = self.queue[self.head]
            self.head = self.head + 1 if self.head + 1 < self.n_nodes else 0
            self.queued[node] = False
            self.waiting -= 1
            visits += 1
            if visits > <int64_t>MOST_PASSES * self.n_nodes:
                continue
            best = self.cheapest(node, cap)
            if best != NONE and best != self.labels[node]:
                self.labels[node] = best
                self.enqueue_neighbors(node)
        return 0

    cdef int32_t cheapest(self, int32_t node, double cap) except -2 nogil:
        """Return a node's best cluster, given all other labels, or NONE if all are barred."""
        cdef int64_t edge, first = self.starts[node], end = self.starts[node + 1]
        cdef double *penalties = &self.penalties[0]
        cdef const int32_t *labels = &self.labels[0]
        cdef const int32_t *neighbors = &self.neighbors[0]
        cdef int32_t best = self.table.nearest[node]
        cdef bint attracted = False
        cdef double strength
        for edge in range(first, end):
            strength = max(min(self.strengths[edge], cap), -cap)
            penalties[labels[neighbors[edge]]] += strength
            attracted |= strength < 0
        if attracted or penalties[best] > 0:
            best = self.verify(node, self.list_candidates(node, attracted))
        if self.k <= 4 * (end - first):
            memset(penalties, 0, self.k * sizeof(double))
        else:
            for edge in range(first, end):
                penalties[labels[neighbors[edge]]] = 0
        spend(&self.meter, 8 + end - first)
        return best

    cdef int32_t list_candidates(self, int32_t node, bint attracted) noexcept nogil:
        """List as candidates the clusters that the intervals cannot rule out. Return how many."""
        cdef int64_t slot, width = self.table.width, first = node * width
        cdef const km_interval *entries = self.table.entries + first
        cdef const int32_t *ids = self.table.ids + first if self.table.ids else NULL
        cdef const double *penalties = &self.penalties[0]
        cdef int32_t *candidates = &self.candidates[0]
        cdef double weight = self.weights[node], limit = INFINITY, low, high
        cdef int32_t cluster, count = 0
        for slot in range(width):
            limit = min(limit, weight * entries[slot].high + penalties[ids[slot] if ids else slot])
        if ids and (attracted or weight * self.table.rest[node] <= limit):
            for cluster in range(self.k):
                if penalties[cluster] < 0:
                    high = km_cost_table_high(self.table, node, cluster)
                    limit = min(limit, weight * high + penalties[cluster])
            for cluster in range(self.k):
                low = weight * km_cost_table_low(self.table, node, cluster) + penalties[cluster]
                candidates[count] = cluster
                count += (low <= limit) & (low < INFINITY)
            return count
        for slot in range(width):
            cluster = ids[slot] if ids else <int32_t>slot
            low = weight * entries[slot].low + penalties[cluster]
            candidates[count] = cluster
            count += (low <= limit) & (low < INFINITY)
        return count

    cdef int32_t verify(self, int32_t node, int32_t count) noexcept nogil:
        """Return the candidate of least cost; among equals the nearest, and then the first."""
        cdef int32_t at, cluster, best = NONE
        cdef double sq_dist, cost, least = INFINITY, least_sq_dist = INFINITY
        if count == 1:
            return self.candidates[0]
        for at in range(count):
            cluster = self.candidates[at]
            sq_dist = km_cost_table_exact(self.table, node, cluster)
            cost = self.weights[node] * sq_dist + self.penalties[cluster]
            if cost < least or (cost == least and sq_dist < least_sq_dist):
                best, least, least_sq_dist = cluster, cost, sq_dist
        return best

    # Chains: a node goes where it would rather be, and others make way

    cdef bint move_chain(self, int32_t node) except -1 nogil:
        cdef int32_t at, target
        if self.pins[node] != NONE:
            return False
        self.promising[node] = False
        for at in range(self.list_targets(node)):
            target = self.targets[at]
            if self.end_trial(self.eject_neighbors(node, target)):
                return True
            if self.explored[node] >> (target & 63) & 1:
                continue
            if self.end_trial(self.swap_chain(node, target, False)):
                return True
            if self.has_soft and self.end_trial(self.swap_chain(node, target, True)):
                return True
        return False

    cdef int32_t list_targets(self, int32_t node) except -1 nogil:
        """List the clusters where a node would cost less, if it broke no edge there."""
        cdef int32_t cluster, count = 0, own = self.labels[node]
        cdef int64_t edge, slot, width = self.table.width
        cdef double penalty = 0, weight = self.weights[node], limit
        for edge in range(self.starts[node], self.starts[node + 1] if self.has_soft else 0):
            if self.breaks(node, edge):
                penalty += fabs(self.strengths[edge])
        spend(&self.meter, 1)
        if penalty == 0 and own == self.table.nearest[node]:
            return 0
        limit = weight * km_cost_table_high(self.table, node, own) + penalty
        cdef bint listed = self.table.ids != NULL and weight * self.table.rest[node] >= limit
        for slot in range(width if listed else self.k):
            cluster = self.table.ids[node * width + slot] if listed else <int32_t>slot
            if cluster == own or weight * km_cost_table_low(self.table, node, cluster) >= limit:
                continue
            if (weight * km_cost_table_high(self.table, node, cluster)
                    < weight * km_cost_table_low(self.table, node, own) + penalty
                    or weight * km_cost_table_exact(self.table, node, cluster)
                    < weight * km_cost_table_exact(self.table, node, own) + penalty):
                self.targets[count] = cluster
                count += 1
        return count

    cdef inline void try_move(self, int32_t node, int32_t cluster) noexcept nogil:
        self.origins[node], self.labels[node] = self.labels[node], cluster
        self.chain[self.length] = node
        self.length += 1

    cdef bint eject_neighbors(self, int32_t node, int32_t target) except -1 nogil:
        """Each neighbor whose edge the move breaks goes to its own cheapest cluster."""
        cdef int32_t other, best
        cdef int64_t edge
        self.try_move(node, target)
        spend(&self.meter, self.starts[node + 1] - self.starts[node])
        for edge in range(self.starts[node], self.starts[node + 1]):
            if not self.breaks(node, edge):
                continue
            other = self.neighbors[edge]
            best = self.cheapest(other, INFINITY) if self.pins[other] == NONE else NONE
            if best == NONE:
                if self.strengths[edge] == INFINITY:
                    return False
            elif best != self.labels[other]:
                self.try_move(other, best)
        return True

    cdef bint swap_chain(self, int32_t node, int32_t target, bint keeps_soft) except -1 nogil:
        """Swap two clusters along a Kempe chain, which may follow the soft edges that hold too."""
        cdef int32_t other, origin, done = 0
        cdef int64_t edge, review = FIRST_REVIEW
        cdef double strength
        self.try_move(node, target)
        while done < self.length:
            if self.length >= review:
                if not self.costs_under(NEAR_MISS):
                    return False
                review = 2 * self.length
            node = self.chain[done]
            done += 1
            origin, target = self.origins[node], self.labels[node]
            spend(&self.meter, self.starts[node + 1] - self.starts[node])
            for edge in range(self.starts[node], self.starts[node + 1]):
                other, strength = self.neighbors[edge], self.strengths[edge]
                if self.labels[other] != (target if strength > 0 else origin):
                    continue
                if self.origins[other] != NONE or not (keeps_soft or strength == INFINITY):
                    continue
                if self.pins[other] == NONE:
                    self.try_move(other, origin if strength > 0 else target)
                elif strength == INFINITY:
                    return False
        for node in (&self.chain[0])[:self.length if keeps_soft == self.has_soft else 0]:
            self.explored[node] |= 1ULL << (self.labels[node] & 63)
        return True

    cdef bint end_trial(self, bint legal) except -1 nogil:
        """Keep the moves on trial if they are legal and gain, and undo them otherwise."""
        cdef bint near = legal and self.costs_under(NEAR_MISS)
        cdef bint kept = near and self.costs_under(CLEAR_GAIN)
        cdef int32_t node
        self.promising[self.chain[0]] |= near
        for node in (&self.chain[0])[:self.length]:
            if kept:
                self.enqueue(node)
                self.enqueue_neighbors(node)
            else:
                self.labels[node] = self.origins[node]
            self.origins[node] = NONE
        self.length = 0
        if kept:
            self.fruitless = 0
            self.move_singly(INFINITY)
        return kept

    cdef bint costs_under(self, double share) noexcept nogil:
        """Whether the moves on trial cost less than a share of what they replace."""
        cdef TrialCosts costs = self.trial_costs(False)
        if (costs.after.high < share * costs.before.low
                or not costs.after.low < share * costs.before.high):
            return costs.after.high < share * costs.before.low
        costs = self.trial_costs(True)
        return costs.after.low < share * costs.before.low

    cdef TrialCosts trial_costs(self, bint exact) noexcept nogil:
        """Return the costs that the moves on trial change, apart from hard edges."""
        cdef km_interval before, after
        cdef TrialCosts costs
        cdef double strength
        cdef int32_t node, other, origin, others_origin
        cdef int64_t edge
        cdef bint was_broken
        cdef km_interval *side
        before.low = before.high = after.low = after.high = 0
        for node in (&self.chain[0])[:self.length]:
            origin = self.origins[node]
            self.add_cost(&before, node, origin, exact)
            self.add_cost(&after, node, self.labels[node], exact)
            for edge in range(self.starts[node], self.starts[node + 1] if self.has_soft else 0):
                other, strength = self.neighbors[edge], fabs(self.strengths[edge])
                others_origin = self.origins[other]
                if others_origin == NONE:
                    others_origin = self.labels[other]
                elif other < node:
                    continue
                was_broken = is_broken(self.strengths[edge], origin == others_origin)
                if was_broken != self.breaks(node, edge) and strength < INFINITY:
                    side = &before if was_broken else &after
                    side.low, side.high = side.low + strength, side.high + strength
        costs.before, costs.after = before, after
        return costs

    cdef inline void add_cost(self, km_interval *total, int32_t node, int32_t cluster,
                              bint exact) noexcept nogil:
        cdef km_interval *entry = km_cost_table_entry(self.table, node, cluster)
        cdef km_interval sq_dist
        if exact or entry == NULL:
            sq_dist.low = sq_dist.high = km_cost_table_exact(self.table, node, cluster)
        else:
            sq_dist = entry[0]
        total.low += self.weights[node] * sq_dist.low
        total.high += self.weights[node] * sq_dist.high
