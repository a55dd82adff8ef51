/* Each query's nearest row outside its own group, with core distances if there are any.
 *
 * The length of an edge is then the mutual reachability distance of Campello, Moulavi and Sander
 * (2013): the greatest of the distance and the core distances of its ends. A search skips a node
 * whose rows are all in the query's group (March, Ram and Gray 2010), or whose least core distance
 * is too great. spanning_tree.h calls it in rounds. */
#ifndef KM_OUTSIDE_H
#define KM_OUTSIDE_H

#include "neighbors/search.h"

/* Rows are positions, and lengths are reduced. New queries have no group and no core distance. */
typedef struct {
    const km_search_index *index;
    const int32_t *groups; /* [rows] not negative, or NULL */
    const double *cores;   /* [rows], or NULL */
    const double *bounds;  /* [groups] edges this long or longer are not wanted; or NULL */

    /* [queries] the best edge that is known, or -1 at infinity. A search looks for a shorter one.
     */
    int32_t *nearest;
    double *lengths;
    /* [queries] or NULL: no shorter edge is unknown. A search raises this to what it has shown. */
    double *floors;

    /* For each node: the group of all its rows or else -1, and their least core distance. Owned. */
    int32_t *node_groups;
    double *node_cores;
} km_outside;

/* Summarizes the nodes. It must be called before a search, and again when the groups change. */
void km_outside_prepare(km_context *context, km_outside *outside);
void km_outside_search(km_context *context, km_outside *outside, km_queries queries);
void km_outside_free(km_outside *outside);

/* One whole search, in the caller's order and with true distances. groups and cores [rows] may be
 * NULL, and groups must be for new queries. rows, lengths [queries], out. */
void km_nearest_allowed(km_context *context, const km_search_index *index, km_queries queries,
                        const int32_t *groups, const double *cores, int32_t *rows, double *lengths);

#endif
