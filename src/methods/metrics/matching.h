/* Maximum-weight matching in a sparse bipartite graph, by successive shortest augmenting paths (the
 * Hungarian method with Dijkstra's search). It pairs classes with clusters, for the matched
 * accuracy and for the votes of ensembles. Memory is linear in the edges. */
#ifndef KM_MATCHING_H
#define KM_MATCHING_H

#include "core/context.h"

typedef struct {
    int64_t rows, columns;
    const int64_t *starts; /* [rows + 1] where each row's edges start */
    const int64_t *ends;   /* [edges] the column of each */
    const double *weights; /* [edges] */
} km_bipartite;

/* matched [rows]: each row's edge, or -1. */
void km_best_matching(km_context *context, km_bipartite graph, int64_t *matched);

#endif
