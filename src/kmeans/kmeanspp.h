/* Greedy k-means++ (Arthur and Vassilvitskii 2007): the state of one chunk of rows.
 *
 * Each step draws a few candidate rows by D^2 sampling (weighted_sampling.h), and makes a seed of
 * the one with the greatest gain, which is the fall in the total D^2 weight. Gains are integers, so
 * the choice does not depend on the order of work. kmcore.seeding runs the steps.
 *
 * Rows in memory are one chunk, which draws and chooses by itself. Among several chunks the caller
 * does that, and each chunk only reports its gains. Such a chunk is suspended between steps, when
 * it holds 16 bytes a row and no pointer to its rows. */
#ifndef KM_KMEANSPP_H
#define KM_KMEANSPP_H

#include "matrix/packed_centers.h"
#include "assign/plan.h"
#include "kmeans/weighted_sampling.h"

typedef struct km_seed_thread km_seed_thread;

/* What a step needs, and a suspended chunk does without. */
typedef struct {
    km_data *data;    /* borrowed */
    float *closest;   /* [rows, in whole panels]: sq_dists, as in kernels/filter/kmeanspp_gains.h */
    float *reach;     /* [capacity]: within this of a seed, no candidate is nearer */
    km_pack packed;   /* the seeds, if dense */
    double *values;   /* [KM_PANEL][columns] the candidates */
    km_points points; /* the candidates, for the reference formula */
    km_centers candidates; /* the candidates, for the filter */
    km_seed_thread **threads;
    int thread_count;
} km_seed_workspace;

typedef struct {
    double *sq_dists; /* [rows], borrowed; out: each row's squared distance to its nearest seed */
    int32_t *labels;  /* [rows, in whole panels], borrowed; out: that seed */
    int64_t count, capacity; /* the seeds so far, and the most */
    int64_t blocks;
    km_plan plan;
    int forced; /* as in km_allowed */
    km_d2_weights d2;
    double credit; /* the cycles that quantized vectors have saved */

    /* A hit is a row that the filter could not rule out for some candidate. */
    uint16_t *hit_rows, *hit_masks; /* [blocks][block_rows], as in km_gains */
    int32_t *hit_counts;            /* [blocks] */
    int64_t pending_hits;           /* how many km_seeds_gains has left for the next seed, or -1 */

    km_d2_table table; /* only after km_seeds_start */
    km_seed_workspace work;
} km_seeds;

/* Returns a suspended state. `sq_dists` and `labels` must hold for the first `count` seeds, if
 * there are any. `allowed` has the strategies, as in assign/plan.h. */
km_seeds km_seeds_new(km_context *context, const km_rows *rows, double *sq_dists, int32_t *labels,
                      int64_t count, int64_t capacity, km_allowed allowed);
void km_seeds_free(km_seeds *seeds);

/* For the only chunk. Before the first seed, every row's squared distance is 1, so that draws
 * follow the weights [rows], each at most 1, or NULL. Candidates are drawn from `table`. */
void km_seeds_start(km_context *context, km_seeds *seeds, km_data *data, const double *weights);

/* Adds the candidate row of greatest gain, the first of equals, and returns it. */
int64_t km_seeds_add_best(km_context *context, km_seeds *seeds, const int64_t *rows, int64_t count);

/* Adds any point [columns] as a seed. */
void km_seeds_add(km_context *context, km_seeds *seeds, const double *point);

/* For one of several chunks. points [count][columns] are the seeds so far, of which the last may be
 * new to this chunk. If so it is added, and `winner` is its place among its step's candidates. */
void km_seeds_resume(km_context *context, km_seeds *seeds, km_data *data, const double *weights,
                     const double *points, int64_t count, int64_t winner);
void km_seeds_suspend(km_seeds *seeds);

/* gains [count], out: the gain on this chunk of each of the candidates [count][columns]. */
void km_seeds_gains(km_context *context, km_seeds *seeds, int exponent, const double *candidates,
                    int64_t count, uint64_t *gains);

#endif
