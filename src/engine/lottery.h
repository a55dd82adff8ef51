/* Draws of rows with unequal chances. Each row owns a stretch of a line, and `ends` [rows] holds
 * where each stretch ends. */
#ifndef KM_LOTTERY_H
#define KM_LOTTERY_H

#include "context.h"

/* Turns each row's squared distance from its center into `ends`, in place. Half of the line goes by
 * weight times square, and half in equal parts to the clusters, and by weight within each. So a
 * small, far group gets a long stretch whether or not it has a center (the sensitivities of Feldman
 * and Langberg 2011). labels [rows]; weights [rows] or NULL. */
void km_lottery_favor(km_context *context, const int32_t *labels, int64_t clusters,
                      const double *weights, int64_t rows, double *ends);

/* Draws one point in each of `count` equal parts of the line, which spreads the draws more evenly
 * than chance would. drawn [count], out: the rows; expected [count], out: how often each is drawn
 * on average. Without `ends`, all rows have the same chance. */
void km_lottery_draw(const double *ends, int64_t rows, uint64_t stream, int64_t count,
                     int64_t *drawn, double *expected);

#endif
