# Maximum-weight bipartite matching.

cdef extern from "engine/matching.h" nogil:
    ctypedef struct km_bipartite:
        int64_t rows, columns
        const int64_t *starts
        const int64_t *ends
        const double *weights

    void km_best_matching(c.km_context *, km_bipartite graph, int64_t *matched)


def best_matching(rows not None, columns not None, const double[::1] weights not None):
    """Return the places of the edges in a matching of the greatest weight. `rows` must ascend."""
    require(len(rows) == len(columns) == weights.shape[0] > 0)
    require(rows[0] >= 0 and columns.min() >= 0 and (np.diff(rows) >= 0).all())
    cdef const int64_t[::1] starts = np.append(0, np.bincount(rows).cumsum()).astype(np.int64)
    cdef const int64_t[::1] ends = columns
    cdef km_bipartite graph = km_bipartite(
        starts.shape[0] - 1, columns.max() + 1, &starts[0], &ends[0], &weights[0])
    matched = np.empty(graph.rows, np.int64)
    cdef int64_t *out = <int64_t *>address(matched)
    cdef c.km_context context = begin(current_kernels(), 1)
    with nogil:
        km_best_matching(&context, graph, out)
    finish(&context)
    return matched[matched >= 0]
