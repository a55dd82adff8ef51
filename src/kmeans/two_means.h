/* Exact 2-means on a listed subset of the rows: the assignment step, and the exact totals of one
 * side. It prunes with one lower bound a row, as Hamerly (2010) does, but on the distance to the
 * hyperplane between the two centers. Bisecting k-means splits each cluster with it. */
#ifndef KM_TWO_MEANS_H
#define KM_TWO_MEANS_H

#include "assign/plan.h"
#include "matrix/distances.h"
#include "kmeans/cluster_sums.h"

/* The pointers in the first group of fields are borrowed. */
typedef struct {
    const km_rows *rows;
    const km_accumulator_format *format;
    const double *weights;  /* [rows] or NULL */
    const int32_t *members; /* [count] */
    int64_t count;
    const double *anchor;             /* [columns]: any point; the members' mean serves best */
    const double *sq_dists;           /* [count] each member's squared distance from it */
    double mean_sq_dist, max_sq_dist; /* of those; the first affects speed alone */
    int32_t *sides;                   /* [count], out: the nearer center */
    km_allowed allowed;               /* strategies, as in assign/plan.h */

    int64_t rows_read; /* out: the members that the last pass read */
    km_points points;
    double *vectors;        /* [3][columns, in whole panels]: origin, and the last two normals */
    int turn;               /* which of those is the later */
    float *floats;          /* [2][likewise]: origin, normal */
    double unit, offset;    /* the length that heights count in; from origin to anchor, in those */
    double plane_height;    /* above the anchor */
    double drift;           /* of the plane, since the bounds were reset */
    float *bounds, *scales; /* [count, in whole panels] */
    int64_t *records;       /* [parts][format's size]: they add up to the totals of side 1 */
    int parts;      /* one for each thread, or fewer if the records would outweigh the rows */
    int used_parts; /* the most that any pass has used */
} km_two_means;

/* The arguments are the fields of the same names. This puts every member on side 0. */
km_two_means km_two_means_new(const km_rows *rows, const km_accumulator_format *format,
                              const double *weights, const int32_t *members, int64_t count,
                              const double *anchor, const double *sq_dists, double mean_sq_dist,
                              double max_sq_dist, int32_t *sides, km_allowed allowed);

/* Updates `sides`. centers [2][columns]; whole [format's size], the totals of all members; records
 * [2][format's size], out: those of each side. Every call must have the same number of threads in
 * its context. */
void km_two_means_step(km_context *context, km_two_means *state, const double *centers,
                       const int64_t *whole, int64_t *records);
void km_two_means_free(km_two_means *state);

#endif
