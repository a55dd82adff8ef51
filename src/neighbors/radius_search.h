/* Finds the rows within reach of eight rows at a time, and stores none of them.
 *
 * Dense rows are copied in the order of a k-d tree, whose boxes rule out most leaves where the
 * columns are few or the rows lie in clumps. Sparse rows keep their order, under a tree without
 * boxes. Either way a leaf is one tile, so only the formulas of matrix/pairwise.h put a row within
 * reach. Given distances, dense or sparse, are read from the searching row's own row of the matrix.
 *
 * Rows are named by their places in the tree's order, which depends on the rows alone.
 */
#ifndef KM_RADIUS_SEARCH_H
#define KM_RADIUS_SEARCH_H

#include "matrix/pairwise.h"

typedef struct {
    int32_t first, end;
} km_span;

/* Node 1 is the root, node i has the children 2i and 2i + 1, and nodes from `leaves` on have none.
 */
typedef struct {
    km_space space; /* in the tree's order; dense Euclidean rows are under KM_SQUARED */
    int32_t count, leaves;
    int32_t *order; /* [count] the row at each place */
    km_span *spans; /* [2 * leaves] the places under each node */
    double *boxes;  /* [2 * leaves][2][columns] least and greatest values, or NULL */
    double *values; /* the copy of dense rows, or NULL */
    uint8_t *is_zero;
} km_index;

/* `index` starts as zeros, borrows from `space`, and must be freed even after a failure. The space
 * has at most INT32_MAX rows. Under KM_GIVEN it is square, and need not be prepared. */
void km_index_build(km_context *context, km_index *index, const km_space *space);
void km_index_free(km_index *index);

/* Searches measure in squares where that saves roots. A measure is within the reach of `radius`
 * exactly if its distance is at most `radius`. */
double km_reach_of(const km_index *index, double radius);
double km_distance_of(const km_index *index, double measure);

/* Up to eight rows, one in each lane, that search together. */
typedef struct {
    void *job;
    int thread, count;
    int32_t places[KM_TILE_POINTS];
    double reach[KM_TILE_POINTS]; /* a visitor may lower it; below zero, the lane is done */
} km_party;

/* What a search does on its way. All but `meet` may be NULL. Given distances have no nodes. */
typedef struct {
    void (*start)(km_party *party);
    /* Returns those of the lanes, one bit each, that have business under this node. */
    unsigned (*enter)(km_party *party, int32_t node, unsigned lanes);
    /* Called once for each other row within reach. */
    void (*meet)(km_party *party, int lane, int32_t place, double measure);
    void (*leave)(km_party *party, int32_t node);
    void (*finish)(km_party *party);
} km_visitor;

/* Searches from `count` ascending places, or without a list from the first `count`. */
void km_search(km_context *context, const km_index *index, const int32_t *list, int32_t count,
               double reach, const km_visitor *visitor, void *job);

/* out [rows], in the caller's order: the distance to the nearest other row of this rank, from 1 on,
 * or infinity if there are not so many. */
void km_ranked_distances(km_context *context, const km_index *index, int32_t rank, double *out);

#endif
