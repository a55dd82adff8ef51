/* For each pair of clusters, the item that moves from one to the other at the least cost.
 *
 * An arc's key is what a unit of its item costs more after the move. A pair lists some of its arcs
 * in a heap, and has a floor under the rest; when the heap cannot answer, the cluster's items are
 * scanned. So what is listed affects speed alone. Among equal keys the first item comes first. */
#ifndef KM_MOVE_HEAPS_H
#define KM_MOVE_HEAPS_H

#include "constrained/cluster_members.h"

typedef struct {
    double key;
    int32_t item, child, sibling;
} km_arc;

typedef struct {
    int32_t root, floor_item;
    int32_t batch; /* arcs that the last scan listed */
    int32_t place; /* in the pool, while arcs are loaded */
} km_pair;

/* Starts as zeros. */
typedef struct {
    km_items *items;
    km_pair *pairs; /* [from][to] */
    double *least;  /* [from][to] at most the least key; infinite for no arc */
    double *floors; /* [from][to] with floor_item: no arc outside the heap comes before this */
    km_arc *pool;
    int32_t used, capacity;
    int64_t scans;
    km_roster roster;
    km_keyed *scanned; /* [items] */
    int32_t *targets;  /* [clusters] */
    double *squares;   /* [clusters] */
} km_arcs;

/* `room` is for arcs beyond those that a scan may need. */
void km_arcs_new(km_context *context, km_arcs *arcs, km_items *items, int64_t room);
void km_arcs_free(km_arcs *arcs);

/* Forgets all arcs. Each pair then needs a floor, which no key outside the heap is below. */
void km_arcs_clear(km_arcs *arcs);
KM_INLINE void km_arcs_set_floor(km_arcs *arcs, int64_t pair, double floor) {
    arcs->pairs[pair] = (km_pair){KM_NONE, KM_NONE, 0, 0};
    arcs->least[pair] = arcs->floors[pair] = floor;
}

/* Loading, which keeps a pair's arcs together in memory: expect each, reserve, and place each. */
KM_INLINE void km_arcs_expect(km_arcs *arcs, int64_t pair) { arcs->pairs[pair].place++; }
void km_arcs_reserve(km_arcs *arcs);
void km_arcs_place(km_arcs *arcs, int64_t pair, double key, int32_t item);

/* Returns the first item of a pair, or KM_NONE, and makes `least` exact. About `wanted` items may
 * be asked for in turn. */
int32_t km_arcs_first(km_context *context, km_arcs *arcs, int32_t from, int32_t to, int64_t wanted);

/* Notes that some of an item has come to a cluster that held none of it. `low` is from a reading
 * of its row. Only arcs within the margins of priced_assign.h enter the heaps. Returns how many
 * `targets` it has listed, to which the least key may have fallen. */
int32_t km_arcs_arrive(km_context *context, km_arcs *arcs, int32_t item, int32_t cluster,
                       const float *low, const double *prices, const double *margins);

#endif
