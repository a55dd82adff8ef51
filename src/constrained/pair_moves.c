#include "constrained/pair_moves.h"

#include <math.h>

enum {
    /* A Kempe chain is given up if it is clearly losing at this length, or at twice the last. */
    FIRST_REVIEW = 4,
    BRIEF_LENGTH = 32,
    BRIEF_PLACES = 2048,
    BRIEF_STEPS = 2048,
    NODE_STEPS = 8
};

/* A chain must gain more than rounding could account for. */
#define CLEAR_GAIN (1 - 0x1p-40)
/* One that loses less than this is worth another try soon, since the centers drift. */
#define NEAR_MISS 1.01

km_pair_mover km_pair_mover_new(km_context *context, km_pair_problem problem,
                                km_cost_reader *reader, int is_brief) {
    km_pair_mover mover = {problem, reader, .is_brief = is_brief};
    const int64_t centers = problem.costs->centers;
    int64_t places = 1;
    while (places < (is_brief ? BRIEF_PLACES : problem.nodes)) places *= 2;
    mover.capacity = is_brief ? BRIEF_LENGTH : problem.nodes, mover.mask = (int32_t)(places - 1);
    mover.chain = km_allocate(context, mover.capacity, sizeof *mover.chain);
    mover.destinations = km_allocate(context, mover.capacity, sizeof *mover.destinations);
    mover.places = km_allocate_zeros(context, places, sizeof *mover.places);
    if (!is_brief) mover.explored = km_allocate_zeros(context, problem.nodes, sizeof(uint64_t));
    mover.penalties = km_allocate_zeros(context, centers, sizeof *mover.penalties);
    mover.candidates = km_allocate(context, centers, sizeof *mover.candidates);
    mover.targets = km_allocate(context, centers, sizeof *mover.targets);
    return mover;
}

void km_pair_mover_free(km_pair_mover *mover) {
    void *owned[] = {mover->chain,     mover->destinations, mover->places, mover->explored,
                     mover->penalties, mover->candidates,   mover->targets};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
}

/* A node's place among the moves on trial, or -1. */
KM_INLINE int32_t place_of(const km_pair_mover *mover, int32_t node) {
    const int32_t place = mover->places[node & mover->mask] - 1;
    return place >= 0 && mover->chain[place] == node ? place : -1;
}

KM_INLINE int32_t label_of(const km_pair_mover *mover, int32_t node) {
    const int32_t place = mover->length ? place_of(mover, node) : -1;
    return place < 0 ? mover->problem.labels[node] : mover->destinations[place];
}

/* Single moves */

/* Lists the clusters that the intervals cannot rule out, in order, and returns how many. */
static int32_t list_candidates(km_pair_mover *mover, int32_t node) {
    const km_node_costs *costs = mover->problem.costs;
    const km_cost_row row = km_cost_reader_row(mover->reader, node);
    const double weight = mover->problem.weights[node], *penalties = mover->penalties;
    const int32_t centers = (int32_t)costs->centers, own = mover->problem.labels[node];
    int32_t *candidates = mover->candidates, count = 0, kept = 0;
    double limit = weight * km_cost_row_interval(costs, row, own).high + penalties[own];
    limit = KM_MIN(limit, DBL_MAX);
    for (int32_t c = 0; c < centers; c++) {
        if (weight * (row.low[c] * row.unit) + penalties[c] > limit) continue;
        const double high = weight * km_cost_row_interval(costs, row, c).high + penalties[c];
        candidates[count++] = c, limit = KM_MIN(limit, high);
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t c = candidates[kept] = candidates[i];
        kept += weight * km_cost_row_interval(costs, row, c).low + penalties[c] <= limit;
    }
    return kept;
}

static int32_t best_candidate(km_pair_mover *mover, int32_t node, int32_t count) {
    if (count == 1) return mover->candidates[0];
    int32_t best = KM_NO_CLUSTER;
    double least = INFINITY, least_value = INFINITY;
    for (int32_t i = 0; i < count; i++) {
        const int32_t cluster = mover->candidates[i];
        const double value = km_cost_reader_exact(mover->reader, node, cluster);
        const double cost = mover->problem.weights[node] * value + mover->penalties[cluster];
        if (cost < least || (cost == least && value < least_value))
            best = cluster, least = cost, least_value = value;
    }
    return best;
}

/* Adds the strengths of a node's edges to the penalties of its neighbors' clusters. */
KM_INLINE void add_penalties(km_pair_mover *mover, int32_t node, double cap, int on_trial) {
    const km_pair_problem problem = mover->problem;
    double *penalties = mover->penalties;
    for (int64_t edge = problem.starts[node]; edge < problem.starts[node + 1]; edge++) {
        const int32_t other = problem.neighbors[edge];
        const double strength = km_strength(&problem, edge);
        if (on_trial) penalties[label_of(mover, other)] += strength;
        else penalties[problem.labels[other]] += KM_MAX(KM_MIN(strength, cap), -cap);
    }
}

int32_t km_cheapest_cluster(km_pair_mover *mover, int32_t node, double cap) {
    const km_pair_problem *problem = &mover->problem;
    const int64_t first = problem->starts[node], end = problem->starts[node + 1];
    const int64_t centers = problem->costs->centers;
    double *penalties = mover->penalties;
    KM_ASSERT(!mover->length || cap == INFINITY);
    if (mover->length) add_penalties(mover, node, cap, 1);
    else add_penalties(mover, node, cap, 0);
    int32_t best = problem->costs->nearest[node];
    int is_beaten = penalties[best] > 0; /* whether another cluster may have a lower penalty */
    for (int64_t edge = first; problem->has_soft && !is_beaten && edge < end; edge++)
        is_beaten = penalties[label_of(mover, problem->neighbors[edge])] < penalties[best];
    if (is_beaten) best = best_candidate(mover, node, list_candidates(mover, node));
    if (centers <= 8 * (end - first)) {
        for (int64_t c = 0; c < centers; c++) penalties[c] = 0;
    } else {
        for (int64_t edge = first; edge < end; edge++)
            penalties[label_of(mover, problem->neighbors[edge])] = 0;
    }
    mover->steps += NODE_STEPS + end - first;
    return best;
}

/* Chains: a node moves to a cheaper cluster, and the neighbors that block it move too */

/* Lists the clusters where a node would cost less if it broke no edge there. Returns how many. */
static int32_t list_targets(km_pair_mover *mover, int32_t node) {
    const km_pair_problem *problem = &mover->problem;
    const km_node_costs *costs = problem->costs;
    const int32_t own = problem->labels[node], centers = (int32_t)costs->centers;
    const int64_t end = problem->has_soft ? problem->starts[node + 1] : 0;
    double penalty = 0;
    for (int64_t edge = problem->starts[node]; edge < end; edge++) {
        const int together = problem->labels[problem->neighbors[edge]] == own;
        if (km_is_broken(km_strength(problem, edge), together))
            penalty += fabs(km_strength(problem, edge));
    }
    mover->steps++;
    if (penalty == 0 && own == costs->nearest[node]) return 0;
    const km_cost_row row = km_cost_reader_row(mover->reader, node);
    const km_interval current = km_cost_reader_interval(mover->reader, node, own);
    const double weight = problem->weights[node], limit = weight * current.high + penalty;
    int32_t count = 0;
    for (int32_t c = 0; c < centers; c++) {
        if (weight * (row.low[c] * row.unit) >= limit || c == own) continue;
        const km_interval there = km_cost_row_interval(costs, row, c);
        if (weight * there.low >= limit) continue;
        if (weight * there.high < weight * current.low + penalty ||
            weight * km_cost_reader_exact(mover->reader, node, c) <
                weight * km_cost_reader_exact(mover->reader, node, own) + penalty)
            mover->targets[count++] = c;
    }
    return count;
}

/* Whether the mover's limits leave room for the edges of this node. */
KM_INLINE int can_afford(km_pair_mover *mover, int32_t node) {
    mover->has_given_up |= mover->steps + km_degree(&mover->problem, node) > mover->step_limit;
    return !mover->has_given_up;
}

static int try_move(km_pair_mover *mover, int32_t node, int32_t cluster) {
    int32_t *place = mover->places + (node & mover->mask);
    mover->has_given_up |= *place != 0 || mover->length == mover->capacity;
    if (!can_afford(mover, node)) return 0;
    mover->chain[mover->length] = node, mover->destinations[mover->length] = cluster;
    *place = ++mover->length;
    return 1;
}

typedef struct {
    km_interval before, after;
} trial_costs;

KM_INLINE void add_cost(km_pair_mover *mover, km_interval *total, int32_t node, int32_t cluster,
                        int exact) {
    km_interval value;
    if (exact) value.low = value.high = km_cost_reader_exact(mover->reader, node, cluster);
    else value = km_cost_reader_interval(mover->reader, node, cluster);
    total->low += mover->problem.weights[node] * value.low;
    total->high += mover->problem.weights[node] * value.high;
}

/* The costs that the moves on trial change, apart from hard edges. */
static trial_costs costs_on_trial(km_pair_mover *mover, int exact) {
    const km_pair_problem *problem = &mover->problem;
    trial_costs sums = {{0, 0}, {0, 0}};
    for (int32_t i = 0; i < mover->length; i++) {
        const int32_t node = mover->chain[i], from = problem->labels[node];
        const int32_t to = mover->destinations[i];
        add_cost(mover, &sums.before, node, from, exact);
        add_cost(mover, &sums.after, node, to, exact);
        const int64_t end = problem->has_soft ? problem->starts[node + 1] : 0;
        for (int64_t edge = problem->starts[node]; edge < end; edge++) {
            const int32_t other = problem->neighbors[edge], place = place_of(mover, other);
            const int was_together = problem->labels[other] == from;
            const int32_t label = place < 0 ? problem->labels[other] : mover->destinations[place];
            if (was_together == (label == to) || (place >= 0 && other < node)) continue;
            const double strength = km_strength(problem, edge);
            if (strength == INFINITY) continue;
            km_interval *side = km_is_broken(strength, was_together) ? &sums.before : &sums.after;
            side->low += fabs(strength), side->high += fabs(strength);
        }
    }
    return sums;
}

/* Whether the moves on trial cost less than a share of what they replace. Makes the `sums` exact
 * if their intervals leave that open. */
static int costs_under(km_pair_mover *mover, trial_costs *sums, double share) {
    if (sums->after.high < share * sums->before.low) return 1;
    if (sums->after.low >= share * sums->before.high) return 0;
    *sums = costs_on_trial(mover, 1);
    return sums->after.low < share * sums->before.low;
}

/* Each neighbor whose edge the move breaks goes to its own cheapest cluster. */
static int eject_neighbors(km_pair_mover *mover, int32_t node, int32_t target) {
    const km_pair_problem *problem = &mover->problem;
    if (!try_move(mover, node, target)) return 0;
    mover->steps += km_degree(problem, node);
    for (int64_t edge = problem->starts[node]; edge < problem->starts[node + 1]; edge++) {
        const int32_t other = problem->neighbors[edge], label = problem->labels[other];
        if (!km_is_broken(km_strength(problem, edge), label == target)) continue;
        int32_t best = KM_NO_CLUSTER;
        if (problem->pins[other] == KM_NO_CLUSTER) {
            if (!can_afford(mover, other)) return 0;
            best = km_cheapest_cluster(mover, other, INFINITY);
        }
        if (best == KM_NO_CLUSTER) {
            if (km_strength(problem, edge) == INFINITY) return 0;
        } else if (best != label && !try_move(mover, other, best)) {
            return 0;
        }
    }
    return 1;
}

/* Swaps two clusters along a Kempe chain, which may follow the soft edges that hold too. */
static int swap_chain(km_pair_mover *mover, int32_t start, int32_t cluster, int keeps_soft) {
    const km_pair_problem *problem = &mover->problem;
    int64_t review = FIRST_REVIEW;
    if (!try_move(mover, start, cluster)) return 0;
    for (int32_t done = 0; done < mover->length; done++) {
        if (mover->length >= review) {
            trial_costs sums = costs_on_trial(mover, 0);
            if (!costs_under(mover, &sums, NEAR_MISS)) return 0;
            review = 2 * (int64_t)mover->length;
        }
        const int32_t node = mover->chain[done];
        const int32_t from = problem->labels[node], to = mover->destinations[done];
        mover->steps += km_degree(problem, node);
        for (int64_t edge = problem->starts[node]; edge < problem->starts[node + 1]; edge++) {
            const int32_t other = problem->neighbors[edge];
            const double strength = km_strength(problem, edge);
            if (problem->labels[other] != (strength > 0 ? to : from)) continue;
            if (place_of(mover, other) >= 0 || !(keeps_soft || strength == INFINITY)) continue;
            if (problem->pins[other] != KM_NO_CLUSTER) {
                if (strength == INFINITY) return 0;
            } else if (!try_move(mover, other, strength > 0 ? from : to)) {
                return 0;
            }
        }
    }
    if (!mover->explored || keeps_soft != problem->has_soft) return 1;
    for (int32_t i = 0; i < mover->length; i++)
        mover->explored[mover->chain[i]] |= (uint64_t)1 << (mover->destinations[i] & 63);
    mover->has_explored = 1;
    return 1;
}

/* Returns the number of moves on trial if they are legal and gain, and 0 otherwise. */
static int32_t end_trial(km_pair_mover *mover, int is_legal) {
    int gains = 0;
    if (is_legal) {
        trial_costs sums = costs_on_trial(mover, 0);
        if (costs_under(mover, &sums, NEAR_MISS))
            mover->was_near = 1, gains = costs_under(mover, &sums, CLEAR_GAIN);
    }
    const int32_t length = mover->length;
    for (int32_t i = 0; i < length; i++) mover->places[mover->chain[i] & mover->mask] = 0;
    mover->length = 0;
    return gains ? length : 0;
}

int32_t km_find_chain(km_pair_mover *mover, int32_t node) {
    const km_pair_problem *problem = &mover->problem;
    mover->was_near = mover->has_given_up = 0;
    mover->step_limit = mover->is_brief ? mover->steps + BRIEF_STEPS : INT64_MAX;
    if (problem->pins[node] != KM_NO_CLUSTER) return 0;
    const int32_t count = list_targets(mover, node);
    int32_t length = 0;
    for (int32_t i = 0; i < count && !length && !mover->has_given_up; i++) {
        const int32_t target = mover->targets[i];
        length = end_trial(mover, eject_neighbors(mover, node, target));
        if (mover->explored && mover->explored[node] >> (target & 63) & 1) continue;
        /* Without hard edges, the swap that follows only those is a single move. */
        for (int keeps_soft = !problem->has_hard; keeps_soft <= problem->has_soft && !length;
             keeps_soft++)
            length = end_trial(mover, swap_chain(mover, node, target, keeps_soft));
    }
    return length;
}
