/* Reading the caller's matrix (km_rows), dense or sparse and of any element type, and the simple
 * passes over it: its range, a projection, and scaling rows to unit length. Every layer above reads
 * rows through this file or through a kernel. Outputs belong to the caller. */
#ifndef KM_MATRIX_H
#define KM_MATRIX_H

#include "core/context.h"

/* The constructors of km_rows. They borrow the arrays. */
KM_INLINE km_rows km_dense_rows(km_element type, const void *values, int64_t count, int64_t columns,
                                int64_t stride) {
    KM_ASSERT(!km_is_narrow(type));
    return (km_rows){values, count, columns, stride, type, NULL, NULL, NULL, NULL};
}
KM_INLINE km_rows km_narrow_rows(const km_kernels *kernels, km_element type, const void *values,
                                 int64_t count, int64_t columns, int64_t stride,
                                 const double *scales) {
    KM_ASSERT(km_is_narrow(type));
    return (km_rows){values, count, columns, stride, type, NULL, NULL, scales, kernels->widen};
}
KM_INLINE km_rows km_sparse_rows(km_element type, const void *values, int64_t count,
                                 int64_t columns, const int32_t *indices, const int64_t *starts) {
    KM_ASSERT(starts && !km_is_narrow(type));
    return (km_rows){values, count, columns, 0, type, indices, starts, NULL, NULL};
}
/* A contiguous float64 matrix. */
KM_INLINE km_rows km_matrix_rows(const double *values, int64_t count, int64_t columns) {
    return km_dense_rows(KM_F64, values, count, columns, columns * 8);
}

/* A sparse matrix's stored value, or the column of a dense row that is known not to be narrow. */
KM_INLINE double km_value(const km_rows *rows, const char *values, int64_t at) {
    return km_load(rows->type, values, at);
}

/* One value of dense rows, which are of this type. Loops over long rows use km_segment instead. */
KM_INLINE double km_cell(km_element type, const km_rows *rows, int64_t row, int64_t column) {
    const km_row own = km_row_at(type, rows, row);
    if (!km_is_narrow(type)) return km_load(type, own.values, column);
    float value = 0;
    km_widen(type, own.values + column * km_elements[type].size, 1, &value);
    return rows->scales ? (float)(value * own.scale) : value;
}

/* Loops outside the kernels read a dense row in segments of at most so many columns. */
enum { KM_SEGMENT = 512 };

/* Returns `count` values of a dense row from `column` on, in the type that it computes as: in
 * place, or converted into buffer [KM_SEGMENT] if they are narrow. */
KM_INLINE const char *km_segment(const km_rows *rows, int64_t row, int64_t column, int64_t count,
                                 float *buffer) {
    const km_row own = km_row_at(rows->type, rows, row);
    const char *values = own.values + column * km_elements[rows->type].size;
    if (!km_is_narrow(rows->type)) return values;
    KM_ASSERT(count <= KM_SEGMENT);
    rows->widen(rows->type, values, (int)count, own.scale, buffer);
    return (const char *)buffer;
}

/* The values stored per row, on average. */
KM_INLINE double km_row_length(const km_rows *rows) {
    if (!rows->starts) return (double)rows->columns;
    return (double)(rows->starts[rows->count] - rows->starts[0]) / (double)KM_MAX(rows->count, 1);
}

/* Rough cycles to read every row once, and the rows that make one task of such a pass. */
KM_INLINE double km_pass_cycles(const km_rows *rows) {
    return (double)rows->count * (8 + km_row_length(rows) * (rows->starts ? 4 : 0.4));
}
KM_INLINE int32_t km_task_rows(const km_rows *rows) {
    return (int32_t)KM_MIN(
        KM_BLOCK, km_round_up(1 + (int64_t)(0x1p17 / (1 + km_row_length(rows))), KM_PANEL));
}

/* The same, or fewer if each of many threads would not get several tasks. */
KM_INLINE int32_t km_shared_task_rows(const km_context *context, const km_rows *rows) {
    const int64_t share = km_round_up(1 + rows->count / (4 * context->threads), KM_PANEL);
    return (int32_t)KM_MIN(km_task_rows(rows), share);
}

/* One row as dense doubles. out [columns] */
void km_read_row(const km_rows *rows, int64_t row, double *out);

/* Dense rows only. out [2]: the largest magnitude, or NaN; the smallest that is not zero. */
void km_extent(km_context *context, const km_rows *rows, double *out);

/* out [count] = (x - origin) . direction, in a fixed order of operations. */
void km_project(km_context *context, const km_rows *rows, const double *origin,
                const double *direction, double *out);

/* The sum of the squares of values [count], in a fixed order of operations. */
double km_sum_of_squares(const double *values, int64_t count);

/* Scales values to unit length, in place and rounded to float32 if asked. Values that have unit
 * length to within that rounding are left alone, so scaling twice changes nothing.
 * Returns 0 if all are zero. */
int km_scale_to_unit(double *values, int64_t count, int round_to_float);

/* Every row at unit length. `out` is laid out as the rows' values, without gaps, in float64 or
 * float32; is_zero [count]. */
void km_unit_rows(km_context *context, const km_rows *rows, km_element out_type, void *out,
                  uint8_t *is_zero);

/* For narrow rows without scales: the row scales under which they read as km_unit_rows would write
 * them in float32. scales, is_zero [count]. */
void km_unit_scales(km_context *context, const km_rows *rows, double *scales, uint8_t *is_zero);

#endif
