/* The first centers among quantized rows: random rows, or greedy k-means++ (Arthur and
 * Vassilvitskii 2007) with a panel of candidates for each step. The two-level initialization seeds
 * its cells with these. */
#ifndef KM_LARGE_K_SEEDING_H
#define KM_LARGE_K_SEEDING_H

#include "kmeans/large_k/codebook.h"

/* Labels up to `count` distinct rows 0, 1, ..., drawn in proportion to their weights, and all
 * others -1. It finds fewer if most rows are copies. labels [rows->count] */
void km_seed_randomly(km_context *context, const km_quantized_rows *rows, int64_t count,
                      uint64_t rng_key, int32_t *labels);

/* A k-means++ seeding that can be continued. The arrays are borrowed, and have a place for each
 * row.
 */
typedef struct {
    int64_t count;  /* the seeds so far */
    int32_t *seeds; /* their rows */
    double *gains;  /* by how much each lowered the inertia; infinite for the first */
    float *closest; /* each row's squared distance from the seeds */
    uint64_t rng_key;
} km_seeding;

/* Adds seeds until there are `count`, at most one for each row. Once every row is on a seed, those
 * that follow repeat a row and gain nothing. */
void km_seed_greedily(km_context *context, const km_quantized_rows *rows, int64_t count,
                      km_seeding *seeding);

#endif
