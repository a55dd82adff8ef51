# Binds src/methods/semi_supervised/ for kmcore/semi_supervised/: belief propagation over pairs.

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
