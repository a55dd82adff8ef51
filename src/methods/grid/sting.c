#include "methods/grid/sting.h"

#include <string.h>

enum { TASK_ROWS = 2048, STEPS_PER_POLL = 4096 };
/* Rows reach the summaries in no order, so those are fetched this many rows early, by lines. */
enum { ROWS_AHEAD = 12, LINE_DOUBLES = 8 };

void km_widen_ranges(const km_rows *rows, double *lows, double *highs) {
    for (int64_t row = 0; row < rows->count; row++) {
        const char *values = rows->values + row * rows->stride;
        for (int64_t column = 0; column < rows->columns; column++) {
            double value = km_value(rows, values, column);
            lows[column] = KM_MIN(lows[column], value);
            highs[column] = KM_MAX(highs[column], value);
        }
    }
}

/* Division comes within one of the place. The edges, low + place * width, then decide. */
KM_INLINE int64_t place_of(double value, double low, double high, double width, int64_t intervals) {
    double steps = (value - low) / width;
    if (steps >= (double)KM_FARTHEST_PLACE) return KM_FARTHEST_PLACE;
    if (steps <= -(double)KM_FARTHEST_PLACE) return -KM_FARTHEST_PLACE;
    int64_t place = (int64_t)steps - (steps < 0);
    place += (value >= low + (double)(place + 1) * width) - (value < low + (double)place * width);
    return value <= high ? KM_MIN(place, intervals - 1) : KM_MAX(place, intervals);
}

typedef struct {
    const km_rows *rows;
    const km_mesh *mesh;
    int64_t *places;
} locate_job;

static void locate_task(void *argument, int64_t task, int thread) {
    const locate_job *job = argument;
    const km_rows rows = *job->rows;
    const km_mesh mesh = *job->mesh;
    int64_t end = KM_MIN(rows.count, (task + 1) * TASK_ROWS);
    (void)thread;
    for (int64_t axis = 0; axis < mesh.axes; axis++) {
        double low = mesh.lows[axis], high = mesh.highs[axis];
        double width = (high - low) / (double)mesh.intervals;
        int64_t column = mesh.columns[axis];
        for (int64_t row = task * TASK_ROWS; row < end; row++) {
            double value = km_value(&rows, rows.values + row * rows.stride, column);
            job->places[row * mesh.axes + axis] = place_of(value, low, high, width, mesh.intervals);
        }
    }
}

void km_locate(km_context *context, const km_rows *rows, const km_mesh *mesh, int64_t *places) {
    locate_job job = {rows, mesh, places};
    km_parallel_for(context, km_divide_up(rows->count, TASK_ROWS),
                    8.0 * (double)rows->count * (double)mesh->axes, locate_task, &job);
}

km_cell_table km_cell_table_new(int64_t axes, int64_t *places, int32_t *slots, int64_t n_slots) {
    KM_ASSERT(n_slots > 0 && (n_slots & (n_slots - 1)) == 0);
    for (int64_t slot = 0; slot < n_slots; slot++) slots[slot] = -1;
    return (km_cell_table){axes, 0, places, slots, (uint64_t)n_slots - 1};
}

/* The slot that holds this cell, or the empty one where it belongs. */
KM_INLINE int32_t *slot_of(const km_cell_table *table, const int64_t *place) {
    uint64_t hash = 0;
    for (int64_t axis = 0; axis < table->axes; axis++) {
        hash = (hash + (uint64_t)place[axis]) * 0x9e3779b97f4a7c15u; /* 2^64 / golden ratio */
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        int32_t *slot = &table->slots[hash & table->mask];
        if (*slot < 0) return slot;
        const int64_t *held = table->places + *slot * table->axes;
        int64_t axis = 0;
        while (axis < table->axes && held[axis] == place[axis]) axis++;
        if (axis == table->axes) return slot;
    }
}

void km_add_cells(km_cell_table *table, const int64_t *places, int64_t count, int32_t *out) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t *place = places + i * table->axes;
        int32_t *slot = slot_of(table, place);
        if (*slot < 0) {
            KM_ASSERT((uint64_t)table->count < table->mask); /* or a probe would never end */
            memcpy(table->places + table->count * table->axes, place,
                   (size_t)table->axes * sizeof *place);
            *slot = (int32_t)table->count++;
        }
        out[i] = *slot;
    }
}

typedef struct {
    const km_cell_table *table;
    const int64_t *places;
    int64_t count;
    int32_t *out;
} find_job;

static void find_task(void *argument, int64_t task, int thread) {
    const find_job *job = argument;
    (void)thread;
    for (int64_t i = task * TASK_ROWS; i < KM_MIN(job->count, (task + 1) * TASK_ROWS); i++)
        job->out[i] = *slot_of(job->table, job->places + i * job->table->axes);
}

void km_find_cells(km_context *context, const km_cell_table *table, const int64_t *places,
                   int64_t count, int32_t *out) {
    find_job job = {table, places, count, out};
    km_parallel_for(context, km_divide_up(count, TASK_ROWS),
                    (double)count * (20 + 4 * (double)table->axes), find_task, &job);
}

/* The shares that a summary and its addition have in their joint weight. */
typedef struct {
    double kept, added;
    int is_first;
} shares;

KM_INLINE shares add_weight(double *summary, double weight) {
    KM_ASSERT(weight > 0);
    double before = summary[0];
    summary[0] += weight;
    return (shares){before / summary[0], weight / summary[0], before == 0};
}

/* The law of total variance. It squares only a difference of means, so an offset costs no digits.
 * Queries rely on a mean lying between its extremes, which rounding alone does not ensure. */
KM_INLINE void add_column(double *at, int64_t columns, shares share, double mean, double variance,
                          double least, double most) {
    double gap = mean - at[0];
    if (!share.is_first) {
        least = KM_MIN(least, at[2 * columns]);
        most = KM_MAX(most, at[3 * columns]);
    }
    mean = at[0] + share.added * gap;
    at[0] = KM_MAX(least, KM_MIN(most, mean));
    at[columns] = share.kept * (at[columns] + share.added * gap * gap) + share.added * variance;
    at[2 * columns] = least;
    at[3 * columns] = most;
}

void km_summarize_rows(const km_rows *rows, const double *weights, const int32_t *cells,
                       double *summaries) {
    int64_t columns = rows->columns;
    for (int64_t row = 0; row < rows->count; row++) {
        double *summary = summaries + cells[row] * (1 + 4 * columns);
        int64_t later = cells[KM_MIN(row + ROWS_AHEAD, rows->count - 1)] * (1 + 4 * columns);
        for (int64_t at = 0; at < 4 * columns; at += LINE_DOUBLES)
            KM_PREFETCH(summaries + later + at);
        KM_PREFETCH(summaries + later + 4 * columns);
        shares share = add_weight(summary, weights ? weights[row] : 1);
        for (int64_t column = 0; column < columns; column++) {
            double value = km_value(rows, rows->values + row * rows->stride, column);
            add_column(summary + 1 + column, columns, share, value, 0, value, value);
        }
    }
}

void km_merge_summaries(const double *parts, int64_t count, int64_t columns, const int32_t *cells,
                        double *summaries) {
    for (int64_t i = 0; i < count; i++) {
        const double *part = parts + i * (1 + 4 * columns);
        double *summary = summaries + cells[i] * (1 + 4 * columns);
        shares share = add_weight(summary, part[0]);
        for (int64_t at = 1; at <= columns; at++)
            add_column(summary + at, columns, share, part[at], part[at + columns],
                       part[at + 2 * columns], part[at + 3 * columns]);
    }
}

/* km_find_root needs each parent to precede its child, but a cell's peak may come after it. */
static int32_t root_of(int32_t *parents, int32_t cell) {
    while (parents[cell] != cell) {
        parents[cell] = parents[parents[cell]];
        cell = parents[cell];
    }
    return cell;
}

void km_connect_cells(km_context *context, const km_cell_table *table, const int64_t *steps,
                      int64_t n_steps, int32_t *out) {
    int64_t axes = table->axes, done = 0;
    int64_t *beside = km_allocate(context, axes, sizeof *beside);
    if (!beside) return;
    for (int64_t cell = 0; cell < table->count; cell++) out[cell] = (int32_t)cell;
    for (int64_t cell = 0; cell < table->count && context->status == KM_OK; cell++) {
        for (int64_t step = 0; step < n_steps; step++) {
            if (++done % STEPS_PER_POLL == 0 && km_stopped(context, 0)) break;
            for (int64_t axis = 0; axis < axes; axis++)
                beside[axis] = table->places[cell * axes + axis] + steps[step * axes + axis];
            int32_t other = *slot_of(table, beside);
            if (other < 0) continue;
            int32_t a = root_of(out, (int32_t)cell), b = root_of(out, other);
            out[KM_MAX(a, b)] = KM_MIN(a, b);
        }
    }
    km_free(beside);
    /* A parent precedes its child, so by then it holds its region. */
    int32_t regions = 0;
    for (int64_t cell = 0; cell < table->count; cell++)
        out[cell] = out[cell] == cell ? regions++ : out[out[cell]];
}

/* Joins the regions of two peaks that meet at this height, unless the dip between them is clear. */
static void meet(const km_peak_search *search, int32_t *parents, int32_t a, int32_t b,
                 double saddle) {
    const double *density = search->density;
    int is_a_lower = density[a] < density[b] || (density[a] == density[b] && a > b);
    int32_t lower = is_a_lower ? a : b;
    double peak = density[lower], dip = peak - saddle;
    if (saddle >= search->ratio * peak || dip * dip <= search->noise * (peak + saddle))
        parents[lower] = is_a_lower ? b : a;
}

void km_merge_peaks(km_context *context, const km_peak_search *search, int32_t *out) {
    const double *density = search->density;
    for (int64_t cell = 0; cell < search->n_cells; cell++) out[cell] = -1;
    for (int64_t i = 0; i < search->n_order; i++) {
        if ((i + 1) % STEPS_PER_POLL == 0 && km_stopped(context, 0)) return;
        int32_t cell = search->order[i];
        KM_ASSERT(i == 0 || density[cell] <= density[search->order[i - 1]]);
        int64_t highest = -1, first = -1;
        int is_border = 0;
        for (int64_t step = 0; step < search->n_offsets; step++) {
            if (step >= search->n_near && highest >= 0) break;
            int64_t other = cell + search->offsets[step];
            if (other < 0 || other >= search->n_cells || out[other] < 0) continue;
            if (highest < 0 || density[other] > density[highest]) highest = other;
            if (first < 0) first = out[other];
            is_border |= out[other] != first;
        }
        out[cell] = highest < 0 ? cell : root_of(out, (int32_t)highest);
        for (int64_t step = 0; is_border && step < search->n_near; step++) {
            int64_t other = cell + search->offsets[step];
            if (other < 0 || other >= search->n_cells || out[other] < 0) continue;
            int32_t a = root_of(out, cell), b = out[other] = root_of(out, (int32_t)other);
            if (a != b) meet(search, out, a, b, density[cell]);
        }
    }
    for (int64_t cell = 0; cell < search->n_cells; cell++)
        if (out[cell] >= 0) out[cell] = root_of(out, (int32_t)cell);
}
