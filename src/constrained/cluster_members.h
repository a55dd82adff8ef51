/* Lists the items that a cluster holds, while items move. */
#ifndef KM_CLUSTER_MEMBERS_H
#define KM_CLUSTER_MEMBERS_H

#include "constrained/flow_problem.h"
#include "core/select.h"

/* The items by cluster as they once were, and a linked list of each cluster's arrivals since. It
 * starts as zeros, and is built when first asked. */
typedef struct {
    int is_built;
    int32_t *members;
    int64_t *starts;
    int32_t *latest; /* [clusters] */
    struct km_arrival {
        int32_t item, earlier;
    } *arrivals;
    int32_t arrival_count;
    uint8_t *is_listed; /* [items] zeros between calls */
} km_roster;

void km_roster_note(km_roster *roster, const km_items *items, int32_t item, int32_t cluster);

/* Sets the ids of out [items], and returns how many. */
int32_t km_roster_list(km_context *context, km_roster *roster, const km_items *items,
                       int32_t cluster, km_keyed *out);
void km_roster_free(km_roster *roster);

#endif
