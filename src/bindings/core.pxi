# The context of a call: instruction set, engines, threads, Ctrl-C and mapped files.

cdef extern from "Python.h":
    # Declared without `except`, so that the exception stays set until `finish` passes it on.
    int check_signals "PyErr_CheckSignals"()

# A cap admits the instruction sets of its rank and below.
cdef dict RANKS = {"baseline": 0, "neon": 1, "avx2": 1, "avx512bw": 2, "avx512": 3}
cdef dict ALGORITHMS = {
    "auto": KM_FILTER | KM_QUANTIZED | KM_BOUNDS | KM_BOXES,
    "lloyd": KM_FILTER | KM_QUANTIZED,
    "elkan": KM_FILTER | KM_QUANTIZED | KM_BOUNDS,
}
cdef dict ENGINES = {
    "reference": 0,
    "plain": KM_FILTER,
    "bounds": KM_FILTER | KM_BOUNDS,
    "codes": KM_FILTER | KM_QUANTIZED,
    "bounds+codes": KM_FILTER | KM_BOUNDS | KM_QUANTIZED,
    "boxes": KM_FILTER | KM_BOXES,
}

# Asking the CPU is slow in a virtual machine, so it is done once.
cdef const km_kernels *supported[8]
cdef int n_supported = 0
while km_kernels_at(n_supported):
    supported[n_supported] = km_kernels_at(n_supported)
    n_supported += 1

cdef object observed = threading.local()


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
    while cap is not None and RANKS[supported[index].name.decode()] > cap:
        index -= 1
    return supported[index]


cdef int allowed_strategies(str algorithm) except -1:
    forced = setting("KMCORE_ENGINE", ENGINES)
    return ALGORITHMS[algorithm] if forced is None else forced | KM_FORCED


cdef int interrupted() noexcept with gil:
    return check_signals()


cdef km_context begin(const km_kernels *kernels, int n_threads) noexcept:
    return km_context(kernels, max(n_threads, 1), interrupted, KM_OK, 0, 0)


cdef int finish(const km_context *context) except -1:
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
    return 0


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("The engine was given arrays whose shapes or types do not match.")
    return 0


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
        self.guard = km_guard_mapping(<void *>&self.pages[0], self.pages.shape[0])
        return self

    def __exit__(self, *error):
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
