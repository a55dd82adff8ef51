#include "assign/filter_verify.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

km_workspace *km_workspace_for(const km_pass *pass, km_workspace **slot) {
    km_context *context = pass->context;
    if (!*slot && (*slot = km_allocate_zeros(context, 1, sizeof **slot))) {
        km_workspace *workspace = *slot;
        const km_panels *panels = &pass->centers->panels;
        const int64_t rows = pass->plan.block_rows;
        if (!pass->data->rows.starts) {
            workspace->floats = km_pack_new(context, KM_FLOAT32, rows, panels->columns);
        }
        workspace->bounds = km_allocate(context, (panels->groups + 2) * rows, sizeof(float));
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
    if (*slot && pass->plan.strategies & KM_QUANTIZED && !pass->data->cache.values &&
        !(*slot)->quantized.values) {
        const km_panels *panels = &pass->centers->panels;
        (*slot)->quantized =
            km_pack_new(context, panels->quantized_form, pass->plan.block_rows, panels->columns);
    }
    return context->status ? NULL : *slot;
}

void km_workspace_free(km_workspace *workspace) {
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
    double square;
    int32_t label;
} verdict;

/* The rows of one block before the reference formula. */
typedef struct {
    const km_pass *pass;
    km_workspace *workspace;
    int64_t first;
    verdict best[KM_BLOCK]; /* of the center at each row's position */
} trial;

/* The reference formula's own error in the frame, beyond a relative one. */
static double formula_slack(const trial *trial, int32_t row) {
    const km_data *data = trial->pass->data;
    if (!data->rows.starts) return KM_UNDERFLOW;
    const float norm = data->cache.norms[trial->first + row];
    return norm < 0 ? INFINITY : km_slack(norm, data->cache.errors[trial->first + row]);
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

/* Computes the listed pairs. Each row keeps the winner, and the loser bounds its group. */
static void verify_pairs(trial *trial) {
    const km_pass *pass = trial->pass;
    const km_panels *panels = &pass->centers->panels;
    const double scale = pass->data->scaling.scale;
    km_block *block = &trial->workspace->block;
    km_pairs *pairs = &trial->workspace->pairs;
    for (int32_t done = 0; done < pairs->count; done += KM_BLOCK) {
        const int32_t count = KM_MIN(KM_BLOCK, pairs->count - done);
        const int32_t *rows = pairs->rows + done, *positions = pairs->positions + done;
        int32_t labels[KM_BLOCK], sorted_rows[KM_BLOCK], sorted_positions[KM_BLOCK];
        if (count > block->count / 8) {
            sort_by_row(pairs, done, count, block->count, sorted_rows, sorted_positions);
            rows = sorted_rows, positions = sorted_positions;
        }
        double squares[KM_BLOCK];
        for (int32_t i = 0; i < count; i++) labels[i] = pass->centers->order[positions[i]];
        km_distances(pass->context->kernels, &pass->data->rows, trial->first, rows, count,
                     pass->points, labels, 0, squares);
        for (int32_t i = 0; i < count; i++) {
            verdict *best = trial->best + rows[i];
            const int32_t holder = block->positions[rows[i]];
            if (best->label < 0) {
                *best = (verdict){squares[i], labels[i]};
                continue;
            }
            const int wins = (squares[i] < best->square) |
                             ((squares[i] == best->square) & (labels[i] < best->label));
            const double lost =
                KM_MAX(squares[i], best->square) * scale * scale - formula_slack(trial, rows[i]);
            const float bound =
                km_stamp(sqrtf((float)(lost > 0 ? KM_MIN(lost, KM_HUGE) : 0)), block->epoch);
            float *lower = km_lower(block, panels->groups, rows[i],
                                    (wins ? holder : positions[i]) / (int32_t)panels->width);
            *lower = KM_MIN(*lower, bound);
            *best = (verdict){KM_MIN(squares[i], best->square), wins ? labels[i] : best->label};
            block->positions[rows[i]] = wins ? positions[i] : holder;
        }
    }
    trial->workspace->work.reference += pairs->count;
    pairs->count = 0;
}

/* Decides the pending rows by the reference formula, among the centers that the keys of the last
 * filter leave in doubt. Returns the (row, group) pairs whose keys that took. */
static int64_t settle(const km_pass *pass, km_workspace *workspace, int thread, int64_t first,
                      km_form form, const km_pack *pack) {
    const km_kernels *kernels = pass->context->kernels;
    const km_panels *panels = &pass->centers->panels;
    const double scale = pass->data->scaling.scale;
    km_block *block = &workspace->block;
    km_pairs *pairs = &workspace->pairs;
    trial trial;
    trial.pass = pass, trial.workspace = workspace, trial.first = first;
    for (pairs->count = 0; pairs->count < block->pending_count; pairs->count++) {
        const int32_t row = pairs->rows[pairs->count] = block->pending[pairs->count];
        pairs->positions[pairs->count] = block->leaders[row] = block->positions[row];
        trial.best[row].label = -1;
    }
    int64_t keyed = 0;
    for (int64_t group = 0; group < panels->groups; group++) {
        int32_t rows[KM_LIST];
        const int32_t count = kernels->list_candidates(block, panels->groups, group, rows);
        for (int32_t done = 0; done < count; done += KM_PANEL) {
            kernels->shortlist(form, block, pack, panels, group, rows + done,
                               KM_MIN(KM_PANEL, count - done), workspace->approx_dists, pairs);
            if (pairs->count <= KM_BLOCK) continue;
            verify_pairs(&trial);
            if (km_stopped(pass->context, thread)) return keyed;
        }
        keyed += count;
    }
    verify_pairs(&trial);
    for (int32_t i = 0; i < block->pending_count; i++) {
        const int32_t row = block->pending[i];
        const double square = trial.best[row].square * scale * scale + formula_slack(&trial, row);
        block->upper[row] = sqrtf((float)KM_MIN(square, KM_HUGE)) * (1 + 0x1p-20f);
    }
    return keyed;
}

/* Codes are dropped while the doubts that they leave cost more than floats would, and are tried
 * again once floats have done this many times the work that was lost. */
#define RETRY_AFTER 30
#define CREDIT_KEPT 0.75

static void keep_credit(const km_pass *pass, km_workspace *workspace, km_form form, int32_t rows,
                        int64_t filtered, int64_t keyed, int64_t references) {
    const km_costs costs = km_estimate(pass->context->kernels, &pass->data->rows);
    const double panels = (double)pass->centers->panels.width / KM_PANEL;
    const double by_floats = costs.floats * panels * (double)filtered + costs.read * rows;
    if (km_is_quantized(form)) {
        const double spent = costs.quantized * panels * (double)(filtered + keyed) +
                             costs.verify * (double)references;
        workspace->credit = CREDIT_KEPT * workspace->credit + by_floats - spent;
    } else {
        workspace->credit = KM_MIN(0, workspace->credit + by_floats / RETRY_AFTER);
    }
}

/* Without a cache, codes must be made for all rows of a block, however few are pending. */
static int codes_repay(const km_pass *pass, const km_workspace *workspace, int fresh) {
    if (fresh || pass->data->cache.values || pass->plan.strategies & KM_FORCED) return 1;
    const km_costs costs = km_estimate(pass->context->kernels, &pass->data->rows);
    const double panels =
        (double)(pass->centers->panels.width * workspace->pairs_lately) / KM_PANEL;
    return (costs.read + costs.quantize) * workspace->block.count <
           costs.read * workspace->block.pending_count + (costs.floats - costs.quantized) * panels;
}

void km_filter_verify(const km_pass *pass, km_workspace *workspace, int thread, int64_t first,
                      int fresh, int32_t *labels) {
    const km_kernels *kernels = pass->context->kernels;
    const km_panels *panels = &pass->centers->panels;
    const int32_t *order = pass->centers->order;
    km_block *block = &workspace->block;
    const int32_t count = block->pending_count;
    if (count == 0) return;
    int32_t held[KM_BLOCK], changed[KM_LIST];
    memcpy(held, block->positions, (size_t)block->count * sizeof *held);

    const int quantized =
        km_tries_quantized(pass->plan, workspace) && codes_repay(pass, workspace, fresh);
    const km_form form = pass->data->rows.starts ? KM_SPARSE
                         : quantized             ? panels->quantized_form
                                                 : KM_FLOAT32;
    const km_pack pack = pack_pending(pass, workspace, form, first);
    const int64_t references = workspace->work.reference;
    const int64_t filtered = kernels->filter(form, block, &pack, panels);
    const int64_t keyed =
        block->pending_count ? settle(pass, workspace, thread, first, form, &pack) : 0;

    if (fresh) {
        for (int32_t i = 0; i < count; i++) labels[i] = order[block->positions[i]];
    } else {
        for (int32_t i = kernels->differences(held, block->positions, block->count, changed);
             i-- > 0;) {
            labels[changed[i]] = order[block->positions[changed[i]]];
        }
    }
    workspace->pairs_lately = filtered;
    *(km_is_quantized(form) ? &workspace->work.quantized : &workspace->work.floats) +=
        (filtered + keyed) * panels->width;
    keep_credit(pass, workspace, form, count, filtered, keyed,
                workspace->work.reference - references);
}
