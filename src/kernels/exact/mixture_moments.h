/* The M-step of soft clustering: weighted first and second moments of a strip of rows
 * (mixture_strips.h). A row's coefficient is what it counts for in one cluster's totals: its
 * membership times its weight. Every table adds in the same order. Gaussian mixtures, AutoClass and
 * fuzzy c-means use these kernels, and core/cholesky.c uses the last. */
#ifndef KM_KERNEL_MIXTURE_MOMENTS_H
#define KM_KERNEL_MIXTURE_MOMENTS_H

#include "kernels/exact/mixture_distances.h"

/* The sum of a[i] * b[i] over a strip. */
static double strip_dot(const double *a, const double *b) {
    vd sum = vd_set(0);
    KM_UNROLL for (int i = 0; i < KM_STRIP; i += 8) {
        sum = add_product(sum, vd_load(a + i), vd_load(b + i));
    }
    return vd_sum(sum);
}

/* Turns memberships [KM_STRIP] into coefficients: times the weights, or zero if they are below
 * `negligible`. Returns their sum. */
static double strip_apply_weights(double *restrict memberships, const double *restrict weights,
                                  double negligible) {
    for (int i = 0; i < KM_STRIP; i++)
        memberships[i] = memberships[i] < negligible ? 0 : memberships[i];
    vd sum = vd_set(0);
    KM_UNROLL for (int i = 0; i < KM_STRIP; i += 8) {
        const vd coefficients = vd_mul(vd_load(memberships + i), vd_load(weights + i));
        vd_store(memberships + i, coefficients);
        sum = vd_add(sum, coefficients);
    }
    return vd_sum(sum);
}

KM_INLINE void strip_moments_of(int order, const double *strip, int64_t columns,
                                const double *coefficients, const double *pivot,
                                double *restrict sums, double *restrict squares) {
    for (int64_t j = 0; j < columns; j++, strip += KM_STRIP) {
        const vd origin = vd_set(pivot ? pivot[j] : 0);
        vd first = vd_set(0), second = vd_set(0);
        KM_UNROLL for (int i = 0; i < KM_STRIP; i += 8) {
            const vd centered = vd_sub(vd_load(strip + i), origin);
            const vd weighted = vd_mul(centered, vd_load(coefficients + i));
            first = vd_add(first, weighted);
            if (order == 2) second = add_product(second, weighted, centered);
        }
        sums[j] += vd_sum(first);
        if (order == 2) squares[j] += vd_sum(second);
    }
}

/* With c the coefficient of row x: sums [columns] += c (x - pivot), and squares [columns] += c (x -
 * pivot)^2. `pivot` and `squares` may be NULL. */
static void strip_moments(const double *strip, int64_t columns, const double *coefficients,
                          const double *pivot, double *sums, double *squares) {
    if (squares) {
        strip_moments_of(2, strip, columns, coefficients, pivot, sums, squares);
    } else {
        strip_moments_of(1, strip, columns, coefficients, pivot, sums, squares);
    }
}

/* Vectors of columns that row_moments takes at a time. */
enum { MOMENT_VECTORS = LANES == 16 ? 2 : 1 };

/* The rows of a strip that have a coefficient, by the lane in which strip_moments adds them. */
typedef struct {
    km_row rows[8][KM_STRIP / 8];
    double coefficients[8][KM_STRIP / 8];
    int counts[8];
} lane_lists;

typedef struct {
    vd first[MOMENT_VECTORS], second[MOMENT_VECTORS];
} moment_sums;

KM_INLINE moment_sums add_moment_sums(moment_sums a, moment_sums b) {
    KM_UNROLL for (int v = 0; v < MOMENT_VECTORS; v++) {
        a.first[v] = vd_add(a.first[v], b.first[v]), a.second[v] = vd_add(a.second[v], b.second[v]);
    }
    return a;
}

/* One lane's sums over `used` columns from `column` on: at most eight, or else all of its vectors.
 */
KM_INLINE moment_sums lane_moments(km_element type, int used, const lane_lists *lists, int lane,
                                   int64_t column, const double *pivot) {
    moment_sums sums;
    KM_UNROLL for (int v = 0; v < MOMENT_VECTORS; v++) sums.first[v] = sums.second[v] = vd_set(0);
    for (int i = 0; i < lists->counts[lane]; i++) {
        const km_row row = lists->rows[lane][i];
        KM_UNROLL for (int v = 0; v < MOMENT_VECTORS; v++) {
            if (8 * v >= used) continue;
            const int64_t j = column + 8 * v;
            const vd centered = used >= 8 ? vd_sub(load_columns(type, row, j), vd_load(pivot + j))
                                          : vd_sub(load_last_columns(type, row, j, used),
                                                   vd_load_part(pivot + j, used));
            const vd weighted = vd_mul(centered, vd_set(lists->coefficients[lane][i]));
            sums.first[v] = vd_add(sums.first[v], weighted);
            sums.second[v] = add_product(sums.second[v], weighted, centered);
        }
    }
    return sums;
}

KM_INLINE void add_column_moments(km_element type, int used, const lane_lists *lists,
                                  int64_t column, const double *pivot, double *sums,
                                  double *squares) {
#define PAIR(lane)                                                        \
    add_moment_sums(lane_moments(type, used, lists, lane, column, pivot), \
                    lane_moments(type, used, lists, lane + 4, column, pivot))
    const moment_sums even = add_moment_sums(PAIR(0), PAIR(2));
    const moment_sums all = add_moment_sums(even, add_moment_sums(PAIR(1), PAIR(3)));
#undef PAIR
    KM_UNROLL for (int v = 0; v < MOMENT_VECTORS; v++) {
        if (8 * v >= used) continue;
        const int64_t j = column + 8 * v;
        vd_store(sums + j, vd_add(vd_load(sums + j), all.first[v]));
        if (squares) vd_store(squares + j, vd_add(vd_load(squares + j), all.second[v]));
    }
}

KM_INLINE void row_moments_of(km_element type, const lane_lists *lists, int64_t columns,
                              const double *pivot, double *sums, double *squares) {
    int64_t j = 0;
    for (; j + 8 * MOMENT_VECTORS <= columns; j += 8 * MOMENT_VECTORS)
        add_column_moments(type, 8 * MOMENT_VECTORS, lists, j, pivot, sums, squares);
    for (; j < columns; j += 8)
        add_column_moments(type, (int)KM_MIN(8, columns - j), lists, j, pivot, sums, squares);
}

/* The bits of strip_moments, from the float32 or float64 rows themselves. The columns take the
 * lanes, and only rows with c != 0 are read: in many columns, a row has few components. `sums` and
 * `squares` have room for whole vectors, and only `squares` may be NULL. */
static void row_moments(const km_rows *rows, int64_t first, const double *coefficients,
                        const double *pivot, double *sums, double *squares) {
    KM_ASSERT(!km_is_narrow(rows->type));
    lane_lists lists;
    memset(lists.counts, 0, sizeof lists.counts);
    for (int i = 0; i < KM_STRIP; i++) {
        if (coefficients[i] == 0) continue;
        const int at = lists.counts[i % 8]++;
        lists.rows[i % 8][at] = km_row_at(rows->type, rows, first + i);
        lists.coefficients[i % 8][at] = coefficients[i];
    }
    if (rows->type == KM_F64) {
        row_moments_of(KM_F64, &lists, rows->columns, pivot, sums, squares);
    } else {
        row_moments_of(KM_F32, &lists, rows->columns, pivot, sums, squares);
    }
}

/* With v = x - pivot: sums [width] += c v, and the upper triangle of scatter [width][width] += c v
 * v', where width is the columns in whole vectors. Only rows with c != 0 are read, so here the
 * columns take the lanes. `scratch` is [2][KM_STRIP][width]. */
static void strip_scatter(const km_rows *rows, int64_t first, const double *coefficients,
                          const double *pivot, double *scratch, double *sums, double *scatter) {
    enum { HEIGHT = LANES == 16 ? 8 : 4 };
    const int64_t columns = rows->columns, width = km_round_up(columns, 8);
    int list[KM_STRIP], count = 0;
    for (int i = 0; i < KM_STRIP; i++) list[count] = i, count += coefficients[i] != 0;
    /* Both are [width / 8][count][8]. */
    double *centered_rows = scratch, *weighted = scratch + KM_STRIP * width;
    for (int64_t b = 0; b < columns; b += 8) {
        const int used = (int)KM_MIN(8, columns - b);
        const vd origin = vd_load_part(pivot + b, used);
        vd sum = vd_set(0);
        for (int i = 0; i < count; i++) {
            const km_row row = km_row_at(rows->type, rows, first + list[i]);
            const vd centered = vd_sub(load_last_columns(rows->type, row, b, used), origin);
            const vd product = vd_mul(centered, vd_set(coefficients[list[i]]));
            vd_store(centered_rows + b * count + 8 * i, centered);
            vd_store(weighted + b * count + 8 * i, product);
            sum = vd_add(sum, product);
        }
        vd_store(sums + b, vd_add(vd_load(sums + b), sum));
    }
    for (int64_t a = 0; a < columns; a += HEIGHT) {
        const double *left = weighted + a / 8 * 8 * count + a % 8;
        for (int64_t b = a / 8 * 8; b < columns; b += 8) {
            vd tile[HEIGHT];
            KM_UNROLL for (int r = 0; r < HEIGHT; r++) tile[r] = vd_set(0);
            for (int i = 0; i < count; i++) {
                const vd centered = vd_load(centered_rows + b * count + 8 * i);
                KM_UNROLL for (int r = 0; r < HEIGHT; r++) {
                    tile[r] = add_product(tile[r], vd_set(left[8 * i + r]), centered);
                }
            }
            KM_UNROLL for (int r = 0; r < HEIGHT; r++) {
                double *out = scatter + (a + r) * width + b;
                vd_store(out, vd_add(vd_load(out), tile[r]));
            }
        }
    }
}

/* out [length] += the sum of factors[i] * vectors[i], in the order of i. The vectors lie `stride`
 * doubles apart. */
static void add_multiples(const double *vectors, int64_t stride, const double *factors,
                          int64_t count, int64_t length, double *restrict out) {
    enum { DEPTH = 4 }; /* vectors for each trip through `out` */
    int64_t i = 0;
    for (; i + DEPTH <= count; i += DEPTH) {
        for (int64_t j = 0; j < length; j++) {
            double sum = out[j];
            KM_UNROLL for (int r = 0; r < DEPTH; r++) {
                sum += factors[i + r] * vectors[(i + r) * stride + j];
            }
            out[j] = sum;
        }
    }
    for (; i < count; i++) {
        for (int64_t j = 0; j < length; j++) out[j] += factors[i] * vectors[i * stride + j];
    }
}

#endif
