# The C interface of src/matrix/. The headers there document it.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from core cimport km_context, km_element, km_kernels


cdef extern from "matrix/matrix.h" nogil:
    ctypedef struct km_rows:
        const char *values
        int64_t count, columns, stride
        km_element type
        const int32_t *indices
        const int64_t *starts

    km_rows km_dense_rows(
        km_element type, const void *values, int64_t count, int64_t columns, int64_t stride)
    km_rows km_narrow_rows(
        const km_kernels *, km_element type, const void *values, int64_t count, int64_t columns,
        int64_t stride, const double *scales)
    km_rows km_sparse_rows(
        km_element type, const void *values, int64_t count, int64_t columns,
        const int32_t *indices, const int64_t *starts)
    void km_read_row(const km_rows *rows, int64_t row, double *out)
    void km_extent(km_context *, const km_rows *rows, double *out)
    void km_project(
        km_context *, const km_rows *rows, const double *origin, const double *direction,
        double *out)
    void km_unit_rows(
        km_context *, const km_rows *rows, km_element out_type, void *out, uint8_t *is_zero)
    void km_unit_scales(km_context *, const km_rows *rows, double *scales, uint8_t *is_zero)


cdef extern from "matrix/copies.h" nogil:
    ctypedef struct km_strided:
        const char *values
        int64_t rows, columns, row_stride, column_stride, size

    void km_copy_rows(
        km_context *, const km_strided *source, const int64_t *list, int64_t count, char *out)
    void km_read_rows(
        km_context *, const km_rows *rows, const int64_t *list, int64_t count, double *out)


cdef extern from "matrix/packed_cache.h" nogil:
    ctypedef struct km_morton_tree

    ctypedef struct km_data:
        km_rows rows
        km_morton_tree *tree

    km_data km_data_new(km_rows rows)
    void km_data_free(km_data *data)


cdef extern from "matrix/distances.h" nogil:
    enum:
        KM_SUM_LIMBS

    void km_distances_to(
        km_context *, const km_rows *rows, const double *centers, int64_t count,
        const int32_t *labels, const double *weights, double *out, uint64_t *limbs)


cdef extern from "matrix/distance_matrix.h" nogil:
    void km_distance_matrix(
        km_context *, const km_rows *rows, const double *centers, int64_t count, bint take_root,
        km_element out_type, void *out)


cdef extern from "matrix/pairwise.h" nogil:
    enum:
        KM_TILE_POINTS

    ctypedef enum km_metric:
        KM_EUCLIDEAN, KM_MANHATTAN, KM_COSINE, KM_GIVEN, KM_SQUARED, KM_CORRELATION, KM_HAVERSINE
        KM_CHEBYSHEV, KM_MINKOWSKI, KM_HAMMING, KM_JACCARD, KM_CANBERRA, KM_GOWER, KM_BRAY_CURTIS

    ctypedef struct km_space:
        km_rows rows
        km_metric metric
        const uint8_t *is_zero
        const double *offsets
        double ceiling, cycles, parameter

    ctypedef struct km_tiled_matrix:
        double *values
        int64_t row_step, tile_step

    km_space km_space_new(
        km_context *, const km_rows *rows, km_metric metric, const uint8_t *is_zero, double ceiling)
    void km_space_free(km_space *space)
    void km_space_distances(
        km_context *, const km_space *space, const km_space *others, const int64_t *points,
        int64_t count, km_tiled_matrix out)
    void km_space_nearest(
        km_context *, const km_space *space, const km_space *others, const int64_t *points,
        int64_t count, int32_t wanted, int32_t *labels, double *distances)
    void km_space_pairs(
        km_context *, const km_space *space, const int64_t *pairs, int64_t count, double *distances)


cdef extern from "matrix/sparse_product.h" nogil:
    void km_multiply_sparse(
        km_context *, const km_rows *left, const double *right, int64_t width, double *out)
