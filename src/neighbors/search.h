/* The one exact search for rows near rows. Batches of queries traverse a k-d tree together, each
 * with a radius that it may shrink, and a visitor is told of the rows within it. Nothing is stored,
 * so memory does not depend on the radius. k_nearest.h, within.h, outside.h and DBSCAN are
 * visitors.
 *
 * Boxes and filters only prune: the formulas of matrix/pairwise.h alone decide that a row is near.
 * Each query meets the rows in an order that depends on neither threads nor the instruction set,
 * and so ties fall the same way everywhere. docs/internals/neighbors.md has the design. */
#ifndef KM_NEIGHBOR_SEARCH_H
#define KM_NEIGHBOR_SEARCH_H

#include <math.h>

#include "kernels/exact/metric_formulas.h"
#include "kernels/bits.h"
#include "neighbors/overlap_search.h"
#include "neighbors/pair_filter.h"

typedef struct {
    km_kd_tree tree;
    km_data quantized;  /* if the tree has no copy of dense rows; see pair_filter.h */
    km_keyed *by_total; /* or NULL; see overlap_search.h */
} km_search_index;

/* As km_kd_tree_build. Every search must use the kernels that built the index. */
void km_search_index_build(km_context *context, km_search_index *index, const km_space *space);
void km_search_index_free(km_search_index *index);

/* Whether the index serves a query about as slowly whatever its radius. */
KM_INLINE int km_seldom_prunes(const km_search_index *index) {
    return !index->tree.boxes || index->tree.space.rows.columns >= KM_MANY_COLUMNS;
}

/* Searches compare "reduced" distances: squared ones where that saves roots or arcsines, else the
 * true ones. */
KM_INLINE double km_true_distance(const km_kd_tree *tree, double reduced_dist) {
    if (tree->metric == KM_EUCLIDEAN) return sqrt(reduced_dist);
    const int is_angle = tree->metric == KM_HAVERSINE && reduced_dist < INFINITY;
    return is_angle ? km_angle_of(reduced_dist) : reduced_dist;
}

/* The greatest reduced distance whose true one is at most `radius`. */
double km_reduced_radius(const km_kd_tree *tree, double radius);

/* A reduced distance whose true one is `distance`, if there is one. */
KM_INLINE double km_reduced_distance(const km_kd_tree *tree, double distance) {
    return tree->metric == KM_EUCLIDEAN ? distance * distance : km_reduced_radius(tree, distance);
}

/* A query is a row of `space`, which has the metric, columns and form of the index's. Without a
 * space it is a position of the index itself, and does not meet its own row. */
typedef struct {
    const km_space *space;
    const int32_t *list; /* ascending positions, or NULL for all queries; NULL with a space */
    int32_t count;
    int looks_back; /* whether a position meets only earlier ones, and so each pair meets once */
} km_queries;

KM_INLINE km_queries km_all_queries(const km_search_index *index, const km_space *space) {
    return (km_queries){space, NULL, space ? (int32_t)space->rows.count : index->tree.count, 0};
}

/* The caller's number for a query. */
KM_INLINE int32_t km_query_row(const km_search_index *index, const km_queries *queries,
                               int32_t query) {
    return queries->space ? query : index->tree.order[query];
}

typedef struct {
    void *job;
    int thread, count;
    int32_t queries[KM_BATCH];
    km_lanes lanes;  /* with reduced radii; a visitor lowers them by the functions below */
    uint64_t active; /* the lanes that have not ended */

    /* The run of rows that is being visited. */
    int32_t first, node; /* its first position, and its leaf or else the root */
    int is_verified;     /* if so, the hits were within the radii when the run began */
    const double *distances[KM_OCTETS]; /* then as km_run_distances */
} km_batch;

KM_INLINE void km_end_lane(km_batch *batch, int lane) {
    batch->lanes.radii[lane] = -1, batch->active &= ~km_bit(lane);
}

/* Lets a lane find only rows that are nearer than this. Ties would change nothing, and among copies
 * of one row they would make the search quadratic. The product is the next double down. */
KM_INLINE void km_seek_below(km_batch *batch, int lane, double reduced_dist) {
    if (reduced_dist > 0) {
        batch->lanes.radii[lane] = reduced_dist * (1 - 0x1p-53);
    } else {
        km_end_lane(batch, lane);
    }
}

double km_verify(km_batch *batch, int lane, int32_t position);

/* The reduced distance to row `hit` of the run. It may be costly, so other tests should go first.
 */
KM_INLINE double km_hit_distance(km_batch *batch, int lane, int hit) {
    if (batch->is_verified) return batch->distances[lane / 8][8 * hit + lane % 8];
    return km_verify(batch, lane, batch->first + hit);
}

KM_INLINE int km_is_within(km_batch *batch, int lane, int hit) {
    return km_hit_distance(batch, lane, hit) <= batch->lanes.radii[lane];
}

/* Some of the lanes that have every row of a node within their radius. */
uint64_t km_lanes_covering(km_batch *batch, int32_t node, uint64_t lanes);

/* The callbacks of a search. Any may be NULL, but one of `visit` and `visit_octet` is not. Only the
 * tree's traversal calls `enter` and `leave`, and some sparse queries do without it. */
typedef struct {
    void (*begin)(km_batch *batch);
    /* Returns those of the lanes that must search under this node. */
    uint64_t (*enter)(km_batch *batch, int32_t node, uint64_t lanes);
    /* `hits` includes every row of the run that is within the lane's radius. */
    void (*visit)(km_batch *batch, int lane, uint32_t hits);
    /* For the index of km_has_short_rows: all the distances from a run of `count` rows to an octet
     * of which some lane has a hit. A query is at infinity from its own row. */
    void (*visit_octet)(km_batch *batch, int octet, int count);
    void (*leave)(km_batch *batch, int32_t node);
    void (*finish)(km_batch *batch);
} km_visitor;

KM_INLINE int km_has_short_rows(const km_search_index *index) {
    return index->tree.boxes && index->tree.space.rows.columns <= KM_SHORT_ROW;
}

/* Searches from each query, starting with a reduced radius. */
void km_search_neighbors(km_context *context, const km_search_index *index, km_queries queries,
                         double radius, const km_visitor *visitor, void *job);

#endif
