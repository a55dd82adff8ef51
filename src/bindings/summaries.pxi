# Binds cf_tree.h and cure.h of src/methods/hierarchy/, which describe the arrays, for Birch and
# CURE in kmcore/hierarchy/. Both summarize many rows by a few points.

def cf_insert(tree, int64_t max_subclusters, Rows rows not None, int64_t first, weights,
              deviations):
    """Insert rows into a `CFTree`. Return the first without room, and whether all had room."""
    cdef double[:, :, :, ::1] means = tree.nodes.means
    cdef double[:, ::1] own_weights = tree.nodes.weights, own_deviations = tree.nodes.deviations
    cdef int32_t[:, ::1] children = tree.nodes.children
    cdef int32_t[::1] counts = tree.nodes.counts
    max_nodes, slots = shape = tree.nodes.weights.shape
    require(tree.nodes.means.shape == (max_nodes, slots / 8, rows.data.rows.columns, 8))
    require(tree.nodes.deviations.shape == tree.nodes.children.shape == shape)
    require(0 < tree.n_nodes <= max_nodes == counts.shape[0] and 2 <= tree.branching < slots)
    require(first >= 0)
    cdef km_cf_tree native = km_cf_tree(
        means.shape[2], tree.branching, slots, tree.n_nodes, max_nodes, tree.n_subclusters,
        max_subclusters, tree.threshold * tree.threshold, tree.max_rise, &means[0, 0, 0, 0],
        &own_weights[0, 0], &own_deviations[0, 0], &children[0, 0], &counts[0])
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
