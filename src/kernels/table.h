/* Every kernel body, compiled over the vector operations of the file that includes this one. */
#include "vector.h"

#include "reference.h"
#include "strips.h"
#include "sums.h"

#include "pack.h"
#include "keys.h"
#include "tile.h"
#include "least.h"
#include "steps.h"
#include "bounds.h"
#include "screen.h"
#include "brackets.h"
#include "rivals.h"
#include "gains.h"
#include "planes.h"
#include "boxes.h"

#include "soft_strips.h"
#include "soft_distances.h"
#include "soft_moments.h"

const km_kernels TABLE = {
    .name = TABLE_NAME,
    .lanes = LANES,
    .code_limit = CODE_LIMIT,
    .distances = distances,
    .distance_panel = distance_panel,
    .extent = extent,
    .distance_strip = distance_strip,
    .add_strip = add_strip,
    .tally_swaps = tally_swaps,
    .move_rows = move_rows,
    .differences = differences,
    .divide = divide,
    .pack = pack_rows,
#if CODE_LIMIT
    .encode = encode,
#endif
    .keys = store_keys,
    .add_step = add_step,
    .loosen = loosen,
    .open_all = open_all,
    .screen = screen,
    .doubters = doubters,
    .shortlist = shortlist,
    .brackets = brackets,
    .price_keys = price_keys,
    .rivals = rivals,
    .keep_least = keep_least,
    .within_reach = within_reach,
    .weigh = weigh,
    .heights = heights,
    .lapsed = lapsed,
    .filter = filter,
    .leaf = leaf,
    .strip_squares = strip_squares,
    .strip_whiten = strip_whiten,
    .strip_posteriors = strip_posteriors,
    .strip_memberships = strip_memberships,
    .strip_dot = strip_dot,
    .strip_pulls = strip_pulls,
    .strip_moments = strip_moments,
    .strip_scatter = strip_scatter,
    .add_multiples = add_multiples,
};
