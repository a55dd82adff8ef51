# Binds src/methods/hierarchy/ for kmcore/hierarchy/, and has the short serial loops between its
# passes: union-find and merging sparse means. Rows and slots must be in range, and
# lists of them ascending and not empty.

cdef dict LINKAGES = {"ward": KM_WARD, "complete": KM_COMPLETE, "average": KM_AVERAGE}


def cheapest_partners(Space space not None, const int64_t[::1] rows not None,
                      const double[::1] scales not None):
    """Return each listed row's cheapest other row, and their distance over their scales' sum."""
    require(scales.shape[0] == space.space.rows.count)
    nearest, costs = np.empty(rows.shape[0], np.int64), np.empty(rows.shape[0])
    cdef km_nearest_queries queries = km_nearest_queries(
        <int64_t *>&rows[0], rows.shape[0], <int64_t *>address(nearest), <double *>address(costs))
    cdef km_context context = begin(space.rows.kernels, space.n_threads)
    with nogil:
        km_cheapest_partners(&context, &space.space, &scales[0], queries)
    finish(&context)
    return nearest, costs


cdef object copy_of_slots(const int64_t *slots, int64_t count):
    result = np.empty(count, np.int64)
    memcpy(address(result), slots, count * sizeof(int64_t))
    return result


cdef class Rounds:
    """Rounds of reciprocal nearest neighbors among rows of these weights; see rounds.h.

    Once one cluster is left, `pairs` and `heights` hold all merges.
    """

    cdef km_rounds rounds
    cdef readonly object weights, pairs, heights

    def __cinit__(self, weights not None):
        cdef int64_t count = len(weights)
        self.weights = np.array(weights, np.float64)
        self.pairs, self.heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
        cdef km_context context = begin(current_kernels(), 1)
        self.rounds = km_rounds_new(&context, count, <double *>address(self.weights),
                                    <int64_t *>address(self.pairs), <double *>address(self.heights))
        finish(&context)

    def __dealloc__(self):
        km_rounds_free(&self.rounds)

    @property
    def live(self):
        return copy_of_slots(self.rounds.live, self.rounds.n_live)

    def begin(self):
        """Return the slots that need a neighbor, or None if one cluster is left."""
        if not km_rounds_begin(&self.rounds):
            return None
        return copy_of_slots(self.rounds.queries.rows, self.rounds.queries.count)

    def pair(self, const int64_t[::1] nearest not None, const double[::1] costs not None):
        """Take those neighbors. Return the slots that absorb others, the others, their shares."""
        cdef int64_t at
        require(nearest.shape[0] == costs.shape[0] == self.rounds.queries.count)
        for at in range(nearest.shape[0]):
            require(0 <= nearest[at] < self.rounds.rows)
            self.rounds.queries.nearest[at], self.rounds.queries.costs[at] = nearest[at], costs[at]
        km_rounds_pair(&self.rounds)
        cdef km_merges merges = self.rounds.merges
        result = (copy_of_slots(merges.slots, merges.count), np.empty(merges.count, np.int64),
                  np.empty(merges.count))
        cdef int64_t[::1] partners = result[1]
        cdef double[::1] shares = result[2]
        for at in range(merges.count):
            partners[at] = merges.partners[merges.slots[at]]
            shares[at] = merges.shares[merges.slots[at]]
        return result

    def run_on_matrix(self, Space space not None, str linkage):
        """Run all rounds on the matrix of distances among the rows of a space."""
        cdef int64_t count = self.rounds.rows
        cdef km_linkage kind = <km_linkage><int>LINKAGES[linkage]
        require(space.space.rows.count == count == self.rounds.n_live)
        # NumPy asks for huge pages, which spare a walk down a column most of its page misses.
        matrix = np.empty(count * (count - 1) // 2)
        cdef double *values = <double *>address(matrix)
        cdef km_context context = begin(space.rows.kernels, space.n_threads)
        with nogil:
            km_matrix_linkage(&context, &space.space, kind, values, &self.rounds)
        finish(&context)


def prim_linkage(Space space not None):
    """Return single linkage's pairs and heights for dense Euclidean rows, or None if any tie."""
    cdef int64_t count = space.space.rows.count
    require(space.space.metric == KM_EUCLIDEAN and space.space.rows.starts == NULL and count > 0)
    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    cdef int64_t *out_pairs = <int64_t *>address(pairs)
    cdef double *out_heights = <double *>address(heights)
    cdef km_context context = begin(space.rows.kernels, 1)
    cdef bint is_unique
    with nogil:
        is_unique = km_prim_linkage(&context, &space.space, out_pairs, out_heights)
    finish(&context)
    return (pairs, heights) if is_unique else None


def graph_linkage(str linkage, int64_t[:, ::1] edges not None, double[::1] costs not None,
                  double[::1] weights not None, double[:, ::1] means):
    """Return the pairs and costs of the merges along a connected graph. Overwrites the arguments.

    Ward's linkage needs `means`, and the others the edges' `costs`.
    """
    cdef km_linkage kind = <km_linkage><int>LINKAGES[linkage]
    cdef int64_t count = weights.shape[0]
    require(edges.shape[1] == 2 and edges.shape[0] == costs.shape[0] >= count - 1 > 0)
    require(count <= INT32_MAX and (kind == KM_WARD) == (means is not None))
    cdef km_linkage_graph graph = km_linkage_graph(
        count, edges.shape[0], 0, &edges[0, 0], &costs[0], &weights[0], NULL)
    if means is not None:
        require(means.shape[0] == count and means.shape[1] > 0)
        graph.columns, graph.means = means.shape[1], &means[0, 0]
    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    cdef int64_t *out_pairs = <int64_t *>address(pairs)
    cdef double *out_heights = <double *>address(heights)
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_graph_linkage(&context, kind, graph, out_pairs, out_heights)
    finish(&context)
    return pairs, heights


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


def top_nodes(const double[:, ::1] tree not None, const uint8_t[::1] is_merged not None):
    """Return each row's highest ancestor through the marked rows of a linkage matrix."""
    cdef int64_t at, count = tree.shape[0] + 1
    require(is_merged.shape[0] == count - 1 and tree.shape[1] == 4)
    result = np.arange(2 * count - 1, dtype=np.int64)
    cdef int64_t[::1] tops = result
    for at in range(count - 2, -1, -1):
        if is_merged[at]:
            require(0 <= tree[at, 0] < count + at and 0 <= tree[at, 1] < count + at)
            tops[<int64_t>tree[at, 0]] = tops[<int64_t>tree[at, 1]] = tops[count + at]
    return result[:count]


def by_first_row(const int64_t[::1] labels not None):
    """Renumber labels of zero or more as 0, 1, ... in the order of their first rows."""
    cdef int64_t row, largest = 0
    for row in range(labels.shape[0]):
        require(0 <= labels[row])
        largest = max(largest, labels[row])
    # Each label's new number plus one, or zero until it is met.
    numbers, result = np.zeros(largest + 1, np.int32), np.empty(labels.shape[0], np.int32)
    cdef int32_t *ranks = <int32_t *>address(numbers)
    cdef int32_t *out = <int32_t *>address(result)
    cdef int32_t count = 0
    for row in range(labels.shape[0]):
        if not ranks[labels[row]]:
            count += 1
            ranks[labels[row]] = count
        out[row] = ranks[labels[row]] - 1
    return result


def linkage_from_pairs(const int64_t[:, ::1] pairs not None):
    """Return SciPy's linkage matrix, without heights, for merges named by a row of either side."""
    require(pairs.shape[0] < 2**31 - 1 and pairs.shape[1] == 2)
    result = np.empty((pairs.shape[0], 4))
    if not pairs.shape[0]:
        return result
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_linkage_matrix(&context, <int32_t>pairs.shape[0] + 1, &pairs[0, 0], out)
    finish(&context)
    return result
