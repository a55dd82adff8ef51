#include "cascade.h"

#include <math.h>
#include <string.h>

#include "../kernels/rounding.h"

km_workspace *km_workspace_for(const km_pass *pass, km_workspace **slot) {
    km_context *context = pass->context;
    if (!*slot && (*slot = km_allocate_zeros(context, 1, sizeof **slot))) {
        km_workspace *workspace = *slot;
        const km_panels *panels = &pass->centers->panels;
        const int64_t rows = pass->plan.block_rows;
        if (!pass->data->rows.starts) {
            workspace->floats = km_pack_new(context, KM_FLOATS, rows, panels->columns);
        }
        if (pass->plan.devices & KM_INT8 && !pass->data->cache.values) {
            workspace->codes = km_pack_new(context, KM_CODES, rows, panels->columns);
        }
        workspace->bounds = km_allocate(context, (panels->groups + 1) * rows, sizeof(float));
        workspace->positions = km_allocate(context, rows, sizeof(int32_t));
        workspace->keys = km_allocate(context, KM_PANEL * panels->width, sizeof(float));
    }
    return context->status ? NULL : *slot;
}

void km_workspace_free(km_workspace *workspace) {
    if (!workspace) return;
    km_pack_free(&workspace->floats);
    km_pack_free(&workspace->codes);
    km_free(workspace->bounds);
    km_free(workspace->positions);
    km_free(workspace->keys);
    km_free(workspace);
}

/* The pending rows in float32: packed in their order if dense, in their own slots if sparse. */
static km_pack pending_floats(const km_pass *pass, km_workspace *workspace, int64_t first) {
    const km_data *data = pass->data;
    const km_block *block = &workspace->block;
    if (data->rows.starts) return km_pack_from(&data->cache, first);
    pass->context->kernels->pack(&data->rows, &data->frame, first,
                                 block->pending_count == block->count ? NULL : block->pending,
                                 block->pending_count, KM_TAME_ROW_NORM, &workspace->floats);
    return workspace->floats;
}

static km_form float_form(const km_pass *pass) { return pass->data->rows.starts ? KM_SPARSE : KM_FLOATS; }

typedef struct {
    double square;
    int32_t label, position;
} verdict;

/* Tries, by the reference formula, each center of a group whose key is within the row's bound. */
static void try_group(const km_pass *pass, km_workspace *workspace, int64_t first, int32_t row,
                      float limit, const float *keys, int64_t start, int64_t width, verdict *best) {
    for (int64_t c = 0; c < width; c++) {
        if (keys[c] > limit) continue;
        const int32_t label = pass->centers->order[start + c];
        double square;
        km_distances(pass->context->kernels, &pass->data->rows, first + row, NULL, 1, pass->points,
                     NULL, label, &square);
        workspace->work.reference++;
        if (square < best->square || (square == best->square && label < best->label)) {
            *best = (verdict){square, label, (int32_t)(start + c)};
        }
    }
}

static void settle_by_reference(const km_pass *pass, km_workspace *workspace, int thread,
                                int64_t first) {
    const km_panels *panels = &pass->centers->panels;
    const km_form form = float_form(pass);
    const km_pack pack = pending_floats(pass, workspace, first);
    km_block *block = &workspace->block;
    verdict best[KM_BLOCK];
    int32_t own_groups[KM_BLOCK], chosen[KM_BLOCK];
    for (int32_t i = 0; i < block->pending_count; i++) {
        best[i] = (verdict){INFINITY, INT32_MAX, block->positions[block->pending[i]]};
        own_groups[i] = best[i].position / (int32_t)panels->width;
    }
    for (int64_t group = 0; group < panels->groups; group++) {
        const int64_t start = group * panels->width, width = KM_MIN(panels->width, panels->count - start);
        const float *lower = block->lower + group * block->stride;
        int32_t count = 0;
        for (int32_t i = 0; i < block->pending_count; i++) {
            chosen[count] = i;
            count += (own_groups[i] == group) | (lower[block->pending[i]] <= block->upper[block->pending[i]]);
        }
        if (count > KM_PANEL && km_stopped(pass->context, thread)) return;
        for (int32_t done = 0; done < count; done += KM_PANEL) {
            const int32_t size = KM_MIN(KM_PANEL, count - done), *batch = chosen + done;
            int32_t slots[2 * KM_PANEL];
            for (int32_t i = 0; i < size; i++) slots[i] = form == KM_SPARSE ? block->pending[batch[i]] : batch[i];
            pass->context->kernels->keys(form, &pack, slots, size, panels, start, width, workspace->keys);
            for (int32_t i = 0; i < size; i++) {
                const int32_t row = block->pending[batch[i]];
                const float upper = block->upper[row];
                const float limit = km_key_above(upper * upper, pack.norms[slots[i]], pack.errors[slots[i]]);
                try_group(pass, workspace, first, row, limit, workspace->keys + i * km_round_up(width, KM_PANEL),
                          start, width, best + batch[i]);
            }
        }
    }
    /* The winner is no farther than the leader, so the upper bound stands. A leader that lost was
     * passed over by its group's lower bound, which therefore falls. */
    for (int32_t i = 0; i < block->pending_count; i++) {
        const int32_t row = block->pending[i];
        if (best[i].position != block->positions[row]) block->lower[own_groups[i] * (int64_t)block->stride + row] = 0;
        block->positions[row] = best[i].position;
    }
}

/* Codes are dropped while they cost more than they save, and tried again now and then. */
#define CREDIT_KEPT 0.75
#define RETRY_CREDIT 0.03

void km_cascade(const km_pass *pass, km_workspace *workspace, int thread, int64_t first,
                int32_t *labels) {
    const km_kernels *kernels = pass->context->kernels;
    const km_panels *panels = &pass->centers->panels;
    km_block *block = &workspace->block;
    const int32_t count = block->pending_count;
    if (count == 0) return;
    int32_t rows[KM_BLOCK];
    memcpy(rows, block->pending, (size_t)count * sizeof *rows);

    int64_t code_pairs = 0, float_pairs = 0;
    if (pass->plan.devices & KM_INT8 && (workspace->credit >= 0 || pass->plan.devices & KM_FORCED)) {
        km_pack codes = workspace->codes;
        if (codes.values) {
            km_encode_rows(kernels, pass->data, first, block->count, &workspace->floats, &codes);
        } else {
            codes = km_pack_from(&pass->data->cache, first);
        }
        code_pairs = kernels->screen(KM_CODES, block, &codes, panels) * panels->width;
    }
    const int32_t left = block->pending_count;
    if (left) {
        const km_pack floats = pending_floats(pass, workspace, first);
        float_pairs = kernels->screen(float_form(pass), block, &floats, panels) * panels->width;
    }
    if (block->pending_count) settle_by_reference(pass, workspace, thread, first);
    for (int32_t i = 0; i < count; i++) labels[rows[i]] = pass->centers->order[block->positions[rows[i]]];

    workspace->work.codes += code_pairs;
    workspace->work.floats += float_pairs;
    const km_costs costs = km_estimate(kernels, &pass->data->rows);
    const double spent = costs.floats * (double)float_pairs / KM_PANEL + costs.read * left;
    if (code_pairs) {
        const double saved = (costs.floats - costs.codes) * (double)code_pairs / KM_PANEL + costs.read * count;
        const double overhead = (double)block->count * (2 + (double)panels->groups);
        workspace->credit = CREDIT_KEPT * workspace->credit + saved - spent - overhead;
    } else if (workspace->credit < 0) {
        workspace->credit += RETRY_CREDIT * spent;
    }
}
