# Binds src/methods/description/ for kmcore/description/: a column's bins, and its best range.

ROLE_OWN, ROLE_OTHER = KM_ROLE_OWN, KM_ROLE_OTHER


cdef class OrderedColumn:
    """A column of numbers with its rows by ascending value, the blank ones last."""

    cdef km_ordered_column column
    cdef const double[::1] values
    cdef const int32_t[::1] order

    def __cinit__(self, values not None, order not None):
        self.values, self.order = values, order
        require(self.values.shape[0] == self.order.shape[0] > 0)
        self.column = km_ordered_column(&self.values[0], &self.order[0], self.order.shape[0])


cdef class GroupedSample:
    """The group of each row of a sample, and the size of each group in the whole table."""

    cdef km_grouped_sample sample
    cdef const int32_t[::1] groups
    cdef const double[::1] sizes

    def __cinit__(self, groups not None, sizes not None):
        self.groups, self.sizes = groups, sizes
        self.sample = km_grouped_sample(
            &self.groups[0], &self.sizes[0], self.groups.shape[0], self.sizes.shape[0])

    def rank_bins(self, OrderedColumn column not None, int n_bins):
        """Return each row's bin of ranks, and its distance from the middle of its group."""
        require(column.column.count == self.sample.rows)
        bins, costs = np.empty(self.sample.rows, np.int32), np.empty(self.sample.rows, np.float32)
        cdef km_context context = begin(current_kernels(), 1)
        km_rank_bins(
            &context, column.column, self.sample, n_bins, <int32_t *>address(bins),
            <float *>address(costs))
        finish(&context)
        return bins, costs

    def shares(self, const int32_t[::1] bins not None, int64_t n_bins):
        """Return the share of the rows in each bin: in each cluster, outside it, and overall."""
        require(bins.shape[0] == self.sample.rows)
        shape = self.sample.n_groups, n_bins
        own, others, overall = np.zeros(shape), np.empty(shape), np.zeros(n_bins)
        km_bin_shares(
            self.sample, &bins[0], n_bins, <double *>address(own), <double *>address(others),
            <double *>address(overall))
        return own[1:], others[1:], overall


def kuiper(const double[:, ::1] own not None, const double[:, ::1] others not None):
    """Return Kuiper's statistic between the shares in each line of `own` and of `others`."""
    require(own.shape[0] == others.shape[0] and own.shape[1] == others.shape[1])
    scores = np.empty(own.shape[0])
    cdef double *out = <double *>address(scores)
    cdef Py_ssize_t line
    for line in range(own.shape[0]):
        out[line] = km_kuiper(&own[line, 0], &others[line, 0], own.shape[1])
    return scores


def histogram(const double[::1] values not None, double low, double width, int64_t n_bins):
    """Return the share of the values in each bin. The bins at the ends take those beyond."""
    require(n_bins > 0)
    shares = np.zeros(n_bins)
    km_histogram(&values[0], values.shape[0], low, width, n_bins, <double *>address(shares))
    return shares


cdef class RangeSearch:
    """The F1 scores of a column's ranges, for rows with ROLE_OWN against those with ROLE_OTHER."""

    cdef km_range_search search

    def __cinit__(self, OrderedColumn column not None, const uint8_t[::1] roles not None,
                  double size, double weight):
        require(roles.shape[0] == column.column.count)
        cdef km_context context = begin(current_kernels(), 1)
        self.search = km_range_search_new(
            &context, column.column, &roles[0], km_range_goal(size, weight))
        finish(&context)

    def __dealloc__(self):
        km_range_search_free(&self.search)

    @property
    def n_own(self):
        """The own rows that are not blank."""
        return self.search.own.count

    def best(self, int iterations):
        """Return the ends and the score of the best range. NaN for both ends means the blanks."""
        cdef km_context context = begin(current_kernels(), 1)
        cdef km_scored_range best = km_best_range(&context, &self.search, iterations)
        finish(&context)
        return best.low, best.high, best.score

    def score(self, double low, double high):
        """Return the score of a range, with both ends included."""
        return km_range_score(&self.search, low, high)

    def middle_of_gap(self, double end, bint is_high):
        """Return the point halfway from an end to the nearest other value beyond it, if any."""
        return km_middle_of_gap(&self.search, end, is_high)
