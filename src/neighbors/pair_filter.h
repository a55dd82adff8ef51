/* The filter of the neighbor search, for long dense rows under a metric that sums squares. It names
 * the rows of a run that may be within each query's radius, and traversal.c verifies them.
 *
 * The rows are quantized once, in the tree's order. Quantization cannot tell apart rows that are
 * very near, so a run that it leaves with many candidates is filtered again in float32, with the
 * origin moved to a query. The errors are then relative to the distances themselves.
 *
 * Between two tight clumps, all distances are equal to float32 too. Such a run is filtered in
 * float64 through one row of each clump, which takes a distance a row instead of one a pair. */
#ifndef KM_PAIR_FILTER_H
#define KM_PAIR_FILTER_H

#include "matrix/packed_centers.h"
#include "neighbors/kd_tree.h"

/* Returns the scaling of a tree's rows, and as `cache` their quantized copy, with a slot for each
 * position, if the kernels quantize. It must be freed with km_data_free, even after a failure. */
km_data km_quantize_tree(km_context *context, const km_kd_tree *tree);

/* One thread's state. All zeros can be freed. */
typedef struct {
    km_context context; /* of this thread alone, for packing queries */
    const km_kd_tree *tree;
    const km_data *quantized;
    km_points queries;
    double offsets[KM_BATCH]; /* each query's squared distance from the first */
    km_centers quantized_queries, float_queries;
    km_data recentered; /* the rows, with the first query as their origin */
    km_pack float_run;
    int has_float_queries;
} km_pair_filter;

void km_pair_filter_open(km_context *context, km_pair_filter *filter, const km_kd_tree *tree,
                         const km_data *quantized);
void km_pair_filter_close(km_pair_filter *filter);

/* Borrows queries [count][columns]. The count is a multiple of KM_ROW_RUN, up to KM_BATCH. */
void km_pair_filter_set(km_pair_filter *filter, const double *queries, int count);

/* hits [KM_BATCH], out: each lane's candidates in a run. Returns the lanes that have any. If memory
 * runs out, there are none, and the filter's own context has the status. */
uint64_t km_pair_filter_run(km_pair_filter *filter, const km_lanes *batch, uint64_t lanes,
                            int32_t first, int count, uint32_t *hits);

#endif
