#include "lottery.h"

#include <math.h>

#include "random.h"

/* So many searches advance together, so that their cache misses overlap. */
enum { SEARCHES = 64 };

void km_lottery_favor(km_context *context, const int32_t *labels, int64_t clusters,
                      const double *weights, int64_t rows, double *ends) {
    double *rates = km_allocate_zeros(context, clusters, sizeof *rates), cost = 0, end = 0;
    if (!rates) return;
    for (int64_t i = 0; i < rows; i++) {
        const double weight = weights ? weights[i] : 1;
        rates[labels[i]] += weight;
        cost += ends[i] *= weight;
    }
    for (int64_t c = 0; c < clusters; c++)
        rates[c] = rates[c] > 0 ? 1 / (rates[c] * (double)clusters) : 0;
    const double rate = cost > 0x1p-1000 ? 1 / cost : 0;
    for (int64_t i = 0; i < rows; i++) {
        ends[i] = end += ends[i] * rate + (weights ? weights[i] : 1) * rates[labels[i]];
    }
    km_free(rates);
}

/* found [count], out: the first stretch that ends beyond each point, so never an empty one. */
static void search(const double *ends, int64_t rows, const double *points, int count,
                   int64_t *found) {
    for (int i = 0; i < count; i++) found[i] = 0;
    for (int64_t span = rows; span > 1; span -= span / 2) {
        const int64_t half = span / 2;
        for (int i = 0; i < count; i++) found[i] += half * (ends[found[i] + half - 1] <= points[i]);
    }
}

void km_lottery_draw(const double *ends, int64_t rows, uint64_t stream, int64_t count,
                     int64_t *drawn, double *expected) {
    const double length = ends ? ends[rows - 1] : (double)rows, last = nextafter(length, 0);
    const double part = length / (double)count;
    for (int64_t first = 0; first < count; first += SEARCHES) {
        const int size = (int)KM_MIN(SEARCHES, count - first);
        double points[SEARCHES];
        int64_t *found = drawn + first;
        for (int i = 0; i < size; i++) {
            const double place = (double)(first + i) + km_uniform(stream, (uint64_t)(first + i));
            points[i] = KM_MIN(place * part, last);
            found[i] = (int64_t)points[i];
        }
        if (ends) search(ends, rows, points, size, found);
        for (int i = 0; i < size; i++) {
            const int64_t row = found[i];
            expected[first + i] = (ends ? ends[row] - (row ? ends[row - 1] : 0) : 1) / part;
        }
    }
}
