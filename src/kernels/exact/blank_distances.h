/* Squared distances over the cells that are not blank, for k-prototypes and for k-means on rows
 * with blanks (methods/categorical/kprototypes.c).
 *
 * Each row has a lane of its own, and no multiply-add is fused, so every table gives the same bits.
 */
#ifndef KM_KERNEL_BLANK_DISTANCES_H
#define KM_KERNEL_BLANK_DISTANCES_H

#include "kernels/isa/vector.h"

/* Adds ((cell - center) * factor)^2 to `sums` [rows], in the order of the columns. NaN adds
 * nothing. cells [columns][rows], where `rows` is a multiple of 32 */
static void add_present_squares(const double *cells, int64_t rows, int64_t columns,
                                const double *center, const double *factors, double *sums) {
    enum { VECTORS = 4 }; /* hide the latency of the additions */
    KM_ASSERT(rows % (8 * VECTORS) == 0);
    const vd zero = vd_set(0);
    for (int64_t first = 0; first < rows; first += 8 * VECTORS) {
        vd totals[VECTORS];
        KM_UNROLL for (int v = 0; v < VECTORS; v++) totals[v] = vd_load(sums + first + 8 * v);
        for (int64_t j = 0; j < columns; j++) {
            KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                const vd cell = vd_load(cells + j * rows + first + 8 * v);
                const vd gap = vd_mul(vd_sub(cell, vd_set(center[j])), vd_set(factors[j]));
                const vd square = vd_mul(gap, gap);
                totals[v] = vd_add(totals[v], vd_select_less(zero, square, square, zero));
            }
        }
        KM_UNROLL for (int v = 0; v < VECTORS; v++) vd_store(sums + first + 8 * v, totals[v]);
    }
}

#endif
