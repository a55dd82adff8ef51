/* The gaps between centers: for each center and each group, a lower bound on the distance from that
 * center to the others of the group. They prune without an earlier pass, as in Elkan (2003);
 * kernels/filter/own_group.h has the argument.
 *
 * That pays where the rows lie near a space of few dimensions, as images do, and not on embeddings
 * of text, where all centers are about as far from each other as from a row. The "plain" and
 * "bounds" strategies ask a sample, and give the gaps up once they save less than they cost. */
#ifndef KM_CENTER_GAPS_H
#define KM_CENTER_GAPS_H

#include "assign/filter_verify.h"

/* Whether gaps are likely to repay, with groups of `width` near centers. */
int km_gaps_repay(const km_pass *pass, int64_t width);

/* Makes a new filter prune by gaps. */
void km_gaps_start(const km_pass *pass, km_block_filter *filter);

/* Follows each km_centers_set of a filter, and renews its gaps or gives them up. The means of the
 * groups are needed, and renewed, only if the rows will have no bounds. */
void km_gaps_update(const km_pass *pass, km_block_filter *filter, int has_bounds);

/* The gaps between the filter's centers. out [positions][km_gaps_stride] */
void km_gaps_measure(const km_pass *pass, const km_block_filter *filter, float *out);

#endif
