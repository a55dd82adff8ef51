/* The cost model: estimated cycles for the steps that every strategy is made of.
 *
 * The plan and the strategies choose by these costs, as do k-means++ and the cost table. They
 * affect speed alone. costs.c holds the figures for each instruction set. */
#ifndef KM_COSTS_H
#define KM_COSTS_H

#include "matrix/matrix.h"

/* Estimated cycles per row. */
typedef struct {
    double read;              /* to pack it as floats */
    double quantize;          /* to quantize those floats */
    double reference;         /* for one center, by the reference formula */
    double verify;            /* the same for a scattered candidate that a filter left */
    double floats, quantized; /* to filter it against one panel of centers */
} km_costs;

km_costs km_estimate(const km_kernels *kernels, const km_rows *rows);

#endif
