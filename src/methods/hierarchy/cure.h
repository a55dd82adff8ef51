/* The merges of CURE (Guha, Rastogi and Shim 1998), for kmcore/hierarchy/_cure.py.
 *
 * A cluster keeps a few scattered rows. Moved toward its mean, they are its representatives, and
 * the two clusters with the nearest representatives merge. As the paper advises for speed, the
 * scattered rows of a union are chosen from those of its two parts.
 *
 * A union may be nearer to a third cluster than both parts were, so the rounds of rounds.h do not
 * apply. As in Muellner's (2011) generic algorithm, each cluster keeps a lower bound on its
 * distance to every older one, and searches again only when that bound is the least of all. */
#ifndef KM_CURE_H
#define KM_CURE_H

#include "matrix/matrix.h"

/* A cluster has the number of its first row. All arrays are the caller's, with an item for each
 * row, and all but `points` change. */
typedef struct {
    int32_t rows;
    int64_t columns;
    int32_t max_scattered;
    double shrink;
    const double *points; /* [rows][columns] */
    double *means;        /* [rows][columns] */
    int32_t *sizes;
    int32_t *parents; /* the cluster that absorbed this one, or itself */
    int32_t *heads;   /* a cluster's first scattered row, or -1 if it was absorbed or dropped */
    int32_t *links;   /* the next scattered row of the same cluster, or -1 */
} km_cure;

/* Merges until at most `n_left` clusters are left, which is at least one. */
void km_cure_merge(km_context *context, const km_cure *cure, int32_t n_left);

#endif
