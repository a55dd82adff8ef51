/* The plan of a job: whether a filter repays its set-up, whether it should use quantized vectors,
 * and how many rows go in a block.
 *
 * Every plan gives the same results, so this is about speed alone. The assigner chooses its
 * strategy from the plan (strategy.h). k-means++, top_k.c and distance_intervals.c run filters of
 * their own by it. */
#ifndef KM_PLAN_H
#define KM_PLAN_H

#include "assign/costs.h"
#include "matrix/packed_cache.h"

typedef struct km_strategy km_strategy;

/* The estimators' `algorithm`. Each one admits the strategies of those before it. */
typedef enum { KM_LLOYD, KM_ELKAN, KM_AUTO } km_algorithm;

/* What the caller allows. strategy.h has the constructors. */
typedef struct {
    km_algorithm algorithm;
    int filter, quantized;     /* whether to consider a filter, and a quantized one */
    const km_strategy *forced; /* NULL, or for tests: it and the two above apply at any cost */
} km_allowed;

KM_INLINE km_allowed km_without_quantized(km_allowed allowed) {
    allowed.quantized = 0;
    return allowed;
}

/* The limits on rows that come in chunks. Both are zero for rows that are all in memory. */
typedef struct {
    int64_t rows;   /* the most rows of a chunk */
    int64_t groups; /* the most lower bounds that a row has room for */
} km_chunk_limits;

typedef struct {
    /* The job. Only the shape and the type of the rows count. */
    const km_kernels *kernels;
    int threads;
    km_rows rows;
    int64_t centers, passes;
    km_allowed allowed;
    km_chunk_limits chunks;

    /* The choices. */
    km_costs costs;
    int filter, quantized;
    int32_t block_rows; /* a multiple of KM_PANEL, at most KM_BLOCK */
} km_plan;

/* `passes` is how often the rows will likely be assigned, to about `centers` centers. */
km_plan km_choose_plan(const km_context *context, const km_rows *rows, int64_t centers,
                       km_allowed allowed, int64_t passes);

/* The same for rows that come in chunks, of which `sample` gives the type and the columns. */
km_plan km_plan_chunks(const km_context *context, const km_rows *sample, int64_t centers,
                       km_allowed allowed, int64_t passes, km_chunk_limits chunks);

/* Chooses `quantized` and `block_rows` again, for a strategy that prunes all the passes down to
 * the work of `full_passes`. */
void km_tune_plan(km_plan *plan, int64_t full_passes);

/* Estimated cycles to filter one row against all centers in float32. */
KM_INLINE double km_filter_cycles(const km_plan *plan) {
    return plan->costs.read + (double)km_divide_up(plan->centers, KM_PANEL) * plan->costs.floats;
}

#endif
