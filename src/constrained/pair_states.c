#include "constrained/pair_states.h"

#include <math.h>
#include <string.h>

enum { AHEAD = 8 }; /* nodes of the breadth-first search, for prefetching */

/* Breadth-first search, without a branch for each edge. */
static void find_components(km_pair_search *search) {
    const km_pair_problem problem = search->problem;
    uint8_t *is_new = memset(search->verdicts, 1, (size_t)problem.nodes);
    int32_t *order = search->queue, done = 0, count = 0;
    for (int32_t first = 0; first < problem.nodes; first++) {
        if (!is_new[first]) continue;
        for (is_new[first] = 0, order[count++] = first; done < count; done++) {
            const int32_t node = order[done];
            if (done + AHEAD < count)
                KM_PREFETCH(problem.neighbors + problem.starts[order[done + AHEAD]]);
            search->components[node] = first;
            if (count == problem.nodes) continue;
            for (int64_t edge = problem.starts[node]; edge < problem.starts[node + 1]; edge++) {
                const int32_t other = order[count] = problem.neighbors[edge];
                count += is_new[other], is_new[other] = 0;
            }
        }
    }
}

void km_pair_states_start(km_pair_search *search) {
    const km_pair_problem problem = search->problem;
    memset(search->states, KM_UNSETTLED | KM_PROMISING, (size_t)problem.nodes);
    memcpy(search->seen, problem.labels, (size_t)problem.nodes * sizeof *search->seen);
    memcpy(search->ideals, problem.pins, (size_t)problem.nodes * sizeof *search->ideals);
    find_components(search);
}

/* Unsettles the nodes whose labels the caller has changed, and their neighbors. */
static void note_changes(km_pair_search *search) {
    const km_pair_problem problem = search->problem;
    const size_t size = (size_t)problem.nodes * sizeof *search->seen;
    if (memcmp(search->seen, problem.labels, size) == 0) return;
    int32_t changes = 0;
    for (int32_t node = 0; node < problem.nodes; node++)
        changes += search->seen[node] != problem.labels[node];
    const int are_many = changes > problem.nodes / 4;
    for (int32_t node = 0; node < problem.nodes; node++) {
        if (!are_many && search->seen[node] == problem.labels[node]) continue;
        search->states[node] |= KM_UNSETTLED | KM_PROMISING;
        if (are_many) continue;
        for (int64_t edge = problem.starts[node]; edge < problem.starts[node + 1]; edge++)
            search->states[problem.neighbors[edge]] |= KM_UNSETTLED;
    }
    memcpy(search->seen, problem.labels, size);
}

static int32_t list_unsettled(const km_pair_search *search, int32_t *out) {
    const int32_t nodes = search->problem.nodes;
    return km_list_nodes(search->states, KM_UNSETTLED, &(int32_t){0}, nodes, nodes, out);
}

/* A node whose ideal label changes may no longer be settled. */
static void find_ideals(km_pair_search *search) {
    const km_node_costs *costs = search->problem.costs;
    const int32_t *pins = search->problem.pins, *nearest = costs->nearest;
    const int64_t movable = km_node_count(costs);
    int32_t *ideals = search->ideals;
    uint8_t *states = search->states;
    for (int64_t node = 0; node < movable; node++) {
        const int32_t pin = pins[node], center = nearest[node];
        const int32_t ideal = pin == KM_NO_CLUSTER ? center : pin;
        states[node] |= (uint8_t)((ideal != ideals[node]) * (KM_UNSETTLED | KM_PROMISING));
        ideals[node] = ideal;
    }
}

/* Gives their ideal labels to the components in which those break no edge, and queues the unsettled
 * nodes of the others. An edge that the ideal labels break has an unsettled end. */
static void queue_unsettled(km_pair_search *search) {
    const km_pair_problem *problem = &search->problem;
    const int32_t *list = search->wave, *ideals = search->ideals;
    const int32_t count = list_unsettled(search, search->wave);
    uint8_t *states = search->states;
    for (int32_t i = 0; i < count; i++) {
        uint8_t *first = states + search->components[list[i]];
        if (!(*first & KM_BINDS) && km_breaks_edge(problem, ideals, list[i], ideals[list[i]], 0))
            *first |= KM_BINDS;
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t node = list[i];
        if (states[search->components[node]] & KM_BINDS) {
            km_enqueue_node(search, node);
        } else {
            problem->labels[node] = search->seen[node] = ideals[node];
            states[node] = 0;
        }
    }
    for (int32_t i = 0; i < count; i++) states[search->components[list[i]]] &= (uint8_t)~KM_BINDS;
}

void km_pair_states_update(km_pair_search *search) {
    note_changes(search);
    find_ideals(search);
    queue_unsettled(search);
}

double km_pair_search_penalty(km_pair_search *search) {
    const km_pair_problem *problem = &search->problem;
    double total = 0;
    note_changes(search);
    for (int32_t i = 0, count = list_unsettled(search, search->wave); i < count; i++) {
        const int32_t node = search->wave[i];
        for (int64_t edge = problem->starts[node]; edge < problem->starts[node + 1]; edge++) {
            const int32_t other = problem->neighbors[edge];
            const int together = problem->labels[other] == problem->labels[node];
            if (node < other && km_is_broken(km_strength(problem, edge), together))
                total += fabs(km_strength(problem, edge));
        }
    }
    return total;
}
