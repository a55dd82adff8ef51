#include "neighbors/overlap_search.h"

#include <math.h>

/* A sum of up to 2^31 savings, each at most the two rows' terms, errs by less than this share of
 * their totals. The constant covers products that underflow. */
#define RELATIVE_ERROR 0x1p-20
#define ABSOLUTE_ERROR 0x1p-1000

enum {
    /* Verifying a pair costs, for each value of the query, what so many entries cost a tile. */
    VERIFIED_VALUE = 8,
    /* About so many rows are verified while a radius without a bound shrinks. */
    SHRINKING_ROWS = 256,
    /* Under a bound, about one candidate in so many is verified. Most visitors skip the others. */
    VERIFIED_SHARE = 4
};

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

/* Returns how many candidates can be verified in the time that tiles would take, or -1. */
static int64_t affordable_rows(const km_overlaps *overlaps, int32_t query, double radius) {
    const km_space *space = overlaps->space, *queries = overlaps->queries;
    const int64_t count = space->rows.count, *own = queries->rows.starts + query;
    if (queries->is_zero && queries->is_zero[query]) return -1;
    /* Tiles skip what is known of a radius that holds many rows. */
    const double far_total = overlaps->by_total[count / 4].key;
    if (radius < INFINITY && distance_of(space, far_total + total_of(queries, query)) <= radius)
        return -1;
    int64_t entries = 0;
    for (int64_t at = own[0]; at < own[1]; at++) {
        const int64_t *starts = space->column_starts + queries->rows.indices[at];
        entries += starts[1] - starts[0];
    }
    /* Tiles take every row, which is quadratic where few share a column. */
    if (entries <= count / 2) return count;
    const int64_t rows = (entries + count) / (VERIFIED_VALUE * (own[1] - own[0]));
    return radius < INFINITY ? VERIFIED_SHARE * rows : rows < SHRINKING_ROWS ? -1 : count;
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

KM_INLINE double lower_bound(const km_overlaps *overlaps, double total, int32_t row) {
    const km_space *space = overlaps->space;
    const double sum = (total + total_of(space, row)) * (1 - RELATIVE_ERROR) - ABSOLUTE_ERROR;
    return distance_of(space, sum - overlaps->savings[row]);
}

static void offer_others(const km_overlaps *overlaps, double total, int32_t end,
                         const double *radius, void (*offer)(void *job, int32_t row), void *job) {
    const km_space *space = overlaps->space;
    const km_keyed *by_total = overlaps->by_total;
    /* This is the very sum of matrix/pairwise.c, so the first tie ends a search for nearer rows. */
    for (const km_keyed *at = by_total; at < by_total + space->rows.count; at++) {
        if (at->key == INFINITY || distance_of(space, at->key + total) > *radius) break;
        if (at->id < end && !overlaps->is_met[at->id]) offer(job, at->id);
    }
    for (int64_t at = space->rows.count - 1; at >= 0 && by_total[at].key == INFINITY; at--) {
        if (*radius < 1) break;
        if (by_total[at].id < end) offer(job, by_total[at].id);
    }
}

int km_overlap_search(km_overlaps *overlaps, int32_t query, int32_t end, const double *radius,
                      void (*offer)(void *job, int32_t row), void *job) {
    int64_t budget = affordable_rows(overlaps, query, *radius);
    if (budget < 0) return 0;
    const double total = total_of(overlaps->queries, query);
    const int32_t count = add_up_savings(overlaps, query, end), *met = overlaps->met;
    for (int32_t i = 0; budget >= 0 && budget < count - i; i++)
        budget -= lower_bound(overlaps, total, met[i]) <= *radius;
    if (budget >= 0) {
        for (int32_t i = 0; i < count && *radius >= 0; i++) {
            if (lower_bound(overlaps, total, met[i]) <= *radius) offer(job, met[i]);
        }
        offer_others(overlaps, total, end, radius, offer, job);
    }
    for (int32_t i = 0; i < count; i++) overlaps->savings[met[i]] = overlaps->is_met[met[i]] = 0;
    return budget >= 0;
}
