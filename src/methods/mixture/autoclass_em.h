/* AutoClass's E step (Cheeseman and Stutz 1996). Within a class, categories are multinomial, and
 * numbers are Gaussian, either independent or correlated. A missing cell counts for no class.
 *
 * With correlations, a row's missing numbers are integrated out, and enter the scatter by
 * their conditional mean and covariance (Ghahramani and Jordan 1994).
 *
 * The pass also adds up the totals from which kmcore/mixture/_autoclass/_model.py takes the M
 * step and the score. */
#ifndef KM_AUTOCLASS_EM_H
#define KM_AUTOCLASS_EM_H

#include "methods/mixture/gmm_em.h"

/* The categories of all columns are numbered in one sequence. */
typedef struct {
    int64_t count, numeric, categorical;
    const double *numbers; /* [count][numeric], NaN where missing */
    const int32_t *codes;  /* [count][categorical], negative where missing */
    const int64_t *starts; /* [categorical + 1] the number of each column's first category */
    const double *weights; /* [count] or NULL */
} km_cases;

/* A cell's cost is -2 times its log-likelihood. A number x costs constant + precision (x - mean)^2.
 * With correlations, a row also costs |(x - mean) factor|^2, for an upper triangular factor. */
typedef struct {
    int64_t count;
    const double *offsets;                        /* [count] logarithms of the classes' weights */
    const double *means, *precisions, *constants; /* [count][numeric] */
    const double *costs;                          /* [categories][count] */
    int64_t matrices;       /* 0 without correlations, 1 if all classes share them, else count */
    const double *factors;  /* [matrices][numeric][numeric] */
    const double *inverses; /* each factor times its transpose; read only for missing numbers */
    const double *whitened_means; /* [count][numeric] mean times factor; read only with 1 matrix */
} km_classes;

/* Returns classes without correlations. `gaussians` stacks means, precisions and constants. */
KM_INLINE km_classes km_independent_classes(int64_t count, int64_t numeric, const double *offsets,
                                            const double *gaussians, const double *costs) {
    const int64_t size = count * numeric;
    return (km_classes){.count = count,
                        .offsets = offsets,
                        .means = gaussians,
                        .precisions = gaussians + size,
                        .constants = gaussians + 2 * size,
                        .costs = costs};
}

/* The totals, all weighted: this head; sizes [classes]; the sums of x^0, x^1 and x^2 over the
 * numbers that are present [3][classes][numeric]; and category counts [categories][classes]. With
 * correlations there follow the completed rows' sums [classes][width] and the upper triangles of
 * their scatter [matrices][width][width], both about the means. `width` is `numeric` rounded up to
 * KM_CLASS_WIDTH_STEP. The entropy then includes that of the missing numbers. */
enum { KM_CLASS_LIKELIHOOD, KM_CLASS_ENTROPY, KM_CLASS_HEAD };
enum { KM_CLASS_WIDTH_STEP = 8 };
int64_t km_class_totals_size(const km_cases *rows, const km_classes *classes);

/* The entropy is added up only if the labels are wanted. */
void km_autoclass_e_step(km_context *context, const km_cases *rows, const km_classes *classes,
                         const km_row_outputs *outputs, double *totals);

/* log Gamma of a number from 0.5 to 1e25, with the same bits on every machine. */
double km_log_gamma(double value);

#endif
