/* Labels the pending rows of one block: a filter of codes or floats decides most, and the reference
 * formula the rest. */
#ifndef KM_FILTER_VERIFY_H
#define KM_FILTER_VERIFY_H

#include "assign/packed_centers.h"
#include "assign/plan.h"

/* One thread's buffers. */
typedef struct {
    km_block block;
    km_pack floats, quantized;
    float *bounds;        /* one block's, as in km_assigner, for a pass that keeps none */
    float *approx_dists;  /* [KM_PANEL][width] */
    km_pairs pairs;       /* bound for the reference formula */
    double credit;        /* the cycles that codes have saved lately */
    int64_t pairs_lately; /* the (row, group) pairs of the last block */
    km_work work;
} km_workspace;

KM_INLINE int km_tries_quantized(km_plan plan, const km_workspace *workspace) {
    return plan.strategies & KM_QUANTIZED &&
           (workspace->credit >= 0 || plan.strategies & KM_FORCED);
}

/* What all blocks of a pass share. */
typedef struct {
    km_context *context;
    const km_data *data;
    const km_points *points;
    const km_centers *centers;
    km_plan plan;
} km_pass;

/* The workspace in `*slot`, made if need be; NULL on failure. */
km_workspace *km_workspace_for(const km_pass *pass, km_workspace **slot);
void km_workspace_free(km_workspace *workspace);

/* The block in the workspace holds the rows from `first` on; labels [block.count] follows
 * its positions: all of them if the block is `fresh` from reset_bounds, otherwise their changes. */
void km_filter_verify(const km_pass *pass, km_workspace *workspace, int thread, int64_t first,
                      int fresh, int32_t *labels);

#endif
