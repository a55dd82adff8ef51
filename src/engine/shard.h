/* The nearest center of every row, pass after pass, with whatever one pass can save the next. */
#ifndef KM_SHARD_H
#define KM_SHARD_H

#include "boxes.h"
#include "cascade.h"
#include "travel.h"

/* Starts as zeros apart from the first four fields. */
typedef struct {
    km_data *data;   /* borrowed */
    int32_t *labels; /* [rows], borrowed; out */
    int allowed;     /* devices, as in plan.h */
    int64_t passes;  /* expected */

    km_work work; /* out: of the last pass */
    km_plan plan;
    km_points points;
    km_centers centers;
    km_travel travel;
    km_box_labels boxes;
    int has_bounds;
    float *bounds;             /* [blocks][2 + groups][block_rows]: positions, upper, lower */
    km_workspace **workspaces; /* [workspace_count] */
    int workspace_count;
} km_shard;

/* Labels every row. centers [count][columns] must stay alive and unchanged until the next call
 * has returned. Any centers are legal; bounds are kept while their number stays the same. */
void km_shard_assign(km_context *context, km_shard *shard, const double *centers, int64_t count);

/* As km_shard_assign, when the labels are already right and squares [rows] holds the distances. */
void km_shard_adopt(km_context *context, km_shard *shard, const double *centers, int64_t count,
                    const double *squares);

void km_shard_free(km_shard *shard);

#endif
