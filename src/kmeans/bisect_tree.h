/* The binary tree of bisecting k-means (Steinbach, Karypis and Kumar 2000): splitting a node's rows
 * between its children in a fit, and descending to the leaves in a prediction. */
#ifndef KM_BISECT_TREE_H
#define KM_BISECT_TREE_H

#include "matrix/distances.h"

/* The rows of one child, in their order. The arrays belong to the caller; all else is output. */
typedef struct {
    int32_t *members;
    double *sq_dists;         /* each one's squared distance from the child's point */
    double cost, max_sq_dist; /* their weighted sum, and the largest */
} km_child;

/* members [count]; sides [count], each 0 or 1; points [2][columns]; weights [rows] or NULL. */
void km_split_rows(km_context *context, const km_rows *rows, const double *weights,
                   const int32_t *members, const int32_t *sides, int64_t count,
                   const double *points, km_child children[2]);

/* leaves [rows], out: where each row ends if it goes from node 0 to the nearer child, the first of
 * equals. centers [nodes][columns]; children [nodes][2] are later nodes, or -1 at a leaf. */
void km_descend(km_context *context, const km_rows *rows, const double *centers,
                const int32_t *children, int64_t nodes, int32_t *leaves);

#endif
