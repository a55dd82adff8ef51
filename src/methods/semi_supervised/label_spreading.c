/* The heavy ball steps, on strips of a fixed width, so that a node's sums stay in registers. */
#include "methods/semi_supervised/label_spreading.h"

#include <string.h>

enum { STRIP = 16 };

typedef struct {
    km_context *context;
    km_spreading_graph graph;
    const float *sources;
    int64_t columns;
    float inertia;
    int steps;
    float *masses;
    float *strips; /* [strips][3][nodes][STRIP]: the sources and the last two steps */
} spreading_job;

/* Overwrites the step before `current` with the one after it. */
static void take_step(km_spreading_graph graph, float inertia, const float *sources,
                      const float *current, float *restrict other) {
    for (int64_t node = 0; node < graph.nodes; node++, sources += STRIP, other += STRIP) {
        float sums[STRIP] = {0};
        for (int64_t edge = graph.starts[node]; edge < graph.starts[node + 1]; edge++) {
            const float *neighbor = current + (int64_t)graph.neighbors[edge] * STRIP;
            /* Unrolled whole, this loop makes GCC vectorize over the edges, which is far slower. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC unroll 4
#endif
            for (int c = 0; c < STRIP; c++) sums[c] += graph.weights[edge] * neighbor[c];
        }
        for (int c = 0; c < STRIP; c++) other[c] = other[c] * inertia + sources[c] + sums[c];
    }
}

static void spread_strip(void *argument, int64_t strip, int thread) {
    const spreading_job job = *(spreading_job *)argument;
    const int64_t nodes = job.graph.nodes, size = nodes * STRIP, first = strip * STRIP;
    const size_t row_bytes = (size_t)KM_MIN(STRIP, job.columns - first) * sizeof(float);
    float *sources = job.strips + strip * 3 * size,
          *states[] = {sources + size, sources + 2 * size};
    memset(sources, 0, 3 * (size_t)size * sizeof *sources);
    for (int64_t node = 0; node < nodes; node++)
        memcpy(sources + node * STRIP, job.sources + node * job.columns + first, row_bytes);
    memcpy(states[0], sources, (size_t)size * sizeof *sources);
    for (int step = 0; step < job.steps && !km_stopped(job.context, thread); step++)
        take_step(job.graph, job.inertia, sources, states[step % 2], states[1 - step % 2]);
    const float *last = states[job.steps % 2];
    for (int64_t node = 0; node < nodes; node++)
        memcpy(job.masses + node * job.columns + first, last + node * STRIP, row_bytes);
}

void km_spread_labels(km_context *context, km_spreading_graph graph, const float *sources,
                      int64_t columns, float inertia, int steps, float *masses) {
    const int64_t strips = km_divide_up(columns, STRIP);
    const double cycles = 4.0 * (double)(strips * steps) * (double)graph.starts[graph.nodes];
    spreading_job job = {context, graph, sources, columns, inertia, steps, masses, NULL};
    job.strips = km_allocate(context, strips * 3 * graph.nodes * STRIP, sizeof(float));
    km_parallel_for(context, strips, cycles, spread_strip, &job);
    km_free(job.strips);
}

void km_neighborhood_overlaps(km_context *context, const int32_t *nearest, const double *shares,
                              int64_t nodes, int64_t count, double *overlaps) {
    double *own = km_allocate_zeros(context, nodes, sizeof *own); /* one node's shares, dense */
    if (!own) return;
    for (int64_t first = 0; first < nodes * count; first += count) {
        for (int64_t at = first; at < first + count; at++) own[nearest[at]] = shares[at];
        for (int64_t at = first; at < first + count; at++) {
            const int64_t other = nearest[at] * count;
            double sum = 0;
            for (int64_t e = other; e < other + count; e++) sum += shares[e] * own[nearest[e]];
            overlaps[at] = sum;
        }
        for (int64_t at = first; at < first + count; at++) own[nearest[at]] = 0;
    }
    km_free(own);
}
