/* A local search that moves misplaced centers, for the default fit of k-means.
 *
 * It has two stages. The first makes rounds of split-and-merge moves (split_merge.h), many at once,
 * but only those that are sure to lower the cost. So it ends soon where nothing is misplaced.
 * The second is random swap (Fränti and Kivijärvi 2000), guided by the same gains and costs: it
 * moves one center on trial, descends by Lloyd steps and Hartigan moves, and keeps the better
 * partition. Every decision follows from exact results, so threads and strategies change nothing.
 * kmcore/_lloyd/_repair.py calls it, and sets the budget. */
#ifndef KM_REPAIR_H
#define KM_REPAIR_H

#include "kmeans/partition.h"

/* centers [clusters][columns], in and out. The first `kept`, which include the fixed ones, may
 * follow their rows but are never moved elsewhere. The second stage runs only while the search has
 * taken fewer than `passes` over the rows. */
void km_repair(km_context *context, const km_objective *objective, km_allowed allowed, int64_t kept,
               int64_t passes, uint64_t rng_key, double *centers);

#endif
