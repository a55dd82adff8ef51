/* Compiles every kernel for one instruction set, and fills its table. Each .c file in isa/ includes
 * this last, after it has defined the vector operations and these macros:
 *
 *   TABLE, TABLE_NAME        The table's variable, and its name for users.
 *   LANES                    The floats in a vector.
 *   TILE_ROWS, TILE_VECTORS  The microkernel's tile, in rows and in vectors of centers.
 *   INT8_LIMIT, INT8_COLUMNS As km_kernels.int8_limit and int8_columns.
 *
 * Each header below includes the others that it builds on, so their order does not matter. */
#include "kernels/exact/blank_distances.h"
#include "kernels/exact/distance_block.h"
#include "kernels/exact/dense_algebra.h"
#include "kernels/exact/exact_sums.h"
#include "kernels/exact/flow_arcs.h"
#include "kernels/exact/mixture_distances.h"
#include "kernels/exact/mixture_moments.h"
#include "kernels/exact/nearest_point.h"
#include "kernels/exact/neighbors.h"
#include "kernels/exact/pairwise.h"
#include "kernels/exact/reference.h"
#include "kernels/filter/box_filter.h"
#include "kernels/filter/drift.h"
#include "kernels/filter/filter.h"
#include "kernels/filter/float_distances.h"
#include "kernels/filter/group_bounds.h"
#include "kernels/filter/hyperplane.h"
#include "kernels/filter/intervals.h"
#include "kernels/filter/kmeanspp_gains.h"
#include "kernels/filter/microkernel.h"
#include "kernels/filter/nearest_candidates.h"
#include "kernels/filter/neighbor_candidates.h"
#include "kernels/filter/own_group.h"
#include "kernels/filter/pack.h"
#include "kernels/filter/priced_argmin.h"
#include "kernels/training/quantized.h"

const km_kernels TABLE = {
    .name = TABLE_NAME,
    .lanes = LANES,
    .int8_limit = INT8_LIMIT,
    .int8_columns = INT8_COLUMNS,
    .widen = widen_values,
    .distances = distances,
    .scale_values = scale_values,
    .extent = extent,
    .distance_block = distance_block,
    .sq_norm = sq_norm,
    .metric_strip = metric_strip,
    .add_strip = add_strip,
    .add_by_cluster = add_by_cluster,
    .add_swap_gains = add_swap_gains,
    .nearest_point = nearest_point,
    .add_present_squares = add_present_squares,
    .move_rows = move_rows,
    .differences = differences,
    .divide = divide,
    .encode = encode,
    .add_decoded = add_decoded,
    .quantized_sq_dists = quantized_sq_dists,
    .sum_savings = sum_savings,
    .least_costs = least_costs,
    .least_columns = least_columns,
    .pack = pack_rows,
#if INT8_LIMIT
    .quantize = quantize,
#endif
    .approx_dists = store_approx_dists,
    .add_step = add_step,
    .apply_drift = apply_drift,
    .reset_bounds = reset_bounds,
    .filter = filter,
    .narrow_candidates = narrow_candidates,
    .list_candidates = list_candidates,
    .shortlist = shortlist,
    .guess_groups = guess_groups,
    .filter_own_groups = filter_own_groups,
    .float_distances = float_distances,
    .intervals = intervals,
    .nearest_candidates = nearest_candidates,
    .short_arcs = short_arcs,
    .moves_under_floors = moves_under_floors,
    .priced_candidates = priced_candidates,
    .extra_costs = extra_costs,
    .keep_least = keep_least,
    .within_reach = within_reach,
    .bound_gains = bound_gains,
    .plane_distances = plane_distances,
    .list_expired = list_expired,
    .filter_box = filter_box,
    .leaf = leaf,
    .lanes_near_box = lanes_near_box,
    .lanes_covering_box = lanes_covering_box,
    .short_distances = short_distances,
    .mark_within = mark_within,
    .keep_nearest = keep_nearest,
    .neighbor_candidates = neighbor_candidates,
    .strip_sq_dists = strip_sq_dists,
    .strip_whiten = strip_whiten,
    .strip_posteriors = strip_posteriors,
    .strip_memberships = strip_memberships,
    .strip_dot = strip_dot,
    .strip_apply_weights = strip_apply_weights,
    .strip_moments = strip_moments,
    .row_moments = row_moments,
    .strip_scatter = strip_scatter,
    .add_multiples = add_multiples,
    .multiply_panel = multiply_panel,
    .exponentials = exponentials,
    .logarithms = logarithms,
};
