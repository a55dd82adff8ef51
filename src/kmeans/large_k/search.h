/* The assignment step on quantized rows: each row's cheapest center under Hartigan's rule
 * (codebook.h). The online passes and the two-level initialization use it.
 *
 * A probed search works as that of an inverted-file index does, with the centers as the indexed
 * vectors. They lie in groups, and a row meets only the few groups whose means are nearest to it,
 * and the group of its own center. */
#ifndef KM_LARGE_K_SEARCH_H
#define KM_LARGE_K_SEARCH_H

#include "kmeans/large_k/codebook.h"

enum { KM_MAX_PROBES = 2 * KM_PANEL };

typedef struct {
    const km_codebook *centers;
    const km_codebook *groups; /* the means of the centers' groups, or NULL if there is one group */
    const int32_t *group_of;   /* [centers] with `groups` */
    int probes;                /* with `groups`: at most their number, and KM_MAX_PROBES */
} km_index;

/* Searches for `count` of these rows, from row `first` on. Their present clusters are labels
 * [count], where -1 or NULL means none. Writes found [count], and costs [count] unless NULL. */
void km_search(km_context *context, const km_index *index, const km_quantized_rows *rows,
               int64_t first, int64_t count, const int32_t *labels, int32_t *found, float *costs);

#endif
