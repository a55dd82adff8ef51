# Binds src/methods/graph/: the passes of the min-max cut, for kmcore/graph/. minmax_cut.h describes
# the arrays.

cdef class Graph:
    """A symmetric SciPy CSR array of positive float64 affinities."""

    cdef km_graph graph
    cdef object arrays

    def __cinit__(self, matrix):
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
        self.graph = km_graph(nodes, &starts[0], &neighbors[0], &affinities[0])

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

    def heaviest_edges(self, const int32_t[::1] labels):
        """Return the end and affinity of each node's heaviest edge, within any given cluster."""
        require(labels is None or labels.shape[0] == self.graph.nodes)
        cdef const int32_t *within = NULL
        if labels is not None:
            within = &labels[0]
        closest, heaviest = np.empty(self.graph.nodes, np.int32), np.empty(self.graph.nodes)
        cdef int32_t[::1] closest_out = closest
        cdef double[::1] heaviest_out = heaviest
        cdef km_context context = begin(NULL, 1)
        with nogil:
            km_heaviest_edges(&context, &self.graph, within, &closest_out[0], &heaviest_out[0])
        finish(&context)
        return closest, heaviest

    def aggregate_nodes(self):
        """Return each node's group in a coarser graph."""
        groups = np.empty(self.graph.nodes, np.int32)
        cdef int32_t[::1] out = groups
        cdef km_context context = begin(NULL, 1)
        with nogil:
            km_aggregate_nodes(&context, &self.graph, &out[0])
        finish(&context)
        return groups
