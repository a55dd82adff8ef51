/* Which engines serve a job. Every engine gives the same labels, so this is about speed alone. */
#ifndef KM_PLAN_H
#define KM_PLAN_H

#include "matrix/packed_cache.h"

/* The strategies that a pass may use. KM_FORCED means that it must, wherever they apply. */
enum { KM_FILTER = 1, KM_BOUNDS = 2, KM_QUANTIZED = 4, KM_BOXES = 8, KM_FORCED = 16 };

typedef struct {
    int strategies;
    int64_t width;      /* centers in a group */
    int orders_centers; /* as in center_groups.h */
    int keeps_steps;    /* as in center_drift.h */
    int32_t block_rows; /* a multiple of KM_PANEL */
} km_plan;

/* Estimated cycles per row. */
typedef struct {
    double read;              /* to pack it as floats */
    double quantize;          /* to turn those into codes */
    double reference;         /* for one center, by the reference formula */
    double verify;            /* the same for a scattered row that a filter left in doubt */
    double floats, quantized; /* for one panel of centers */
} km_costs;

/* What a pass did, in rows times centers. */
typedef struct {
    int64_t quantized, floats, reference;
} km_work;

km_costs km_estimate(const km_kernels *kernels, const km_rows *rows);

/* `passes` is how often the rows will likely be assigned, to about `centers` centers. */
km_plan km_choose_plan(const km_context *context, const km_rows *rows, int64_t centers, int allowed,
                       int64_t passes);

/* The same for rows that come in chunks of up to `chunk_rows`, each with room for `most_groups`
 * lower bounds. Only the type and the length of `rows` count. */
km_plan km_plan_chunks(const km_context *context, const km_rows *rows, int64_t centers, int allowed,
                       int64_t passes, int64_t chunk_rows, int64_t most_groups);

/* Whether boxes, which did this work in a pass, are still the plan's best engine. */
int km_boxes_repay(const km_kernels *kernels, const km_rows *rows, int64_t centers, km_plan plan,
                   km_work work);

#endif
