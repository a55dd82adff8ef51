/* Fixed-radius neighbor search in a k-d tree, from eight query rows at a time. It calls a visitor
 * for each neighbor and stores none, so memory does not depend on the radius. DBSCAN and the
 * k-distance plot use it.
 *
 * Boxes only prune: the formulas of matrix/pairwise.h alone decide that a row is a neighbor.
 * Precomputed distances, dense or sparse, are read from the query's own row of the matrix. */
#ifndef KM_RADIUS_SEARCH_H
#define KM_RADIUS_SEARCH_H

#include "neighbors/kd_tree.h"

/* Searches compare "reduced" distances: squared ones where that saves roots, else the true ones. A
 * reduced distance is within the reduced radius exactly if the true one is at most `radius`. */
double km_reduced_radius(const km_kd_tree *tree, double radius);
double km_true_distance(const km_kd_tree *tree, double reduced_dist);

/* Up to eight query rows, one in each lane, that traverse the tree together. */
typedef struct {
    void *job;
    int thread, count;
    int32_t positions[KM_TILE_POINTS];
    double radius[KM_TILE_POINTS]; /* reduced; a visitor may lower it, below zero to end the lane */
} km_query_batch;

/* The callbacks of a search. All but `visit` may be NULL. Precomputed distances have no nodes. */
typedef struct {
    void (*begin)(km_query_batch *batch);
    /* Returns those of the lanes, one bit each, that must search under this node. */
    unsigned (*enter)(km_query_batch *batch, int32_t node, unsigned lanes);
    /* Called once for each other row within the lane's radius. */
    void (*visit)(km_query_batch *batch, int lane, int32_t position, double reduced_dist);
    void (*leave)(km_query_batch *batch, int32_t node);
    void (*finish)(km_query_batch *batch);
} km_visitor;

/* Searches within a reduced radius of `count` ascending positions, or without a list of the first
 * `count`. */
void km_radius_search(km_context *context, const km_kd_tree *tree, const int32_t *list,
                      int32_t count, double radius, const km_visitor *visitor, void *job);

/* out [rows], in the caller's order: the distance to the nearest other row of this rank, from 1 on,
 * or infinity if there are not so many. */
void km_kth_neighbor_distances(km_context *context, const km_kd_tree *tree, int32_t rank,
                               double *out);

#endif
