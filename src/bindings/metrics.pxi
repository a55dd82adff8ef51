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


def mean_distances_of(Space space not None, labels not None, weights not None):
    """Do as `mean_distances` with weights, for each row of `labels`, which skips no cluster."""
    cdef const double *row_weights = space.rows.weights(weights)
    parts = [np.bincount(each, weights) for each in labels]
    offsets = np.cumsum([0, *map(len, parts)], dtype=np.int64)
    require(offsets[len(parts)] <= INT32_MAX)
    cdef const int64_t[::1] starts = offsets
    cdef const double[::1] sizes = np.concatenate(parts)
    cdef const int32_t[:, ::1] clusters = (labels.T + offsets[:len(parts)]).astype(np.int32, "C")
    cdef km_partitions partitions = km_partitions(
        len(parts), &starts[0], &clusters[0, 0], row_weights, &sizes[0])
    result = np.empty((2, *labels.shape))
    cdef double[:, :, ::1] out = result
    cdef km_context context = begin(space.rows.kernels, space.n_threads)
    with nogil:
        km_mean_distances_of(&context, &space.space, partitions, &out[0, 0, 0], &out[1, 0, 0])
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
