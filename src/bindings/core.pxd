# The C interface of src/core/. The headers there document it.

from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef extern from "kernels/elements.h" nogil:
    ctypedef enum km_element:
        KM_F32, KM_F64, KM_ELEMENTS

    ctypedef struct km_element_traits:
        char code

    const km_element_traits *km_elements
    bint km_is_narrow(km_element type)
    km_element km_computes_as(km_element type)


cdef extern from "core/context.h" nogil:
    ctypedef struct km_kernels:
        const char *name
        void (*exponentials)(const double *values, int64_t count, double *out) noexcept nogil
        void (*logarithms)(const double *values, int64_t count, double *out) noexcept nogil

    ctypedef enum km_status:
        KM_OK, KM_NO_MEMORY, KM_INTERRUPTED

    ctypedef struct km_context:
        km_status status
        int threads
        int peak_threads
        double team_seconds, shortest_seconds

    enum:
        KM_PANEL

    const km_kernels *km_kernels_at(int index)
    km_context km_context_new(
        const km_kernels *kernels, int threads, int (*interrupted)() noexcept nogil)
    int km_bound_cpus()
    void km_forget_stalls()
    int km_openmp_threads()
    int km_openmp_version()
    const char *km_openmp_runtime()


cdef extern from "core/mappings.h" nogil:
    int km_guard_mapping(void *start, size_t length)
    bint km_mapping_failed(int guard)
    bint km_any_mapping_failed()
    void km_unguard_mapping(int guard)


cdef extern from "core/random.h" nogil:
    uint64_t km_random(uint64_t rng_key, uint64_t index)
    uint64_t km_skip(uint64_t rng_key, uint64_t count)
    void km_sampling_priorities(
        km_context *, uint64_t rng_key, const double *weights, int64_t count, double *out)
    void km_normals(km_context *, uint64_t rng_key, int64_t count, double *out)


cdef extern from "core/cholesky.h" nogil:
    void km_cholesky(
        km_context *, const double *matrices, int64_t count, int64_t size, double *out,
        uint8_t *failed)
    void km_invert_upper(
        km_context *, const double *matrices, int64_t count, int64_t size, double *out)
    void km_solve(
        km_context *, const double *matrices, const double *rights, int64_t count, int64_t size,
        int64_t width, double *out)
    void km_multiply(
        km_context *, const double *left, const double *right, int64_t count, int64_t height,
        int64_t depth, int64_t width, double *out)


cdef extern from "core/jacobi_eigen.h" nogil:
    void km_jacobi_eigen(km_context *, int64_t size, double *matrix, double *vectors)
