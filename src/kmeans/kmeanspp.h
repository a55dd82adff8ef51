/* The state of greedy k-means++: each row's nearest seed, and draws in proportion to it.
 *
 * A row's mass is its weight times its squared distance, cut to an integer on a grid common to
 * all rows. Sums of masses are exact, so draws and gains do not depend on the order of work. */
#ifndef KM_KMEANSPP_H
#define KM_KMEANSPP_H

#include "assign/packed_centers.h"
#include "assign/plan.h"

enum {
    KM_D2_WEIGHT_BITS = 62,  /* the masses of all rows together fit in so many */
    KM_D2_WEIGHT_FALL = 1024 /* the grid is refined when the total has fallen by this factor */
};

typedef struct km_seed_thread km_seed_thread;

/* Starts as zeros apart from the first seven fields. */
typedef struct {
    km_data *data;         /* borrowed */
    const double *weights; /* [rows], each at most 1, or NULL; borrowed */
    double *squares;       /* [rows], borrowed; out: the distance to the nearest seed */
    int32_t *labels;       /* [rows, in whole panels], borrowed; out: that seed */
    int64_t capacity;      /* the most seeds */
    km_allowed allowed;    /* strategies, as in assign/plan.h */
    uint16_t *takers;      /* [rows] or NULL, borrowed; see km_seeds_gains */

    int64_t count, blocks;
    km_plan plan;
    /* kmeanspp_weights.c */
    int exponent;               /* a mass is weight * square * 2^exponent */
    double factors[2];          /* whose product is 2^exponent */
    uint64_t *block_d2_weights; /* [blocks] */
    uint64_t total, total_at_rescale;
    /* kmeanspp.c */
    float *closest; /* [rows, in whole panels]: squares, as kernels/filter/kmeanspp_gains.h wants
                       them */
    float *reach;   /* [capacity] */
    km_pack packed; /* the seeds, if dense */
    double *values; /* [KM_PANEL][columns] the candidates */
    km_points points;
    km_centers candidates;
    uint16_t *hit_rows, *hit_masks; /* [blocks][block_rows], as in km_gains */
    int32_t *hit_counts;            /* [blocks] */
    double credit;                  /* the cycles that codes have saved */
    km_seed_thread **threads;
    int thread_count;
} km_seeds;

/* Before the first seed, every row's square is 1, so that draws follow the weights. */
void km_seeds_start(km_context *context, km_seeds *seeds);
void km_seeds_free(km_seeds *seeds);

/* Adds the candidate row that lowers the total mass most, the first of equals, and returns it. */
int64_t km_seeds_add_best(km_context *context, km_seeds *seeds, const int64_t *rows, int64_t count);

/* Adds any point [columns] as a seed. */
void km_seeds_add(km_context *context, km_seeds *seeds, const double *point);

/* For some of the rows of a seeding that another party leads, in place of km_seeds_start: `squares`
 * and `labels` are in, and hold for the seeds points [capacity][columns]. gains [count], out: the
 * mass that each of the candidates [count][columns] would take from these rows. If they are at
 * most KM_PANEL, bit c of takers[row] is set where candidate c would take the row. */
void km_seeds_gains(km_context *context, km_seeds *seeds, const double *points, int exponent,
                    const double *candidates, int64_t count, uint64_t *gains);

/* Makes the point [columns], which was that candidate of km_seeds_gains, seed number `capacity`.
 * Only `data`, `takers`, `squares` and `labels` are used, and the last two updated. */
void km_seeds_take(km_context *context, km_seeds *seeds, const double *point, int candidate);

/* rows [count], out: the first draws of the stream. The total mass must not be zero. */
void km_seeds_draw(const km_seeds *seeds, uint64_t rng_key, int64_t count, int64_t *rows);

KM_INLINE uint64_t km_d2_weight(const km_seeds *seeds, int64_t row, double square) {
    if (seeds->weights) square *= seeds->weights[row];
    return (uint64_t)(int64_t)(square * seeds->factors[0] * seeds->factors[1]);
}

void km_seeds_set_grid(km_seeds *seeds, int exponent);

/* Adds up the blocks' masses, and refines the grid if it has become coarse or `rescale` is set. */
void km_seeds_total(km_context *context, km_seeds *seeds, int rescale);

#endif
