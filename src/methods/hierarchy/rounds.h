/* The rounds of agglomerative clustering by reciprocal nearest neighbors (Murtagh 1983).
 *
 * In each round, the pairs of clusters that are each other's nearest merge. Complete, average and
 * Ward's linkage are reducible: a union is never nearer to a third cluster than the nearer of its
 * parts. So such pairs may merge in any order, a cluster's neighbor holds until one of the two
 * merges, and its old cost is then a lower bound.
 *
 * This file decides who searches and who merges, and the caller knows the costs: linkage.c from a
 * matrix, and kmcore/hierarchy/_ward.py from means. While km_rounds_begin gives another round, the
 * caller answers `queries`, calls km_rounds_pair, and applies `merges`. Each cluster lives in the
 * slot of its last row. */
#ifndef KM_ROUNDS_H
#define KM_ROUNDS_H

#include "core/context.h"
#include "core/select.h"

typedef struct {
    int64_t *rows; /* [count] the query rows, ascending */
    int64_t count;
    int64_t *nearest; /* out [count] */
    double *costs;    /* out [count] */
} km_nearest_queries;

/* The merges of one round. */
typedef struct {
    int64_t *slots; /* [count] live ones that absorb another, ascending */
    int64_t count;
    int64_t *partners; /* [rows] the earlier slot that each absorbs, or -1 */
    double *shares;    /* [rows] the partner's part of the weight */
    double *costs;     /* [rows] of each merge */
} km_merges;

typedef struct {
    int64_t rows, n_live;
    int64_t *live;   /* [n_live] the slots in use, ascending */
    double *weights; /* [rows] before this round's merges; borrowed */
    km_nearest_queries queries;
    km_merges merges;

    int64_t *pairs;  /* out [rows - 1][2] the slots of every merge, in turn; borrowed */
    double *heights; /* out [rows - 1] their costs, but none below a child's; borrowed */

    int64_t budget; /* the most queries of the next round */
    struct km_slot *slots;
    km_keyed *stale;
} km_rounds;

/* The rounds must be freed even if this fails. */
km_rounds km_rounds_new(km_context *context, int64_t rows, double *weights, int64_t *pairs,
                        double *heights);
void km_rounds_free(km_rounds *rounds);

/* Lists the queries, which may be none. Returns 0 instead if one cluster is left. */
int km_rounds_begin(km_rounds *rounds);

/* Lists the merges, which may be none, and takes the partners out of `live`. */
void km_rounds_pair(km_rounds *rounds);

#endif
