# Distances between rows.

cdef extern from "engine/tiles.h" nogil:
    enum:
        KM_TILE_POINTS

    ctypedef enum km_metric:
        KM_EUCLIDEAN, KM_MANHATTAN, KM_COSINE, KM_GIVEN

    ctypedef struct km_space:
        c.km_rows rows
        km_metric metric
        const uint8_t *is_zero
        double ceiling, cycles

    ctypedef struct km_sheet:
        double *values
        int64_t row_step, tile_step

    void km_space_prepare(c.km_context *, km_space *space)
    void km_space_free(km_space *space)
    void km_space_distances(
        c.km_context *, const km_space *space, const km_space *others, const int64_t *points,
        int64_t count, km_sheet out)
    void km_space_nearest(
        c.km_context *, const km_space *space, const km_space *others, const int64_t *points,
        int64_t count, int32_t *labels, double *distances)

cdef dict METRICS = {
    "euclidean": KM_EUCLIDEAN,
    "manhattan": KM_MANHATTAN,
    "cosine": KM_COSINE,
    "precomputed": KM_GIVEN,
}


cdef class Space:
    """Rows under a metric. For the cosine they have unit length, or are marked in `is_zero`.

    Precomputed distances are read as at least zero, and at most `ceiling`.
    """

    cdef km_space space
    cdef Rows rows
    cdef const uint8_t[::1] is_zero
    cdef int n_threads

    def __cinit__(self, Rows rows not None, str metric, const uint8_t[::1] is_zero, int n_threads,
                  double ceiling=np.inf):
        self.rows, self.is_zero, self.n_threads = rows, is_zero, n_threads
        self.space.rows, self.space.metric = rows.data.rows, <km_metric><int>METRICS[metric]
        self.space.ceiling = ceiling
        require(self.space.metric != KM_GIVEN or rows.data.rows.starts == NULL)
        if is_zero is not None:
            require(is_zero.shape[0] == rows.data.rows.count)
            self.space.is_zero = &is_zero[0]
        cdef c.km_context context = begin(rows.kernels, n_threads)
        with nogil:
            km_space_prepare(&context, &self.space)
        finish(&context)

    def __dealloc__(self):
        km_space_free(&self.space)

    @property
    def cycles(self):
        """Roughly what one distance costs."""
        return self.space.cycles / KM_TILE_POINTS

    cdef int check_points(self, Space others, const int64_t[::1] points) except -1:
        cdef const c.km_rows *ours = &self.space.rows
        cdef const c.km_rows *theirs = &others.space.rows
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
        cdef km_sheet out = km_sheet(<double *>address(result), points.shape[0], KM_TILE_POINTS)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_space_distances(
                &context, &self.space, &others.space, &points[0], points.shape[0], out)
        finish(&context)
        return result

    def nearest(self, Space others not None, const int64_t[::1] points not None):
        """Return the place and the value of the least entry in each row of `distances`."""
        self.check_points(others, points)
        labels, least = np.empty(self.space.rows.count, np.int32), np.empty(self.space.rows.count)
        cdef int32_t *out_labels = <int32_t *>address(labels)
        cdef double *out_least = <double *>address(least)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            km_space_nearest(
                &context, &self.space, &others.space, &points[0], points.shape[0], out_labels,
                out_least)
        finish(&context)
        return labels, least
