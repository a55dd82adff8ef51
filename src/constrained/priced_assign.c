#include "constrained/priced_assign.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

enum {
    TASK_BATCHES = 8,
    QUOTA_ROOM = 4 /* margins are guesses, so a pass may list this many times its quota */
};

/* Costs this close, relative to their terms, differ by the rounding of the potentials alone. */
#define TIE 0x1p-46
/* Bounds in float32 are widened by this share, and by this amount, for their own rounding. */
#define WIDENING 0x1p-20f
#define ABSOLUTE_SLACK 0x1p-100
#define LARGEST_POTENTIAL 0x1p100
#define SMALLEST_RATE 0x1p-60

struct km_priced_scratch {
    float *floors; /* [from][stride] at most the extra cost of every move to no candidate */
    km_candidate *found;
    int64_t *loads;           /* [clusters] what the thread adds to each */
    int64_t *within_counts;   /* [clusters] how often each lost by no more than its own margin */
    int64_t *move_counts;     /* [clusters] of moves to and from each, among the candidates */
    int32_t *clusters, *rows; /* a batch's pairs that the filter has left */
    double *sq_dists;
    int64_t found_count, room, changed;
    int started;
    char padding[128]; /* CPUs fetch cache lines in pairs */
};

/* Where a task has left its candidates. */
typedef struct {
    int64_t first, count;
    int thread;
} task_output;

typedef struct {
    km_context *context;
    km_priced_assign *assign;
    km_flow_problem *problem;
    const double *potentials;
    km_priced_options options;
    km_potentials bounds, ranges; /* of the potentials, without and with their margins */
    int has_guesses;
    int32_t count;
    task_output *outputs;
} assign_job;

/* Suppliers within a cluster's margin. The error of its load is a few times the root of its size.
 */
static double quota(const km_flow_problem *problem) {
    const double size = (double)problem->count / problem->clusters;
    return 5 * sqrt(size) + size / 100;
}

int64_t km_priced_assign_room(const km_flow_problem *problem) {
    return 1024 + (int64_t)(2 * QUOTA_ROOM * quota(problem) * problem->clusters);
}

static void start_scratch(const assign_job *job, km_priced_scratch *own) {
    km_context *context = job->context;
    const km_interval_filter *filter = &job->problem->filter;
    const int64_t k = job->problem->clusters, pairs = filter->rows * k + 1;
    if (!own->loads) {
        own->loads = km_allocate(context, 3 * k, sizeof *own->loads);
        own->clusters = km_allocate(context, 2 * pairs, sizeof *own->clusters);
        own->sq_dists = km_allocate(context, pairs, sizeof *own->sq_dists);
    }
    if (job->options.moves && !own->floors)
        own->floors = km_allocate(context, k * filter->stride, sizeof *own->floors);
    if (context->status) return;
    own->within_counts = own->loads + k, own->move_counts = own->within_counts + k;
    own->rows = own->clusters + pairs;
    memset(own->loads, 0, 3 * (size_t)k * sizeof *own->loads);
    for (int64_t i = 0; job->options.moves && i < k * filter->stride; i++)
        own->floors[i] = INFINITY;
    own->found_count = own->changed = 0, own->started = 1;
}

/* Gives a list room for so many candidates, and keeps the first `kept`. */
static void reserve(km_context *context, km_candidate **list, int64_t *room, int64_t kept,
                    int64_t needed) {
    if (needed <= *room) return;
    km_candidate *larger = km_allocate(context, needed + needed / 2, sizeof *larger);
    if (!larger) return;
    if (kept) memcpy(larger, *list, (size_t)kept * sizeof *larger);
    km_free(*list);
    *list = larger, *room = needed + needed / 2;
}

/* Returns the place of the cheapest among a supplier's clusters. */
KM_INLINE int32_t cheapest(const assign_job *job, int32_t supplier, const int32_t *clusters,
                           const double *sq_dists, int32_t count) {
    const double rate = km_rate(job->problem, supplier);
    int32_t best = 0, held = KM_NONE;
    double least = INFINITY;
    for (int32_t i = 0; i < count; i++) {
        const double cost = rate * sq_dists[i] + job->potentials[clusters[i]];
        best = cost < least || (cost == least && sq_dists[i] < sq_dists[best]) ? i : best;
        least = KM_MIN(least, cost);
        held = clusters[i] == job->problem->labels[supplier] ? i : held;
    }
    if (held == KM_NONE || !job->options.keeps_ties) return best;
    const double cost = rate * sq_dists[held], potential = job->potentials[clusters[held]];
    return cost + potential - least <= TIE * (cost + fabs(potential)) ? held : best;
}

/* Lists a supplier's candidates, or its cheapest few, and returns the first. */
static int32_t list_candidates(const assign_job *job, km_priced_scratch *own, int32_t supplier,
                               const int32_t *clusters, const double *sq_dists, int32_t count) {
    KM_ASSERT(1 < count && count <= job->problem->clusters);
    const double rate = km_rate(job->problem, supplier);
    const double *potentials = job->potentials, *margins = job->assign->margins;
    const int32_t best = cheapest(job, supplier, clusters, sq_dists, count);
    const double least = rate * sq_dists[best] + potentials[clusters[best]];
    double limit = INFINITY, costs[KM_MOST_CANDIDATES + 1];
    for (int32_t i = 0; i < count; i++) {
        const double high = rate * sq_dists[i] + (potentials[clusters[i]] + margins[clusters[i]]);
        limit = KM_MIN(limit, high);
    }
    km_candidate *out = own->found + own->found_count;
    out[0] = (km_candidate){0, clusters[best], supplier};
    int32_t listed = 1;
    for (int32_t i = 0; i < count; i++) {
        const int32_t c = clusters[i];
        const double low = rate * sq_dists[i] + (potentials[c] - margins[c]);
        if (i == best || low > limit) continue;
        own->within_counts[c] += low <= least;
        own->move_counts[c]++, own->move_counts[clusters[best]]++;
        const double cost = rate * sq_dists[i] + potentials[c];
        int32_t at = listed;
        for (; at > 1 && cost < costs[at - 1]; at--)
            out[at] = out[at - 1], costs[at] = costs[at - 1];
        out[at] = (km_candidate){rate * (sq_dists[i] - sq_dists[best]), c, supplier};
        costs[at] = cost, listed += listed < KM_MOST_CANDIDATES;
    }
    own->found_count += listed > 1 ? listed : 0;
    return clusters[best];
}

/* For a row that is out of range, or that no filter has read, every center is a candidate. */
KM_INLINE km_row_terms terms_of(const km_interval_batch *batch, int32_t i, double rate) {
    const float norm = batch->pack ? batch->pack->norms[batch->slots[i]] : -1;
    if (norm < 0) return (km_row_terms){0, 0, INFINITY};
    const float error = batch->pack->errors[batch->slots[i]];
    const float low = rate < SMALLEST_RATE ? 0 : (float)rate * (1 - WIDENING);
    const float high =
        (float)KM_MAX(rate, SMALLEST_RATE) * (1 + WIDENING) * (1 + KM_GROW_RATE * error);
    return (km_row_terms){low * (1 - KM_SHRINK_RATE * error), high,
                          2 * high * km_slack(norm, error)};
}

/* Lowers the floors of a supplier's cluster to its moves that go to no candidate. */
static void lower_floors(const assign_job *job, km_priced_scratch *own, float *approx_dists,
                         km_row_terms terms, int32_t label, const km_candidate *listed,
                         const km_candidate *end) {
    const km_kernels *kernels = job->context->kernels;
    kernels->extra_costs(approx_dists, terms, &job->bounds, label);
    for (; listed != end; listed++) approx_dists[listed->cluster] = INFINITY;
    kernels->keep_least(own->floors + label * job->problem->filter.stride, approx_dists,
                        job->problem->clusters);
}

static void assign_batch(const assign_job *job, int thread, const int32_t *suppliers,
                         int32_t count) {
    km_flow_problem *problem = job->problem;
    const km_kernels *kernels = job->context->kernels;
    const km_interval_filter *filter = &problem->filter;
    km_priced_scratch *own = job->assign->scratches + thread;
    int32_t rows[KM_INTERVAL_ROWS], before[KM_INTERVAL_ROWS], labels[KM_INTERVAL_ROWS];
    int32_t ends[KM_INTERVAL_ROWS + 1], undecided[KM_INTERVAL_ROWS], undecided_count = 0;
    for (int32_t i = 0; i < count; i++)
        rows[i] = problem->rows[suppliers[i]], before[i] = problem->labels[suppliers[i]];
    reserve(job->context, &own->found, &own->room, own->found_count,
            own->found_count + count * KM_MOST_CANDIDATES + 1);
    const km_interval_batch *batch =
        km_interval_filter_run(job->context, filter, thread, rows, count, 1);
    if (!batch) return;
    km_row_terms terms[KM_INTERVAL_ROWS];
    for (int32_t i = 0; i < count; i++)
        terms[i] = terms_of(batch, i, km_rate(problem, suppliers[i]));
    ends[0] = 0;
    kernels->priced_candidates(batch->low, terms, job->has_guesses ? before : NULL, count,
                               &job->ranges, ends + 1, own->clusters);
    for (int32_t i = 0; i < count; i++) {
        labels[i] = own->clusters[ends[i]], undecided[undecided_count] = i;
        undecided_count += ends[i + 1] - ends[i] > 1;
    }
    for (int32_t i = 0; job->options.moves && i < count; i++) {
        if (ends[i + 1] - ends[i] == 1)
            lower_floors(job, own, batch->low + i * filter->stride, terms[i], labels[i], NULL,
                         NULL);
    }

    int32_t pairs = 0;
    for (int32_t u = 0; u < undecided_count; u++) {
        for (int32_t i = undecided[u], at = ends[i]; at < ends[i + 1]; at++)
            own->clusters[pairs] = own->clusters[at], own->rows[pairs++] = rows[i];
    }
    km_distances(kernels, &filter->data->rows, 0, own->rows, pairs, &filter->points, own->clusters,
                 0, own->sq_dists);
    for (int32_t u = 0, at = 0; u < undecided_count; u++) {
        const int32_t i = undecided[u], length = ends[i + 1] - ends[i];
        const km_candidate *listed = own->found + own->found_count;
        labels[i] =
            list_candidates(job, own, suppliers[i], own->clusters + at, own->sq_dists + at, length);
        at += length;
        if (job->options.moves) {
            lower_floors(job, own, batch->low + i * filter->stride, terms[i], labels[i], listed,
                         own->found + own->found_count);
        }
    }

    for (int32_t i = 0; i < count; i++) {
        const int64_t supply = km_supply(problem, suppliers[i]);
        if (job->options.only_open) own->loads[before[i]] -= supply;
        own->loads[labels[i]] += supply;
        own->changed += labels[i] != before[i];
        problem->labels[suppliers[i]] = labels[i];
    }
}

static void assign_task(void *argument, int64_t task, int thread) {
    const assign_job *job = argument;
    km_priced_scratch *own = job->assign->scratches + thread;
    if (!own->started) start_scratch(job, own);
    const int64_t rows = job->problem->filter.rows, before = own->found_count;
    const int64_t end = KM_MIN(job->count, (task + 1) * TASK_BATCHES * rows);
    for (int64_t first = task * TASK_BATCHES * rows; first < end; first += rows) {
        if (job->context->status) return;
        const int32_t count = (int32_t)KM_MIN(rows, end - first);
        int32_t consecutive[KM_INTERVAL_ROWS];
        for (int32_t i = 0; i < count; i++) consecutive[i] = (int32_t)first + i;
        assign_batch(job, thread, job->options.only_open ? job->assign->open + first : consecutive,
                     count);
    }
    job->outputs[task] = (task_output){before, own->found_count - before, thread};
}

/* Rounds a potential to float32 in the filter's scaled coordinates: down for a side of -1, and up
 * for 1. */
static float bound_potential(const km_interval_filter *filter, double potential, int side) {
    const double scaled = potential / filter->unit;
    const double in_range = KM_MAX(-LARGEST_POTENTIAL, KM_MIN(scaled, LARGEST_POTENTIAL));
    if (side * scaled > LARGEST_POTENTIAL) return (float)side * INFINITY;
    return (float)(in_range + side * (WIDENING * fabs(in_range) + ABSOLUTE_SLACK));
}

/* Bounds the potentials, give or take their margins unless those are NULL. out [2][stride] */
static km_potentials bound_potentials(const km_flow_problem *problem, const double *potentials,
                                      const double *margins, float *out) {
    const km_interval_filter *filter = &problem->filter;
    float *low = out, *high = out + filter->stride;
    for (int64_t c = 0; c < filter->stride; c++) {
        low[c] = high[c] = INFINITY;
        if (c >= problem->clusters) continue;
        const double margin = margins ? margins[c] : 0;
        low[c] = bound_potential(filter, potentials[c] - margin, -1);
        if (!filter->centers.order || filter->centers.panels.norms[c] < KM_MAX_TRUSTED_APPROX)
            high[c] = bound_potential(filter, potentials[c] + margin, 1);
    }
    return (km_potentials){problem->clusters, low, high};
}

/* Joins the tasks' candidates, and after a pass over all suppliers notes the open ones. */
static void join_candidates(const assign_job *job, int64_t tasks) {
    km_priced_assign *assign = job->assign;
    int64_t count = 0;
    for (int64_t task = 0; task < tasks; task++) count += job->outputs[task].count;
    reserve(job->context, &assign->candidates, &assign->candidate_room, 0, count + 1);
    if (job->context->status) return;
    km_candidate *next = assign->candidates;
    for (const task_output *output = job->outputs; output < job->outputs + tasks; output++) {
        memcpy(next, assign->scratches[output->thread].found + output->first,
               (size_t)output->count * sizeof *next);
        next += output->count;
    }
    next->supplier = KM_NONE;
    assign->candidate_count = count;
    if (job->options.only_open) return;
    assign->open_count = 0;
    for (const km_candidate *each = assign->candidates; each < next; each++) {
        assign->open[assign->open_count] = each->supplier;
        assign->open_count += each[1].supplier != each->supplier;
    }
}

static void load_floors(const assign_job *job) {
    const km_flow_problem *problem = job->problem;
    const km_priced_scratch *first = job->assign->scratches, *end = first + job->assign->threads;
    const int64_t k = problem->clusters, stride = problem->filter.stride;
    while (!first->started) first++;
    for (int64_t from = 0; from < k; from++) {
        float *floors = first->floors + from * stride;
        for (const km_priced_scratch *own = first + 1; own < end; own++) {
            if (own->started)
                job->context->kernels->keep_least(floors, own->floors + from * stride, (int32_t)k);
        }
        for (int64_t to = 0; to < k; to++) {
            const double extra = floors[to] * problem->filter.unit;
            const double floor = floors[to] < INFINITY ? KM_MIN(extra, 0x1p1000) : extra;
            km_moves_set_floor(job->options.moves, from * k + to,
                               floor + (job->potentials[from] - job->potentials[to]));
        }
    }
}

/* The moves go from each open supplier's first candidate to its others. */
static void load_moves(const assign_job *job) {
    km_move_heaps *moves = job->options.moves;
    const km_candidate *all = job->assign->candidates, *end = all + job->assign->candidate_count;
    km_moves_clear(moves);
    load_floors(job);
    for (int places = 0; places < 2; places++) {
        if (places) km_moves_reserve(moves);
        for (const km_candidate *first = all, *each; first < end; first = each) {
            for (each = first + 1; each->supplier == first->supplier; each++) {
                const int64_t pair =
                    (int64_t)first->cluster * job->problem->clusters + each->cluster;
                if (places) {
                    km_moves_place(moves, pair, each->key, each->supplier);
                } else {
                    km_moves_expect(moves, pair);
                }
            }
        }
    }
}

/* Sets the loads and the margins, and returns how many labels changed. */
static int64_t add_up_counts(const assign_job *job) {
    km_flow_problem *problem = job->problem;
    km_priced_scratch *all = job->assign->scratches, *end = all + job->assign->threads;
    for (int32_t c = 0; c < problem->clusters; c++) {
        int64_t load = job->options.only_open ? problem->loads[c] : 0, within = 0, moves = 0;
        for (const km_priced_scratch *own = all; own < end; own++) {
            if (!own->started) continue;
            load += own->loads[c], within += own->within_counts[c], moves += own->move_counts[c];
        }
        problem->loads[c] = load;
        job->assign->last_margins[c] = job->assign->margins[c];
        if (job->options.only_open) continue;
        /* Between distant groups, two margins together reach far more suppliers than each does. */
        within = KM_MAX(within, moves / (2 * QUOTA_ROOM));
        const double growth = KM_MAX(0.125, KM_MIN(quota(problem) / (double)(1 + within), 2));
        job->assign->margins[c] = KM_MIN(job->assign->margins[c] * growth + 0x1p-1000, 0x1p1000);
    }
    int64_t changed = 0;
    for (km_priced_scratch *own = all; own < end; own++)
        changed += own->started ? own->changed : 0, own->started = 0;
    return changed;
}

int64_t km_priced_assign_run(km_context *context, km_priced_assign *assign,
                             km_flow_problem *problem, const double *potentials,
                             km_priced_options options) {
    KM_ASSERT(!options.only_open || !options.moves);
    const km_interval_filter *filter = &problem->filter;
    assign_job job = {.context = context,
                      .assign = assign,
                      .problem = problem,
                      .potentials = potentials,
                      .options = options};
    job.has_guesses = assign->scratches != NULL;
    if (!assign->scratches) {
        assign->threads = context->threads;
        assign->scratches = km_allocate_zeros(context, assign->threads, sizeof *assign->scratches);
        assign->last_margins = km_allocate(context, problem->clusters, sizeof(double));
        assign->open = km_allocate(context, problem->count, sizeof *assign->open);
    }
    job.count = options.only_open ? assign->open_count : problem->count;
    const int64_t tasks = km_divide_up(job.count, TASK_BATCHES * filter->rows);
    job.outputs = km_allocate(context, tasks, sizeof *job.outputs);
    float *bounds = km_allocate(context, 4 * filter->stride, sizeof *bounds);
    if (!context->status) {
        job.bounds = bound_potentials(problem, potentials, NULL, bounds);
        job.ranges =
            bound_potentials(problem, potentials, assign->margins, bounds + 2 * filter->stride);
        const double cycles =
            km_interval_filter_cycles(context->kernels, filter) + problem->clusters;
        km_parallel_for(context, tasks, job.count * cycles, assign_task, &job);
    }
    if (!context->status) join_candidates(&job, tasks);
    if (!context->status && options.moves) load_moves(&job);
    km_free(job.outputs);
    km_free(bounds);
    return context->status ? 0 : add_up_counts(&job);
}

void km_priced_assign_free(km_priced_assign *assign) {
    for (int t = 0; assign->scratches && t < assign->threads; t++) {
        km_priced_scratch *own = assign->scratches + t;
        void *owned[] = {own->floors, own->found, own->loads, own->clusters, own->sq_dists};
        for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
    }
    km_free(assign->scratches);
    km_free(assign->candidates);
    km_free(assign->open);
    km_free(assign->last_margins);
}
