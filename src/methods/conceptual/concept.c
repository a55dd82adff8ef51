/* The arithmetic of concept.h. Means and squared deviations are updated as by Welford, and joined
 * as by Chan, Golub and LeVeque, so an offset in a column costs no precision. */
#include "methods/conceptual/concept.h"

KM_INLINE double number_score(double cells, double deviations, double precision) {
    return cells > 0 ? cells * sqrt(cells / (cells + deviations * precision)) : 0;
}

KM_INLINE double category_score(double cells, double squares) {
    return cells > 0 ? squares / cells : 0;
}

int64_t km_filled_cells(const km_concept_layout *layout, km_mixed_rows row) {
    int64_t cells = 0;
    for (int64_t j = 0; j < layout->numeric; j++) cells += !isnan(row.numbers[j]);
    for (int64_t j = 0; j < layout->categorical; j++) cells += row.codes[j] >= 0;
    return cells;
}

double km_concept_score(const km_concept_layout *layout, const double *stats) {
    const double *own = stats + 1;
    double score = 0;
    for (int64_t j = 0; j < layout->numeric; j++, own += 3)
        score += number_score(own[0], own[2], layout->precisions[j]);
    for (int64_t j = 0; j < layout->categorical; j++, own += 2)
        score += category_score(own[0], own[1]);
    return score;
}

double km_concept_gain(const km_concept_layout *layout, const double *stats, km_mixed_rows row) {
    const double *own = stats + 1;
    double gain = 0;
    for (int64_t j = 0; j < layout->numeric; j++, own += 3) {
        if (isnan(row.numbers[j])) continue;
        const double step = row.numbers[j] - own[1], precision = layout->precisions[j];
        const double deviations = own[2] + step * step * (own[0] / (own[0] + 1));
        gain += number_score(own[0] + 1, deviations, precision) -
                number_score(own[0], own[2], precision);
    }
    for (int64_t j = 0; j < layout->categorical; j++, own += 2) {
        if (row.codes[j] < 0) continue;
        const double count = stats[layout->starts[j] + row.codes[j]];
        /* The difference of the two scores, over one denominator. */
        gain += own[0] > 0 ? (own[0] * (2 * count + 1) - own[1]) / (own[0] * (own[0] + 1)) : 1;
    }
    return gain;
}

void km_concept_add(const km_concept_layout *layout, double *stats, km_mixed_rows row) {
    double *own = stats + 1;
    stats[0]++;
    for (int64_t j = 0; j < layout->numeric; j++, own += 3) {
        if (isnan(row.numbers[j])) continue;
        const double step = row.numbers[j] - own[1];
        own[2] += step * step * (own[0] / (own[0] + 1));
        own[1] += step / ++own[0];
    }
    for (int64_t j = 0; j < layout->categorical; j++, own += 2) {
        if (row.codes[j] < 0) continue;
        own[0]++;
        own[1] += 2 * stats[layout->starts[j] + row.codes[j]]++ + 1;
    }
}

void km_concept_union(const km_concept_layout *layout, const double *one, const double *other,
                      double *out) {
    int64_t at = 1;
    out[0] = one[0] + other[0];
    for (int64_t j = 0; j < layout->numeric; j++, at += 3) {
        const double cells = one[at] + other[at], step = other[at + 1] - one[at + 1];
        const double share = cells > 0 ? other[at] / cells : 0;
        out[at + 2] = one[at + 2] + other[at + 2] + step * step * (one[at] * share);
        out[at + 1] = one[at + 1] + step * share;
        out[at] = cells;
    }
    for (int64_t j = 0; j < layout->categorical; j++, at += 2) {
        double squares = 0;
        for (int64_t value = layout->starts[j]; value < layout->starts[j + 1]; value++) {
            out[value] = one[value] + other[value];
            squares += out[value] * out[value];
        }
        out[at] = one[at] + other[at];
        out[at + 1] = squares;
    }
}
