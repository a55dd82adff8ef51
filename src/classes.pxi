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

    ctypedef struct km_class_outputs:
        int32_t *labels
        double *scores
        double *shares

    enum:
        KM_CLASS_LIKELIHOOD, KM_CLASS_ENTROPY, KM_CLASS_HEAD

    int64_t km_class_totals_size(const km_mixed_rows *rows, int64_t classes)
    void km_class_sweep(
        c.km_context *, const km_mixed_rows *rows, const km_classes *classes,
        const km_class_outputs *outputs, double *totals)


def class_sweep(const double[:, ::1] numbers not None, const int32_t[:, ::1] codes not None,
                const int64_t[::1] starts not None, const double[::1] weights,
                const double[::1] offsets not None, const double[:, :, ::1] gaussians not None,
                const double[:, ::1] costs not None, wanted, int n_threads):
    """Return the log-likelihood, the entropy, the other totals, and what is wanted of each row.

    That is "labels", "scores", "shares" or None. `gaussians` stacks means, precisions and tolls.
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
        &costs[0, 0])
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
    totals = np.empty(km_class_totals_size(&rows, count))
    cdef double *out = <double *>address(totals)
    cdef c.km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_class_sweep(&context, &rows, &classes, &outputs, out)
    finish(&context)
    likelihood, entropy = out[<int>KM_CLASS_LIKELIHOOD], out[<int>KM_CLASS_ENTROPY]
    return likelihood, entropy, totals[<int>KM_CLASS_HEAD:], result
