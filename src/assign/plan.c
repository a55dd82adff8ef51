#include "assign/plan.h"

#include <math.h>

#include "kernels/filter/error_bounds.h"

/* The costs and thresholds here come from timings on a Zen 5; `python -m bench sweep` checks them.
 */
enum {
    BOUND_BYTES = 256,      /* a row may spend this on bounds and codes, or its own size if more */
    MAX_WIDTH = 1024,       /* a wider group's tags would blur its keys */
    GROUP_FLOATS = 8192,    /* a group of this size stays in the first-level cache */
    BLOCK_FLOATS = 1 << 18, /* a block of this size stays in the second-level cache */
    SETUP_CYCLES = 20000,   /* to allocate and start the filters */
    GROUP_CYCLES = 13,      /* a cheaper group does not repay the upkeep of its bound */
    FULL_PASSES = 4,        /* with bounds and few centers, a whole fit costs about so many */
    BOX_COLUMNS = 4,        /* with more, boxes rule out too little, */
    CROWDED_COLUMNS = 6,    /* or with more than this, */
    CROWDED_CENTERS = 256,  /* given so many centers */
    BOX_VECTORS = 2,        /* of centers; with fewer, bounds finish before the rows are sorted */
    GROUPING_ROWS = 4096,   /* fewer rows do not repay ordering the centers, */
    MANY_ROWS = 4096,       /* nor sorting them into boxes, */
    STEP_ROWS = 8192,       /* nor keeping the centers' steps */
    STEP_COLUMNS = 8        /* with fewer, successive steps are seldom at right angles */
};

km_costs km_estimate(const km_kernels *kernels, const km_rows *rows) {
    const double length = km_row_length(rows), vectors = (double)KM_PANEL / kernels->lanes;
    const int bytes = km_quantized_form(kernels, rows->columns) == KM_INT8;
    const double products = length * (kernels->int8_limit == 127 ? (bytes ? 0.125 : 0.25) : 0.27);
    if (rows->starts) {
        return (km_costs){.reference = 20 + 4 * length,
                          .verify = 20 + 4 * length,
                          .floats = 20 + (2 + vectors) * length};
    }
    return (km_costs){
        .read = 6 + length * (0.1 * km_elements[rows->type].size),
        .quantize = 15 + 0.2 * vectors * length,
        .reference = 8 + 0.2 * sqrt(vectors) * length,
        .verify = 40 + 0.35 * length,
        .floats = vectors * (2 + length / 2),
        .quantized = vectors * (3 + products),
    };
}

static int choose_strategies(const km_kernels *kernels, const km_rows *rows, int64_t centers,
                             int allowed, int64_t passes) {
    const int dense = !rows->starts;
    if (dense && km_rounding_rate(rows->columns) > KM_MAX_RATE) return 0;
    if (!dense || !kernels->int8_limit || rows->columns > KM_QUANTIZED_COLUMNS)
        allowed &= ~KM_QUANTIZED;
    if (!dense || rows->columns > KM_BOX_COLUMNS || rows->count > INT32_MAX) allowed &= ~KM_BOXES;
    if (allowed & KM_FORCED) return allowed;

    const km_costs costs = km_estimate(kernels, rows);
    const double count = (double)rows->count, panels = (double)km_divide_up(centers, KM_PANEL);
    const double layout = SETUP_CYCLES + panels * KM_PANEL * (80 + 3 * (double)rows->columns);
    const double by_floats = costs.read + panels * costs.floats;
    if (count * (double)centers * costs.reference < layout + count * by_floats &&
        (passes == 1 || count < MANY_ROWS))
        return 0;

    if (passes == 1) allowed &= ~(KM_BOUNDS | KM_BOXES);
    const int box_columns = centers < CROWDED_CENTERS ? BOX_COLUMNS : CROWDED_COLUMNS;
    if (rows->columns > box_columns || centers < BOX_VECTORS * kernels->lanes || count < MANY_ROWS)
        allowed &= ~KM_BOXES;

    /* Cached codes cost fresh memory and must be read back. Bytes typically leave the reference
     * formula one pair for every third row. */
    const int bytes = km_quantized_form(kernels, rows->columns) == KM_INT8;
    const double uses = (double)(allowed & KM_BOUNDS ? KM_MIN(passes, FULL_PASSES) : passes);
    const double cache = passes == 1 ? 0 : costs.quantize / uses + costs.read / (bytes ? 4 : 2);
    const double by_codes = (costs.read + costs.quantize) / uses + cache +
                            panels * costs.quantized + (bytes ? costs.verify / 3 : 0);
    if (by_codes > by_floats) allowed &= ~KM_QUANTIZED;
    return allowed;
}

static int64_t choose_width(const km_kernels *kernels, const km_rows *rows, int64_t centers,
                            int strategies) {
    const int64_t all = km_round_up(centers, KM_PANEL);
    if (!(strategies & KM_BOUNDS)) {
        const int64_t fitting = km_round_up(1 + GROUP_FLOATS / rows->columns, 2 * KM_PANEL);
        return KM_MIN(all, KM_MIN(MAX_WIDTH, fitting));
    }
    const km_costs costs = km_estimate(kernels, rows);
    double bytes = km_row_length(rows) * (km_elements[rows->type].size + (rows->starts ? 4 : 0));
    bytes = KM_MAX(bytes, BOUND_BYTES);
    if (strategies & KM_QUANTIZED)
        bytes -= (double)(km_round_up(rows->columns, KM_PANEL) *
                          km_entry_size(km_quantized_form(kernels, rows->columns)));
    if (rows->starts) bytes -= 4 * km_row_length(rows);
    const int64_t most_groups = (int64_t)(bytes / sizeof(float));
    const double panel = strategies & KM_QUANTIZED ? costs.quantized : costs.floats;
    const int64_t repaying = KM_PANEL * (int64_t)ceil(GROUP_CYCLES / panel);
    return KM_MIN(all, KM_MAX(repaying, km_round_up(km_divide_up(centers, most_groups), KM_PANEL)));
}

km_plan km_choose_plan(const km_context *context, const km_rows *rows, int64_t centers, int allowed,
                       int64_t passes) {
    km_plan plan = {.strategies =
                        choose_strategies(context->kernels, rows, centers, allowed, passes)};
    const int forced = allowed & KM_FORCED;
    plan.keeps_steps = !rows->starts && rows->columns <= KM_QUANTIZED_COLUMNS &&
                       rows->columns >= STEP_COLUMNS && (forced || rows->count >= STEP_ROWS);
    plan.orders_centers = !rows->starts && (forced || rows->count >= GROUPING_ROWS);
    plan.width = choose_width(context->kernels, rows, centers, plan.strategies);
    const double length = 1 + km_row_length(rows);
    double size =
        KM_MIN(KM_BLOCK, (plan.strategies & KM_QUANTIZED ? 2 : 1) * BLOCK_FLOATS / length);
    /* A block is never interrupted, and each thread should get several. */
    size = KM_MIN(size, 0x1p32 / (length * (double)centers));
    size = KM_MIN(size, KM_MAX(128, (double)rows->count / (4 * context->threads)));
    plan.block_rows =
        (int32_t)km_round_up(KM_MIN(rows->count, (int64_t)size + (size < 1)), KM_PANEL);
    return plan;
}

km_plan km_plan_chunks(const km_context *context, const km_rows *rows, int64_t centers, int allowed,
                       int64_t passes, int64_t chunk_rows, int64_t most_groups) {
    /* The chunks share what the centers cost, so together they count as many rows. */
    km_rows many = *rows;
    many.count = KM_MAX(chunk_rows, STEP_ROWS);
    allowed &= ~KM_BOXES;
    km_plan plan = km_choose_plan(context, &many, centers, allowed, passes);
    const int64_t width = km_round_up(km_divide_up(centers, KM_MAX(most_groups, 1)), KM_PANEL);
    if (most_groups < 1 || width > KM_MAX(plan.width, MAX_WIDTH)) {
        plan = km_choose_plan(context, &many, centers, allowed & ~KM_BOUNDS, passes);
    } else if (plan.strategies & KM_BOUNDS) {
        plan.width = KM_MAX(plan.width, width);
    }
    /* Bounds are kept in whole blocks, so a chunk should have several. */
    const int64_t share = km_round_up(km_divide_up(chunk_rows, 8 * context->threads), KM_PANEL);
    plan.block_rows = (int32_t)KM_MIN(plan.block_rows, share);
    return plan;
}

int km_boxes_repay(const km_kernels *kernels, const km_rows *rows, int64_t centers, km_plan plan,
                   km_work work) {
    const km_costs costs = km_estimate(kernels, rows);
    const double pair = (2 + (double)rows->columns) / 2 / kernels->lanes;
    const double spent = pair * (double)work.floats + costs.reference * (double)work.reference;
    /* Bounds typically leave a third of the rows, and a sixth of the panels. */
    const double panels = (double)km_divide_up(centers, KM_PANEL);
    const double by_bounds =
        3 + (double)km_divide_up(centers, plan.width) + costs.read / 3 + panels * costs.floats / 6;
    return plan.strategies & KM_FORCED || spent < by_bounds * (double)rows->count;
}
