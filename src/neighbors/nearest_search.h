/* The nearest row of a k-d tree (kd_tree.h) to each of some points, by the search of Friedman,
 * Bentley and Finkel (1977), from the point's own leaf upward.
 *
 * Distances are those of the reference formula. The distance to a box or a plane takes the same
 * operations on differences that are no larger. Rounding is monotone, so it exceeds the distance of
 * no row beyond, and the search is exact without any allowance for error. The "tree" strategy of
 * assign/ finds nearest centers with it. */
#ifndef KM_NEAREST_SEARCH_H
#define KM_NEAREST_SEARCH_H

#include "neighbors/kd_tree.h"

enum { KM_NEAREST_COLUMNS = KM_EXACT_LANES };

/* nearest [count], out: for each dense row of `points` from `first` on, the nearest of the tree's
 * rows; of equally near ones, the lowest. The tree is under KM_SQUARED, with boxes and at most
 * KM_NEAREST_COLUMNS columns. Returns the number of distances, to rows and to boxes. */
int64_t km_kd_tree_nearest(const km_kd_tree *tree, const km_rows *points, int64_t first,
                           int32_t count, int32_t *nearest);

#endif
