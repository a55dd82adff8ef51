# The bindings of src/methods/mixture/, which kmcore/mixture uses: the E steps of GaussianMixture
# and AutoClass. The C headers describe the methods and the arrays.

cdef km_covariance_type as_covariance_type(name) except *:
    """Return the engine's form of "full", "tied", "diag" or None."""
    if name == "full":
        return KM_MATRICES
    if name == "tied":
        return KM_ONE_MATRIX
    require(name == "diag" or name is None)
    return KM_NO_COVARIANCE if name is None else KM_DIAGONALS


cdef object allocate_output(km_row_outputs *outputs, wanted, dtype, int64_t rows, int64_t count):
    """Return an array for "labels", "scores" or "responsibilities", and point `outputs` to it."""
    outputs[0] = km_row_outputs(NULL, NULL, NULL, output_type(dtype))
    result = None
    if wanted == "labels":
        result = np.empty(rows, np.int32)
        outputs.labels = <int32_t *>address(result)
    elif wanted == "scores":
        result = np.empty(rows, dtype)
        outputs.scores = address(result)
    elif wanted == "responsibilities":
        result = np.empty((rows, count), dtype)
        outputs.responsibilities = address(result)
    return result


cdef class Mixture:
    """Gaussian components as methods/mixture/gmm_em.h describes them. `factors` is flat.

    With None as `covariance_type` and the arrays, responsibilities are drawn from `rng_key`.
    """

    cdef km_mixture mixture
    cdef const double[::1] offsets, factors
    cdef const double[:, ::1] means

    def __cinit__(
        self, int64_t count, covariance_type, offsets, means, factors, uint64_t rng_key=0,
    ):
        require(0 < count <= INT32_MAX)
        self.mixture = km_mixture(
            count, as_covariance_type(covariance_type), NULL, NULL, NULL, rng_key)
        if covariance_type is None:
            return
        require(offsets is not None and means is not None and factors is not None)
        self.offsets, self.means, self.factors = offsets, means, factors
        cdef int64_t columns = self.means.shape[1]
        lines = {"diag": count, "tied": columns, "full": count * columns}[covariance_type]
        require(self.offsets.shape[0] == self.means.shape[0] == count)
        require(self.factors.shape[0] == lines * columns)
        self.mixture.offsets, self.mixture.factors = &self.offsets[0], &self.factors[0]
        self.mixture.means = &self.means[0, 0]

    cdef object e_step(self, Rows rows, weights, known, km_mixture_pass work, int64_t size,
                       int n_threads):
        require(rows.data.rows.starts == NULL)
        require(self.mixture.means == NULL or self.means.shape[1] == rows.data.rows.columns)
        work.weights, work.known = rows.weights(weights), rows.labels(known)
        totals = np.empty(size)
        cdef double *out = <double *>address(totals)
        cdef km_context context = begin(rows.kernels, n_threads)
        with nogil:
            km_mixture_e_step(&context, &rows.data.rows, &self.mixture, &work, out)
        finish(&context)
        return totals

    def moments(self, Rows rows not None, weights, known, const double[:, ::1] pivots not None,
                covariance_type, int n_threads):
        """Return the mean score, and the sizes and the first and second moments about `pivots`.

        Of a matrix of second moments, only the upper triangle has a meaning.
        """
        cdef int64_t count = self.mixture.count, columns = rows.data.rows.columns
        require(pivots.shape[0] == count)
        cdef km_mixture_pass work = km_mixture_pass_for(
            rows.centers(pivots), as_covariance_type(covariance_type))
        cdef km_moments_layout at = km_moments_layout_for(count, columns, work.moments)
        totals = self.e_step(rows, weights, known, work, at.size, n_threads)
        sums = totals[at.sums:at.seconds].reshape(count, at.width)[:, :columns]
        seconds = totals[at.seconds:].reshape(-1, at.width)[:, :columns]
        if covariance_type in ("tied", "full"):
            seconds = totals[at.seconds:].reshape(-1, at.width, at.width)[:, :columns, :columns]
        sizes = totals[at.weight_sums:at.weight_sums + count]
        return float(totals[0] / totals[1]), sizes, sums, seconds

    def evaluate(self, Rows rows not None, weights, known, wanted, dtype, int n_threads):
        """Return the mean score, and what is `wanted` of each row, if anything."""
        require(self.mixture.means != NULL)
        cdef km_mixture_pass work = km_mixture_pass_for(NULL, KM_NO_COVARIANCE)
        result = allocate_output(
            &work.outputs, wanted, dtype, rows.data.rows.count, self.mixture.count)
        cdef int64_t size = km_moments_layout_for(0, 0, work.moments).weight_sums
        totals = self.e_step(rows, weights, known, work, size, n_threads)
        return float(totals[0] / totals[1]), result


# The pass of AutoClass. methods/mixture/autoclass_em.h documents it.

def autoclass_e_step(
    const double[:, ::1] numbers not None, const int32_t[:, ::1] codes not None,
    const int64_t[::1] starts not None, const double[::1] weights,
    const double[::1] offsets not None, const double[:, :, ::1] gaussians not None,
    const double[:, ::1] costs not None, const double[:, :, ::1] factors,
    const double[:, :, ::1] inverses, const double[:, ::1] whitened_means, wanted, int n_threads,
):
    """Return the log-likelihood, the entropy, the other totals, and what is `wanted` of each row.

    `gaussians` stacks means, precisions and constants. The other totals are a flat array up to the
    category counts, and with `factors` the sums and the scatter.
    """
    cdef int64_t count = offsets.shape[0]
    cdef km_cases rows = km_cases(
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
    cdef km_classes classes = km_independent_classes(
        count, rows.numeric, &offsets[0], &gaussians[0, 0, 0], &costs[0, 0])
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
    cdef km_row_outputs outputs
    result = allocate_output(&outputs, wanted, np.float64, rows.count, count)
    totals = np.empty(km_class_totals_size(&rows, &classes))
    cdef double *out = <double *>address(totals)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_autoclass_e_step(&context, &rows, &classes, &outputs, out)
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
