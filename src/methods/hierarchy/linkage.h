/* The nearest-neighbor searches and Lance-Williams updates of agglomerative clustering.
 * kmcore/hierarchy/ calls them in rounds: Boruvka's for single linkage, and those of reciprocal
 * nearest neighbors for the other linkages. One task does all the work for a row, in a fixed
 * order, so threads change nothing.
 *
 * Of equally near rows, a search takes the last before the query row, or else the first after
 * it. Equal rows thus name different neighbors, and pair off in a logarithmic number of rounds. */
#ifndef KM_LINKAGE_H
#define KM_LINKAGE_H

#include "matrix/pairwise.h"

typedef struct {
    const int64_t *rows; /* [count] the query rows, ascending */
    int64_t count;
    int64_t *nearest; /* out [count] */
    double *costs;    /* out [count] */
} km_nearest_queries;

/* Finds the cheapest row of another group. Rows i and j cost their distance over
 * scales[i] + scales[j]. groups, scales [rows]; there are two groups or more. */
void km_nearest_outside(km_context *context, const km_space *space, const int64_t *groups,
                        const double *scales, km_nearest_queries queries);

/* A condensed matrix: the lower triangle of the distances among clusters. Each cluster lives in the
 * slot of its last row. */
typedef struct {
    double *values;      /* slots i > j at i (i - 1) / 2 + j */
    const int64_t *live; /* [count] the slots in use, ascending */
    int64_t count;
} km_condensed;

/* values [rows (rows - 1) / 2]. With scales [rows], they are Ward's costs: each squared distance
 * over scales[i] + scales[j]. */
void km_condensed_fill(km_context *context, const km_space *space, const double *scales,
                       double *values);

/* Finds the nearest other live slot of each query, which must itself be live. */
void km_condensed_nearest(km_context *context, km_condensed matrix, km_nearest_queries queries);

/* The merges of one round. */
typedef struct {
    const int64_t *slots; /* [count] live ones that absorb another, ascending */
    int64_t count;
    const int64_t *partners; /* [slots] the earlier slot that each absorbs, or -1 */
    const double *shares;    /* [slots] the partner's part of the weight; NULL takes the maximum */

    /* For Ward's linkage, in place of the shares; otherwise NULL. */
    const double *weights; /* [slots] before these merges */
    const double *costs;   /* [slots] of each merge */
} km_merges;

/* Applies the Lance-Williams update. The partners have already left `matrix.live`. */
void km_condensed_merge(km_context *context, km_condensed matrix, km_merges merges);

#endif
