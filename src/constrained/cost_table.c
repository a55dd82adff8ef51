#include "constrained/cost_table.h"

#include <float.h>
#include <math.h>

#include "kernels/filter/error_bounds.h"
#include "assign/plan.h"
#include "core/select.h"

enum { TASK_BATCHES = 4, TYPICAL_NODES = 32 };

/* Intervals are carried over, without reading the rows, if no center has moved by more than this
 * share of a typical distance, and while their extra candidates cost less than this share of a
 * filter.
 */
#define SMALL_MOVE (1.0 / 128)
#define FILTER_SHARE 0.25

KM_INLINE double potential_term(const km_cost_table *table, int64_t node, int32_t center) {
    return table->potentials ? KM_MIN(table->factors[node] * table->potentials[center], 0x1p1000)
                             : 0;
}

static double verify(km_cost_table *table, int64_t node, int32_t center) {
    const int second = node >= table->parts[0].count;
    km_cost_table_part *part = table->parts + second;
    const int64_t row = part->rows[second ? node - table->parts[0].count : node];
    double sq_dist;
    km_interval_filter_verify(table->kernels, &part->filter, row, &center, 1, &sq_dist);
    part->verified++;
    return sq_dist + potential_term(table, node, center);
}

/* Each array has a place for every center. */
typedef struct {
    km_interval *all;
    km_keyed *ranked;
    double *sq_dists;
    int32_t *candidates;
    int64_t verified, candidate_count;
    char padding[80]; /* CPUs fetch cache lines in pairs */
} scratch;

/* If a center moves by m, a squared distance D changes by at most 2m sqrt(D) + m^2, and so by at
 * most t D + (1 + 1/t) m^2 for any t > 0. Both terms leave room for the formula's rounding. */
typedef struct {
    double share, amount;
} change;

typedef struct {
    km_context *context;
    km_cost_table *table;
    const km_cost_table_part *part;
    int64_t first_node;
    scratch *scratches;    /* [threads] */
    const change *changes; /* [centers], or NULL for a filter */
} fill_job;

static void read_intervals(double unit, int64_t centers, const float *low, const float *high,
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

/* At least the value of a node's last entry. The centers of its earlier entries give that without a
 * ranking, unless they have moved far. */
static double last_entry_limit(const km_cost_table *table, scratch *own, int64_t node) {
    const int32_t centers = (int32_t)table->centers;
    if (table->is_filled) {
        double limit = 0;
        int32_t count = 0;
        for (int64_t at = node * table->width; at < (node + 1) * table->width; at++)
            limit = KM_MAX(limit, own->all[table->ids[at]].high);
        for (int32_t c = 0; c < centers; c++) count += own->all[c].low <= limit;
        if (count <= 2 * table->width) return limit;
    }
    rank(own->all, centers, 1, table->width, own->ranked);
    return own->ranked[table->width - 1].key;
}

/* Closes the intervals that may be the least, or with potentials among the entries. */
static int32_t find_nearest(const fill_job *job, scratch *own, int64_t node, km_interval *all) {
    const km_cost_table *table = job->table;
    const int32_t centers = (int32_t)table->centers;
    double limit = DBL_MAX;
    if (table->potentials) {
        for (int32_t c = 0; c < centers; c++) {
            const double extra = potential_term(table, node, c);
            all[c] = (km_interval){all[c].low + extra, KM_MIN(all[c].high + extra, DBL_MAX)};
        }
        if (table->ids) limit = last_entry_limit(table, own, node);
    } else {
        for (int32_t c = 0; c < centers; c++) limit = KM_MIN(limit, all[c].high);
    }
    int32_t count = 0, best = 0;
    for (int32_t c = 0; c < centers; c++) {
        own->candidates[count] = c;
        count += all[c].low <= limit;
    }
    own->candidate_count = count;
    if (count == 1 && !table->potentials) return own->candidates[0];
    km_interval_filter_verify(job->context->kernels, &job->part->filter,
                              job->part->rows[node - job->first_node], own->candidates, count,
                              own->sq_dists);
    if (!table->potentials) own->verified += count;
    for (int32_t i = 0; i < count; i++) {
        own->sq_dists[i] += potential_term(table, node, own->candidates[i]);
        all[own->candidates[i]] = (km_interval){own->sq_dists[i], own->sq_dists[i]};
        if (own->sq_dists[i] < own->sq_dists[best]) best = i;
    }
    return own->candidates[best];
}

static void keep_nearest_entries(km_cost_table *table, int64_t node, scratch *own) {
    const int64_t width = table->width;
    rank(own->all, (int32_t)table->centers, 0, width + 1, own->ranked);
    table->rest[node] = own->ranked[width].key;
    int32_t *ids = table->ids + node * width;
    for (int64_t i = 0; i < width; i++) {
        int64_t at = i;
        for (; at > 0 && ids[at - 1] > own->ranked[i].id; at--) ids[at] = ids[at - 1];
        ids[at] = own->ranked[i].id;
    }
    for (int64_t i = 0; i < width; i++) table->entries[node * width + i] = own->all[ids[i]];
}

/* The same for a table with potentials, if it has verified only a few more than it keeps. */
static void keep_verified_entries(km_cost_table *table, int64_t node, scratch *own) {
    km_interval *all = own->all;
    int32_t *ids = own->candidates;
    for (int64_t count = own->candidate_count; count > table->width; count--) {
        int64_t last = 0;
        for (int64_t i = 1; i < count; i++) last = all[ids[i]].low >= all[ids[last]].low ? i : last;
        for (int64_t i = last; i + 1 < count; i++) ids[i] = ids[i + 1];
    }
    for (int64_t i = 0, at = node * table->width; i < table->width; i++, at++) {
        table->ids[at] = ids[i], table->entries[at] = all[ids[i]];
        all[ids[i]].low = INFINITY;
    }
    double rest = INFINITY;
    for (int64_t c = 0; c < table->centers; c++) rest = KM_MIN(rest, all[c].low);
    table->rest[node] = rest;
}

static void fill_task(void *argument, int64_t task, int thread) {
    const fill_job *job = argument;
    km_context *context = job->context;
    km_cost_table *table = job->table;
    const km_cost_table_part *part = job->part;
    const km_interval_filter *filter = &part->filter;
    scratch *own = job->scratches + thread;
    if (!own->all) {
        own->all = km_allocate(context, table->centers, sizeof *own->all);
        own->ranked = km_allocate(context, table->centers, sizeof *own->ranked);
        own->sq_dists = km_allocate(context, table->centers, sizeof *own->sq_dists);
        own->candidates = km_allocate(context, table->centers, sizeof *own->candidates);
    }
    const int64_t size = TASK_BATCHES * filter->rows, end = KM_MIN(part->count, (task + 1) * size);
    for (int64_t first = task * size; first < end; first += filter->rows) {
        const int32_t count = (int32_t)KM_MIN(filter->rows, end - first);
        const km_interval_batch *batch =
            job->changes
                ? NULL
                : km_interval_filter_run(context, filter, thread, part->rows + first, count, 0);
        for (int32_t i = 0; !context->status && i < count; i++) {
            const int64_t node = job->first_node + first + i, at = i * filter->stride;
            if (table->skipped && table->skipped[node]) continue;
            km_interval *all = table->ids ? own->all : table->entries + node * table->width;
            if (batch) {
                read_intervals(filter->unit, table->centers, batch->low + at, batch->high + at,
                               all);
            } else {
                carry_over(job->changes, table->centers, all);
            }
            table->nearest[node] = find_nearest(job, own, node, all);
            if (!table->ids) continue;
            const int has_few = table->potentials && own->candidate_count <= 2 * table->width;
            (has_few ? keep_verified_entries : keep_nearest_entries)(table, node, own);
        }
    }
}

/* Quantization is dropped for good once its extra candidates cost more than floats would. */
static void review_quantization(const km_kernels *kernels, km_cost_table_part *part) {
    const km_costs costs = km_estimate(kernels, &part->filter.data->rows);
    const double panels = (double)part->filter.stride / KM_PANEL;
    const double saved =
        (double)part->count * (costs.read + panels * (costs.floats - costs.quantized));
    if (!part->allowed.forced && costs.verify * (double)part->freshly_verified > saved)
        part->allowed.quantized = 0;
}

/* Whether to carry the part's intervals over to these centers; if so, fills in `changes`. */
static int plan_changes(const fill_job *job, const double *centers, change *changes) {
    const km_cost_table *table = job->table;
    const km_cost_table_part *part = job->part;
    const km_interval_filter *filter = &part->filter;
    const km_rows *rows = &filter->data->rows;
    if (table->ids || table->potentials || rows->starts || !filter->centers.order) return 0;
    const double cycles = (double)part->count * km_interval_filter_cycles(table->kernels, filter);
    const double extra = (double)(part->verified - part->freshly_verified);
    if (km_estimate(table->kernels, rows).verify * extra > FILTER_SHARE * cycles) return 0;

    double typical = DBL_MIN;
    for (int64_t i = 0; i < TYPICAL_NODES; i++) {
        const int64_t node = job->first_node + part->count * i / TYPICAL_NODES;
        typical += km_cost_table_low(table, node, table->nearest[node]) / TYPICAL_NODES;
    }
    const km_rows moved = km_matrix_rows(centers, table->centers, rows->columns);
    const km_points before = {filter->points.values, table->centers, NULL, NULL};
    for (int64_t c = 0; c < table->centers; c++) {
        double sq_dist;
        km_distances(table->kernels, &moved, c, NULL, 1, &before, NULL, c, &sq_dist);
        const double share = sqrt(sq_dist / typical) + 0x1p-30;
        if (share > SMALL_MOVE) return 0;
        changes[c] =
            (change){share + 0x1p-30, (1 + 1 / share) * (sq_dist + 0x1p-1000) * (1 + 0x1p-20)};
    }
    return 1;
}

void km_cost_table_fill(km_context *context, km_cost_table *table, const double *centers) {
    table->kernels = context->kernels, table->verify = verify;
    scratch *scratches = km_allocate_zeros(context, context->threads, sizeof *scratches);
    change *changes = km_allocate(context, table->centers, sizeof *changes);
    for (int p = 0; p < 2 && !context->status; p++) {
        km_cost_table_part *part = table->parts + p;
        if (part->count == 0) continue;
        fill_job job = {context, table, part, p ? table->parts[0].count : 0, scratches, NULL};
        if (!part->carried) part->freshly_verified = part->verified;
        if ((part->carried = plan_changes(&job, centers, changes))) job.changes = changes;
        part->verified = 0;
        review_quantization(context->kernels, part);
        km_interval_filter_set(context, &part->filter, centers, table->centers, part->allowed);
        const double cycles =
            km_interval_filter_cycles(context->kernels, &part->filter) + 8 * (double)table->centers;
        km_parallel_for(context, km_divide_up(part->count, TASK_BATCHES * part->filter.rows),
                        cycles * (double)part->count, fill_task, &job);
        for (int t = 0; t < context->threads; t++) {
            part->verified += scratches[t].verified;
            scratches[t].verified = 0;
        }
    }
    for (int t = 0; scratches && t < context->threads; t++) {
        km_free(scratches[t].all);
        km_free(scratches[t].ranked);
        km_free(scratches[t].sq_dists);
        km_free(scratches[t].candidates);
    }
    km_free(scratches);
    km_free(changes);
    table->is_filled = 1;
}

void km_cost_table_free(km_cost_table *table) {
    for (int p = 0; p < 2; p++) km_interval_filter_free(&table->parts[p].filter);
}
