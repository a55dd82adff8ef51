/* The "plain" strategy: filter-and-verify (filter_verify.h) on every row in every pass.
 *
 * This is Lloyd's assignment step as a matrix product, less what the gaps between centers rule out
 * (center_gaps.h). It keeps nothing about a row, so it serves a single pass, algorithm="lloyd", and
 * chunks that have no room for bounds. */
#include <math.h>

#include "assign/center_gaps.h"
#include "assign/center_groups.h"

enum {
    GROUP_FLOATS = 8192, /* a group of this size stays in the first-level cache */
    GROUP_CYCLES = 8,    /* for a row, to rank a group */
    MOST_GROUPS = 64     /* with gaps */
};

static int applies(const km_plan *plan) { return plan->filter; }

static double cost(const km_plan *plan, const km_work *last) {
    (void)last;
    return (double)plan->rows.count * km_filter_cycles(plan);
}

/* An int8 filter typically computes one group again for each row, to list its candidates. The width
 * balances that against the upkeep of the groups. */
static int64_t choose_width(const km_plan *plan) {
    int64_t width = km_round_up(1 + GROUP_FLOATS / plan->rows.columns, 2 * KM_PANEL);
    if (plan->quantized && km_quantized_form(plan->kernels, plan->rows.columns) == KM_INT8) {
        const double panels = (double)km_divide_up(plan->centers, KM_PANEL);
        const double best = KM_PANEL * sqrt(GROUP_CYCLES * panels / plan->costs.quantized);
        const int64_t tile = KM_MAX(KM_PANEL, 2 * plan->kernels->lanes);
        width = km_round_up(1 + KM_MIN((int64_t)best, 4 * GROUP_FLOATS / plan->rows.columns), tile);
    }
    return KM_MIN(km_round_up(plan->centers, KM_PANEL), KM_MIN(KM_MAX_WIDTH, width));
}

/* Gaps prune groups of near centers, which should be narrow. */
static km_block_filter *new_filter(const km_pass *pass) {
    const km_plan *plan = pass->plan;
    const int64_t width = km_round_up(km_divide_up(plan->centers, MOST_GROUPS), 2 * KM_PANEL);
    if (plan->allowed.forced || width > KM_MAX_WIDTH || !km_gaps_repay(pass, width))
        return km_block_filter_new(pass, plan, choose_width(plan));
    km_block_filter *filter = km_block_filter_new(pass, plan, width);
    if (!filter) return NULL;
    km_group_centers(pass->context, pass->points->values, plan->centers, plan->rows.columns, width,
                     filter->centers.order);
    km_gaps_start(pass, filter);
    return filter;
}

static int prepare(const km_pass *pass, void **state, const double *previous) {
    (void)previous;
    if (!*state) *state = new_filter(pass);
    if (pass->context->status) return 1;
    km_block_filter *filter = *state;
    km_centers_set(pass->context, &filter->centers, pass->data, pass->points, NULL);
    km_gaps_update(pass, filter, 0);
    return 1;
}

static void assign(const km_pass *pass, void *state, const km_chunk *chunk) {
    km_filter_verify(pass, state, chunk, NULL);
}

static void free_state(void *state) { km_block_filter_free(state); }

const km_strategy km_plain_strategy = {
    .name = "plain",
    .quantized_name = "codes",
    .algorithm = KM_LLOYD,
    .applies = applies,
    .cost = cost,
    .prepare = prepare,
    .assign = assign,
    .free = free_state,
};
