/* A set similarity join by prefix filtering (Chaudhuri, Ganti and Kaushik 2006): it finds the
 * pairs of sets whose Jaccard similarity is at least theta. ROCK calls them neighbors, and uses
 * this from kmcore/categorical/_rock/_links.py.
 *
 * Items are numbered from the commonest to the rarest. A set of s items shares at least t =
 * ceil(theta s) with any neighbor, so the rarest of those that they share is among its rarest s
 * - t + 1, its tail. That holds for both, so only sets whose tails meet need a comparison. */
#ifndef KM_JACCARD_JOIN_H
#define KM_JACCARD_JOIN_H

#include "core/context.h"

/* So many of the commonest items are compared as bits. Most tables have no others. */
enum { KM_COMMON_ITEMS = 128 };

typedef struct {
    int64_t count;
    const int64_t *starts; /* [count + 1], into items */
    const int64_t *tails;  /* [count], into items: where each set's tail starts */
    const int32_t *items;  /* ascending in each set; only one that no indexed set has may repeat */
} km_baskets;

typedef struct {
    km_baskets sets;
    double theta; /* above 0 */
    int64_t n_items;
    const int64_t *holder_starts; /* [n_items + 1], into holders */
    const int32_t *holders;       /* for each item, the sets that have it in their tails */
} km_basket_index;

/* Finds the neighbors of the `chosen` [count] indexed sets, each itself left out. degrees [count],
 * out. Unless `starts` [count] is NULL, each one's neighbors are written at neighbors + start. */
void km_find_neighbors(km_context *context, const km_basket_index *index, const int32_t *chosen,
                       int64_t count, int64_t *degrees, const int64_t *starts, int32_t *neighbors);

/* labels [indexed sets]; norms [clusters]. out [queries]: the cluster with the most neighbors over
 * its norm, the lowest of equals, or -1 without a neighbor. */
void km_label_by_neighbors(km_context *context, const km_basket_index *index,
                           const km_baskets *queries, const int32_t *labels, const double *norms,
                           int64_t clusters, int32_t *out);

#endif
