/* The range of one column that best tells a cluster from the other rows, for `describe`'s rules.
 *
 * The score is F1, which is a ratio, so the search is Dinkelbach's (1967) iteration: for a trial
 * score, each row has a fixed gain or loss, and the best range is a maximum subarray. */
#ifndef KM_BEST_RANGE_H
#define KM_BEST_RANGE_H

#include "core/context.h"
#include "methods/description/bins.h"

/* What a row is to the search: left out, in the cluster, or outside it. */
typedef enum { KM_ROLE_NONE, KM_ROLE_OWN, KM_ROLE_OTHER } km_role;

typedef struct {
    double *values; /* [count], ascending, without NaN */
    int64_t count, blanks;
} km_sorted_values;

/* A range with h own values and m others has the score 2 h / (size + h + weight m). */
typedef struct {
    double size, weight;
} km_range_goal;

typedef struct {
    km_sorted_values own, others;
    km_range_goal goal;
} km_range_search;

typedef struct {
    double low, high, score; /* The ends are own values, and are included. NaN means the blanks. */
} km_scored_range;

/* Collects the values of each role, without a sort. `roles` has a km_role for each row. */
km_range_search km_range_search_new(km_context *context, km_ordered_column column,
                                    const uint8_t *roles, km_range_goal goal);
void km_range_search_free(km_range_search *search);

/* The best range, or the blanks if they score more. It stops after `iterations` improvements. */
km_scored_range km_best_range(km_context *context, const km_range_search *search, int iterations);

/* The score of any range, with both ends included. */
double km_range_score(const km_range_search *search, double low, double high);

/* Halfway from an end of a range to the nearest other value beyond it, or the end if none is. */
double km_middle_of_gap(const km_range_search *search, double end, int is_high);

#endif
