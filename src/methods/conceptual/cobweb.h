/* The concept tree of COBWEB (Fisher 1987): adding rows, sorting rows down it, and cutting it.
 * concept.h defines a concept and its score. Between calls the nodes are in breadth-first order, so
 * a node's children are consecutive. kmcore/conceptual/_concept_tree.py is the caller. */
#ifndef KM_COBWEB_H
#define KM_COBWEB_H

#include "methods/conceptual/concept.h"

/* Rows that share no values would all become children of the root, in quadratic time. */
enum { KM_MOST_CHILDREN = 64 };

typedef struct {
    km_concept_layout layout;
    int32_t count;
    int32_t *starts;  /* [count + 1]: node i has the children from starts[i] up to starts[i + 1] */
    double *concepts; /* [count][width] */
} km_concept_tree;

/* Adds the rows in their order. The tree's arrays must have room for `capacity` nodes. Once that
 * many are in use, a row joins the leaf that it reaches.
 *
 * places [capacity], out: the line of `concepts` that each node has, since those are not moved. */
void km_grow_concepts(km_context *context, km_concept_tree *tree, int32_t capacity,
                      const km_mixed_rows *rows, int32_t *places);

/* leaves [rows], out: where each row ends if it always takes the child whose score gains most. */
void km_find_concepts(km_context *context, const km_concept_tree *tree, const km_mixed_rows *rows,
                      int32_t *leaves);

/* Opens the nodes whose children gain most until there are `parts` subtrees, and then joins the
 * pair that loses least until `clusters` are left. Returns how many are, which is fewer if the tree
 * has too few leaves.
 *
 * out [parts + KM_MOST_CHILDREN][width]: the clusters' concepts come first. */
int32_t km_cut_concepts(km_context *context, const km_concept_tree *tree, int32_t parts,
                        int32_t clusters, double *out);

#endif
