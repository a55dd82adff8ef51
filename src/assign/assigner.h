/* The nearest center of every row, pass after pass, with whatever one pass can save the next. */
#ifndef KM_ASSIGNER_H
#define KM_ASSIGNER_H

#include "assign/boxes.h"
#include "assign/filter_verify.h"
#include "assign/center_drift.h"

/* Starts as zeros apart from the first four fields, and the next two if it labels pieces. */
typedef struct {
    km_data *data;   /* borrowed */
    int32_t *labels; /* [rows], borrowed; out */
    int allowed;     /* devices, as in plan.h */
    int64_t passes;  /* expected */

    int64_t piece_rows;  /* the most rows of a piece */
    int64_t most_groups; /* the lower bounds that a row of a piece has room for */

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

/* Rows that are not all in memory at once are labelled in pieces, which share one shard's centers.
 * The shard's own rows are then a sample, which only sets the frame. */
typedef struct {
    int64_t count;   /* of rows */
    int32_t *labels; /* [count]; out, and also in if it has bounds */
    float *bounds;   /* [km_piece_bounds], or NULL to keep none */
    int has_bounds;  /* whether labels and bounds are those for the centers before the last move */
} km_piece;

/* Takes the next centers, on the terms of km_shard_assign. Their number must stay the same. */
void km_shard_move(km_context *context, km_shard *shard, const double *centers, int64_t count);

/* How many floats the bounds of so many rows take; 0 if the plan keeps none. */
int64_t km_piece_bounds(const km_shard *shard, int64_t rows);

/* Whether the piece's bounds prove that the move changes none of its labels. */
int km_piece_is_settled(km_context *context, const km_shard *shard, const km_piece *piece);

/* Labels the rows in `data`, which is NULL only if the piece is settled. With `lasting` the data
 * will come again, and gets a cache. */
void km_piece_label(km_context *context, const km_shard *shard, const km_piece *piece,
                    km_data *data, int lasting);

#endif
