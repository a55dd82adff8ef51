/* The nearest-neighbor searches and Lance-Williams updates that serve the rounds of rounds.h. One
 * task does all the work for a row, in a fixed order, so threads change nothing.
 *
 * Of equally near rows, a search takes the last before the query row, or else the first after
 * it. Equal rows thus name different neighbors, and pair off in a logarithmic number of rounds. */
#ifndef KM_LINKAGE_H
#define KM_LINKAGE_H

#include "matrix/pairwise.h"
#include "methods/hierarchy/rounds.h"

typedef enum { KM_WARD, KM_COMPLETE, KM_AVERAGE } km_linkage;

/* Ward's search among means: finds the cheapest other row, where rows i and j cost their distance
 * over scales[i] + scales[j]. scales [rows] */
void km_cheapest_partners(km_context *context, const km_space *space, const double *scales,
                          km_nearest_queries queries);

/* Runs all the rounds on a condensed matrix. Ward's costs are the
 * rises in the sum of squares. matrix [rows (rows - 1) / 2] is workspace, and holds the cost of
 * slots i > j at i (i - 1) / 2 + j. */
void km_matrix_linkage(km_context *context, const km_space *space, km_linkage linkage,
                       double *matrix, km_rounds *rounds);

#endif
