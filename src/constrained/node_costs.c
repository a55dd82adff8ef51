#include "constrained/node_costs.h"

/* A filter for a single node costs about as much as for so many in a batch. */
enum { LONE_FILTER_NODES = 2 };

/* Quantization is dropped for good once its extra candidates cost more than floats would. */
static void review_quantization(km_costs estimate, km_node_part *part) {
    const double panels = (double)part->filter.stride / KM_PANEL;
    const double saved =
        (double)part->filtered * (estimate.read + panels * (estimate.floats - estimate.quantized));
    if (!part->allowed.forced && estimate.verify * (double)part->verified > 2 * saved)
        part->allowed.quantized = 0;
    part->filtered = part->verified = 0;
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
        part->prefers_filter = LONE_FILTER_NODES * cycles < 2 * estimate.verify;
    }
}

void km_node_costs_free(km_node_costs *costs) {
    for (int p = 0; p < 2; p++) km_interval_filter_free(&costs->parts[p].filter);
}

double km_node_sq_dist(const km_node_costs *costs, int64_t node, int32_t center) {
    KM_ASSERT(0 <= center && center < costs->centers);
    double sq_dist;
    km_interval_filter_verify(costs->kernels, &costs->parts[km_node_part_of(costs, node)].filter,
                              km_node_row(costs, node), &center, 1, &sq_dist);
    return sq_dist;
}
