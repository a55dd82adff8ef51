# Tables as numbered values: the passes of CACTUS and STIRR.

cdef extern from "engine/regions.h" nogil:
    ctypedef struct km_value_rows:
        const int32_t *cells
        const double *weights
        int64_t rows, columns, values
    ctypedef struct km_regions:
        int64_t count, size
        int64_t *starts
        int32_t *members
    ctypedef struct km_value_graph:
        int64_t values, words
        const uint64_t *links
        const int32_t *column_of
    ctypedef enum km_combiner:
        KM_COMBINE_SUM, KM_COMBINE_PRODUCT, KM_COMBINE_NORM, KM_COMBINE_MAX
    void km_count_value_pairs(c.km_context *, const km_value_rows *, double *counts)
    void km_combine_values(
        c.km_context *, const km_value_rows *, km_combiner, double p, const double *basins,
        int64_t width, double *images)
    void km_sum_values(
        c.km_context *, const km_value_rows *, const double *basins, int64_t width, double *sums)
    bint km_find_regions(
        c.km_context *, const km_value_graph *, int64_t min_columns, int64_t most, int64_t budget,
        km_regions *found)
    void km_region_supports(
        c.km_context *, const km_value_rows *, const int32_t *column_of, const km_regions *,
        double *supports)
    void km_first_regions(
        c.km_context *, const km_value_rows *, const int32_t *column_of, const km_regions *,
        int32_t *labels)
    void km_nearest_regions(
        c.km_context *, const km_value_rows *, const double *scores, int64_t count, int32_t *labels)

cdef extern from "engine/rotations.h" nogil:
    void km_diagonalize(c.km_context *, int64_t size, double *matrix, double *vectors)

cdef dict COMBINERS = {
    "sum": KM_COMBINE_SUM,
    "product": KM_COMBINE_PRODUCT,
    "p-norm": KM_COMBINE_NORM,
    "max": KM_COMBINE_MAX,
}


cdef km_regions as_regions(int64_t[::1] starts, int32_t[::1] members) except *:
    require(starts.shape[0] > 0 and starts[starts.shape[0] - 1] == members.shape[0])
    return km_regions(starts.shape[0] - 1, members.shape[0], &starts[0], &members[0])


cdef class ValueRows:
    """A table as engine/values.h describes it. `column_of` gives each value's column."""

    cdef km_value_rows table
    cdef const int32_t[:, ::1] cells
    cdef const int32_t[::1] column_of
    cdef const double[::1] weights
    cdef int n_threads

    def __cinit__(self, cells not None, column_of not None, weights, int n_threads):
        self.cells, self.column_of, self.weights = cells, column_of, weights
        self.n_threads = n_threads
        self.table = km_value_rows(
            &self.cells[0, 0], NULL, self.cells.shape[0], self.cells.shape[1], len(column_of))
        if weights is not None:
            require(len(weights) == len(cells))
            self.table.weights = &self.weights[0]

    def count_pairs(self):
        """Return the weight of the rows that hold u and, in a later column, v, at [u, v]."""
        result = np.zeros((self.table.values, self.table.values))
        cdef double[:, ::1] out = result
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_count_value_pairs(&context, &self.table, &out[0, 0])
        finish(&context)
        return result

    def combine(self, const double[:, ::1] basins not None, str combiner, double p):
        """Return STIRR's update of each column of `basins`, not normalized."""
        require(basins.shape[0] == self.table.values)
        result = np.empty((basins.shape[0], basins.shape[1]))
        cdef double[:, ::1] out = result
        cdef km_combiner kind = <km_combiner><int>COMBINERS[combiner]
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_combine_values(
                &context, &self.table, kind, p, &basins[0, 0], basins.shape[1], &out[0, 0])
        finish(&context)
        return result

    def sums(self, const double[:, ::1] basins not None):
        """Return, for each row, the sum of the lines of `basins` that belong to its values."""
        require(basins.shape[0] == self.table.values)
        result = np.zeros((self.table.rows, basins.shape[1]))
        cdef double[:, ::1] out = result
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_sum_values(&context, &self.table, &basins[0, 0], basins.shape[1], &out[0, 0])
        finish(&context)
        return result

    def supports(self, starts not None, members not None):
        """Return the weight of the rows in each region."""
        cdef km_regions regions = as_regions(starts, members)
        result = np.zeros(regions.count)
        cdef double[::1] out = result
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_region_supports(&context, &self.table, &self.column_of[0], &regions, &out[0])
        finish(&context)
        return result

    def first_regions(self, starts not None, members not None):
        """Return the first region that holds each row, or -1. No region may be without values."""
        cdef km_regions regions = as_regions(starts, members)
        result = np.full(self.table.rows, -1, np.int32)
        cdef int32_t[::1] out = result
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_first_regions(&context, &self.table, &self.column_of[0], &regions, &out[0])
        finish(&context)
        return result

    def nearest_regions(self, const double[:, ::1] scores not None):
        """Return the column of `scores` that each row's values sum highest in, or -1."""
        require(scores.shape[0] == self.table.values)
        result = np.full(self.table.rows, -1, np.int32)
        if not scores.shape[1]:
            return result
        cdef int32_t[::1] out = result
        cdef c.km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_nearest_regions(&context, &self.table, &scores[0, 0], scores.shape[1], &out[0])
        finish(&context)
        return result


def find_regions(
    const uint64_t[:, ::1] links not None, const int32_t[::1] column_of not None,
    int64_t min_columns, int64_t most, int64_t budget,
):
    """Return the starts and members of the maximal cliques, or None past a limit."""
    cdef km_value_graph graph = km_value_graph(
        links.shape[0], links.shape[1], &links[0, 0], &column_of[0])
    require(graph.values == column_of.shape[0] and graph.values <= 64 * graph.words)
    cdef km_regions found = km_regions(0, 0, NULL, NULL)
    cdef c.km_context context = begin(current_kernels(), 1)
    cdef bint complete
    with nogil:
        complete = km_find_regions(&context, &graph, min_columns, most, budget, &found)
    finish(&context)
    if not complete:
        return None
    starts, members = np.full(found.count + 1, found.size, np.int64), np.empty(found.size, np.int32)
    found = as_regions(starts, members)
    with nogil:
        km_find_regions(&context, &graph, min_columns, most, budget, &found)
    finish(&context)
    return starts, members


def diagonalize(matrix not None):
    """Return the eigenvalues of a symmetric matrix, largest first, and its eigenvectors as rows."""
    diagonal, vectors = np.array(matrix, np.float64, order="C"), np.eye(len(matrix))
    cdef double[:, ::1] work = diagonal, out = vectors
    require(work.shape[0] == work.shape[1])
    cdef c.km_context context = begin(current_kernels(), 1)
    with nogil:
        km_diagonalize(&context, work.shape[0], &work[0, 0], &out[0, 0])
    finish(&context)
    order = np.argsort(-diagonal.diagonal(), kind="stable")
    return diagonal.diagonal()[order], vectors[order]
