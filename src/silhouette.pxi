# The mean distances of the silhouette.

cdef extern from "engine/silhouette.h" nogil:
    void km_mean_distances(
        c.km_context *, const km_space *space, const int32_t *labels, const int64_t *sizes,
        double *within, double *between)


def mean_distances(Space space not None, labels not None):
    """Return each row's mean distance within its cluster, and the least to another, as two rows."""
    cdef const int32_t *clusters = space.rows.labels(labels)
    cdef const int64_t[::1] sizes = np.bincount(labels).astype(np.int64)
    require((np.diff(labels) >= 0).all())
    result = np.empty((2, len(labels)))
    cdef double[:, ::1] out = result
    cdef c.km_context context = begin(space.rows.kernels, space.n_threads)
    with nogil:
        km_mean_distances(&context, &space.space, clusters, &sizes[0], &out[0, 0], &out[1, 0])
    finish(&context)
    return result
