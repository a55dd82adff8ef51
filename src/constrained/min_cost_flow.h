/* The cheapest way to place items in clusters whose loads have bounds. Items may be split.
 *
 * A placement is the cheapest if there are prices under which every item lies in its cheapest
 * clusters, and only a full cluster is dearer, and only one at its lower bound cheaper, than a
 * reference price. A survey meets those conditions for any prices. Successive shortest paths on the
 * graph of the clusters then mend the loads and keep the conditions. With supplies of 1 no item is
 * ever split. */
#ifndef KM_MIN_COST_FLOW_H
#define KM_MIN_COST_FLOW_H

#include "constrained/priced_assign.h"

/* Starts as zeros apart from the caller's fields: those of `items`, and the margins. */
typedef struct {
    km_items items;
    km_survey survey;
    km_arcs arcs;
    km_allowed allowed;     /* as in assign/plan.h */
    int64_t changed, paths; /* out: labels that the survey changed, and paths that followed */
} km_transport;

/* lower and upper [clusters] must admit the total supply, and each add up within 62 bits.
 * prices [clusters + 1], in and out, end with the reference price. Split items are rounded.
 * Very unequal supplies may end the paths early, with loads still out of bounds. */
void km_transport_solve(km_context *context, km_transport *transport, const double *centers,
                        const int64_t *lower, const int64_t *upper, double *prices, int keeps_ties);
void km_transport_free(km_transport *transport);

#endif
