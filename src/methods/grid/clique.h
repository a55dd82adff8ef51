/* The passes over rows of CLIQUE's bottom-up search (Agrawal, Gehrke, Gunopulos and Raghavan
 * 1998). kmcore/grid/_clique uses them.
 *
 * A unit is one interval in each column of a subspace. Extended by an interval of one more
 * column, it has the key unit * intervals + interval. Every array belongs to the caller. */
#ifndef KM_CLIQUE_H
#define KM_CLIQUE_H

#include "core/context.h"

/* The rows that lie in a subspace's dense units, ascending, and the unit of each. */
typedef struct {
    int64_t count;
    const int32_t *rows, *units;
} km_unit_members;

/* codes [columns, n_rows]: each row's interval. weights [n_rows], or NULL for ones.
 * Adds to out [n_chosen, n_keys] the weight of each key, for each of the chosen columns. One
 * thread sums a column, in the order of the rows. */
void km_weigh_units(km_context *context, const km_unit_members *members, const uint16_t *codes,
                    int64_t n_rows, int64_t intervals, const double *weights, const int64_t *chosen,
                    int64_t n_chosen, int64_t n_keys, double *out);

/* codes [n_rows]: one column. numbers [keys]: the dense unit of each key, or -1.
 * Writes the members that remain to rows and units [members->count], and returns their count. */
int64_t km_narrow_members(const km_unit_members *members, const uint16_t *codes, int64_t intervals,
                          const int32_t *numbers, int32_t *rows, int32_t *units);

#endif
