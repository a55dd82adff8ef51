/* The swap evaluation of FasterPAM (Schubert and Rousseeuw 2021). One pass over the rows finds
 * what k-medoids would gain by adding a candidate row, and what it would then lose by dropping
 * each medoid. bindings/medoids.pxi builds the passes of PAM and FasterPAM on it.
 *
 * Medoids sit in numbered slots. As in facility location, a client is a row with its two nearest
 * medoids. Candidates come in strips: strip s is the KM_TILE_POINTS rows from s * KM_TILE_POINTS
 * on. All buffers belong to the caller. */
#ifndef KM_FASTERPAM_H
#define KM_FASTERPAM_H

#include "matrix/pairwise.h"

/* Making a row a medoid saves `gain`. It then costs `loss` to drop the cheapest medoid, in `slot`.
 * Both are sums of terms >= 0 in the order of the rows, so they do not depend on the threads. */
typedef struct {
    double gain, loss;
    int64_t slot;
} km_swap;

typedef struct {
    int64_t rows;
    int32_t slots;
    km_client *clients;  /* [rows] */
    double *table;       /* [rows][slots] distances to the medoids; infinite for an empty slot */
    km_swap *best_swaps; /* [rows] */

    /* Distances to candidates are read from `stored`, or without that computed in `space`. */
    const km_space *space;
    const double *stored; /* [strips][rows][KM_TILE_POINTS], from strip `first_stored` on */
    int64_t first_stored;
} km_pam;

/* A search that stores no distances yet. Without a space, the caller must set `stored` next. */
KM_INLINE km_pam km_pam_new(int64_t rows, int32_t slots, km_client *clients, double *table,
                            km_swap *best_swaps, const km_space *space) {
    KM_ASSERT(0 < slots && slots <= rows && (!space || space->rows.count == rows));
    return (km_pam){rows, slots, clients, table, best_swaps, space, NULL, 0};
}

/* Rough cycles to evaluate one strip. */
double km_pam_strip_cycles(const km_pam *pam);

/* Recomputes the best swaps of the rows in the listed strips. */
void km_pam_evaluate(km_context *context, const km_pam *pam, const int64_t *strips, int64_t count);

/* sums [rows], out: each row's loss as the only medoid of its cluster. All distances must be
 * stored. members [rows] have their cluster as `nearest_slot`, a `nearest` of 0 and an infinite
 * `second`. */
void km_pam_cluster_sums(km_context *context, const km_pam *pam, const km_client *members,
                         double *sums);

/* Puts a row in a slot, and brings the table and the clients up to date. */
void km_pam_place(km_context *context, const km_pam *pam, int32_t slot, int64_t row);

#endif
