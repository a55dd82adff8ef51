/* The metrics that are no plain sum of squares or magnitudes. Each is written once, for a row
 * against `lanes` points: the metric_strip kernel takes eight dense points, and matrix/pairwise.c
 * one pair of sparse rows over the columns that either fills.
 *
 * Sums take the columns in their order, and a column of two zeros adds nothing. So dense and sparse
 * rows give the same bits. The loops over lanes have no branch, and compile to vector code. */
#ifndef KM_METRIC_FORMULAS_H
#define KM_METRIC_FORMULAS_H

#include <float.h>
#include <math.h>

#include "kernels/exact/transcendental.h"
#include "kernels/types.h"

/* Ratios and roots that have no bound are clipped to this, so that sums of them stay finite. */
#define KM_LARGEST_DISTANCE 1e280

/* Whole powers up to this are taken by multiplying. */
enum { KM_MOST_FACTORS = 16 };

#define KM_FOR_LANES for (int c = 0; c < lanes; c++)

/* Runs a statement on each column's value `a` of the row and `b` of the point in lane `c`. */
#define KM_FOR_COLUMNS(statement)                               \
    for (int64_t j = 0; j < columns; j++) {                     \
        KM_KEEP_LOOP KM_FOR_LANES {                             \
            const double a = row[j], b = points[j * lanes + c]; \
            statement;                                          \
        }                                                       \
    }

/* gcc would unroll a loop over lanes before it looks for vectors, and then find none. */
#if defined(__GNUC__) && !defined(__clang__)
#define KM_KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define KM_KEEP_LOOP
#endif

/* The angle between unit vectors at this squared distance: twice the arcsine of half the chord.
 * Above one half, asin x = pi / 2 - 2 asin sqrt((1 - x) / 2). So Taylor's series runs in powers of
 * at most 1 / 4, and the first term left out is below 2^-56. */
KM_INLINE double km_angle_of(double sq_chord) {
    const double half = sqrt(KM_MIN(sq_chord, 4)) / 2, folded = sqrt((1 - half) / 2);
    const double x = half > 0.5 ? folded : half, square = x * x;
    double series = 1;
#define TERM(k) \
    series = 1 + series * (square * ((2.0 * (k) - 1) * (2 * (k) - 1) / (2 * (k) * (2 * (k) + 1))))
#define TERMS(k) TERM(k), TERM(k - 1), TERM(k - 2), TERM(k - 3), TERM(k - 4), TERM(k - 5)
    TERMS(24), TERMS(18), TERMS(12), TERMS(6);
#undef TERMS
#undef TERM
    const double angle = 2 * x * series;
    return half > 0.5 ? 0x1.921fb54442d18p1 - 2 * angle : angle;
}

/* For x from 0 to 1. A subnormal x counts as zero. */
KM_INLINE double km_power(double x, double power) {
    const double result = km_exp(power * km_log(KM_MAX(x, DBL_MIN)));
    return x < DBL_MIN ? 0 : result;
}

/* The differences are divided by the largest, so that no power overflows. The sum is then at least
 * one, and the distance never below Chebyshev's. out [lanes] holds that distance on entry. */
KM_INLINE void km_minkowski(int lanes, double power, const double *row, const double *points,
                            int64_t columns, double *out) {
    double sums[8] = {0}, units[8], ratios[8], products[8];
    KM_FOR_LANES units[c] = out[c] > 0 ? out[c] : 1;
    if (power <= KM_MOST_FACTORS && power == (int)power) {
        for (int64_t j = 0; j < columns; j++) {
            KM_KEEP_LOOP KM_FOR_LANES {
                products[c] = ratios[c] = fabs(row[j] - points[j * lanes + c]) / units[c];
            }
            for (int factor = 1; factor < (int)power; factor++) {
                KM_KEEP_LOOP KM_FOR_LANES products[c] *= ratios[c];
            }
            KM_KEEP_LOOP KM_FOR_LANES sums[c] += products[c];
        }
    } else {
        KM_FOR_COLUMNS(sums[c] += km_power(fabs(a - b) / units[c], power))
    }
    KM_KEEP_LOOP KM_FOR_LANES {
        const double exponent = km_log(KM_MAX(sums[c], 1)) / power;
        const double distance = out[c] * km_exp(KM_MIN(exponent, 709));
        out[c] = KM_MIN(distance, KM_LARGEST_DISTANCE);
    }
}

/* row [columns]; points [columns][lanes], with at most eight lanes; out [lanes]. `parameter` is
 * that of km_space. Zero over zero is zero throughout. */
KM_INLINE void km_metric_lanes(int lanes, km_metric metric, double parameter, const double *row,
                               const double *points, int64_t columns, double *restrict out) {
    double sums[8] = {0}, divisors[8] = {0};
    switch (metric) {
    case KM_HAVERSINE: /* In the order of the reference formula. */
        KM_KEEP_LOOP KM_FOR_LANES {
            const double x = row[0] - points[c], y = row[1] - points[lanes + c],
                         z = row[2] - points[2 * lanes + c];
            out[c] = km_angle_of((x * x + z * z) + y * y);
        }
        return;
    case KM_CHEBYSHEV:
    case KM_MINKOWSKI:
        KM_FOR_COLUMNS(sums[c] = KM_MAX(fabs(a - b), sums[c]))
        KM_FOR_LANES out[c] = sums[c];
        if (metric == KM_MINKOWSKI) km_minkowski(lanes, parameter, row, points, columns, out);
        return;
    case KM_CANBERRA:
        KM_FOR_COLUMNS(const double size = fabs(a) + fabs(b);
                       sums[c] += fabs(a - b) / (size > 0 ? size : 1))
        KM_FOR_LANES out[c] = sums[c];
        return;
    case KM_GOWER: /* Dense rows, as kmcore/_gower.py encodes them. NaN fails the comparison. */
        KM_FOR_COLUMNS(const double gap = fabs(a - b); const double capped = gap < 1 ? gap : 1;
                       const double counts = gap >= 0 ? 1.0 : 0.0; sums[c] += counts * capped;
                       divisors[c] += counts)
        KM_KEEP_LOOP KM_FOR_LANES {
            const double mean = sums[c] / KM_MAX(divisors[c], 1);
            out[c] = divisors[c] > 0 ? mean : 1;
        }
        return;
    case KM_HAMMING:
        KM_FOR_COLUMNS(sums[c] += a != b ? 1.0 : 0.0)
        KM_FOR_LANES divisors[c] = parameter;
        break;
    case KM_JACCARD:
        KM_FOR_COLUMNS(const double ours = a != 0 ? 1.0 : 0.0;
                       const double theirs = b != 0 ? 1.0 : 0.0; sums[c] += fabs(ours - theirs);
                       divisors[c] += KM_MAX(ours, theirs))
        break;
    default:
        KM_ASSERT(metric == KM_BRAY_CURTIS);
        KM_FOR_COLUMNS(sums[c] += fabs(a - b); divisors[c] += fabs(a + b))
    }
    KM_KEEP_LOOP KM_FOR_LANES {
        const double ratio = sums[c] / (divisors[c] > 0 ? divisors[c] : 1);
        out[c] = divisors[c] > 0 || sums[c] == 0 ? KM_MIN(ratio, KM_LARGEST_DISTANCE)
                                                 : KM_LARGEST_DISTANCE;
    }
}

#undef KM_KEEP_LOOP
#undef KM_FOR_COLUMNS
#undef KM_FOR_LANES

#endif
