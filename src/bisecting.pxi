# The passes of bisecting k-means.

cdef class Fork:
    """Labels the listed rows with two centers, again and again. engine/fork.h has the arguments."""

    cdef c.km_fork fork
    cdef Rows rows
    cdef tuple kept  # The owners of the memory that `fork` points to.
    cdef int n_threads
    cdef readonly object sides

    def __cinit__(self, Rows rows not None, Layout layout not None, weights,
                  const int32_t[::1] members not None, const double[:, ::1] anchor not None,
                  const double[::1] squares not None, double typical, double most, str algorithm,
                  int n_threads):
        require(0 < members.shape[0] == squares.shape[0])
        require(rows.data.rows.columns == layout.layout.columns)
        self.rows, self.n_threads = rows, n_threads
        self.kept = layout, weights, members, anchor, squares
        self.sides = np.zeros(members.shape[0], np.int32)
        self.fork.rows, self.fork.layout = &rows.data.rows, &layout.layout
        self.fork.weights = rows.weights(weights)
        self.fork.members, self.fork.count = &members[0], members.shape[0]
        self.fork.anchor, self.fork.squares = rows.centers(anchor), &squares[0]
        self.fork.typical, self.fork.most = typical, most
        self.fork.sides = <int32_t *>address(self.sides)
        self.fork.allowed = allowed_devices(algorithm)

    def __dealloc__(self):
        c.km_fork_free(&self.fork)

    def step(self, const double[:, ::1] centers not None, const int64_t[::1] whole not None):
        """Update `sides`, and return the two sides' records, given that of all the members."""
        cdef int64_t i, size = self.fork.layout.size
        require(centers.shape[0] == 2 and whole.shape[0] == size)
        cdef const double *points = self.rows.centers(centers)
        records = np.empty((2, size), np.int64)
        cdef int64_t *out = <int64_t *>address(records)
        cdef c.km_context context = begin(self.rows.kernels, self.n_threads)
        with nogil:
            c.km_fork_step(&context, &self.fork, points, out + size)
        finish(&context)
        for i in range(size):
            out[i] = whole[i] - out[size + i]
        return records

    @property
    def looked(self):
        """The number of rows that the last step read."""
        return self.fork.looked


def part_rows(Rows rows not None, weights, const int32_t[::1] members not None,
              const int32_t[::1] sides not None, const double[:, ::1] points not None,
              int n_threads):
    """Return each side's members, their squares from its point, their cost and the largest."""
    cdef int64_t count = members.shape[0], ones = np.count_nonzero(sides)
    require(0 < count == sides.shape[0] and points.shape[0] == 2)
    cdef const double *factors = rows.weights(weights)
    cdef const double *centers = rows.centers(points)
    cdef c.km_branch branches[2]
    cdef int side
    arrays = [(np.empty(size, np.int32), np.empty(size)) for size in (count - ones, ones)]
    for side in range(2):
        branches[side].members = <int32_t *>address(arrays[side][0])
        branches[side].squares = <double *>address(arrays[side][1])
    cdef c.km_context context = begin(rows.kernels, n_threads)
    with nogil:
        c.km_part_rows(
            &context, &rows.data.rows, factors, &members[0], &sides[0], count, centers, branches)
    finish(&context)
    return [(*arrays[side], branches[side].cost, branches[side].most) for side in range(2)]


def descend(Rows rows not None, const double[:, ::1] centers not None,
            const int32_t[:, ::1] children not None, int n_threads):
    """Return the leaf that each row reaches from node 0, always going to the nearer child."""
    cdef const double *points = rows.centers(centers)
    cdef int64_t node, count = centers.shape[0]
    require(children.shape[0] == count and children.shape[1] == 2)
    for node in range(count):
        require(children[node, 0] < 0 or node < children[node, 0] < children[node, 1] < count)
    leaves = np.empty(rows.data.rows.count, np.int32)
    cdef int32_t *out = <int32_t *>address(leaves)
    cdef c.km_context context = begin(rows.kernels, n_threads)
    with nogil:
        c.km_descend(&context, &rows.data.rows, points, &children[0, 0], count, out)
    finish(&context)
    return leaves
