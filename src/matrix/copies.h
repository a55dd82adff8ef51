/* Large copies, shared among the threads. A copy into fresh memory spends most of its time on page
 * faults, which would otherwise be the largest serial part of a fit. Arrays in Fortran order, data
 * frames, samples of rows and whole sets of centers come through here. */
#ifndef KM_COPIES_H
#define KM_COPIES_H

#include "matrix/matrix.h"

/* A matrix of any layout. Strides are in bytes, and may be zero or negative. The values need not be
 * aligned. */
typedef struct {
    const char *values;
    int64_t rows, columns, row_stride, column_stride;
    int64_t size; /* of a value: 1, 2, 4 or 8 bytes */
} km_strided;

/* Copies the rows of list [count], or without a list the first `count`, to out [count][columns].
 * Only rows with contiguous columns can be listed. */
void km_copy_rows(km_context *context, const km_strided *source, const int64_t *list, int64_t count,
                  char *out);

/* to [count] = from [count] */
void km_copy_doubles(km_context *context, const double *from, int64_t count, double *to);

/* km_allocate_zeros for a large array. Like any loop, it may not be called from a task. */
void *km_allocate_many_zeros(km_context *context, int64_t count, size_t size);

/* km_read_row for the rows of list [count]. out [count][columns] */
void km_read_rows(km_context *context, const km_rows *rows, const int64_t *list, int64_t count,
                  double *out);

#endif
