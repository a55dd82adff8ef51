/* The centers of a clustering of quantized rows: each cluster's running sum, and its mean quantized
 * and packed for the microkernel. The passes (online_passes.h) and the seedings use it.
 *
 * A codebook follows the labels. Moving rows updates the sums, and packs the means that changed. A
 * cluster's sum takes its rows in their order, so it is the same for any number of threads.
 *
 * With each center go the two factors of Hartigan's rule. Adding a row to a cluster of m rows
 * raises the inertia by m / (m + 1) times their squared distance, and removing one lowers it by
 * m / (m - 1) times that. Under weights, the factors are those of a row of the cluster's mean
 * weight. */
#ifndef KM_CODEBOOK_H
#define KM_CODEBOOK_H

#include "kmeans/large_k/quantized_rows.h"

typedef struct {
    double weight;
    double turnover; /* the weight of all rows that ever joined */
    int32_t size, position;
    int is_stale; /* whether the packed mean lags behind the sum */
} km_cluster;

typedef struct {
    const km_quantized_rows *rows;
    int64_t count, stride; /* the clusters, and the floats in a sum */
    km_cluster *clusters;  /* [count] */
    float *sums;           /* [count][stride] weighted */

    /* The centers lie in groups, each from the start of a panel. */
    km_panels panels;
    int64_t groups;
    int32_t *starts, *widths; /* [groups] */
    int32_t *order;           /* [positions] the cluster there, or -1 */
    float *join, *leave;      /* [positions] */
} km_codebook;

/* `count` empty clusters in one group, with room to lie in up to `most_groups`. */
km_codebook km_codebook_new(km_context *context, const km_quantized_rows *rows, int64_t count,
                            int64_t most_groups);
void km_codebook_free(km_codebook *book);

/* Puts cluster c in group group_of[c], or all in one without those. An empty cluster is then near
 * no row, as in a new codebook, until one is moved into it. */
void km_codebook_regroup(km_context *context, km_codebook *book, const int32_t *group_of,
                         int64_t groups);

/* Moves each row first + i from cluster from[i] to cluster to[i]. Either may be -1 for none, and
 * `from` may be NULL for that. A cluster that is emptied keeps its last center. */
void km_codebook_move(km_context *context, km_codebook *book, int64_t first, int64_t count,
                      const int32_t *from, const int32_t *to);

/* Makes the listed rows [count] the only members of the first clusters, one each. */
void km_codebook_of_rows(km_context *context, km_codebook *book, const int32_t *list,
                         int32_t count);

/* The means as quantized rows of equal weight. */
km_quantized_rows km_codebook_means(km_context *context, const km_codebook *book);

#endif
