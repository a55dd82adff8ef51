#include "assign/filter_verify.h"

#include <string.h>

#include "assign/verification.h"
#include "kernels/filter/error_bounds.h"

km_block_filter *km_block_filter_new(const km_pass *pass, const km_plan *plan, int64_t width) {
    km_context *context = pass->context;
    km_block_filter *filter = km_allocate_zeros(context, 1, sizeof *filter);
    if (!filter) return NULL;
    km_data_scaling(context, pass->data);
    filter->plan = *plan;
    filter->centers = km_centers_new(context, pass->data, plan->centers, width, plan->quantized);
    filter->workspaces = km_allocate_zeros(context, plan->threads, sizeof *filter->workspaces);
    if (!context->status) return filter;
    km_block_filter_free(filter);
    return NULL;
}

km_workspace *km_workspace_for(km_context *context, const km_block_filter *filter, int thread) {
    KM_ASSERT(thread < filter->plan.threads);
    km_workspace **slot = filter->workspaces + thread;
    if (!*slot && (*slot = km_allocate_zeros(context, 1, sizeof **slot))) {
        km_workspace *workspace = *slot;
        const km_panels *panels = &filter->centers.panels;
        const int64_t rows = filter->plan.block_rows;
        if (!filter->plan.rows.starts)
            workspace->floats = km_pack_new(context, KM_FLOAT32, rows, panels->columns);
        workspace->bounds =
            km_allocate(context, km_bounds_size(rows, panels->groups), sizeof(float));
        workspace->approx_dists = km_allocate(context, KM_PANEL * panels->width, sizeof(float));
        const int64_t most_pairs = KM_LIST + KM_PANEL * panels->width;
        workspace->pairs.rows = km_allocate(context, most_pairs, sizeof(int32_t));
        workspace->pairs.positions = km_allocate(context, most_pairs, sizeof(int32_t));
        km_block *block = &workspace->block;
        block->candidate_masks =
            km_allocate(context, rows / context->kernels->lanes * panels->groups, sizeof(uint16_t));
        block->cursors = km_allocate(context, 2 * panels->groups, sizeof(int32_t));
        block->least = km_allocate(context, panels->groups * rows + KM_PANEL, sizeof(int32_t));
        block->next = km_allocate(context, panels->groups * rows + KM_PANEL, sizeof(int32_t));
    }
    return context->status ? NULL : *slot;
}

const km_pack *km_quantized_scratch(km_context *context, const km_block_filter *filter,
                                    km_workspace *workspace) {
    const km_panels *panels = &filter->centers.panels;
    if (!workspace->quantized.values)
        workspace->quantized =
            km_pack_new(context, panels->quantized_form, filter->plan.block_rows, panels->columns);
    return context->status ? NULL : &workspace->quantized;
}

static void free_workspace(km_workspace *workspace) {
    if (!workspace) return;
    km_pack_free(&workspace->floats);
    km_pack_free(&workspace->quantized);
    km_free(workspace->bounds);
    km_free(workspace->approx_dists);
    km_free(workspace->pairs.rows);
    km_free(workspace->pairs.positions);
    km_free(workspace->block.candidate_masks);
    km_free(workspace->block.cursors);
    km_free(workspace->block.least);
    km_free(workspace->block.next);
    km_free(workspace);
}

void km_block_filter_free(km_block_filter *filter) {
    if (!filter) return;
    for (int t = 0; filter->workspaces && t < filter->plan.threads; t++)
        free_workspace(filter->workspaces[t]);
    km_free(filter->workspaces);
    km_centers_free(&filter->centers);
    km_centers_free(&filter->means);
    km_free(filter->gaps);
    km_free(filter);
}

km_block *km_open_block(const km_block_filter *filter, km_workspace *workspace, float *bounds,
                        int64_t rows, int64_t index, const km_drifts *drifts) {
    km_block *block = &workspace->block;
    const int64_t size = filter->plan.block_rows, groups = filter->centers.panels.groups;
    KM_ASSERT(index * size < rows);
    block->count = (int32_t)KM_MIN(size, rows - index * size);
    block->drops_bounds = 0;
    block->epoch = drifts ? drifts->epoch : 0;
    float *start = bounds ? bounds + index * km_bounds_size(size, groups) : workspace->bounds;
    block->positions = (int32_t *)start;
    block->upper = start + size;
    block->lower = block->upper + size;
    return block;
}

typedef struct {
    const km_pass *pass;
    const km_block_filter *filter;
    const km_chunk *chunk;
    const km_drifts *drifts;
    int has_bounds; /* from the last pass */
} filter_job;

/* The block's pending rows in this form. */
static km_pack pack_pending(const km_pass *pass, km_workspace *workspace, km_form form,
                            int64_t first) {
    const km_kernels *kernels = pass->context->kernels;
    const km_data *data = pass->data;
    const km_block *block = &workspace->block;
    if (form == KM_FLOAT32) {
        kernels->pack(&data->rows, &data->scaling, first,
                      block->pending_count == block->count ? NULL : block->pending,
                      block->pending_count, KM_MAX_ROW_NORM, &workspace->floats);
        return workspace->floats;
    }
    if (data->cache.values) return km_pack_from(&data->cache, first);
    km_quantize_rows(kernels, data, first, block->count, &workspace->floats, &workspace->quantized);
    return workspace->quantized;
}

/* Quantization is dropped while the candidates that it leaves cost more than floats would. It is
 * tried again once floats have done this many times the work that was lost. */
#define RETRY_AFTER 30
#define CREDIT_KEPT 0.75

static int tries_quantized(const km_plan *plan, const km_workspace *workspace) {
    return plan->quantized && (workspace->credit >= 0 || plan->allowed.forced);
}

static void update_credit(const km_block_filter *filter, km_workspace *workspace, km_form form,
                          int32_t rows, int64_t filtered, int64_t refiltered, int64_t verified) {
    const km_costs costs = filter->plan.costs;
    const double panels = (double)filter->centers.panels.width / KM_PANEL;
    const double by_floats = costs.floats * panels * (double)filtered + costs.read * rows;
    if (km_is_quantized(form)) {
        const double spent = costs.quantized * panels * (double)(filtered + refiltered) +
                             costs.verify * (double)verified;
        workspace->credit = CREDIT_KEPT * workspace->credit + by_floats - spent;
    } else {
        workspace->credit = KM_MIN(0, workspace->credit + by_floats / RETRY_AFTER);
    }
}

static km_form choose_form(const filter_job *job, const km_workspace *workspace) {
    const km_plan *plan = &job->filter->plan;
    const km_panels *panels = &job->filter->centers.panels;
    if (plan->rows.starts) return KM_SPARSE;
    if (!tries_quantized(plan, workspace)) return KM_FLOAT32;
    if (!job->has_bounds || job->pass->data->cache.values || plan->allowed.forced)
        return panels->quantized_form;
    /* Without a cache, all rows of a block must be quantized, however few are pending. */
    const km_costs costs = plan->costs;
    const double products = (double)(panels->width * workspace->pairs_lately) / KM_PANEL;
    const double spent = (costs.read + costs.quantize) * workspace->block.count;
    const double saved =
        costs.read * workspace->block.pending_count + (costs.floats - costs.quantized) * products;
    return spent < saved ? panels->quantized_form : KM_FLOAT32;
}

double km_own_group_cycles(const km_block_filter *filter) {
    return 10 + 3 * (double)filter->centers.panels.groups / filter->plan.kernels->lanes;
}

/* Without gaps, meeting the own groups first typically rules out this share of the others. */
#define TIGHTENING_SHARE 0.12

static int meets_own_first(const filter_job *job, const km_workspace *workspace, km_form form) {
    const km_block_filter *filter = job->filter;
    const km_panels *panels = &filter->centers.panels;
    if (filter->gaps) return 1;
    if (!job->has_bounds || panels->groups == 1) return 0;
    const km_costs costs = filter->plan.costs;
    const double rows = workspace->block.pending_count;
    const double others = (double)workspace->pairs_lately - rows;
    const double saved = TIGHTENING_SHARE * others * (double)(panels->width / KM_PANEL) *
                         (km_is_quantized(form) ? costs.quantized : costs.floats);
    return saved > rows * km_own_group_cycles(filter);
}

/* Returns the (row, group) pairs that it computed. */
static int64_t filter_pending(const filter_job *job, km_workspace *workspace, km_form form,
                              const km_pack *pack) {
    const km_kernels *kernels = job->pass->context->kernels;
    const km_block_filter *filter = job->filter;
    const km_panels *panels = &filter->centers.panels;
    km_block *block = &workspace->block;
    if (!meets_own_first(job, workspace, form)) return kernels->filter(form, block, pack, panels);
    const int32_t count = block->pending_count;
    if (!job->has_bounds)
        kernels->guess_groups(form, block, pack, &filter->means.panels, panels->width);
    workspace->gap_counts.rows += count;
    workspace->gap_counts.pruned += kernels->filter_own_groups(
        form, block, pack, panels, job->has_bounds ? job->drifts : NULL, filter->gaps);
    return count + kernels->filter(form, block, pack, panels);
}

/* Labels the pending rows of the workspace's block, which holds the rows from `first` on. */
static void label_pending(const filter_job *job, km_workspace *workspace, int thread,
                          int64_t first) {
    const km_pass *pass = job->pass;
    const km_kernels *kernels = pass->context->kernels;
    const km_panels *panels = &job->filter->centers.panels;
    const int32_t *order = job->filter->centers.order;
    km_block *block = &workspace->block;
    const int32_t count = block->pending_count;
    int32_t *labels = job->chunk->labels + first, held[KM_BLOCK], changed[KM_LIST];
    if (job->has_bounds) memcpy(held, block->positions, (size_t)block->count * sizeof *held);

    const km_form form = choose_form(job, workspace);
    if (km_is_quantized(form) && !pass->data->cache.values &&
        !km_quantized_scratch(pass->context, job->filter, workspace))
        return;
    const km_pack pack = pack_pending(pass, workspace, form, first);
    const int64_t verified = workspace->work.reference;
    const int64_t filtered = filter_pending(job, workspace, form, &pack);
    const int64_t refiltered =
        block->pending_count
            ? km_verify_pending(pass, &job->filter->centers, workspace, thread, first, form, &pack)
            : 0;

    if (job->has_bounds) {
        const int32_t changes = kernels->differences(held, block->positions, block->count, changed);
        for (int32_t i = changes; i-- > 0;)
            labels[changed[i]] = order[block->positions[changed[i]]];
    } else {
        for (int32_t i = 0; i < count; i++) labels[i] = order[block->positions[i]];
    }
    workspace->pairs_lately = filtered;
    *(km_is_quantized(form) ? &workspace->work.quantized : &workspace->work.floats) +=
        (filtered + refiltered) * panels->width;
    update_credit(job->filter, workspace, form, count, filtered, refiltered,
                  workspace->work.reference - verified);
}

/* More bytes of rows would leave the second-level cache before they are read. */
enum { MOST_AHEAD = 1 << 19 };

/* Names what the filter should prefetch for block `index`: its bounds, and also its rows if the
 * current block suggests that most will be read. */
static void look_ahead(const filter_job *job, km_workspace *workspace, int64_t index) {
    const km_rows *rows = &job->pass->data->rows;
    km_block *block = &workspace->block;
    memset(block->ahead, 0, sizeof block->ahead);
    const int64_t size = job->filter->plan.block_rows, groups = job->filter->centers.panels.groups;
    const int64_t count = KM_MIN(size, rows->count - index * size);
    if (count <= 0) return;
    if (job->chunk->memory) {
        const int64_t bytes = km_bounds_size(size, groups) * (int64_t)sizeof(float);
        const char *start = (const char *)job->chunk->memory + index * bytes;
        block->ahead[0] = (km_ahead){start, start + bytes, 0};
    }
    if (!rows->starts && (groups > 1 || !job->has_bounds) &&
        2 * block->pending_count > block->count) {
        const km_pack *cache = &job->pass->data->cache;
        const int quantized = cache->values && tries_quantized(&job->filter->plan, workspace);
        const int64_t stride = quantized ? cache->stride : rows->stride;
        const char *start = (quantized ? cache->values : rows->values) + index * size * stride;
        if (quantized || (stride == km_row_bytes(rows) && count * stride <= MOST_AHEAD))
            block->ahead[1] = (km_ahead){start, start + count * stride, 0};
    }
    for (int i = 0; i < KM_AHEAD; i++) {
        km_ahead *ahead = block->ahead + i;
        ahead->step = km_round_up(1 + (ahead->end - ahead->at) * KM_AHEAD_ROWS /
                                          KM_MAX(workspace->pairs_lately, size / 8),
                                  64);
    }
}

static void filter_task(void *argument, int64_t index, int thread) {
    const filter_job *job = argument;
    const km_kernels *kernels = job->pass->context->kernels;
    const km_block_filter *filter = job->filter;
    km_workspace *workspace = km_workspace_for(job->pass->context, filter, thread);
    if (!workspace) return;
    km_block *block =
        km_open_block(filter, workspace, job->chunk->memory, job->chunk->count, index, job->drifts);
    block->drops_bounds = !job->chunk->memory;
    if (job->has_bounds) {
        kernels->apply_drift(block, &filter->centers.panels, job->drifts);
    } else {
        kernels->reset_bounds(block, filter->centers.panels.groups);
    }
    if (!block->pending_count) return;
    look_ahead(job, workspace, index + 1);
    label_pending(job, workspace, thread, index * filter->plan.block_rows);
}

void km_filter_verify(const km_pass *pass, km_block_filter *filter, const km_chunk *chunk,
                      const km_drifts *drifts) {
    KM_ASSERT(drifts || !chunk->memory);
    const km_plan *plan = &filter->plan;
    if (plan->rows.starts || (plan->quantized && plan->passes > 1 && chunk->is_lasting))
        km_data_cache(pass->context, pass->data);
    filter_job job = {pass, filter, chunk, drifts, chunk->memory && chunk->is_known};
    km_parallel_for(pass->context, km_divide_up(chunk->count, plan->block_rows),
                    km_filter_cycles(plan) * (double)chunk->count, filter_task, &job);
    for (int t = 0; t < plan->threads; t++) {
        if (filter->workspaces[t]) km_collect_work(pass->work, &filter->workspaces[t]->work);
    }
}
