/* The filtering algorithm of Kanungo et al. (2002), for rows of few columns: drop the centers that
 * cannot be nearest anywhere in a bounding box, and label the rows of a leaf from those that
 * remain. assign/strategies/boxes.c calls these kernels as it descends a tree of boxes.
 *
 * Here squared distances are sums of squared differences in float32. Rounding a row x and a center
 * to scaled coordinates moves their distance t by at most 2^-24 (2|x| + t), and the sum is within
 * 2^-20 of exact. Since 2ab <= 2^-14 a^2 + 2^14 b^2, a computed squared distance D is within
 * 2^-13.9 D + 2^-31.9 |x|^2 of the true one. One center surely beats another if it leads by twice
 * that, which the margin below exceeds. */
#ifndef KM_KERNEL_BOX_FILTER_H
#define KM_KERNEL_BOX_FILTER_H

#include "kernels/filter/error_bounds.h"

#define BOX_MARGIN 0x1p-12f

KM_INLINE float box_slack(const km_box *box, int64_t columns) {
    float norm = 0;
    for (int64_t j = 0; j < columns; j++) {
        norm += KM_MAX(box->low[j] * box->low[j], box->high[j] * box->high[j]);
    }
    return 0x1p-30f * norm + KM_UNDERFLOW;
}

/* The place of the candidate nearest to the middle of the box. */
KM_INLINE int32_t most_central(const km_box *box, int64_t columns, const km_candidates *in) {
    vf least = vf_set(KM_HUGE);
    vi places = vi_set(0);
    for (int32_t i = 0; i < in->count; i += LANES) {
        vf sq_dist = vf_select(vm_from_bits(first_bits(in->count - i)), vf_set(0), vf_set(KM_HUGE));
        for (int64_t j = 0; j < columns; j++) {
            sq_dist = add_float_square(sq_dist, vf_load(in->coordinates + j * in->stride + i),
                                       vf_set(0.5f * (box->low[j] + box->high[j])));
        }
        places = vi_select(vf_less(sq_dist, least), vi_count_from(i), places);
        least = vf_min(least, sq_dist);
    }
    int32_t winners[2 * LANES];
    append(winners, 0, places, ~vm_bits(vf_less(reduce(REDUCE_MIN, least), least)) & ALL_LANES);
    return winners[0];
}

KM_INLINE void filter_of(int64_t columns, const km_box *box, const km_candidates *in,
                         km_candidates *out) {
    const int32_t central = most_central(box, columns, in);
    float pivot[KM_BOX_COLUMNS], farthest = 0;
    for (int64_t j = 0; j < columns; j++) {
        pivot[j] = in->coordinates[j * in->stride + central];
        float reach = KM_MAX(pivot[j] - box->low[j], box->high[j] - pivot[j]);
        farthest += reach * reach;
    }
    const vf margin = vf_set(BOX_MARGIN * farthest + box_slack(box, columns));
    int32_t count = 0;
    for (int32_t i = 0; i < in->count; i += LANES) {
        vf own = vf_set(0), pivots = margin;
        for (int64_t j = 0; j < columns; j++) {
            vf at = vf_load(in->coordinates + j * in->stride + i), from = vf_set(pivot[j]);
            vf corner = vf_select(vf_less(from, at), vf_set(box->high[j]), vf_set(box->low[j]));
            own = add_float_square(own, corner, at);
            pivots = add_float_square(pivots, corner, from);
        }
        const unsigned kept = ~vm_bits(vf_less(pivots, own)) & first_bits(in->count - i);
        for (int64_t j = 0; j < columns; j++) {
            vi at = vi_from_bits(vf_load(in->coordinates + j * in->stride + i));
            vf_store(out->coordinates + j * out->stride + count,
                     vf_from_bits(vi_compress(at, kept)));
        }
        count = append(out->ids, count, vi_load(in->ids + i), kept);
    }
    out->count = count;
}

#define FOR_COLUMNS(columns, body, ...)      \
    ((columns) == 1   ? body(1, __VA_ARGS__) \
     : (columns) == 2 ? body(2, __VA_ARGS__) \
     : (columns) == 3 ? body(3, __VA_ARGS__) \
     : (columns) == 4 ? body(4, __VA_ARGS__) \
                      : body(columns, __VA_ARGS__))

/* Keeps the candidates that may be nearest somewhere in the box. The difference of two squared
 * distances is linear in the point, so a candidate that loses to the most central one at the
 * corner that favors it most loses everywhere. */
static void filter_box(const km_box *box, int64_t columns, const km_candidates *in,
                       km_candidates *out) {
    KM_ASSERT(columns <= KM_BOX_COLUMNS && in->count > 0);
    const km_box own_box = *box;
    const km_candidates own_in = *in;
    km_candidates own_out = *out;
    FOR_COLUMNS(columns, filter_of, &own_box, &own_in, &own_out);
    out->count = own_out.count;
}

KM_INLINE uint64_t leaf_of(int64_t columns, const float *rows, const km_box *box,
                           const km_candidates *candidates, int32_t *labels) {
    enum { VECTORS = LANES == 16 ? 4 : 2 };
    const vf slack = vf_set(box_slack(box, columns));
    uint64_t decided = 0;
    for (int first = 0; first < KM_LEAF; first += VECTORS * LANES) {
        vf least[VECTORS], next[VECTORS];
        vi ids[VECTORS];
        KM_UNROLL for (int v = 0; v < VECTORS; v++) {
            least[v] = next[v] = vf_set(KM_HUGE);
            ids[v] = vi_set(0);
        }
        for (int32_t c = 0; c < candidates->count; c++) {
            vf sq_dists[VECTORS];
            KM_UNROLL for (int v = 0; v < VECTORS; v++) sq_dists[v] = vf_set(0);
            for (int64_t j = 0; j < columns; j++) {
                vf at = vf_set(candidates->coordinates[j * candidates->stride + c]);
                KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                    vf values = vf_load(rows + j * KM_LEAF + first + v * LANES);
                    sq_dists[v] = add_float_square(sq_dists[v], values, at);
                }
            }
            KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                ids[v] =
                    vi_select(vf_less(sq_dists[v], least[v]), vi_set(candidates->ids[c]), ids[v]);
                next[v] = vf_min(next[v], vf_max(least[v], sq_dists[v]));
                least[v] = vf_min(least[v], sq_dists[v]);
            }
        }
        KM_UNROLL for (int v = 0; v < VECTORS; v++) {
            vi_store(labels + first + v * LANES, ids[v]);
            vm clear = vf_less(vf_madd(least[v], vf_set(1 + BOX_MARGIN), slack), next[v]);
            decided |= (uint64_t)vm_bits(clear) << (first + v * LANES);
        }
    }
    return ~decided;
}

/* Labels the rows [columns][KM_LEAF] of one box; returns the mask of those left undecided. */
static uint64_t leaf(const float *rows, const km_box *box, int64_t columns,
                     const km_candidates *candidates, int32_t *labels) {
    const km_candidates own = *candidates;
    return FOR_COLUMNS(columns, leaf_of, rows, box, &own, labels);
}

#endif
