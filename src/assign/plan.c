#include "assign/plan.h"

#include "kernels/filter/error_bounds.h"

enum {
    BLOCK_FLOATS = 1 << 18, /* a block of this size stays in the second-level cache */
    SETUP_CYCLES = 20000,   /* to allocate and start a filter */
    MANY_ROWS = 4096,       /* over several passes, so many rows repay a filter by pruning */
    CHUNKED_ROWS = 8192     /* chunks share the cost of the centers, so they count as this many */
};

static int uses_filter(const km_plan *plan) {
    const km_rows *rows = &plan->rows;
    if (!plan->allowed.filter) return 0;
    if (!rows->starts && km_rounding_rate(rows->columns) > KM_MAX_RATE) return 0;
    if (plan->allowed.forced || (plan->passes != 1 && rows->count >= MANY_ROWS)) return 1;
    const double count = (double)rows->count, padded = (double)km_round_up(plan->centers, KM_PANEL);
    const double setup = SETUP_CYCLES + padded * (80 + 3 * (double)rows->columns);
    const double by_reference = count * (double)plan->centers * plan->costs.reference;
    return setup + count * km_filter_cycles(plan) <= by_reference;
}

static int uses_quantized(const km_plan *plan, double full_passes) {
    const km_rows *rows = &plan->rows;
    if (!plan->filter || !plan->allowed.quantized) return 0;
    if (rows->starts || !plan->kernels->int8_limit || rows->columns > KM_QUANTIZED_COLUMNS)
        return 0;
    if (plan->allowed.forced) return 1;

    /* Cached quantized rows cost fresh memory and must be read back. An int8 filter typically
     * leaves one candidate to verify for every third row. */
    const km_costs costs = plan->costs;
    const int is_int8 = km_quantized_form(plan->kernels, rows->columns) == KM_INT8;
    const double cache =
        plan->passes == 1 ? 0 : costs.quantize / full_passes + costs.read / (is_int8 ? 4 : 2);
    const double panels = (double)km_divide_up(plan->centers, KM_PANEL);
    const double by_quantized = (costs.read + costs.quantize) / full_passes + cache +
                                panels * costs.quantized + (is_int8 ? costs.verify / 3 : 0);
    return by_quantized <= km_filter_cycles(plan);
}

static int32_t choose_block_rows(const km_plan *plan) {
    const double length = 1 + km_row_length(&plan->rows);
    double size = KM_MIN(KM_BLOCK, (plan->quantized ? 2 : 1) * BLOCK_FLOATS / length);
    /* A block is never interrupted, and each thread should get several. */
    size = KM_MIN(size, 0x1p32 / (length * (double)plan->centers));
    size = KM_MIN(size, KM_MAX(128, (double)plan->rows.count / (4 * plan->threads)));
    int64_t rows = KM_MIN(plan->rows.count, (int64_t)size + (size < 1));
    /* Bounds are kept in whole blocks, so a chunk should have several. */
    if (plan->chunks.rows) rows = KM_MIN(rows, km_divide_up(plan->chunks.rows, 8 * plan->threads));
    return (int32_t)km_round_up(rows, KM_PANEL);
}

void km_tune_plan(km_plan *plan, int64_t full_passes) {
    plan->quantized = uses_quantized(plan, (double)full_passes);
    plan->block_rows = choose_block_rows(plan);
    KM_ASSERT(plan->block_rows <= KM_BLOCK);
}

km_plan km_plan_chunks(const km_context *context, const km_rows *sample, int64_t centers,
                       km_allowed allowed, int64_t passes, km_chunk_limits chunks) {
    km_plan plan = {context->kernels, context->threads,
                    *sample,          centers,
                    passes,           allowed,
                    chunks,           .costs = km_estimate(context->kernels, sample)};
    if (chunks.rows) plan.rows.count = KM_MAX(chunks.rows, CHUNKED_ROWS);
    plan.filter = uses_filter(&plan);
    km_tune_plan(&plan, passes);
    return plan;
}

km_plan km_choose_plan(const km_context *context, const km_rows *rows, int64_t centers,
                       km_allowed allowed, int64_t passes) {
    return km_plan_chunks(context, rows, centers, allowed, passes, (km_chunk_limits){0, 0});
}
