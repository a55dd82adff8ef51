/* Assigns each supplier to its cheapest cluster under given dual potentials, in parallel.
 *
 * A cluster costs a supplier its rate times the squared distance, plus the cluster's potential. It
 * is a candidate if it would be the cheapest after changes of the potentials within their margins.
 * The method is filter-and-verify: a float32 filter rules out most clusters, and the rest are
 * computed exactly. So the candidates depend on neither the CPU nor the threads. dual_newton.h and
 * move_heaps.h choose among them. */
#ifndef KM_PRICED_ASSIGN_H
#define KM_PRICED_ASSIGN_H

#include "constrained/move_heaps.h"

enum { KM_MOST_CANDIDATES = 8 };

typedef struct {
    double key; /* what a unit of supply costs here above the first candidate, without potentials */
    int32_t cluster, supplier;
} km_candidate;

typedef struct km_priced_scratch km_priced_scratch;

typedef struct {
    /* [clusters] in and out. Each pass over all suppliers adjusts them toward a quota of
     * candidates. */
    double *margins;
    double *last_margins; /* [clusters] those that listed the candidates */
    /* Of the suppliers that have several, which are called open. They are in the order of the
     * suppliers, and each supplier's are in the order of their costs. */
    km_candidate *candidates;
    int64_t candidate_count, candidate_room;
    int32_t *open, open_count;    /* as of the last pass over all suppliers */
    km_priced_scratch *scratches; /* [threads] */
    int threads;
} km_priced_assign;

typedef struct {
    int keeps_ties;       /* a supplier stays if that costs more only by rounding */
    int only_open;        /* the others keep their labels */
    km_move_heaps *moves; /* NULL, or to be loaded by a pass over all suppliers */
} km_priced_options;

/* Borrows `margins`, and allocates nothing until the first pass. */
KM_INLINE km_priced_assign km_priced_assign_new(double *margins) {
    return (km_priced_assign){.margins = margins};
}

/* About how many moves a pass loads into the heaps, at most. */
int64_t km_priced_assign_room(const km_flow_problem *problem);

/* Sets the labels, the loads and the candidates. Among equal costs the nearest center wins, then
 * the first. Returns how many labels changed. */
int64_t km_priced_assign_run(km_context *context, km_priced_assign *assign,
                             km_flow_problem *problem, const double *potentials,
                             km_priced_options options);
void km_priced_assign_free(km_priced_assign *assign);

#endif
