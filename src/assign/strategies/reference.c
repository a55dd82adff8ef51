/* The "reference" strategy: every row against every center, by the reference formula.
 *
 * This is Lloyd's assignment step by brute force. It needs no set-up, so it is the quickest way
 * through a small job, and it serves rows that are too long for a filter's error bounds. */
#include <math.h>

#include "assign/strategy.h"

typedef struct {
    const km_pass *pass;
    const km_chunk *chunk;
} reference_job;

static int applies(const km_plan *plan) {
    (void)plan;
    return 1;
}

/* The plan has already compared this strategy with a filter and its set-up. */
static double cost(const km_plan *plan, const km_work *last) {
    (void)last;
    const double pairs = (double)plan->rows.count * (double)plan->centers;
    return plan->filter ? INFINITY : pairs * plan->costs.reference;
}

static void reference_task(void *argument, int64_t index, int thread) {
    const reference_job *job = argument;
    const km_pass *pass = job->pass;
    const int64_t first = index * pass->plan->block_rows;
    const int32_t count = (int32_t)KM_MIN(pass->plan->block_rows, job->chunk->count - first);
    int32_t *labels = job->chunk->labels + first;
    double least[KM_BLOCK], sq_dists[KM_BLOCK];
    for (int32_t i = 0; i < count; i++) least[i] = INFINITY;
    for (int32_t center = 0; center < pass->points->count; center++) {
        if (center % 64 == 63 && km_stopped(pass->context, thread)) return;
        km_distances(pass->context->kernels, &pass->data->rows, first, NULL, count, pass->points,
                     NULL, center, sq_dists);
        for (int32_t i = 0; i < count; i++) {
            labels[i] = sq_dists[i] < least[i] ? center : labels[i];
            least[i] = KM_MIN(least[i], sq_dists[i]);
        }
    }
}

static void assign(const km_pass *pass, void *state, const km_chunk *chunk) {
    (void)state;
    reference_job job = {pass, chunk};
    const int64_t pairs = chunk->count * pass->points->count;
    pass->work->reference += pairs;
    km_parallel_for(pass->context, km_divide_up(chunk->count, pass->plan->block_rows),
                    (double)pairs * pass->plan->costs.reference, reference_task, &job);
}

const km_strategy km_reference_strategy = {
    .name = "reference", .algorithm = KM_LLOYD, .applies = applies, .cost = cost, .assign = assign};
