/* Optimal k-means on a line, by a dynamic program with a penalty per cluster (penalty_search.h).
 *
 * Differences of prefix sums would lose a small cluster beside a large value or weight. Here every
 * SSE is built from sums and products of terms that are not negative, so it has a small relative
 * error on any data. */
#include "kmeans/penalty_search.h"

#include <math.h>
#include <string.h>

/* Points between two checks for Ctrl-C. */
enum { POLL_POINTS = 1 << 14 };

km_line km_line_new(km_context *context, int64_t count) {
    KM_ASSERT(0 < count && count < INT32_MAX);
    return (km_line){.weights = km_allocate(context, count, sizeof(double)),
                     .gaps = km_allocate(context, count, sizeof(double))};
}

void km_line_free(km_line *line) {
    km_free(line->weights);
    km_free(line->gaps);
}

/* A run of points that grows at one end, by Welford's update. An empty run is all zeros. */
typedef struct {
    double weight, inverse_weight, sse;
    double moment; /* the weighted sum of the distances to the newest point */
} run;

KM_INLINE void extend(run *points, double gap, double weight) {
    const double before = points->weight;
    points->moment += before * gap;
    const double to_mean = points->moment * points->inverse_weight;
    points->weight += weight;
    points->inverse_weight = 1 / points->weight;
    points->sse += to_mean * to_mean * (weight * (before * points->inverse_weight));
}

/* The part of a cluster on one side of a point, which is called the anchor. */
typedef struct {
    double cost, inverse_weight;
    double distance; /* from its mean to the anchor */
} half;

/* The dynamic program: costs[end] is the least, over all starts, of costs[start] plus the SSE from
 * start to end plus the penalty. */
typedef struct {
    km_context *context;
    const km_line *line;
    double *costs;   /* [count + 1] */
    int32_t *starts; /* [count + 1]: the start that gave each cost */
    half *lefts;     /* [count + 1], scratch: for each start, with the cost before it */
    half *rights;    /* scratch: for each end of a block */
    int32_t *best;   /* scratch: the best of `lefts` for each of `rights` */
} program;

/* The ends to try at once, after so many starts. Somewhat less than a cluster, so that all of them
 * usually have their best start before the block. */
static int32_t block_length(int32_t starts) { return starts - starts / 3; }

static program program_new(km_context *context, const km_line *line) {
    const int32_t borders = line->count + 1, block = borders / 2 + 1;
    return (program){.context = context,
                     .line = line,
                     .costs = km_allocate(context, borders, sizeof(double)),
                     .starts = km_allocate(context, borders, sizeof(int32_t)),
                     .lefts = km_allocate(context, borders, sizeof(half)),
                     .rights = km_allocate(context, block, sizeof(half)),
                     .best = km_allocate(context, block, sizeof(int32_t))};
}

static void program_free(program *dp) {
    km_free(dp->costs);
    km_free(dp->starts);
    km_free(dp->lefts);
    km_free(dp->rights);
    km_free(dp->best);
}

/* Fills `lefts` for the starts from `first` to the anchor, and `rights` for `length` ends. */
static void measure_halves(const program *dp, int32_t first, int32_t anchor, int32_t length) {
    const double *weights = dp->line->weights, *gaps = dp->line->gaps;
    run left = {0}, right = {0};
    double distance = 0, moment = 0;
    dp->lefts[anchor - first] = (half){dp->costs[anchor], INFINITY, 0};
    for (int32_t i = anchor - 1; i >= first; i--) {
        extend(&left, gaps[i + 1], weights[i]);
        distance += gaps[i + 1];
        moment += weights[i] * distance;
        dp->lefts[i - first] =
            (half){dp->costs[i] + left.sse, left.inverse_weight, moment * left.inverse_weight};
    }
    distance = moment = 0;
    for (int32_t i = anchor; i < anchor + length; i++) {
        extend(&right, gaps[i], weights[i]);
        distance += i > anchor ? gaps[i] : 0;
        moment += weights[i] * distance;
        dp->rights[i - anchor] =
            (half){right.sse, right.inverse_weight, moment * right.inverse_weight};
    }
}

/* Finds the best of the lefts from `low` to `high` for one end. Joining two halves adds Ward's
 * distance to their costs. The right half's own cost is left out of the comparison, where a large
 * one would round the differences away. */
KM_INLINE void join_best(const program *dp, int32_t end, int32_t low, int32_t high) {
    const half right = dp->rights[end];
    double least = INFINITY;
    int32_t best = low;
    for (int32_t i = low; i <= high; i++) {
        const half left = dp->lefts[i];
        const double apart = left.distance + right.distance;
        const double cost =
            left.cost + apart * apart / (left.inverse_weight + right.inverse_weight);
        best = cost < least ? i : best;
        least = cost < least ? cost : least;
    }
    dp->best[end] = best;
    dp->rights[end].cost += least;
}

/* Does that for all ends of a block, by divide and conquer: the best start never moves left as the
 * end moves right, so each end searches only between the answers of two others. */
static void join_all(const program *dp, int32_t starts, int32_t length) {
    const int32_t last = length - 1;
    join_best(dp, last, 0, starts - 1);
    int32_t step = 1;
    while (2 * step <= last) step *= 2;
    for (; step > 0; step /= 2) {
        if (length > POLL_POINTS && km_stopped(dp->context, 0)) return;
        for (int32_t end = step - 1; end < last; end += 2 * step) {
            const int32_t low = end < step ? 0 : dp->best[end - step];
            join_best(dp, end, low, dp->best[KM_MIN(end + step, last)]);
        }
    }
}

/* Whether a start after the anchor lowers the cost at `end`. */
static int has_later_start(const program *dp, int32_t anchor, int32_t end, double penalty) {
    const double *weights = dp->line->weights, *gaps = dp->line->gaps;
    run last = {0};
    double gap = 0;
    for (int32_t i = end - 1; i > anchor; gap = gaps[i--]) {
        extend(&last, gap, weights[i]);
        if (dp->costs[i] + last.sse + penalty < dp->costs[end]) return 1;
    }
    return 0;
}

/* Fills `costs` and `starts` a block at a time, after Wilber (1988) and Galil and Park (1990).
 *
 * Costs are final up to the anchor, and no start before `first` can lower any other. A block of
 * ends tries the starts in between. By the Monge property, a later start that beats those at one
 * end beats them at all further ends. So if none does at the block's last end, the whole block is
 * final. If one does, the starts just tried are needed no more. Either the anchor or `first` thus
 * advances by the length of the block, which makes the time O(n log n). */
static void solve(const program *dp, double penalty) {
    const int32_t count = dp->line->count;
    dp->costs[0] = 0;
    for (int32_t end = 1; end <= count; end++) dp->costs[end] = INFINITY;
    for (int32_t first = 0, anchor = 0, since_poll = 0; anchor < count;) {
        const int32_t starts = anchor - first + 1;
        const int32_t length = KM_MIN(block_length(starts), count - anchor), last = anchor + length;
        KM_ASSERT(length <= (count + 1) / 2 + 1);
        measure_halves(dp, first, anchor, length);
        join_all(dp, starts, length);
        if ((since_poll += length) > POLL_POINTS) {
            if (km_stopped(dp->context, 0)) return;
            since_poll = 0;
        }
        for (int32_t i = 0; i < length; i++) {
            const double cost = dp->rights[i].cost + penalty;
            if (cost < dp->costs[anchor + 1 + i]) {
                dp->costs[anchor + 1 + i] = cost;
                dp->starts[anchor + 1 + i] = first + dp->best[i];
            }
        }
        if (has_later_start(dp, anchor, last, penalty)) {
            first = ++anchor;
        } else {
            first = KM_MAX(first, dp->starts[last]);
            anchor = last;
        }
    }
}

static void reverse(double *values, int32_t count) {
    for (int32_t low = 0, high = count - 1; low < high; low++, high--) {
        const double value = values[low];
        values[low] = values[high];
        values[high] = value;
    }
}

void km_least_costs_through(km_context *context, km_line *line, double penalty, double *out) {
    program dp = program_new(context, line);
    if (context->status == KM_OK) solve(&dp, penalty);
    if (context->status == KM_OK) {
        memcpy(out, dp.costs, ((size_t)line->count + 1) * sizeof *out);
        reverse(line->weights, line->count);
        reverse(line->gaps + 1, line->count - 1);
        solve(&dp, penalty);
        for (int32_t b = 0; b <= line->count; b++) out[b] += dp.costs[line->count - b];
    }
    program_free(&dp);
}

/* A partition, and a penalty under which it is optimal. */
typedef struct {
    int32_t clusters;
    int32_t *borders; /* [clusters + 1] */
    double sse, penalty;
} partition;

static double sse_of(const km_line *line, const partition *parts) {
    double sse = 0;
    for (int32_t c = 0; c < parts->clusters; c++) {
        run cluster = {0};
        for (int32_t i = parts->borders[c]; i < parts->borders[c + 1]; i++)
            extend(&cluster, line->gaps[i], line->weights[i]);
        sse += cluster.sse;
    }
    return sse;
}

/* Makes `parts` the best partition under a penalty. Returns 0 if the call was interrupted. */
static int try_penalty(const program *dp, double penalty, partition *parts) {
    solve(dp, penalty);
    if (km_stopped(dp->context, 0)) return 0;
    int32_t clusters = 0;
    for (int32_t end = dp->line->count; end > 0; end = dp->starts[end]) clusters++;
    parts->clusters = clusters;
    parts->borders[clusters] = dp->line->count;
    for (int32_t c = clusters; c > 0; c--) parts->borders[c - 1] = dp->starts[parts->borders[c]];
    parts->sse = sse_of(dp->line, parts);
    parts->penalty = penalty;
    return 1;
}

/* Resolves a tie. Given two partitions that are optimal under one penalty, this makes one with any
 * number of clusters between theirs. Where a cluster of `more` lies within one of `fewer`, the two
 * can swap their tails, and by the Monge property both results are optimal too. */
static void splice(const partition *fewer, const partition *more, int32_t clusters,
                   partition *out) {
    const int32_t extra = clusters - fewer->clusters;
    KM_ASSERT(extra >= 0 && clusters <= more->clusters);
    int32_t c = 1;
    while (more->borders[c + extra] > fewer->borders[c]) c++;
    for (int32_t b = 0; b <= clusters; b++)
        out->borders[b] = b < c + extra ? more->borders[b] : fewer->borders[b - extra];
    out->clusters = clusters;
}

/* Guesses the penalty that gives so many clusters. On smooth data the SSE falls as the square of
 * their number, and so the penalty, which is its slope, as the cube. */
static double extrapolate(double penalty, int32_t found, int32_t clusters) {
    const double ratio = (double)found / clusters;
    return penalty * ratio * ratio * ratio;
}

/* Narrows the partitions on both sides of `clusters` until `found` has that many.
 *
 * The slope of the chord between the two is a penalty that either finds a partition in between, or
 * proves a tie. That ends the search on any data. Most steps try a guess instead, which is faster:
 * an extrapolation, or the geometric mean where the data has many scales. */
static void search(const program *dp, int32_t clusters, double guess, partition *fewer,
                   partition *more, partition *found) {
    double reach = 0x1p-4;
    for (int step = 0;; step++) {
        if (step % 4 == 3 && more->penalty > 0) {
            guess = sqrt(more->penalty) * sqrt(fewer->penalty);
        } else if (step % 4 == 3) { /* No penalty has been too low yet, so leap ever further. */
            reach *= reach;
            guess = reach * fewer->penalty;
        }
        const int is_chord = step % 4 == 2 || !(more->penalty < guess && guess < fewer->penalty);
        const double chord = (fewer->sse - more->sse) / (more->clusters - fewer->clusters);
        if (!try_penalty(dp, is_chord ? KM_MAX(chord, 0) : guess, found)) return;
        /* Penalties far above the SSE round its last digits away. One that is just above it gives
         * as many clusters, since a further one could not repay it. */
        while (found->clusters <= clusters && found->sse > 0 && found->penalty > 4 * found->sse)
            if (!try_penalty(dp, 2 * found->sse, found)) return;
        if (found->clusters == clusters) return;
        if (is_chord && (found->clusters <= fewer->clusters || found->clusters >= more->clusters)) {
            splice(fewer, more, clusters, found);
            found->sse = sse_of(dp->line, found);
            return;
        }
        guess = extrapolate(found->penalty, found->clusters, clusters);
        if (fewer->clusters <= found->clusters && found->clusters <= more->clusters) {
            partition *side = found->clusters < clusters ? fewer : more, replaced = *side;
            *side = *found;
            *found = replaced;
        }
    }
}

double km_search_penalty(km_context *context, const km_line *line, int32_t clusters,
                         double *penalty, int32_t *borders) {
    const int32_t count = line->count;
    KM_ASSERT(1 <= clusters && clusters <= count);
    program dp = program_new(context, line);
    int32_t *room = km_allocate(context, 3 * ((int64_t)count + 1), sizeof *room);
    double sse = 0;
    if (context->status == KM_OK) {
        partition fewer = {.clusters = 1, .borders = room};
        partition more = {.clusters = count, .borders = fewer.borders + count + 1};
        partition found = {.borders = more.borders + count + 1};
        fewer.borders[0] = 0;
        fewer.borders[1] = count;
        fewer.penalty = fewer.sse = sse_of(line, &fewer);
        for (int32_t b = 0; b <= count; b++) more.borders[b] = b;
        if (clusters == 1 || clusters == count) {
            found = clusters == 1 ? fewer : more;
        } else {
            const double guess = *penalty > 0 ? *penalty : extrapolate(4 * fewer.sse, 1, clusters);
            search(&dp, clusters, guess, &fewer, &more, &found);
        }
        if (context->status == KM_OK) {
            memcpy(borders, found.borders, ((size_t)clusters + 1) * sizeof *borders);
            *penalty = found.penalty;
            sse = found.sse;
        }
    }
    km_free(room);
    program_free(&dp);
    return sse;
}
