/* The passes of graph.h. */
#include "methods/graph/graph.h"

/* is_mutual [nodes][count], out. starts[node + 1], out: the length of each node's row. */
static void count_entries(km_context *context, const int32_t *chosen, int64_t count,
                          const double *loops, uint8_t *is_mutual, km_graph *out) {
    enum { PREFETCH_CHOICES = 16 };
    const int64_t last = out->nodes * count - 1;
    for (int64_t node = 0; node < out->nodes; node++) {
        out->starts[node + 1] = count + (loops[node] > 0);
    }
    for (int32_t node = 0; node < out->nodes && !km_graph_stopped(context, node); node++) {
        for (int64_t at = node * count; at < (node + 1) * count; at++) {
            KM_PREFETCH(chosen + chosen[KM_MIN(at + PREFETCH_CHOICES, last)] * count);
            const int32_t *theirs = chosen + chosen[at] * count;
            int found = 0;
            for (int64_t rank = 0; rank < count; rank++) found |= theirs[rank] == node;
            is_mutual[at] = (uint8_t)found;
            out->starts[chosen[at] + 1] += !found;
        }
    }
}

static void append(km_graph *out, int64_t *end, int32_t neighbor, double affinity) {
    out->neighbors[*end] = neighbor;
    out->affinities[(*end)++] = affinity;
}

void km_symmetrize_choices(km_context *context, const int32_t *chosen, const double *affinities,
                           int64_t count, double one_sided, const double *loops, km_graph *out) {
    uint8_t *is_mutual = km_allocate(context, out->nodes * count, sizeof *is_mutual);
    if (!is_mutual) return;
    count_entries(context, chosen, count, loops, is_mutual, out);
    int64_t *ends = out->starts + 1; /* Each begins at its row's start, and moves as that fills. */
    for (int64_t node = 0, start = 0; node < out->nodes; node++) {
        const int64_t length = ends[node];
        ends[node] = start;
        start += length;
    }
    out->starts[0] = 0;
    for (int32_t node = 0; node < out->nodes && !km_graph_stopped(context, node); node++) {
        if (loops[node] > 0) append(out, ends + node, node, loops[node]);
        for (int64_t at = node * count; at < (node + 1) * count; at++) {
            const double affinity = affinities[at] * (is_mutual[at] ? 1 : one_sided);
            append(out, ends + node, chosen[at], affinity);
            if (!is_mutual[at]) append(out, ends + chosen[at], node, affinity);
        }
    }
    km_free(is_mutual);
}

int32_t km_connected_parts(km_context *context, const km_graph *graph, int32_t *parts,
                           int32_t *order) {
    enum { PREFETCH_NODES = 8 };
    int32_t count = 0;
    for (int64_t node = 0; node < graph->nodes; node++) parts[node] = -1;
    for (int32_t at = 0, end = 0, first = 0; end < graph->nodes; at++) {
        if (km_graph_stopped(context, at)) break;
        if (at == end) {
            while (parts[first] >= 0) first++;
            parts[order[end++] = first] = count++;
        }
        KM_PREFETCH(graph->neighbors + graph->starts[order[KM_MIN(at + PREFETCH_NODES, end - 1)]]);
        for (int64_t e = graph->starts[order[at]]; e < graph->starts[order[at] + 1]; e++) {
            const int32_t other = graph->neighbors[e];
            if (parts[other] < 0) parts[order[end++] = other] = count - 1;
        }
    }
    return count;
}

/* members [nodes], out: the nodes by group. ends [count + 1], zeros: become where each group ends.
 */
static void sort_by_group(int64_t nodes, const int32_t *groups, int64_t count, int32_t *members,
                          int32_t *ends) {
    for (int64_t node = 0; node < nodes; node++) ends[groups[node] + 1] += groups[node] >= 0;
    for (int64_t group = 0; group < count; group++) ends[group + 1] += ends[group];
    for (int32_t node = 0; node < nodes; node++) {
        if (groups[node] >= 0) members[ends[groups[node]]++] = node;
    }
}

/* Adds a node's entries to the row of `out` that lies from `start` to `end`, and returns its new
 * end. slots [groups]: one more than where each group's entry last lay, or zero. */
static int64_t add_row(const km_graph *graph, int32_t node, const int32_t *groups, int64_t *slots,
                       km_graph *out, int64_t start, int64_t end, double *outer) {
    for (int64_t e = graph->starts[node], last = graph->starts[node + 1]; e < last; e++) {
        const int32_t group = groups[graph->neighbors[e]];
        if (group < 0) {
            if (outer) outer[groups[node]] += graph->affinities[e];
            continue;
        }
        /* Whether a group is new to the row is unpredictable, so nothing branches on it. */
        const int64_t known = slots[group] - 1, is_new = known < start;
        const int64_t at = known + ((end - known) & -is_new);
        out->affinities[end] = 0;
        out->affinities[at] += graph->affinities[e];
        out->neighbors[at] = group;
        slots[group] = at + 1;
        end += is_new;
    }
    return end;
}

static void fill_contracted(km_context *context, const km_graph *graph, const int32_t *groups,
                            double *outer, km_graph *out) {
    enum { PREFETCH_NODES = 6 };
    int32_t *members = km_allocate_zeros(context, graph->nodes + PREFETCH_NODES, sizeof *members);
    int32_t *ends = km_allocate_zeros(context, out->nodes + 1, sizeof *ends);
    int64_t *slots = km_allocate_zeros(context, out->nodes, sizeof *slots);
    if (context->status == KM_OK) {
        sort_by_group(graph->nodes, groups, out->nodes, members, ends);
        out->starts[0] = 0;
    }
    for (int64_t group = 0, at = 0; group < out->nodes && context->status == KM_OK; group++) {
        int64_t end = out->starts[group];
        for (; at < ends[group] && !km_graph_stopped(context, at); at++) {
            const int64_t later = graph->starts[members[at + PREFETCH_NODES]];
            KM_PREFETCH(graph->neighbors + later), KM_PREFETCH(graph->affinities + later);
            end = add_row(graph, members[at], groups, slots, out, out->starts[group], end, outer);
        }
        out->starts[group + 1] = end;
    }
    km_free(members);
    km_free(ends);
    km_free(slots);
}

km_graph km_contract_graph(km_context *context, const km_graph *graph, const int32_t *groups,
                           int32_t count, double *outer) {
    const int64_t room = KM_MIN(graph->starts[graph->nodes], (int64_t)count * count) + 1;
    km_graph out = {count, NULL, NULL, NULL};
    out.starts = km_allocate(context, out.nodes + 1, sizeof *out.starts);
    out.neighbors = km_allocate(context, room, sizeof *out.neighbors);
    out.affinities = km_allocate(context, room, sizeof *out.affinities);
    fill_contracted(context, graph, groups, outer, &out);
    return out;
}

void km_free_graph(km_graph *graph) {
    km_free(graph->starts);
    km_free(graph->neighbors);
    km_free(graph->affinities);
}

void km_heaviest_edges(km_context *context, const km_graph *graph, const int32_t *labels,
                       int32_t *closest, double *heaviest, double *degrees, double *ties) {
    for (int32_t node = 0; node < graph->nodes && !km_graph_stopped(context, node); node++) {
        int32_t best = node;
        double most = 0, degree = 0, tie = 0;
        for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
            const int32_t other = graph->neighbors[e];
            const int counts = (other != node) & (!labels || labels[other] == labels[node]);
            const double affinity = graph->affinities[e] * counts;
            best ^= (best ^ other) & -(affinity > most); /* without a branch, as above */
            most = KM_MAX(affinity, most);
            degree += graph->affinities[e], tie += affinity;
        }
        closest[node] = best, heaviest[node] = most, degrees[node] = degree;
        if (ties) ties[node] = tie;
    }
}
