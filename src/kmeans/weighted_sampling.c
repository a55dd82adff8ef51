#include "kmeans/weighted_sampling.h"

#include <math.h>

#include "core/random.h"

/* So many searches advance together, so that their cache misses overlap. */
enum { SEARCHES = 64 };

void km_stratified_points(uint64_t rng_key, double length, int64_t count, double *points) {
    const double part = length / (double)count, last = nextafter(length, 0);
    for (int64_t i = 0; i < count; i++)
        points[i] = KM_MIN(((double)i + km_uniform(rng_key, (uint64_t)i)) * part, last);
}

void km_inverse_cdf(const double *ends, int64_t rows, const double *points, int64_t count,
                    int64_t *found) {
    for (int64_t first = 0; first < count; first += SEARCHES) {
        const int64_t end = KM_MIN(first + SEARCHES, count);
        for (int64_t i = first; i < end; i++) found[i] = 0;
        for (int64_t span = rows; span > 1; span -= span / 2) {
            const int64_t half = span / 2;
            for (int64_t i = first; i < end; i++)
                found[i] += half * (ends[found[i] + half - 1] <= points[i]);
        }
    }
}
