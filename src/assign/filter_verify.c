#include "assign/filter_verify.h"

#include <math.h>
#include <string.h>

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
        block->cursors = km_allocate(context, panels->groups, sizeof(int32_t));
        block->least = km_allocate(context, panels->groups * rows + KM_PANEL, sizeof(int32_t));
        block->next = km_allocate(context, panels->groups * rows + KM_PANEL, sizeof(int32_t));
    }
    return context->status ? NULL : *slot;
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
    km_free(filter);
}

km_block *km_open_block(const km_block_filter *filter, km_workspace *workspace, float *bounds,
                        int64_t rows, int64_t index, const km_drifts *drifts) {
    km_block *block = &workspace->block;
    const int64_t size = filter->plan.block_rows, groups = filter->centers.panels.groups;
    KM_ASSERT(index * size < rows);
    block->count = (int32_t)KM_MIN(size, rows - index * size);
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

typedef struct {
    double sq_dist;
    int32_t label;
} nearest;

/* The verification of one block's candidates. */
typedef struct {
    const km_pass *pass;
    const km_centers *centers;
    km_workspace *workspace;
    int64_t first;
    nearest best[KM_BLOCK]; /* the center at each row's position, once verified */
} verification;

/* The reference formula's own error in scaled coordinates, beyond a relative one. */
static double formula_slack(const verification *check, int32_t row) {
    const km_data *data = check->pass->data;
    if (!data->rows.starts) return KM_UNDERFLOW;
    const float norm = data->cache.norms[check->first + row];
    return norm < 0 ? INFINITY : km_slack(norm, data->cache.errors[check->first + row]);
}

/* Brings each row's pairs together, in their order, so that a row is fetched once. */
static void sort_by_row(const km_pairs *pairs, int32_t done, int32_t count, int32_t block_rows,
                        int32_t *rows, int32_t *positions) {
    int32_t places[KM_BLOCK + 1];
    memset(places, 0, (size_t)(block_rows + 1) * sizeof *places);
    for (int32_t i = done; i < done + count; i++) places[pairs->rows[i] + 1]++;
    for (int32_t row = 0; row < block_rows; row++) places[row + 1] += places[row];
    for (int32_t i = done; i < done + count; i++) {
        const int32_t place = places[pairs->rows[i]]++;
        rows[place] = pairs->rows[i];
        positions[place] = pairs->positions[i];
    }
}

/* Verifies the listed pairs. Each row keeps the nearer center, and the farther one lowers the bound
 * of its group. */
static void verify_pairs(verification *check) {
    const km_pass *pass = check->pass;
    const km_panels *panels = &check->centers->panels;
    const double scale = pass->data->scaling.scale;
    km_block *block = &check->workspace->block;
    km_pairs *pairs = &check->workspace->pairs;
    for (int32_t done = 0; done < pairs->count; done += KM_BLOCK) {
        const int32_t count = KM_MIN(KM_BLOCK, pairs->count - done);
        const int32_t *rows = pairs->rows + done, *positions = pairs->positions + done;
        int32_t labels[KM_BLOCK], sorted_rows[KM_BLOCK], sorted_positions[KM_BLOCK];
        if (count > block->count / 8) {
            sort_by_row(pairs, done, count, block->count, sorted_rows, sorted_positions);
            rows = sorted_rows, positions = sorted_positions;
        }
        double sq_dists[KM_BLOCK];
        for (int32_t i = 0; i < count; i++) labels[i] = check->centers->order[positions[i]];
        km_distances(pass->context->kernels, &pass->data->rows, check->first, rows, count,
                     pass->points, labels, 0, sq_dists);
        for (int32_t i = 0; i < count; i++) {
            nearest *best = check->best + rows[i];
            const int32_t holder = block->positions[rows[i]];
            if (best->label < 0) {
                *best = (nearest){sq_dists[i], labels[i]};
                continue;
            }
            const int wins = (sq_dists[i] < best->sq_dist) |
                             ((sq_dists[i] == best->sq_dist) & (labels[i] < best->label));
            const double lost =
                KM_MAX(sq_dists[i], best->sq_dist) * scale * scale - formula_slack(check, rows[i]);
            const float bound =
                km_stamp(sqrtf((float)(lost > 0 ? KM_MIN(lost, KM_HUGE) : 0)), block->epoch);
            float *lower = km_lower(block, panels->groups, rows[i],
                                    (wins ? holder : positions[i]) / (int32_t)panels->width);
            *lower = KM_MIN(*lower, bound);
            *best = (nearest){KM_MIN(sq_dists[i], best->sq_dist), wins ? labels[i] : best->label};
            block->positions[rows[i]] = wins ? positions[i] : holder;
        }
    }
    check->workspace->work.reference += pairs->count;
    pairs->count = 0;
}

/* Decides the pending rows by the reference formula, among the candidates that the filter left.
 * Returns the (row, group) pairs whose approximate distances it computed again to list them. */
static int64_t verify_pending(const filter_job *job, km_workspace *workspace, int thread,
                              int64_t first, km_form form, const km_pack *pack) {
    const km_pass *pass = job->pass;
    const km_kernels *kernels = pass->context->kernels;
    const km_panels *panels = &job->filter->centers.panels;
    const double scale = pass->data->scaling.scale;
    km_block *block = &workspace->block;
    km_pairs *pairs = &workspace->pairs;
    verification check;
    check.pass = pass, check.centers = &job->filter->centers;
    check.workspace = workspace, check.first = first;
    for (pairs->count = 0; pairs->count < block->pending_count; pairs->count++) {
        const int32_t row = pairs->rows[pairs->count] = block->pending[pairs->count];
        pairs->positions[pairs->count] = block->leaders[row] = block->positions[row];
        check.best[row].label = -1;
    }
    int64_t refiltered = 0;
    for (int64_t group = 0; group < panels->groups; group++) {
        int32_t rows[KM_LIST];
        const int32_t count = kernels->list_candidates(block, panels->groups, group, rows);
        for (int32_t done = 0; done < count; done += KM_PANEL) {
            kernels->shortlist(form, block, pack, panels, group, rows + done,
                               KM_MIN(KM_PANEL, count - done), workspace->approx_dists, pairs);
            if (pairs->count <= KM_BLOCK) continue;
            verify_pairs(&check);
            if (km_stopped(pass->context, thread)) return refiltered;
        }
        refiltered += count;
    }
    verify_pairs(&check);
    for (int32_t i = 0; i < block->pending_count; i++) {
        const int32_t row = block->pending[i];
        const double sq_dist = check.best[row].sq_dist * scale * scale + formula_slack(&check, row);
        block->upper[row] = sqrtf((float)KM_MIN(sq_dist, KM_HUGE)) * (1 + 0x1p-20f);
    }
    return refiltered;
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
    memcpy(held, block->positions, (size_t)block->count * sizeof *held);

    const km_form form = choose_form(job, workspace);
    if (km_is_quantized(form) && !pass->data->cache.values && !workspace->quantized.values) {
        workspace->quantized =
            km_pack_new(pass->context, form, job->filter->plan.block_rows, panels->columns);
        if (pass->context->status) return;
    }
    const km_pack pack = pack_pending(pass, workspace, form, first);
    const int64_t verified = workspace->work.reference;
    const int64_t filtered = kernels->filter(form, block, &pack, panels);
    const int64_t refiltered =
        block->pending_count ? verify_pending(job, workspace, thread, first, form, &pack) : 0;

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
    if (!rows->starts && groups > 1 && 2 * block->pending_count > block->count) {
        const km_pack *cache = &job->pass->data->cache;
        const int quantized = cache->values && tries_quantized(&job->filter->plan, workspace);
        const int64_t stride = quantized ? cache->stride : rows->stride;
        const char *start = (quantized ? cache->values : rows->values) + index * size * stride;
        if (quantized || stride == km_row_bytes(rows))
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
