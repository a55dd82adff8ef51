/* Exact sums of dense rows in integer digits, and their means.
 *
 * Adding 1.5 * 2^(e + 52) to a small enough double rounds it to a multiple of 2^e, and leaves
 * that multiple in the low bits as an integer. The remainder is exact and goes on to the next
 * digit. The grid reaches the lowest bit of any value, so nothing is lost, addition is
 * associative, and a row that leaves takes away just what it brought. */

KM_INLINE void move_columns(vd values, const double *rounders, int limbs, int64_t stride,
                            int64_t *leaves, int64_t *joins, int64_t j) {
    for (int limb = 0; limb < limbs; limb++) {
        vd rounder = vd_set(rounders[limb]), rounded = vd_add(values, rounder);
        if (joins) vd_tally(joins + limb * stride + j, rounded, rounder);
        if (leaves) vd_tally(leaves + limb * stride + j, rounder, rounded);
        values = vd_sub(values, vd_sub(rounded, rounder));
    }
}

KM_INLINE void move_rows_of(int is_double, const km_rows *rows, const double *weights,
                            const km_grid *grid, const km_move *moves, int32_t count) {
    const int64_t columns = rows->columns, stride = km_round_up(columns, 8);
    const int64_t bytes = row_bytes(rows), row_stride = rows->stride;
    const int limbs = grid->limbs, ahead = prefetch_distance(bytes);
    const char *base = rows->values;
    for (int32_t i = 0; i < KM_MIN(ahead, count); i++) {
        prefetch_row(base + moves[i].row * row_stride, bytes);
    }
    for (int32_t i = 0; i < count; i++) {
        if (i + ahead < count) prefetch_row(base + moves[i + ahead].row * row_stride, bytes);
        const km_move move = moves[i];
        const char *row = base + move.row * row_stride;
        for (int64_t j = 0; j < columns; j += 8) {
            vd values = j + 8 <= columns ? load_columns(is_double, row, j)
                                         : load_last_columns(is_double, row, j, (int)(columns - j));
            if (weights) {
                vd weight = vd_set(weights[move.row]), product = vd_mul(values, weight);
                vd lost = vd_fused_msub(values, weight, product);
                move_columns(lost, grid->rounders, limbs, stride, move.leaves, move.joins, j);
                values = product;
            }
            move_columns(values, grid->rounders, limbs, stride, move.leaves, move.joins, j);
        }
    }
}

/* Moves each listed row, times its weight if there are weights, between two clusters' sums. */
static void move_rows(const km_rows *rows, const double *weights, const km_grid *grid,
                      const km_move *moves, int32_t count) {
    if (rows->is_double) {
        move_rows_of(1, rows, weights, grid, moves, count);
    } else {
        move_rows_of(0, rows, weights, grid, moves, count);
    }
}

/* Lists the places, of at most KM_BLOCK, where two arrays differ; returns how many. */
static int32_t differences(const int32_t *before, const int32_t *after, int32_t count,
                           int32_t *list) {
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

/* out[j] = sums[.][j] / (weight[0] + weight[1]). Sum and quotient are carried in two doubles,
 * so the mean of equal values is that value. */
static void divide(const int64_t *sums, const km_grid *grid, int64_t columns,
                   const double weight[2], double *out) {
    enum { STRETCH = 64 };
    const int64_t stride = km_round_up(columns, 8);
    const double total = weight[0], excess = weight[1], inverse = 1 / total;
    for (int64_t first = 0; first < columns; first += STRETCH) {
        const int64_t count = KM_MIN(STRETCH, columns - first), padded = km_round_up(count, 8);
        double high[STRETCH], low[STRETCH];
        for (int64_t j = 0; j < padded; j++) high[j] = low[j] = 0;
        for (int limb = 0; limb < grid->limbs; limb++) {
            const int64_t *digits = sums + limb * stride + first;
            const double unit = grid->units[limb];
            for (int64_t j = 0; j < padded; j++) km_add_digit(digits[j], unit, high + j, low + j);
        }
        for (int64_t j = 0; j < count; j++) {
            double mean = (high[j] + low[j]) * inverse;
            double remainder = fma(-mean, total, high[j]) + (low[j] - mean * excess);
            out[first + j] = mean + remainder * inverse;
        }
    }
}
