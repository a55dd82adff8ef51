/* Insertion into BIRCH's tree of clustering features (Zhang, Ramakrishnan and Livny 1996).
 *
 * An entry of a leaf is a subcluster: its weight, its mean, and its sum of squared deviations from
 * that mean. Unlike BIRCH's raw sums of squares, these do not cancel far from the origin (BETULA,
 * Lang and Schubert 2020). An entry of another node has the weight and mean of one child.
 *
 * The arrays belong to kmcore/hierarchy/_cf_tree.py, which enlarges them and rebuilds the tree. */
#ifndef KM_CF_TREE_H
#define KM_CF_TREE_H

#include "matrix/matrix.h"

/* Node 0 is the root, so a child of 0 marks the entry of a leaf. */
typedef struct {
    int64_t columns;
    int32_t branching; /* the most entries of a node */
    int32_t slots;     /* a multiple of 8 above that, since a node overflows before it splits */
    int32_t n_nodes, max_nodes;
    int64_t n_subclusters, max_subclusters;
    /* A row joins a subcluster if either limit holds. It tries the nearest one, or if `max_rise` is
     * positive, the one in its leaf whose sum of squares rises least. */
    double max_sq_radius, max_rise;
    double *means;      /* [max_nodes] panels (panels.h) of `slots` points */
    double *weights;    /* [max_nodes][slots] */
    double *deviations; /* [max_nodes][slots] */
    int32_t *children;  /* [max_nodes][slots] */
    int32_t *counts;    /* [max_nodes] */
} km_cf_tree;

/* Inserts the rows from `first` on, in order. Returns the first for which the tree has no room, or
 * the number of rows. weights and deviations [rows] may be NULL, for ones and zeros. */
int64_t km_cf_insert(km_context *context, km_cf_tree *tree, const km_rows *rows, int64_t first,
                     const double *weights, const double *deviations);

/* Returns the number of subclusters. Unless `means` is NULL, copies them out, node by node: means
 * [subclusters][columns], weights and deviations [subclusters]. */
int64_t km_cf_leaves(const km_cf_tree *tree, double *means, double *weights, double *deviations);

#endif
