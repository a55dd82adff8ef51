# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, cdivision=True, freethreading_compatible=True
"""Graph coloring with k colors, some of them given beforehand, or a proof that none exists.

Hard cannot-links can be met exactly if their graph has such a coloring. Vertices with fewer than k
neighbors are peeled off, which leaves the k-core. Each component of the core then gets tabu search
(Hertz and de Werra 1987) and backtracking in DSATUR order (Brelaz 1979) in turn, with growing
budgets. kmcore/constraints/_feasibility.py uses it.

A graph is in CSR form, symmetric and without loops or repeated edges. A step of work is about one
look at a neighbor.
"""

from libc.stdint cimport INT32_MIN, int32_t, int64_t, uint8_t, uint64_t

from search_tools cimport NONE, Meter, draw, spend

import numpy as np


cdef enum Verdict:
    UNKNOWN, COLORED, IMPOSSIBLE, FAILED

cdef enum:
    # A tabu move is chosen among this many conflicting vertices, so that its cost is bounded.
    WINDOW = 64
    # Tabu search finds colorings sooner than backtracking does, and keeps closer to a hint.
    TABU_SHARE = 4


cdef class Colorer:
    """Splits a graph into a core and a fringe, which any coloring of the core extends to.

    `pins` holds each vertex's given color or -1. Vertices given the same color are not adjacent.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] neighbors, pins, hint
    cdef int32_t k
    cdef Meter meter
    cdef uint64_t random

    cdef int32_t[::1] fringe  # in the order of peeling
    cdef int32_t[::1] core  # component by component
    cdef list ends  # of the components
    cdef int32_t[::1] places  # of each vertex in the core, or NONE

    # By place in the core. It has no more than edges / k vertices, so these are linear in size.
    cdef int32_t[:, ::1] conflicts  # neighbors of each color
    cdef int64_t[:, ::1] banned_until
    cdef int32_t[::1] saturations, following, preceding, stack, tried, positions
    cdef uint8_t[::1] tried_fresh, touched

    cdef int32_t[::1] heads  # [k + 1] of the lists of uncolored vertices, by saturation
    cdef int32_t[::1] uses  # [k]
    cdef int32_t[::1] color

    def __cinit__(self, const int64_t[::1] starts not None, const int32_t[::1] neighbors not None,
                  const int32_t[::1] pins not None, int32_t k):
        self.starts, self.neighbors, self.pins, self.k = starts, neighbors, pins, k
        self.places = np.full(pins.shape[0], NONE, np.int32)
        self.peel()
        self.find_components()
        size = self.core.shape[0]
        self.conflicts = np.empty((size, k), np.int32)
        self.banned_until = np.empty((size, k), np.int64)
        (self.saturations, self.following, self.preceding, self.stack, self.tried,
         self.positions) = np.empty((6, size), np.int32)
        self.tried_fresh, self.touched = np.empty((2, size), np.uint8)
        self.heads, self.uses = np.empty(k + 1, np.int32), np.empty(k, np.int32)

    @property
    def core_size(self):
        """The number of vertices that need a search."""
        return self.core.shape[0]

    def solve(self, const int32_t[::1] hint, int64_t budget):
        """Return a coloring and None, None and vertices that have none, or None twice.

        The coloring stays near `hint`, if there is one. Each component gets a first try in
        linear time, and `budget` steps pay for the later ones.
        """
        cdef int32_t first = 0, end
        cdef int64_t effort, before
        cdef Verdict verdict
        cdef bint complete = True
        colors = np.array(self.pins)
        self.color, self.hint = colors, hint
        for end in self.ends:
            with nogil:
                effort = 2 * self.volume(first, end)
                verdict = self.try_coloring(first, end, effort)
                while verdict == UNKNOWN and budget > 0:
                    effort = min(3 * effort, 1 + budget // (1 + TABU_SHARE))
                    before = self.meter.spent
                    verdict = self.try_coloring(first, end, effort)
                    budget -= self.meter.spent - before
            if verdict == IMPOSSIBLE:
                touched = np.asarray(self.touched[first:end], bool)
                return None, np.asarray(self.core[first:end])[touched]
            complete &= verdict == COLORED
            first = end
        if not complete:
            return None, None
        with nogil:
            self.color_fringe()
        return colors, None

    def find_clique(self, int64_t budget):
        """Return k + 1 vertices that are all adjacent, or None if `budget` steps find none."""
        cdef int32_t vertex, count = 0
        cdef int32_t[::1] depths = np.zeros(self.pins.shape[0], np.int32)
        cdef int32_t[::1] lists = np.empty(self.pins.shape[0] + self.neighbors.shape[0], np.int32)
        clique = np.empty(self.k + 1, np.int32)
        cdef int32_t[::1] chosen = clique
        cdef bint found
        with nogil:
            for vertex in range(self.pins.shape[0]):
                if self.places[vertex] != NONE or self.pins[vertex] != NONE:
                    depths[vertex], lists[count] = 1, vertex
                    count += 1
            found = self.grow_clique(
                1, &lists[0], count, &depths[0], &chosen[0], self.meter.spent + budget)
        return clique if found else None

    cdef int peel(self) except -1:
        """Remove vertices with fewer than k neighbors left: a color will be free for each."""
        cdef int32_t[::1] degrees = np.diff(self.starts).astype(np.int32)
        cdef int32_t[::1] order = np.empty(degrees.shape[0], np.int32)
        cdef int32_t vertex, other, done = 0, count = 0
        cdef int64_t edge
        with nogil:
            for vertex in range(degrees.shape[0]):
                if degrees[vertex] < self.k and self.pins[vertex] == NONE:
                    order[count] = vertex
                    count += 1
            while done < count < degrees.shape[0]:
                vertex = order[done]
                done += 1
                for edge in range(self.starts[vertex], self.starts[vertex + 1]):
                    other = self.neighbors[edge]
                    degrees[other] -= 1
                    if degrees[other] == self.k - 1 and self.pins[other] == NONE:
                        order[count] = other
                        count += 1
        self.fringe = order[:count]
        return 0

    cdef int find_components(self) except -1:
        waiting = np.asarray(self.pins) == NONE
        waiting[self.fringe] = False
        cdef uint8_t[::1] waits = waiting.view(np.uint8)
        cdef int32_t root, vertex, done = 0, count = 0
        cdef int64_t edge
        self.core, self.ends = np.empty(np.count_nonzero(waiting), np.int32), []
        for root in range(waits.shape[0]):
            if not waits[root]:
                continue
            waits[root], self.core[count] = False, root
            count += 1
            while done < count:
                vertex = self.core[done]
                self.places[vertex] = done
                done += 1
                for edge in range(self.starts[vertex], self.starts[vertex + 1]):
                    if waits[self.neighbors[edge]]:
                        waits[self.neighbors[edge]], self.core[count] = False, self.neighbors[edge]
                        count += 1
            self.ends.append(count)
        return 0

    cdef int color_fringe(self) except -1 nogil:
        """Each vertex takes its hint if it can, and else spares those of later vertices."""
        cdef int32_t at, vertex, other, color, best, reach
        cdef int64_t edge
        for at in range(self.fringe.shape[0] - 1, -1, -1):
            vertex = self.fringe[at]
            best = self.hinted(vertex)
            spend(&self.meter, self.degree(vertex))
            for edge in range(self.starts[vertex], self.starts[vertex + 1]):
                if self.color[self.neighbors[edge]] == best:
                    best = NONE
                    break
            if best == NONE:
                best, reach = 0, <int32_t>min(self.k, self.degree(vertex) + 1)
                self.uses[:reach] = 0
                for edge in range(self.starts[vertex], self.starts[vertex + 1]):
                    other = self.neighbors[edge]
                    color = self.hinted(other) if self.color[other] == NONE else self.color[other]
                    if color < reach:
                        self.uses[color] |= 1 if self.color[other] == NONE else 2
                for color in range(reach):
                    if self.uses[color] < self.uses[best]:
                        best = color
            self.color[vertex] = best
        return 0

    cdef inline int64_t degree(self, int32_t vertex) noexcept nogil:
        return self.starts[vertex + 1] - self.starts[vertex]

    cdef inline int32_t hinted(self, int32_t vertex) noexcept nogil:
        return 0 if self.hint is None else self.hint[vertex]

    cdef int64_t volume(self, int32_t first, int32_t end) noexcept nogil:
        cdef int32_t place
        cdef int64_t total = 0
        for place in range(first, end):
            total += self.degree(self.core[place]) + self.k
        return total

    cdef Verdict try_coloring(self, int32_t first, int32_t end, int64_t effort) except FAILED nogil:
        if self.tabu_search(first, end, TABU_SHARE * effort):
            return COLORED
        return self.backtrack(first, end, effort)

    cdef int clear(self, int32_t first, int32_t end) except -1 nogil:
        """Uncolor a component. `uses` then marks the given colors beside it."""
        cdef int32_t place, vertex, pin
        cdef int64_t edge
        self.uses[:] = 0
        for place in range(first, end):
            vertex = self.core[place]
            self.color[vertex], self.saturations[place] = NONE, 0
            self.conflicts[place, :] = 0
            spend(&self.meter, self.degree(vertex))
            for edge in range(self.starts[vertex], self.starts[vertex + 1]):
                pin = self.pins[self.neighbors[edge]]
                if pin != NONE:
                    self.saturations[place] += self.conflicts[place, pin] == 0
                    self.conflicts[place, pin] += 1
                    self.uses[pin] = 1
        return 0

    # Tabu search. `stack` lists the vertices that conflict, and
    # `positions` finds each one in it.

    cdef bint tabu_search(self, int32_t first, int32_t end, int64_t effort) except -1 nogil:
        cdef int32_t place, color, best, count = 0, window, at, own, gain, best_gain, ties
        cdef int32_t mover = 0
        cdef int64_t step = 0, total = 0, least_total = 0
        self.clear(first, end)
        self.positions[first:end] = NONE
        self.banned_until[first:end, :] = 0
        for place in range(first, end):
            best = self.hinted(self.core[place])
            for color in range(self.k if self.hint is None else 0):
                if self.conflicts[place, color] < self.conflicts[place, best]:
                    best = color
            count = self.recolor(place, best, count)

        cdef int64_t deadline = self.meter.spent + effort
        while count and self.meter.spent < deadline:
            step += 1
            window, at = min(count, WINDOW), draw(&self.random, count)
            best_gain, ties = INT32_MIN, 0
            spend(&self.meter, <int64_t>window * self.k)
            for _ in range(window):
                at = at + 1 if at + 1 < count else 0
                place = self.stack[at]
                own = self.color[self.core[place]]
                for color in range(self.k):
                    gain = self.conflicts[place, own] - self.conflicts[place, color]
                    if gain < best_gain or color == own:
                        continue
                    if self.banned_until[place, color] > step and total - gain >= least_total:
                        continue
                    ties = ties + 1 if gain == best_gain else 1
                    if ties == 1 or draw(&self.random, ties) == 0:
                        best_gain, mover, best = gain, place, color
            if ties:
                own = self.color[self.core[mover]]
                self.banned_until[mover, own] = step + 2 + draw(&self.random, 10) + 3 * window // 5
                count = self.recolor(mover, best, count)
                total -= best_gain
                least_total = min(least_total, total)
        return count == 0

    cdef int32_t recolor(self, int32_t place, int32_t color, int32_t count) except -1 nogil:
        """Change a color, and return the new number of conflicting vertices."""
        cdef int32_t vertex = self.core[place], old = self.color[vertex], other
        cdef int64_t edge
        self.color[vertex] = color
        spend(&self.meter, self.degree(vertex))
        for edge in range(self.starts[vertex], self.starts[vertex + 1]):
            other = self.places[self.neighbors[edge]]
            if other == NONE:
                continue
            self.conflicts[other, color] += 1
            if old != NONE:
                self.conflicts[other, old] -= 1
            count = self.relist(other, count)
        return self.relist(place, count)

    cdef inline int32_t relist(self, int32_t place, int32_t count) noexcept nogil:
        cdef int32_t color = self.color[self.core[place]], at = self.positions[place]
        if color != NONE and self.conflicts[place, color] > 0:
            if at != NONE:
                return count
            self.stack[count], self.positions[place] = place, count
            return count + 1
        if at == NONE:
            return count
        self.stack[at] = self.stack[count - 1]
        self.positions[self.stack[at]] = at
        self.positions[place] = NONE
        return count - 1

    # Backtracking in the order of DSATUR: next is the vertex whose neighbors have
    # the most colors. A refutation rests only on the vertices that it has `touched`.

    cdef Verdict backtrack(self, int32_t first, int32_t end, int64_t effort) except FAILED nogil:
        cdef int32_t place, color, depth = 0, saturation, hub = first
        self.clear(first, end)
        self.heads[:] = NONE
        self.touched[first:end] = False
        for place in range(first, end):
            self.link(place)
            if self.degree(self.core[place]) > self.degree(self.core[hub]):
                hub = place
        self.unlink(hub)
        self.link(hub)

        cdef int64_t deadline = self.meter.spent + effort
        while depth < end - first:
            saturation = self.k
            while self.heads[saturation] == NONE:
                saturation -= 1
            place = self.stack[depth] = self.heads[saturation]
            self.touched[place], self.tried[place], self.tried_fresh[place] = True, 0, False
            self.unlink(place)
            color = self.next_color(place)
            while color == NONE:
                self.link(place)
                if depth == 0:
                    return IMPOSSIBLE
                depth -= 1
                place = self.stack[depth]
                self.set_color(place, self.color[self.core[place]], -1)
                color = self.next_color(place)
            if self.meter.spent > deadline:
                return UNKNOWN
            self.set_color(place, color, 1)
            depth += 1
        return COLORED

    cdef int32_t next_color(self, int32_t place) noexcept nogil:
        """Return a free color not yet tried. Of the unused ones, any stands for all."""
        cdef int32_t color
        while self.tried[place] < self.k:
            color = <int32_t>((<int64_t>self.hinted(self.core[place]) + self.tried[place]) % self.k)
            self.tried[place] += 1
            if self.conflicts[place, color] or (self.uses[color] == 0 and self.tried_fresh[place]):
                continue
            self.tried_fresh[place] |= self.uses[color] == 0
            return color
        return NONE

    cdef int set_color(self, int32_t place, int32_t color, int32_t change) except -1 nogil:
        """Give a color to a vertex for a change of 1, and take it away for -1."""
        cdef int32_t vertex = self.core[place], other
        cdef int64_t edge
        self.color[vertex] = color if change > 0 else NONE
        self.uses[color] += change
        for edge in range(self.starts[vertex], self.starts[vertex + 1]):
            other = self.places[self.neighbors[edge]]
            if other == NONE or self.color[self.neighbors[edge]] != NONE:
                continue
            self.conflicts[other, color] += change
            if self.conflicts[other, color] == (change > 0):
                self.unlink(other)
                self.saturations[other] += change
                self.link(other)
        return spend(&self.meter, self.degree(vertex) + self.k)

    cdef inline void link(self, int32_t place) noexcept nogil:
        cdef int32_t head = self.heads[self.saturations[place]]
        self.preceding[place], self.following[place] = NONE, head
        if head != NONE:
            self.preceding[head] = place
        self.heads[self.saturations[place]] = place

    cdef inline void unlink(self, int32_t place) noexcept nogil:
        cdef int32_t before = self.preceding[place], after = self.following[place]
        if before == NONE:
            self.heads[self.saturations[place]] = after
        else:
            self.following[before] = after
        if after != NONE:
            self.preceding[after] = before

    cdef bint grow_clique(self, int32_t depth, int32_t *candidates, int32_t count, int32_t *depths,
                          int32_t *chosen, int64_t deadline) except -1 nogil:
        """Choose vertex number `depth`. The candidates are the vertices that have this depth."""
        cdef int32_t at, vertex, other, found
        cdef int32_t *deeper = candidates + count
        cdef int64_t edge
        for at in range(count):
            if depth - 1 + count - at <= self.k or self.meter.spent > deadline:
                break
            vertex = chosen[depth - 1] = candidates[at]
            if depth > self.k:
                return True
            depths[vertex], found = depth - 1, 0
            spend(&self.meter, self.degree(vertex))
            for edge in range(self.starts[vertex], self.starts[vertex + 1]):
                other = self.neighbors[edge]
                if depths[other] == depth:
                    depths[other], deeper[found] = depth + 1, other
                    found += 1
            if self.grow_clique(depth + 1, deeper, found, depths, chosen, deadline):
                return True
            for other in deeper[:found]:
                depths[other] = depth
        return False
