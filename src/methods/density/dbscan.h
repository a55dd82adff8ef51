/* DBSCAN (Ester, Kriegel, Sander and Xu 1996), for kmcore/density/. Neighborhoods are not stored,
 * so memory is linear in the rows.
 *
 * Where the tree prunes, three searches find the core rows, join them by union-find, and label the
 * border rows. Where it does not, a search costs so much that one does all three: each pair meets
 * once, and a row keeps its neighbors until it has enough to be core. */
#ifndef KM_DBSCAN_H
#define KM_DBSCAN_H

#include "neighbors/search.h"

/* The most neighbors that a row keeps. */
enum { KM_DBSCAN_KEPT = 255 };

/* A row is core if the rows within `radius`, itself included, weigh at least `min_weight`.
 * Clusters are numbered by their first core rows. Any other row joins the lowest cluster that has a
 * core row within its radius, or gets -1.
 *
 * In the caller's order: weights [rows], or NULL for ones; out: labels, is_core [rows]. */
void km_dbscan(km_context *context, const km_search_index *index, double radius, double min_weight,
               const double *weights, int32_t *labels, uint8_t *is_core);

/* Labels new rows as border rows are. clusters [rows] has -1 for the rows that are not core. */
void km_dbscan_predict(km_context *context, const km_search_index *index, const km_space *queries,
                       double radius, const int32_t *clusters, int32_t *labels);

#endif
