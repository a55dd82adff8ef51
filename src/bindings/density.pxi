# Binds src/methods/density/: DBSCAN on the KdTree of neighbors.pxi, for kmcore/density/.

def dbscan(KdTree tree not None, double radius, double min_weight, weights):
    """Return each row's cluster, and whether it is a core row."""
    require(radius >= 0)
    labels, is_core = np.empty(tree.tree.count, np.int32), np.empty(tree.tree.count, bool)
    cdef const double *row_weights = tree.rows.weights(weights)
    cdef int32_t *out_labels = <int32_t *>address(labels)
    cdef uint8_t *out_core = <uint8_t *>address(is_core)
    cdef km_context context = begin(tree.rows.kernels, tree.n_threads)
    with nogil:
        km_dbscan(&context, &tree.tree, radius, min_weight, row_weights, out_labels, out_core)
    finish(&context)
    return labels, is_core
