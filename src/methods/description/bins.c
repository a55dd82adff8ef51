/* Every sum runs in the order of the rows or of the groups, so the order of ties has no effect. */
#include "methods/description/bins.h"

#include <math.h>

typedef struct {
    double ranks, filled, blanks;
} group_totals;

/* Leaves the ranks of blank rows as they are. */
static void rank(km_ordered_column column, double *ranks) {
    int64_t filled = column.count;
    while (filled && isnan(column.values[column.order[filled - 1]])) filled--;
    for (int64_t start = 0, end; start < filled; start = end) {
        const double value = column.values[column.order[start]];
        for (end = start + 1; end < filled && column.values[column.order[end]] == value;) end++;
        const double middle = (double)(start + end) / 2 / (double)filled;
        for (int64_t at = start; at < end; at++) ranks[column.order[at]] = middle;
    }
}

void km_rank_bins(km_context *context, km_ordered_column column, km_grouped_sample sample,
                  int n_bins, int32_t *bins, float *costs) {
    KM_ASSERT(column.count == sample.rows);
    double *ranks = km_allocate_zeros(context, sample.rows, sizeof *ranks);
    group_totals *totals = km_allocate_zeros(context, sample.n_groups, sizeof *totals);
    if (ranks && totals) {
        rank(column, ranks);
        for (int64_t row = 0; row < sample.rows; row++) {
            const int is_filled = !isnan(column.values[row]);
            group_totals *group = totals + sample.groups[row];
            group->ranks += ranks[row], group->filled += is_filled, group->blanks += !is_filled;
            bins[row] = is_filled ? (int32_t)(ranks[row] * n_bins) + 1 : 0;
        }
        for (int64_t row = 0; row < sample.rows; row++) {
            const group_totals group = totals[sample.groups[row]];
            costs[row] = (float)(bins[row] ? fabs(ranks[row] - group.ranks / group.filled)
                                           : 1 - group.blanks / (group.filled + group.blanks));
        }
    }
    km_free(ranks);
    km_free(totals);
}

static void counts_to_shares(double *counts, int64_t n_bins) {
    double total = 0;
    for (int64_t bin = 0; bin < n_bins; bin++) total += counts[bin];
    for (int64_t bin = 0; bin < n_bins; bin++) counts[bin] /= KM_MAX(total, 1);
}

void km_bin_shares(km_grouped_sample sample, const int32_t *bins, int64_t n_bins, double *own,
                   double *others, double *overall) {
    for (int64_t row = 0; row < sample.rows; row++) own[sample.groups[row] * n_bins + bins[row]]++;
    double table_rows = 0;
    for (int64_t group = 0; group < sample.n_groups; group++) {
        double *shares = own + group * n_bins;
        counts_to_shares(shares, n_bins);
        for (int64_t bin = 0; bin < n_bins; bin++)
            overall[bin] += shares[bin] * sample.sizes[group];
        table_rows += sample.sizes[group];
    }
    for (int64_t group = 0; group < sample.n_groups; group++) {
        const double size = sample.sizes[group], outside = KM_MAX(table_rows - size, 1);
        for (int64_t bin = 0, at = group * n_bins; bin < n_bins; bin++, at++)
            others[at] = (overall[bin] - own[at] * size) / outside;
    }
    for (int64_t bin = 0; bin < n_bins; bin++) overall[bin] /= table_rows;
}

double km_kuiper(const double *own, const double *others, int64_t n_bins) {
    double excess = 0, least = INFINITY, most = -INFINITY;
    for (int64_t bin = 0; bin < n_bins; bin++) {
        excess += own[bin] - others[bin];
        least = KM_MIN(least, excess), most = KM_MAX(most, excess);
    }
    return most - least;
}

void km_histogram(const double *values, int64_t count, double low, double width, int64_t n_bins,
                  double *shares) {
    const double last = (double)(n_bins - 1);
    for (int64_t at = 0; at < count; at++) {
        const double place = (values[at] - low) / width;
        shares[place > 0 ? (int64_t)KM_MIN(place, last) : 0]++;
    }
    counts_to_shares(shares, n_bins);
}
