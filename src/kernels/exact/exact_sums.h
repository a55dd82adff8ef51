/* Exact sums of dense rows in fixed point, and their means. kmeans/cluster_sums.c keeps each
 * cluster's sum so, which makes the centers independent of the order of the rows and of the
 * threads.
 *
 * A value is split over limbs by error-free extraction (Rump, Ogita and Oishi 2008). Adding 1.5 *
 * 2^(e + 52) to a small enough double rounds it to a multiple of 2^e, and leaves that multiple in
 * the low bits as an integer. The remainder is exact and goes on to the next limb. The last limb
 * reaches the lowest bit of any value, so nothing is lost, addition is associative, and a row that
 * leaves a cluster takes away just what it brought. */
#ifndef KM_KERNEL_EXACT_SUMS_H
#define KM_KERNEL_EXACT_SUMS_H

#include "kernels/exact/fixed_point.h"
#include "kernels/isa/vector.h"

KM_INLINE void move_columns(vd values, const double *rounders, int limbs, int64_t stride,
                            int64_t *leaves, int64_t *joins, int64_t j) {
    for (int limb = 0; limb < limbs; limb++) {
        vd rounder = vd_set(rounders[limb]), rounded = vd_add(values, rounder);
        if (joins) vd_accumulate(joins + limb * stride + j, rounded, rounder);
        if (leaves) vd_accumulate(leaves + limb * stride + j, rounder, rounded);
        values = vd_sub(values, vd_sub(rounded, rounder));
    }
}

KM_INLINE void move_rows_of(km_element type, int limbs, const km_rows *rows, const double *weights,
                            const km_fixed_point *format, const km_move *moves, int32_t count) {
    const int64_t columns = rows->columns, stride = km_round_up(columns, 8);
    const int64_t bytes = km_row_bytes(rows);
    const int ahead = prefetch_distance(bytes);
    const km_rows own = *rows;
    for (int32_t i = 0; i < KM_MIN(ahead, count); i++) {
        prefetch_row(later_row(type, &own, moves[i].row), bytes);
    }
    for (int32_t i = 0; i < count; i++) {
        const char *later = later_row(type, &own, moves[KM_MIN(i + ahead, count - 1)].row);
        KM_PREFETCH(later + bytes - 1);
        const km_move move = moves[i];
        const km_row row = km_row_at(type, &own, move.row);
        for (int64_t j = 0; j < columns; j += 8) {
            KM_PREFETCH(later + j * km_elements[type].size);
            vd values = j + 8 <= columns ? load_columns(type, row, j)
                                         : load_last_columns(type, row, j, (int)(columns - j));
            if (weights) {
                vd weight = vd_set(weights[move.row]), product = vd_mul(values, weight);
                vd lost = vd_fused_msub(values, weight, product);
                move_columns(lost, format->rounders, limbs, stride, move.leaves, move.joins, j);
                values = product;
            }
            move_columns(values, format->rounders, limbs, stride, move.leaves, move.joins, j);
        }
    }
}

/* Moves each listed row, times its weight if there are weights, between two clusters' sums. */
static void move_rows(const km_rows *rows, const double *weights, const km_fixed_point *format,
                      const km_move *moves, int32_t count) {
    const km_element type = rows->type;
    const int limbs = format->limbs;
    KM_ASSERT(!rows->starts && limbs <= KM_MAX_LIMBS);
    /* The usual cases have loops of their own. */
    if (!weights && type == KM_F32 && limbs == 1) {
        move_rows_of(KM_F32, 1, rows, NULL, format, moves, count);
    } else if (!weights && type == KM_F32 && limbs == 2) {
        move_rows_of(KM_F32, 2, rows, NULL, format, moves, count);
    } else if (!weights && type == KM_F64 && limbs == 2) {
        move_rows_of(KM_F64, 2, rows, NULL, format, moves, count);
    } else if (!weights && km_is_narrow(type) && limbs == 1) {
        KM_FOR_NARROW(type, move_rows_of, 1, rows, NULL, format, moves, count);
    } else if (!weights && km_is_narrow(type) && limbs == 2) {
        KM_FOR_NARROW(type, move_rows_of, 2, rows, NULL, format, moves, count);
    } else {
        KM_FOR_ELEMENT(type, move_rows_of, limbs, rows, weights, format, moves, count);
    }
}

/* Lists the places, of at most KM_BLOCK, where two arrays differ; returns how many. */
static int32_t differences(const int32_t *before, const int32_t *after, int32_t count,
                           int32_t *list) {
    KM_ASSERT(count <= KM_BLOCK);
    int32_t length = 0, i = 0;
    for (; i + LANES <= count; i += LANES) {
        unsigned same = vm_bits(vi_equal(vi_load(before + i), vi_load(after + i)));
        length = append(list, length, vi_count_from(i), same ^ ALL_LANES);
    }
    for (; i < count; i++) {
        if (before[i] != after[i]) list[length++] = i;
    }
    return length;
}

/* As km_add_exactly. */
KM_INLINE void add_exactly(vd value, vd *high, vd *low) {
    const vd sum = vd_add(*high, value), absorbed = vd_sub(sum, *high);
    *low = vd_add(*low, vd_add(vd_sub(*high, vd_sub(sum, absorbed)), vd_sub(value, absorbed)));
    *high = sum;
}

/* out[j] = sums[.][j] / (weight[0] + weight[1]). Sum and quotient are carried in two doubles,
 * so the mean of equal values is that value. */
static void divide(const int64_t *sums, const km_fixed_point *format, int64_t columns,
                   const double weight[2], double *out) {
    const int64_t stride = km_round_up(columns, 8);
    const int limbs = format->limbs;
    const vd total = vd_set(weight[0]), excess = vd_set(weight[1]), inverse = vd_set(1 / weight[0]);
    for (int64_t j = 0; j < columns; j += 8) {
        vd high = vd_set(0), low = high;
        for (int limb = 0; limb < limbs; limb++) {
            const int64_t *limb_sums = sums + limb * stride + j;
            const vd upper =
                vd_mul(vd_load_limbs(limb_sums, 1), vd_set(0x1p32 * format->units[limb]));
            if (limb == 0) {
                high = upper;
            } else {
                add_exactly(upper, &high, &low);
            }
            add_exactly(vd_mul(vd_load_limbs(limb_sums, 0), vd_set(format->units[limb])), &high,
                        &low);
        }
        const vd rough = vd_mul(vd_add(high, low), inverse);
        const vd rest =
            vd_sub(vd_sub(low, vd_mul(rough, excess)), vd_fused_msub(rough, total, high));
        const vd mean = vd_add(rough, vd_mul(rest, inverse));
        if (j + 8 <= columns) {
            vd_store(out + j, mean);
        } else {
            double last[8];
            vd_store(last, mean);
            for (int64_t i = j; i < columns; i++) out[i] = last[i - j];
        }
    }
}

#endif
