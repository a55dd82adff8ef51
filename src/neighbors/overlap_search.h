/* The search from one sparse row, at a cost that follows the entries in its columns.
 *
 * Those entries, read from the index by column, estimate the distance to each row that shares a
 * column with the query. Any other row's distance is the sum of the two rows' totals, so those rows
 * are taken in the order of their totals, until one is too far. search.c uses tiles instead where
 * verifying the candidates one by one would cost more. */
#ifndef KM_OVERLAP_SEARCH_H
#define KM_OVERLAP_SEARCH_H

#include "core/select.h"
#include "matrix/pairwise.h"

/* Returns the rows by rising total, with those that have no direction last, at an infinite one. Or
 * returns NULL, if the space is not sparse and under a metric that this search serves. */
km_keyed *km_rows_by_total(km_context *context, const km_space *space);

/* One thread's state. All zeros can be freed. */
typedef struct {
    const km_space *space, *queries;
    const km_keyed *by_total;
    double *savings; /* [rows] what the shared columns take off the sum of the totals */
    uint8_t *is_met; /* [rows] */
    int32_t *met;    /* [rows + 1] */
} km_overlaps;

km_overlaps km_overlaps_new(km_context *context, const km_space *space, const km_space *queries,
                            const km_keyed *by_total);
void km_overlaps_free(km_overlaps *overlaps);

/* Offers each row below `end` that may be within *radius, once. `offer` may lower that radius.
 * Returns 0 and offers nothing, if tiles would be faster. */
int km_overlap_search(km_overlaps *overlaps, int32_t query, int32_t end, const double *radius,
                      void (*offer)(void *job, int32_t row), void *job);

#endif
