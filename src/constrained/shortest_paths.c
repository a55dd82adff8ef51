#include "constrained/shortest_paths.h"

#include <math.h>

/* Covers the rounding of a length, relative to its terms. */
#define ROUNDING 0x1p-48

km_network km_network_new(km_context *context, km_move_heaps *moves, const int64_t *lower,
                          const int64_t *upper, double *potentials) {
    km_network net = {context, moves, moves->problem->clusters,
                      lower,   upper, .potentials = potentials};
    const int64_t size = net.sink + 1;
    net.sink_flows = km_allocate_zeros(context, 2 * size, sizeof *net.sink_flows);
    net.visits = km_allocate(context, size, sizeof *net.visits);
    net.near = km_allocate_zeros(context, size, sizeof *net.near);
    net.heap = km_allocate(context, 2 * size, sizeof *net.heap);
    net.lower_bounds = km_allocate(context, size, sizeof *net.lower_bounds);
    if (context->status) return net;
    net.excess = net.sink_flows + size, net.closed = net.heap + size;
    for (int64_t node = 0; node < size; node++) {
        net.visits[node] = (km_visit){INFINITY, KM_NONE, KM_NONE, KM_NONE, KM_NONE};
        net.largest_potential = fmax(net.largest_potential, fabs(net.potentials[node]));
    }
    return net;
}

void km_network_free(km_network *net) {
    km_free(net->sink_flows);
    km_free(net->visits);
    km_free(net->near);
    km_free(net->heap);
    km_free(net->lower_bounds);
}

KM_INLINE double reduced(const km_network *net, int32_t from, int32_t to, double key) {
    const double cost = (key + net->potentials[to]) - net->potentials[from];
    return KM_MAX(cost, 0);
}

KM_INLINE double length_between(const km_network *net, int32_t from, int32_t to) {
    return reduced(net, from, to, net->moves->least[(int64_t)from * net->sink + to]);
}

/* At most an arc's length. */
KM_INLINE double length(const km_network *net, int32_t from, int32_t to) {
    if (from != net->sink && to != net->sink) return length_between(net, from, to);
    return km_residual(net, from, to) ? reduced(net, from, to, 0) : INFINITY;
}

/* Among open nodes of equal distance, those that lack load come first, and then the first. */
KM_INLINE int is_sooner(const km_network *net, int32_t one, int32_t other) {
    const double a = net->visits[one].distance, b = net->visits[other].distance;
    if (a != b) return a < b;
    const int lacks = net->excess[one] < 0;
    return lacks != (net->excess[other] < 0) ? lacks : one < other;
}

KM_INLINE void put(km_network *net, int32_t node, int32_t place) {
    net->heap[place] = node, net->visits[node].place = place;
}

static void sift_up(km_network *net, int32_t node, int32_t place) {
    for (; place > 0 && is_sooner(net, node, net->heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(net, net->heap[(place - 1) / 2], place);
    put(net, node, place);
}

static void replace_top(km_network *net, int32_t node) {
    int32_t place = 0;
    for (int32_t child; (child = 2 * place + 1) < net->heap_size; place = child) {
        child +=
            child + 1 < net->heap_size && is_sooner(net, net->heap[child + 1], net->heap[child]);
        if (!is_sooner(net, net->heap[child], node)) break;
        put(net, net->heap[child], place);
    }
    put(net, node, place);
}

/* Among equally good parents, the first closed wins. */
KM_INLINE void relax(km_network *net, int32_t from, int32_t to, double arc) {
    km_visit *visit = net->visits + to;
    const double through = net->visits[from].distance + arc;
    if (through > visit->distance || visit->turn != KM_NONE || through == INFINITY) return;
    if (through == visit->distance && net->visits[visit->parent].turn < net->visits[from].turn)
        return;
    visit->distance = through, visit->parent = from;
    sift_up(net, to, visit->place == KM_NONE ? net->heap_size++ : visit->place);
}

static void lower_rest(km_network *net, int32_t from, double rest) {
    const double room = ROUNDING * (net->largest_potential + fabs(rest));
    if (rest < INFINITY) net->near[from].rest = KM_MIN(net->near[from].rest, rest - room);
}

/* Chooses a cluster's near targets anew. */
static void choose_near(km_network *net, int32_t from) {
    km_keyed best[KM_NEAR + 1];
    for (int i = 0; i <= KM_NEAR; i++) best[i] = (km_keyed){INFINITY, from};
    for (int32_t to = 0; to < net->sink; to++) {
        const double arc = length_between(net, from, to);
        if (arc >= best[KM_NEAR].key || to == from) continue;
        int at = KM_NEAR;
        for (; at > 0 && arc < best[at - 1].key; at--) best[at] = best[at - 1];
        best[at] = (km_keyed){arc, to};
    }
    km_near *near = net->near + from;
    near->count = 0, near->rest = INFINITY;
    for (int i = 0; i < KM_NEAR && best[i].key < INFINITY; i++)
        near->targets[near->count++] = best[i].id;
    lower_rest(net, from, best[KM_NEAR].key);
}

void km_note_shorter(km_network *net, int32_t from, int32_t to) {
    const km_near *near = net->near + from;
    for (int32_t i = 0; i < near->count; i++) {
        if (near->targets[i] == to) return;
    }
    lower_rest(net, from, length_between(net, from, to));
}

/* Relaxes the node's near arcs, and returns a lower bound on the distances through its others. */
static double close_node(km_network *net, int32_t node) {
    const int32_t turn = net->visits[node].turn = net->closed_count++;
    const km_near *near = net->near + node;
    net->closed[turn] = node;
    if (node == net->sink) {
        for (int32_t to = 0; to < node; to++) relax(net, node, to, length(net, node, to));
        return net->lower_bounds[turn] = INFINITY;
    }
    relax(net, node, net->sink, length(net, node, net->sink));
    for (int32_t i = 0; i < near->count; i++)
        relax(net, node, near->targets[i], length_between(net, node, near->targets[i]));
    return net->lower_bounds[turn] = net->visits[node].distance + KM_MAX(near->rest, 0);
}

/* Relaxes more arcs of the closed node with the least lower bound, and returns the next least. */
static double relax_more_arcs(km_network *net) {
    int32_t turn = 0;
    for (int32_t i = 1; i < net->closed_count; i++) {
        if (net->lower_bounds[i] < net->lower_bounds[turn]) turn = i;
    }
    const int32_t node = net->closed[turn];
    const km_near *near = net->near + node;
    const double before = net->lower_bounds[turn];
    choose_near(net, node);
    net->lower_bounds[turn] = net->visits[node].distance + KM_MAX(near->rest, 0);
    const int is_stuck = net->lower_bounds[turn] <= before;
    for (int32_t i = 0; i < (is_stuck ? net->sink : near->count); i++) {
        const int32_t to = is_stuck ? i : near->targets[i];
        relax(net, node, to, length_between(net, node, to));
    }
    if (is_stuck) net->lower_bounds[turn] = INFINITY;
    double least = INFINITY;
    for (int32_t i = 0; i < net->closed_count; i++) least = KM_MIN(least, net->lower_bounds[i]);
    return least;
}

/* Makes the arc to the first open node exact, and tells whether the node keeps its distance. */
static int verify_arc(km_network *net, int32_t node, int64_t wanted) {
    km_visit *visit = net->visits + node;
    if (visit->parent != net->sink && node != net->sink)
        visit->supplier = km_moves_cheapest(net->context, net->moves, visit->parent, node, wanted);
    if (net->visits[visit->parent].distance + length(net, visit->parent, node) == visit->distance)
        return 1;
    visit->distance = INFINITY;
    for (int32_t turn = 0; turn < net->closed_count; turn++) {
        const int32_t from = net->closed[turn];
        const double through = net->visits[from].distance + length(net, from, node);
        if (through < visit->distance) visit->distance = through, visit->parent = from;
    }
    replace_top(net, node);
    return 0;
}

static int32_t search(km_network *net, int32_t source, int64_t wanted) {
    net->visits[source].distance = 0;
    double lower_bound = close_node(net, source);
    while (!net->context->status) {
        const int32_t node = net->heap_size ? net->heap[0] : KM_NONE;
        const double distance = node == KM_NONE ? INFINITY : net->visits[node].distance;
        if (lower_bound <= distance) {
            if (lower_bound == INFINITY) break;
            lower_bound = relax_more_arcs(net);
        } else if (verify_arc(net, node, wanted)) {
            if (net->excess[node] < 0) return node;
            if (--net->heap_size) replace_top(net, net->heap[net->heap_size]);
            const double own = close_node(net, node);
            lower_bound = KM_MIN(lower_bound, own);
        }
    }
    return KM_NONE;
}

/* Only differences of potentials count, so the smaller side is the one to move by the whole
 * distance, and a far cluster costs the others' potentials no precision. */
static void update_potentials(km_network *net, double distance) {
    net->largest_potential += distance;
    const int raises = 2 * net->closed_count <= net->sink + 1;
    for (int32_t turn = 0; turn < net->closed_count; turn++) {
        const int32_t node = net->closed[turn];
        net->potentials[node] += (raises ? distance : 0) - net->visits[node].distance;
        lower_rest(net, node, net->near[node].rest - (distance - net->visits[node].distance));
    }
    for (int32_t node = 0; !raises && node <= net->sink; node++) {
        if (net->visits[node].turn != KM_NONE) continue;
        net->potentials[node] -= distance;
        lower_rest(net, node, net->near[node].rest);
    }
}

int32_t km_find_path(km_network *net, int32_t source, int64_t wanted) {
    KM_ASSERT(net->excess[source] > 0);
    for (int32_t i = 0; i < net->heap_size + net->closed_count; i++) {
        const int32_t node = i < net->heap_size ? net->heap[i] : net->closed[i - net->heap_size];
        net->visits[node] = (km_visit){INFINITY, KM_NONE, KM_NONE, KM_NONE, KM_NONE};
    }
    net->heap_size = net->closed_count = 0;
    const int32_t target = search(net, source, wanted);
    if (target != KM_NONE) update_potentials(net, net->visits[target].distance);
    return target;
}
