/* A concept of COBWEB (Fisher 1987): the statistics of a set of rows, and their score.
 *
 * The score is the number of the rows' cells that one would guess right by drawing each from its
 * column's distribution in the concept. Blank cells count for nothing. A number scores as in
 * CLASSIT (Gennari, Langley and Fisher 1989), in inverse proportion to its standard deviation, and
 * like a category at most 1. The category utility of a partition is the sum of its parts' scores,
 * less the score of the whole, over the number of rows and the number of parts.
 *
 * A concept is one line of doubles:
 *   its rows;
 *   for each column of numbers: its filled cells, their mean, and their squared deviations;
 *   for each column of categories: its filled cells, and the sum of the squares of its counts;
 *   the count of every category.
 * kmcore/conceptual/_concept_tree.py reads the same layout. */
#ifndef KM_CONCEPT_H
#define KM_CONCEPT_H

#include <math.h>

#include "core/context.h"

/* Scores that differ by less than this are tied, so that rounding decides nothing. */
#define KM_SCORE_TIE 1e-9

typedef struct {
    int64_t numeric, categorical; /* columns */
    int64_t width;                /* of a concept */
    const int64_t *starts;        /* [categorical + 1]: where each column's counts begin */
    const double *precisions;     /* [numeric]: one over the square of each column's acuity */
} km_concept_layout;

typedef struct {
    int64_t count;
    const double *numbers; /* [count][numeric], NaN for a blank */
    const int32_t *codes;  /* [count][categorical], negative for a blank */
} km_mixed_rows;

KM_INLINE km_mixed_rows km_mixed_row(const km_concept_layout *layout, const km_mixed_rows *rows,
                                     int64_t row) {
    return (km_mixed_rows){1, rows->numbers + row * layout->numeric,
                           rows->codes + row * layout->categorical};
}

int64_t km_filled_cells(const km_concept_layout *layout, km_mixed_rows row);

double km_concept_score(const km_concept_layout *layout, const double *stats);

/* How much the score would rise with one more row. */
double km_concept_gain(const km_concept_layout *layout, const double *stats, km_mixed_rows row);

void km_concept_add(const km_concept_layout *layout, double *stats, km_mixed_rows row);

/* out: the concept of the rows of both. It may be `one`. */
void km_concept_union(const km_concept_layout *layout, const double *one, const double *other,
                      double *out);

#endif
