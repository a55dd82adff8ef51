/* The E-step of soft clustering: from a strip of rows (mixture_strips.h) to their squared or
 * Mahalanobis distances, and on to the responsibilities of a mixture or the memberships of fuzzy
 * c-means (Bezdek 1981). Gaussian mixtures, AutoClass and fuzzy c-means use it. No multiply-add is
 * fused, so every table gives the same bits. */
#ifndef KM_KERNEL_MIXTURE_DISTANCES_H
#define KM_KERNEL_MIXTURE_DISTANCES_H

#include "kernels/exact/mixture_strips.h"
#include "kernels/isa/vector.h"

/* Vectors of rows in a tile. With KM_FACTOR_PANEL sums each, they fill half of the registers. */
#define STRIP_VECTORS (LANES == 16 ? 4 : 1)

KM_INLINE vd add_product(vd sum, vd a, vd b) { return vd_add(sum, vd_mul(a, b)); }

KM_INLINE void strip_sq_dists_of(int scaled, const double *strip, int64_t columns,
                                 const double *center, const double *scales, double *out) {
    enum { VECTORS = 2 * STRIP_VECTORS };
    for (int i = 0; i < KM_STRIP; i += 8 * VECTORS) {
        vd sums[VECTORS];
        KM_UNROLL for (int v = 0; v < VECTORS; v++) sums[v] = vd_set(0);
        for (int64_t j = 0; j < columns; j++) {
            KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                vd centered = vd_sub(vd_load(strip + j * KM_STRIP + i + 8 * v), vd_set(center[j]));
                if (scaled) centered = vd_mul(centered, vd_set(scales[j]));
                sums[v] = add_product(sums[v], centered, centered);
            }
        }
        KM_UNROLL for (int v = 0; v < VECTORS; v++) vd_store(out + i + 8 * v, sums[v]);
    }
}

/* out [KM_STRIP] = |(x - center) * scales|^2. `scales` [columns] may be NULL. */
static void strip_sq_dists(const double *strip, int64_t columns, const double *center,
                           const double *scales, double *out) {
    if (scales) {
        strip_sq_dists_of(1, strip, columns, center, scales, out);
    } else {
        strip_sq_dists_of(0, strip, columns, center, scales, out);
    }
}

/* out [KM_STRIP] = |(x - center) U|^2 for an upper triangular U, whose columns are in `panels`
 * [panels][columns][KM_FACTOR_PANEL]. `centered_strip` [columns][KM_STRIP] is scratch. `whitened`,
 * unless NULL, receives (x - center) U as a strip of whole panels. */
static void strip_whiten(const double *strip, int64_t columns, const double *center,
                         const double *panels, double *centered_strip, double *whitened,
                         double *out) {
    enum { VECTORS = STRIP_VECTORS, PANEL = KM_FACTOR_PANEL, ROWS = 8 * VECTORS };
    for (int i = 0; i < KM_STRIP; i += ROWS) {
        vd sq_dists[VECTORS];
        KM_UNROLL for (int v = 0; v < VECTORS; v++) sq_dists[v] = vd_set(0);
        for (int64_t j = 0; j < columns; j++) {
            KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                const vd values = vd_load(strip + j * KM_STRIP + i + 8 * v);
                vd_store(centered_strip + j * ROWS + 8 * v, vd_sub(values, vd_set(center[j])));
            }
        }
        for (int64_t first = 0; first < columns; first += PANEL) {
            const double *panel = panels + first * columns;
            vd sums[PANEL][VECTORS];
            KM_UNROLL for (int c = 0; c < PANEL; c++) {
                KM_UNROLL for (int v = 0; v < VECTORS; v++) sums[c][v] = vd_set(0);
            }
            for (int64_t j = 0; j < KM_MIN(first + PANEL, columns); j++) {
                KM_UNROLL for (int c = 0; c < PANEL; c++) {
                    const vd entry = vd_set(panel[j * PANEL + c]);
                    KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                        const vd centered = vd_load(centered_strip + j * ROWS + 8 * v);
                        sums[c][v] = add_product(sums[c][v], centered, entry);
                    }
                }
            }
            KM_UNROLL for (int c = 0; c < PANEL; c++) {
                KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                    sq_dists[v] = add_product(sq_dists[v], sums[c][v], sums[c][v]);
                    if (whitened)
                        vd_store(whitened + (first + c) * KM_STRIP + i + 8 * v, sums[c][v]);
                }
            }
        }
        KM_UNROLL for (int v = 0; v < VECTORS; v++) vd_store(out + i + 8 * v, sq_dists[v]);
    }
}

/* A squared distance counts as at most this, even if it overflowed, so that sums over rows stay
 * finite. */
#define LARGEST_SQ_DIST 1e290

/* Bayes' rule, by log-sum-exp. `cells` [count][KM_STRIP] holds squared distances q, and receives
 * the probabilities that are proportional to exp(offset - q / 2). A row with known[i] >= 0 has that
 * component alone. scores[i] = the logarithm of the row's sum; labels[i] = its first largest
 * term. */
static void strip_posteriors(double *cells, int64_t count, const double *offsets,
                             const int32_t *known, double *scores, int32_t *labels) {
    double largest[KM_STRIP], best[KM_STRIP], sums[KM_STRIP], only[KM_STRIP];
    for (int i = 0; i < KM_STRIP; i++) {
        largest[i] = -INFINITY, best[i] = sums[i] = 0, only[i] = known[i];
    }
    for (int64_t c = 0; c < count; c++) {
        double *cell = cells + c * KM_STRIP;
        const double offset = offsets[c], number = (double)c;
        for (int i = 0; i < KM_STRIP; i++) {
            const double term = offset - 0.5 * KM_MIN(cell[i], LARGEST_SQ_DIST);
            const double kept = ((only[i] < 0) | (only[i] == number)) ? term : -LARGEST_SQ_DIST;
            best[i] = kept > largest[i] ? number : best[i];
            largest[i] = KM_MAX(kept, largest[i]);
            cell[i] = kept;
        }
    }
    for (double *cell = cells; cell < cells + count * KM_STRIP; cell += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) sums[i] += cell[i] = km_exp(cell[i] - largest[i]);
    }
    for (int i = 0; i < KM_STRIP; i++) scores[i] = largest[i] + km_log(sums[i]);
    for (int i = 0; i < KM_STRIP; i++) sums[i] = 1 / sums[i], labels[i] = (int32_t)best[i];
    for (double *cell = cells; cell < cells + count * KM_STRIP; cell += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) cell[i] *= sums[i];
    }
}

/* Fuzzy memberships u and coefficients u^m from squared distances q, all [count][KM_STRIP].
 *
 * With ratio = least q / q, u = ratio^(1 / (m - 1)) / sum, so u^m = u * ratio * sum^(1 - m) needs
 * no second power. Centers that a row lies on share it equally. least and sums are [KM_STRIP]. */
static void strip_memberships(const double *restrict sq_dists, int64_t count, double m,
                              double *restrict memberships, double *restrict coefficients,
                              double *restrict least, double *restrict sums) {
    KM_ASSERT(m > 1);
    const int64_t end = count * KM_STRIP;
    const double exponent = 1 / (m - 1);
    double inverses[KM_STRIP], powers[KM_STRIP];
    for (int i = 0; i < KM_STRIP; i++) least[i] = INFINITY, sums[i] = 0;
    for (int64_t at = 0; at < end; at += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) least[i] = KM_MIN(sq_dists[at + i], least[i]);
    }
    for (int64_t at = 0; at < end; at += KM_STRIP) {
        double *ratios = coefficients + at, *terms = memberships + at;
        for (int i = 0; i < KM_STRIP; i++) {
            terms[i] = ratios[i] = km_sq_dist_ratio(least[i], sq_dists[at + i]);
        }
        if (m != 2) {
            for (int i = 0; i < KM_STRIP; i++) terms[i] = exponent * km_log(terms[i]);
            for (int i = 0; i < KM_STRIP; i++) terms[i] = ratios[i] > 0 ? km_exp(terms[i]) : 0;
        }
        for (int i = 0; i < KM_STRIP; i++) sums[i] += terms[i];
    }
    for (int i = 0; i < KM_STRIP; i++) powers[i] = inverses[i] = 1 / sums[i];
    if (m != 2) {
        for (int i = 0; i < KM_STRIP; i++) powers[i] = km_exp((1 - m) * km_log(sums[i]));
    }
    for (int64_t at = 0; at < end; at += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) {
            memberships[at + i] *= inverses[i];
            coefficients[at + i] *= memberships[at + i] * powers[i];
        }
    }
}

#endif
