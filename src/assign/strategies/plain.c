/* The "plain" strategy: filter-and-verify (filter_verify.h) on every row and center in every pass.
 *
 * This is Lloyd's assignment step as a matrix product. It keeps nothing about a row, so it serves
 * a single pass, algorithm="lloyd", and chunks that have no room for bounds. */
#include "assign/filter_verify.h"

enum { GROUP_FLOATS = 8192 }; /* a group of this size stays in the first-level cache */

static int applies(const km_plan *plan) { return plan->filter; }

static double cost(const km_plan *plan, const km_work *last) {
    (void)last;
    return (double)plan->rows.count * km_filter_cycles(plan);
}

static int64_t choose_width(const km_plan *plan) {
    const int64_t fitting = km_round_up(1 + GROUP_FLOATS / plan->rows.columns, 2 * KM_PANEL);
    return KM_MIN(km_round_up(plan->centers, KM_PANEL), KM_MIN(KM_MAX_WIDTH, fitting));
}

static int prepare(const km_pass *pass, void **state, const double *previous) {
    (void)previous;
    if (!*state) *state = km_block_filter_new(pass, pass->plan, choose_width(pass->plan));
    km_block_filter *filter = *state;
    if (filter) km_centers_set(pass->context, &filter->centers, pass->data, pass->points, NULL);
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
