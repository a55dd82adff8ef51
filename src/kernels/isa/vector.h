/* Vector operations that follow from the ones that each instruction set supplies: masks, lists,
 * reductions across lanes, loads of the caller's rows, and prefetching. Every kernel builds on this
 * file. baseline.c defines the types vf, vi, vm and vd, and the basic operations. */
#ifndef KM_VECTOR_H
#define KM_VECTOR_H

#define ALL_LANES ((1u << LANES) - 1)
#define REDUCE_LEVELS (LANES == 16 ? 4 : LANES == 8 ? 3 : 2)

/* Calls `body`, which is inlined, with its form as a compile-time constant. */
#define FOR_FORM(form, body, ...)                                      \
    (INT8_LIMIT && (form) == KM_INT8    ? body(KM_INT8, __VA_ARGS__)   \
     : INT8_LIMIT && (form) == KM_INT16 ? body(KM_INT16, __VA_ARGS__)  \
     : (form) == KM_SPARSE              ? body(KM_SPARSE, __VA_ARGS__) \
                                        : body(KM_FLOAT32, __VA_ARGS__))

#define FOR_QUANTIZED(form, body, ...) \
    ((form) == KM_INT8 ? body(KM_INT8, __VA_ARGS__) : body(KM_INT16, __VA_ARGS__))

#ifndef DOT_REMOVES_OFFSET
#define DOT_REMOVES_OFFSET 0
#endif

/* x86 without VNNI has two operations in place of vi_dot_int8. vi_pairs_int8 gives each int16 the
 * dot product of its two unsigned and two signed int8, if that fits, and vi_add_int16 wraps. */
#define SUMS_IN_INT16 (INT8_LIMIT == KM_PAIR_LIMIT)
#if SUMS_IN_INT16
KM_INLINE vi vi_add_halves(vi sum, vi halves) { return vi_dot_int16(sum, halves, vi_set(0x10001)); }
KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    return vi_add_halves(sum, vi_pairs_int8(unsigned_int8, signed_int8));
}
#endif

KM_INLINE vf vf_abs(vf a) { return vf_from_bits(vi_and(vi_from_bits(a), vi_set(INT32_MAX))); }

KM_INLINE vf add_float_square(vf sum, vf a, vf b) {
    vf difference = vf_sub(a, b);
    return vf_madd(difference, difference, sum);
}

KM_INLINE vf vf_select(vm m, vf a, vf b) {
    return vf_from_bits(vi_select(m, vi_from_bits(a), vi_from_bits(b)));
}

KM_INLINE vf vf_half(vf a, vf b, int half, int level) {
    return vf_from_bits(vi_half(vi_from_bits(a), vi_from_bits(b), half, level));
}

KM_INLINE vf vf_expand(vf a, unsigned bits) {
    return vf_from_bits(vi_expand(vi_from_bits(a), bits));
}

/* first, first + 1, ... */
KM_INLINE vi vi_count_from(int32_t first) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi_add(vi_load(numbers), vi_set(first));
}

/* The mask of the first `count` lanes; `count` may exceed LANES. */
KM_INLINE unsigned first_bits(int64_t count) {
    return count < LANES ? (1u << count) - 1 : ALL_LANES;
}

/* Appends the marked lanes to a list that has room for a whole vector; returns the new length. */
KM_INLINE int32_t append(int32_t *list, int32_t length, vi values, unsigned bits) {
    vi_store(list + length, vi_compress(values, bits));
    return length + count_bits(bits);
}

typedef enum { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } reduction;

/* One level of a reduction: the result has half as many lanes for each of a and b. */
KM_INLINE vf combine(reduction kind, vf a, vf b, int level) {
    vf x = vf_half(a, b, 0, level), y = vf_half(a, b, 1, level);
    return kind == REDUCE_SUM ? vf_add(x, y) : kind == REDUCE_MIN ? vf_min(x, y) : vf_max(x, y);
}

/* Lane i of the result reduces vectors[i], at three operations a vector. Overwrites them. */
KM_INLINE vf reduce_each(reduction kind, vf vectors[LANES]) {
    KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) {
        KM_UNROLL for (int i = 0; i < LANES / 2; i++) {
            if (i >= LANES / 2 >> level) continue;
            vectors[i] = combine(kind, vectors[2 * i], vectors[2 * i + 1], level);
        }
    }
    return vectors[0];
}

/* Every lane of the result reduces `a`. */
KM_INLINE vf reduce(reduction kind, vf a) {
    KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) a = combine(kind, a, a, level);
    return a;
}

KM_INLINE float vf_first(vf a) {
    float lanes[LANES];
    vf_store(lanes, a);
    return lanes[0];
}

/* The address of a narrow row's column j. */
KM_INLINE const char *narrow_column(km_element type, km_row row, int64_t j) {
    return row.values + j * km_elements[type].size;
}

/* `count` columns of a dense row from column j on, at most eight, and zeros, as doubles. */
KM_INLINE vd load_last_columns(km_element type, km_row row, int64_t j, int count) {
    if (type == KM_F64) return vd_load_part((const double *)row.values + j, count);
    if (!km_is_narrow(type)) return vd_load_floats_part((const float *)row.values + j, count);
    const vd values = vd_load_narrow(type, narrow_column(type, row, j), count);
    return row.scale == 1 ? values : vd_round_to_floats(vd_mul(values, vd_set(row.scale)));
}
/* Eight of them. */
KM_INLINE vd load_columns(km_element type, km_row row, int64_t j) {
    if (type == KM_F64) return vd_load((const double *)row.values + j);
    if (!km_is_narrow(type)) return vd_load_floats((const float *)row.values + j);
    return load_last_columns(type, row, j, 8);
}

/* `count` columns, at most LANES, and zeros, for a type that computes as float32. */
KM_INLINE vf load_floats(km_element type, km_row row, int64_t j, int count) {
    if (!km_is_narrow(type)) {
        const float *values = (const float *)row.values + j;
        return count == LANES ? vf_load(values) : vf_load_part(values, count);
    }
    const vf values = vf_load_narrow(type, narrow_column(type, row, j), count);
    return row.scale == 1 ? values : vf_mul_double(values, row.scale);
}

/* A km_widener. */
static void widen_values(km_element type, const char *values, int count, double scale, float *out) {
    KM_ASSERT(km_is_narrow(type));
    const km_row row = {values, scale};
    int j = 0;
    for (; j + LANES <= count; j += LANES) vf_store(out + j, load_floats(type, row, j, LANES));
    if (j < count) vf_store(out + j, load_floats(type, row, j, count - j));
}

/* Listed rows are scattered, so the hardware prefetcher cannot foresee them. Memory is fastest with
 * about this much under way, and requested evenly: a loop over a row prefetches the same columns of
 * a later one. */
enum { PREFETCH_BYTES = 6144, PREFETCH_ROWS = 32, CACHE_LINE = 64 };

KM_INLINE int32_t prefetch_distance(int64_t bytes) {
    return (int32_t)KM_MIN(PREFETCH_ROWS, km_divide_up(PREFETCH_BYTES, bytes));
}

KM_INLINE void prefetch_row(const char *row, int64_t bytes) {
    bytes = KM_MIN(bytes, PREFETCH_BYTES);
    for (int64_t at = 0; at < bytes; at += CACHE_LINE) KM_PREFETCH(row + at);
    KM_PREFETCH(row + bytes - 1);
}

/* Returns the address of a row that will be read later, and prefetches its scale if it has one. */
KM_INLINE const char *later_row(km_element type, const km_rows *rows, int64_t row) {
    if (km_is_narrow(type) && rows->scales) KM_PREFETCH(rows->scales + row);
    return rows->values + row * rows->stride;
}

#endif
