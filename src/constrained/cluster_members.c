#include "constrained/cluster_members.h"

static int32_t most_arrivals(const km_flow_problem *problem) { return problem->count / 2 + 64; }

void km_members_add(km_cluster_members *members, const km_flow_problem *problem, int32_t supplier,
                    int32_t cluster) {
    if (members->arrival_count == most_arrivals(problem)) members->is_built = 0;
    if (!members->is_built) return;
    members->arrivals[members->arrival_count] =
        (struct km_arrival){supplier, members->latest[cluster]};
    members->latest[cluster] = members->arrival_count++;
}

/* For each cluster that holds each supplier, advances the cursor. With `out`, also lists the
 * supplier there. */
KM_INLINE void count_or_list(const km_flow_problem *problem, int64_t *cursors, int32_t *out) {
    for (int32_t supplier = 0; supplier < problem->count; supplier++) {
        const int32_t label = problem->labels[supplier];
        for (int32_t at = label < 0 ? -1 - label : KM_NONE; label >= 0 || at != KM_NONE;
             at = problem->parts[at].next) {
            const int64_t place = cursors[label < 0 ? problem->parts[at].cluster : label]++;
            if (out) out[place] = supplier;
            if (label >= 0) break;
        }
    }
}

static void build(km_context *context, km_cluster_members *members,
                  const km_flow_problem *problem) {
    const int32_t k = problem->clusters;
    if (!members->latest) {
        members->latest = km_allocate(context, k, sizeof *members->latest);
        members->starts = km_allocate(context, k + 2, sizeof *members->starts);
        members->arrivals = km_allocate(context, most_arrivals(problem), sizeof *members->arrivals);
        members->is_listed = km_allocate_zeros(context, problem->count, 1);
    }
    if (!members->suppliers || problem->parts) {
        km_free(members->suppliers);
        members->suppliers =
            km_allocate(context, (int64_t)problem->count + problem->part_count, sizeof(int32_t));
    }
    if (context->status) return;
    for (int32_t c = 0; c < k + 2; c++) members->starts[c] = 0;
    count_or_list(problem, members->starts + 2, NULL);
    for (int32_t c = 0; c < k; c++) {
        members->starts[c + 2] += members->starts[c + 1];
        members->latest[c] = KM_NONE;
    }
    count_or_list(problem, members->starts + 1, members->suppliers);
    members->arrival_count = 0, members->is_built = 1;
}

int32_t km_members_list(km_context *context, km_cluster_members *members,
                        const km_flow_problem *problem, int32_t cluster, km_keyed *out) {
    if (!members->is_built) build(context, members, problem);
    if (context->status) return 0;
    int32_t count = 0;
    for (int32_t at = members->latest[cluster]; at != KM_NONE; at = members->arrivals[at].earlier) {
        const int32_t supplier = members->arrivals[at].supplier;
        if (members->is_listed[supplier] || !km_held(problem, supplier, cluster)) continue;
        members->is_listed[supplier] = 1;
        out[count++].id = supplier;
    }
    const int32_t arrived = count;
    for (int64_t at = members->starts[cluster]; at < members->starts[cluster + 1]; at++) {
        const int32_t supplier = members->suppliers[at];
        if (!members->is_listed[supplier] && km_held(problem, supplier, cluster))
            out[count++].id = supplier;
    }
    for (int32_t i = 0; i < arrived; i++) members->is_listed[out[i].id] = 0;
    KM_ASSERT(count <= problem->count);
    return count;
}

void km_members_free(km_cluster_members *members) {
    km_free(members->suppliers);
    km_free(members->starts);
    km_free(members->latest);
    km_free(members->arrivals);
    km_free(members->is_listed);
}
