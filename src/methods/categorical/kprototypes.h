/* The assignment and update steps of k-modes and k-prototypes (Huang 1998), over a table of
 * category codes and numbers. kmcore/_lloyd/_prototypes.py alternates them.
 *
 * The distance from a row to a prototype is gamma times the number of codes that differ, plus
 * the squared differences of the numbers, each times its column's factor before it is squared,
 * added in the order of the columns. NaN adds nothing. */
#ifndef KM_KPROTOTYPES_H
#define KM_KPROTOTYPES_H

#include "core/context.h"

/* The table owns the two packed copies. The other arrays are the caller's, and must outlive it. */
typedef struct {
    int64_t rows, n_codes, n_numbers;
    const int32_t *codes;  /* [rows][n_codes]: below the column's size; -1 missing, -2 unseen */
    const double *numbers; /* [rows][n_numbers] */
    const int64_t *sizes;  /* [n_codes]: how many categories each column has */
    const double *factors; /* [n_numbers] */
    double gamma;
    double margin; /* at most 1: a later prototype wins below this share of the least distance */
    uint8_t *packed_codes;  /* [blocks][n_codes][rows of a block]: the low byte of each code */
    double *packed_numbers; /* [blocks][n_numbers][rows of a block] */
} km_mixed_table;

typedef struct {
    int64_t count;
    int32_t *codes;  /* [count][n_codes] */
    double *numbers; /* [count][n_numbers] */
} km_prototypes;

/* Returns a table with its rows packed. km_mixed_free frees it, even after a failure. */
km_mixed_table km_mixed_new(km_context *context, int64_t rows, int64_t n_codes, int64_t n_numbers,
                            const int32_t *codes, const double *numbers, const int64_t *sizes,
                            const double *factors, double gamma, double margin);
void km_mixed_free(km_mixed_table *table);

/* Out, each [rows]: the nearest prototype, the lowest of equals, and the distance to it. */
void km_mixed_assign(km_context *context, const km_mixed_table *table,
                     const km_prototypes *prototypes, int32_t *labels, double *distances);

/* Moves prototypes to the modes and means of their rows, where `is_stale` [count] is set. Of equal
 * modes the lowest wins, and missing comes last. A mean of no numbers stays as it was.
 * `weights` [rows] are positive. No code may be unseen. */
void km_mixed_update(km_context *context, const km_mixed_table *table, const int32_t *labels,
                     const double *weights, const uint8_t *is_stale, km_prototypes *prototypes);

#endif
