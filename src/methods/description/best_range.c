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

static km_scored_range scored(km_range_goal goal, const range_end *low, const range_end *high) {
    const double hits = high->through.hits - low->below.hits;
    const double misses = high->through.misses - low->below.misses;
    return (km_scored_range){low->value, high->value,
                             2 * hits / (goal.size + hits + goal.weight * misses)};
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

km_scored_range km_best_range(km_context *context, km_sorted_values own, km_sorted_values others,
                              km_range_goal goal, int iterations) {
    KM_ASSERT(own.count > 0);
    range_end *ends = km_allocate(context, own.count, sizeof *ends);
    if (!ends) return (km_scored_range){0};
    const int64_t count = list_ends(own, others, ends);
    km_scored_range best = scored(goal, ends, ends + count - 1);
    for (int i = 0; i < iterations; i++) {
        const km_scored_range next = most_gainful(goal, ends, count, best.score);
        if (next.score <= best.score) break;
        best = next;
    }
    km_free(ends);
    return best;
}
