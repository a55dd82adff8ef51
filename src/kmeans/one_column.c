/* Optimal k-means on one column, by branch and bound on bins. one_column.h has the outline.
 *
 * A bin is a run of values. It is *open* while a border of an optimal partition may lie inside it.
 * Costs here leave out the SSE within the bins, which is the same for all partitions of them. */
#include "kmeans/one_column.h"

#include <float.h>
#include <math.h>

#include "kernels/exact/fixed_point.h"
#include "kmeans/penalty_search.h"

enum {
    SPLIT = 4,       /* the bins for each cluster at first, and the parts of an open bin later */
    LEAST_VALUES = 8 /* in a new bin on average, or else a level costs more than it saves */
};

/* Bounds get this relative margin, which is far above their rounding errors. */
#define MARGIN 0x1p-28

typedef struct {
    int32_t start, end;
    double weight;
    double above_first, below_last; /* the mean's distances from the first and the last value */
    int is_open;
} bin;

typedef struct {
    km_context *context;
    const double *values, *weights;
    int32_t clusters;
    bin *bins; /* [count]: they cover the values, in order */
    int32_t count;
    double penalty;   /* of the last solution */
    int32_t *borders; /* [clusters + 1]: the last solution */
} problem;

static bin bin_new(const problem *column, int32_t start, int32_t end) {
    const double *values = column->values, *weights = column->weights;
    const double first = values[start], last = values[end - 1];
    double weight = 0, above = 0, below = 0;
    for (int32_t i = start; i < end; i++) {
        weight += weights[i];
        above += weights[i] * (values[i] - first);
        below += weights[i] * (last - values[i]);
    }
    return (bin){start, end, weight, above / weight, below / weight, .is_open = end - start > 1};
}

/* Adds the next bin to a closed one. */
static void absorb(const problem *column, bin *left, const bin *right) {
    const double *values = column->values, weight = left->weight + right->weight;
    const double above = right->above_first + (values[right->start] - values[left->start]);
    const double below = left->below_last + (values[right->end - 1] - values[left->end - 1]);
    left->above_first = (left->weight * left->above_first + right->weight * above) / weight;
    left->below_last = (left->weight * below + right->weight * right->below_last) / weight;
    left->weight = weight;
    left->end = right->end;
}

/* The points that stand for an open bin on a line. A closed bin is always one point, its mean. */
typedef enum {
    AS_MEAN,
    AS_ENDS, /* its first and last value, weighted so as to keep its mean */
    AS_VALUES
} bin_form;

static int32_t points_of(const bin *own, bin_form form) {
    return !own->is_open || form == AS_MEAN ? 1 : form == AS_ENDS ? 2 : own->end - own->start;
}

static km_line line_of(const problem *column, bin_form form) {
    const double *values = column->values, *weights = column->weights;
    int64_t points = 0;
    for (int32_t b = 0; b < column->count; b++) points += points_of(column->bins + b, form);
    km_line line = km_line_new(column->context, points);
    if (column->context->status != KM_OK) return line;
    double behind = 0; /* from the last point to the last value of its bin */
    for (int32_t b = 0; b < column->count; b++) {
        const bin *own = column->bins + b;
        const int32_t first = own->start, last = own->end - 1;
        const double gap = b ? behind + (values[first] - values[first - 1]) : 0;
        behind = 0;
        if (points_of(own, form) == 1) {
            km_line_append(&line, b ? gap + own->above_first : 0, own->weight);
            behind = own->below_last;
        } else if (form == AS_ENDS) {
            /* An end has at least its own weight, unless a product has underflowed. */
            const double width = values[last] - values[first];
            km_line_append(&line, gap,
                           KM_MAX(own->weight * (own->below_last / width), weights[first]));
            km_line_append(&line, width,
                           KM_MAX(own->weight * (own->above_first / width), weights[last]));
        } else {
            km_line_append(&line, gap, weights[first]);
            for (int32_t i = first + 1; i <= last; i++)
                km_line_append(&line, values[i] - values[i - 1], weights[i]);
        }
    }
    return line;
}

/* Finds the best partition of the points of this form, and returns its SSE. */
static double solve(problem *column, bin_form form) {
    km_line line = line_of(column, form);
    double sse = 0;
    if (column->context->status == KM_OK)
        sse = km_search_penalty(column->context, &line, column->clusters, &column->penalty,
                                column->borders);
    km_line_free(&line);
    return sse;
}

/* Closes the bins that no optimal border can lie in, and joins closed bins that none can separate.
 * `sse` is that of some partition of the bins, and so an upper bound on the optimum.
 *
 * Take optimal centers. A value x costs x^2 plus the least of c^2 - 2xc over the centers c, and the
 * second term is concave in x. So moving the weight of each open bin to its two ends, with the same
 * mean, does not raise the sum of the second terms. It raises that of the first by the SSE of the
 * ends about their mean, less the SSE within the bin. Sending the ends to their nearest centers
 * thus gives a partition of the new line that costs at most `bound`, penalties included, and that
 * has a border wherever the optimum has one. Where all partitions cost more, the optimum has none.
 */
static void prune(problem *column, double sse) {
    double bound = sse + column->clusters * column->penalty;
    for (const bin *own = column->bins; own < column->bins + column->count; own++)
        if (own->is_open) bound += own->weight * own->above_first * own->below_last;
    if (bound < DBL_MIN / MARGIN) return; /* Underflow could exceed the margin. */
    bound += MARGIN * bound;

    km_context *context = column->context;
    km_line line = line_of(column, AS_ENDS);
    double *costs = km_allocate(context, line.count + 1, sizeof *costs);
    if (context->status == KM_OK) km_least_costs_through(context, &line, column->penalty, costs);
    if (context->status == KM_OK) {
        int32_t kept = 0;
        for (int32_t b = 0, point = 0; b < column->count; b++) {
            bin own = column->bins[b];
            const int may_start_cluster = b == 0 || costs[point] <= bound;
            point += points_of(&own, AS_ENDS);
            own.is_open = own.is_open && costs[point - 1] <= bound;
            if (may_start_cluster || own.is_open || column->bins[kept - 1].is_open) {
                column->bins[kept++] = own;
            } else {
                absorb(column, column->bins + kept - 1, &own);
            }
        }
        column->count = kept;
    }
    km_free(costs);
    km_line_free(&line);
}

/* Returns the furthest end, up to `end`, of a bin whose count times squared width is in `limit`. */
static int32_t end_within(const double *values, int32_t start, int32_t end, double limit) {
    int32_t fits = start + 1;
    for (int32_t trial = end; fits < end; trial = end - (end - fits) / 2) {
        const double width = values[trial - 1] - values[start];
        if ((trial - start) * width * width <= limit) {
            fits = trial;
        } else {
            end = trial - 1;
        }
    }
    return fits;
}

/* Splits each open bin into at least `parts`, and further until the weight times the squared width
 * of each is about within `limit`. That gives all clusters about as many bins, in thin tails too.
 * Returns 0, and changes nothing, if the bins would be too small to be worth a level. */
static int split(problem *column, int64_t parts, double limit) {
    int64_t open_bins = 0, open_values = 0;
    for (const bin *own = column->bins; own < column->bins + column->count; own++) {
        open_bins += own->is_open;
        open_values += own->is_open ? own->end - own->start : 0;
    }
    if (open_values <= LEAST_VALUES * parts * open_bins) return 0;
    const int64_t capacity = column->count + 2 * open_values / LEAST_VALUES;
    bin *bins = km_allocate(column->context, capacity, sizeof *bins);
    if (!bins) return 0;
    int32_t count = 0;
    for (const bin *own = column->bins; own < column->bins + column->count; own++) {
        const int32_t size = own->end - own->start, most = (int32_t)km_divide_up(size, parts);
        const double own_limit = limit * (size / own->weight);
        for (int32_t start = own->start; start < own->end; start = bins[count++].end) {
            if (count == capacity) {
                km_free(bins);
                return 0;
            }
            const int32_t end = start + KM_MIN(most, own->end - start);
            bins[count] = own->is_open ? bin_new(column, start,
                                                 end_within(column->values, start, end, own_limit))
                                       : *own;
        }
    }
    km_free(column->bins);
    column->bins = bins;
    column->count = count;
    return 1;
}

/* The mean of some values, carried in two doubles. It is nearly always the one that the exact sums
 * of Lloyd's loop give, and the loop then ends after a single pass. */
static double mean_of(const problem *column, int32_t start, int32_t end) {
    double sum[2] = {0}, total[2] = {0};
    for (int32_t i = start; i < end; i++) {
        const double value = column->values[i], weight = column->weights[i];
        km_add_exactly(weight * value, sum, sum + 1);
        km_add_exactly(weight, total, total + 1);
        if (weight != 1) sum[1] += fma(weight, value, -(weight * value));
    }
    const double rough = (sum[0] + sum[1]) / total[0];
    return rough + (fma(-rough, total[0], sum[0]) + (sum[1] - rough * total[1])) / total[0];
}

/* Turns the borders of a solution AS_VALUES into places among the values. */
static void locate_borders(problem *column) {
    const bin *own = column->bins;
    for (int32_t c = 0, point = 0; c < column->clusters; c++) {
        while (point + points_of(own, AS_VALUES) <= column->borders[c])
            point += points_of(own++, AS_VALUES);
        column->borders[c] += own->start - point;
    }
    column->borders[column->clusters] = column->bins[column->count - 1].end;
}

/* Refines and prunes the bins until few values are left in open ones. */
static void narrow_down(problem *column) {
    const int32_t clusters = column->clusters;
    double limit = INFINITY, largest_sse = 0, bins_a_cluster = SPLIT;
    for (int64_t parts = (int64_t)SPLIT * clusters; split(column, parts, limit); parts = SPLIT) {
        const double sse = solve(column, AS_MEAN);
        /* The bounds leave each border a range of about half as many bins as there are clusters.
         * A coarser level serves only to find the penalty for the next. */
        if (column->context->status == KM_OK && bins_a_cluster >= clusters) prune(column, sse);
        if (column->context->status != KM_OK) return;
        /* An even cluster's weight times its squared width is 12 times its SSE. */
        largest_sse = KM_MAX(largest_sse, sse);
        bins_a_cluster *= SPLIT;
        limit =
            4 * 12 * largest_sse / clusters / (bins_a_cluster * bins_a_cluster * bins_a_cluster);
    }
}

void km_optimal_centers(km_context *context, const double *values, const double *weights,
                        int32_t count, int32_t clusters, double *centers) {
    KM_ASSERT(1 <= clusters && clusters <= count);
    problem column = {.context = context,
                      .values = values,
                      .weights = weights,
                      .clusters = clusters,
                      .bins = km_allocate(context, 1, sizeof(bin)),
                      .count = 1,
                      .borders = km_allocate(context, clusters + 1, sizeof(int32_t))};
    if (context->status == KM_OK) {
        column.bins[0] = bin_new(&column, 0, count);
        column.bins[0].is_open &= clusters > 1;
        narrow_down(&column);
    }
    if (context->status == KM_OK) solve(&column, AS_VALUES);
    if (context->status == KM_OK) {
        locate_borders(&column);
        for (int32_t c = 0; c < clusters; c++)
            centers[c] = mean_of(&column, column.borders[c], column.borders[c + 1]);
    }
    km_free(column.bins);
    km_free(column.borders);
}
