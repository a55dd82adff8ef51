/* Filter-and-verify: the exact nearest centers at nearly the cost of approximate distances.
 *
 * The filter computes approximate distances from a block of rows to groups of centers, in float32
 * or by scalar quantization to int8 or int16, with a proved bound on their error. That decides most
 * rows. For the others it leaves a few candidates, which are verified (verification.h). The
 * "plain" and "bounds" strategies both label rows this way, and the second also keeps the bounds
 * that it yields. */
#ifndef KM_FILTER_VERIFY_H
#define KM_FILTER_VERIFY_H

#include "matrix/packed_centers.h"
#include "assign/strategy.h"

/* A center's place in its group takes the low bits of an approximate distance, so a wider group
 * would blur them. */
enum { KM_MAX_WIDTH = 1024 };

/* The rows that have met the gaps, and the (row, group) pairs that those ruled out. */
typedef struct {
    int64_t rows, pruned;
} km_gap_counts;

/* One thread's buffers. */
typedef struct {
    km_block block;
    km_pack floats, quantized;
    float *bounds;        /* one block's, for a chunk that keeps none */
    float *approx_dists;  /* [KM_PANEL][width] */
    km_pairs pairs;       /* the candidates to verify */
    double credit;        /* the cycles that quantization has saved lately */
    int64_t pairs_lately; /* the (row, group) pairs of the last block */
    km_gap_counts gap_counts;
    km_work work;
} km_workspace;

typedef struct {
    km_plan plan;
    km_centers centers;
    float *gaps;               /* [positions][km_gaps_stride], or NULL; see center_gaps.h */
    km_centers means;          /* with gaps: of the groups */
    km_workspace **workspaces; /* [plan.threads], each made on first use */
} km_block_filter;

/* A filter for groups of `width` centers, which are yet to be set; NULL on failure. */
km_block_filter *km_block_filter_new(const km_pass *pass, const km_plan *plan, int64_t width);
void km_block_filter_free(km_block_filter *filter);

/* A thread's workspace, or NULL on failure. */
km_workspace *km_workspace_for(km_context *context, const km_block_filter *filter, int thread);

/* The workspace's room for a block of quantized rows, or NULL on failure. */
const km_pack *km_quantized_scratch(km_context *context, const km_block_filter *filter,
                                    km_workspace *workspace);

/* The cycles that it costs a row to meet its own group apart from the others. */
double km_own_group_cycles(const km_block_filter *filter);

/* The words that the bounds of whole blocks of rows take. Each block holds its rows' positions,
 * then their upper bounds, and then their lower bounds. */
KM_INLINE int64_t km_bounds_size(int64_t rows, int64_t groups) { return rows * (2 + groups); }

/* Points the workspace's block at block `index` of so many rows. Its bounds lie in `bounds`, or in
 * the workspace if that is NULL. Without drifts, the epoch is the first. */
km_block *km_open_block(const km_block_filter *filter, km_workspace *workspace, float *bounds,
                        int64_t rows, int64_t index, const km_drifts *drifts);

/* Labels a chunk. If it has memory, that holds its bounds, and `drifts` is not NULL. */
void km_filter_verify(const km_pass *pass, km_block_filter *filter, const km_chunk *chunk,
                      const km_drifts *drifts);

#endif
