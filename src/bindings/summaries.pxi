# Binds cf_tree.h and cure.h of src/methods/hierarchy/, which describe the arrays, for Birch and
# CURE in kmcore/hierarchy/. Both summarize many rows by a few points.

cdef km_cf_tree cf_tree_of(tree, int64_t max_subclusters) except *:
    """Return the native form of a `CFTree`, which keeps owning the arrays."""
    nodes = tree.nodes
    cdef double[:, :, :, ::1] means = nodes.means
    cdef double[:, ::1] weights = nodes.weights, deviations = nodes.deviations
    cdef int32_t[:, ::1] children = nodes.children
    cdef int32_t[::1] counts = nodes.counts
    max_nodes, slots = shape = nodes.weights.shape
    require(nodes.means.shape == (max_nodes, slots / 8, means.shape[2], 8))
    require(nodes.deviations.shape == nodes.children.shape == shape)
    require(0 < tree.n_nodes <= max_nodes == counts.shape[0] and 2 <= tree.branching < slots)
    return km_cf_tree(
        means.shape[2], tree.branching, slots, tree.n_nodes, max_nodes, tree.n_subclusters,
        max_subclusters, tree.threshold * tree.threshold, tree.max_rise, &means[0, 0, 0, 0],
        &weights[0, 0], &deviations[0, 0], &children[0, 0], &counts[0])


def cf_leaves(tree):
    """Return the means, weights and deviations of the entries in the leaves of a `CFTree`."""
    cdef km_cf_tree native = cf_tree_of(tree, 0)
    cdef int64_t count = km_cf_leaves(&native, NULL, NULL, NULL)
    means, weights, deviations = np.empty((count, native.columns)), np.empty(count), np.empty(count)
    km_cf_leaves(&native, <double *>address(means), <double *>address(weights),
                 <double *>address(deviations))
    return means, weights, deviations


def cf_insert(tree, int64_t max_subclusters, Rows rows not None, int64_t first, weights,
              deviations):
    """Insert rows into a `CFTree`. Return the first without room, and whether all had room."""
    cdef km_cf_tree native = cf_tree_of(tree, max_subclusters)
    require(first >= 0 and native.columns == rows.data.rows.columns)
    cdef const double *row_weights = rows.weights(weights)
    cdef const double *row_deviations = rows.weights(deviations)
    cdef km_context context = begin(rows.kernels, 1)
    with nogil:
        first = km_cf_insert(&context, &native, &rows.data.rows, first, row_weights, row_deviations)
    finish(&context)
    tree.n_nodes, tree.n_subclusters = native.n_nodes, native.n_subclusters
    return first, first >= rows.data.rows.count


def cure_merge(const double[:, ::1] points not None, double[:, ::1] means not None,
               int32_t[::1] sizes not None, int32_t[::1] parents not None,
               int32_t[::1] heads not None, int32_t[::1] links not None, int32_t max_scattered,
               double shrink, int32_t n_left):
    """Merge clusters, in place, until `n_left` are left."""
    cdef int64_t rows = points.shape[0]
    require(0 < rows <= INT32_MAX // 2 and max_scattered > 0 and n_left > 0)
    require(means.shape[0] == rows and means.shape[1] == points.shape[1])
    require(sizes.shape[0] == parents.shape[0] == heads.shape[0] == links.shape[0] == rows)
    cdef km_cure cure = km_cure(
        rows, points.shape[1], max_scattered, shrink, &points[0, 0], &means[0, 0], &sizes[0],
        &parents[0], &heads[0], &links[0])
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_cure_merge(&context, &cure, n_left)
    finish(&context)
