# Binds src/methods/density/condensed_tree.h, which describes the arrays, for kmcore/density/.

def condense_tree(const int64_t[:, ::1] pairs not None, const double[::1] lengths not None,
                  int64_t min_size, bint takes_leaves, bint allows_root, int64_t max_size,
                  double epsilon):
    """Condense a spanning tree, and select clusters.

    Return the rows' homes and levels, and then the nodes' parents, sizes, births, deaths, least
    deaths and owners.
    """
    cdef int64_t rows = lengths.shape[0] + 1
    require(2 <= rows <= INT32_MAX and min_size >= 2)
    require(pairs.shape[0] == rows - 1 and pairs.shape[1] == 2)
    homes, levels = np.empty(rows, np.int32), np.empty(rows)
    cdef int32_t *out_homes = <int32_t *>address(homes)
    cdef double *out_levels = <double *>address(levels)
    parents, sizes, owners = np.empty((3, km_most_nodes(rows, min_size)), np.int32)
    births, deaths, stabilities, least_deaths = np.empty((4, len(parents)))
    cdef km_condensed_tree tree = km_condensed_tree(
        0, <int32_t *>address(parents), <int32_t *>address(sizes), <double *>address(births),
        <double *>address(deaths), <double *>address(stabilities))
    cdef km_selection selection = km_selection(takes_leaves, allows_root, max_size, epsilon)
    cdef int32_t *out_owners = <int32_t *>address(owners)
    cdef double *out_least = <double *>address(least_deaths)
    cdef km_context context = begin(NULL, 1)
    with nogil:
        km_condense_tree(
            &context, rows, &pairs[0, 0], &lengths[0], min_size, &tree, out_homes, out_levels)
    finish(&context)
    with nogil:
        km_select_clusters(&context, &tree, selection, out_owners)
        km_least_deaths(&tree, out_least)
    finish(&context)
    nodes = parents, sizes, births, deaths, least_deaths, owners
    return (homes, levels, *[array[:tree.count].copy() for array in nodes])
