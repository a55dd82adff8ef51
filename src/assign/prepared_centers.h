/* Centers that are packed once and searched many times, as a flat index holds its vectors.
 *
 * The centering and scaling come from the centers, so they suit any rows. A search (top_k.h) only
 * reads them, and so any number of threads may search at once. A fitted model keeps its centers
 * in this form between queries. */
#ifndef KM_PREPARED_CENTERS_H
#define KM_PREPARED_CENTERS_H

#include "matrix/packed_centers.h"
#include "assign/plan.h"

typedef struct {
    km_rows values;    /* the centers in float32 or float64, without gaps; borrowed */
    km_points points;  /* for sparse rows */
    double *widened;   /* NULL, or the values of `points` */
    km_data like;      /* the type of the rows, without their values, and the scaling */
    km_centers packed; /* in one group; empty if every center goes to the reference formula */
    int is_forced;     /* whether a search must use what is packed, at any cost */
} km_prepared;

/* Prepares centers for about `n_rows` rows in all, which are dense or sparse as `rows` are and
 * compute in the same type. The result must be freed even after a failure. */
km_prepared km_prepare(km_context *context, const km_rows *centers, const km_rows *rows,
                       int64_t n_rows, km_allowed allowed);
void km_prepared_free(km_prepared *prepared);

/* Whether two arrays hold the same bytes, which tells whether centers have been edited. */
int km_same_bytes(km_context *context, const char *one, const char *other, int64_t size);

#endif
