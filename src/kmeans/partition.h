/* A partition of rows in memory into clusters, with their exact totals, centers and cost: the state
 * of the local search in repair.h. Lloyd steps change it here, and Hartigan moves in hartigan.h.
 *
 * A cluster's *mass* is how strongly it holds its center. That is its weight; under the cosine, the
 * length of its weighted sum; and infinity for a fixed center. Two masses and the distance between
 * their centers give the exact cost of a merge, and so also that of a split or of a row's move. */
#ifndef KM_PARTITION_H
#define KM_PARTITION_H

#include <math.h>

#include "assign/assigner.h"
#include "kmeans/cluster_sums.h"

/* What is minimized: the weighted squared distances of the rows from their clusters' centers. */
typedef struct {
    km_data *data;         /* borrowed, as are the next two */
    const double *weights; /* [rows], each at most 1, or NULL */
    const km_accumulator_format *format;
    int round_to_float, unit_length; /* of the centers, as in km_means */
    int64_t clusters, fixed;         /* the first `fixed` centers never move */
} km_objective;

KM_INLINE double km_row_weight(const km_objective *objective, int64_t row) {
    return objective->weights ? objective->weights[row] : 1;
}

/* The rise in cost when two clusters merge (Ward 1963). A negative second mass takes a part out of
 * the first cluster instead, and the result is then negative.
 *
 * Under the cosine a cluster costs twice its weight less twice its mass, and the law of cosines
 * gives the merged mass. The formula below is that difference, in a form that does not cancel. */
KM_INLINE double km_merge_cost(const km_objective *objective, double first, double second,
                               double sq_dist) {
    const double ward = sq_dist / (1 / first + 1 / second);
    if (!objective->unit_length || ward == 0) return ward;
    return 2 * ward / (1 + sqrt(KM_MAX(1 - ward / (first + second), 0)));
}

/* Makes a center of a point [columns]. Returns 0 if it needs a direction and has none. */
int km_round_center(const km_objective *objective, double *point);

/* Sets center [columns] from a record, and returns the mass. If that is 0, the center is junk. */
double km_record_center(const km_kernels *kernels, const km_objective *objective,
                        const int64_t *record, double *center);

typedef struct {
    km_objective objective;
    int32_t *labels;  /* [rows] */
    int64_t *records; /* [clusters][format's size] */
    double *centers;  /* [clusters][columns]; a cluster without mass keeps its last one */
    double *masses;   /* [clusters] */

    /* Set by km_partition_measure. */
    double *sq_dists; /* [rows] from each row to its center */
    double cost;

    /* Set by km_partition_list_members. Rows without weight are left out. */
    int32_t *members; /* [rows], by cluster */
    int64_t *starts;  /* [clusters + 1] where each cluster's members begin */

    km_assigner assigner;
    int32_t *nearest;   /* [rows] the assigner's labels */
    double *targets[2]; /* [clusters][columns] the assigner's last centers, and those before */
    double *gains;      /* [clusters] of the last update step */
} km_partition;

/* No row has a cluster before the first step. `passes` says about how many steps will follow. The
 * partition must be freed even if this fails. */
km_partition km_partition_new(km_context *context, const km_objective *objective,
                              km_allowed allowed, int64_t passes);
void km_partition_free(km_partition *partition);

/* One Lloyd iteration from `centers`, which the caller may have overwritten. Returns the fall in
 * cost that its update step brought.
 *
 * If the centers are those of the last step, an `overshoot` from 0 to 1 first carries each one
 * further, by that share of its last move (over-relaxation). */
double km_partition_step(km_context *context, km_partition *partition, double overshoot);

/* Moves one row of positive weight to another cluster, and updates both centers and masses. */
void km_partition_move(const km_kernels *kernels, km_partition *partition, int32_t row,
                       int32_t cluster);

void km_partition_measure(km_context *context, km_partition *partition);
void km_partition_list_members(km_partition *partition);

/* out [count]: the squared distances from the listed rows to a point [columns]. */
void km_distances_to_point(km_context *context, const km_rows *rows, const int32_t *list,
                           int64_t count, const double *point, double *out);

#endif
