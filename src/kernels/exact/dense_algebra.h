/* Matrix products, exponentials and logarithms of float64 arrays. Every table gives the same bits:
 * each entry of a product adds its terms in order, and none is fused. core/cholesky.c and
 * kmcore/_numerics.py use these kernels. */
#ifndef KM_KERNEL_DENSE_ALGEBRA_H
#define KM_KERNEL_DENSE_ALGEBRA_H

#include "kernels/exact/mixture_distances.h"
#include "kernels/exact/transcendental.h"

/* A tile of the product stays in registers, and a packed block of the right factor in the
 * first-level cache. */
enum {
    PRODUCT_ROWS = 4,
    PRODUCT_VECTORS = LANES == 16 ? 2 : 1,
    PRODUCT_COLUMNS = 8 * PRODUCT_VECTORS,
    PRODUCT_DEPTH = 128
};

/* Eight values, of which the first `count` are read or written. `count` may be any number. */
KM_INLINE vd load_up_to(const double *values, int64_t at, int64_t count) {
    if (count >= 8) return vd_load(values + at);
    return count > 0 ? vd_load_part(values + at, (int)count) : vd_set(0);
}
KM_INLINE void store_up_to(double *values, int64_t at, int64_t count, vd vector) {
    if (count >= 8) {
        vd_store(values + at, vector);
        return;
    }
    double lanes[8];
    vd_store(lanes, vector);
    for (int i = 0; i < count; i++) values[at + i] = lanes[i];
}

/* Sets `height` rows of `out` to `terms` columns of `left` times `packed`, or adds that. */
KM_INLINE void product_tile(int height, const double *left, int64_t depth, const double *packed,
                            int64_t terms, int64_t length, int adds, double *out, int64_t width) {
    vd tile[PRODUCT_ROWS][PRODUCT_VECTORS];
    KM_UNROLL for (int r = 0; r < height; r++) {
        KM_UNROLL for (int v = 0; v < PRODUCT_VECTORS; v++) tile[r][v] =
            load_up_to(out, r * width + 8 * v, adds ? length - 8 * v : 0);
    }
    for (int64_t j = 0; j < terms; j++, packed += PRODUCT_COLUMNS) {
        KM_UNROLL for (int r = 0; r < height; r++) {
            const vd factor = vd_set(left[r * depth + j]);
            KM_UNROLL for (int v = 0; v < PRODUCT_VECTORS; v++) tile[r][v] =
                add_product(tile[r][v], factor, vd_load(packed + 8 * v));
        }
    }
    KM_UNROLL for (int r = 0; r < height; r++) {
        KM_UNROLL for (int v = 0; v < PRODUCT_VECTORS; v++)
            store_up_to(out, r * width + 8 * v, length - 8 * v, tile[r][v]);
    }
}

/* out [height][length] = left [height][depth] times right [depth][length]. The rows of `right` and
 * of `out` lie `width` doubles apart. */
static void multiply_panel(const double *left, const double *right, int64_t height, int64_t depth,
                           int64_t length, int64_t width, double *out) {
    double packed[PRODUCT_DEPTH * PRODUCT_COLUMNS];
    for (int64_t first = 0; first < depth; first += PRODUCT_DEPTH) {
        const int64_t terms = KM_MIN(PRODUCT_DEPTH, depth - first);
        for (int64_t column = 0; column < length; column += PRODUCT_COLUMNS) {
            const int64_t rest = length - column;
            for (int64_t j = 0; j < terms; j++) {
                KM_UNROLL for (int v = 0; v < PRODUCT_COLUMNS; v += 8) {
                    const vd values = load_up_to(right, (first + j) * width + column + v, rest - v);
                    vd_store(packed + j * PRODUCT_COLUMNS + v, values);
                }
            }
            int64_t i = 0;
            for (; i + PRODUCT_ROWS <= height; i += PRODUCT_ROWS) {
                product_tile(PRODUCT_ROWS, left + i * depth + first, depth, packed, terms, rest,
                             first > 0, out + i * width + column, width);
            }
            for (; i < height; i++) {
                product_tile(1, left + i * depth + first, depth, packed, terms, rest, first > 0,
                             out + i * width + column, width);
            }
        }
    }
}

static void exponentials(const double *values, int64_t count, double *restrict out) {
    for (int64_t i = 0; i < count; i++) out[i] = km_exp(values[i]);
}

static void logarithms(const double *values, int64_t count, double *restrict out) {
    for (int64_t i = 0; i < count; i++) out[i] = km_log(values[i]);
}

#endif
