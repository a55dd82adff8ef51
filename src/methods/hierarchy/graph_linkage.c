/* Edge e has the two ends 2e and 2e + 1, and each cluster lists the ends that lie in it. An edge
 * that is gone has -1 at both ends, and leaves a list when that is next scanned. */
#include "methods/hierarchy/graph_linkage.h"

#include <math.h>

enum { POLL_MERGES = 64 };

typedef struct {
    int64_t *ends; /* [count] owned unless it is still part of `first_lists` */
    int64_t count;
    int is_owned;
    int64_t place; /* in the heap */
    int64_t mark;  /* during a merge, the edge to this cluster from the one that stays, or -1 */
} cluster;

typedef struct {
    double bound; /* at most the cost of the cluster's cheapest edge */
    int64_t cluster;
} heap_item;

typedef struct {
    km_context *context;
    km_linkage linkage;
    km_linkage_graph graph;
    cluster *clusters;
    heap_item *heap;
    int64_t n_live, *first_lists;
} graph_job;

KM_INLINE int precedes(heap_item a, heap_item b) {
    return a.bound < b.bound || (a.bound == b.bound && a.cluster < b.cluster);
}

KM_INLINE void put(graph_job *job, int64_t place, heap_item item) {
    job->heap[place] = item, job->clusters[item.cluster].place = place;
}

/* Overwrites a place of the heap with an item, and moves that up or down to where it belongs. */
static void settle(graph_job *job, int64_t place, heap_item item) {
    for (; place > 0 && precedes(item, job->heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(job, place, job->heap[(place - 1) / 2]);
    for (int64_t child; (child = 2 * place + 1) < job->n_live; place = child) {
        child += child + 1 < job->n_live && precedes(job->heap[child + 1], job->heap[child]);
        if (!precedes(job->heap[child], item)) break;
        put(job, place, job->heap[child]);
    }
    put(job, place, item);
}

static double wards_cost(const graph_job *job, int64_t edge) {
    const km_linkage_graph graph = job->graph;
    const int64_t one = graph.ends[2 * edge], other = graph.ends[2 * edge + 1];
    const km_rows means = {.values = (const char *)graph.means,
                           .type = KM_F64,
                           .count = graph.rows,
                           .columns = graph.columns,
                           .stride = graph.columns * (int64_t)sizeof(double)};
    const int32_t center = (int32_t)other;
    double sq_dist;
    job->context->kernels->distances(&means, one, NULL, 1, &means, &center, &sq_dist);
    return sq_dist / (1 / graph.weights[one] + 1 / graph.weights[other]);
}

/* Drops the edges that are gone from a cluster's list, and returns its end of the cheapest. */
static int64_t cheapest_end(graph_job *job, cluster *own) {
    int64_t kept = 0, best = -1;
    for (int64_t at = 0; at < own->count; at++) {
        const int64_t end = own->ends[at];
        if (job->graph.ends[end] < 0) continue;
        own->ends[kept++] = end;
        if (best < 0 || job->graph.costs[end / 2] < job->graph.costs[best / 2]) best = end;
    }
    own->count = kept;
    KM_ASSERT(best >= 0);
    return best;
}

static void list_ends(graph_job *job) {
    const km_linkage_graph graph = job->graph;
    for (int64_t end = 0; end < 2 * graph.edges; end++) job->clusters[graph.ends[end]].count++;
    for (int64_t row = 0, start = 0; row < graph.rows; row++) {
        const int64_t count = job->clusters[row].count;
        job->clusters[row] = (cluster){job->first_lists + start, .mark = -1};
        start += count;
    }
    for (int64_t end = 0; end < 2 * graph.edges; end++) {
        cluster *own = job->clusters + graph.ends[end];
        own->ends[own->count++] = end;
    }
}

KM_INLINE double joined_cost(km_linkage linkage, double own, double added, double share) {
    if (linkage == KM_AVERAGE) return own + (added - own) * share;
    return KM_MAX(own, added);
}

/* Gives cluster `stays`, whose list holds no edge that is gone, the edges of cluster `leaves`. */
static void join_lists(graph_job *job, int64_t stays, int64_t leaves, double share) {
    const km_linkage_graph graph = job->graph;
    cluster *own = job->clusters + stays, *other = job->clusters + leaves;
    int64_t *joined = km_allocate(job->context, own->count + other->count, sizeof *joined);
    if (!joined) return;
    int64_t count = 0;
    for (int64_t at = 0; at < own->count; at++) {
        const int64_t end = own->ends[at], neighbor = graph.ends[end ^ 1];
        if (neighbor == leaves) {
            graph.ends[end] = graph.ends[end ^ 1] = -1;
        } else {
            joined[count++] = end, job->clusters[neighbor].mark = end / 2;
        }
    }
    for (int64_t at = 0; at < other->count; at++) {
        const int64_t end = other->ends[at], neighbor = graph.ends[end ^ 1];
        if (neighbor < 0) continue;
        const int64_t twin = job->clusters[neighbor].mark;
        if (twin < 0) {
            joined[count++] = end, graph.ends[end] = stays;
            continue;
        }
        graph.costs[twin] =
            joined_cost(job->linkage, graph.costs[twin], graph.costs[end / 2], share);
        graph.ends[end] = graph.ends[end ^ 1] = -1;
    }
    if (own->is_owned) km_free(own->ends);
    if (other->is_owned) km_free(other->ends);
    own->ends = joined, own->count = count, own->is_owned = 1, other->is_owned = 0;
}

static void merge(graph_job *job, int64_t stays, int64_t leaves) {
    const km_linkage_graph graph = job->graph;
    graph.weights[stays] += graph.weights[leaves];
    const double share = graph.weights[leaves] / graph.weights[stays];
    for (int64_t j = 0; j < graph.columns; j++) {
        double *mean = graph.means + stays * graph.columns + j;
        *mean += (graph.means[leaves * graph.columns + j] - *mean) * share;
    }
    join_lists(job, stays, leaves, share);
    if (job->context->status != KM_OK) return;
    const int64_t vacant = job->clusters[leaves].place;
    if (vacant < --job->n_live) settle(job, vacant, job->heap[job->n_live]);

    const cluster *own = job->clusters + stays;
    double least = INFINITY;
    for (int64_t at = 0; at < own->count; at++) {
        const int64_t edge = own->ends[at] / 2, neighbor = graph.ends[own->ends[at] ^ 1];
        if (job->linkage == KM_WARD) graph.costs[edge] = wards_cost(job, edge);
        const double cost = graph.costs[edge];
        cluster *other = job->clusters + neighbor;
        if (cost < job->heap[other->place].bound)
            settle(job, other->place, (heap_item){cost, neighbor});
        other->mark = -1, least = KM_MIN(least, cost);
    }
    settle(job, own->place, (heap_item){least, stays});
}

static void merge_all(graph_job *job, int64_t *pairs, double *heights) {
    const km_linkage_graph graph = job->graph;
    list_ends(job);
    for (int64_t edge = 0; job->linkage == KM_WARD && edge < graph.edges; edge++) {
        if (edge % KM_BLOCK == 0 && km_stopped(job->context, 0)) return;
        graph.costs[edge] = wards_cost(job, edge);
    }
    for (int64_t row = 0; row < graph.rows; row++) {
        const double least = graph.costs[cheapest_end(job, job->clusters + row) / 2];
        settle(job, job->n_live++, (heap_item){least, row});
    }
    while (job->n_live > 1 && job->context->status == KM_OK) {
        const heap_item top = job->heap[0];
        const int64_t end = cheapest_end(job, job->clusters + top.cluster);
        if (graph.costs[end / 2] > top.bound) {
            settle(job, 0, (heap_item){graph.costs[end / 2], top.cluster});
            continue;
        }
        const int64_t turn = graph.rows - job->n_live, other = graph.ends[end ^ 1];
        if (turn % POLL_MERGES == 0 && km_stopped(job->context, 0)) return;
        pairs[2 * turn] = top.cluster, pairs[2 * turn + 1] = other;
        heights[turn] = graph.costs[end / 2];
        merge(job, top.cluster, other);
    }
}

void km_graph_linkage(km_context *context, km_linkage linkage, km_linkage_graph graph,
                      int64_t *pairs, double *heights) {
    KM_ASSERT(1 < graph.rows && graph.rows <= INT32_MAX);
    KM_ASSERT((linkage == KM_WARD) == (graph.columns > 0));
    graph_job job = {context, linkage, .graph = graph};
    job.clusters = km_allocate_zeros(context, graph.rows, sizeof *job.clusters);
    job.heap = km_allocate(context, graph.rows, sizeof *job.heap);
    job.first_lists = km_allocate(context, 2 * graph.edges, sizeof *job.first_lists);
    if (context->status == KM_OK) merge_all(&job, pairs, heights);
    for (int64_t row = 0; job.clusters && row < graph.rows; row++) {
        if (job.clusters[row].is_owned) km_free(job.clusters[row].ends);
    }
    km_free(job.clusters);
    km_free(job.heap);
    km_free(job.first_lists);
}
