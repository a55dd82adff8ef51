#include "constrained/flow_problem.h"

#include <string.h>

static void release_part(km_flow_problem *problem, int32_t at) {
    problem->parts[at].next = problem->spare_part;
    problem->spare_part = at;
}

static void add_spare_parts(km_context *context, km_flow_problem *problem) {
    const int32_t before = problem->part_count, count = 2 * before + 64;
    km_flow_part *parts = km_allocate(context, count, sizeof *parts);
    if (!parts) return;
    if (before) memcpy(parts, problem->parts, (size_t)before * sizeof *parts);
    km_free(problem->parts);
    problem->parts = parts, problem->part_count = count, problem->spare_part = KM_NONE;
    for (int32_t at = before; at < count; at++) release_part(problem, at);
}

/* Returns the new first part of a list. */
static int32_t add_to_list(km_context *context, km_flow_problem *problem, int32_t first,
                           int32_t cluster, int64_t amount) {
    for (int32_t *link = &first; *link != KM_NONE; link = &problem->parts[*link].next) {
        const int32_t at = *link;
        if (problem->parts[at].cluster != cluster) continue;
        if ((problem->parts[at].amount += amount) == 0) {
            *link = problem->parts[at].next;
            release_part(problem, at);
        }
        return first;
    }
    if (!problem->parts || problem->spare_part == KM_NONE) add_spare_parts(context, problem);
    if (context->status) return first;
    const int32_t at = problem->spare_part;
    problem->spare_part = problem->parts[at].next;
    problem->parts[at] = (km_flow_part){amount, cluster, first};
    return at;
}

void km_flow_move(km_context *context, km_flow_problem *problem, int32_t supplier, int32_t from,
                  int32_t to, int64_t amount) {
    KM_ASSERT(from != to && 0 < amount && amount <= km_held(problem, supplier, from));
    int32_t *label = problem->labels + supplier;
    problem->loads[from] -= amount;
    problem->loads[to] += amount;
    if (amount == km_supply(problem, supplier)) { /* It was whole, and stays so. */
        *label = to;
        return;
    }
    int32_t first =
        *label < 0 ? -1 - *label
                   : add_to_list(context, problem, KM_NONE, from, km_supply(problem, supplier));
    first = add_to_list(context, problem, first, to, amount);
    first = add_to_list(context, problem, first, from, -amount);
    if (context->status) return;
    *label = problem->parts[first].next == KM_NONE ? to : -1 - first;
    if (*label >= 0) release_part(problem, first);
}

void km_flow_round(km_context *context, km_flow_problem *problem) {
    for (int32_t supplier = 0; problem->parts && !context->status && supplier < problem->count;
         supplier++) {
        if (problem->labels[supplier] >= 0) continue;
        km_flow_part best = {0, 0, 0};
        for (int32_t at = -1 - problem->labels[supplier]; at != KM_NONE;
             at = problem->parts[at].next) {
            problem->loads[problem->parts[at].cluster] -= problem->parts[at].amount;
            if (problem->parts[at].amount > best.amount) best = problem->parts[at];
        }
        problem->labels[supplier] = best.cluster;
        problem->loads[best.cluster] += km_supply(problem, supplier);
    }
    km_free(problem->parts);
    problem->parts = NULL, problem->part_count = 0;
}
