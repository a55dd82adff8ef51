# The pass of AutoClass. engine/classes.h documents it.

cdef extern from "engine/classes.h" nogil:
    ctypedef struct km_mixed_rows:
        int64_t count, numeric, categorical
        const double *numbers
        const int32_t *codes
        const int64_t *starts
        const double *weights

    ctypedef struct km_classes:
        int64_t count
        const double *offsets
        const double *means
        const double *precisions
        const double *tolls
        const double *costs
        int64_t matrices
        const double *factors
        const double *inverses
        const double *whitened_means

    ctypedef struct km_class_outputs:
        int32_t *labels
        double *scores
        double *shares

    enum:
        KM_CLASS_LIKELIHOOD, KM_CLASS_ENTROPY, KM_CLASS_HEAD, KM_CLASS_WIDTH_STEP

    int64_t km_class_totals_size(const km_mixed_rows *rows, const km_classes *classes)
    double km_log_gamma(double value)
    void km_class_sweep(
        c.km_context *, const km_mixed_rows *rows, const km_classes *classes,
        const km_class_outputs *outputs, double *totals)


def class_sweep(const double[:, ::1] numbers not None, const int32_t[:, ::1] codes not None,
                const int64_t[::1] starts not None, const double[::1] weights,
                const double[::1] offsets not None, const double[:, :, ::1] gaussians not None,
                const double[:, ::1] costs not None, const double[:, :, ::1] factors,
                const double[:, :, ::1] inverses, const double[:, ::1] whitened_means, wanted,
                int n_threads):
    """Return the log-likelihood, the entropy, the other totals, and what is wanted of each row.

    That is "labels", "scores", "shares" or None. `gaussians` stacks means, precisions and tolls.
    The other totals are a flat array up to the tallies, and with `factors` the sums and scatter.
    """
    cdef int64_t count = offsets.shape[0]
    cdef km_mixed_rows rows = km_mixed_rows(
        numbers.shape[0], numbers.shape[1], codes.shape[1], &numbers[0, 0], &codes[0, 0],
        &starts[0], NULL)
    require(0 < count <= INT32_MAX and codes.shape[0] == rows.count)
    require(starts.shape[0] == rows.categorical + 1)
    require(costs.shape[0] == starts[rows.categorical] and costs.shape[1] == count)
    require(gaussians.shape[0] == 3 and gaussians.shape[1] == count)
    require(gaussians.shape[2] == rows.numeric)
    if weights is not None:
        require(weights.shape[0] == rows.count)
        rows.weights = &weights[0]
    cdef km_classes classes = km_classes(
        count, &offsets[0], &gaussians[0, 0, 0], &gaussians[1, 0, 0], &gaussians[2, 0, 0],
        &costs[0, 0], 0, NULL, NULL, NULL)
    if factors is not None:
        require(inverses is not None and factors.shape[0] in (1, count))
        require(factors.shape[1] == factors.shape[2] == rows.numeric > 0)
        require(inverses.shape[0] == factors.shape[0])
        require(inverses.shape[1] == inverses.shape[2] == rows.numeric)
        classes.matrices = factors.shape[0]
        classes.factors, classes.inverses = &factors[0, 0, 0], &inverses[0, 0, 0]
    if classes.matrices == 1:
        require(whitened_means is not None and whitened_means.shape[0] == count)
        require(whitened_means.shape[1] == rows.numeric)
        classes.whitened_means = &whitened_means[0, 0]
    cdef km_class_outputs outputs = km_class_outputs(NULL, NULL, NULL)
    result = None
    if wanted == "labels":
        result = np.empty(rows.count, np.int32)
        outputs.labels = <int32_t *>address(result)
    elif wanted == "scores":
        result = np.empty(rows.count)
        outputs.scores = <double *>address(result)
    elif wanted == "shares":
        result = np.empty((rows.count, count))
        outputs.shares = <double *>address(result)
    totals = np.empty(km_class_totals_size(&rows, &classes))
    cdef double *out = <double *>address(totals)
    cdef c.km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_class_sweep(&context, &rows, &classes, &outputs, out)
    finish(&context)
    likelihood, entropy = out[<int>KM_CLASS_LIKELIHOOD], out[<int>KM_CLASS_ENTROPY]
    cdef int64_t end = <int>KM_CLASS_HEAD + count * (1 + 3 * rows.numeric + costs.shape[0])
    parts = [totals[<int>KM_CLASS_HEAD:end]]
    if classes.matrices:
        width = rows.numeric + (<object>-rows.numeric) % <int>KM_CLASS_WIDTH_STEP
        lines = totals[end:].reshape(-1, width)[:, :rows.numeric]
        parts += [lines[:count], lines[count:].reshape(-1, width, rows.numeric)[:, :rows.numeric]]
    return likelihood, entropy, parts, result


def log_gammas(const double[::1] values not None):
    """Return log Gamma of numbers from 0.5 to 1e25, with the same bits on every machine."""
    result = np.empty(values.shape[0])
    cdef double *out = <double *>address(result)
    cdef int64_t i
    with nogil:
        for i in range(values.shape[0]):
            out[i] = km_log_gamma(values[i])
    return result
