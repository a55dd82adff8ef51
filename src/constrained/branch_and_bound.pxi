# Depth-first branch and bound over the candidates of a small `Assignment`.
#
# A branch ends when its loads can no longer fit, or when its cost reaches the best so far even if
# all remaining nodes take their cheapest candidates.


def branch_and_bound(Assignment problem not None, const int32_t[::1] order not None, double limit,
                     int64_t budget):
    """Look for labels that fit and cost less than `limit`, and take the cheapest that is found.

    Nodes are placed in this order. If `limit` is infinite, any labels that fit end the search.
    Returns whether it ended within the budget.
    """
    cdef int32_t[::1] best = np.array(problem.labels)
    cdef int64_t[::1] remaining = np.asarray(problem.demands).sum(axis=0)
    cdef double[::1] spent = np.zeros(problem.n_nodes + 1), least = np.zeros(problem.n_nodes + 1)
    cdef int64_t deadline = problem.meter.spent + budget
    cdef int32_t node, slot, depth
    cdef bint wants_any = limit == INFINITY
    with nogil:
        for depth in range(problem.n_nodes - 1, -1, -1):
            node, least[depth] = order[depth], INFINITY
            for slot in range(problem.counts[node]):
                least[depth] = min(least[depth], least[depth + 1] + problem.costs[node, slot])
            problem.labels[node] = problem.slots[node] = NONE
        problem.count_loads()
        depth = 0
        while depth >= 0 and problem.meter.spent < deadline:
            node = order[depth]
            if problem.labels[node] != NONE:
                account(problem, node, -1, &remaining[0])
                problem.labels[node] = NONE
            problem.slots[node] += 1
            slot = problem.slots[node]
            if slot == problem.counts[node]:
                problem.slots[node] = NONE
                depth -= 1
                continue
            spend(&problem.meter,
                  problem.k * problem.m + problem.starts[node + 1] - problem.starts[node])
            problem.labels[node] = problem.clusters[node, slot]
            account(problem, node, 1, &remaining[0])
            spent[depth + 1] = (spent[depth] + problem.costs[node, slot]
                                + problem.broken(node, problem.labels[node]))
            if spent[depth + 1] + least[depth + 1] < limit and can_fit(problem, &remaining[0]):
                depth += 1
                if depth == problem.n_nodes:
                    best[:] = problem.labels
                    limit, depth = spent[depth], -1 if wants_any else depth - 1
    problem.place(best)
    return depth < 0


cdef inline void account(Assignment problem, int32_t node, int64_t sign,
                         int64_t *remaining) noexcept nogil:
    cdef int32_t j
    problem.add_load(node, problem.labels[node], sign)
    for j in range(problem.m):
        remaining[j] -= sign * problem.demands[node, j]


cdef bint can_fit(Assignment problem, const int64_t *remaining) noexcept nogil:
    """Whether no load is too high, and the remaining demands can lift those that are low."""
    cdef int32_t cluster, j
    cdef int64_t lacking
    for j in range(problem.m):
        lacking = 0
        for cluster in range(problem.k):
            if problem.excess(cluster, j) > 0:
                return False
            lacking -= problem.excess(cluster, j)
        if lacking > remaining[j]:
            return False
    return True
