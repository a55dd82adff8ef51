/* The E step for classes within which columns are independent: numbers are Gaussian, and
 * categories multinomial. A missing cell counts for no class, and adds to no total. */
#ifndef KM_CLASSES_H
#define KM_CLASSES_H

#include "sweep.h"

/* The categories of all columns are numbered in one sequence. */
typedef struct {
    int64_t count, numeric, categorical;
    const double *numbers; /* [count][numeric], NaN where missing */
    const int32_t *codes;  /* [count][categorical], negative where missing */
    const int64_t *starts; /* [categorical + 1] the number of each column's first category */
    const double *weights; /* [count] or NULL */
} km_mixed_rows;

/* A cell's cost is -2 times its log-likelihood. A number x costs toll + precision (x - mean)^2. */
typedef struct {
    int64_t count;
    const double *offsets;                    /* [count] logarithms of the classes' weights */
    const double *means, *precisions, *tolls; /* [count][numeric] */
    const double *costs;                      /* [categories][count] */
} km_classes;

/* Outputs, each of which may be NULL. The entropy is added up only along with the labels. */
typedef struct {
    int32_t *labels; /* [rows] */
    double *scores;  /* [rows] log-likelihoods */
    double *shares;  /* [rows][classes] */
} km_class_outputs;

/* The totals, all weighted: this head; masses [classes]; the sums of x^0, x^1 and x^2 over the
 * numbers that are present [3][classes][numeric]; and tallies [categories][classes]. */
enum { KM_CLASS_LIKELIHOOD, KM_CLASS_ENTROPY, KM_CLASS_HEAD };
int64_t km_class_totals_size(const km_mixed_rows *rows, int64_t classes);

void km_class_sweep(km_context *context, const km_mixed_rows *rows, const km_classes *classes,
                    const km_class_outputs *outputs, double *totals);

#endif
