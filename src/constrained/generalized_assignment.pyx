# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""The multi-resource generalized assignment problem (Gavish and Pirkul 1991), with pairs.

Each node takes one of its allowed clusters at a cost, and adds its demands to that cluster's loads,
one for each capacity. All loads must lie within bounds. Edges are as in pair_moves.h.

`Assignment` holds the problem, cut down to a few candidate clusters for each node, and the labels.
multipliers.pxi finds dual potentials and labels that nearly fit, annealing.pxi makes them fit,
tree_search.pxi improves them, and branch_and_bound.pxi solves small problems exactly.
kmcore/constraints/_assignment.py drives them.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from search_tools cimport NONE, Meter, draw, spend

import numpy as np


# The loops over the candidates are fastest at this width.
cdef enum:
    UNROLLED = 3

# What a cluster costs extra, by whether the node may join it.
cdef double[2] BARRIERS = [INFINITY, 0]


@cython.final
cdef class Assignment:
    """Works on `labels` in place, in which -1 stands for the cheapest cluster.

    `allowed` has a row of bits for each node, lowest first, or is None. `potentials` has the price
    of a mean demand in each cluster and capacity, which `Multipliers` updates.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] neighbors, pins
    cdef const double[::1] strengths
    cdef const uint8_t[:, ::1] allowed
    cdef const int64_t[:, ::1] demands, lower, upper  # [node or cluster][capacity]
    cdef int64_t[:, ::1] loads
    cdef double[:, ::1] potentials
    cdef double[::1] scales  # [capacity] one over the mean demand
    cdef double[:, ::1] shares  # [node][capacity] the demands, in mean demands
    cdef int32_t[::1] labels
    cdef int32_t n_nodes, k, m, width
    cdef Meter meter

    # A node's candidates, which were the cheapest under the potentials when they were listed. They
    # are stored slot by slot, and spare slots repeat the first.
    cdef int32_t[::1, :] clusters
    cdef double[::1, :] costs
    cdef int32_t[::1] counts, slots  # how many they are, and which is the node's label
    cdef double[::1] cutoffs  # a bound on what the other clusters cost then, with their potentials

    # For the node that is being listed.
    cdef double[::1] sums, keys  # [k + 1] its costs, without and with the potentials
    cdef int32_t[::1] kept, others  # [k + 1] the cheapest so far, and those that may be cheaper
    cdef double[::1] kept_keys
    cdef bint has_sums  # whether some of its rows have been added
    cdef const double[:, ::1] prices  # [capacity][k] the potentials

    cdef double[::1] clash_costs  # [node] a broken hard edge costs the sum of those of its ends

    def __cinit__(self, starts, neighbors, strengths, pins, allowed, demands, lower, upper,
                  potentials, labels, int32_t width):
        self.starts, self.neighbors, self.strengths, self.pins = starts, neighbors, strengths, pins
        self.allowed, self.demands, self.lower, self.upper = allowed, demands, lower, upper
        self.potentials, self.labels, self.width = potentials, labels, width
        self.n_nodes, (self.k, self.m) = len(labels), lower.shape
        self.loads = np.zeros_like(lower)
        self.scales = len(labels) / np.maximum(demands.sum(axis=0), 1)
        self.shares = demands * np.asarray(self.scales)
        self.clusters = np.zeros((self.n_nodes, width), np.int32, "F")
        self.costs = np.zeros((self.n_nodes, width), order="F")
        self.counts, self.slots = np.zeros((2, self.n_nodes), np.int32)
        self.cutoffs, self.clash_costs = np.zeros((2, self.n_nodes))
        self.sums, self.keys, self.kept_keys = np.zeros((3, self.k + 1))
        self.kept, self.others = np.zeros((2, self.k + 1), np.int32)

    @property
    def work(self):
        """The steps taken so far, each about one look at a candidate."""
        return self.meter.spent

    def candidates(self):
        """Return views of the candidates and of their costs, slot by slot. The costs may be set."""
        return np.asarray(self.clusters).T, np.asarray(self.costs).T

    def add_costs(self, const double[:, ::1] matrix not None, const double[::1] factors not None,
                  const int32_t[::1] owners not None):
        """Take some rows' costs in all clusters, times a factor each. A node sums up its rows.

        The rows come in the order of their `owners`, which go on past the matrix, to the last row.
        Returns how many nodes' cheapest clusters were not among their last candidates.
        """
        cdef int64_t row, n_missed = 0
        cdef int32_t cluster, k = self.k
        cdef double *sums = &self.sums[0]
        cdef const double *values
        cdef double factor
        cdef bint is_last
        self.prices = np.ascontiguousarray(np.asarray(self.potentials).T)
        with nogil:
            for row in range(matrix.shape[0]):
                values, factor = &matrix[row, 0], factors[row]
                is_last = row + 1 == owners.shape[0] or owners[row + 1] != owners[row]
                spend(&self.meter, k)
                if self.has_sums:
                    for cluster in range(k):
                        sums[cluster] += factor * values[cluster]
                elif is_last and self.renew(owners[row], values, factor):
                    continue
                else:
                    for cluster in range(k):
                        sums[cluster] = factor * values[cluster]
                self.has_sums = not is_last
                if is_last:
                    n_missed += self.list_candidates(owners[row])
        return n_missed

    cdef inline bint renew(self, int32_t node, const double *values, double factor) noexcept nogil:
        """Tell whether a node's candidates are still the cheapest, and if so set their costs."""
        cdef int32_t at, cluster, k = self.k
        cdef const double *prices = &self.prices[0, 0]
        cdef double margin, share = self.shares[node, 0], limit = -INFINITY
        cdef uint64_t bits, n_dearer = 0
        if (self.m > 1 or self.allowed is not None or not 1 < self.counts[node] == self.width < k
                or self.labels[node] != self.clusters[node, self.slots[node]]):
            return False
        for at in range(self.width):
            cluster = self.clusters[node, at]
            self.costs[node, at] = factor * values[cluster]
            limit = max(limit, self.costs[node, at] + share * prices[cluster])
        for cluster in range(k):  # Sign bits, since SSE2 cannot add up comparisons of doubles.
            margin = limit - (factor * values[cluster] + share * prices[cluster])
            memcpy(&bits, &margin, sizeof(bits))
            n_dearer += bits >> 63
        self.cutoffs[node] = limit
        return limit < INFINITY and n_dearer == <uint64_t>(k - self.width)

    cdef bint list_candidates(self, int32_t node) noexcept nogil:
        """Keep the cheapest clusters in order, and the node's own in any case."""
        cdef int32_t at, slot = 0, own = self.labels[node], count = self.cheapest(node)
        cdef int32_t *kept = &self.kept[0]
        cdef bint was_listed = False
        self.cutoffs[node] = INFINITY
        if count == self.width < self.k:
            self.cutoffs[node] = self.kept_keys[count - 1]
        if own != NONE and self.sums[own] < INFINITY and self.may_join(node, own):
            while slot < count - 1 and kept[slot] != own:
                slot += 1
            kept[slot] = own
        for at in range(self.width):
            was_listed |= self.clusters[node, at] == kept[0]
            self.clusters[node, at] = kept[at if at < count else 0]
            self.costs[node, at] = self.sums[self.clusters[node, at]]
        self.counts[node], self.slots[node], self.labels[node] = count, slot, kept[slot]
        return not was_listed

    cdef inline int32_t cheapest(self, int32_t node) noexcept nogil:
        """Put the cheapest clusters in `kept`, and return how many they are.

        The last candidates go first, since they are nearly in order and few others beat them.
        """
        cdef int32_t cluster, j, at, found = 0, count = 0, k = self.k
        cdef int32_t *others = &self.others[0]
        cdef double *keys = &self.keys[0]
        cdef const double *before = &self.sums[0]
        cdef const double *prices
        cdef double share, limit = DBL_MAX
        for j in range(self.m):
            share, prices = self.shares[node, j], &self.prices[j, 0]
            for cluster in range(k):
                keys[cluster] = before[cluster] + share * prices[cluster]
            before = keys
        if self.pins[node] != NONE or self.allowed is not None:
            for cluster in range(k):
                keys[cluster] += BARRIERS[self.may_join(node, cluster)]
        for at in range(self.width):
            cluster = self.clusters[node, at] if self.counts[node] else self.guess(at)
            if keys[cluster] < INFINITY:
                count = self.insert(cluster, keys[cluster], count)
                keys[cluster] = INFINITY
        limit = self.kept_keys[count - 1] if count == self.width else limit
        for cluster in range(k):
            others[found] = cluster
            found += keys[cluster] <= limit
        for at in range(found):
            count = self.insert(others[at], keys[others[at]], count)
        return count

    cdef inline int32_t guess(self, int32_t slot) noexcept nogil:
        """The cheapest of a slot's share of the clusters, in place of a last candidate."""
        cdef int32_t best = slot, cluster = slot + self.width
        cdef double least = self.keys[slot]
        while cluster < self.k:
            best += (cluster - best) * (self.keys[cluster] < least)
            least = min(least, self.keys[cluster])
            cluster += self.width
        return best

    cdef inline int32_t insert(self, int32_t cluster, double key, int32_t count) noexcept nogil:
        """Sort a cluster into `kept`, after the lower numbers of equal cost. Return the count."""
        cdef int32_t *kept = &self.kept[0]
        cdef double *keys = &self.kept_keys[0]
        cdef int32_t at = count
        while at > 0 and (key < keys[at - 1] or key == keys[at - 1] and cluster < kept[at - 1]):
            kept[at], keys[at] = kept[at - 1], keys[at - 1]
            at -= 1
        kept[at], keys[at] = cluster, key
        return min(count + 1, self.width)

    cdef inline bint may_join(self, int32_t node, int32_t cluster) noexcept nogil:
        if self.pins[node] != NONE:
            return cluster == self.pins[node]
        return self.allowed is None or (self.allowed[node, cluster >> 3] >> (cluster & 7)) & 1

    cdef inline double price(self, int32_t node, int32_t cluster) noexcept nogil:
        cdef int32_t j
        cdef double total = 0
        for j in range(self.m):
            total += self.shares[node, j] * self.potentials[cluster, j]
        return total

    cdef inline double size(self, int32_t node) noexcept nogil:
        """The largest of a node's demands, in mean demands."""
        cdef int32_t j
        cdef double largest = 0
        for j in range(self.m):
            largest = max(largest, self.shares[node, j])
        return largest

    def gaps(self, int64_t every):
        """Return for some nodes what their second candidate costs more than the first."""
        costs = np.asarray(self.costs)[::every][np.asarray(self.counts)[::every] > 1]
        return np.abs(costs[:, :2] - costs[:, :1]).max(axis=1)

    # Labels

    def place(self, const int32_t[::1] labels not None):
        """Give each node this label, which must be among its candidates."""
        cdef int32_t node, slot
        for node in range(self.n_nodes):
            for slot in range(self.counts[node]):
                if self.clusters[node, slot] == labels[node]:
                    self.slots[node], self.labels[node] = slot, labels[node]

    def descend(self):
        """Move single nodes to cheaper clusters that have room for them, until none is left."""
        cdef int32_t node, slot
        cdef bint has_moved = True
        with nogil:
            self.count_loads()
            while has_moved:
                has_moved = False
                for slot in range(self.width):
                    for node in range(self.n_nodes):
                        if self.costs[node, slot] < self.costs[node, self.slots[node]]:
                            has_moved |= self.try_move(node, slot)
                    spend(&self.meter, self.n_nodes)

    cdef inline bint try_move(self, int32_t node, int32_t slot) noexcept nogil:
        cdef int32_t j, origin = self.labels[node], target = self.clusters[node, slot]
        for j in range(self.m):
            if (self.loads[target, j] + self.demands[node, j] > self.upper[target, j]
                    or self.loads[origin, j] - self.demands[node, j] < self.lower[origin, j]):
                return False
        if self.broken(node, target) > self.broken(node, origin):
            return False
        self.move(node, slot)
        return True

    def objective(self):
        """Return the cost of the labels with the broken edges, or infinity unless they fit."""
        self.count_loads()
        return INFINITY if self.count_outside() else self.cost() + self.penalty()

    def cost(self):
        """Return the cost of the labels alone."""
        cdef int32_t node
        cdef double total = 0
        for node in range(self.n_nodes):
            total += self.costs[node, self.slots[node]]
        return total

    def gap(self):
        """Return how far labels that fit lie above the Lagrangian bound for the potentials.

        The bound is over the candidates, and ignores the edges.
        """
        cdef int32_t node, slot, cluster, j
        cdef double total = self.penalty(), least, potential
        for node in range(self.n_nodes):
            least = INFINITY
            for slot in range(self.width):
                cluster = self.clusters[node, slot]
                least = min(least, self.costs[node, slot] + self.price(node, cluster))
            least -= self.price(node, self.labels[node])
            total += self.costs[node, self.slots[node]] - least
        self.count_loads()
        for cluster in range(self.k):
            for j in range(self.m):
                potential = self.potentials[cluster, j] * self.scales[j]
                total += max(potential * (self.upper[cluster, j] - self.loads[cluster, j]),
                             potential * (self.lower[cluster, j] - self.loads[cluster, j]))
        return total

    def penalty(self):
        """Return the strength of the broken edges."""
        cdef int32_t node
        cdef double total = 0
        for node in range(self.n_nodes):
            total += self.broken(node, self.labels[node]) / 2
        return total

    cdef double broken(self, int32_t node, int32_t cluster) noexcept nogil:
        """The strength of the edges that would break, to the nodes that have a label."""
        cdef int64_t edge
        cdef int32_t other
        cdef double total = 0
        for edge in range(self.starts[node], self.starts[node + 1]):
            other = self.labels[self.neighbors[edge]]
            if other != NONE and (other == cluster) == (self.strengths[edge] > 0):
                total += fabs(self.strengths[edge])
        return total

    cdef inline double edge_change(self, int32_t node, int32_t target, double *clash_cost,
                                   int64_t *clashes) noexcept nogil:
        """Return what a move changes in the soft edges, and add what it does to the hard ones."""
        cdef int64_t edge
        cdef int32_t other, sign
        cdef double change = 0
        for edge in range(self.starts[node], self.starts[node + 1]):
            other = self.neighbors[edge]
            sign = (self.labels[other] == target) - (self.labels[other] == self.labels[node])
            if sign and self.strengths[edge] < INFINITY:
                change += sign * self.strengths[edge]
            elif sign:
                clash_cost[0] += sign * (self.clash_costs[node] + self.clash_costs[other])
                clashes[0] += sign
        self.meter.spent += self.starts[node + 1] - self.starts[node]
        return change

    cdef inline int64_t count_clashes(self, int32_t node) noexcept nogil:
        cdef int64_t edge, count = 0
        for edge in range(self.starts[node], self.starts[node + 1]):
            count += (self.strengths[edge] == INFINITY
                      and self.labels[self.neighbors[edge]] == self.labels[node])
        return count

    # Loads

    cdef inline void add_load(self, int32_t node, int32_t cluster, int64_t sign) noexcept nogil:
        cdef int32_t j
        for j in range(self.m):
            self.loads[cluster, j] += sign * self.demands[node, j]

    cdef inline void move(self, int32_t node, int32_t slot) noexcept nogil:
        self.add_load(node, self.labels[node], -1)
        self.slots[node], self.labels[node] = slot, self.clusters[node, slot]
        self.add_load(node, self.labels[node], 1)

    cdef void count_loads(self) noexcept nogil:
        cdef int32_t node
        self.loads[:, :] = 0
        for node in range(self.n_nodes):
            if self.labels[node] != NONE:
                self.add_load(node, self.labels[node], 1)

    cdef inline int64_t excess(self, int32_t cluster, int32_t j) noexcept nogil:
        """How far a load lies above its bounds, or if negative, below them."""
        cdef int64_t load = self.loads[cluster, j]
        return max(load - self.upper[cluster, j], 0) + min(load - self.lower[cluster, j], 0)

    cdef int64_t count_outside(self) noexcept nogil:
        cdef int32_t cluster, j
        cdef int64_t count = 0
        for cluster in range(self.k):
            for j in range(self.m):
                count += self.excess(cluster, j) != 0
        return count


include "multipliers.pxi"
include "annealing.pxi"
include "tree_search.pxi"
include "branch_and_bound.pxi"
