# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""Bin packing with conflicts: any labels with the loads within bounds and neighbors apart.

Distances play no part. There are three methods: a greedy placement, a local search by random Kempe
chains, and backtracking, which can prove that nothing fits. kmcore/constraints/_bin_packing.py runs
them in turn with growing budgets.
"""

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

from search_tools cimport NONE, Loads, Meter, draw, spend, violation

import numpy as np


cdef enum:
    # After so many trials for each cluster without a gain, a loss is accepted.
    PATIENCE = 100


cdef class BinPacker:
    """Works on `labels` in place. The graph is as in coloring.pyx."""

    cdef const int64_t[::1] starts, demands, lower, upper
    cdef const int32_t[::1] neighbors, pins
    cdef int32_t[::1] labels
    cdef int64_t[::1] totals, members
    cdef Loads loads
    cdef int32_t n_nodes, k
    cdef Meter meter
    cdef uint64_t random
    cdef int32_t[::1] chain
    cdef uint8_t[::1] in_chain
    cdef int32_t length

    def __cinit__(self, starts, neighbors, pins, demands, lower, upper, labels, uint64_t seed):
        self.random = seed
        self.starts, self.neighbors, self.pins, self.labels = starts, neighbors, pins, labels
        self.demands, self.lower, self.upper = demands, lower, upper
        self.n_nodes, self.k = len(labels), len(lower)
        self.totals, self.members = np.zeros((2, self.k), np.int64)
        self.loads = Loads(&self.totals[0], &self.lower[0], &self.upper[0])
        self.chain = np.empty(self.n_nodes, np.int32)
        self.in_chain = np.zeros(self.n_nodes, np.uint8)

    def place_greedily(self, const int32_t[::1] order not None):
        """Give these nodes, which have no edges, one by one to the cluster in most need."""
        cdef int32_t node, cluster, best
        cdef int64_t at, need, most
        with nogil:
            self.unplace(order)
            for at in range(order.shape[0]):
                node, best, most = order[at], 0, INT64_MIN
                spend(&self.meter, self.k)
                for cluster in range(self.k):
                    need = self.upper[cluster] - self.totals[cluster] - self.demands[node]
                    if need >= 0 and self.totals[cluster] < self.lower[cluster]:
                        need = (1LL << 60) + self.lower[cluster] - self.totals[cluster]
                    if need > most:
                        best, most = cluster, need
                self.place(node, best)

    def local_search(self, int64_t budget):
        """Swap random Kempe chains, from labels that part all neighbors. Say if the loads fit."""
        cdef int32_t one, other, violated, idle = 0
        cdef int64_t before, change, deadline = self.meter.spent + budget
        cdef bint legal
        with nogil:
            self.unplace(self.pins[:0])
            violated = self.find_violated()
            while violated != NONE and self.meter.spent < deadline:
                one = violated if draw(&self.random, 4) else draw(&self.random, self.k)
                other = (one + 1 + draw(&self.random, self.k - 1)) % self.k
                if self.totals[one] < self.lower[one]:
                    one, other = other, one
                before = violation(&self.loads, one, 0) + violation(&self.loads, other, 0)
                legal = self.swap_any(one, other)
                while legal and draw(&self.random, 2):
                    legal = self.swap_any(other, one)
                change = violation(&self.loads, one, 0) + violation(&self.loads, other, 0) - before
                legal &= change <= 0 or idle >= PATIENCE * self.k
                idle = 0 if legal and change else min(idle + 1, PATIENCE * self.k)
                self.end_trial(legal, one, other)
                violated = self.find_violated()
        return violated == NONE

    def backtrack(self, const int32_t[::1] order not None, int64_t budget):
        """Try every placement of these nodes. Return whether one fits, or None if out of budget."""
        cdef int32_t node, cluster, depth = 0
        cdef int64_t deadline = self.meter.spent + budget, remaining = 0
        with nogil:
            self.unplace(order)
            for depth in range(order.shape[0]):
                remaining += self.demands[order[depth]]
            depth = 0
            while 0 <= depth < order.shape[0] and self.meter.spent < deadline:
                node = order[depth]
                cluster = self.labels[node]
                if cluster != NONE:
                    self.remove(node)
                    remaining += self.demands[node]
                cluster = self.next_cluster(node, cluster + 1, remaining)
                if cluster == NONE:
                    depth -= 1
                else:
                    self.place(node, cluster)
                    remaining -= self.demands[node]
                    depth += 1
        return False if depth < 0 else True if depth == order.shape[0] else None

    cdef int unplace(self, const int32_t[::1] nodes) except -1 nogil:
        """Take these nodes out, and count the loads of the others."""
        cdef int32_t node
        for node in range(nodes.shape[0]):
            self.labels[nodes[node]] = NONE
        self.totals[:] = 0
        self.members[:] = 0
        for node in range(self.n_nodes):
            if self.labels[node] != NONE:
                self.place(node, self.labels[node])
        return 0

    cdef inline void place(self, int32_t node, int32_t cluster) noexcept nogil:
        self.labels[node] = cluster
        self.totals[cluster] += self.demands[node]
        self.members[cluster] += 1

    cdef inline void remove(self, int32_t node) noexcept nogil:
        self.totals[self.labels[node]] -= self.demands[node]
        self.members[self.labels[node]] -= 1
        self.labels[node] = NONE

    cdef int32_t find_violated(self) except -2 nogil:
        cdef int32_t step, first = draw(&self.random, self.k)
        for step in range(self.k):
            if violation(&self.loads, (first + step) % self.k, 0):
                spend(&self.meter, 8 + step)
                return (first + step) % self.k
        return NONE

    cdef void flip(self, int32_t node, int32_t one, int32_t other) noexcept nogil:
        cdef int32_t target = other if self.labels[node] == one else one
        self.remove(node)
        self.place(node, target)

    cdef bint swap_any(self, int32_t one, int32_t other) except -1 nogil:
        """Swap the chain of a random node of cluster `one`. Say if that is allowed."""
        cdef int32_t node, done = self.length
        cdef int64_t edge
        for _ in range(4 * self.k):
            node = draw(&self.random, self.n_nodes)
            spend(&self.meter, 1)
            if self.labels[node] == one and not self.in_chain[node]:
                self.join_chain(node, one, other)
                break
        while done < self.length:
            node = self.chain[done]
            done += 1
            if self.pins[node] != NONE:
                return False
            spend(&self.meter, 4 + self.starts[node + 1] - self.starts[node])
            for edge in range(self.starts[node], self.starts[node + 1]):
                if self.labels[self.neighbors[edge]] == self.labels[node]:
                    self.join_chain(self.neighbors[edge], one, other)
        return True

    cdef inline void join_chain(self, int32_t node, int32_t one, int32_t other) noexcept nogil:
        self.in_chain[node], self.chain[self.length] = True, node
        self.length += 1
        self.flip(node, one, other)

    cdef void end_trial(self, bint keeps, int32_t one, int32_t other) noexcept nogil:
        while self.length:
            self.length -= 1
            self.in_chain[self.chain[self.length]] = False
            if not keeps:
                self.flip(self.chain[self.length], one, other)

    cdef int32_t next_cluster(self, int32_t node, int32_t first, int64_t remaining) except -2 nogil:
        """Return the first cluster from `first` on that leaves the lower bounds within reach."""
        cdef int32_t cluster
        cdef int64_t demand = self.demands[node], lacking = 0, filled
        spend(&self.meter, 2 * self.k)
        for cluster in range(self.k):
            lacking += max(self.lower[cluster] - self.totals[cluster], 0)
        for cluster in range(first, self.k):
            filled = min(demand, max(self.lower[cluster] - self.totals[cluster], 0))
            if (self.totals[cluster] + demand <= self.upper[cluster]
                    and lacking - filled <= remaining - demand
                    and not self.is_barred(node, cluster)
                    and not self.has_empty_twin(cluster)):
                return cluster
        return NONE

    cdef bint is_barred(self, int32_t node, int32_t cluster) except -1 nogil:
        cdef int64_t edge
        spend(&self.meter, self.starts[node + 1] - self.starts[node])
        for edge in range(self.starts[node], self.starts[node + 1]):
            if self.labels[self.neighbors[edge]] == cluster:
                return True
        return False

    cdef bint has_empty_twin(self, int32_t cluster) noexcept nogil:
        """Whether this cluster and the one before are empty and alike: one stands for both."""
        return (cluster > 0 and self.members[cluster] == 0 == self.members[cluster - 1]
                and self.lower[cluster] == self.lower[cluster - 1]
                and self.upper[cluster] == self.upper[cluster - 1])
