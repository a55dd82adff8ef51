/* The steps of HDBSCAN (Campello, Moulavi and Sander 2013) that follow the minimum spanning tree,
 * for kmcore/density/: the condensed tree, and the selection of clusters from it. Both take about
 * linear time, on one thread.
 *
 * At a level d, the edges no longer than d connect the rows into components. A node of the
 * condensed tree follows one component of at least `min_size` rows as d falls, until it splits into
 * several such components or has none left. Edges of equal length are removed together, as in the
 * paper, so the tree does not depend on the order of the rows or on the choice of spanning tree. */
#ifndef KM_CONDENSED_TREE_H
#define KM_CONDENSED_TREE_H

#include "core/context.h"

/* The nodes. Children come before their parents, so the root is the last. */
typedef struct {
    int32_t count;
    int32_t *parents; /* -1 for the root */
    int32_t *sizes;   /* the rows at birth */
    double *births;   /* the level at which the parent splits; infinite for the root */
    /* The least level above zero at which a row leaves the node, or the birth if there is none.
     * Duplicates leave at zero, beside which no other row would count as dense. */
    double *deaths;
    double *stabilities; /* the sum over its rows of 1 / (level of leaving) - 1 / birth */
} km_condensed_tree;

/* Leaves are disjoint and have `min_size` rows, and every other node has two children or more. */
KM_INLINE int64_t km_most_nodes(int64_t rows, int64_t min_size) {
    return 2 * (rows / min_size) + 1;
}

/* pairs [rows - 1][2], lengths [rows - 1]: a spanning tree of two rows or more, in ascending order.
 * `min_size` is at least 2. The arrays of `tree` have room for km_most_nodes.
 * homes, levels [rows], out: the last node that holds each row, and the level where it leaves. */
void km_condense_tree(km_context *context, int64_t rows, const int64_t *pairs,
                      const double *lengths, int64_t min_size, km_condensed_tree *tree,
                      int32_t *homes, double *levels);

typedef struct {
    int takes_leaves; /* or else the nodes of most stability in total: the excess of mass */
    int allows_root;
    int64_t max_size; /* for the excess of mass */
    double epsilon;   /* splits below this level are undone (Malzer and Baum 2020) */
} km_selection;

/* owners [nodes], out: the selected node that each node is or descends from, or -1. */
void km_select_clusters(km_context *context, const km_condensed_tree *tree, km_selection selection,
                        int32_t *owners);

/* out [nodes]: the least death of each node and its descendants. */
void km_least_deaths(const km_condensed_tree *tree, double *out);

#endif
