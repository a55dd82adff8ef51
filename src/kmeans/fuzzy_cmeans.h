/* One iteration of fuzzy c-means (Bezdek 1981): the memberships and the totals of the next centers,
 * in one pass over the rows. A row's weight in a center's mean is the power u^m of its membership.
 * kmcore.FuzzyCMeans uses it to fit, predict and score. */
#ifndef KM_FUZZY_CMEANS_H
#define KM_FUZZY_CMEANS_H

#include "matrix/ordered_reduce.h"

/* The arguments of one pass. Each pointer but `centers` may be NULL. */
typedef struct {
    const double *centers; /* [count][columns] */
    int64_t count;
    double m;
    const double *weights; /* [rows] */
    const int32_t *known;  /* [rows] a cluster or -1 */
    double label_weight;
    int wants_sums;

    /* Powers u^m can all underflow, though their ratios still define a center. With `shifts`
     * [count], they are exp(m log u - shift), at most 1, and `peaks` [count] receives each
     * cluster's largest m log u among rows of positive weight. */
    const double *shifts;
    double *peaks;

    void *memberships; /* [rows][count] out */
    km_element out_type;
} km_fuzzy_pass;

/* The totals start with these weighted sums. With wants_sums, the sums of the powers [count]
 * follow, and then those of the powers times the rows: [count][columns] for dense rows, and
 * [columns][count] for sparse ones. */
enum { KM_FUZZY_OBJECTIVE, KM_FUZZY_INERTIA, KM_FUZZY_HEAD };

void km_fuzzy_run(km_context *context, const km_rows *rows, const km_fuzzy_pass *pass,
                  double *totals);

#endif
