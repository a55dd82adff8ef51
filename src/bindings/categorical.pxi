# The bindings of src/methods/categorical/, which kmcore/categorical uses: CACTUS and STIRR on
# tables of numbered values, then ROCK, then k-modes and k-prototypes. The C headers describe the
# methods and the arrays.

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
    """A table as value_table.h describes it. `column_of` gives each value's column."""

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
        cdef km_context context = begin(current_kernels(), self.n_threads)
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
        cdef km_context context = begin(current_kernels(), self.n_threads)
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
        cdef km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_sum_values(&context, &self.table, &basins[0, 0], basins.shape[1], &out[0, 0])
        finish(&context)
        return result

    def supports(self, starts not None, members not None):
        """Return the weight of the rows in each region."""
        cdef km_regions regions = as_regions(starts, members)
        result = np.zeros(regions.count)
        cdef double[::1] out = result
        cdef km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_region_supports(&context, &self.table, &self.column_of[0], &regions, &out[0])
        finish(&context)
        return result

    def first_regions(self, starts not None, members not None):
        """Return the first region that holds each row, or -1. No region may be without values."""
        cdef km_regions regions = as_regions(starts, members)
        result = np.full(self.table.rows, -1, np.int32)
        cdef int32_t[::1] out = result
        cdef km_context context = begin(current_kernels(), self.n_threads)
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
        cdef km_context context = begin(current_kernels(), self.n_threads)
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
    cdef km_context context = begin(current_kernels(), 1)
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


# ROCK: neighbors among sets of items, and merging by links. The headers describe the arrays.

COMMON_ITEMS = KM_COMMON_ITEMS


cdef km_baskets as_baskets(
    const int64_t[::1] starts, const int64_t[::1] tails, const int32_t[::1] items
) except *:
    cdef int64_t count = tails.shape[0]
    require(starts.shape[0] == count + 1 and starts[count] == items.shape[0])
    return km_baskets(count, &starts[0], &tails[0], &items[0])


cdef class BasketIndex:
    """Sets of items, given as (starts, tails, items), and who holds each item in its tail."""

    cdef km_basket_index index
    cdef object arrays
    cdef int n_threads

    def __cinit__(
        self, sets, const int64_t[::1] holder_starts, const int32_t[::1] holders, double theta,
        int n_threads,
    ):
        self.arrays, self.n_threads = (sets, holder_starts, holders), n_threads
        self.index = km_basket_index(
            as_baskets(sets[0], sets[1], sets[2]), theta, holder_starts.shape[0] - 1,
            &holder_starts[0], &holders[0])

    def search(self, const int32_t[::1] chosen, const int64_t[::1] starts=None):
        """Return the degrees of the chosen sets or, given the sums of those, their neighbors."""
        cdef int64_t count = chosen.shape[0]
        require(starts is None or starts.shape[0] == count + 1)
        degrees = np.empty(count, np.int64)
        neighbors = np.empty(0 if starts is None else starts[count], np.int32)
        cdef int64_t[::1] sizes = degrees
        cdef int32_t[::1] out = neighbors
        cdef const int64_t *places = NULL
        if starts is not None:
            places = &starts[0]
        cdef km_context context = begin(NULL, self.n_threads)
        with nogil:
            km_find_neighbors(&context, &self.index, &chosen[0], count, &sizes[0], places, &out[0])
        finish(&context)
        return degrees if starts is None else neighbors

    def label(self, sets, const int32_t[::1] labels, const double[::1] norms):
        """Return the cluster in which each of `sets` has most neighbors over its norm, or -1."""
        cdef km_baskets queries = as_baskets(sets[0], sets[1], sets[2])
        require(labels.shape[0] == self.index.sets.count)
        result = np.empty(queries.count, np.int32)
        cdef int32_t[::1] out = result
        cdef km_context context = begin(NULL, self.n_threads)
        with nogil:
            km_label_by_neighbors(
                &context, &self.index, &queries, &labels[0], &norms[0], norms.shape[0], &out[0])
        finish(&context)
        return result


def merge_by_links(
    const int64_t[::1] starts, const int32_t[::1] neighbors, double exponent, int64_t max_pairs,
    int64_t max_partners, int n_threads,
):
    """Return all merges, or the name of the limit passed."""
    cdef int64_t count, rows = starts.shape[0] - 1
    require(rows > 0 and starts[rows] == neighbors.shape[0])
    result = np.empty((rows, 3), np.int32)
    cdef int32_t[:, ::1] out = result
    cdef km_neighbor_graph graph = km_neighbor_graph(rows, &starts[0], &neighbors[0])
    cdef km_context context = begin(NULL, n_threads)
    with nogil:
        count = km_merge_by_links(&context, &graph, exponent, max_pairs, max_partners, &out[0, 0])
    finish(&context)
    if count < 0:
        return "pairs" if count == KM_TOO_MANY_PAIRS else "partners"
    return result[:count]


def integer_powers(int64_t count, double exponent):
    """Return ``arange(count) ** exponent``, with the same bits on every machine."""
    result = np.empty(count)
    cdef double[::1] out = result
    km_integer_powers(count, exponent, &out[0])
    return result


# The passes of k-modes and k-prototypes.

cdef class MixedRows:
    """Rows of codes and numbers. Each code is below its column's entry in `sizes`."""

    cdef km_mixed_table table
    cdef object arrays  # Keeps alive what `table` points to.
    cdef int n_threads

    def __cinit__(
        self, const int32_t[:, ::1] codes not None, const double[:, ::1] numbers not None,
        const int64_t[::1] sizes not None, const double[::1] factors not None, double gamma,
        double margin, int n_threads,
    ):
        require(codes.shape[0] == numbers.shape[0] and codes.shape[1] == sizes.shape[0])
        require(factors.shape[0] == numbers.shape[1])
        self.arrays = codes, numbers, sizes, factors
        self.n_threads = n_threads
        cdef km_context context = begin(current_kernels(), n_threads)
        with nogil:
            self.table = km_mixed_new(
                &context, codes.shape[0], codes.shape[1], numbers.shape[1], &codes[0, 0],
                &numbers[0, 0], &sizes[0], &factors[0], gamma, margin)
        finish(&context)

    def __dealloc__(self):
        km_mixed_free(&self.table)

    cdef km_prototypes prototypes(self, int32_t[:, ::1] modes, double[:, ::1] means) except *:
        require(0 < modes.shape[0] == means.shape[0] <= INT32_MAX)
        require(modes.shape[1] == self.table.n_codes and means.shape[1] == self.table.n_numbers)
        return km_prototypes(modes.shape[0], &modes[0, 0], &means[0, 0])

    def assign(self, modes not None, means not None):
        """Return each row's nearest prototype, and the distance to it."""
        cdef km_prototypes prototypes = self.prototypes(modes, means)
        labels, distances = np.empty(self.table.rows, np.int32), np.empty(self.table.rows)
        cdef int32_t *nearest = <int32_t *>address(labels)
        cdef double *least = <double *>address(distances)
        cdef km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_mixed_assign(&context, &self.table, &prototypes, nearest, least)
        finish(&context)
        return labels, distances

    def update(
        self, modes not None, means not None, const int32_t[::1] labels not None,
        const double[::1] weights not None, const uint8_t[::1] is_stale not None,
    ):
        """Move the stale prototypes, in place, to the modes and means of their rows."""
        cdef km_prototypes prototypes = self.prototypes(modes, means)
        require(labels.shape[0] == self.table.rows and is_stale.shape[0] == prototypes.count)
        require(weights.shape[0] == self.table.rows)
        cdef km_context context = begin(current_kernels(), self.n_threads)
        with nogil:
            km_mixed_update(
                &context, &self.table, &labels[0], &weights[0], &is_stale[0], &prototypes)
        finish(&context)
