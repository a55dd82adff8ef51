/* The passes of minmax_cut.h. Each runs on one thread, in the order of the nodes. */
#include "methods/graph/minmax_cut.h"

#include <math.h>
#include <string.h>

#include "core/select.h"
#include "core/union_find.h"

/* A smaller gain, relative to the cost or to 1, may be rounding, and could make moves cycle. */
#define LEAST_GAIN 1e-13
/* A difference below this share of its terms may be rounding, and stands for zero. */
#define LEAST_REMAINDER 1e-10

typedef km_side side;

static double cost_of(side s) {
    return s.cut <= 0 ? 0 : s.inside > 0 ? s.cut / s.inside : HUGE_VAL;
}

/* A node has affinity `near` to the side's other nodes, `far` to the rest and `loop` to itself. */
static side with_node(side s, double near, double far, double loop) {
    return (side){s.cut + (far - near), s.inside + (2 * near + loop)};
}

static side without_node(side s, double near, double far, double loop) {
    const double inside = s.inside - (2 * near + loop);
    return (side){s.cut + (near - far), inside > LEAST_REMAINDER * s.inside ? inside : 0};
}

/* sides [nodes + 1], out: sides[m] is the first m nodes of the order, or the last m. */
static void grow_side(km_context *context, const km_graph *graph, const int32_t *order,
                      const int32_t *ranks, int from_end, side *sides) {
    sides[0] = (side){0, 0};
    for (int64_t m = 0; m < graph->nodes && !km_graph_stopped(context, m); m++) {
        const int32_t node = order[from_end ? graph->nodes - 1 - m : m];
        double near = 0, far = 0, loop = 0;
        for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
            const int32_t other = graph->neighbors[e];
            if (other == node) {
                loop = graph->affinities[e];
            } else if ((ranks[other] > ranks[node]) == from_end) {
                near += graph->affinities[e];
            } else {
                far += graph->affinities[e];
            }
        }
        sides[m + 1] = with_node(sides[m], near, far, loop);
    }
}

int64_t km_sweep_cut(km_context *context, const km_graph *graph, const int32_t *order) {
    KM_ASSERT(graph->nodes >= 2);
    const int64_t n = graph->nodes;
    int32_t *ranks = km_allocate(context, n, sizeof *ranks);
    side *heads = km_allocate(context, n + 1, sizeof *heads);
    side *tails = km_allocate(context, n + 1, sizeof *tails);
    if (context->status == KM_OK) {
        for (int64_t m = 0; m < n; m++) ranks[order[m]] = (int32_t)m;
        grow_side(context, graph, order, ranks, 0, heads);
        grow_side(context, graph, order, ranks, 1, tails);
    }
    int64_t best = n / 2;
    double least = HUGE_VAL;
    for (int64_t m = 1; m < n && context->status == KM_OK; m++) {
        side head = heads[m], tail = tails[n - m];
        /* A running cut cancels terms as large as its side, so the lighter side knows it best. */
        const double cut = head.inside < tail.inside ? head.cut : tail.cut;
        head.cut = tail.cut = cut;
        const double cost = cost_of(head) + cost_of(tail);
        if (cost < least || (cost == least && m * (n - m) > best * (n - best))) {
            least = cost;
            best = m;
        }
    }
    km_free(ranks);
    km_free(heads);
    km_free(tails);
    return best;
}

typedef struct {
    const km_graph *graph;
    int32_t *labels;
    side *sides;        /* [clusters] */
    int64_t *sizes;     /* [clusters] */
    double *to_cluster; /* [clusters]: one node's affinity to each; zero between nodes */
    int32_t *touched;   /* [clusters]: those to which it has any */
    uint8_t *is_border; /* [nodes]: set wherever a node may have a neighbor in another cluster */
} partition;

void km_count_sides(km_context *context, const km_graph *graph, const int32_t *labels,
                    int32_t clusters, km_side *sides, uint8_t *is_border) {
    memset(sides, 0, (size_t)clusters * sizeof *sides);
    for (int64_t node = 0; node < graph->nodes && !km_graph_stopped(context, node); node++) {
        const int32_t home = labels[node];
        KM_ASSERT(0 <= home && home < clusters);
        side own = {0, 0};
        for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
            if (labels[graph->neighbors[e]] == home) {
                own.inside += graph->affinities[e];
            } else {
                own.cut += graph->affinities[e];
            }
        }
        sides[home].inside += own.inside;
        sides[home].cut += own.cut;
        if (is_border) is_border[node] = own.cut > 0;
    }
}

/* Makes the node's best move, if any gains, and tells whether it did. */
static int move_node(partition *p, int64_t node) {
    const km_graph *graph = p->graph;
    const int32_t home = p->labels[node];
    if (p->sizes[home] == 1) return 0;
    int32_t count = 0;
    double near = 0, far = 0, loop = 0;
    for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
        const int32_t other = graph->neighbors[e], cluster = p->labels[other];
        if (other == node) {
            loop = graph->affinities[e];
        } else if (cluster == home) {
            near += graph->affinities[e];
        } else {
            KM_ASSERT(graph->affinities[e] > 0); /* so `touched` lists a cluster once */
            if (p->to_cluster[cluster] == 0) p->touched[count++] = cluster;
            p->to_cluster[cluster] += graph->affinities[e];
            far += graph->affinities[e];
        }
    }
    const side left = without_node(p->sides[home], near, far, loop);
    side best = left;
    int32_t target = home;
    double most = 0;
    for (int32_t t = 0; t < count; t++) {
        const int32_t cluster = p->touched[t];
        const double affinity = p->to_cluster[cluster];
        p->to_cluster[cluster] = 0;
        const side joined = with_node(p->sides[cluster], affinity, near + (far - affinity), loop);
        const double after = cost_of(left) + cost_of(joined);
        /* Between two infinite costs this is NaN, which is no gain. */
        const double gain = cost_of(p->sides[home]) + cost_of(p->sides[cluster]) - after;
        if (gain > most && gain > LEAST_GAIN * (1 + after)) {
            most = gain;
            best = joined;
            target = cluster;
        }
    }
    if (target == home) return 0;
    p->sides[home] = left;
    p->sides[target] = best;
    p->sizes[home]--;
    p->sizes[target]++;
    p->labels[node] = target;
    for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
        p->is_border[graph->neighbors[e]] = 1;
    }
    return 1;
}

void km_move_nodes(km_context *context, const km_graph *graph, int32_t clusters, int64_t passes,
                   int32_t *labels) {
    partition p = {.graph = graph, .labels = labels};
    p.sides = km_allocate(context, clusters, sizeof *p.sides);
    p.sizes = km_allocate_zeros(context, clusters, sizeof *p.sizes);
    p.to_cluster = km_allocate_zeros(context, clusters, sizeof *p.to_cluster);
    p.touched = km_allocate(context, clusters, sizeof *p.touched);
    p.is_border = km_allocate(context, graph->nodes, sizeof *p.is_border);
    if (context->status == KM_OK) {
        for (int64_t node = 0; node < graph->nodes; node++) p.sizes[labels[node]]++;
    }
    /* The sides are counted afresh, so that rounding does not pile up, whenever the passes have
     * visited as many nodes as that takes. */
    int64_t visited = graph->nodes;
    for (int moved = 1; moved && passes > 0 && context->status == KM_OK; passes--) {
        if (visited >= graph->nodes) {
            km_count_sides(context, graph, labels, clusters, p.sides, p.is_border);
            visited = 0;
        }
        moved = 0;
        for (int64_t node = 0; node < graph->nodes && !km_graph_stopped(context, node); node++) {
            if (!p.is_border[node]) continue;
            moved |= move_node(&p, node);
            visited++;
        }
    }
    km_free(p.sides);
    km_free(p.sizes);
    km_free(p.to_cluster);
    km_free(p.touched);
    km_free(p.is_border);
}

/* sums [2][nodes]: the heaviest affinities, then the degrees. ranked [nodes] is scratch. */
static int32_t join_closest(int64_t nodes, const int32_t *closest, const double *sums,
                            int64_t joining, km_keyed *ranked, int32_t *groups) {
    int64_t linked = 0;
    for (int32_t node = 0; node < nodes; node++) {
        groups[node] = node;
        if (sums[node] > 0) ranked[linked++] = (km_keyed){-sums[node] / sums[nodes + node], node};
    }
    if (joining < linked) km_select(ranked, linked, joining);
    for (int64_t at = 0; at < KM_MIN(joining, linked); at++) {
        km_join_sets(groups, ranked[at].id, closest[ranked[at].id]);
    }
    /* A node's parent comes before it, and so has its group's number already. */
    int32_t count = 0;
    for (int32_t node = 0; node < nodes; node++) {
        groups[node] = groups[node] == node ? count++ : groups[groups[node]];
    }
    return count;
}

int32_t km_merge_closest(km_context *context, const km_graph *graph, const int32_t *labels,
                         int64_t joining, int32_t *groups) {
    const int64_t n = graph->nodes;
    int32_t *closest = km_allocate(context, n, sizeof *closest), count = 0;
    double *sums = km_allocate(context, 2 * n, sizeof *sums);
    km_keyed *ranked = km_allocate(context, n, sizeof *ranked);
    if (context->status == KM_OK)
        km_heaviest_edges(context, graph, labels, closest, sums, sums + n, NULL);
    if (context->status == KM_OK) count = join_closest(n, closest, sums, joining, ranked, groups);
    km_free(closest);
    km_free(sums);
    km_free(ranked);
    return count;
}
