/* Labels the pending rows of one block: by int8 codes, float32 and the reference formula, each
 * stage taking only what the one before could not decide. */
#ifndef KM_CASCADE_H
#define KM_CASCADE_H

#include "centers.h"
#include "plan.h"

/* One thread's buffers. */
typedef struct {
    km_block block;
    km_pack floats, codes;
    float *bounds;      /* [groups + 1][block_rows], for a pass that keeps none */
    int32_t *positions; /* [block_rows], likewise */
    float *keys;        /* [KM_PANEL][width] */
    km_pairs pairs;     /* bound for the reference formula */
    double credit;      /* the cycles that codes have saved lately */
    int64_t pairs_lately; /* the (row, group) pairs of the last block */
    km_work work;
} km_workspace;

KM_INLINE int km_tries_codes(km_plan plan, const km_workspace *workspace) {
    return plan.devices & KM_INT8 && (workspace->credit >= 0 || plan.devices & KM_FORCED);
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

/* The block in the workspace holds the rows from `first` on; labels [block.count] is in and out. */
void km_cascade(const km_pass *pass, km_workspace *workspace, int thread, int64_t first,
                int32_t *labels);

#endif
