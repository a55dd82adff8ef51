# Binds src/neighbors/: the k-d tree that kmcore/density/ searches. The headers there describe the
# arrays.

cdef class KdTree:
    """Finds near rows in a `Space`, or in `Rows` that are a square matrix of distances."""

    cdef km_kd_tree tree
    cdef object source
    cdef Rows rows
    cdef int n_threads

    def __cinit__(self, source not None, int n_threads):
        cdef km_space space
        self.source, self.n_threads = source, n_threads
        if isinstance(source, Space):
            self.rows, space = (<Space>source).rows, (<Space>source).space
        else:
            self.rows = source
            space = km_kd_tree_precomputed(self.rows.data.rows)
        require(0 < space.rows.count <= INT32_MAX)
        require(space.metric != KM_GIVEN or space.rows.count == space.rows.columns)
        cdef km_context context = begin(self.rows.kernels, n_threads)
        with nogil:
            km_kd_tree_build(&context, &self.tree, &space)
        finish(&context)

    def __dealloc__(self):
        km_kd_tree_free(&self.tree)

    def kth_neighbor_distances(self, int32_t rank):
        """Return each row's distance to the nearest other row of this rank, from 1 on."""
        require(rank > 0)
        result = np.empty(self.tree.count)
        cdef double *out = <double *>address(result)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_kth_neighbor_distances(&context, &self.tree, rank, out)
        finish(&context)
        return result
