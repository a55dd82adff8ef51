#include "assign/strategy.h"

#include <string.h>

extern const km_strategy km_reference_strategy, km_plain_strategy, km_bounds_strategy,
    km_tree_strategy, km_boxes_strategy;

/* A strategy that gives up, or proves slow, hands over to the best one before it. The first applies
 * to every job. */
const km_strategy *const km_strategies[] = {&km_reference_strategy, &km_plain_strategy,
                                            &km_bounds_strategy,    &km_tree_strategy,
                                            &km_boxes_strategy,     NULL};

km_allowed km_allow(km_algorithm algorithm) {
    return (km_allowed){.algorithm = algorithm, .filter = 1, .quantized = 1};
}

km_allowed km_force(const km_strategy *strategy, int quantized) {
    KM_ASSERT(!quantized || strategy->quantized_name);
    return (km_allowed){KM_LLOYD, strategy != &km_reference_strategy, quantized, strategy};
}

static int is_allowed(km_allowed allowed, const km_strategy *strategy) {
    return strategy == allowed.forced || strategy->algorithm <= allowed.algorithm;
}

int km_allows(km_allowed allowed, const char *name) {
    const km_strategy *const *row = km_strategies;
    while (*row && strcmp((*row)->name, name)) row++;
    KM_ASSERT(*row);
    return is_allowed(allowed, *row);
}

const km_strategy *km_choose_strategy(const km_plan *plan, const km_strategy *end) {
    const km_strategy *best = NULL;
    for (const km_strategy *const *row = km_strategies; *row != end; row++) {
        const km_strategy *strategy = *row;
        if (!is_allowed(plan->allowed, strategy) || !strategy->applies(plan)) continue;
        if (strategy == plan->allowed.forced) return strategy;
        if (!best || strategy->cost(plan, NULL) < best->cost(plan, NULL)) best = strategy;
    }
    return best;
}
