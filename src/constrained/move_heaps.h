/* For each pair of clusters, the supplier that moves from one to the other at the least cost.
 *
 * A move's key is how much more a unit of its supplier costs afterward. The cheapest move of a pair
 * is that pair's arc in the residual network of shortest_paths.h. A pair keeps some of its moves in
 * a pairing heap, and has a floor: a lower bound on the keys of the rest. When the heap cannot
 * answer, the cluster's suppliers are scanned, so what is in the heaps affects speed alone. Among
 * equal keys the first supplier comes first. priced_assign.h loads the heaps. */
#ifndef KM_MOVE_HEAPS_H
#define KM_MOVE_HEAPS_H

#include "constrained/cluster_members.h"

typedef struct {
    double key;
    int32_t supplier, child, sibling;
} km_heap_move;

typedef struct {
    int32_t root, floor_supplier;
    int32_t batch; /* moves that the last scan listed */
    int32_t place; /* in the pool, while moves are loaded */
} km_pair_heap;

typedef struct {
    km_flow_problem *problem;
    km_pair_heap *pairs; /* [from][to] */
    double *least;       /* [from][to] at most the least key; infinite for no move */
    double *floors;      /* [from][to] with floor_supplier: precedes all moves outside the heap */
    km_heap_move *pool;
    int32_t used, capacity;
    int64_t scans;
    km_cluster_members members;
    km_keyed *scanned; /* [suppliers] */
    int32_t *targets;  /* [clusters + a panel] */
    double *sq_dists;  /* [clusters] */
} km_move_heaps;

/* `room` is for moves beyond those that a scan may need. */
void km_moves_new(km_context *context, km_move_heaps *moves, km_flow_problem *problem,
                  int64_t room);
void km_moves_free(km_move_heaps *moves);

/* Forgets all moves. Each pair then needs a floor, which no key outside the heap is below. */
void km_moves_clear(km_move_heaps *moves);
KM_INLINE void km_moves_set_floor(km_move_heaps *moves, int64_t pair, double floor) {
    moves->pairs[pair] = (km_pair_heap){KM_NONE, KM_NONE, 0, 0};
    moves->least[pair] = moves->floors[pair] = floor;
}

/* Loading, which keeps a pair's moves together in memory: expect each, reserve, and place each. */
KM_INLINE void km_moves_expect(km_move_heaps *moves, int64_t pair) { moves->pairs[pair].place++; }
void km_moves_reserve(km_move_heaps *moves);
void km_moves_place(km_move_heaps *moves, int64_t pair, double key, int32_t supplier);

/* Returns the supplier of a pair's cheapest move, or KM_NONE, and makes `least` exact. About
 * `wanted` suppliers may be asked for in turn. */
int32_t km_moves_cheapest(km_context *context, km_move_heaps *moves, int32_t from, int32_t to,
                          int64_t wanted);

/* Notes that some of a supplier has come to a cluster that held none of it. `low` has the lower
 * ends of its row's distance intervals. Only moves within the margins of priced_assign.h enter the
 * heaps. Returns how many `targets` it has listed, to which the least key may have fallen. */
int32_t km_moves_arrive(km_context *context, km_move_heaps *moves, int32_t supplier,
                        int32_t cluster, const float *low, const double *potentials,
                        const double *margins);

#endif
