/* Agglomerative clustering in which only clusters that share an edge of a graph may merge.
 *
 * Under that constraint Ward's linkage is not reducible, so the merges are made one at a time,
 * cheapest first, from a heap with a lower bound on each cluster's cheapest edge. A merge
 * takes time in the edges of its two clusters. kmcore/hierarchy/_connectivity.py uses it. */
#ifndef KM_GRAPH_LINKAGE_H
#define KM_GRAPH_LINKAGE_H

#include "methods/hierarchy/linkage.h"

/* A connected graph without loops or repeated edges. The merges overwrite all of its arrays. */
typedef struct {
    int64_t rows, edges, columns;
    int64_t *ends;   /* [edges][2] */
    double *costs;   /* [edges] the distances; for Ward's linkage, workspace */
    double *weights; /* [rows] */
    double *means;   /* [rows][columns] for Ward's linkage */
} km_linkage_graph;

/* Ward's cost is the rise in the sum of squares. Under the other linkages, two edges that come to
 * join the same clusters become one, with the greater cost or the weighted mean.
 * pairs [rows - 1][2], heights [rows - 1], out: a row from either side of each merge, its cost. */
void km_graph_linkage(km_context *context, km_linkage linkage, km_linkage_graph graph,
                      int64_t *pairs, double *heights);

#endif
