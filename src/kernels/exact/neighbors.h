/* The float64 inner loops of the neighbor search (neighbors/search.h), with one query in each lane:
 * distances to boxes and to short rows, and the tests of distances against each query's radius.
 *
 * The distance to a box takes the operations of the distance to a row, in the same order, on
 * differences that are no larger. Rounding is monotone, so it exceeds the distance to no row
 * inside, and needs no allowance for error. Even a box at exactly the distance of a tie is ruled
 * out by the next lower radius, which keeps copies of one row from being read one by one. */
#ifndef KM_KERNEL_NEIGHBORS_H
#define KM_KERNEL_NEIGHBORS_H

#include "kernels/exact/distance_block.h"

typedef enum { TO_ROW, TO_BOX, TO_FAR_CORNER } gap_target;
typedef enum { SUM_OF_SQUARES, SUM_OF_GAPS, LARGEST_GAP } gap_norm;

/* Column j's gap from the queries to a row [columns] or a box [2][columns], of either sign. */
KM_INLINE vd gap_in_column(gap_target target, const double *panel, const double *values,
                           int64_t columns, int64_t j) {
    const vd query = vd_load(panel + 8 * j), low = vd_set(values[j]);
    if (target == TO_ROW) return vd_sub(query, low);
    const vd high = vd_set(values[columns + j]);
    if (target == TO_FAR_CORNER) return vd_min(vd_sub(low, query), vd_sub(query, high));
    return vd_min(vd_min(vd_sub(query, low), vd_sub(high, query)), vd_set(0));
}

KM_INLINE vd norm_of_gaps(gap_target target, gap_norm norm, const double *panel,
                          const double *values, int64_t columns) {
#define GAP(j) gap_in_column(target, panel, values, columns, j)
    if (norm == LARGEST_GAP) { /* The gaps to a box are not positive. */
        vd least = GAP(0);
        for (int64_t j = 1; j < columns; j++) least = vd_min(least, GAP(j));
        return vd_abs(least);
    }
    /* The compiler drops an addition of minus zero. */
    vd sums[KM_EXACT_LANES];
    KM_UNROLL for (int lane = 0; lane < KM_EXACT_LANES; lane++) sums[lane] = vd_set(-0.0);
    for (int64_t j = 0; j < columns; j += KM_EXACT_LANES) {
        KM_UNROLL for (int lane = 0; lane < KM_EXACT_LANES; lane++) {
            if (j + lane >= columns) continue;
            const vd gap = GAP(j + lane);
            sums[lane] = vd_add(sums[lane], norm == SUM_OF_GAPS ? vd_abs(gap) : vd_mul(gap, gap));
        }
    }
    return add_tree(sums);
#undef GAP
}

KM_INLINE vd metric_factor(const km_lanes *batch) {
    return vd_set(batch->metric == KM_COSINE ? 0.5 : 1);
}

KM_INLINE uint64_t lanes_within(const km_lanes *batch, int first, vd distances) {
    return (uint64_t)(vd_less_bits(vd_load(batch->radii + first), distances) ^ 255) << first;
}

/* `first` is the first lane of each octet that has any of `lanes`. */
#define EACH_OCTET(first, lanes)                                          \
    for (int first = 0; first < KM_BATCH && (lanes) >> first; first += 8) \
        if ((lanes) >> first & 255)

#define FOR_SHORT_ROWS(columns, body, ...) \
    switch (columns) {                     \
    case 1: return body(1, __VA_ARGS__);   \
    case 2: return body(2, __VA_ARGS__);   \
    case 3: return body(3, __VA_ARGS__);   \
    case 4: return body(4, __VA_ARGS__);   \
    case 5: return body(5, __VA_ARGS__);   \
    case 6: return body(6, __VA_ARGS__);   \
    case 7: return body(7, __VA_ARGS__);   \
    case 8: return body(8, __VA_ARGS__);   \
    }

KM_INLINE uint64_t lanes_at_box(int64_t columns, gap_target target, gap_norm norm,
                                const km_lanes *batch, uint64_t lanes, const double *box) {
    const vd factor = metric_factor(batch);
    uint64_t within = 0;
    EACH_OCTET(first, lanes) {
        const vd gaps = norm_of_gaps(target, norm, batch->panels + first * columns, box, columns);
        within |= lanes_within(batch, first, vd_mul(gaps, factor));
    }
    return lanes & within;
}

KM_INLINE int sums_squares(km_metric metric) { return metric == KM_SQUARED || metric == KM_COSINE; }

/* Those of the lanes that may have a point of the box [2][columns] within their radius. Any metric
 * but the squared, cosine and Manhattan ones must be at least the largest gap. */
static uint64_t lanes_near_box(const km_lanes *batch, uint64_t lanes, const double *box) {
    const int64_t columns = batch->columns;
    if (sums_squares(batch->metric)) {
        FOR_SHORT_ROWS(columns, lanes_at_box, TO_BOX, SUM_OF_SQUARES, batch, lanes, box)
        return lanes_at_box(columns, TO_BOX, SUM_OF_SQUARES, batch, lanes, box);
    }
    return batch->metric == KM_MANHATTAN
               ? lanes_at_box(columns, TO_BOX, SUM_OF_GAPS, batch, lanes, box)
               : lanes_at_box(columns, TO_BOX, LARGEST_GAP, batch, lanes, box);
}

/* Those that have the whole box within their radius. Any other metric must be the largest gap. */
static uint64_t lanes_covering_box(const km_lanes *batch, uint64_t lanes, const double *box) {
    const int64_t columns = batch->columns;
    if (sums_squares(batch->metric))
        return lanes_at_box(columns, TO_FAR_CORNER, SUM_OF_SQUARES, batch, lanes, box);
    return batch->metric == KM_MANHATTAN
               ? lanes_at_box(columns, TO_FAR_CORNER, SUM_OF_GAPS, batch, lanes, box)
               : lanes_at_box(columns, TO_FAR_CORNER, LARGEST_GAP, batch, lanes, box);
}

KM_INLINE uint64_t short_distances_of(int columns, const km_lanes *batch, uint64_t lanes,
                                      const double *rows, int count, km_run_distances *out) {
    const vd factor = metric_factor(batch);
    uint64_t within = 0;
    EACH_OCTET(first, lanes) {
        double panel[8 * KM_SHORT_ROW]; /* No store can alias it, so it stays in registers. */
        KM_UNROLL for (int j = 0; j < columns; j++) {
            vd_store(panel + 8 * j, vd_load(batch->panels + first * columns + 8 * j));
        }
        vd least = vd_set(INFINITY);
        for (int i = 0; i < count; i++) {
            const vd sum = norm_of_gaps(TO_ROW, SUM_OF_SQUARES, panel, rows + i * columns, columns);
            const vd distances = vd_mul(sum, factor);
            vd_store(out[first / 8][i], distances);
            least = vd_min(least, distances);
        }
        within |= lanes_within(batch, first, least);
    }
    return lanes & within;
}

/* The squared or cosine distances from a run of short rows [count][columns] to the octets of the
 * lanes, by the reference formula. Returns the lanes that have any within their radius. */
static uint64_t short_distances(const km_lanes *batch, uint64_t lanes, const double *rows,
                                int count, km_run_distances *out) {
    KM_ASSERT(sums_squares(batch->metric) && batch->columns <= KM_SHORT_ROW && count <= KM_ROW_RUN);
    FOR_SHORT_ROWS(batch->columns, short_distances_of, batch, lanes, rows, count, out)
    return 0;
}

/* hits [8], out: for each lane of distances [count][8], the rows within its radius. */
static void mark_within(const double *distances, int count, const double *radii, uint32_t *hits) {
    KM_ASSERT(count <= KM_ROW_RUN);
    const vd radius = vd_load(radii), zero = vd_set(0);
    vd bits = zero, bit = vd_set(1);
    for (int i = 0; i < count; i++, bit = vd_add(bit, bit))
        bits = vd_add(bits, vd_select_less(radius, vd_load(distances + 8 * i), zero, bit));
    /* The low bits of this sum are those of the integer. */
    double sums[8];
    vd_store(sums, vd_add(bits, vd_set(0x1p52)));
    for (int lane = 0; lane < 8; lane++) {
        uint64_t word;
        memcpy(&word, sums + lane, sizeof word);
        hits[lane] = (uint32_t)word;
    }
}

/* Merges distances [count][8], of the positions from `first` on, into each lane's sorted list, by
 * an insertion without branches. lists [wanted][2][8] holds distances and positions. Sets radii [8]
 * just below the last distances. */
static void keep_nearest(const double *distances, int count, int32_t first, int wanted,
                         double *lists, double *radii) {
    KM_ASSERT(count <= KM_ROW_RUN);
    const double *last = lists + 16 * (wanted - 1);
    int nearer[KM_ROW_RUN], n_nearer = 0;
    for (int i = 0; i < count; i++) {
        nearer[n_nearer] = i;
        n_nearer += vd_less_bits(vd_load(distances + 8 * i), vd_load(last)) != 0;
    }
    for (int i = 0; i < n_nearer; i++) {
        vd distance = vd_load(distances + 8 * nearer[i]), position = vd_set(first + nearer[i]);
        for (double *entry = lists; entry <= last; entry += 16) {
            const vd held = vd_load(entry), held_position = vd_load(entry + 8);
            const vd kept = vd_min(distance, held);
            const vd kept_position = vd_select_less(distance, held, position, held_position);
            position = vd_select_less(distance, held, held_position, position);
            distance = vd_select_less(distance, held, held, distance);
            vd_store(entry, kept), vd_store(entry + 8, kept_position);
        }
    }
    const vd worst = vd_load(last);
    vd_store(radii,
             vd_select_less(vd_set(0), worst, vd_mul(worst, vd_set(1 - 0x1p-53)), vd_set(-1)));
}

#endif
