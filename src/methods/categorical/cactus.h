/* The regions of CACTUS (Ganti, Gehrke and Ramakrishnan 1999). A region allows a set of values
 * in each of its columns.
 *
 * The candidates are the maximal cliques of a graph of values, which the Bron-Kerbosch algorithm
 * lists. The rows inside a region are found by intersecting bitmaps of rows.
 * kmcore/categorical/_cactus uses both. */
#ifndef KM_CACTUS_H
#define KM_CACTUS_H

#include "methods/categorical/value_table.h"

/* Region r allows members[starts[r]] to members[starts[r + 1] - 1], which ascend. It leaves a
 * column free if it has none of its values. */
typedef struct {
    int64_t count, size; /* of regions, and of members */
    int64_t *starts;     /* [count + 1] */
    int32_t *members;
} km_regions;

/* Values are numbered column by column. */
typedef struct {
    int64_t values, words;    /* words = ceil(values / 64) */
    const uint64_t *links;    /* [values][words]: bit v of line u, if u != v may share a region */
    const int32_t *column_of; /* [values] */
} km_value_graph;

/* Finds the maximal cliques that touch at least `min_columns` columns, and returns 0 if there are
 * more than `most`, or if that takes more than `budget` operations on words. It sets the count and
 * the size of `found`, and fills its arrays unless they are NULL, so a first call can measure. */
int km_find_regions(km_context *context, const km_value_graph *graph, int64_t min_columns,
                    int64_t most, int64_t budget, km_regions *found);

/* column_of [values]; supports [regions], in and out: gains the weight of each region's rows. */
void km_region_supports(km_context *context, const km_value_rows *table, const int32_t *column_of,
                        const km_regions *regions, double *supports);

/* column_of [values]; labels [rows], in and out: the first region that holds the row, if any. */
void km_first_regions(km_context *context, const km_value_rows *table, const int32_t *column_of,
                      const km_regions *regions, int32_t *labels);

/* scores [values][count]: what a value adds to a row's score for each region. That is positive if
 * the region allows it, negative if the region excludes it, and else zero. labels [rows], out: the
 * region with the highest score, the first of equals. It is -1 unless that region allows two of
 * the row's values, and either the score is positive or it excludes fewer than twice as many. */
void km_nearest_regions(km_context *context, const km_value_rows *table, const double *scores,
                        int64_t count, int32_t *labels);

#endif
