/* Draws of rows with unequal chances. Each row owns a stretch of a line, and a point on the line
 * draws the row that owns it. */
#ifndef KM_WEIGHTED_SAMPLING_H
#define KM_WEIGHTED_SAMPLING_H

#include "core/context.h"

/* points [count], out: one in each of `count` equal parts of the line, which spreads the draws more
 * evenly than chance would. */
void km_stratified_points(uint64_t rng_key, double length, int64_t count, double *points);

/* ends [rows]: where each stretch ends. found [count], out: the first that ends beyond each point,
 * so never an empty one. */
void km_inverse_cdf(const double *ends, int64_t rows, const double *points, int64_t count,
                    int64_t *found);

#endif
