/* The kernel table: the engine's inner loops, as function pointers. There is one table for each
 * instruction set, and every pass calls its kernels through the one in its km_context.
 *
 * Each kernel is written once, in a header under exact/ or filter/, over a small set of vector
 * operations. A file in isa/ defines those operations and includes table.h, which compiles every
 * kernel with them. dispatch.c finds the tables that the CPU can run. types.h has the buffers, and
 * defines the terms that the kernels use.
 *
 * Kernels only compute: they start no threads, allocate nothing and own no buffer. The exact
 * kernels give the same bits in every table. The filter kernels compute approximate distances and
 * need not, because each result is used only within its proved error bound (filter/error_bounds.h).
 * What a filter cannot decide, the reference formula verifies (exact/reference.h). */
#ifndef KM_KERNELS_H
#define KM_KERNELS_H

#include "kernels/exact/fixed_point.h"
#include "kernels/types.h"

/* Lists name rows by their offset from `first`. Each kernel is documented with its body. */
typedef struct {
    const char *name;
    int lanes;        /* floats in a vector */
    int int8_limit;   /* on the mean of a center's int8 pair; 0 if the filters do not quantize */
    int int8_columns; /* the fewest columns for which they quantize to int8, and not to int16 */

    /* kernels/isa/vector.h */
    km_widener *widen;
    /* kernels/exact/reference.h */
    void (*distances)(const km_rows *rows, int64_t first, const int32_t *list, int32_t count,
                      const km_rows *centers, const int32_t *labels, double *out);
    void (*scale_values)(km_element type, const char *values, int64_t count, double factor,
                         char *out);
    void (*extent)(const void *values, int64_t count, km_element type, double *largest,
                   double *smallest);
    /* kernels/exact/distance_block.h */
    void (*distance_block)(km_metric metric, const km_rows *rows, int64_t first, int32_t count,
                           const double *panels, const km_sq_norm *norms, int64_t points,
                           double *scratch, const km_output *out);
    void (*sq_norm)(const double *values, int64_t columns, km_sq_norm *out);
    /* kernels/exact/pairwise.h */
    void (*metric_strip)(km_metric metric, double parameter, const km_rows *rows, int64_t first,
                         int32_t count, const double *panel, double *scratch, double *strip);
    void (*add_strip)(int takes_roots, const double *strip, int64_t step, int32_t count,
                      double *sums, double *totals);
    void (*add_by_cluster)(const double *strip, int64_t step, int32_t count, const double *weights,
                           const int32_t *clusters, int64_t partitions, double *sums);
    void (*add_swap_gains)(const double *strip, const km_client *clients, int32_t count,
                           double *gains, double *losses);
    /* kernels/exact/nearest_point.h */
    int32_t (*nearest_point)(const double *panels, int32_t count, int64_t columns,
                             const double *query, const double *weights, double weight,
                             double *cost);
    /* kernels/exact/blank_distances.h */
    void (*add_present_squares)(const double *cells, int64_t rows, int64_t columns,
                                const double *center, const double *factors, double *sums);
    /* kernels/exact/exact_sums.h */
    void (*move_rows)(const km_rows *rows, const double *weights, const km_fixed_point *format,
                      const km_move *moves, int32_t count);
    int32_t (*differences)(const int32_t *before, const int32_t *after, int32_t count,
                           int32_t *list);
    void (*divide)(const int64_t *sums, const km_fixed_point *format, int64_t columns,
                   const double weight[2], double *out);
    /* kernels/training/quantized.h */
    void (*encode)(km_form form, const float *values, int64_t columns, int limit, float factor,
                   const km_pack *out, int64_t slot);
    void (*add_decoded)(km_form form, const km_pack *pack, int64_t slot, float factor, float *sums);
    void (*quantized_sq_dists)(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                               const km_panels *panels, float *out);
    void (*sum_savings)(const float *sq_dists, const float *closest, const float *weights,
                        int32_t count, float *out);
    void (*least_costs)(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                        const km_panels *panels, const km_cost_span *span, int32_t *out);
    void (*least_columns)(const float *sq_dists, int32_t count, int64_t width, int wanted,
                          int32_t *out);
    /* kernels/filter/pack.h */
    void (*pack)(const km_rows *rows, const km_scaling *scaling, int64_t first, const int32_t *list,
                 int32_t count, float max_norm, const km_pack *out);
    void (*quantize)(km_form form, const km_pack *floats, int32_t count, int64_t columns, int limit,
                     const km_rows *later, const km_pack *out);
    /* kernels/filter/microkernel.h */
    void (*approx_dists)(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                         const km_panels *panels, int64_t position, int64_t width, float *out);
    /* kernels/filter/drift.h */
    void (*add_step)(const double *from, const double *to, int64_t columns, double scale,
                     float length, int epoch, const km_pack *steps, float *net);
    /* kernels/filter/group_bounds.h */
    void (*reset_bounds)(km_block *block, int64_t groups);
    void (*apply_drift)(km_block *block, const km_panels *panels, const km_drifts *drifts);
    /* kernels/filter/filter.h */
    int64_t (*filter)(km_form form, km_block *block, const km_pack *pack, const km_panels *panels);
    void (*narrow_candidates)(km_block *block, int64_t groups);
    int32_t (*list_candidates)(const km_block *block, int64_t groups, int64_t group, int32_t *rows);
    void (*shortlist)(km_form form, const km_block *block, const km_pack *pack,
                      const km_panels *panels, int64_t group, const int32_t *rows, int32_t count,
                      float *approx_dists, km_pairs *pairs);
    /* kernels/filter/own_group.h */
    void (*guess_groups)(km_form form, km_block *block, const km_pack *pack, const km_panels *means,
                         int64_t width);
    int32_t (*filter_own_groups)(km_form form, km_block *block, const km_pack *pack,
                                 const km_panels *panels, const km_drifts *drifts,
                                 const float *gaps);
    /* kernels/filter/float_distances.h */
    void (*float_distances)(const km_rows *rows, int64_t first, const int32_t *list, int32_t count,
                            const float *centers, const int32_t *labels, double *out);
    /* kernels/filter/intervals.h */
    void (*intervals)(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                      const km_panels *panels, float *low, float *high);
    /* kernels/filter/nearest_candidates.h */
    void (*nearest_candidates)(km_form form, const km_pack *pack, int32_t slot,
                               const km_panels *panels, const float *errors, int32_t position,
                               int32_t width, const float *approx_dists, int32_t wanted,
                               km_nearest_list *list);
    /* kernels/exact/flow_arcs.h */
    int32_t (*short_arcs)(const double *keys, const double *potentials, int32_t count, double own,
                          double start, const double *limits, int32_t *out);
    int32_t (*moves_under_floors)(const float *low, const double *floors, int32_t count,
                                  double unit, double own, double rate, int32_t *out);
    /* kernels/filter/priced_argmin.h */
    void (*priced_candidates)(const float *approx_dists, const km_row_terms *terms,
                              const int32_t *guesses, int32_t count,
                              const km_potentials *potentials, int32_t *ends, int32_t *out);
    void (*extra_costs)(float *row, km_row_terms terms, const km_potentials *potentials,
                        int32_t label);
    void (*keep_least)(float *least, const float *values, int32_t count);
    /* kernels/filter/kmeanspp_gains.h */
    int32_t (*within_reach)(const float *closest, const int32_t *labels, const float *reach,
                            int32_t count, int32_t *list);
    void (*bound_gains)(km_form form, const km_pack *pack, const int32_t *list, int32_t count,
                        const km_panels *panels, const float *closest, const double *weights,
                        km_gains *gains);
    /* kernels/filter/hyperplane.h */
    void (*plane_distances)(const km_rows *rows, const int32_t *list, int32_t count,
                            const km_plane *plane, float *out);
    int32_t (*list_expired)(const float *margins, int32_t count, float limit, int32_t *list);
    /* kernels/filter/box_filter.h */
    void (*filter_box)(const km_box *box, int64_t columns, const km_candidates *in,
                       km_candidates *out);
    uint64_t (*leaf)(const float *rows, const km_box *box, int64_t columns,
                     const km_candidates *candidates, int32_t *labels);
    /* kernels/exact/neighbors.h */
    uint64_t (*lanes_near_box)(const km_lanes *batch, uint64_t lanes, const double *box);
    uint64_t (*lanes_covering_box)(const km_lanes *batch, uint64_t lanes, const double *box);
    uint64_t (*short_distances)(const km_lanes *batch, uint64_t lanes, const double *rows,
                                int count, km_run_distances *out);
    void (*mark_within)(const double *distances, int count, const double *radii, uint32_t *hits);
    void (*keep_nearest)(const double *distances, int count, int32_t first, int wanted,
                         double *lists, double *radii);
    /* kernels/filter/neighbor_candidates.h */
    uint64_t (*neighbor_candidates)(km_form form, const km_lanes *batch, uint64_t lanes,
                                    double scale, const km_panels *queries, const float *errors,
                                    const km_pack *rows, int count, uint32_t *hits);
    /* kernels/exact/mixture_distances.h */
    void (*strip_sq_dists)(const double *strip, int64_t columns, const double *center,
                           const double *scales, double *out);
    void (*strip_whiten)(const double *strip, int64_t columns, const double *center,
                         const double *panels, double *centered_strip, double *whitened,
                         double *out);
    void (*strip_posteriors)(double *cells, int64_t count, const double *offsets,
                             const int32_t *known, double *scores, int32_t *labels);
    void (*strip_memberships)(const double *sq_dists, int64_t count, double m, double *memberships,
                              double *coefficients, double *least, double *sums);
    /* kernels/exact/mixture_moments.h */
    double (*strip_dot)(const double *a, const double *b);
    double (*strip_apply_weights)(double *memberships, const double *weights, double negligible);
    void (*strip_moments)(const double *strip, int64_t columns, const double *coefficients,
                          const double *pivot, double *sums, double *squares);
    void (*row_moments)(const km_rows *rows, int64_t first, const double *coefficients,
                        const double *pivot, double *sums, double *squares);
    void (*strip_scatter)(const km_rows *rows, int64_t first, const double *coefficients,
                          const double *pivot, double *scratch, double *sums, double *scatter);
    void (*add_multiples)(const double *vectors, int64_t stride, const double *factors,
                          int64_t count, int64_t length, double *out);
    /* kernels/exact/dense_algebra.h */
    void (*multiply_panel)(const double *left, const double *right, int64_t height, int64_t depth,
                           int64_t length, int64_t width, double *out);
    void (*exponentials)(const double *values, int64_t count, double *out);
    void (*logarithms)(const double *values, int64_t count, double *out);
} km_kernels;

/* The tables that this CPU can run, slowest first; NULL past the last. */
const km_kernels *km_kernels_at(int index);

#endif
