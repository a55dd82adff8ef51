# The bindings of src/methods/grid/, which kmcore/grid uses: the cells of a grid for STING, and the
# units of subspaces for CLIQUE. The C headers describe the methods and the arrays.

from libc.stdint cimport uint16_t

FARTHEST_PLACE = KM_FARTHEST_PLACE


def widen_ranges(Rows rows not None, double[:, ::1] ranges):
    """Widen the columns' lows and highs, in place, to take in the rows."""
    require(ranges.shape[0] == 2 and ranges.shape[1] == rows.data.rows.columns)
    with nogil:
        km_widen_ranges(&rows.data.rows, &ranges[0, 0], &ranges[1, 0])


def locate(
    Rows rows not None, const int64_t[::1] columns, const double[:, ::1] bounds, int64_t intervals,
    int n_threads,
):
    """Return each row's interval in each of the columns."""
    require(bounds.shape[0] == 2 and bounds.shape[1] == columns.shape[0])
    result = np.empty((rows.data.rows.count, columns.shape[0]), np.int64)
    cdef int64_t *out = <int64_t *>address(result)
    cdef km_mesh mesh = km_mesh(
        columns.shape[0], intervals, &columns[0], &bounds[0, 0], &bounds[1, 0])
    cdef km_context context = begin(NULL, n_threads)
    with nogil:
        km_locate(&context, &rows.data.rows, &mesh, out)
    finish(&context)
    return result


cdef class CellTable:
    """Numbers up to `capacity` cells of a grid as they first appear."""

    cdef km_cell_table table
    cdef object storage, slots
    cdef readonly int64_t capacity

    def __cinit__(self, int64_t axes, capacity):
        require(0 <= capacity <= INT32_MAX)
        self.capacity = capacity
        self.storage = np.empty((capacity, axes), np.int64)
        # At most half of the slots are in use, which keeps the probes short.
        self.slots = np.empty(2 << capacity.bit_length(), np.int32)
        self.table = km_cell_table_new(
            axes, <int64_t *>address(self.storage), <int32_t *>address(self.slots), len(self.slots))

    def places(self):
        """Return the cells in the order of their numbers, as a view."""
        return self.storage[:self.table.count]

    def add(self, const int64_t[:, ::1] places):
        """Return the numbers of these cells, adding those that are new."""
        require(places.shape[1] == self.table.axes)
        require(self.table.count + places.shape[0] <= self.capacity)
        result = np.empty(places.shape[0], np.int32)
        cdef int32_t *out = <int32_t *>address(result)
        with nogil:
            km_add_cells(&self.table, &places[0, 0], places.shape[0], out)
        return result

    def find(self, const int64_t[:, ::1] places, int n_threads):
        """Return the numbers of these cells, or -1."""
        require(places.shape[1] == self.table.axes)
        result = np.empty(places.shape[0], np.int32)
        cdef int32_t *out = <int32_t *>address(result)
        cdef km_context context = begin(NULL, n_threads)
        with nogil:
            km_find_cells(&context, &self.table, &places[0, 0], places.shape[0], out)
        finish(&context)
        return result

    def connect(self, const int64_t[:, ::1] steps):
        """Return each cell's region, where cells that differ by one of the steps are connected."""
        require(steps.shape[1] == self.table.axes)
        result = np.empty(self.table.count, np.int32)
        cdef int32_t *out = <int32_t *>address(result)
        cdef km_context context = begin(NULL, 1)
        with nogil:
            km_connect_cells(&context, &self.table, &steps[0, 0], steps.shape[0], out)
        finish(&context)
        return result


def merge_peaks(
    const double[::1] density, const int32_t[::1] order, const int64_t[::1] offsets,
    int64_t n_near, double ratio, double noise,
):
    """Return each cell's peak, after merging the peaks with no clear dip between them."""
    require(density.shape[0] <= INT32_MAX and 0 <= n_near <= offsets.shape[0])
    result = np.empty(density.shape[0], np.int32)
    cdef int32_t *out = <int32_t *>address(result)
    cdef km_peak_search search = km_peak_search(
        density.shape[0], order.shape[0], offsets.shape[0], n_near, &density[0], &order[0],
        &offsets[0], ratio, noise)
    cdef km_context context = begin(NULL, 1)
    with nogil:
        km_merge_peaks(&context, &search, out)
    finish(&context)
    return result


def summarize_rows(
    Rows rows not None, const double[::1] weights, const int32_t[::1] cells,
    double[:, ::1] summaries,
):
    """Add each row to the summary of its cell, in place."""
    require(summaries.shape[1] == 1 + 4 * rows.data.rows.columns)
    cdef const double *row_weights = rows.weights(weights)
    cdef const int32_t *cell_of = rows.labels(cells)
    with nogil:
        km_summarize_rows(&rows.data.rows, row_weights, cell_of, &summaries[0, 0])


def merge_summaries(const double[:, ::1] parts, const int32_t[::1] cells, double[:, ::1] summaries):
    """Add each part to the summary of its cell, in place."""
    require(parts.shape[1] == summaries.shape[1] and parts.shape[0] == cells.shape[0])
    cdef int64_t columns = parts.shape[1] // 4
    with nogil:
        km_merge_summaries(&parts[0, 0], parts.shape[0], columns, &cells[0], &summaries[0, 0])


def weigh_units(
    const int32_t[::1] rows, const int32_t[::1] units, const uint16_t[:, ::1] codes,
    int64_t intervals, const double[::1] weights, const int64_t[::1] chosen, int64_t n_keys,
    int n_threads,
):
    """Return, for each chosen column, the weight of each unit's part in each of its intervals."""
    require(rows.shape[0] == units.shape[0])
    require(weights is None or weights.shape[0] == codes.shape[1])
    result = np.zeros((chosen.shape[0], n_keys))
    cdef double *out = <double *>address(result)
    cdef const double *row_weights = NULL
    if weights is not None:
        row_weights = &weights[0]
    cdef km_unit_members members = km_unit_members(rows.shape[0], &rows[0], &units[0])
    cdef km_context context = begin(NULL, n_threads)
    with nogil:
        km_weigh_units(
            &context, &members, &codes[0, 0], codes.shape[1], intervals, row_weights, &chosen[0],
            chosen.shape[0], n_keys, out)
    finish(&context)
    return result


def narrow_members(
    const int32_t[::1] rows, const int32_t[::1] units, const uint16_t[::1] codes,
    int64_t intervals, const int32_t[::1] numbers,
):
    """Return the rows that are still in a dense unit with one more column, and those units."""
    cdef int64_t kept, count = rows.shape[0]
    require(units.shape[0] == count)
    result = np.empty((2, count), np.int32)
    cdef int32_t *out = <int32_t *>address(result)
    cdef km_unit_members members = km_unit_members(count, &rows[0], &units[0])
    with nogil:
        kept = km_narrow_members(&members, &codes[0], intervals, &numbers[0], out, out + count)
    return result[0, :kept], result[1, :kept]
