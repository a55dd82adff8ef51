#include "constrained/smoothed_loads.h"

#include <math.h>
#include <string.h>

/* Every weight includes this share of the edge's density, which keeps the graph connected where
 * little is shared. */
#define DAMPING 0.1

void km_link_candidates(km_context *context, const km_flow_problem *problem,
                        const km_priced_assign *assign, const double *margins, double unit,
                        km_cluster_graph *graph) {
    km_cluster_graph_clear(context, graph, problem->clusters, assign->candidate_count);
    if (context->status) return;
    const km_candidate *first = assign->candidates;
    for (const km_candidate *each = first; each->supplier != KM_NONE; each++) {
        first = each->supplier == first->supplier ? first : each;
        if (each == first) continue;
        km_cluster_graph_add(graph, first->cluster, each->cluster,
                             (double)km_supply(problem, each->supplier));
    }
    for (km_cluster_edge *edge = graph->edges + 1; edge < graph->edges + graph->count; edge++)
        edge->density = edge->weight / unit / (2 * (margins[edge->one] + margins[edge->other]));
}

/* Shares a supply among the candidates whose costs are within `width` of the best's. The shares are
 * the projection of the negative costs, in widths, onto the simplex. */
static void share_supply(const km_candidate *candidates, const double *costs, int count, int best,
                         double width, double supply, km_cluster_graph *graph, double *shared) {
    km_keyed near[KM_MOST_CANDIDATES];
    const double inverse = 1 / width;
    int near_count = 1, used = 1;
    near[0] = (km_keyed){0, candidates[best].cluster};
    for (int i = 0; i < count; i++) {
        const km_keyed each = {(costs[i] - costs[best]) * inverse, candidates[i].cluster};
        if (i == best || !(each.key < 1)) continue;
        int at = near_count++;
        for (; at > 1 && each.key < near[at - 1].key; at--) near[at] = near[at - 1];
        near[at] = each;
    }
    double sum = 1;
    for (; used < near_count && near[used].key * used < sum; used++) sum += near[used].key;
    const double part = 1.0 / used;
    shared[near[0].id] -= supply;
    for (int i = 0; i < used; i++) {
        shared[near[i].id] += supply * (sum * part - near[i].key);
        for (int j = 0; j < i; j++)
            km_cluster_graph_add(graph, near[i].id, near[j].id, supply * inverse * part);
    }
}

void km_smooth_loads(km_flow_problem *problem, const km_candidate *candidates,
                     const double *potentials, const double *margins, double smoothing, double unit,
                     km_cluster_graph *graph, double *shared) {
    memset(shared, 0, (size_t)problem->clusters * sizeof *shared);
    for (km_cluster_edge *edge = graph->edges; edge < graph->edges + graph->count; edge++)
        edge->weight = DAMPING * edge->density;
    for (const km_candidate *first = candidates; first->supplier != KM_NONE;) {
        const int32_t supplier = first->supplier;
        double costs[KM_MOST_CANDIDATES], second = INFINITY;
        double least = costs[0] = potentials[first->cluster];
        int count = 1, best = 0;
        do {
            const double cost = costs[count] = first[count].key + potentials[first[count].cluster];
            second = KM_MIN(second, KM_MAX(cost, least));
            best = cost < least ? count : best;
            least = KM_MIN(cost, least);
        } while (first[++count].supplier == supplier);
        const int32_t label = problem->labels[supplier], cluster = first[best].cluster;
        const int64_t supply = km_supply(problem, supplier);
        if (cluster != label) {
            problem->loads[label] -= supply, problem->loads[cluster] += supply;
            problem->labels[supplier] = cluster;
        }
        const double width = smoothing * (margins[first->cluster] + margins[first[1].cluster]);
        if (second - least < width)
            share_supply(first, costs, count, best, width, (double)supply / unit, graph, shared);
        first += count;
    }
}

typedef struct {
    const km_kernels *kernels;
    const km_flow_problem *problem;
    const km_priced_assign *assign;
    double *sq_dists; /* [candidates] */
} distance_job;

static void distance_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const distance_job *job = argument;
    const km_interval_filter *filter = &job->problem->filter;
    const km_candidate *candidates = job->assign->candidates + task * KM_BLOCK;
    const int32_t count = (int32_t)KM_MIN(KM_BLOCK, job->assign->candidate_count - task * KM_BLOCK);
    int32_t rows[KM_BLOCK] = {0}, clusters[KM_BLOCK] = {0};
    for (int32_t i = 0; i < count; i++)
        rows[i] = job->problem->rows[candidates[i].supplier], clusters[i] = candidates[i].cluster;
    km_distances(job->kernels, &filter->data->rows, 0, rows, count, &filter->points, clusters, 0,
                 job->sq_dists + task * KM_BLOCK);
}

/* A candidate stands for the supply near it, which crosses as fast as its key falls. */
void km_predict_loads(km_context *context, const km_flow_problem *problem,
                      const km_priced_assign *assign, const double *margins, double unit,
                      km_cluster_graph *graph, double *added) {
    const int64_t count = assign->candidate_count;
    distance_job job = {context->kernels, problem, assign,
                        km_allocate(context, count, sizeof *job.sq_dists)};
    const double cycles = 30 + km_row_length(&problem->filter.data->rows);
    km_parallel_for(context, km_divide_up(count, KM_BLOCK), cycles * (double)count, distance_task,
                    &job);
    memset(added, 0, (size_t)problem->clusters * sizeof *added);
    const km_candidate *all = assign->candidates;
    for (int64_t i = 0, first = 0; i < count && !context->status; i++) {
        first = all[i].supplier == all[first].supplier ? first : i;
        const int32_t supplier = all[i].supplier, from = all[first].cluster, to = all[i].cluster;
        const double key = km_rate(problem, supplier) * (job.sq_dists[i] - job.sq_dists[first]);
        const double crossing = (double)km_supply(problem, supplier) * (all[i].key - key) /
                                (2 * unit * (margins[from] + margins[to]));
        added[from] -= crossing, added[to] += crossing;
    }
    for (int32_t i = 1; i < graph->count; i++) graph->edges[i].weight = graph->edges[i].density;
    km_free(job.sq_dists);
}
