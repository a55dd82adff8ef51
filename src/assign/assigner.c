#include "assign/assigner.h"

#include "assign/morton_tree.h"

km_assigner km_assigner_new(km_data *data, int32_t *labels, km_allowed allowed, int64_t passes,
                            km_chunk_limits limits) {
    KM_ASSERT(!limits.rows || !data->rows.starts);
    const km_chunk own = {.count = data->rows.count, .labels = labels, .is_lasting = 1};
    return (km_assigner){
        .data = data, .own = own, .allowed = allowed, .passes = passes, .limits = limits};
}

/* Frees all that the current strategy has kept. */
static void switch_to(km_assigner *assigner, const km_strategy *strategy) {
    if (assigner->state) assigner->strategy->free(assigner->state);
    km_free(assigner->own.memory);
    assigner->state = assigner->own.memory = NULL;
    assigner->own.is_known = 0;
    assigner->strategy = strategy;
}

void km_assigner_free(km_assigner *assigner) {
    switch_to(assigner, NULL);
    km_points_free(&assigner->points);
    assigner->points = (km_points){0};
}

static km_pass pass_over(km_context *context, km_assigner *assigner, km_data *data) {
    return (km_pass){context, &assigner->plan, data, &assigner->points, &assigner->work};
}

/* Drops the strategy for good if its last pass cost more than an earlier one in the table would.
 * Chunks that the caller holds would not survive that. */
static void review_strategy(km_assigner *assigner) {
    const km_plan *plan = &assigner->plan;
    if (plan->allowed.forced || plan->chunks.rows) return;
    const km_strategy *other = km_choose_strategy(plan, assigner->strategy);
    if (other && other->cost(plan, NULL) < assigner->strategy->cost(plan, &assigner->work))
        switch_to(assigner, other);
}

static void take_centers(km_context *context, km_assigner *assigner, const double *centers,
                         int64_t count) {
    KM_ASSERT(count > 0);
    const km_rows *rows = &assigner->data->rows;
    if (count == assigner->points.count) {
        review_strategy(assigner);
    } else {
        km_assigner_free(assigner);
        assigner->plan = km_plan_chunks(context, rows, count, assigner->allowed, assigner->passes,
                                        assigner->limits);
        assigner->strategy = km_choose_strategy(&assigner->plan, NULL);
    }
    km_points_set(context, &assigner->points, rows, centers, count);
    assigner->work = (km_work){0};
}

void km_assigner_move(km_context *context, km_assigner *assigner, const double *centers,
                      int64_t count) {
    const double *previous = assigner->points.values;
    take_centers(context, assigner, centers, count);
    const km_pass pass = pass_over(context, assigner, assigner->data);
    while (!context->status && assigner->strategy->prepare &&
           !assigner->strategy->prepare(&pass, &assigner->state, previous)) {
        KM_ASSERT(!assigner->limits.rows);
        switch_to(assigner, km_choose_strategy(&assigner->plan, assigner->strategy));
    }
}

int64_t km_assigner_memory_size(const km_assigner *assigner, int64_t rows) {
    const km_strategy *strategy = assigner->strategy;
    return strategy->memory_size ? strategy->memory_size(&assigner->plan, rows) : 0;
}

void km_assigner_label(km_context *context, km_assigner *assigner, const km_chunk *chunk,
                       km_data *data) {
    if (context->status) return;
    KM_ASSERT(data->rows.count == chunk->count);
    KM_ASSERT(data->rows.columns == assigner->data->rows.columns);
    if (data != assigner->data && assigner->plan.filter) {
        km_morton_tree_free(data->tree); /* It may have another scaling. */
        data->tree = NULL;
        km_data_take_scaling(context, data, &assigner->data->scaling);
    }
    const km_pass pass = pass_over(context, assigner, data);
    assigner->strategy->assign(&pass, assigner->state, chunk);
}

int km_assigner_label_unread(km_context *context, km_assigner *assigner, const km_chunk *chunk) {
    KM_ASSERT(chunk->is_known && !chunk->is_lasting);
    const km_strategy *strategy = assigner->strategy;
    km_data absent = {.rows = assigner->data->rows, .scaling = assigner->data->scaling};
    absent.rows.count = chunk->count;
    absent.rows.values = NULL;
    const km_pass pass = pass_over(context, assigner, &absent);
    if (!chunk->memory || !strategy->skips_rows ||
        !strategy->skips_rows(&pass, assigner->state, chunk))
        return 0;
    strategy->assign(&pass, assigner->state, chunk);
    return 1;
}

static void allocate_own_memory(km_context *context, km_assigner *assigner) {
    KM_ASSERT(!assigner->limits.rows);
    if (assigner->own.memory) return;
    const int64_t size = km_assigner_memory_size(assigner, assigner->own.count);
    if (size) assigner->own.memory = km_allocate(context, size, 4);
}

void km_assigner_assign(km_context *context, km_assigner *assigner, const double *centers,
                        int64_t count) {
    km_assigner_move(context, assigner, centers, count);
    allocate_own_memory(context, assigner);
    km_assigner_label(context, assigner, &assigner->own, assigner->data);
    assigner->own.is_known = 1;
}

void km_assigner_adopt(km_context *context, km_assigner *assigner, const double *centers,
                       int64_t count, const double *sq_dists) {
    km_assigner_free(assigner);
    take_centers(context, assigner, centers, count);
    if (!assigner->strategy->adopt) return;
    allocate_own_memory(context, assigner);
    const km_pass pass = pass_over(context, assigner, assigner->data);
    assigner->own.is_known =
        assigner->strategy->adopt(&pass, &assigner->state, &assigner->own, sq_dists);
}
