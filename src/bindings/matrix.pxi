# The bindings of src/matrix/: Rows, through which every pass gets the caller's matrix, the passes
# over it that keep no state, and Space, which gives distances between rows.

cdef km_element element_type(const char *code) except *:
    """Return the element type that has this format code in the buffer protocol."""
    cdef int index = 0
    if code[0] == c"=" or code[0] == c"<":
        code += 1
    require(code[0] != 0 and code[1] == 0)
    # On Windows and Apple silicon, a long double is a double, and NumPy does not convert it.
    if code[0] == c"g" and np.dtype("g").itemsize == sizeof(double):
        code = b"d"
    while km_elements[index].code != code[0]:
        index += 1
        require(index < <int>KM_ELEMENTS)
    return <km_element>index


cdef km_element output_type(dtype) except *:
    """Return the element type of an output of this NumPy type, which is float32 or float64."""
    cdef bytes code = np.dtype(dtype).char.encode()
    cdef km_element element = element_type(code)
    require(not km_is_narrow(element))
    return element


cdef class Rows:
    """A float array, `NarrowRows` or a canonical CSR tuple, with the engine's caches for it."""

    cdef km_data data
    cdef const km_kernels *kernels
    cdef Py_buffer view
    cdef const int32_t[::1] indices
    cdef const int64_t[::1] starts
    cdef const double[::1] scales

    def __cinit__(self, values):
        cdef km_rows rows
        cdef int64_t count, columns
        cdef bint sparse = isinstance(values, tuple)
        cdef bint narrow = not sparse and not PyObject_CheckBuffer(values)
        cdef const double *scales = NULL
        self.kernels = current_kernels()
        stored = values[0] if sparse else values.stored if narrow else values
        PyObject_GetBuffer(stored, &self.view, PyBUF_RECORDS_RO)
        cdef int last = self.view.ndim - 1
        require(last == 0 or (last == 1 and not sparse))
        require(self.view.strides[last] == self.view.itemsize or self.view.shape[last] <= 1)
        cdef km_element element = element_type(self.view.format)
        require(km_is_narrow(element) == narrow)
        if sparse:
            _, self.indices, self.starts, (count, columns) = values
            require(self.starts.shape[0] == count + 1)
            require(self.starts[count] <= min(self.indices.shape[0], self.view.shape[0]))
            rows = km_sparse_rows(
                element, self.view.buf, count, columns, &self.indices[0], &self.starts[0])
        elif narrow:
            self.scales, (count, columns) = values.scales, stored.shape
            if self.scales is not None:
                require(self.scales.shape[0] == count)
                scales = &self.scales[0]
            rows = km_narrow_rows(
                self.kernels, element, self.view.buf, count, columns, self.view.strides[0], scales)
        else:
            count, columns = self.view.shape[0] if last else 1, self.view.shape[last]
            rows = km_dense_rows(element, self.view.buf, count, columns, self.view.strides[0])
        self.data = km_data_new(rows)

    def __dealloc__(self):
        km_morton_tree_free(self.data.tree)
        km_data_free(&self.data)
        PyBuffer_Release(&self.view)

    def take(self, const int64_t[::1] numbers, int n_threads=1):
        """Return these rows as a dense float64 matrix."""
        require_rows(numbers, self.data.rows.count)
        result = np.empty((numbers.shape[0], self.data.rows.columns))
        cdef double *out = <double *>address(result)
        cdef km_context context = begin(self.kernels, n_threads)
        if numbers.shape[0]:
            with nogil:
                km_read_rows(&context, &self.data.rows, &numbers[0], numbers.shape[0], out)
        finish(&context)
        return result

    cdef const double *centers(self, const double[:, ::1] centers) except NULL:
        require(0 < centers.shape[0] <= INT32_MAX and centers.shape[1] == self.data.rows.columns)
        return &centers[0, 0]

    cdef const double *weights(self, const double[::1] weights) except? NULL:
        if weights is None:
            return NULL
        require(weights.shape[0] == self.data.rows.count)
        return &weights[0]

    cdef const int32_t *labels(self, const int32_t[::1] labels) except? NULL:
        if labels is None:
            return NULL
        require(labels.shape[0] == self.data.rows.count)
        return &labels[0]


def extent(values, int n_threads):
    """Return a dense array's largest magnitude (NaN if any is), and its smallest above zero."""
    cdef Rows rows = Rows(values)
    cdef double out[2]
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_extent(&context, &rows.data.rows, out)
    finish(&context)
    return out[0], out[1]


cdef int require_rows(const int64_t[::1] numbers, int64_t count) except -1:
    cdef int64_t i
    cdef bint is_inside = True
    for i in range(numbers.shape[0]):
        is_inside &= 0 <= numbers[i] < count
    return require(is_inside)


def copy_rows(source, const int64_t[::1] numbers, target, int n_threads):
    """Copy a matrix of any layout into a contiguous one of the same type.

    With `numbers` only those rows are copied, and the columns must be contiguous.
    """
    require(source.ndim == 2 and source.dtype == target.dtype and source.itemsize in (1, 2, 4, 8))
    cdef int64_t count = len(source) if numbers is None else numbers.shape[0]
    require(target.shape == (count, source.shape[1]))
    if target.size == 0:
        return
    cdef const int64_t *listed = NULL
    if numbers is not None:
        require(source.strides[1] == source.itemsize or source.shape[1] == 1)
        require_rows(numbers, len(source))
        listed = &numbers[0]
    cdef char *out = <char *>address(target)
    cdef km_context context = begin(current_kernels(), n_threads)
    cdef Py_buffer view
    PyObject_GetBuffer(source, &view, PyBUF_RECORDS_RO)
    cdef km_strided matrix = km_strided(
        <const char *>view.buf, view.shape[0], view.shape[1], view.strides[0], view.strides[1],
        view.itemsize)
    with nogil:
        km_copy_rows(&context, &matrix, listed, count, out)
    PyBuffer_Release(&view)
    finish(&context)


def project(Rows rows not None, const double[::1] origin not None,
            const double[::1] direction not None, int n_threads):
    """Return (x - origin) . direction for each row x."""
    require(origin.shape[0] == direction.shape[0] == rows.data.rows.columns)
    result = np.empty(rows.data.rows.count)
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_project(&context, &rows.data.rows, &origin[0], &direction[0], out)
    finish(&context)
    return result


def multiply_sparse(Rows left not None, const double[:, ::1] right not None, int n_threads):
    """Return the product of sparse float64 rows and a dense matrix."""
    require(left.data.rows.starts != NULL and left.data.rows.type == KM_F64)
    require(right.shape[0] == left.data.rows.columns)
    result = np.empty((left.data.rows.count, right.shape[1]))
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(left.kernels, n_threads)
    with nogil:
        km_multiply_sparse(&context, &left.data.rows, &right[0, 0], right.shape[1], out)
    finish(&context)
    return result


def unit_rows(Rows rows not None, dtype, int n_threads):
    """Return the values with every row at unit length, and the mask of the rows of zeros."""
    shape = [rows.view.shape[axis] for axis in range(rows.view.ndim)]
    values = np.empty(shape, dtype)
    is_zero = np.empty(rows.data.rows.count, np.bool_)
    cdef km_element out_type = output_type(dtype)
    cdef void *out = address(values)
    cdef uint8_t *zeros = <uint8_t *>address(is_zero)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_unit_rows(&context, &rows.data.rows, out_type, out, zeros)
    finish(&context)
    return values, is_zero


def unit_scales(Rows rows not None, int n_threads):
    """Return the scales that bring narrow rows to unit length, and the mask of rows of zeros."""
    require(km_is_narrow(rows.data.rows.type) and rows.scales is None)
    scales, is_zero = np.empty(rows.data.rows.count), np.empty(rows.data.rows.count, np.bool_)
    cdef double *out = <double *>address(scales)
    cdef uint8_t *zeros = <uint8_t *>address(is_zero)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_unit_scales(&context, &rows.data.rows, out, zeros)
    finish(&context)
    return scales, is_zero


cdef int run_distances(Rows rows, const double[:, ::1] centers, labels, weights, int n_threads,
                       double *out, uint64_t *limbs) except -1:
    cdef const double *points = rows.centers(centers)
    cdef const int32_t *pairing = rows.labels(labels)
    cdef const double *factors = rows.weights(weights)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_distances_to(
            &context, &rows.data.rows, points, centers.shape[0], pairing, factors, out, limbs)
    return finish(&context)


def distances_to(Rows rows not None, centers not None, labels, int n_threads):
    """Return each row's squared distance to centers[label], or to centers[0] without labels."""
    result = np.empty(rows.data.rows.count)
    run_distances(rows, centers, labels, None, n_threads, <double *>address(result), NULL)
    return result


def total_distance(Rows rows not None, centers not None, labels, weights, int n_threads):
    """Return the exact sum of `distances_to` times the weights, in units of 2**-1074."""
    cdef uint64_t limbs[KM_SUM_LIMBS]
    cdef int place
    run_distances(rows, centers, labels, weights, n_threads, NULL, limbs)
    total = 0
    for place in range(KM_SUM_LIMBS):
        if limbs[place]:
            total += <object>limbs[place] << <object>(32 * place)
    return total


def distance_matrix(Rows rows not None, const double[:, ::1] centers not None, bint take_root,
                    dtype, int n_threads):
    """Return the root of every squared distance, or else half of it."""
    cdef const double *points = rows.centers(centers)
    shape = rows.data.rows.count, centers.shape[0]
    result = np.empty(shape, dtype)
    cdef km_element out_type = output_type(dtype)
    cdef void *out = address(result)
    cdef km_context context = begin(rows.kernels, n_threads)
    with nogil:
        km_distance_matrix(
            &context, &rows.data.rows, points, centers.shape[0], take_root, out_type, out)
    finish(&context)
    return result


# Distances between rows.

cdef dict METRICS = {
    "euclidean": KM_EUCLIDEAN,
    "manhattan": KM_MANHATTAN,
    "cosine": KM_COSINE,
    "precomputed": KM_GIVEN,
    "sqeuclidean": KM_SQUARED,
    "correlation": KM_CORRELATION,
    "haversine": KM_HAVERSINE,
    "chebyshev": KM_CHEBYSHEV,
    "minkowski": KM_MINKOWSKI,
    "hamming": KM_HAMMING,
    "jaccard": KM_JACCARD,
    "canberra": KM_CANBERRA,
    "gower": KM_GOWER,
    "braycurtis": KM_BRAY_CURTIS,
}


cdef class Space:
    """Rows under a metric. For the cosine they have unit length, or are marked in `is_zero`.

    Precomputed distances are read as at least zero, and at most `ceiling`. matrix/pairwise.h
    defines `parameter` and `offsets`.
    """

    cdef km_space space
    cdef Rows rows
    cdef const uint8_t[::1] is_zero
    cdef const double[::1] offsets
    cdef int n_threads

    def __cinit__(self, Rows rows not None, str metric, const uint8_t[::1] is_zero, int n_threads,
                  double ceiling=np.inf, double parameter=0, const double[::1] offsets=None):
        self.rows, self.is_zero, self.n_threads = rows, is_zero, n_threads
        cdef km_metric kind = <km_metric><int>METRICS[metric]
        cdef const uint8_t *zeros = NULL
        require(not km_is_narrow(rows.data.rows.type))
        require(kind not in (KM_GIVEN, KM_GOWER) or rows.data.rows.starts == NULL)
        require(kind != KM_HAVERSINE or (rows.view.ndim == 2 and rows.data.rows.columns == 3))
        require(kind != KM_CORRELATION or (rows.data.rows.starts != NULL and offsets is not None))
        require(parameter > 0 or kind not in (KM_MINKOWSKI, KM_HAMMING))
        if is_zero is not None:
            require(is_zero.shape[0] == rows.data.rows.count)
            zeros = &is_zero[0]
        cdef km_context context = begin(rows.kernels, n_threads)
        with nogil:
            self.space = km_space_new(&context, &rows.data.rows, kind, zeros, ceiling)
        finish(&context)
        self.offsets = offsets
        self.space.parameter, self.space.offsets = parameter, rows.weights(offsets)

    def __dealloc__(self):
        km_space_free(&self.space)

    @property
    def cycles(self):
        """Roughly what one distance costs."""
        return self.space.cycles / KM_TILE_POINTS

    cdef int check_points(self, Space others, const int64_t[::1] points) except -1:
        cdef const km_rows *ours = &self.space.rows
        cdef const km_rows *theirs = &others.space.rows
        cdef int64_t j, end = ours.columns if self.space.metric == KM_GIVEN else theirs.count
        require(self.space.metric == others.space.metric and ours.columns == theirs.columns)
        require((ours.starts == NULL) == (theirs.starts == NULL))
        require(0 < points.shape[0] <= INT32_MAX)
        for j in range(points.shape[0]):
            require(0 <= points[j] < end)
        return 0

    def distances(self, Space others not None, const int64_t[::1] points not None):
        """Return the distance from each row to each of the listed rows of `others`."""
        self.check_points(others, points)
        result = np.empty((self.space.rows.count, points.shape[0]))
        cdef km_tiled_matrix out = km_tiled_matrix(
            <double *>address(result), points.shape[0], KM_TILE_POINTS)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_space_distances(
                &context, &self.space, &others.space, &points[0], points.shape[0], out)
        finish(&context)
        return result

    def between(self, const int64_t[:, ::1] pairs not None):
        """Return the distance between the two rows of each pair."""
        require(pairs.shape[1] == 2)
        self.check_points(self, np.ravel(pairs))
        require(np.max(pairs) < self.space.rows.count)
        result = np.empty(pairs.shape[0])
        cdef double *out = <double *>address(result)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_space_pairs(&context, &self.space, &pairs[0, 0], pairs.shape[0], out)
        finish(&context)
        return result

    def nearest(self, Space others not None, const int64_t[::1] points not None, int32_t wanted):
        """Return the places and values of the least entries in each row of `distances`, sorted."""
        self.check_points(others, points)
        require(0 < wanted <= points.shape[0])
        shape = self.space.rows.count, wanted
        labels, least = np.empty(shape, np.int32), np.empty(shape)
        cdef int32_t *out_labels = <int32_t *>address(labels)
        cdef double *out_least = <double *>address(least)
        cdef km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_space_nearest(
                &context, &self.space, &others.space, &points[0], points.shape[0], wanted,
                out_labels, out_least)
        finish(&context)
        return labels, least
