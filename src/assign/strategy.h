/* The interface of a strategy, which is one way to find the nearest center of every row.
 *
 * All strategies give the labels of the reference formula, with ties going to the lowest label, so
 * the choice among them is about speed alone. The assigner (assigner.h) makes that choice and calls
 * the functions below. To add a strategy, write one file in strategies/ and list it in the table in
 * strategy.c. The values of KMCORE_ENGINE and the checks in tools/engine_check/ follow the table.
 */
#ifndef KM_STRATEGY_H
#define KM_STRATEGY_H

#include "assign/plan.h"
#include "matrix/distances.h"

/* How many distances from a row to a center were computed in each kind of arithmetic. */
typedef struct {
    int64_t quantized, floats, reference;
} km_work;

/* Adds `part` to `total`, and clears it. */
KM_INLINE void km_collect_work(km_work *total, km_work *part) {
    total->quantized += part->quantized;
    total->floats += part->floats;
    total->reference += part->reference;
    *part = (km_work){0};
}

/* What is kept about some consecutive rows from one pass to the next. Rows that are all in memory
 * are one chunk. The arrays are borrowed. */
typedef struct {
    int64_t count;   /* of rows */
    int32_t *labels; /* [count] */
    void *memory;    /* [memory_size] words for the strategy, or NULL to keep nothing */
    int is_known;    /* whether labels and memory are those for the centers before the last move */
    int is_lasting;  /* whether the same km_data will come again, so that a cache repays */
} km_chunk;

/* What a strategy is given in each call. */
typedef struct {
    km_context *context;
    const km_plan *plan;
    km_data *data;     /* the assigner's own rows in `prepare`, and otherwise the chunk's */
    km_points *points; /* the centers */
    km_work *work;     /* to add to */
} km_pass;

struct km_strategy {
    const char *name;           /* in KMCORE_ENGINE */
    const char *quantized_name; /* the same with a quantized filter, or NULL if it has none */
    km_algorithm algorithm;     /* the most restrictive `algorithm` that allows it */

    /* Whether it can do this job at all. */
    int (*applies)(const km_plan *plan);

    /* Estimated cycles for a typical pass, or INFINITY to be used only when forced. `last` is the
     * work of its last pass, or NULL before the first. */
    double (*cost)(const km_plan *plan, const km_work *last);

    /* Takes the next centers. The first call finds `*state` NULL and creates it; in later calls,
     * `previous` holds the centers before. Returns 0 to give up the job, which a strategy that
     * applies to chunks must not do. A strategy without state has no `prepare` and no `free`. */
    int (*prepare)(const km_pass *pass, void **state, const double *previous);

    /* Updates the chunk's labels and memory. */
    void (*assign)(const km_pass *pass, void *state, const km_chunk *chunk);

    /* Frees a state, even one that a failure left half made. */
    void (*free)(void *state);

    /* The rest may be NULL. This is the size of the memory of so many rows, in 4-byte words. */
    int64_t (*memory_size)(const km_plan *plan, int64_t rows);

    /* Whether the memory of a known chunk proves that `assign` will not read its rows. */
    int (*skips_rows)(const km_pass *pass, void *state, const km_chunk *chunk);

    /* Instead of the first `prepare` and `assign`, fills the memory from labels that are right and
     * their sq_dists [rows]. Returns 0, having done nothing, if that does not repay. */
    int (*adopt)(const km_pass *pass, void **state, const km_chunk *chunk, const double *sq_dists);
};

/* The table, which ends in NULL. */
extern const km_strategy *const km_strategies[];

/* Lets the costs choose among the strategies of an algorithm. */
km_allowed km_allow(km_algorithm algorithm);

/* Uses one strategy wherever it applies, and those of KM_LLOYD elsewhere. */
km_allowed km_force(const km_strategy *strategy, int quantized);

/* Whether the caller allows the strategy of this name. */
int km_allows(km_allowed allowed, const char *name);

/* The best strategy for a plan among those that the table lists before `end`, or among all if that
 * is NULL. Returns NULL only if `end` is the first. */
const km_strategy *km_choose_strategy(const km_plan *plan, const km_strategy *end);

#endif
