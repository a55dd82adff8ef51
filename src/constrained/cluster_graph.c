#include "constrained/cluster_graph.h"

#include <math.h>

/* Iterations end when the residual has fallen to this share, or after so many. */
#define ACCURACY 0.05
enum { MOST_ITERATIONS = 100 };

void km_cluster_graph_clear(km_context *context, km_cluster_graph *graph, int32_t clusters,
                            int64_t edges) {
    const int64_t pairs = (int64_t)clusters * (clusters - 1) / 2;
    if (!graph->places) {
        graph->clusters = clusters;
        graph->places = km_allocate_zeros(context, pairs, sizeof *graph->places);
        graph->scratch = km_allocate(context, 4 * (int64_t)clusters, sizeof *graph->scratch);
    }
    for (int32_t i = 1; i < graph->count; i++)
        *km_cluster_graph_place(graph, graph->edges[i].one, graph->edges[i].other) = 0;
    graph->count = 1;
    const int32_t room = (int32_t)KM_MIN(1 + KM_MIN(edges, pairs), INT32_MAX);
    if (room <= graph->room) return;
    km_free(graph->edges);
    graph->edges = km_allocate(context, graph->room = room, sizeof *graph->edges);
    if (graph->edges) graph->edges[0] = (km_cluster_edge){0};
}

void km_cluster_graph_free(km_cluster_graph *graph) {
    km_free(graph->edges);
    km_free(graph->places);
    km_free(graph->scratch);
}

/* The length of a residual is measured in loads, so that no scale of costs outweighs the others. */
void km_cluster_graph_solve(km_cluster_graph *graph, const double *diagonal, const double *right,
                            double *x) {
    const int32_t k = graph->clusters;
    const km_cluster_edge *first = graph->edges + 1, *end = graph->edges + graph->count;
    double *inverses = graph->scratch, *residual = inverses + k, *direction = residual + k,
           *product = direction + k;
    for (int32_t c = 0; c < k; c++) {
        inverses[c] = diagonal[c], residual[c] = right[c], direction[c] = 0;
        if (diagonal[c] < INFINITY) x[c] = 0;
    }
    for (const km_cluster_edge *edge = first; edge < end; edge++) {
        const double flow = edge->weight * (x[edge->one] - x[edge->other]);
        inverses[edge->one] += edge->weight, inverses[edge->other] += edge->weight;
        residual[edge->one] -= flow, residual[edge->other] += flow;
    }
    for (int32_t c = 0; c < k; c++) {
        inverses[c] = inverses[c] > 0 ? 1 / inverses[c] : 0;
        if (inverses[c] == 0) residual[c] = 0;
    }
    double last = INFINITY, goal = 0;
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        double energy = 0, sq_length = 0, curvature = 0;
        for (int32_t c = 0; c < k; c++) {
            energy += residual[c] * inverses[c] * residual[c];
            sq_length += residual[c] * residual[c];
        }
        if (!iteration) goal = ACCURACY * ACCURACY * sq_length;
        if (sq_length <= goal) return;
        for (int32_t c = 0; c < k; c++) {
            direction[c] = inverses[c] * residual[c] + energy / last * direction[c];
            product[c] = inverses[c] > 0 ? diagonal[c] * direction[c] : 0;
        }
        for (const km_cluster_edge *edge = first; edge < end; edge++) {
            const double flow = edge->weight * (direction[edge->one] - direction[edge->other]);
            product[edge->one] += flow, product[edge->other] -= flow;
        }
        for (int32_t c = 0; c < k; c++) curvature += direction[c] * product[c];
        const double length = energy / curvature;
        if (!(0 < length && length < INFINITY)) return;
        for (int32_t c = 0; c < k; c++) {
            x[c] += length * direction[c];
            residual[c] -= inverses[c] > 0 ? length * product[c] : 0;
        }
        last = energy;
    }
}
