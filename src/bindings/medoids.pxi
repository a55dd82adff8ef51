# Binds src/methods/medoids/ for kmcore/medoids/, and has the swap passes of PAM (Kaufman and
# Rousseeuw 1990) and FasterPAM (Schubert and Rousseeuw 2021). fasterpam.h defines slots, clients
# and strips.

cdef object CLIENT = np.dtype([
    ("nearest", "f8"), ("second", "f8"), ("weight", "f8"),
    ("nearest_slot", "i4"), ("second_slot", "i4"),
])
cdef object SWAP = np.dtype([("gain", "f8"), ("loss", "f8"), ("slot", "i8")])

cdef enum:
    # A pass evaluates up to so many strips ahead for each thread, which makes waking them cheap.
    STRIPS_AHEAD = 16


cdef class Pam:
    """The state of PAM: slots for medoids, empty at first, and each row's distances to them.

    `source` is a Space, or a function that takes row numbers and returns the distance from every
    row to each of them. `stores` keeps all n x n distances, and changes no result. Only `eligible`
    rows are swapped in. The arrays `medoids`, `clients` and `best_swaps` are for reading.

    `strips` is the `stored` of a search of the same source that stores. It is then shared.
    """

    cdef km_pam pam
    cdef const km_kernels *kernels
    cdef int n_threads
    cdef object source, table
    cdef bint fetches  # Whether `stored` holds one strip at a time, from the function.
    cdef const uint8_t[::1] eligible
    cdef int64_t[::1] rows_in_slots, all_strips
    cdef int64_t unimproved  # Rows tried since the medoids last changed.
    cdef double gain_margin
    cdef readonly object medoids, clients, best_swaps, stored

    strip_width = KM_TILE_POINTS

    def __cinit__(self, source, const double[::1] weights not None,
                  const uint8_t[::1] eligible not None, int32_t n_slots, bint stores,
                  int n_threads, double[:, :, ::1] strips=None):
        cdef int64_t n_rows = weights.shape[0]
        require(0 < n_slots <= n_rows <= INT32_MAX and eligible.shape[0] == n_rows)
        self.source, self.eligible = source, eligible
        self.kernels, self.n_threads = current_kernels(), n_threads
        self.all_strips = np.arange((n_rows - 1) // KM_TILE_POINTS + 1, dtype=np.int64)
        self.rows_in_slots = self.medoids = np.full(n_slots, -1, np.int64)
        self.table, self.best_swaps = np.full((n_rows, n_slots), np.inf), np.zeros(n_rows, SWAP)
        # With no medoid yet, a row's swap holds the loss that it would have as the only one.
        self.clients = np.zeros(n_rows, CLIENT)
        self.clients["second"], self.clients["weight"] = np.inf, weights
        # Gain and loss each carry the rounding of n additions. A swap must win by more than
        # both, so the true total falls and no search goes round in a circle.
        self.gain_margin = 1 - (n_rows + 4) * 2.0 ** -52

        cdef const km_space *space = NULL
        if isinstance(source, Space):
            space = &(<Space>source).space
            require(space.rows.count == n_rows)
            require(space.metric != KM_GIVEN or space.rows.columns == n_rows)
        self.pam = km_pam_new(
            n_rows, n_slots, <km_client *>address(self.clients), <double *>address(self.table),
            <km_swap *>address(self.best_swaps), space)
        if strips is not None:
            require(strips.shape[0] == self.all_strips.shape[0] and strips.shape[1] == n_rows
                    and strips.shape[2] == KM_TILE_POINTS)
            self.stored, self.pam.stored = np.asarray(strips), &strips[0, 0, 0]
        elif stores:
            self.store_all()
        elif self.pam.space == NULL:
            self.allocate_strips(1)
            self.fetches, self.pam.first_stored = True, -1

    cdef int allocate_strips(self, int64_t count) except -1:
        self.stored = np.zeros((count, self.pam.rows, KM_TILE_POINTS))
        self.pam.stored = <double *>address(self.stored)
        return 0

    cdef int store_all(self) except -1:
        cdef int64_t strip, n_rows = self.pam.rows
        self.allocate_strips(self.all_strips.shape[0])
        if self.pam.space == NULL:
            for strip in range(self.all_strips.shape[0]):
                self.call_source(strip, self.stored[strip])
            return 0
        cdef km_tiled_matrix out = km_tiled_matrix(
            <double *>self.pam.stored, KM_TILE_POINTS, n_rows * KM_TILE_POINTS)
        cdef km_context context = begin(self.kernels, self.n_threads)
        with nogil:
            km_space_distances(&context, self.pam.space, self.pam.space, NULL, n_rows, out)
        return finish(&context)

    cdef int call_source(self, int64_t strip, out) except -1:
        cdef int64_t first = strip * KM_TILE_POINTS
        cdef int64_t count = min(<int64_t>KM_TILE_POINTS, self.pam.rows - first)
        out[:, :count] = self.source(np.arange(first, first + count, dtype=np.int64))
        return 0

    cdef int fetch(self, km_context *context, int64_t strip) except -1 nogil:
        if self.fetches and strip != self.pam.first_stored and context.status == KM_OK:
            with gil:
                self.call_source(strip, self.stored[0])
            self.pam.first_stored = strip
        return 0

    cdef int evaluate_strips(self, km_context *context, const int64_t *strips,
                             int64_t count) except -1 nogil:
        cdef int64_t i
        if not self.fetches:
            km_pam_evaluate(context, &self.pam, strips, count)
            return 0
        for i in range(count):
            self.fetch(context, strips[i])
            km_pam_evaluate(context, &self.pam, strips + i, 1)
        return 0

    cdef int put(self, km_context *context, int64_t slot, int64_t row) except -1 nogil:
        self.fetch(context, row // KM_TILE_POINTS)
        km_pam_place(context, &self.pam, <int32_t>slot, row)
        self.rows_in_slots[slot], self.unimproved = row, 0
        return 0

    cdef inline bint improves(self, int64_t row) noexcept nogil:
        cdef const km_swap *swap = &self.pam.best_swaps[row]
        return self.eligible[row] and swap.loss < swap.gain * self.gain_margin

    def evaluate(self, const int64_t[::1] strips not None):
        """Recompute the best swaps of the rows in these distinct strips."""
        cdef int64_t i
        for i in range(strips.shape[0]):
            require(0 <= strips[i] < self.all_strips.shape[0])
        cdef km_context context = begin(self.kernels, self.n_threads)
        with nogil:
            self.evaluate_strips(&context, &strips[0], strips.shape[0])
        finish(&context)

    @property
    def stores(self):
        """Whether all distances are kept."""
        return self.stored is not None and not self.fetches

    def cluster_sums(self, labels, weights):
        """Return the weighted sum of the distances to each row from those of its cluster."""
        members, sums = np.zeros(self.pam.rows, CLIENT), np.empty(self.pam.rows)
        members["second"], members["weight"], members["nearest_slot"] = np.inf, weights, labels
        slots = members["nearest_slot"]
        require(self.stores and 0 <= slots.min() and slots.max() < self.pam.slots)
        cdef const km_client *clients = <km_client *>address(members)
        cdef double *out = <double *>address(sums)
        cdef km_context context = begin(self.kernels, self.n_threads)
        with nogil:
            km_pam_cluster_sums(&context, &self.pam, clients, out)
        finish(&context)
        return sums

    def place(self, int64_t slot, int64_t row):
        """Put a row in a slot. Slot 0 must be the first to be filled."""
        require(0 <= slot < self.pam.slots and 0 <= row < self.pam.rows)
        cdef km_context context = begin(self.kernels, self.n_threads)
        with nogil:
            self.put(&context, slot, row)
        finish(&context)

    def pam_pass(self):
        """Make the best of all swaps, as PAM does. Return True if none improves."""
        cdef int64_t row, best = -1
        cdef double saving, most = 0
        cdef km_context context = begin(self.kernels, self.n_threads)
        with nogil:
            self.evaluate_strips(&context, &self.all_strips[0], self.all_strips.shape[0])
            for row in range(self.pam.rows):
                saving = self.pam.best_swaps[row].gain - self.pam.best_swaps[row].loss
                if self.improves(row) and saving > most:
                    best, most = row, saving
            if best >= 0:
                self.put(&context, self.pam.best_swaps[best].slot, best)
        finish(&context)
        return best < 0

    def fasterpam_pass(self):
        """Swap in each row in turn if it improves, as FasterPAM does. Return True if none can.

        Threads evaluate rows ahead of their turn, and a swap discards those evaluations. So the
        result is that of taking one row at a time.
        """
        cdef km_context context = begin(self.kernels, self.n_threads)
        cdef int64_t n_rows = self.pam.rows, row, strip, count, evaluated = 0
        cdef int64_t fewest = 1, most = 1
        if not self.fetches:
            fewest = km_threads_for(&context, context.threads * km_pam_strip_cycles(&self.pam))
            most = STRIPS_AHEAD * context.threads
        cdef int64_t ahead = fewest
        with nogil:
            for row in range(n_rows):
                if self.unimproved >= n_rows or context.status != KM_OK:
                    break
                self.unimproved += 1
                if not self.eligible[row]:
                    continue
                if row >= evaluated:
                    strip = row // KM_TILE_POINTS
                    count = min(ahead, self.all_strips.shape[0] - strip,
                                (n_rows - self.unimproved) // KM_TILE_POINTS + 1)
                    self.evaluate_strips(&context, &self.all_strips[strip], count)
                    evaluated, ahead = (strip + count) * KM_TILE_POINTS, min(2 * ahead, most)
                if self.improves(row):
                    self.put(&context, self.pam.best_swaps[row].slot, row)
                    evaluated, ahead = 0, fewest
        finish(&context)
        return self.unimproved >= n_rows
