/* A k-d tree (Bentley 1975) over the rows of a space. search.h and nearest_search.h search it.
 *
 * A node is split at the mean of its widest column. Unlike the median, the mean never divides the
 * copies of a row, and soon parts a few far rows from a tight clump, so that boxes stay small. Rows
 * for which boxes bound nothing, such as sparse ones, keep their order and are halved.
 *
 * A row's "position" is its index in the tree's order, which depends on the rows alone. */
#ifndef KM_KD_TREE_H
#define KM_KD_TREE_H

#include "matrix/pairwise.h"

enum {
    KM_SMALL_LEAF = KM_ROW_RUN, /* the most rows of a leaf, if they are short and have boxes */
    KM_MANY_COLUMNS = 48,       /* from here on boxes seldom help, and so are few */
    KM_MOST_LEVELS = 144
};

/* In `column`, no row of the first child is above `split`, and none of the second below. */
typedef struct {
    double split;
    int32_t column;
    int32_t first, end; /* the positions under the node */
    int32_t child;      /* the first of two consecutive ones, or 0 in a leaf */
    int32_t parent;
} km_node;

/* Node 0 is the root, and children come after their parents. */
typedef struct {
    km_space space;   /* borrowed, with Euclidean and haversine rows under KM_SQUARED */
    km_metric metric; /* the caller's */
    int is_in_order;  /* whether a row of `space` is a position; if not, it is the caller's row */
    int32_t count, n_nodes;
    int32_t *order; /* [count] the caller's row at each position */
    km_node *nodes; /* [n_nodes] */
    double *boxes;  /* [n_nodes][2][columns] least and greatest values, or NULL */
    double *values; /* the rows in the tree's order, if they are copied */
    uint8_t *is_zero;
} km_kd_tree;

KM_INLINE const double *km_node_box(const km_kd_tree *tree, int32_t node) {
    return tree->boxes + 2 * tree->space.rows.columns * node;
}

/* The row of the tree's space at a position. */
KM_INLINE int32_t km_row_at_position(const km_kd_tree *tree, int32_t position) {
    return tree->is_in_order ? position : tree->order[position];
}

KM_INLINE int km_sums_squares(km_metric metric) {
    return metric == KM_SQUARED || metric == KM_COSINE;
}

/* The space of a matrix of distances, dense or sparse. Unlike that of km_space_new, it owns nothing
 * and cannot fill tiles: it serves only to build a tree, and as queries. */
KM_INLINE km_space km_kd_tree_precomputed(km_rows rows) {
    return (km_space){.rows = rows, .metric = KM_GIVEN};
}

/* Sets every field of `tree`, which borrows from `space` and must be freed even after a failure.
 * The space has at most INT32_MAX rows. Under KM_GIVEN the tree's rows are the matrix's columns.
 *
 * Rows with boxes are copied in the tree's order, unless they are long and the metric sums squares:
 * the search reads those from a quantized copy instead. */
void km_kd_tree_build(km_context *context, km_kd_tree *tree, const km_space *space);
void km_kd_tree_free(km_kd_tree *tree);

#endif
