#include "constrained/node_costs.h"

#include <string.h>

enum {
    LONE_FILTER_NODES = 2, /* a filter for one node costs about as much as for so many in a batch */
    SCATTERED_COST = 4,    /* how much more a node costs a reader than it costs a pass over all */
    FEW_CENTERS = 16,      /* the bounds of all nodes are small enough with so many centers, */
    BOUNDS_SHARE = 8       /* or if the rows take so many times their memory */
};

void km_node_filter(km_context *context, const km_node_part *part, int thread, const int32_t *rows,
                    int32_t count, float *const *out) {
    const km_interval_filter *filter = &part->filter;
    const km_interval_batch *batch =
        km_interval_filter_run(context, filter, thread, rows, count, 0);
    const int64_t centers = filter->points.count;
    for (int32_t i = 0; i < count; i++) {
        float *low = out[i], *high = low + centers;
        if (batch) {
            memcpy(low, batch->low + i * filter->stride, (size_t)centers * sizeof *low);
            memcpy(high, batch->high + i * filter->stride, (size_t)centers * sizeof *high);
        } else {
            for (int64_t c = 0; c < centers; c++) low[c] = 0, high[c] = KM_HUGE;
        }
    }
}

typedef struct {
    km_context *context;
    const km_node_part *part;
} filter_job;

static void filter_task(void *argument, int64_t task, int thread) {
    const filter_job *job = argument;
    const km_node_part *part = job->part;
    const int64_t first = task * part->filter.rows, size = 2 * part->filter.points.count;
    const int32_t count = (int32_t)KM_MIN(part->filter.rows, part->count - first);
    float *out[KM_INTERVAL_ROWS];
    for (int32_t i = 0; i < count; i++) out[i] = part->bounds + (first + i) * size;
    km_node_filter(job->context, part, thread, part->rows + first, count, out);
}

/* Filters all nodes at once, if the readers of the last centers would have gained by that. */
static void share_bounds(km_context *context, km_node_part *part, double cycles_a_node) {
    const int64_t size = 2 * part->filter.points.count;
    const double row_bytes = sizeof(float) * km_row_length(&part->filter.data->rows);
    const int are_small =
        size <= 2 * FEW_CENTERS || BOUNDS_SHARE * sizeof(float) * (double)size <= row_bytes;
    if (SCATTERED_COST * part->filtered < part->count || !part->filter.centers.order ||
        !are_small) {
        km_free(part->bounds);
        part->bounds = NULL;
        return;
    }
    if (!part->bounds) part->bounds = km_allocate(context, part->count * size, sizeof(float));
    filter_job job = {context, part};
    km_parallel_for(context, km_divide_up(part->count, part->filter.rows),
                    cycles_a_node * (double)part->count, filter_task, &job);
}

/* Quantization is dropped for good once its extra candidates cost more than floats would. */
static void review_quantization(km_costs estimate, km_node_part *part) {
    const double panels = (double)part->filter.stride / KM_PANEL;
    const double saved =
        (double)part->filtered * (estimate.read + panels * (estimate.floats - estimate.quantized));
    if (!part->allowed.forced && estimate.verify * (double)part->verified > 2 * saved)
        part->allowed.quantized = 0;
}

void km_node_costs_set(km_context *context, km_node_costs *costs, const double *centers) {
    costs->kernels = context->kernels;
    for (int p = 0; p < 2 && !context->status; p++) {
        km_node_part *part = costs->parts + p;
        if (part->count == 0) continue;
        const km_costs estimate = km_estimate(context->kernels, &part->filter.data->rows);
        review_quantization(estimate, part);
        km_interval_filter_set(context, &part->filter, centers, costs->centers, part->allowed);
        const double cycles = km_interval_filter_cycles(context->kernels, &part->filter);
        if (context->status) return;
        share_bounds(context, part, cycles);
        part->filtered = part->verified = 0;
        part->prefers_filter = part->bounds || LONE_FILTER_NODES * cycles < 2 * estimate.verify;
    }
}

void km_node_costs_free(km_node_costs *costs) {
    for (int p = 0; p < 2; p++) {
        km_interval_filter_free(&costs->parts[p].filter);
        km_free(costs->parts[p].bounds);
    }
}

double km_node_sq_dist(const km_node_costs *costs, int64_t node, int32_t center) {
    KM_ASSERT(0 <= center && center < costs->centers);
    double sq_dist;
    km_interval_filter_verify(costs->kernels, &costs->parts[km_node_part_of(costs, node)].filter,
                              km_node_row(costs, node), &center, 1, &sq_dist);
    return sq_dist;
}
