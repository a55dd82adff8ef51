#include "constrained/cost_table.h"

#include <float.h>
#include <math.h>

#include "kernels/filter/error_bounds.h"
#include "assign/plan.h"
#include "core/select.h"

enum { TASK_READINGS = 4, TYPICAL_NODES = 32 };

/* Intervals are carried over, without reading the rows, if no center has moved by more than this
 * share of a typical distance, and while their extra doubts cost less than this share of a filter.
 */
#define SMALL_MOVE (1.0 / 128)
#define FILTER_SHARE 0.25

KM_INLINE double fee(const km_cost_table *cost_table, int64_t node, int32_t center) {
    return cost_table->prices
               ? KM_MIN(cost_table->factors[node] * cost_table->prices[center], 0x1p1000)
               : 0;
}

static double measure(km_cost_table *cost_table, int64_t node, int32_t center) {
    const int second = node >= cost_table->parts[0].count;
    km_cost_table_part *part = cost_table->parts + second;
    const int64_t row = part->rows[second ? node - cost_table->parts[0].count : node];
    double square;
    km_interval_filter_verify(cost_table->kernels, &part->gauge, row, &center, 1, &square);
    part->verified++;
    return square + fee(cost_table, node, center);
}

/* Each array has a place for every center. */
typedef struct {
    km_interval *all;
    km_keyed *ranked;
    double *squares;
    int32_t *contenders;
    int64_t verified;
    char padding[88]; /* CPUs fetch cache lines in pairs */
} scratch;

/* If a center moves by m, a square D changes by at most 2m sqrt(D) + m^2, and so by at most
 * t D + (1 + 1/t) m^2 for any t > 0. Both terms leave room for the formula's rounding. */
typedef struct {
    double share, amount;
} change;

typedef struct {
    km_context *context;
    km_cost_table *cost_table;
    const km_cost_table_part *part;
    int64_t first_node;
    scratch *scratches;    /* [threads] */
    const change *changes; /* [centers], or NULL for a filter */
} fill_job;

static void take_reading(double unit, int64_t centers, const float *low, const float *high,
                         km_interval *all) {
    for (int64_t c = 0; c < centers; c++) {
        all[c].low = low[c] * unit;
        all[c].high = high[c] < KM_HUGE ? KM_MIN(high[c] * unit, DBL_MAX) : DBL_MAX;
    }
}

static void carry_over(const change *changes, int64_t centers, km_interval *all) {
    for (int64_t c = 0; c < centers; c++) {
        const double low = all[c].low * (1 - changes[c].share) - changes[c].amount;
        const double high = all[c].high * (1 + changes[c].share) + changes[c].amount;
        all[c] = (km_interval){KM_MAX(low, 0), KM_MIN(high, DBL_MAX)};
    }
}

/* Lists the centers of the `count` least upper or lower bounds, in order, the first among equals.
 */
static void rank(const km_interval *all, int32_t centers, int by_high, int64_t count,
                 km_keyed *out) {
    for (int32_t c = 0; c < centers; c++) {
        const double key = by_high ? all[c].high : all[c].low;
        if (c >= count && key >= out[count - 1].key) continue;
        int64_t at = KM_MIN(c, count - 1);
        for (; at > 0 && key < out[at - 1].key; at--) out[at] = out[at - 1];
        out[at] = (km_keyed){key, c};
    }
}

/* Closes the intervals that may be the least, or with prices among the entries. */
static int32_t find_nearest(const fill_job *job, scratch *own, int64_t node, km_interval *all) {
    const km_cost_table *cost_table = job->cost_table;
    const int32_t centers = (int32_t)cost_table->centers;
    double limit = DBL_MAX;
    if (cost_table->prices) {
        for (int32_t c = 0; c < centers; c++) {
            const double extra = fee(cost_table, node, c);
            all[c] = (km_interval){all[c].low + extra, KM_MIN(all[c].high + extra, DBL_MAX)};
        }
        if (cost_table->ids) {
            rank(all, centers, 1, cost_table->width, own->ranked);
            limit = own->ranked[cost_table->width - 1].key;
        }
    } else {
        for (int32_t c = 0; c < centers; c++) limit = KM_MIN(limit, all[c].high);
    }
    int32_t count = 0, best = 0;
    for (int32_t c = 0; c < centers; c++) {
        own->contenders[count] = c;
        count += all[c].low <= limit;
    }
    if (count == 1 && !cost_table->prices) return own->contenders[0];
    km_interval_filter_verify(job->context->kernels, &job->part->gauge,
                              job->part->rows[node - job->first_node], own->contenders, count,
                              own->squares);
    if (!cost_table->prices) own->verified += count;
    for (int32_t i = 0; i < count; i++) {
        own->squares[i] += fee(cost_table, node, own->contenders[i]);
        all[own->contenders[i]] = (km_interval){own->squares[i], own->squares[i]};
        if (own->squares[i] < own->squares[best]) best = i;
    }
    return own->contenders[best];
}

static void keep_nearest_entries(km_cost_table *cost_table, int64_t node, scratch *own) {
    const int64_t width = cost_table->width;
    rank(own->all, (int32_t)cost_table->centers, 0, width + 1, own->ranked);
    cost_table->rest[node] = own->ranked[width].key;
    int32_t *ids = cost_table->ids + node * width;
    for (int64_t i = 0; i < width; i++) {
        int64_t at = i;
        for (; at > 0 && ids[at - 1] > own->ranked[i].id; at--) ids[at] = ids[at - 1];
        ids[at] = own->ranked[i].id;
    }
    for (int64_t i = 0; i < width; i++) cost_table->entries[node * width + i] = own->all[ids[i]];
}

static void fill_task(void *argument, int64_t task, int thread) {
    const fill_job *job = argument;
    km_context *context = job->context;
    km_cost_table *cost_table = job->cost_table;
    const km_cost_table_part *part = job->part;
    const km_interval_filter *gauge = &part->gauge;
    scratch *own = job->scratches + thread;
    if (!own->all) {
        own->all = km_allocate(context, cost_table->centers, sizeof *own->all);
        own->ranked = km_allocate(context, cost_table->centers, sizeof *own->ranked);
        own->squares = km_allocate(context, cost_table->centers, sizeof *own->squares);
        own->contenders = km_allocate(context, cost_table->centers, sizeof *own->contenders);
    }
    const int64_t size = TASK_READINGS * gauge->rows, end = KM_MIN(part->count, (task + 1) * size);
    for (int64_t first = task * size; first < end; first += gauge->rows) {
        const int32_t count = (int32_t)KM_MIN(gauge->rows, end - first);
        const km_interval_batch *reading =
            job->changes
                ? NULL
                : km_interval_filter_run(context, gauge, thread, part->rows + first, count, 0);
        for (int32_t i = 0; !context->status && i < count; i++) {
            const int64_t node = job->first_node + first + i, at = i * gauge->stride;
            km_interval *all =
                cost_table->ids ? own->all : cost_table->entries + node * cost_table->width;
            if (reading) {
                take_reading(gauge->unit, cost_table->centers, reading->low + at,
                             reading->high + at, all);
            } else {
                carry_over(job->changes, cost_table->centers, all);
            }
            cost_table->nearest[node] = find_nearest(job, own, node, all);
            if (cost_table->ids) keep_nearest_entries(cost_table, node, own);
        }
    }
}

/* Codes are dropped for good once the doubts that they leave cost more than floats would. */
static void review_codes(const km_kernels *kernels, km_cost_table_part *part) {
    const km_costs costs = km_estimate(kernels, &part->gauge.data->rows);
    const double panels = (double)part->gauge.stride / KM_PANEL;
    const double saved =
        (double)part->count * (costs.read + panels * (costs.floats - costs.quantized));
    if (!part->allowed.forced && costs.verify * (double)part->freshly_verified > saved)
        part->allowed.quantized = 0;
}

/* Whether to carry the part's intervals over to these centers; if so, fills in `changes`. */
static int plan_changes(const fill_job *job, const double *centers, change *changes) {
    const km_cost_table *cost_table = job->cost_table;
    const km_cost_table_part *part = job->part;
    const km_interval_filter *gauge = &part->gauge;
    const km_rows *rows = &gauge->data->rows;
    if (cost_table->ids || cost_table->prices || rows->starts || !gauge->centers.order) return 0;
    const double filter =
        (double)part->count * km_interval_filter_cycles(cost_table->kernels, gauge);
    const double extra = (double)(part->verified - part->freshly_verified);
    if (km_estimate(cost_table->kernels, rows).verify * extra > FILTER_SHARE * filter) return 0;

    double typical = DBL_MIN;
    for (int64_t i = 0; i < TYPICAL_NODES; i++) {
        const int64_t node = job->first_node + part->count * i / TYPICAL_NODES;
        typical += km_cost_table_low(cost_table, node, cost_table->nearest[node]) / TYPICAL_NODES;
    }
    const km_rows moved = km_matrix_rows(centers, cost_table->centers, rows->columns);
    const km_points before = {gauge->points.values, cost_table->centers, NULL, NULL};
    for (int64_t c = 0; c < cost_table->centers; c++) {
        double square;
        km_distances(cost_table->kernels, &moved, c, NULL, 1, &before, NULL, c, &square);
        const double share = sqrt(square / typical) + 0x1p-30;
        if (share > SMALL_MOVE) return 0;
        changes[c] =
            (change){share + 0x1p-30, (1 + 1 / share) * (square + 0x1p-1000) * (1 + 0x1p-20)};
    }
    return 1;
}

void km_cost_table_fill(km_context *context, km_cost_table *cost_table, const double *centers) {
    cost_table->kernels = context->kernels, cost_table->measure = measure;
    scratch *scratches = km_allocate_zeros(context, context->threads, sizeof *scratches);
    change *changes = km_allocate(context, cost_table->centers, sizeof *changes);
    for (int p = 0; p < 2 && !context->status; p++) {
        km_cost_table_part *part = cost_table->parts + p;
        if (part->count == 0) continue;
        fill_job job = {context,   cost_table, part, p ? cost_table->parts[0].count : 0,
                        scratches, NULL};
        if (!part->carried) part->freshly_verified = part->verified;
        if ((part->carried = plan_changes(&job, centers, changes))) job.changes = changes;
        part->verified = 0;
        review_codes(context->kernels, part);
        km_interval_filter_set(context, &part->gauge, centers, cost_table->centers, part->allowed);
        const double cycles = km_interval_filter_cycles(context->kernels, &part->gauge) +
                              8 * (double)cost_table->centers;
        km_parallel_for(context, km_divide_up(part->count, TASK_READINGS * part->gauge.rows),
                        cycles * (double)part->count, fill_task, &job);
        for (int t = 0; t < context->threads; t++) {
            part->verified += scratches[t].verified;
            scratches[t].verified = 0;
        }
    }
    for (int t = 0; scratches && t < context->threads; t++) {
        km_free(scratches[t].all);
        km_free(scratches[t].ranked);
        km_free(scratches[t].squares);
        km_free(scratches[t].contenders);
    }
    km_free(scratches);
    km_free(changes);
}

void km_cost_table_free(km_cost_table *cost_table) {
    for (int p = 0; p < 2; p++) km_interval_filter_free(&cost_table->parts[p].gauge);
}
