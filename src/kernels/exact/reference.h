/* The reference formula for dense rows: the squared distance that defines every label. It is the
 * float64 sum of squared differences, with column j added into lane j mod 8, the lanes combined by
 * vd_sum, and no fused multiply-add. That fixed order gives the same bits on every CPU.
 * matrix/distances.h wraps it, and extends it to sparse rows.
 *
 * The scan for the range of the values, which checks every input, is here too, and so is the
 * scaling of a row. */
#ifndef KM_KERNEL_REFERENCE_H
#define KM_KERNEL_REFERENCE_H

#include "kernels/isa/vector.h"

KM_INLINE vd add_square(vd sum, vd a, vd b) {
    vd difference = vd_sub(a, b);
    return vd_add(sum, vd_mul(difference, difference));
}

KM_INLINE void distances_of(km_element type, km_element center_type, const km_rows *rows,
                            int64_t first, const int32_t *list, int32_t count,
                            const km_rows *centers, const int32_t *labels, double *out) {
    const int64_t columns = rows->columns, whole = columns / 8 * 8;
    const int64_t bytes = km_row_bytes(rows), size = km_elements[type].size,
                  center_stride = centers->stride;
    const int rest = (int)(columns - whole), ahead = prefetch_distance(bytes);
    const km_rows own = *rows;
    const char *first_center = centers->values;
    for (int32_t i = 0, lead = 0, gap = 0; i < count; i++) {
        const km_row row = km_row_at(type, &own, first + (list ? list[i] : i));
        const km_row center = {labels ? first_center + labels[i] * center_stride : first_center, 1};
        const char *later = row.values;
        if (list) {
            /* A list may name a row several times running. */
            gap -= i > 0 && list[i] != list[i - 1];
            for (; gap < ahead && lead + 1 < count; lead++) gap += list[lead + 1] != list[lead];
            later = later_row(type, &own, first + list[lead]);
            KM_PREFETCH(later + bytes - 1);
            KM_PREFETCH(later);
        }
        vd sum = vd_set(0);
        for (int64_t j = 0; j < whole; j += 8) {
            KM_PREFETCH(later + j * size);
            sum = add_square(sum, load_columns(type, row, j), load_columns(center_type, center, j));
        }
        if (rest) {
            sum = add_square(sum, load_last_columns(type, row, whole, rest),
                             load_last_columns(center_type, center, whole, rest));
        }
        out[i] = vd_sum(sum);
    }
}

/* out[i] = the squared distance from row first + list[i] to center labels[i].
 * Without a list the rows are consecutive; without labels the center is the first.
 * The centers may be float32 only if the rows compute as float32. */
static void distances(const km_rows *rows, int64_t first, const int32_t *list, int32_t count,
                      const km_rows *centers, const int32_t *labels, double *out) {
    KM_ASSERT(!rows->starts && centers->columns == rows->columns);
    KM_ASSERT(centers->type == KM_F64 || centers->type == km_computes_as(rows->type));
    if (centers->type == KM_F64) {
        KM_FOR_EACH_ELEMENT(rows->type, distances_of, KM_F64, rows, first, list, count, centers,
                            labels, out);
    } else {
        KM_FOR_FLOAT32(rows->type, distances_of, KM_F32, rows, first, list, count, centers, labels,
                       out);
    }
}

KM_INLINE void scale_values_of(km_element type, const char *values, int64_t count, double factor,
                               char *out) {
    int64_t j = 0;
    for (; j + 8 <= count; j += 8) {
        const vd product = vd_mul(load_columns(type, (km_row){values, 1}, j), vd_set(factor));
        if (type == KM_F64) {
            vd_store((double *)out + j, product);
        } else {
            vd_store_floats((float *)out + j, product);
        }
    }
    for (; j < count; j++) {
        const double product = km_load(type, values, j) * factor;
        km_store(type, &product, 1, 1, out, j);
    }
}

/* out [count] = values [count] times the factor, in float64 and rounded to their own type. */
static void scale_values(km_element type, const char *values, int64_t count, double factor,
                         char *out) {
    KM_ASSERT(!km_is_narrow(type));
    if (type == KM_F64) {
        scale_values_of(KM_F64, values, count, factor, out);
    } else {
        scale_values_of(KM_F32, values, count, factor, out);
    }
}

/* Magnitudes order as their bits do, with NaN above infinity. Subtracting one from the bits sends
 * zero to the top, out of the minimum's way. The integers are signed, since AVX2 compares no others
 * of 64 bits, and each of two cache lines' values has extremes of its own, to hide the latency. */
#define EXTENT(name, real, bits_type, most)                                                     \
    KM_INLINE void name##_widen(const char *value, bits_type *high, bits_type *low) {           \
        bits_type bits;                                                                         \
        memcpy(&bits, value, sizeof bits);                                                      \
        *high = KM_MAX(*high, bits & most);                                                     \
        *low = KM_MIN(*low, ((bits & most) - 1) & most);                                        \
    }                                                                                           \
    KM_INLINE void name(const char *values, int64_t count, double *largest, double *smallest) { \
        enum { SIZE = sizeof(real), WIDTH = 2 * CACHE_LINE / SIZE };                            \
        bits_type high = 0, low = most, highs[WIDTH], lows[WIDTH];                              \
        int64_t i = 0;                                                                          \
        if (count >= 4 * WIDTH) {                                                               \
            for (int at = 0; at < WIDTH; at++) highs[at] = high, lows[at] = low;                \
            for (; i + WIDTH <= count; i += WIDTH) {                                            \
                const char *later =                                                             \
                    values + KM_MIN(i + PREFETCH_BYTES / SIZE, count - WIDTH) * SIZE;           \
                KM_PREFETCH(later);                                                             \
                KM_PREFETCH(later + CACHE_LINE);                                                \
                for (int at = 0; at < WIDTH; at++)                                              \
                    name##_widen(values + (i + at) * SIZE, highs + at, lows + at);              \
            }                                                                                   \
            for (int at = 0; at < WIDTH; at++)                                                  \
                high = KM_MAX(high, highs[at]), low = KM_MIN(low, lows[at]);                    \
        }                                                                                       \
        for (; i < count; i++) name##_widen(values + i * SIZE, &high, &low);                    \
        real value;                                                                             \
        memcpy(&value, &high, sizeof value);                                                    \
        if (isnan(value) || value > *largest) *largest = value;                                 \
        if (low == most) return;                                                                \
        low++;                                                                                  \
        memcpy(&value, &low, sizeof value);                                                     \
        if (value < *smallest) *smallest = value;                                               \
    }
EXTENT(extent_of_floats, float, int32_t, INT32_MAX)
EXTENT(extent_of_doubles, double, int64_t, INT64_MAX)

/* Widens *largest (NaN if a value is) and *smallest (of those not zero) to cover the values. */
static void extent(const void *values, int64_t count, km_element type, double *largest,
                   double *smallest) {
    KM_ASSERT(!km_is_narrow(type));
    if (type == KM_F64) {
        extent_of_doubles(values, count, largest, smallest);
    } else {
        extent_of_floats(values, count, largest, smallest);
    }
}

#endif
