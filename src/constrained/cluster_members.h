/* Lists each cluster's rows (the suppliers of flow_problem.h) while the min-cost flow moves them.
 *
 * A counting sort groups the suppliers by cluster when a list is first asked for. Later arrivals go
 * on a linked list for each cluster, departures are skipped when a list is read, and the sort is
 * repeated once there are many arrivals. move_heaps.c uses it to scan a cluster. */
#ifndef KM_CLUSTER_MEMBERS_H
#define KM_CLUSTER_MEMBERS_H

#include "constrained/flow_problem.h"
#include "core/select.h"

typedef struct {
    int is_built;
    int32_t *suppliers; /* by cluster, as of the last sort */
    int64_t *starts;    /* [clusters + 2] */
    int32_t *latest;    /* [clusters] the last arrival, or KM_NONE */
    struct km_arrival {
        int32_t supplier, earlier;
    } *arrivals;
    int32_t arrival_count;
    uint8_t *is_listed; /* [suppliers] zeros between calls */
} km_cluster_members;

/* Allocates nothing until the first list is asked for. */
KM_INLINE km_cluster_members km_members_new(void) { return (km_cluster_members){0}; }

/* Notes that a supplier has come to a cluster. */
void km_members_add(km_cluster_members *members, const km_flow_problem *problem, int32_t supplier,
                    int32_t cluster);

/* Sets the ids of out [suppliers], and returns how many. */
int32_t km_members_list(km_context *context, km_cluster_members *members,
                        const km_flow_problem *problem, int32_t cluster, km_keyed *out);
void km_members_free(km_cluster_members *members);

#endif
