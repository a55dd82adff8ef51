/* The update step of Lloyd's algorithm: exact per-cluster totals, and their means.
 *
 * Totals are fixed-point integers in several limbs (a superaccumulator), so they do not depend on
 * the order of the rows, and need updating only for the rows that change cluster. Every k-means
 * assigner and every mean by group uses them. */
#ifndef KM_CLUSTER_SUMS_H
#define KM_CLUSTER_SUMS_H

#include "matrix/matrix.h"

/* A cluster's record is `size` integers: the weighted sums [limbs][columns, padded to 8], the
 * limbs of its weight, and its number of rows of positive weight. Records of one format add. */
typedef struct {
    km_fixed_point values, weights;
    int64_t columns, weight_at, count_at, size;
} km_accumulator_format;

/* For up to `rows` terms. Each weight is a multiple of 2^weight_low and at most 1; each value
 * times its weight is a multiple of 2^low and below 2^high in magnitude. */
void km_accumulator_format_init(km_accumulator_format *format, int64_t rows, int64_t columns,
                                int low, int high, int weight_low);

/* Moves each row from cluster counted[row] (-1 for none) to labels[row], and updates `counted`.
 * weights [rows] or NULL; records [clusters][size], in and out. */
void km_totals_update(km_context *context, const km_accumulator_format *format, const km_rows *rows,
                      const double *weights, const int32_t *labels, int32_t *counted,
                      int64_t clusters, int64_t *records);

/* Moves rows of positive weight between whole records, on the calling thread. */
void km_totals_move(const km_kernels *kernels, const km_accumulator_format *format,
                    const km_rows *rows, const double *weights, const km_move *moves,
                    int32_t count);

/* The sum of the weights in a record, or its number of rows if they have no weights. */
double km_record_weight(const km_accumulator_format *format, const int64_t *record);

/* Returns the same, and sets mean [columns]. The record must have a row of positive weight. */
double km_record_mean(const km_kernels *kernels, const km_accumulator_format *format,
                      const int64_t *record, double *mean);

/* The arguments and results of km_totals_means. */
typedef struct {
    int round_to_float, unit_length;
    const double *previous; /* [clusters][columns]: kept where a cluster has no mean */
    double *centers;        /* [clusters][columns], out */
    double shift;           /* out: the sum of squared moves */
    int moved;              /* out: whether any center differs */
} km_means;

void km_totals_means(km_context *context, const km_accumulator_format *format,
                     const int64_t *records, int64_t clusters, km_means *means);

#endif
