/* Some listed rows between two centers, pass after pass, with the exact totals of one side. */
#ifndef KM_TWO_MEANS_H
#define KM_TWO_MEANS_H

#include "assign/plan.h"
#include "matrix/distances.h"
#include "kmeans/cluster_sums.h"

/* Starts as zeros apart from the first block of fields, which are all borrowed. */
typedef struct {
    const km_rows *rows;
    const km_accumulator_format *format;
    const double *weights;  /* [rows] or NULL */
    const int32_t *members; /* [count] */
    int64_t count;
    const double *anchor;             /* [columns]: any point; the members' mean serves best */
    const double *sq_dists;           /* [count] each member's squared distance from it */
    double mean_sq_dist, max_sq_dist; /* of those sq_dists; the first affects speed alone */
    int32_t *sides;                   /* [count], zeros at first; out: the nearer center */
    km_allowed allowed;               /* strategies, as in assign/plan.h */

    int64_t rows_read; /* out: the members that the last pass read */
    km_points points;
    double *vectors;     /* [3][columns, in whole panels]: origin, normal, the normal before */
    float *floats;       /* [2][likewise]: origin, normal */
    double unit, offset; /* the length that heights count in; from origin to anchor, in those */
    double plane_height,
        drift; /* of the plane: above the anchor, and in all since the bounds were reset */
    float *bounds, *scales; /* [count, in whole panels] */
    int64_t *records;       /* [threads][format's size]: they add up to the totals of side 1 */
    int threads;            /* the most that any pass has used */
} km_two_means;

/* Updates `sides`. centers [2][columns]; record [format's size], out: the totals of side 1.
 * Every call must have the same number of threads in its context. */
void km_two_means_step(km_context *context, km_two_means *state, const double *centers,
                       int64_t *record);
void km_two_means_free(km_two_means *state);

#endif
