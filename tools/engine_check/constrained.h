/* Checks the cost table and the min-cost flow against the distances of the plain loop. */
#ifndef ENGINE_CHECK_CONSTRAINED_H
#define ENGINE_CHECK_CONSTRAINED_H

#include "assign/plan.h"
#include "problems.h"

/* `history` has the centers of the Lloyd steps. Returns a hash of the flow's results. */
uint64_t run_constrained(km_context *context, const problem *p, km_data *data, km_allowed allowed,
                         const double *history);

#endif
