# Binds src/neighbors/: the exact neighbor search, for kmcore/_neighbors/. The headers there
# describe the arrays.

cdef km_space space_of(source) except *:
    if isinstance(source, Space):
        return (<Space>source).space
    return km_kd_tree_precomputed((<Rows?>source).data.rows)


cdef class Search:
    """Searches the rows of a `Space`, or the columns of `Rows` that are precomputed distances.

    The queries are of the same kind. Without any, they are the searched rows themselves.
    """

    cdef km_search_index index
    cdef km_space space
    cdef object source
    cdef Rows rows
    cdef int n_threads

    def __cinit__(self, source not None, int n_threads):
        self.source, self.n_threads, self.space = source, n_threads, space_of(source)
        self.rows = (<Space>source).rows if isinstance(source, Space) else source
        require(0 < self.space.rows.count <= INT32_MAX and self.space.rows.columns <= INT32_MAX)
        cdef km_context context = self.begin()
        with nogil:
            km_search_index_build(&context, &self.index, &self.space)
        finish(&context)

    def __dealloc__(self):
        km_search_index_free(&self.index)

    cdef km_context begin(self) noexcept:
        return begin(self.rows.kernels, self.n_threads)

    cdef km_queries queries(self, source, km_space *space) except *:
        """Return the queries, which borrow `space`."""
        cdef const km_rows *ours = &self.space.rows
        if source is None:
            require(ours.count == self.index.tree.count)
            return km_all_queries(&self.index, NULL)
        space[0] = space_of(source)
        require(space.metric == self.space.metric and space.rows.columns == ours.columns)
        require(space.metric == KM_GIVEN or (space.rows.starts == NULL) == (ours.starts == NULL))
        require(space.rows.count <= INT32_MAX)
        return km_all_queries(&self.index, space)

    def nearest(self, source, int32_t listed, int32_t rank):
        """Return each query's `listed` nearest rows, their distances, and that at a rank."""
        cdef km_space space
        cdef km_queries queries = self.queries(source, &space)
        require(min(listed, rank) >= 0 and max(listed, rank) > 0)
        shape = queries.count, listed
        rows, distances = np.empty(shape, np.int32), np.empty(shape)
        at_rank = np.empty(queries.count if rank else 0)
        cdef km_nearest_report report = km_nearest_report(
            listed, <int32_t *>address(rows), <double *>address(distances), rank,
            <double *>address(at_rank), False)
        cdef km_context context = self.begin()
        with nogil:
            km_k_nearest(&context, &self.index, queries, report)
        finish(&context)
        return rows, distances, at_rank

    def nearest_allowed(self, source, const int32_t[::1] groups, const double[::1] cores):
        """Return each query's nearest row in another group, under any core distances."""
        cdef km_space space
        cdef km_queries queries = self.queries(source, &space)
        cdef const int32_t *row_groups = NULL
        cdef const double *row_cores = NULL
        if groups is not None:
            require(source is None and groups.shape[0] == self.index.tree.count)
            row_groups = &groups[0]
        if cores is not None:
            require(cores.shape[0] == self.index.tree.count)
            row_cores = &cores[0]
        rows, lengths = np.empty(queries.count, np.int32), np.empty(queries.count)
        cdef int32_t *out_rows = <int32_t *>address(rows)
        cdef double *out_lengths = <double *>address(lengths)
        cdef km_context context = self.begin()
        with nogil:
            km_nearest_allowed(
                &context, &self.index, queries, row_groups, row_cores, out_rows, out_lengths)
        finish(&context)
        return rows, lengths

    def within(self, source, double radius, check_size):
        """Return CSR arrays of the rows within a radius, unsorted; `check_size` may refuse."""
        cdef km_space space
        cdef km_queries queries = self.queries(source, &space)
        require(radius >= 0)
        starts = np.zeros(queries.count + <int64_t>1, np.int64)
        cdef int64_t *places = <int64_t *>address(starts) + 1
        cdef km_context context = self.begin()
        with nogil:
            km_count_within(&context, &self.index, queries, radius, places)
        finish(&context)
        starts = starts.cumsum()
        size = int(starts[queries.count])
        check_size(size)
        cursors, rows, distances = starts.copy(), np.empty(size, np.int32), np.empty(size)
        places = <int64_t *>address(cursors)
        cdef int32_t *out_rows = <int32_t *>address(rows)
        cdef double *out_distances = <double *>address(distances)
        with nogil:
            km_list_within(&context, &self.index, queries, radius, places, out_rows, out_distances)
        finish(&context)
        return starts, rows, distances

    def spanning_tree(self, int32_t rank, double alpha):
        """Return the pairs and lengths of the edges, shortest first, and the core distances."""
        cdef int32_t count = self.queries(None, NULL).count
        require(0 <= rank < count and alpha > 0)
        require(self.space.metric != KM_GIVEN or self.space.rows.starts == NULL)
        pairs, lengths = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
        cores = np.empty(count)
        cdef int64_t *out_pairs = <int64_t *>address(pairs)
        cdef double *out_lengths = <double *>address(lengths)
        cdef double *out_cores = <double *>address(cores)
        cdef km_context context = self.begin()
        with nogil:
            km_spanning_tree(&context, &self.index, rank, alpha, out_pairs, out_lengths, out_cores)
        finish(&context)
        return pairs, lengths, cores
