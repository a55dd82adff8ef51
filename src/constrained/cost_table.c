#include "constrained/cost_table.h"

#include "core/select.h"

enum { TASK_BATCHES = 4 };

/* Each array has a place for every center. */
typedef struct {
    km_interval *all;
    km_keyed *ranked;
    double *values;
    int32_t *candidates;
} scratch;

typedef struct {
    km_context *context;
    km_cost_table *table;
    const km_node_part *part;
    int64_t first_node;
    const uint8_t *skipped;
    scratch *scratches; /* [threads] */
} fill_job;

/* Keeps the `most` least keys of the `seen` offered before, in order, the first among equals. */
KM_INLINE void offer(km_keyed *ranked, int64_t most, int64_t seen, km_keyed entry) {
    if (seen >= most && entry.key >= ranked[most - 1].key) return;
    int64_t at = KM_MIN(seen, most - 1);
    for (; at > 0 && entry.key < ranked[at - 1].key; at--) ranked[at] = ranked[at - 1];
    ranked[at] = entry;
}

/* At least the value of a node's last entry. The centers of its earlier entries give that without a
 * ranking, unless they have moved far. */
static double last_entry_limit(const km_cost_table *table, scratch *own, int64_t node) {
    const int32_t centers = (int32_t)table->costs->centers;
    if (table->is_filled) {
        double limit = 0;
        int32_t count = 0;
        for (int64_t at = node * table->width; at < (node + 1) * table->width; at++)
            limit = KM_MAX(limit, own->all[table->ids[at]].high);
        for (int32_t c = 0; c < centers; c++) count += own->all[c].low <= limit;
        if (count <= 2 * table->width) return limit;
    }
    for (int32_t c = 0; c < centers; c++)
        offer(own->ranked, table->width, c, (km_keyed){own->all[c].high, c});
    return own->ranked[table->width - 1].key;
}

/* Drops all candidates but the `width` of least value, and keeps their order. */
static void keep_least(scratch *own, int32_t count, int64_t width) {
    if (count == width) return;
    for (int32_t i = 0; i < count; i++) offer(own->ranked, width, i, (km_keyed){own->values[i], i});
    const km_keyed last = own->ranked[width - 1];
    for (int32_t i = 0, kept = 0; i < count; i++) {
        const double value = own->values[i];
        own->values[kept] = value, own->candidates[kept] = own->candidates[i];
        kept += value < last.key || (value == last.key && i <= last.id);
    }
}

/* `low` and `high` are the node's bounds from the filter. */
static void fill_node(const fill_job *job, scratch *own, int64_t node, float *low, float *high) {
    const km_cost_table *table = job->table;
    const km_node_costs *costs = table->costs;
    const int32_t centers = (int32_t)costs->centers;
    const km_cost_row row = {(int32_t)node, low, high, job->part->filter.unit};
    for (int32_t c = 0; c < centers; c++) own->all[c] = km_cost_row_interval(costs, row, c);
    const double limit = table->ids ? last_entry_limit(table, own, node) : DBL_MAX;
    int32_t count = 0, best = 0;
    for (int32_t c = 0; c < centers; c++) {
        own->candidates[count] = c;
        count += !table->ids || own->all[c].low <= limit;
    }
    km_interval_filter_verify(costs->kernels, &job->part->filter, km_node_row(costs, node),
                              own->candidates, count, own->values);
    for (int32_t i = 0; i < count; i++)
        own->values[i] += km_node_potential(costs, node, own->candidates[i]);
    keep_least(own, count, table->width);
    for (int32_t i = 0; i < table->width; i++) {
        table->entries[node * table->width + i] = own->values[i];
        if (table->ids) table->ids[node * table->width + i] = own->candidates[i];
        if (own->values[i] < own->values[best]) best = i;
    }
    costs->nearest[node] = own->candidates[best];
}

static void fill_task(void *argument, int64_t task, int thread) {
    const fill_job *job = argument;
    km_context *context = job->context;
    const km_node_part *part = job->part;
    const km_interval_filter *filter = &part->filter;
    const int64_t centers = job->table->costs->centers;
    scratch *own = job->scratches + thread;
    if (!own->all) {
        own->all = km_allocate(context, centers, sizeof *own->all);
        own->ranked = km_allocate(context, centers, sizeof *own->ranked);
        own->values = km_allocate(context, centers, sizeof *own->values);
        own->candidates = km_allocate(context, centers, sizeof *own->candidates);
    }
    const int64_t size = TASK_BATCHES * filter->rows, end = KM_MIN(part->count, (task + 1) * size);
    for (int64_t next = task * size; next < end;) {
        int32_t nodes[KM_INTERVAL_ROWS], rows[KM_INTERVAL_ROWS], count = 0;
        for (; next < end && count < filter->rows; next++) {
            nodes[count] = (int32_t)(job->first_node + next), rows[count] = part->rows[next];
            count += !job->skipped || !job->skipped[nodes[count]];
        }
        if (count == 0) return;
        const km_interval_batch *batch =
            km_interval_filter_run(context, filter, thread, rows, count, 0);
        for (int32_t i = 0; !context->status && i < count; i++) {
            const int64_t at = i * filter->stride;
            fill_node(job, own, nodes[i], batch->low + at, batch->high + at);
        }
    }
}

void km_cost_table_fill(km_context *context, km_cost_table *table, const uint8_t *skipped) {
    const km_node_costs *costs = table->costs;
    table->sq_dist = km_node_sq_dist;
    scratch *scratches = km_allocate_zeros(context, context->threads, sizeof *scratches);
    for (int p = 0; p < 2 && !context->status; p++) {
        const km_node_part *part = costs->parts + p;
        if (part->count == 0) continue;
        fill_job job = {context, table, part, p ? costs->parts[0].count : 0, skipped, scratches};
        const double cycles =
            km_interval_filter_cycles(context->kernels, &part->filter) + 8 * (double)costs->centers;
        km_parallel_for(context, km_divide_up(part->count, TASK_BATCHES * part->filter.rows),
                        cycles * (double)part->count, fill_task, &job);
    }
    for (int t = 0; scratches && t < context->threads; t++) {
        km_free(scratches[t].all);
        km_free(scratches[t].ranked);
        km_free(scratches[t].values);
        km_free(scratches[t].candidates);
    }
    km_free(scratches);
    table->is_filled = 1;
}
