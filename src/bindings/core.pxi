# The bindings of src/core/. Every other binding uses the first part: the context of a call, with
# its instruction set, threads, Ctrl-C and mapped files. Random numbers and linear algebra follow.

cdef extern from "Python.h":
    # Declared without `except`, so that the exception stays set until `finish` passes it on.
    int check_signals "PyErr_CheckSignals"()

# KMCORE_ISA names an instruction set, and so allows those of the same rank or a lower one.
cdef dict RANKS = {
    "baseline": 0, "neon": 1, "neondot": 2, "avx2": 1, "avxvnni": 2, "avx512bw": 3, "avx512": 4}

# Asking the CPU is slow in a virtual machine, so it is done once.
cdef const km_kernels *supported[8]
cdef int supported_ranks[8]
cdef int n_supported = 0
while km_kernels_at(n_supported):
    supported[n_supported] = km_kernels_at(n_supported)
    supported_ranks[n_supported] = RANKS[supported[n_supported].name.decode()]
    n_supported += 1

# For each Python thread: its active MappingGuards, and how its calls have used threads.
cdef object observed = threading.local()
# All threads share the table of guarded mappings. Without a GIL, they take turns on this object.
cdef object guard_table = object()


cdef object setting(const char *variable, dict choices):
    cdef const char *text = getenv(variable)
    if text == NULL or text[0] == 0:
        return None
    name = text.decode(errors="replace")
    if name not in choices:
        raise ValueError(
            f"The environment variable {variable.decode()} is {name!r}. "
            f"Unset it, or set it to one of {', '.join(choices)}.")
    return choices[name]


cdef const km_kernels *current_kernels() except NULL:
    cdef int index = n_supported - 1
    cap = setting("KMCORE_ISA", RANKS)
    while cap is not None and supported_ranks[index] > <int>cap:
        index -= 1
    return supported[index]


cdef int interrupted() noexcept with gil:
    return check_signals()


cdef km_context begin(const km_kernels *kernels, int n_threads) noexcept:
    return km_context_new(kernels, n_threads, interrupted)


cdef int finish(const km_context *context) except -1:
    """Raise what went wrong in a call, if anything did, and note the threads that it used."""
    if context.status == KM_INTERRUPTED:
        return -1
    if km_any_mapping_failed():
        for guard in getattr(observed, "guards", ()):
            if guard.has_failed:
                raise OSError("A page of a mapped file could not be read or written.")
    if context.status == KM_NO_MEMORY:
        raise MemoryError("kmcore could not allocate its working memory.")
    if context.peak_threads > 1:
        observed.threads = max(context.peak_threads, getattr(observed, "threads", 1))
    if context.team_seconds > 0:
        worked, shortest = getattr(observed, "seconds", (0, 0))
        observed.seconds = worked + context.team_seconds, shortest + context.shortest_seconds
    return 0


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("The engine was given arrays whose shapes or types do not match.")
    return 0


cdef void *address(array) except? NULL:
    """Return where a new contiguous array lies. The caller keeps it alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
    cdef void *start = view.buf
    PyBuffer_Release(&view)
    return start


cdef class MappingGuard:
    """A context in which a page that an `mmap.mmap` cannot supply does not end the process.

    After such a page, every call of the engine on the thread that entered raises an OSError.
    """

    cdef const unsigned char[::1] pages  # Keeps the mapping from being closed or resized.
    cdef int guard

    def __cinit__(self, mapping):
        self.pages, self.guard = mapping, -1

    def __enter__(self):
        vars(observed).setdefault("guards", []).append(self)
        with cython.critical_section(guard_table):
            self.guard = km_guard_mapping(<void *>&self.pages[0], self.pages.shape[0])
        return self

    def __exit__(self, *error):
        with cython.critical_section(guard_table):
            km_unguard_mapping(self.guard)
        self.pages, self.guard = None, -1
        observed.guards.remove(self)

    @property
    def has_failed(self):
        return km_mapping_failed(self.guard)


def instruction_sets():
    """Return the names of the instruction sets that this CPU runs, slowest first."""
    return [supported[index].name.decode() for index in range(n_supported)]


def instruction_set():
    """Return the name of the instruction set that a call would use now."""
    return current_kernels().name.decode()


def openmp_threads():
    """Return OpenMP's limit on threads, or 1 in a build without it."""
    return km_openmp_threads()


def bound_cpus():
    """Return the number of CPUs that OpenMP binds its threads to, or 0 if it does not."""
    return km_bound_cpus()


def openmp_version():
    """Return the date of the OpenMP standard, as yyyymm, or 0 in a build without it."""
    return km_openmp_version()


def openmp_runtime():
    """Return the name of the OpenMP runtime that the compiler links."""
    return km_openmp_runtime().decode()


def peak_threads():
    """Return the most threads that ran one loop for this thread since it last asked."""
    km_forget_stalls()  # So that earlier calls have no part in the next answer.
    return vars(observed).pop("threads", 1)


def team_seconds():
    """Return the sums of km_context's two times over this thread's calls since it last asked."""
    return vars(observed).pop("seconds", (0.0, 0.0))


# Random numbers.

def subkey(uint64_t rng_key, uint64_t index):
    """Return the RNG key that has this index under another key."""
    return km_random(rng_key, index)


def skip(uint64_t rng_key, uint64_t count):
    """Return the RNG key whose numbers are this key's, without the first `count`."""
    return km_skip(rng_key, count)


def integers(uint64_t rng_key, int64_t count):
    """Return the first random numbers of an RNG key."""
    result = np.empty(count, np.uint64)
    cdef uint64_t *out = <uint64_t *>address(result)
    cdef int64_t i
    with nogil:
        for i in range(count):
            out[i] = km_random(rng_key, i)
    return result


def sampling_priorities(uint64_t rng_key, int64_t n_rows, const double[::1] weights, int n_threads):
    """Return exponential variates, with the weights as rates."""
    require(weights is None or weights.shape[0] == n_rows)
    cdef const double *rates = NULL
    if weights is not None:
        rates = &weights[0]
    result = np.empty(n_rows)
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_sampling_priorities(&context, rng_key, rates, n_rows, out)
    finish(&context)
    return result


def normals(uint64_t rng_key, int64_t count, int n_threads):
    """Return independent standard normal numbers."""
    result = np.empty(count)
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_normals(&context, rng_key, count, out)
    finish(&context)
    return result


# Arithmetic with the same bits on every machine.

def logarithms(const double[::1] values not None):
    """Return the logarithms of positive normal numbers, with the same bits on every machine."""
    result = np.empty(values.shape[0])
    cdef double *out = <double *>address(result)
    cdef const km_kernels *kernels = current_kernels()
    with nogil:
        kernels.logarithms(&values[0], values.shape[0], out)
    return result


def exponentials(const double[::1] values not None):
    """Return the exponentials of numbers up to 709, with the same bits on every machine."""
    result = np.empty(values.shape[0])
    cdef double *out = <double *>address(result)
    cdef const km_kernels *kernels = current_kernels()
    with nogil:
        kernels.exponentials(&values[0], values.shape[0], out)
    return result


def cholesky(const double[:, :, ::1] matrices not None, int n_threads):
    """Return each matrix's upper triangular R, with R'R the matrix, and whether it has none."""
    cdef int64_t count = matrices.shape[0], size = matrices.shape[1]
    require(matrices.shape[2] == size)
    roots, failed = np.empty((count, size, size)), np.empty(count, np.bool_)
    cdef double *out = <double *>address(roots)
    cdef uint8_t *flags = <uint8_t *>address(failed)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_cholesky(&context, &matrices[0, 0, 0], count, size, out, flags)
    finish(&context)
    return roots, failed


def invert_upper(const double[:, :, ::1] matrices not None, int n_threads):
    """Return the inverse of each upper triangular matrix."""
    cdef int64_t count = matrices.shape[0], size = matrices.shape[1]
    require(matrices.shape[2] == size)
    result = np.empty((count, size, size))
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_invert_upper(&context, &matrices[0, 0, 0], count, size, out)
    finish(&context)
    return result


def solve(const double[:, :, ::1] matrices not None, const double[:, :, ::1] rights not None,
          int n_threads):
    """Return the X with AX = B for each positive definite A and each B, or NaN for another A."""
    cdef int64_t count = rights.shape[0], size = rights.shape[1], width = rights.shape[2]
    require(matrices.shape[0] == count and matrices.shape[1] == matrices.shape[2] == size)
    result = np.empty((count, size, width))
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_solve(&context, &matrices[0, 0, 0], &rights[0, 0, 0], count, size, width, out)
    finish(&context)
    return result


def multiply(const double[:, :, ::1] left not None, const double[:, :, ::1] right not None,
             int n_threads):
    """Return the matrix products of two stacks."""
    cdef int64_t count = left.shape[0], height = left.shape[1]
    cdef int64_t depth = left.shape[2], width = right.shape[2]
    require(right.shape[0] == count and right.shape[1] == depth and depth > 0 and width > 0)
    result = np.empty((count, height, width))
    cdef double *out = <double *>address(result)
    cdef km_context context = begin(current_kernels(), n_threads)
    with nogil:
        km_multiply(
            &context, &left[0, 0, 0], &right[0, 0, 0], count, height, depth, width, out)
    finish(&context)
    return result


def diagonalize(matrix not None):
    """Return the eigenvalues of a symmetric matrix, largest first, and its eigenvectors as rows."""
    diagonal, vectors = np.array(matrix, np.float64, order="C"), np.eye(len(matrix))
    cdef double[:, ::1] work = diagonal, out = vectors
    require(work.shape[0] == work.shape[1])
    cdef km_context context = begin(current_kernels(), 1)
    with nogil:
        km_jacobi_eigen(&context, work.shape[0], &work[0, 0], &out[0, 0])
    finish(&context)
    order = np.argsort(-diagonal.diagonal(), kind="stable")
    return diagonal.diagonal()[order], vectors[order]
