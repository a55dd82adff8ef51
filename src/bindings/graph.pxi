# Binds src/methods/graph/, whose headers describe the arrays, for kmcore/graph/.

def symmetrize_choices(const int32_t[:, ::1] chosen not None,
                       const double[:, ::1] affinities not None, double one_sided,
                       const double[::1] loops not None):
    """Return the values, columns and row starts of the graph of each node's chosen neighbors."""
    cdef int64_t nodes = chosen.shape[0], count = chosen.shape[1]
    require(nodes == affinities.shape[0] == loops.shape[0] and 0 < count == affinities.shape[1])
    room = nodes * (2 * count + 1)
    values, columns = np.empty(room), np.empty(room, np.int32)
    starts = np.empty(nodes + 1, np.int64)
    cdef km_graph out = km_graph(
        nodes, <int64_t *>address(starts), <int32_t *>address(columns), <double *>address(values))
    cdef km_context context = begin(NULL, 1)
    with nogil:
        km_symmetrize_choices(
            &context, &chosen[0, 0], &affinities[0, 0], count, one_sided, &loops[0], &out)
    finish(&context)
    return values[:starts[nodes]], columns[:starts[nodes]], starts


cdef class Graph:
    """A symmetric SciPy CSR array of positive float64 affinities, or a graph made from one."""

    cdef km_graph graph
    cdef object arrays
    cdef bint owns_memory

    def __init__(self, matrix):
        self.arrays = (
            np.ascontiguousarray(matrix.indptr, np.int64),
            np.ascontiguousarray(matrix.indices, np.int32),
            matrix.data,
        )
        cdef const int64_t[::1] starts = self.arrays[0]
        cdef const int32_t[::1] neighbors = self.arrays[1]
        cdef const double[::1] affinities = self.arrays[2]
        cdef int64_t nodes = starts.shape[0] - 1
        require(0 < nodes <= INT32_MAX)
        require(starts[nodes] == neighbors.shape[0] == affinities.shape[0])
        self.graph = km_graph(
            nodes, <int64_t *>&starts[0], <int32_t *>&neighbors[0], <double *>&affinities[0])

    def __dealloc__(self):
        if self.owns_memory:
            km_free_graph(&self.graph)

    @property
    def n_nodes(self):
        return self.graph.nodes

    @property
    def n_entries(self):
        return self.graph.starts[self.graph.nodes]

    def connected_parts(self):
        """Return the number of connected parts, and each node's, numbered by first node."""
        parts, order = np.empty(self.graph.nodes, np.int32), np.empty(self.graph.nodes, np.int32)
        cdef int32_t *parts_out = <int32_t *>address(parts)
        cdef int32_t *order_out = <int32_t *>address(order)
        cdef int32_t count
        cdef km_context context = begin(NULL, 1)
        with nogil:
            count = km_connected_parts(&context, &self.graph, parts_out, order_out)
        finish(&context)
        return count, parts

    def contracted(self, const int32_t[::1] groups not None, int32_t count):
        """Return the graph of the groups, and their affinities to the nodes of group -1."""
        require(groups.shape[0] == self.graph.nodes and count > 0)
        outer = np.zeros(count)
        cdef double *out = <double *>address(outer)
        cdef Graph result = Graph.__new__(Graph)
        result.owns_memory = True
        cdef km_context context = begin(NULL, 1)
        with nogil:
            result.graph = km_contract_graph(&context, &self.graph, &groups[0], count, out)
        finish(&context)
        return result, outer

    def sides(self, const int32_t[::1] labels not None, int32_t clusters):
        """Return the affinity that leaves each cluster, and that inside it."""
        require(labels.shape[0] == self.graph.nodes)
        sides = np.empty((clusters, 2))
        cdef km_side *out = <km_side *>address(sides)
        cdef km_context context = begin(NULL, 1)
        with nogil:
            km_count_sides(&context, &self.graph, &labels[0], clusters, out, NULL)
        finish(&context)
        return sides[:, 0], sides[:, 1]

    def least_eigenvectors(self, double[:, ::1] block not None, int64_t wanted, double tolerance,
                           int64_t most_steps, int n_threads):
        """Replace the random `block` by eigenvectors, and return whether they converged."""
        require(block.shape[0] == self.graph.nodes and 0 < wanted <= block.shape[1])
        cdef bint converged
        cdef km_context context = begin(current_kernels(), n_threads)
        with nogil:
            converged = km_least_eigenvectors(
                &context, &self.graph, block.shape[1], wanted, tolerance, most_steps, &block[0, 0])
        finish(&context)
        return converged

    def sweep_cut(self, const int32_t[::1] order):
        """Return how many of the first nodes in `order` make the best side."""
        require(1 < order.shape[0] == self.graph.nodes)
        cdef int64_t length
        cdef km_context context = begin(NULL, 1)
        with nogil:
            length = km_sweep_cut(&context, &self.graph, &order[0])
        finish(&context)
        return length

    def move_nodes(self, int32_t[::1] labels, int32_t clusters, int64_t passes):
        """Improve `labels` in place."""
        require(labels.shape[0] == self.graph.nodes)
        cdef km_context context = begin(NULL, 1)
        with nogil:
            km_move_nodes(&context, &self.graph, clusters, passes, &labels[0])
        finish(&context)

    def merge_closest(self, const int32_t[::1] labels, int64_t joining):
        """Return each node's group after a round of merges, or None if no node can join another."""
        require(labels is None or labels.shape[0] == self.graph.nodes)
        cdef const int32_t *within = NULL
        if labels is not None:
            within = &labels[0]
        groups = np.empty(self.graph.nodes, np.int32)
        cdef int32_t *out = <int32_t *>address(groups)
        cdef int32_t count
        cdef km_context context = begin(NULL, 1)
        with nogil:
            count = km_merge_closest(&context, &self.graph, within, joining, out)
        finish(&context)
        return groups if count < self.graph.nodes else None
