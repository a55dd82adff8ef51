/* DBSCAN (Ester, Kriegel, Sander and Xu 1996), for kmcore/density/. Three radius searches find
 * the core rows, join them by union-find, and label the border rows. Neighborhoods are not
 * stored, so memory is linear in the rows. */
#ifndef KM_DBSCAN_H
#define KM_DBSCAN_H

#include "neighbors/radius_search.h"

/* A row is core if the rows within `radius`, itself included, weigh at least `min_weight`.
 * Clusters are numbered by their first core rows. Any other row joins the lowest cluster that has a
 * core row within its radius, or gets -1.
 *
 * In the caller's order: weights [rows], or NULL for ones; out: labels, is_core [rows]. */
void km_dbscan(km_context *context, const km_kd_tree *tree, double radius, double min_weight,
               const double *weights, int32_t *labels, uint8_t *is_core);

#endif
