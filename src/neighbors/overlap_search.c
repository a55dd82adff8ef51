#include "neighbors/overlap_search.h"

#include <math.h>

/* A sum of up to 2^31 savings, each at most the two rows' terms, errs by less than this share of
 * their totals. The constant covers products that underflow. */
#define RELATIVE_ERROR 0x1p-20
#define ABSOLUTE_ERROR 0x1p-1000

KM_INLINE double total_of(const km_space *space, int32_t row) {
    return space->totals[row].high + space->totals[row].low;
}

KM_INLINE double distance_of(const km_space *space, double sum) {
    return space->metric == KM_COSINE ? sum / 2 : sum;
}

km_keyed *km_rows_by_total(km_context *context, const km_space *space) {
    const km_metric metric = space->metric;
    if (!space->rows.starts ||
        (metric != KM_SQUARED && metric != KM_COSINE && metric != KM_MANHATTAN))
        return NULL;
    km_keyed *rows = km_allocate(context, space->rows.count, sizeof *rows);
    if (!rows) return NULL;
    for (int32_t row = 0; row < space->rows.count; row++) {
        const int is_zero = space->is_zero && space->is_zero[row];
        rows[row] = (km_keyed){is_zero ? INFINITY : total_of(space, row), row};
    }
    km_sort(rows, space->rows.count);
    return rows;
}

km_overlaps km_overlaps_new(km_context *context, const km_space *space, const km_space *queries,
                            const km_keyed *by_total) {
    const int64_t count = space->rows.count;
    return (km_overlaps){space,
                         queries,
                         by_total,
                         km_allocate_zeros(context, count, sizeof(double)),
                         km_allocate_zeros(context, count, 1),
                         km_allocate(context, count + 1, sizeof(int32_t))};
}

void km_overlaps_free(km_overlaps *overlaps) {
    km_free(overlaps->savings);
    km_free(overlaps->is_met);
    km_free(overlaps->met);
}

int km_overlaps_are_few(const km_overlaps *overlaps, int32_t query, double radius) {
    const km_space *space = overlaps->space, *queries = overlaps->queries;
    if (queries->is_zero && queries->is_zero[query]) return 0;
    /* Tiles skip what is known of a radius that holds many rows. One without a bound will shrink.
     */
    const double far_total = overlaps->by_total[space->rows.count / 4].key;
    if (radius < INFINITY && distance_of(space, far_total + total_of(queries, query)) <= radius)
        return 0;
    int64_t entries = 0;
    for (int64_t at = queries->rows.starts[query]; at < queries->rows.starts[query + 1]; at++) {
        const int64_t *starts = space->column_starts + queries->rows.indices[at];
        entries += starts[1] - starts[0];
    }
    return entries < space->rows.count / 2;
}

/* Lists the rows that share a column with the query, and returns their number. */
static int32_t add_up_savings(const km_overlaps *overlaps, int32_t query, int32_t end) {
    const km_overlaps own = *overlaps;
    const km_space *space = own.space;
    const km_rows *queries = &own.queries->rows;
    const int is_manhattan = space->metric == KM_MANHATTAN;
    int32_t count = 0;
    for (int64_t at = queries->starts[query]; at < queries->starts[query + 1]; at++) {
        const double value = km_value(queries, queries->values, at);
        const int64_t *starts = space->column_starts + queries->indices[at], last = starts[1];
        for (int64_t entry = starts[0]; entry < last && space->column_rows[entry] < end; entry++) {
            const int32_t row = (int32_t)space->column_rows[entry];
            const double theirs = space->column_values[entry];
            own.savings[row] += is_manhattan ? fabs(value) + fabs(theirs) - fabs(value - theirs)
                                             : 2 * value * theirs;
            own.met[count] = row;
            count += !own.is_met[row];
            own.is_met[row] = 1;
        }
    }
    return count;
}

void km_overlap_search(km_overlaps *overlaps, int32_t query, int32_t end, const double *radius,
                       void (*offer)(void *job, int32_t row), void *job) {
    const km_space *space = overlaps->space;
    const km_keyed *by_total = overlaps->by_total;
    const double total = total_of(overlaps->queries, query);
    const int32_t count = add_up_savings(overlaps, query, end);
    for (int32_t i = 0; i < count && *radius >= 0; i++) {
        const int32_t row = overlaps->met[i];
        const double sum = (total + total_of(space, row)) * (1 - RELATIVE_ERROR) - ABSOLUTE_ERROR;
        if (distance_of(space, sum - overlaps->savings[row]) <= *radius) offer(job, row);
    }
    /* This is the very sum of matrix/pairwise.c, so the first tie ends a search for nearer rows. */
    for (const km_keyed *at = by_total; at < by_total + space->rows.count; at++) {
        if (at->key == INFINITY || distance_of(space, at->key + total) > *radius) break;
        if (at->id < end && !overlaps->is_met[at->id]) offer(job, at->id);
    }
    for (int64_t at = space->rows.count - 1; at >= 0 && by_total[at].key == INFINITY; at--) {
        if (*radius < 1) break;
        if (by_total[at].id < end) offer(job, by_total[at].id);
    }
    for (int32_t i = 0; i < count; i++)
        overlaps->savings[overlaps->met[i]] = overlaps->is_met[overlaps->met[i]] = 0;
}
