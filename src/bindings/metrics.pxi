# Binds src/methods/metrics/ for kmcore/metrics/: the silhouette's mean distances, and
# maximum-weight bipartite matching.

def mean_distances(Space space not None, labels not None):
    """Return each row's mean distance within its cluster, and the least to another, as two rows."""
    cdef const int32_t *clusters = space.rows.labels(labels)
    cdef const int64_t[::1] sizes = np.bincount(labels).astype(np.int64)
    require((np.diff(labels) >= 0).all())
    result = np.empty((2, len(labels)))
    cdef double[:, ::1] out = result
    cdef km_context context = begin(space.rows.kernels, space.n_threads)
    with nogil:
        km_mean_distances(&context, &space.space, clusters, &sizes[0], &out[0, 0], &out[1, 0])
    finish(&context)
    return result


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
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_best_matching(&context, graph, out)
    finish(&context)
    return matched[matched >= 0]
