/* The nearest center of every row, pass after pass, with whatever one pass can save the next. */
#ifndef KM_ASSIGNER_H
#define KM_ASSIGNER_H

#include "assign/boxes.h"
#include "assign/filter_verify.h"
#include "assign/center_drift.h"

/* Starts as zeros apart from the first four fields, and the next two if it labels chunks. */
typedef struct {
    km_data *data;   /* borrowed */
    int32_t *labels; /* [rows], borrowed; out */
    int allowed;     /* strategies, as in plan.h */
    int64_t passes;  /* expected */

    int64_t chunk_rows;  /* the most rows of a chunk */
    int64_t most_groups; /* the lower bounds that a row of a chunk has room for */

    km_work work; /* out: of the last pass */
    km_plan plan;
    km_points points;
    km_centers centers;
    km_center_drift drift;
    km_box_labels boxes;
    int has_bounds;
    float *bounds;             /* [blocks][2 + groups][block_rows]: positions, upper, lower */
    km_workspace **workspaces; /* [workspace_count] */
    int workspace_count;
} km_assigner;

/* Labels every row. centers [count][columns] must stay alive and unchanged until the next call
 * has returned. Any centers are legal; bounds are kept while their number stays the same. */
void km_assigner_assign(km_context *context, km_assigner *assigner, const double *centers,
                        int64_t count);

/* As km_assigner_assign, when the labels are already right and squares [rows] holds the distances.
 */
void km_assigner_adopt(km_context *context, km_assigner *assigner, const double *centers,
                       int64_t count, const double *squares);

void km_assigner_free(km_assigner *assigner);

/* Rows that are not all in memory at once are labelled in chunks, which share one assigner's
 * centers. The assigner's own rows are then a sample, which only sets the frame. */
typedef struct {
    int64_t count;   /* of rows */
    int32_t *labels; /* [count]; out, and also in if it has bounds */
    float *bounds;   /* [km_chunk_bounds], or NULL to keep none */
    int has_bounds;  /* whether labels and bounds are those for the centers before the last move */
} km_chunk;

/* Takes the next centers, on the terms of km_assigner_assign. Their number must stay the same. */
void km_assigner_move(km_context *context, km_assigner *assigner, const double *centers,
                      int64_t count);

/* How many floats the bounds of so many rows take; 0 if the plan keeps none. */
int64_t km_chunk_bounds(const km_assigner *assigner, int64_t rows);

/* Whether the chunk's bounds prove that the move changes none of its labels. */
int km_chunk_is_settled(km_context *context, const km_assigner *assigner, const km_chunk *chunk);

/* Labels the rows in `data`, which is NULL only if the chunk is settled. With `lasting` the data
 * will come again, and gets a cache. */
void km_chunk_label(km_context *context, const km_assigner *assigner, const km_chunk *chunk,
                    km_data *data, int lasting);

#endif
