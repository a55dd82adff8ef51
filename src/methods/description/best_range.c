/* One merge counts the rows up to each possible end. Every iteration is then one scan of those. */
#include "methods/description/best_range.h"

#include <math.h>

/* Numbers of the cluster's rows and of other rows. */
typedef struct {
    double hits, misses;
} tally;

/* A distinct own value, with the rows below it, and with those up to and including it. */
typedef struct {
    double value;
    tally below, through;
} range_end;

static int64_t list_ends(km_sorted_values own, km_sorted_values others, range_end *ends) {
    int64_t count = 0;
    for (int64_t hits = 0, misses = 0; hits < own.count; count++) {
        const double value = ends[count].value = own.values[hits];
        while (misses < others.count && others.values[misses] < value) misses++;
        ends[count].below = (tally){(double)hits, (double)misses};
        while (misses < others.count && others.values[misses] == value) misses++;
        for (hits++; hits < own.count && own.values[hits] == value;) hits++;
        ends[count].through = (tally){(double)hits, (double)misses};
    }
    return count;
}

static double f1(km_range_goal goal, double hits, double misses) {
    return 2 * hits / (goal.size + hits + goal.weight * misses);
}

static km_scored_range scored(km_range_goal goal, const range_end *low, const range_end *high) {
    const double hits = high->through.hits - low->below.hits;
    const double misses = high->through.misses - low->below.misses;
    return (km_scored_range){low->value, high->value, f1(goal, hits, misses)};
}

/* A range's gain exceeds `trial` times the cluster's size just if its score exceeds `trial`. */
static double gain(km_range_goal goal, tally rows, double trial) {
    return (2 - trial) * rows.hits - trial * goal.weight * rows.misses;
}

/* Of ranges with equal gains, takes the lowest ends. */
static km_scored_range most_gainful(km_range_goal goal, const range_end *ends, int64_t count,
                                    double trial) {
    const range_end *start = ends, *low = ends, *high = ends;
    double least = INFINITY, most = -INFINITY;
    for (const range_end *end = ends; end < ends + count; end++) {
        const double before = gain(goal, end->below, trial);
        if (before < least) least = before, start = end;
        const double within = gain(goal, end->through, trial) - least;
        if (within > most) most = within, low = start, high = end;
    }
    return scored(goal, low, high);
}

km_range_search km_range_search_new(km_context *context, km_ordered_column column,
                                    const uint8_t *roles, km_range_goal goal) {
    double *own = km_allocate(context, 2 * column.count, sizeof *own);
    if (!own) return (km_range_search){0};
    double *others = own + column.count;
    int64_t hits = 0, misses = 0, own_blanks = 0, other_blanks = 0, at = 0;
    for (; at < column.count && !isnan(column.values[column.order[at]]); at++) {
        /* A branch on the role would be mispredicted often, so both lists are always written. */
        const int32_t row = column.order[at];
        own[hits] = others[misses] = column.values[row];
        hits += roles[row] == KM_ROLE_OWN;
        misses += roles[row] == KM_ROLE_OTHER;
    }
    for (; at < column.count; at++) {
        own_blanks += roles[column.order[at]] == KM_ROLE_OWN;
        other_blanks += roles[column.order[at]] == KM_ROLE_OTHER;
    }
    return (km_range_search){{own, hits, own_blanks}, {others, misses, other_blanks}, goal};
}

void km_range_search_free(km_range_search *search) { km_free(search->own.values); }

km_scored_range km_best_range(km_context *context, const km_range_search *search, int iterations) {
    const km_sorted_values own = search->own, others = search->others;
    const km_range_goal goal = search->goal;
    const km_scored_range blanks = {NAN, NAN, f1(goal, (double)own.blanks, (double)others.blanks)};
    range_end *ends = own.count ? km_allocate(context, own.count, sizeof *ends) : NULL;
    if (!ends) return blanks;
    const int64_t count = list_ends(own, others, ends);
    km_scored_range best = scored(goal, ends, ends + count - 1);
    for (int i = 0; i < iterations; i++) {
        const km_scored_range next = most_gainful(goal, ends, count, best.score);
        if (next.score <= best.score) break;
        best = next;
    }
    km_free(ends);
    return blanks.score > best.score ? blanks : best;
}

/* The number of values below `end`, and with `or_equal` of those up to and including it. */
static int64_t count_below(km_sorted_values sorted, double end, int or_equal) {
    int64_t low = 0, high = sorted.count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (sorted.values[middle] < end || (or_equal && sorted.values[middle] == end))
            low = middle + 1;
        else high = middle;
    }
    return low;
}

static double count_within(km_sorted_values sorted, double low, double high) {
    return (double)(count_below(sorted, high, 1) - count_below(sorted, low, 0));
}

double km_range_score(const km_range_search *search, double low, double high) {
    if (low > high) return 0;
    return f1(search->goal, count_within(search->own, low, high),
              count_within(search->others, low, high));
}

double km_middle_of_gap(const km_range_search *search, double end, int is_high) {
    const km_sorted_values others = search->others;
    const int64_t nearest = count_below(others, end, is_high) - !is_high;
    return 0 <= nearest && nearest < others.count ? (others.values[nearest] + end) / 2 : end;
}
