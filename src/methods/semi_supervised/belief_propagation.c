/* The sum-product updates. A message is linear in the other end's cavity, so none is stored. */
#include "methods/semi_supervised/belief_propagation.h"

/* Beliefs stay above this, so that a row with thousands of pairs can still change its mind. */
#define LEAST_BELIEF 1e-200

enum { POLL_ROWS = 4096 };

static void normalize(double *values, int64_t count) {
    double sum = 0;
    for (int64_t c = 0; c < count; c++) sum += values[c];
    const double scale = 1 / sum;
    for (int64_t c = 0; c < count; c++) values[c] = KM_MAX(values[c] * scale, LEAST_BELIEF);
}

/* The likelihood of a pair, if the other row is in the same cluster with probability `same`. */
KM_INLINE double message(int is_must, double error_rate, double same) {
    const double slope = 1 - 2 * error_rate;
    return is_must ? error_rate + slope * same : 1 - error_rate - slope * same;
}

static void update_row(const km_pair_graph *graph, int64_t row, const double *evidence,
                       double *cavities, double *restrict belief) {
    const int64_t k = graph->clusters, first = graph->starts[row], last = graph->starts[row + 1];
    const double rate = graph->error_rate;
    for (int64_t c = 0; c < k; c++) belief[c] = evidence[c];
    normalize(belief, k);
    for (int64_t at = first; at < last; at++) {
        const int64_t end = graph->ends[at];
        const int is_must = graph->is_must[end / 2];
        const double *other = cavities + (end ^ 1) * k;
        for (int64_t c = 0; c < k; c++) belief[c] *= message(is_must, rate, other[c]);
        normalize(belief, k);
    }
    for (int64_t at = first; at < last; at++) {
        const int64_t end = graph->ends[at];
        const int is_must = graph->is_must[end / 2];
        const double *other = cavities + (end ^ 1) * k;
        double *own = cavities + end * k;
        for (int64_t c = 0; c < k; c++) own[c] = belief[c] / message(is_must, rate, other[c]);
        normalize(own, k);
    }
}

void km_propagate_beliefs(km_context *context, km_pair_graph graph, const double *evidence,
                          int sweeps, double *cavities, double *beliefs) {
    KM_ASSERT(graph.error_rate > 0 && graph.error_rate < 0.5);
    for (int sweep = 0; sweep < sweeps; sweep++) {
        for (int64_t row = 0; row < graph.rows; row++) {
            if (row % POLL_ROWS == POLL_ROWS - 1 && km_stopped(context, 0)) return;
            const int64_t at = row * graph.clusters;
            update_row(&graph, row, evidence + at, cavities, beliefs + at);
        }
    }
}
