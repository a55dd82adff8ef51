/* Assigns each supplier to its cheapest cluster under given dual potentials, in parallel.
 *
 * A cluster costs a supplier its rate times the squared distance, plus the cluster's potential. The
 * method is filter-and-verify: a float32 filter rules out most clusters, and the remaining
 * candidates are computed exactly. The moves to the candidates that lose go into the move heaps.
 * min_cost_flow.c calls this before it looks for paths. */
#ifndef KM_PRICED_ASSIGN_H
#define KM_PRICED_ASSIGN_H

#include "constrained/move_heaps.h"

typedef struct km_priced_scratch km_priced_scratch;

typedef struct {
    /* [clusters] in and out: a move to a cluster is listed if it costs about this little extra.
     * Each run adjusts them toward a quota of moves. They affect speed alone. */
    double *margins;
    km_priced_scratch *scratches; /* [threads] */
    int threads;
} km_priced_assign;

/* Borrows `margins`, and allocates nothing until the first run. */
KM_INLINE km_priced_assign km_priced_assign_new(double *margins) {
    return (km_priced_assign){.margins = margins};
}

/* About how many moves a run lists, at most. */
int64_t km_priced_assign_room(const km_flow_problem *problem);

/* Sets the labels, the loads and the moves. Among equal costs the nearest center wins, then the
 * first; but with `keeps_ties`, a supplier stays if that costs more only by rounding. Returns how
 * many labels changed. */
int64_t km_priced_assign_run(km_context *context, km_priced_assign *assign, km_move_heaps *moves,
                             const double *potentials, int keeps_ties);
void km_priced_assign_free(km_priced_assign *assign);

#endif
