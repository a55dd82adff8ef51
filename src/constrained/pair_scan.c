#include "constrained/pair_scan.h"

#include "core/union_find.h"

enum { TASK_NODES = 2048, EDGE_CYCLES = 8 };

typedef struct {
    km_node_graph graph;
    const int32_t *labels, *ideals;
    uint8_t *flags;
    int32_t *parents;
} scan_job;

static void run(km_context *context, km_task *task, scan_job *job) {
    const km_node_graph graph = job->graph;
    km_parallel_for(context, km_divide_up(graph.nodes, TASK_NODES),
                    EDGE_CYCLES * (double)(graph.nodes + graph.starts[graph.nodes]), task, job);
}

/* A node that lies with its nearest center and breaks no edge can gain nothing. */
static void scan_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const scan_job *job = argument;
    const km_node_graph graph = job->graph;
    const int32_t *labels = job->labels, *ideals = job->ideals;
    const int64_t end = KM_MIN(graph.nodes, (task + 1) * TASK_NODES);
    for (int64_t node = task * TASK_NODES; node < end; node++) {
        const int32_t label = labels[node], ideal = ideals[node];
        int may_move = label != ideal, binds = 0;
        for (int64_t edge = graph.starts[node]; edge < graph.starts[node + 1]; edge++) {
            const int32_t other = graph.neighbors[edge];
            const int repels = graph.strengths[edge] > 0;
            may_move |= (labels[other] == label) == repels;
            binds |= (ideals[other] == ideal) == repels;
        }
        job->flags[node] = (uint8_t)(may_move * KM_MAY_MOVE + binds * KM_BINDS);
    }
}

void km_scan_pairs(km_context *context, km_node_graph graph, const int32_t *labels,
                   const int32_t *ideals, uint8_t *flags) {
    scan_job job = {graph, labels, ideals, flags, NULL};
    run(context, scan_task, &job);
}

static void join_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const scan_job *job = argument;
    const km_node_graph graph = job->graph;
    const int64_t end = KM_MIN(graph.nodes, (task + 1) * TASK_NODES);
    for (int32_t node = (int32_t)(task * TASK_NODES); node < end; node++) {
        for (int64_t edge = graph.starts[node]; edge < graph.starts[node + 1]; edge++) {
            if (graph.neighbors[edge] < node)
                km_join_sets(job->parents, node, graph.neighbors[edge]);
        }
    }
}

void km_pair_components(km_context *context, km_node_graph graph, int32_t *out) {
    scan_job job = {graph, .parents = out};
    for (int32_t node = 0; node < graph.nodes; node++) out[node] = node;
    run(context, join_task, &job);
    for (int32_t node = 0; node < graph.nodes; node++) out[node] = out[out[node]];
}
