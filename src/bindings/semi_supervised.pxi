# Binds src/methods/semi_supervised/ for kmcore/semi_supervised/: belief propagation over pairs,
# and label spreading.

def propagate_beliefs(
    const int64_t[::1] starts not None, const int64_t[::1] ends not None,
    const uint8_t[::1] is_must not None, double error_rate, const double[:, ::1] evidence not None,
    int sweeps, double[:, ::1] cavities not None,
):
    """Return each row's cluster probabilities, and update the cavities in place."""
    cdef int64_t rows = evidence.shape[0], clusters = evidence.shape[1]
    require(starts.shape[0] == rows + 1 and cavities.shape[1] == clusters and sweeps > 0)
    require(starts[rows] == ends.shape[0] == cavities.shape[0] == 2 * is_must.shape[0] > 0)
    cdef km_pair_graph graph = km_pair_graph(
        rows, clusters, &starts[0], &ends[0], &is_must[0], error_rate)
    beliefs = np.empty((rows, clusters))
    cdef double *out = <double *>address(beliefs)
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_propagate_beliefs(&context, graph, &evidence[0, 0], sweeps, &cavities[0, 0], out)
    finish(&context)
    return beliefs


def spread_labels(
    const int64_t[::1] starts not None, const int32_t[::1] neighbors not None,
    const float[::1] weights not None, const float[:, ::1] sources not None, float inertia,
    int steps, int n_threads,
):
    """Return the masses after so many heavy ball steps on a graph in CSR form."""
    cdef int64_t nodes = sources.shape[0], columns = sources.shape[1]
    require(starts.shape[0] == nodes + 1 and columns > 0 and steps >= 0)
    require(starts[nodes] == neighbors.shape[0] == weights.shape[0] > 0)
    cdef km_spreading_graph graph = km_spreading_graph(
        nodes, &starts[0], &neighbors[0], &weights[0])
    masses = np.empty((nodes, columns), np.float32)
    cdef float *out = <float *>address(masses)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_spread_labels(&context, graph, &sources[0, 0], columns, inertia, steps, out)
    finish(&context)
    return masses


def neighborhood_overlaps(const int32_t[:, ::1] nearest not None,
                          const double[:, ::1] shares not None):
    """Return the dot product of each node's shares with those of each of its nearest nodes."""
    cdef int64_t nodes = nearest.shape[0], count = nearest.shape[1]
    require(shares.shape[0] == nodes and shares.shape[1] == count)
    overlaps = np.empty((nodes, count))
    cdef double *out = <double *>address(overlaps)
    cdef km_context context = begin(NULL, 1)
    with nogil:
        km_neighborhood_overlaps(&context, &nearest[0, 0], &shares[0, 0], nodes, count, out)
    finish(&context)
    return overlaps
