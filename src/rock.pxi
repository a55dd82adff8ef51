# ROCK: neighbors among sets of items, and merging by links. The headers describe the arrays.

cdef extern from "engine/baskets.h" nogil:
    enum:
        KM_COMMON_ITEMS

    ctypedef struct km_baskets:
        int64_t count
        const int64_t *starts
        const int64_t *tails
        const int32_t *items

    ctypedef struct km_basket_index:
        km_baskets sets
        double theta
        int64_t n_items
        const int64_t *holder_starts
        const int32_t *holders

    void km_find_neighbors(
        c.km_context *, const km_basket_index *, const int32_t *chosen, int64_t count,
        int64_t *degrees, const int64_t *starts, int32_t *neighbors)
    void km_label_by_neighbors(
        c.km_context *, const km_basket_index *, const km_baskets *queries, const int32_t *labels,
        const double *norms, int64_t clusters, int32_t *out)

cdef extern from "engine/links.h" nogil:
    enum:
        KM_TOO_MANY_PAIRS

    ctypedef struct km_neighbor_graph:
        int64_t rows
        const int64_t *starts
        const int32_t *neighbors

    void km_integer_powers(int64_t count, double exponent, double *out)
    int64_t km_merge_by_links(
        c.km_context *, const km_neighbor_graph *, double exponent, int64_t max_pairs,
        int64_t max_partners, int32_t *merges)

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
        cdef c.km_context context = begin(NULL, self.n_threads)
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
        cdef c.km_context context = begin(NULL, self.n_threads)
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
    cdef c.km_context context = begin(NULL, n_threads)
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
