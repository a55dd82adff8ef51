/* Exact distances from a run of rows to eight points at once, and the sums that k-medoids and the
 * silhouette take over them. matrix/pairwise.c and matrix/distances.c compute their tiles here.
 *
 * The result is a strip, [rows][8], with one point in each lane. It has the bits of the reference
 * formula (reference.h), whose eight partial sums become eight vectors. Lanes never mix, so a
 * point's results do not depend on its lane, the other points or the instruction set. */
#ifndef KM_KERNEL_PAIRWISE_H
#define KM_KERNEL_PAIRWISE_H

#include "kernels/isa/vector.h"

/* x * 1 - c rounds as x - c does. Under AVX2, half of the rows subtract so, on the multipliers,
 * since the adders have the most to do. */
KM_INLINE vd term_of(int absolute, int row, double value, const double *centers) {
    const vd x = vd_set(value), c = vd_load(centers);
    const vd difference = LANES == 8 && row % 2 ? vd_fused_msub(x, vd_set(1), c) : vd_sub(x, c);
    return absolute ? vd_abs(difference) : vd_mul(difference, difference);
}

enum { PANEL_ROWS = LANES == 16 ? 4 : 2 };

typedef struct {
    vd of[PANEL_ROWS];
} row_sums;

KM_INLINE row_sums add_sums(row_sums a, row_sums b) {
    KM_UNROLL for (int r = 0; r < PANEL_ROWS; r++) a.of[r] = vd_add(a.of[r], b.of[r]);
    return a;
}

/* `is_full` says that every lane has a column. */
KM_INLINE row_sums lane_sums(int absolute, int is_full, const double *rows, int64_t columns,
                             const double *panel, int lane) {
    row_sums sums;
    KM_UNROLL for (int r = 0; r < PANEL_ROWS; r++) {
        sums.of[r] = is_full || lane < columns
                         ? term_of(absolute, r, rows[r * columns + lane], panel + 8 * lane)
                         : vd_set(0);
    }
    for (int64_t j = lane + KM_EXACT_LANES; is_full && j < columns; j += KM_EXACT_LANES) {
        KM_UNROLL for (int r = 0; r < PANEL_ROWS; r++) {
            sums.of[r] =
                vd_add(sums.of[r], term_of(absolute, r, rows[r * columns + j], panel + 8 * j));
        }
    }
    return sums;
}

/* Lanes are taken in the order of the tree, so that few sums are alive at once. */
KM_INLINE void tree_sums(int absolute, int is_full, const double *rows, int32_t count,
                         int64_t columns, const double *panel, double *out) {
#define PAIR(lane)                                                     \
    add_sums(lane_sums(absolute, is_full, rows, columns, panel, lane), \
             lane_sums(absolute, is_full, rows, columns, panel, lane + 4))
    for (int32_t i = 0; i < count; i += PANEL_ROWS, rows += PANEL_ROWS * columns) {
        const row_sums even = add_sums(PAIR(0), PAIR(2)),
                       all = add_sums(even, add_sums(PAIR(1), PAIR(3)));
        KM_UNROLL for (int r = 0; r < PANEL_ROWS; r++) vd_store(out + 8 * (i + r), all.of[r]);
    }
#undef PAIR
}

/* The reference formula for eight points at once; if `absolute`, with magnitudes in place of
 * squares. rows [count][columns], count a multiple of 4; panel [columns][8]; out [count][8]. */
KM_INLINE void panel_sums(int absolute, const double *rows, int32_t count, int64_t columns,
                          const double *panel, double *out) {
    if (columns >= KM_EXACT_LANES) {
        tree_sums(absolute, 1, rows, count, columns, panel, out);
    } else {
        tree_sums(absolute, 0, rows, count, columns, panel, out);
    }
}

KM_INLINE void strip_of(km_metric metric, const double *rows, int32_t count, int64_t columns,
                        const double *panel, double *out) {
    for (int32_t i = 0; i < count; i += 4, rows += 4 * columns, out += 4 * 8) {
        panel_sums(metric == KM_MANHATTAN, rows, 4, columns, panel, out);
        KM_UNROLL for (int r = 0; r < 4; r++) {
            const vd sum = vd_load(out + 8 * r);
            if (metric == KM_EUCLIDEAN) vd_store(out + 8 * r, vd_sqrt(sum));
            if (metric == KM_COSINE) vd_store(out + 8 * r, vd_mul(sum, vd_set(0.5)));
        }
    }
}

/* The buffers are those of panel_sums. For the cosine, rows and points have unit length. */
static void distance_strip(km_metric metric, const double *rows, int32_t count, int64_t columns,
                           const double *panel, double *out) {
    KM_ASSERT(count % 4 == 0 && metric != KM_GIVEN);
    if (metric == KM_EUCLIDEAN) {
        strip_of(KM_EUCLIDEAN, rows, count, columns, panel, out);
    } else if (metric == KM_SQUARED) {
        panel_sums(0, rows, count, columns, panel, out);
    } else if (metric == KM_MANHATTAN) {
        strip_of(KM_MANHATTAN, rows, count, columns, panel, out);
    } else {
        strip_of(KM_COSINE, rows, count, columns, panel, out);
    }
}

/* Adds a strip to sums [count][8], and sets totals [8] to the sums of its own lanes. With
 * `takes_roots` it first takes the root of each entry, whose latency hides the additions. */
static void add_strip(int takes_roots, const double *strip, int32_t count, double *sums,
                      double *totals) {
    vd even = vd_set(0), odd = even;
    for (int32_t i = 0; i < count; i++) {
        const vd given = vd_load(strip + 8 * i), row = takes_roots ? vd_sqrt(given) : given;
        const vd total = vd_add(even, row);
        vd_store(sums + 8 * i, vd_add(vd_load(sums + 8 * i), row));
        even = odd, odd = total;
    }
    vd_store(totals, vd_add(even, odd));
}

/* The swap step of FasterPAM (Schubert and Rousseeuw 2021).
 * Adds what each point would change for these rows if it replaced a medoid. A row that is nearer
 * to the point gains, whichever medoid leaves. Any other row loses only if its own medoid leaves,
 * and then goes to the point or to its second medoid.
 * strip [count][8]; clients [count]; in and out: gains [8], losses [medoids][8]. */
static void add_swap_gains(const double *strip, const km_client *clients, int32_t count,
                           double *gains, double *losses) {
    vd gained = vd_load(gains);
    for (int32_t i = 0; i < count; i++) {
        const km_client client = clients[i];
        const vd after = vd_min(vd_load(strip + 8 * i), vd_set(client.second));
        const vd change = vd_mul(vd_sub(after, vd_set(client.nearest)), vd_set(client.weight));
        const vd fall = vd_min(change, vd_set(0));
        double *lost = losses + 8 * (int64_t)client.nearest_slot;
        gained = vd_sub(gained, fall);
        vd_store(lost, vd_add(vd_load(lost), vd_sub(change, fall)));
    }
    vd_store(gains, gained);
}

#endif
