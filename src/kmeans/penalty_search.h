/* Optimal k-means for weighted points on a line, by a search over a penalty for each cluster
 * (Lagrangian relaxation: Aggarwal, Schieber and Tokuyama 1994; Gronlund et al. 2017).
 *
 * The sum of squared errors (SSE) of a run of sorted points is a Monge function of its two ends. So
 * the partition of least SSE plus penalties comes from one monotone dynamic program, whatever its
 * number of clusters, and every number of clusters is optimal under some penalty. one_column.c
 * runs this on the values of a column, and on coarser summaries of them. */
#ifndef KM_PENALTY_SEARCH_H
#define KM_PENALTY_SEARCH_H

#include "core/context.h"

/* Points in ascending order. Only the gaps between them are kept, so their distance from zero
 * costs no precision. Border b lies before point b, and border `count` ends the line. */
typedef struct {
    int32_t count;
    double *weights; /* [count], positive */
    double *gaps;    /* [count]: from the point before; the first is 0 */
} km_line;

/* Returns room for `count` points, with none in it yet. */
km_line km_line_new(km_context *context, int64_t count);
void km_line_free(km_line *line);

KM_INLINE void km_line_append(km_line *line, double gap, double weight) {
    KM_ASSERT(gap >= 0 && weight > 0);
    line->gaps[line->count] = gap;
    line->weights[line->count++] = weight;
}

/* Writes, for each border, the least SSE plus penalties of any partition that has that border.
 * out [count + 1]. It leaves the line reversed. */
void km_least_costs_through(km_context *context, km_line *line, double penalty, double *out);

/* Finds a partition into exactly `clusters` runs of least SSE, and returns that SSE.
 * borders [clusters + 1], out. `penalty` is a guess or 0, and becomes the last one tried. */
double km_search_penalty(km_context *context, const km_line *line, int32_t clusters,
                         double *penalty, int32_t *borders);

#endif
