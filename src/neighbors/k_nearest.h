/* The k nearest rows of each query: a search whose radius shrinks to the k-th distance so far. */
#ifndef KM_K_NEAREST_H
#define KM_K_NEAREST_H

#include "neighbors/search.h"

/* What to report. Missing neighbors are -1, at an infinite distance. */
typedef struct {
    int32_t listed;    /* so many nearest rows, nearest first; may be 0 */
    int32_t *rows;     /* [queries][listed] */
    double *distances; /* [queries][listed] */
    int32_t rank;      /* and the distance to the nearest row of this rank, from 1 on; or 0 */
    double *at_rank;   /* [queries] */
    int is_internal;   /* if so, by positions and reduced distances, and not as the caller's */
} km_nearest_report;

void km_k_nearest(km_context *context, const km_search_index *index, km_queries queries,
                  km_nearest_report report);

#endif
