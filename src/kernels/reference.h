/* The reference formula for dense rows, which defines every label: the float64 sum of squared
 * differences, column j into lane j mod 8, lanes combined by vd_sum, no fused multiply-add. */

KM_INLINE vd add_square(vd sum, vd a, vd b) {
    vd difference = vd_sub(a, b);
    return vd_add(sum, vd_mul(difference, difference));
}

KM_INLINE void distances_of(int is_double, int double_centers, const km_rows *rows, int64_t first,
                            const int32_t *list, int32_t count, const km_rows *centers,
                            const int32_t *labels, double *out) {
    const int64_t columns = rows->columns, whole = columns / 8 * 8, stride = rows->stride;
    const int64_t bytes = row_bytes(rows), size = is_double ? 8 : 4,
                  center_stride = centers->stride;
    const int rest = (int)(columns - whole), ahead = prefetch_distance(bytes);
    const char *base = rows->values + first * stride, *first_center = centers->values;
    for (int32_t i = 0, lead = 0, gap = 0; i < count; i++) {
        const char *row = base + (list ? list[i] : i) * stride, *later = row;
        const char *center = labels ? first_center + labels[i] * center_stride : first_center;
        if (list) {
            /* A list may name a row several times running. */
            gap -= i > 0 && list[i] != list[i - 1];
            for (; gap < ahead && lead + 1 < count; lead++) gap += list[lead + 1] != list[lead];
            later = base + list[lead] * stride;
            KM_PREFETCH(later + bytes - 1);
            KM_PREFETCH(later);
        }
        vd sum = vd_set(0);
        for (int64_t j = 0; j < whole; j += 8) {
            KM_PREFETCH(later + j * size);
            sum = add_square(sum, load_columns(is_double, row, j),
                             load_columns(double_centers, center, j));
        }
        if (rest) {
            sum = add_square(sum, load_last_columns(is_double, row, whole, rest),
                             load_last_columns(double_centers, center, whole, rest));
        }
        out[i] = vd_sum(sum);
    }
}

/* out[i] = the squared distance from row first + list[i] to center labels[i].
 * Without a list the rows are consecutive; without labels the center is the first.
 * The centers may be float32 only if the rows are. */
static void distances(const km_rows *rows, int64_t first, const int32_t *list, int32_t count,
                      const km_rows *centers, const int32_t *labels, double *out) {
    if (rows->is_double) {
        distances_of(1, 1, rows, first, list, count, centers, labels, out);
    } else if (centers->is_double) {
        distances_of(0, 1, rows, first, list, count, centers, labels, out);
    } else {
        distances_of(0, 0, rows, first, list, count, centers, labels, out);
    }
}

/* The same formula for eight centers at once, one in each lane; if `absolute`, without squaring.
 * rows [count][columns], count a multiple of 4; panel [columns][8]; out [count][8]. */
KM_INLINE void panel_sums(int absolute, const double *rows, int32_t count, int64_t columns,
                          const double *panel, double *out) {
    enum { ROWS = LANES == 16 ? 4 : 2 };
    for (int32_t i = 0; i < count; i += ROWS, rows += ROWS * columns) {
        vd lanes[KM_EXACT_LANES][ROWS];
        for (int lane = 0; lane < KM_EXACT_LANES; lane++) {
            vd sums[ROWS];
            KM_UNROLL for (int r = 0; r < ROWS; r++) sums[r] = vd_set(0);
            for (int64_t j = lane; j < columns; j += KM_EXACT_LANES) {
                vd center = vd_load(panel + 8 * j);
                KM_UNROLL for (int r = 0; r < ROWS; r++) {
                    vd value = vd_set(rows[r * columns + j]);
                    sums[r] = absolute ? vd_add(sums[r], vd_abs(vd_sub(value, center)))
                                       : add_square(sums[r], value, center);
                }
            }
            KM_UNROLL for (int r = 0; r < ROWS; r++) lanes[lane][r] = sums[r];
        }
        KM_UNROLL for (int r = 0; r < ROWS; r++) {
            vd even = vd_add(vd_add(lanes[0][r], lanes[4][r]), vd_add(lanes[2][r], lanes[6][r]));
            vd odd = vd_add(vd_add(lanes[1][r], lanes[5][r]), vd_add(lanes[3][r], lanes[7][r]));
            vd_store(out + 8 * (i + r), vd_add(even, odd));
        }
    }
}

static void distance_panel(const double *rows, int32_t count, int64_t columns, const double *panel,
                           double *out) {
    panel_sums(0, rows, count, columns, panel, out);
}

/* Magnitudes order as their bits do, with NaN above infinity. Subtracting one from the bits
 * sends zero to the top, out of the minimum's way. */
#define EXTENT(name, real, bits_type)                                                           \
    KM_INLINE void name(const char *values, int64_t count, double *largest, double *smallest) { \
        const bits_type ones = (bits_type) - 1;                                                 \
        bits_type high = 0, low = ones, bits;                                                   \
        for (int64_t i = 0; i < count; i++) {                                                   \
            memcpy(&bits, values + i * (int64_t)sizeof bits, sizeof bits);                      \
            bits &= ones >> 1;                                                                  \
            high = KM_MAX(high, bits);                                                          \
            low = KM_MIN(low, bits - 1);                                                        \
        }                                                                                       \
        real value;                                                                             \
        memcpy(&value, &high, sizeof value);                                                    \
        if (isnan(value) || value > *largest) *largest = value;                                 \
        bits = low + 1;                                                                         \
        memcpy(&value, &bits, sizeof value);                                                    \
        if (bits && value < *smallest) *smallest = value;                                       \
    }
EXTENT(extent_of_floats, float, uint32_t)
EXTENT(extent_of_doubles, double, uint64_t)

/* Widens *largest (NaN if a value is) and *smallest (of those not zero) to cover the values. */
static void extent(const void *values, int64_t count, int is_double, double *largest,
                   double *smallest) {
    if (is_double) {
        extent_of_doubles(values, count, largest, smallest);
    } else {
        extent_of_floats(values, count, largest, smallest);
    }
}
