# Searches for near rows, and DBSCAN. The headers describe the arrays.

from libc.string cimport memset

cdef class NeighborIndex:
    """Finds near rows in a `Space`, or in `Rows` that are a square matrix of distances."""

    cdef km_index index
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
            memset(&space, 0, sizeof(space))
            space.rows, space.metric = self.rows.data.rows, KM_GIVEN
        require(0 < space.rows.count <= INT32_MAX)
        require(space.metric != KM_GIVEN or space.rows.count == space.rows.columns)
        cdef km_context context = begin(self.rows.kernels, n_threads)
        with nogil:
            km_index_build(&context, &self.index, &space)
        finish(&context)

    def __dealloc__(self):
        km_index_free(&self.index)

    def dbscan(self, double radius, double least_weight, weights):
        """Return each row's cluster, and whether it is a core row."""
        require(radius >= 0)
        labels, is_core = np.empty(self.index.count, np.int32), np.empty(self.index.count, bool)
        cdef const double *masses = self.rows.weights(weights)
        cdef int32_t *out_labels = <int32_t *>address(labels)
        cdef uint8_t *out_core = <uint8_t *>address(is_core)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_dbscan(&context, &self.index, radius, least_weight, masses, out_labels, out_core)
        finish(&context)
        return labels, is_core

    def ranked_distances(self, int32_t rank):
        """Return each row's distance to the nearest other row of this rank, from 1 on."""
        require(rank > 0)
        result = np.empty(self.index.count)
        cdef double *out = <double *>address(result)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_ranked_distances(&context, &self.index, rank, out)
        finish(&context)
        return result
