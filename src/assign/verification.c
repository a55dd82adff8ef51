#include "assign/verification.h"

#include <float.h>
#include <math.h>

#include "kernels/filter/error_bounds.h"

typedef struct {
    double sq_dist;
    int32_t label;
    int is_exact; /* whether the reference formula gave it */
} measured;

typedef struct {
    const km_pass *pass;
    const km_centers *centers;
    km_workspace *workspace;
    int64_t first;
    double tolerance;        /* the relative error of a distance that is not exact */
    measured best[KM_BLOCK]; /* the center at each row's position */
} verification;

static void make_exact(const verification *check, int32_t row, measured *center) {
    if (center->is_exact) return;
    const km_pass *pass = check->pass;
    km_distances(pass->context->kernels, &pass->data->rows, check->first + row, NULL, 1,
                 pass->points, NULL, center->label, &center->sq_dist);
    center->is_exact = 1;
}

/* Measures up to KM_BLOCK pairs of a row and a position. */
static void measure(const verification *check, const int32_t *rows, const int32_t *positions,
                    int32_t count, measured *out) {
    const km_pass *pass = check->pass;
    const km_kernels *kernels = pass->context->kernels;
    const int is_exact = check->tolerance == 0;
    int32_t labels[KM_BLOCK];
    double sq_dists[KM_BLOCK];
    if (count <= 0) return;
    for (int32_t i = 0; i < count; i++) labels[i] = check->centers->order[positions[i]];
    if (is_exact) {
        km_distances(kernels, &pass->data->rows, check->first, rows, count, pass->points, labels, 0,
                     sq_dists);
    } else {
        kernels->float_distances(&pass->data->rows, check->first, rows, count, pass->points->floats,
                                 labels, sq_dists);
    }
    for (int32_t i = 0; i < count; i++) {
        out[i] = (measured){sq_dists[i], labels[i], is_exact};
        if (sq_dists[i] < KM_UNDERFLOW || sq_dists[i] > FLT_MAX)
            make_exact(check, rows[i], out + i);
    }
    check->workspace->work.reference += count;
}

/* The reference formula's own error in scaled coordinates, beyond a relative one. */
static double formula_slack(const verification *check, int32_t row) {
    const km_data *data = check->pass->data;
    if (!data->rows.starts) return KM_UNDERFLOW;
    const float norm = data->cache.norms[check->first + row];
    return norm < 0 ? INFINITY : km_slack(norm, data->cache.errors[check->first + row]);
}

/* A measured squared distance as a bound in scaled coordinates: an upper one if `side` is 1, and a
 * lower one if it is -1. The last rounding is left to the caller. */
static float as_bound(const verification *check, int32_t row, double sq_dist, double side) {
    const double scale = check->pass->data->scaling.scale;
    const double bound =
        sq_dist * scale * scale * (1 + side * check->tolerance) + side * formula_slack(check, row);
    return sqrtf((float)(bound > 0 ? KM_MIN(bound, KM_HUGE) : 0));
}

static void set_upper(const verification *check, int32_t row) {
    check->workspace->block.upper[row] =
        as_bound(check, row, check->best[row].sq_dist, 1) * (1 + 0x1p-20f);
}

/* The row keeps the nearer center, and the farther one lowers the bound of its group. */
static void challenge(verification *check, int32_t row, int32_t position, measured rival) {
    const km_panels *panels = &check->centers->panels;
    km_block *block = &check->workspace->block;
    measured *best = check->best + row;
    if (fabs(rival.sq_dist - best->sq_dist) <= check->tolerance * (rival.sq_dist + best->sq_dist)) {
        make_exact(check, row, best);
        make_exact(check, row, &rival);
    }
    const int wins = (rival.sq_dist < best->sq_dist) |
                     ((rival.sq_dist == best->sq_dist) & (rival.label < best->label));
    const int32_t holder = block->positions[row];
    const float bound = as_bound(check, row, KM_MAX(rival.sq_dist, best->sq_dist), -1);
    float *lower =
        km_lower(block, panels->groups, row, (wins ? holder : position) / (int32_t)panels->width);
    *lower = KM_MIN(*lower, km_stamp(bound, block->epoch));
    *best = wins ? rival : *best;
    block->positions[row] = wins ? position : holder;
}

/* Verifies the listed pairs, and empties the list. */
static void verify_pairs(verification *check) {
    km_pairs *pairs = &check->workspace->pairs;
    for (int32_t done = 0; done < pairs->count; done += KM_BLOCK) {
        const int32_t count = KM_MIN(KM_BLOCK, pairs->count - done);
        const int32_t *rows = pairs->rows + done, *positions = pairs->positions + done;
        measured rivals[KM_BLOCK];
        measure(check, rows, positions, count, rivals);
        for (int32_t i = 0; i < count; i++) challenge(check, rows[i], positions[i], rivals[i]);
    }
    pairs->count = 0;
}

static void measure_leaders(verification *check) {
    km_block *block = &check->workspace->block;
    int32_t *positions = check->workspace->pairs.positions;
    measured leaders[KM_BLOCK];
    for (int32_t i = 0; i < block->pending_count; i++)
        positions[i] = block->leaders[block->pending[i]] = block->positions[block->pending[i]];
    measure(check, block->pending, positions, block->pending_count, leaders);
    for (int32_t i = 0; i < block->pending_count; i++) {
        check->best[block->pending[i]] = leaders[i];
        set_upper(check, block->pending[i]);
    }
}

int64_t km_verify_pending(const km_pass *pass, const km_centers *centers, km_workspace *workspace,
                          int thread, int64_t first, km_form form, const km_pack *pack) {
    const km_kernels *kernels = pass->context->kernels;
    const km_panels *panels = &centers->panels;
    km_block *block = &workspace->block;
    verification check;
    check.pass = pass, check.centers = centers, check.workspace = workspace, check.first = first;
    check.tolerance = pass->points->floats ? km_rounding_rate(panels->columns) : 0;
    measure_leaders(&check);
    kernels->narrow_candidates(block, panels->groups);

    int64_t refiltered = 0;
    workspace->pairs.count = 0;
    for (int64_t group = 0; group < panels->groups; group++) {
        int32_t rows[KM_LIST];
        const int32_t count = kernels->list_candidates(block, panels->groups, group, rows);
        for (int32_t done = 0; done < count; done += KM_PANEL) {
            kernels->shortlist(form, block, pack, panels, group, rows + done,
                               KM_MIN(KM_PANEL, count - done), workspace->approx_dists,
                               &workspace->pairs);
            if (workspace->pairs.count <= KM_BLOCK) continue;
            verify_pairs(&check);
            if (km_stopped(pass->context, thread)) return refiltered;
        }
        refiltered += count;
    }
    verify_pairs(&check);
    for (int32_t i = 0; i < block->pending_count; i++) set_upper(&check, block->pending[i]);
    return refiltered;
}
