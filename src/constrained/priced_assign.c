#include "constrained/priced_assign.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

enum {
    TASK_BATCHES = 8,
    MOST_MOVES = 16, /* a supplier with more candidates lists none */
    QUOTA_ROOM = 3   /* margins are guesses, so a run may list this many times its quota */
};

/* Costs this close, relative to their terms, differ by the rounding of the potentials alone. */
#define TIE 0x1p-46
/* Bounds in float32 are widened by this share, and by this amount, for their own rounding. */
#define WIDENING 0x1p-20f
#define ABSOLUTE_SLACK 0x1p-100
#define LARGEST_POTENTIAL 0x1p100
#define SMALLEST_RATE 0x1p-60

typedef struct {
    double key;
    int32_t supplier, from, to;
} found_move;

struct km_priced_scratch {
    float *floors; /* [from][stride] at most the extra cost of every move not listed */
    found_move *found;
    int64_t *loads,
        *candidate_counts; /* [clusters] the latter: how often each was a losing candidate */
    int32_t *list;
    double *sq_dists;
    int64_t found_count, room, changed;
    int started;
    char padding[48]; /* CPUs fetch cache lines in pairs */
};

typedef struct {
    km_context *context;
    km_priced_assign *assign;
    km_flow_problem *problem;
    const double *potentials;
    km_potentials bounds;
    int keeps_ties, threads;
} assign_job;

/* Moves into a cluster. Paths use a few times the root of its size, and a scan reads all of it. */
static double quota(const km_flow_problem *problem) {
    const double size = (double)problem->count / problem->clusters;
    return 12 * sqrt(size) + size / 50;
}

int64_t km_priced_assign_room(const km_flow_problem *problem) {
    return 1024 + (int64_t)(QUOTA_ROOM * quota(problem) * problem->clusters);
}

static void start_scratch(const assign_job *job, km_priced_scratch *own) {
    km_context *context = job->context;
    const int64_t k = job->problem->clusters, stride = job->problem->filter.stride;
    if (!own->floors) {
        own->room = km_priced_assign_room(job->problem) / KM_MAX(1, job->threads / 2);
        own->floors = km_allocate(context, k * stride, sizeof *own->floors);
        own->found = km_allocate(context, own->room, sizeof *own->found);
        own->loads = km_allocate(context, 2 * k, sizeof *own->loads);
        own->list = km_allocate(context, k + KM_PANEL, sizeof *own->list);
        own->sq_dists = km_allocate(context, k, sizeof *own->sq_dists);
    }
    if (context->status) return;
    own->candidate_counts = own->loads + k;
    memset(own->loads, 0, 2 * (size_t)k * sizeof *own->loads);
    for (int64_t i = 0; i < k * stride; i++) own->floors[i] = INFINITY;
    own->found_count = own->changed = 0, own->started = 1;
}

/* Returns the cheapest of a supplier's candidates, and records the moves to the others. */
static int32_t verify_candidates(const assign_job *job, km_priced_scratch *own, int32_t supplier,
                                 int32_t count, float *extras) {
    KM_ASSERT(0 < count && count <= job->problem->clusters);
    const km_flow_problem *problem = job->problem;
    const double rate = km_rate(problem, supplier), *sq_dists = own->sq_dists;
    km_interval_filter_verify(job->context->kernels, &problem->filter, problem->rows[supplier],
                              own->list, count, own->sq_dists);
    int32_t best = 0, held = KM_NONE;
    double least = INFINITY;
    for (int32_t i = 0; i < count; i++) {
        const double cost = rate * sq_dists[i] + job->potentials[own->list[i]];
        if (cost < least || (cost == least && sq_dists[i] < sq_dists[best])) best = i, least = cost;
        if (job->keeps_ties && own->list[i] == problem->labels[supplier]) held = i;
    }
    if (held != KM_NONE) {
        const double cost = rate * sq_dists[held], potential = job->potentials[own->list[held]];
        if (cost + potential - least <= TIE * (cost + fabs(potential))) best = held;
    }
    const int lists = count <= MOST_MOVES && own->found_count + count <= own->room;
    for (int32_t i = 0; i < count; i++) {
        if (i == best) continue;
        own->candidate_counts[own->list[i]]++;
        if (!lists) continue;
        own->found[own->found_count++] = (found_move){rate * (sq_dists[i] - sq_dists[best]),
                                                      supplier, own->list[best], own->list[i]};
        extras[own->list[i]] = INFINITY;
    }
    return own->list[best];
}

/* For a row that is out of range, or that no filter has read, every center is a candidate. */
static km_row_terms terms_of(const km_interval_batch *batch, int32_t i, double rate) {
    const float norm = batch->pack ? batch->pack->norms[batch->slots[i]] : -1;
    if (norm < 0) return (km_row_terms){0, 0, INFINITY};
    const float error = batch->pack->errors[batch->slots[i]];
    const float low = rate < SMALLEST_RATE ? 0 : (float)rate * (1 - WIDENING);
    const float high =
        (float)KM_MAX(rate, SMALLEST_RATE) * (1 + WIDENING) * (1 + KM_GROW_RATE * error);
    return (km_row_terms){low * (1 - KM_SHRINK_RATE * error), high,
                          2 * high * km_slack(norm, error)};
}

static void assign_task(void *argument, int64_t task, int thread) {
    const assign_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    km_flow_problem *problem = job->problem;
    const km_interval_filter *filter = &problem->filter;
    km_priced_scratch *own = job->assign->scratches + thread;
    if (!own->started) start_scratch(job, own);
    const int64_t size = TASK_BATCHES * filter->rows,
                  end = KM_MIN(problem->count, (task + 1) * size);
    for (int64_t first = task * size; first < end; first += filter->rows) {
        const int32_t count = (int32_t)KM_MIN(filter->rows, end - first);
        const km_interval_batch *batch =
            km_interval_filter_run(job->context, filter, thread, problem->rows + first, count, 1);
        if (!batch) return;
        km_row_terms terms[KM_INTERVAL_ROWS];
        int32_t labels[KM_INTERVAL_ROWS];
        for (int32_t i = 0; i < count; i++)
            terms[i] = terms_of(batch, i, km_rate(problem, (int32_t)first + i));
        kernels->priced_argmin(batch->low, terms, count, &job->bounds, own->floors, labels);
        for (int32_t i = 0, supplier = (int32_t)first; i < count; i++, supplier++) {
            if (labels[i] < 0) {
                float *extras = batch->low + i * filter->stride;
                labels[i] = verify_candidates(
                    job, own, supplier, kernels->priced_candidates(extras, &job->bounds, own->list),
                    extras);
                kernels->keep_least(own->floors + labels[i] * filter->stride, extras,
                                    problem->clusters);
            }
            own->changed += labels[i] != problem->labels[supplier];
            own->loads[labels[i]] += km_supply(problem, supplier);
            problem->labels[supplier] = labels[i];
        }
    }
}

/* Bounds the potentials in float32, in the filter's scaled coordinates. out [4][stride] */
static km_potentials bound_potentials(const km_flow_problem *problem, const double *potentials,
                                      const double *margins, float *out) {
    const km_interval_filter *filter = &problem->filter;
    const int64_t stride = filter->stride, k = problem->clusters;
    float *low = out, *high = out + stride, *within = high + stride, *marks = within + stride;
    for (int64_t c = 0; c < k; c++) {
        const double potential = potentials[c] / filter->unit;
        const double in_range = KM_MAX(-LARGEST_POTENTIAL, KM_MIN(potential, LARGEST_POTENTIAL));
        const double slack = WIDENING * fabs(in_range) + ABSOLUTE_SLACK;
        const int is_out_of_range =
            filter->centers.order && filter->centers.panels.norms[c] >= KM_MAX_TRUSTED_APPROX;
        low[c] = potential < in_range ? -INFINITY : (float)(in_range - slack);
        high[c] = potential > in_range || is_out_of_range ? INFINITY : (float)(in_range + slack);
        within[c] = (float)(KM_MIN(margins[c] / filter->unit, LARGEST_POTENTIAL) + ABSOLUTE_SLACK);
        marks[c] = (float)(k + c);
    }
    for (int64_t c = k; c < stride; c++)
        low[c] = marks[c] = 0, high[c] = INFINITY, within[c] = -INFINITY;
    return (km_potentials){problem->clusters, low, high, within, marks};
}

static int64_t merge_scratches(const assign_job *job, km_move_heaps *moves) {
    km_flow_problem *problem = job->problem;
    km_priced_scratch *scratches = job->assign->scratches, *end = scratches + job->assign->threads;
    const int64_t k = problem->clusters, stride = problem->filter.stride;
    const double *potentials = job->potentials;
    while (!scratches->started) scratches++;
    km_priced_scratch *all = scratches;
    for (km_priced_scratch *own = all + 1; own < end; own++) {
        for (int64_t from = 0; own->started && from < k; from++) {
            job->context->kernels->keep_least(all->floors + from * stride,
                                              own->floors + from * stride, (int32_t)k);
            all->loads[from] += own->loads[from];
            all->candidate_counts[from] += own->candidate_counts[from];
        }
    }
    km_moves_clear(moves);
    for (int64_t from = 0; from < k; from++) {
        for (int64_t to = 0; to < k; to++) {
            const double extra = all->floors[from * stride + to] * problem->filter.unit;
            const double floor =
                all->floors[from * stride + to] < INFINITY ? KM_MIN(extra, 0x1p1000) : extra;
            km_moves_set_floor(moves, from * k + to, floor + (potentials[from] - potentials[to]));
        }
        problem->loads[from] = all->loads[from];
        const double growth = quota(problem) / (double)(1 + all->candidate_counts[from]);
        job->assign->margins[from] = KM_MIN(
            job->assign->margins[from] * KM_MAX(0.125, KM_MIN(growth, 2)) + 0x1p-1000, 0x1p1000);
    }
    for (km_priced_scratch *own = all; own < end; own++) {
        for (int64_t i = 0; own->started && i < own->found_count; i++)
            km_moves_expect(moves, own->found[i].from * k + own->found[i].to);
    }
    km_moves_reserve(moves);
    int64_t changed = 0;
    for (km_priced_scratch *own = all; own < end; own++) {
        for (int64_t i = 0; own->started && i < own->found_count; i++) {
            const found_move move = own->found[i];
            km_moves_place(moves, move.from * k + move.to, move.key, move.supplier);
        }
        changed += own->started ? own->changed : 0;
        own->started = 0;
    }
    return changed;
}

int64_t km_priced_assign_run(km_context *context, km_priced_assign *assign, km_move_heaps *moves,
                             const double *potentials, int keeps_ties) {
    km_flow_problem *problem = moves->problem;
    const km_interval_filter *filter = &problem->filter;
    if (!assign->scratches) {
        assign->threads = context->threads;
        assign->scratches = km_allocate_zeros(context, assign->threads, sizeof *assign->scratches);
    }
    float *bounds = km_allocate(context, 4 * filter->stride, sizeof *bounds);
    if (context->status) {
        km_free(bounds);
        return 0;
    }
    const double cycles =
        problem->count * (km_interval_filter_cycles(context->kernels, filter) + problem->clusters);
    assign_job job = {context,
                      assign,
                      problem,
                      potentials,
                      bound_potentials(problem, potentials, assign->margins, bounds),
                      keeps_ties,
                      km_threads_for(context, cycles)};
    km_parallel_for(context, km_divide_up(problem->count, TASK_BATCHES * filter->rows), cycles,
                    assign_task, &job);
    km_free(bounds);
    return context->status ? 0 : merge_scratches(&job, moves);
}

void km_priced_assign_free(km_priced_assign *assign) {
    for (int t = 0; assign->scratches && t < assign->threads; t++) {
        km_priced_scratch *own = assign->scratches + t;
        km_free(own->floors);
        km_free(own->found);
        km_free(own->loads);
        km_free(own->list);
        km_free(own->sq_dists);
    }
    km_free(assign->scratches);
}
