/* A k-d tree (Bentley 1975) over the rows of a space. radius_search.h and nearest_search.h
 * search it.
 *
 * Dense rows are copied in the tree's order, and each node has a bounding box. The boxes rule out
 * most leaves where the columns are few or the rows lie in tight groups. Sparse rows keep their
 * order, under a tree without boxes. Either way a leaf is one tile of matrix/pairwise.h.
 * Precomputed distances (KM_GIVEN) are a single leaf.
 *
 * A row's "position" is its index in the tree's order, which depends on the rows alone. */
#ifndef KM_KD_TREE_H
#define KM_KD_TREE_H

#include "matrix/pairwise.h"

typedef struct {
    int32_t first, end;
} km_span;

/* In this column, no row of the first child is above the value, and none of the second below. */
typedef struct {
    double value;
    int64_t column;
} km_split;

/* The most rows of a leaf, if they are dense and short. Small leaves have tight boxes. */
enum { KM_SMALL_LEAF = 32 };

/* Node 1 is the root, and node i has the children 2i and 2i + 1 if it is below `leaves`. */
typedef struct {
    km_space space; /* in the tree's order; dense Euclidean rows are under KM_SQUARED */
    int32_t count, leaves;
    int32_t *order;   /* [count] the row at each position */
    km_span *spans;   /* [2 * leaves] the positions under each node */
    double *boxes;    /* [2 * leaves][2][columns] least and greatest values, or NULL */
    km_split *splits; /* [leaves] for each node that has children, if there are boxes */
    double *values;   /* the copy of dense rows, or NULL */
    uint8_t *is_zero;
} km_kd_tree;

/* The space of a square matrix of distances, dense or sparse. Unlike that of km_space_new,
 * it owns nothing and cannot fill tiles: it serves only to build a tree. */
KM_INLINE km_space km_kd_tree_precomputed(km_rows rows) {
    return (km_space){.rows = rows, .metric = KM_GIVEN};
}

/* Sets every field of `tree`, which borrows from `space` and must be freed even after a failure.
 * The space has at most INT32_MAX rows. Under KM_GIVEN it is square. */
void km_kd_tree_build(km_context *context, km_kd_tree *tree, const km_space *space);
void km_kd_tree_free(km_kd_tree *tree);

#endif
