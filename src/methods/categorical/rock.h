/* The agglomerative clustering of ROCK (Guha, Rastogi and Shim 1999).
 *
 * Two rows have a link for each neighbor that they share. The goodness of two clusters is the
 * number of links between them over the number expected for their sizes, and the best pair
 * merges first. kmcore/categorical/_rock/_links.py passes in the neighbors from jaccard_join.h. */
#ifndef KM_ROCK_H
#define KM_ROCK_H

#include "core/context.h"

/* One word holds a cluster's number and the links to it. So there must be fewer than 2^25 rows,
 * and the squares of their numbers of neighbors must sum to less than 2^38. */
enum { KM_CLUSTER_BITS = 26 };

typedef struct {
    int64_t rows;
    const int64_t *starts;    /* [rows + 1], into neighbors */
    const int32_t *neighbors; /* symmetric, without loops */
} km_neighbor_graph;

enum { KM_TOO_MANY_PAIRS = -1, KM_TOO_MANY_PARTNERS = -2 };

/* out [count]: i^exponent for each i, the same bits on every machine. */
void km_integer_powers(int64_t count, double exponent, double *out);

/* Merges the best pair of clusters until none is linked. Rows are clusters 0 to rows - 1, and merge
 * m makes cluster rows + m. Ties go to the pair whose higher, then whose lower, number is least.
 *
 * merges [rows][3], out: the two clusters, and the size of their union. Returns how many there
 * are, or a negative code once it is plain that more than `max_pairs` pairs of rows are linked,
 * or a merged cluster is linked to more than `max_partners` others. */
int64_t km_merge_by_links(km_context *context, const km_neighbor_graph *graph, double exponent,
                          int64_t max_pairs, int64_t max_partners, int32_t *merges);

#endif
