/* Gives each item to its cheapest cluster under some prices, and lists the arcs of near rivals. */
#ifndef KM_PRICED_ASSIGN_H
#define KM_PRICED_ASSIGN_H

#include "constrained/move_heaps.h"

typedef struct km_surveyor km_surveyor;

/* Starts as zeros apart from `margins`. */
typedef struct {
    /* [clusters] in and out: an arc to a cluster is listed if it costs about this little extra.
     * Each survey adjusts them toward a quota of arcs. They affect speed alone. */
    double *margins;
    km_surveyor *surveyors; /* [threads] */
    int threads;
} km_survey;

/* About how many arcs a survey lists, at most. */
int64_t km_survey_room(const km_items *items);

/* Sets the labels, the loads and the arcs. Among equal costs the nearest center wins, then the
 * first; but with `keeps_ties`, an item stays if that costs more only by rounding. Returns how many
 * labels changed. */
int64_t km_survey_run(km_context *context, km_survey *survey, km_arcs *arcs, const double *prices,
                      int keeps_ties);
void km_survey_free(km_survey *survey);

#endif
