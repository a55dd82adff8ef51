# Binds src/methods/hierarchy/ for kmcore/hierarchy/, and has the short serial loops between its
# passes: greedy matching, union-find and merging sparse means. Rows and slots must be in range, and
# lists of them ascending and not empty.

cdef tuple new_queries(km_nearest_queries *queries, const int64_t[::1] rows):
    nearest, costs = np.empty(rows.shape[0], np.int64), np.empty(rows.shape[0])
    queries.rows, queries.count = &rows[0], rows.shape[0]
    queries.nearest, queries.costs = <int64_t *>address(nearest), <double *>address(costs)
    return nearest, costs


def nearest_outside(Space space not None, const int64_t[::1] rows not None,
                    const int64_t[::1] groups not None, const double[::1] scales not None,
                    bint squared):
    """Return each listed row's cheapest row in another group, and that cost.

    Two rows cost their distance, or its square for Euclidean rows, over their scales' sum.
    """
    cdef km_space view = space.space
    require(groups.shape[0] == scales.shape[0] == view.rows.count)
    if squared:
        require(view.metric == KM_EUCLIDEAN)
        view.metric = KM_SQUARED
    cdef km_nearest_queries queries
    result = new_queries(&queries, rows)
    cdef km_context context = begin(space.rows.kernels, space.n_threads)
    with nogil:
        km_nearest_outside(&context, &view, &groups[0], &scales[0], queries)
    finish(&context)
    return result


cdef class CondensedMatrix:
    """The distances among clusters, which start as the rows of a space.

    With the rows' `weights`, they are the costs of Ward's linkage.
    """

    cdef double[::1] values, weights
    cdef Space space

    def __cinit__(self, Space space not None, weights):
        cdef int64_t count = space.space.rows.count
        self.weights = None if weights is None else weights.copy()
        inverses = None if weights is None else 1 / weights
        cdef const double *scales = space.rows.weights(inverses)
        # NumPy asks for huge pages, which spare a walk down a column most of its page misses.
        self.space, self.values = space, np.empty(count * (count - 1) // 2)
        cdef km_context context = begin(space.rows.kernels, space.n_threads)
        with nogil:
            km_condensed_fill(&context, &space.space, scales, &self.values[0])
        finish(&context)

    def nearest(self, const int64_t[::1] live not None, const int64_t[::1] slots not None):
        """Return the nearest other live slot of each listed one, and its distance."""
        cdef km_nearest_queries queries
        result = new_queries(&queries, slots)
        cdef km_condensed matrix = km_condensed(&self.values[0], &live[0], live.shape[0])
        cdef km_context context = begin(self.space.rows.kernels, self.space.n_threads)
        with nogil:
            km_condensed_nearest(&context, matrix, queries)
        finish(&context)
        return result

    def merge(self, const int64_t[::1] live not None, const int64_t[::1] slots not None,
              const int64_t[::1] partners not None, const double[::1] shares):
        """Let slots absorb their partners: by Ward's rule, weighted means, or else maxima."""
        require(partners.shape[0] == self.space.space.rows.count)
        cdef km_merges merges = km_merges(&slots[0], slots.shape[0], &partners[0], NULL, NULL, NULL)
        cdef double[::1] costs
        cdef int64_t at, slot
        if self.weights is not None:
            costs = np.empty(partners.shape[0])
            for at in range(slots.shape[0]):
                slot = slots[at]
                costs[slot] = self.values[slot * (slot - 1) // 2 + partners[slot]]
            merges.weights, merges.costs = &self.weights[0], &costs[0]
        if shares is not None:
            require(shares.shape[0] == partners.shape[0])
            merges.shares = &shares[0]
        cdef km_condensed matrix = km_condensed(&self.values[0], &live[0], live.shape[0])
        cdef km_context context = begin(self.space.rows.kernels, self.space.n_threads)
        with nogil:
            km_condensed_merge(&context, matrix, merges)
        finish(&context)
        if self.weights is not None:
            for at in range(slots.shape[0]):
                self.weights[slots[at]] += self.weights[partners[slots[at]]]


def merge_sparse_means(Rows rows not None, const int64_t[::1] kept not None,
                       const int64_t[::1] partners not None, const double[::1] shares not None):
    """Return the CSR arrays of the kept rows, each moved by its share toward its partner, if any.

    The rows are float64, and none is named twice. A partner of -1 is none.
    """
    cdef const km_rows *old = &rows.data.rows
    require(old.starts != NULL and old.type == KM_F64)
    require(kept.shape[0] == partners.shape[0] == shares.shape[0])
    cdef const double *stored = <const double *>old.values
    arrays = (np.empty(old.starts[old.count]), np.empty(old.starts[old.count], np.int32),
              np.zeros(kept.shape[0] + 1, np.int64))
    cdef double[::1] values = arrays[0]
    cdef int32_t[::1] columns = arrays[1]
    cdef int64_t[::1] starts = arrays[2]
    cdef int64_t row, at, end, other, other_end, size = 0
    cdef int32_t ours, theirs
    cdef double own, partner
    for row in range(kept.shape[0]):
        at, end, other, other_end = old.starts[kept[row]], old.starts[kept[row] + 1], 0, 0
        if partners[row] >= 0:
            other, other_end = old.starts[partners[row]], old.starts[partners[row] + 1]
        while at < end or other < other_end:
            ours = old.indices[at] if at < end else INT32_MAX
            theirs = old.indices[other] if other < other_end else INT32_MAX
            own = stored[at] if ours <= theirs else 0
            partner = stored[other] if theirs <= ours else 0
            columns[size], values[size] = min(ours, theirs), own + (partner - own) * shares[row]
            at, other, size = at + (ours <= theirs), other + (theirs <= ours), size + 1
        starts[row + 1] = size
    return arrays[0][:size], arrays[1][:size], arrays[2]


def diana(const double[:, ::1] matrix not None, int n_threads):
    """Return DIANA's splits, parents last: a row from either side of each, and its diameter."""
    cdef int64_t count = matrix.shape[0]
    require(matrix.shape[1] == count > 0)
    pairs, diameters = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    cdef int64_t *out_pairs = <int64_t *>address(pairs)
    cdef double *out_diameters = <double *>address(diameters)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_diana(&context, &matrix[0, 0], count, out_pairs, out_diameters)
    finish(&context)
    return pairs, diameters


def disjoint_pairs(const int64_t[:, ::1] pairs not None, int64_t n_rows):
    """Mark each pair that shares no row with an earlier marked one."""
    marks = np.zeros(pairs.shape[0], np.uint8)
    cdef uint8_t[::1] marked = marks, taken = np.zeros(n_rows, np.uint8)
    cdef int64_t at
    for at in range(pairs.shape[0]):
        if not (taken[pairs[at, 0]] or taken[pairs[at, 1]]):
            marked[at] = taken[pairs[at, 0]] = taken[pairs[at, 1]] = 1
    return marks.view(bool)


cdef int64_t find_root(int64_t *parents, int64_t node) noexcept:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def union_groups(int64_t[::1] groups not None, const int64_t[:, ::1] pairs not None):
    """Unite the groups of each pair, and mark the pairs that were apart.

    A group has the number of one of its rows, before and after.
    """
    marks = np.zeros(pairs.shape[0], np.uint8)
    cdef uint8_t[::1] marked = marks
    cdef int64_t at, one, other
    for at in range(pairs.shape[0]):
        one, other = find_root(&groups[0], pairs[at, 0]), find_root(&groups[0], pairs[at, 1])
        groups[one] = other
        marked[at] = one != other
    for at in range(groups.shape[0]):
        one = find_root(&groups[0], at)
        groups[at] = one
    return marks.view(bool)


def linkage_from_pairs(const int64_t[:, ::1] pairs not None):
    """Return SciPy's linkage matrix, without heights, for merges named by a row of either side."""
    cdef int64_t at, one, other, count = pairs.shape[0] + 1
    cdef int64_t[::1] parents = np.arange(2 * count - 1, dtype=np.int64)
    cdef double[::1] sizes = np.ones(2 * count - 1)
    result = np.zeros((count - 1, 4))
    cdef double[:, ::1] out = result
    for at in range(count - 1):
        one, other = find_root(&parents[0], pairs[at, 0]), find_root(&parents[0], pairs[at, 1])
        parents[one] = parents[other] = count + at
        sizes[count + at] = sizes[one] + sizes[other]
        out[at, 0], out[at, 1], out[at, 3] = min(one, other), max(one, other), sizes[count + at]
    return result
