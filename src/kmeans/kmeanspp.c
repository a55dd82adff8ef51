/* One step of greedy k-means++. A filter bounds every candidate's gain in a single pass over the
 * rows that the triangle inequality leaves open. Only candidates whose bounds overlap the best
 * have their gains computed exactly, and only on the rows that they may improve. */
#include "kmeans/kmeanspp.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

enum { REACH_SEEDS = 256 };

typedef struct {
    double low[KM_PANEL], high[KM_PANEL]; /* bounds on the gains, in scaled coordinates */
    uint64_t gains[KM_PANEL];             /* exact, as D^2 weights */
    int64_t filtered, hits, tried, improved;
} step_totals;

struct km_seed_thread {
    step_totals totals;
    km_pack floats;
    float (*approx_dists)[KM_PANEL];
};

typedef struct {
    km_context *context;
    km_seeds *seeds;
    km_form form;
    unsigned chosen; /* exact passes: the candidates to try */
    int adding;      /* exact passes: whether the one candidate becomes a seed */
} step_job;

static int32_t rows_in_block(const km_seeds *seeds, int64_t block) {
    return (int32_t)KM_MIN(seeds->plan.block_rows,
                           seeds->work.data->rows.count - block * seeds->plan.block_rows);
}

static int filtering(const km_seeds *seeds) { return seeds->plan.filter && seeds->count > 0; }

static km_seed_thread *own_thread(const step_job *job, int thread) {
    km_seed_thread **own = job->seeds->work.threads + thread;
    if (!*own) *own = km_allocate_zeros(job->context, 1, sizeof **own);
    return *own;
}

/* Runs a pass over the blocks and adds up what the threads found. */
static step_totals run_pass(step_job *job, double cycles, km_task *task) {
    km_parallel_for(job->context, job->seeds->blocks, cycles, task, job);
    step_totals sum = {0};
    for (int t = 0; t < job->seeds->work.thread_count; t++) {
        if (!job->seeds->work.threads[t]) continue;
        step_totals *part = &job->seeds->work.threads[t]->totals;
        for (int c = 0; c < KM_PANEL; c++) {
            sum.low[c] += part->low[c];
            sum.high[c] += part->high[c];
            sum.gains[c] += part->gains[c];
        }
        sum.filtered += part->filtered;
        sum.hits += part->hits;
        sum.tried += part->tried;
        sum.improved += part->improved;
        *part = (step_totals){0};
    }
    return sum;
}

/* No candidate improves a row that is within half their distance from its seed. */
static void reach_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const step_job *job = argument;
    const km_seeds *seeds = job->seeds;
    const km_panels *panels = &seeds->work.candidates.panels;
    const km_pack pack = km_pack_from(&seeds->work.packed, task * REACH_SEEDS);
    const int32_t count = (int32_t)KM_MIN(REACH_SEEDS, seeds->count - task * REACH_SEEDS);
    int32_t slots[REACH_SEEDS + KM_PANEL];
    float approx_dists[REACH_SEEDS][KM_PANEL];
    for (int32_t i = 0; i < count; i++) slots[i] = i;
    job->context->kernels->approx_dists(KM_FLOAT32, &pack, slots, count, panels, 0, panels->count,
                                        approx_dists[0]);
    for (int32_t i = 0; i < count; i++) {
        float nearest = approx_dists[i][0];
        for (int64_t c = 1; c < panels->count; c++) nearest = KM_MIN(nearest, approx_dists[i][c]);
        seeds->work.reach[task * REACH_SEEDS + i] =
            km_sq_dist_below(nearest, pack.norms[i], pack.errors[i]) * (0.25f - 0x1p-20f);
    }
}

static void filter_task(void *argument, int64_t block, int thread) {
    const step_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    const km_seeds *seeds = job->seeds;
    const km_data *data = seeds->work.data;
    const int64_t size = seeds->plan.block_rows, first = block * size;
    km_seed_thread *own = own_thread(job, thread);
    if (own && job->form == KM_FLOAT32 && !own->floats.values) {
        own->floats = km_pack_new(job->context, KM_FLOAT32, size, data->rows.columns);
    }
    if (own && !own->approx_dists)
        own->approx_dists = km_allocate(job->context, size + KM_PANEL, sizeof *own->approx_dists);
    if (job->context->status) return;

    int32_t list[KM_LIST];
    const int32_t count =
        kernels->within_reach(seeds->work.closest + first, seeds->labels + first, seeds->work.reach,
                              rows_in_block(seeds, block), list);
    const km_pack pack = job->form == KM_FLOAT32 ? own->floats : km_pack_from(&data->cache, first);
    if (job->form == KM_FLOAT32)
        kernels->pack(&data->rows, &data->scaling, first, list, count, KM_MAX_ROW_NORM, &pack);
    km_gains gains = {.rows = seeds->hit_rows + block * size,
                      .masks = seeds->hit_masks + block * size,
                      .approx_dists = own->approx_dists};
    if (count)
        kernels->bound_gains(job->form, &pack, list, count, &seeds->work.candidates.panels,
                             seeds->work.closest + first,
                             seeds->d2.weights ? seeds->d2.weights + first : NULL, &gains);
    seeds->hit_counts[block] = gains.count;
    for (int c = 0; c < KM_PANEL; c++) {
        own->totals.low[c] += gains.low[c];
        own->totals.high[c] += gains.high[c];
    }
    own->totals.filtered += count;
    own->totals.hits += gains.count;
}

/* Lists the rows of a block that a candidate may improve. */
static int32_t rows_to_try(const km_seeds *seeds, int64_t block, int candidate, int32_t *list) {
    int32_t count = 0;
    if (!filtering(seeds)) {
        for (const int32_t size = rows_in_block(seeds, block); count < size; count++)
            list[count] = count;
        return count;
    }
    const uint16_t *rows = seeds->hit_rows + block * seeds->plan.block_rows;
    const uint16_t *masks = seeds->hit_masks + block * seeds->plan.block_rows;
    for (int32_t i = 0, hits = seeds->hit_counts[block]; i < hits; i++) {
        list[count] = rows[i];
        count += masks[i] >> candidate & 1;
    }
    return count;
}

/* A squared distance as `closest` holds it, rounded up. */
static float scaled_value(double sq_dist, double scale) {
    return (float)KM_MIN(sq_dist * scale * scale * (1 + 0x1p-22) + KM_UNDERFLOW, KM_HUGE);
}

static void exact_task(void *argument, int64_t block, int thread) {
    const step_job *job = argument;
    km_seeds *seeds = job->seeds;
    km_seed_thread *own = own_thread(job, thread);
    const int64_t first = block * seeds->plan.block_rows;
    const double scale = seeds->work.data->scaling.scale;
    int32_t list[KM_LIST];
    double sq_dists[KM_BLOCK];
    for (int candidate = 0; own && job->chosen >> candidate; candidate++) {
        if (!(job->chosen >> candidate & 1)) continue;
        const int32_t count = rows_to_try(seeds, block, candidate, list);
        km_distances(job->context->kernels, &seeds->work.data->rows, first, list, count,
                     &seeds->work.points, NULL, candidate, sq_dists);
        uint64_t gain = 0;
        for (int32_t i = 0; i < count; i++) {
            const int64_t row = first + list[i];
            KM_PREFETCH(seeds->sq_dists + first + list[KM_MIN(i + 16, count - 1)]);
            if (seeds->count > 0) {
                if (sq_dists[i] >= seeds->sq_dists[row]) continue;
                gain += km_d2_weight(&seeds->d2, row, seeds->sq_dists[row]) -
                        km_d2_weight(&seeds->d2, row, sq_dists[i]);
            }
            own->totals.improved++;
            if (!job->adding) continue;
            seeds->work.closest[row] = scaled_value(sq_dists[i], scale);
            seeds->sq_dists[row] = sq_dists[i];
            seeds->labels[row] = (int32_t)seeds->count;
        }
        own->totals.tried += count;
        own->totals.gains[candidate] += gain;
        if (job->adding && seeds->table.sums) seeds->table.sums[block] -= gain;
    }
}

/* Returns the mask of the candidates that may be the best, and sets the rows to try. */
static unsigned filter_candidates(step_job *job, int64_t *hits) {
    km_seeds *seeds = job->seeds;
    const km_rows *rows = &seeds->work.data->rows;
    const km_costs costs = km_estimate(job->context->kernels, rows);
    const int64_t count = seeds->work.points.count;
    km_centers_set(job->context, &seeds->work.candidates, seeds->work.data, &seeds->work.points,
                   NULL);
    if (!rows->starts) {
        km_parallel_for(job->context, km_divide_up(seeds->count, REACH_SEEDS),
                        (double)seeds->count * (costs.floats + 16), reach_task, job);
    }
    const step_totals found = run_pass(job, (double)rows->count * (2 + costs.floats), filter_task);
    if (km_is_quantized(job->form))
        seeds->credit += (double)found.filtered * (costs.read + costs.floats - costs.quantized);
    *hits = found.hits;

    /* Truncating a D^2 weight to an integer changes it by less than 1; its rounding, by 2^10 in
     * all. */
    const double scale = seeds->work.data->scaling.scale;
    const double cut = ldexp((double)found.hits + 2048, 2 * ilogb(scale) - seeds->d2.exponent);
    double assured = 0;
    for (int c = 0; c < count; c++) assured = KM_MAX(assured, found.low[c]);
    unsigned contenders = 0;
    for (int c = 0; c < count; c++)
        contenders |= (unsigned)(found.high[c] + 2 * cut >= assured) << c;
    return contenders;
}

static step_totals try_exactly(step_job *job, unsigned chosen, int adding, int64_t hits) {
    const km_costs costs = km_estimate(job->context->kernels, &job->seeds->work.data->rows);
    job->chosen = chosen;
    job->adding = adding;
    const step_totals found =
        run_pass(job, (double)hits * (costs.read + costs.reference), exact_task);
    job->seeds->credit -= (double)(found.tried - found.improved) * costs.verify;
    return found;
}

static void add_candidate(step_job *job, int candidate, int64_t hits) {
    km_seeds *seeds = job->seeds;
    KM_ASSERT(seeds->count < seeds->capacity);
    try_exactly(job, 1u << candidate, 1, hits);
    if (seeds->work.packed.values) {
        /* A pack is written in whole vectors of slots, so the seed goes by way of spare ones. */
        const km_pack spare =
            km_pack_from(&seeds->work.packed, km_round_up(seeds->capacity, KM_PANEL));
        const km_pack slot = km_pack_from(&seeds->work.packed, seeds->count);
        const km_rows values =
            km_matrix_rows(seeds->work.values, candidate + 1, seeds->work.data->rows.columns);
        job->context->kernels->pack(&values, &seeds->work.data->scaling, candidate, NULL, 1,
                                    KM_MAX_ROW_NORM, &spare);
        memcpy(slot.values, spare.values, (size_t)slot.stride);
        slot.norms[0] = spare.norms[0];
        slot.errors[0] = spare.errors[0];
    }
    seeds->count++;
    seeds->pending_hits = -1;
    if (seeds->table.sums)
        km_d2_table_update(job->context, &seeds->table, &seeds->d2, seeds->count == 1);
}

/* Begins a step with the candidates in `values`. */
static step_job begin_step(km_context *context, km_seeds *seeds, int count) {
    KM_ASSERT(0 < count && count <= KM_PANEL);
    const km_data *data = seeds->work.data;
    const int quantized = seeds->plan.quantized && (seeds->credit >= 0 || seeds->forced);
    step_job job = {context, seeds,
                    data->rows.starts ? KM_SPARSE
                    : quantized       ? seeds->work.candidates.panels.quantized_form
                                      : KM_FLOAT32,
                    0, 0};
    km_points_set(context, &seeds->work.points, &data->rows, seeds->work.values, count);
    return job;
}

/* The place of the best of the candidates in `values`; with `adding` it becomes a seed. */
static int choose(km_context *context, km_seeds *seeds, int count, int adding) {
    step_job job = begin_step(context, seeds, count);
    int64_t hits = seeds->work.data->rows.count;
    const unsigned contenders =
        filtering(seeds) ? filter_candidates(&job, &hits) : (1u << count) - 1;
    if (context->status) return 0;
    int best = 0;
    while (!(contenders >> best & 1)) best++;
    if (contenders != 1u << best) {
        const step_totals found = try_exactly(&job, contenders, 0, hits);
        for (int c = best + 1; c < count; c++) best = found.gains[c] > found.gains[best] ? c : best;
    }
    if (adding) add_candidate(&job, best, hits);
    return best;
}

int64_t km_seeds_add_best(km_context *context, km_seeds *seeds, const int64_t *rows,
                          int64_t count) {
    const km_rows *all = &seeds->work.data->rows;
    /* The best so far takes the first lane of the next panel of candidates. */
    int64_t panel[KM_PANEL] = {rows[0]}, done = 1;
    do {
        int size = 1;
        while (size < KM_PANEL && done < count) panel[size++] = rows[done++];
        for (int c = 0; c < size; c++)
            km_read_row(all, panel[c], seeds->work.values + c * all->columns);
        panel[0] = panel[choose(context, seeds, size, done == count)];
    } while (done < count && !context->status);
    return panel[0];
}

void km_seeds_add(km_context *context, km_seeds *seeds, const double *point) {
    memcpy(seeds->work.values, point, (size_t)seeds->work.data->rows.columns * sizeof *point);
    choose(context, seeds, 1, 1);
}

static void start_task(void *argument, int64_t block, int thread) {
    (void)thread;
    const km_seeds *seeds = argument;
    double *sq_dists = seeds->sq_dists + block * seeds->plan.block_rows;
    for (int32_t i = 0, count = rows_in_block(seeds, block); i < count; i++) sq_dists[i] = 1;
}

km_seeds km_seeds_new(km_context *context, const km_rows *rows, double *sq_dists, int32_t *labels,
                      int64_t count, int64_t capacity, km_allowed allowed) {
    KM_ASSERT(rows->count > 0 && 0 <= count && count <= capacity);
    km_seeds seeds = {.sq_dists = sq_dists,
                      .labels = labels,
                      .count = count,
                      .capacity = capacity,
                      .d2.sq_dists = sq_dists,
                      .forced = allowed.forced != NULL,
                      .pending_hits = -1};
    seeds.plan = km_choose_plan(context, rows, KM_PANEL / 2, allowed, capacity);
    seeds.blocks = km_divide_up(rows->count, seeds.plan.block_rows);
    if (seeds.plan.filter) {
        seeds.hit_rows = km_allocate(context, rows->count, sizeof(uint16_t));
        seeds.hit_masks = km_allocate(context, rows->count, sizeof(uint16_t));
        seeds.hit_counts = km_allocate(context, seeds.blocks, sizeof(int32_t));
    }
    return seeds;
}

static void allocate_workspace(km_context *context, km_seeds *seeds, km_data *data,
                               const double *weights) {
    km_seed_workspace *work = &seeds->work;
    KM_ASSERT(!work->data &&
              km_divide_up(data->rows.count, seeds->plan.block_rows) == seeds->blocks);
    const int64_t rows = data->rows.count, columns = data->rows.columns,
                  padded = km_round_up(rows, KM_PANEL);
    seeds->d2.weights = weights;
    work->data = data;
    work->closest = km_allocate(context, padded, sizeof(float));
    work->values = km_allocate(context, KM_PANEL * columns, sizeof(double));
    work->threads = km_allocate_zeros(context, context->threads, sizeof *work->threads);
    if (context->status) return;
    work->thread_count = context->threads;
    for (int64_t i = rows; i < padded; i++) work->closest[i] = 0, seeds->labels[i] = 0;
    if (seeds->plan.filter) {
        const int quantized = seeds->plan.quantized;
        (quantized || data->rows.starts ? km_data_cache : km_data_scaling)(context, data);
        work->candidates = km_centers_new(context, data, KM_PANEL, KM_PANEL, quantized);
        work->reach = km_allocate_zeros(context, seeds->capacity, sizeof(float));
        if (!data->rows.starts)
            work->packed = km_pack_new(context, KM_FLOAT32, seeds->capacity + KM_PANEL, columns);
    }
}

void km_seeds_start(km_context *context, km_seeds *seeds, km_data *data, const double *weights) {
    KM_ASSERT(seeds->count == 0);
    allocate_workspace(context, seeds, data, weights);
    seeds->table = km_d2_table_new(context, data->rows.count, seeds->plan.block_rows);
    km_parallel_for(context, seeds->blocks, (double)data->rows.count, start_task, seeds);
    km_d2_table_update(context, &seeds->table, &seeds->d2, 1);
}

void km_seeds_resume(km_context *context, km_seeds *seeds, km_data *data, const double *weights,
                     const double *points, int64_t count, int64_t winner) {
    KM_ASSERT(seeds->count > 0 && (count == seeds->count || count == seeds->count + 1));
    const int64_t columns = data->rows.columns;
    allocate_workspace(context, seeds, data, weights);
    if (context->status) return;
    for (int64_t i = 0; i < data->rows.count; i++)
        seeds->work.closest[i] = scaled_value(seeds->sq_dists[i], data->scaling.scale);
    const km_rows known = km_matrix_rows(points, seeds->count, columns);
    for (int64_t first = 0; seeds->work.packed.values && first < seeds->count; first += KM_PANEL) {
        const km_pack slots = km_pack_from(&seeds->work.packed, first);
        context->kernels->pack(&known, &data->scaling, first, NULL,
                               (int32_t)KM_MIN(KM_PANEL, seeds->count - first), KM_MAX_ROW_NORM,
                               &slots);
    }
    if (count == seeds->count) return;
    const double *newest = points + seeds->count * columns;
    if (seeds->pending_hits < 0) {
        km_seeds_add(context, seeds, newest);
        return;
    }
    /* The hits still hold, so the filter need not run again. They know the seed by its lane. */
    KM_ASSERT(0 <= winner && winner < KM_PANEL);
    for (int64_t lane = 0; lane <= winner; lane++)
        memcpy(seeds->work.values + lane * columns, newest, (size_t)columns * sizeof *newest);
    step_job job = begin_step(context, seeds, (int)winner + 1);
    add_candidate(&job, (int)winner, seeds->pending_hits);
}

void km_seeds_gains(km_context *context, km_seeds *seeds, int exponent, const double *candidates,
                    int64_t count, uint64_t *gains) {
    const km_rows *rows = &seeds->work.data->rows;
    seeds->d2 = km_d2_weights_new(seeds->sq_dists, seeds->d2.weights, exponent);
    for (int64_t first = 0; first < count && !context->status; first += KM_PANEL) {
        const int size = (int)KM_MIN(KM_PANEL, count - first);
        memcpy(seeds->work.values, candidates + first * rows->columns,
               (size_t)(size * rows->columns) * sizeof *candidates);
        step_job job = begin_step(context, seeds, size);
        int64_t hits = rows->count;
        if (filtering(seeds)) filter_candidates(&job, &hits);
        const step_totals found = try_exactly(&job, (1u << size) - 1, 0, hits);
        memcpy(gains + first, found.gains, (size_t)size * sizeof *gains);
        seeds->pending_hits = size == count ? hits : -1;
    }
}

void km_seeds_suspend(km_seeds *seeds) {
    km_seed_workspace *work = &seeds->work;
    for (int t = 0; t < work->thread_count; t++) {
        if (!work->threads[t]) continue;
        km_pack_free(&work->threads[t]->floats);
        km_free(work->threads[t]->approx_dists);
        km_free(work->threads[t]);
    }
    km_free(work->threads);
    km_free(work->closest);
    km_free(work->reach);
    km_free(work->values);
    km_pack_free(&work->packed);
    km_points_free(&work->points);
    km_centers_free(&work->candidates);
    *work = (km_seed_workspace){0};
}

void km_seeds_free(km_seeds *seeds) {
    km_seeds_suspend(seeds);
    km_free(seeds->table.sums);
    km_free(seeds->hit_rows);
    km_free(seeds->hit_masks);
    km_free(seeds->hit_counts);
}
