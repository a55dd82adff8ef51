/* The range of one column that best tells a cluster from the other rows, for `describe`'s rules.
 *
 * The score is F1, which is a ratio, so the search is Dinkelbach's (1967) iteration: for a trial
 * score, each row has a fixed gain or loss, and the best range is a maximum subarray. */
#ifndef KM_BEST_RANGE_H
#define KM_BEST_RANGE_H

#include "core/context.h"

typedef struct {
    const double *values; /* [count], ascending, without NaN */
    int64_t count;
} km_sorted_values;

/* A range with h own values and m others has the score 2 h / (size + h + weight m). */
typedef struct {
    double size, weight;
} km_range_goal;

typedef struct {
    double low, high, score; /* The ends are own values, and are included. */
} km_scored_range;

/* There is at least one own value. The search stops after `iterations` improvements. */
km_scored_range km_best_range(km_context *context, km_sorted_values own, km_sorted_values others,
                              km_range_goal goal, int iterations);

#endif
