# Binds src/methods/density/: DBSCAN on the Search of neighbors.pxi, for kmcore/density/.

def dbscan(Search search not None, double radius, double min_weight, weights):
    """Return each row's cluster, and whether it is a core row."""
    require(radius >= 0)
    count = search.queries(None, NULL).count
    labels, is_core = np.empty(count, np.int32), np.empty(count, bool)
    cdef const double *row_weights = search.rows.weights(weights)
    cdef int32_t *out_labels = <int32_t *>address(labels)
    cdef uint8_t *out_core = <uint8_t *>address(is_core)
    cdef km_context context = search.begin()
    with nogil:
        km_dbscan(&context, &search.index, radius, min_weight, row_weights, out_labels, out_core)
    finish(&context)
    return labels, is_core


def dbscan_predict(Search search not None, source not None, double radius,
                   const int32_t[::1] clusters not None):
    """Return the lowest cluster within a radius of each query. Rows that are not core have -1."""
    cdef km_space space
    require(radius >= 0 and clusters.shape[0] == search.index.tree.count)
    labels = np.empty(search.queries(source, &space).count, np.int32)
    cdef int32_t *out = <int32_t *>address(labels)
    cdef km_context context = search.begin()
    with nogil:
        km_dbscan_predict(&context, &search.index, &space, radius, &clusters[0], out)
    finish(&context)
    return labels
