/* Every kernel body, compiled over the vector operations of the file that includes this one. */
#include "kernels/isa/vector.h"

#include "kernels/exact/reference.h"
#include "kernels/exact/pairwise.h"
#include "kernels/exact/exact_sums.h"

#include "kernels/filter/error_bounds.h"
#include "kernels/filter/pack.h"
#include "kernels/filter/microkernel.h"
#include "kernels/filter/argmin2.h"
#include "kernels/filter/drift.h"
#include "kernels/filter/group_bounds.h"
#include "kernels/filter/filter.h"
#include "kernels/filter/intervals.h"
#include "kernels/filter/priced_argmin.h"
#include "kernels/filter/kmeanspp_gains.h"
#include "kernels/filter/hyperplane.h"
#include "kernels/filter/box_filter.h"

#include "kernels/exact/mixture_strips.h"
#include "kernels/exact/mixture_distances.h"
#include "kernels/exact/mixture_moments.h"

const km_kernels TABLE = {
    .name = TABLE_NAME,
    .lanes = LANES,
    .int8_limit = INT8_LIMIT,
    .distances = distances,
    .extent = extent,
    .distance_strip = distance_strip,
    .add_strip = add_strip,
    .add_swap_gains = add_swap_gains,
    .move_rows = move_rows,
    .differences = differences,
    .divide = divide,
    .pack = pack_rows,
#if INT8_LIMIT
    .quantize = quantize,
#endif
    .approx_dists = store_approx_dists,
    .add_step = add_step,
    .apply_drift = apply_drift,
    .reset_bounds = reset_bounds,
    .filter = filter,
    .list_candidates = list_candidates,
    .shortlist = shortlist,
    .intervals = intervals,
    .priced_argmin = priced_argmin,
    .priced_candidates = priced_candidates,
    .keep_least = keep_least,
    .within_reach = within_reach,
    .bound_gains = bound_gains,
    .plane_distances = plane_distances,
    .list_expired = list_expired,
    .filter_box = filter_box,
    .leaf = leaf,
    .strip_sq_dists = strip_sq_dists,
    .strip_whiten = strip_whiten,
    .strip_posteriors = strip_posteriors,
    .strip_memberships = strip_memberships,
    .strip_dot = strip_dot,
    .strip_apply_weights = strip_apply_weights,
    .strip_moments = strip_moments,
    .strip_scatter = strip_scatter,
    .add_multiples = add_multiples,
};
