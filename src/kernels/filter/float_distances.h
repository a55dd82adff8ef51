/* Squared distances as sums of squared differences in float32, at a quarter of the cost of the
 * reference formula. assign/verification.c decides by them all but the nearest ties.
 *
 * Rows and centers are read as they are, so the only errors are one rounding for each difference,
 * square and addition. No term is negative, so nothing cancels: with d columns, the result is
 * within a factor of 1 +- km_rounding_rate(d) of the true one (Higham 2002, section 3.1), with room
 * for the reference formula's own error. That holds unless it overflows or is below KM_UNDERFLOW.
 */
#ifndef KM_KERNEL_FLOAT_DISTANCES_H
#define KM_KERNEL_FLOAT_DISTANCES_H

#include "kernels/isa/vector.h"

KM_INLINE void float_distances_of(km_element type, const km_rows *rows, int64_t first,
                                  const int32_t *list, int32_t count, const float *centers,
                                  const int32_t *labels, double *out) {
    enum { CHAINS = 4 };
    const int64_t columns = rows->columns, size = km_elements[type].size;
    const int32_t ahead = prefetch_distance(columns * size);
    for (int32_t i = 0; i < KM_MIN(ahead, count); i++)
        prefetch_row(later_row(type, rows, first + list[i]), columns * size);
    for (int32_t i = 0; i < count; i++) {
        const km_row row = km_row_at(type, rows, first + list[i]);
        const char *later = later_row(type, rows, first + list[KM_MIN(i + ahead, count - 1)]);
        const float *center = centers + labels[i] * columns;
        vf sums[CHAINS];
        KM_UNROLL for (int c = 0; c < CHAINS; c++) sums[c] = vf_set(0);
        int64_t j = 0;
        while (j + CHAINS * LANES <= columns) {
            KM_UNROLL for (int c = 0; c < CHAINS; c++, j += LANES) {
                if (c * LANES % KM_PANEL == 0) KM_PREFETCH(later + j * size);
                sums[c] = add_float_square(sums[c], load_floats(type, row, j, LANES),
                                           vf_load(center + j));
            }
        }
        for (; j < columns; j += LANES) {
            const int rest = (int)KM_MIN(LANES, columns - j);
            KM_PREFETCH(later + j * size);
            sums[0] = add_float_square(sums[0], load_floats(type, row, j, rest),
                                       vf_load_part(center + j, rest));
        }
        KM_PREFETCH(later + columns * size - 1);
        const vf sum = vf_add(vf_add(sums[0], sums[1]), vf_add(sums[2], sums[3]));
        out[i] = vf_first(reduce(REDUCE_SUM, sum));
    }
}

/* out[i] = about the squared distance from row first + list[i] to centers[labels[i]]. The rows are
 * dense, and compute as float32. */
static void float_distances(const km_rows *rows, int64_t first, const int32_t *list, int32_t count,
                            const float *centers, const int32_t *labels, double *out) {
    KM_ASSERT(!rows->starts && km_computes_as(rows->type) == KM_F32);
    const km_rows own = *rows;
    KM_FOR_FLOAT32(own.type, float_distances_of, &own, first, list, count, centers, labels, out);
}

#endif
