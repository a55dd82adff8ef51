#include "constrained/shortest_paths.h"

#include <math.h>
#include <string.h>

/* Covers the rounding of a length, relative to its terms. */
#define ROUNDING 0x1p-48

/* Near arcs are chosen among those within this many times the last radius. So many are chosen,
 * which leaves room for arcs that become short later. */
#define RADIUS_GROWTH 1.25
enum { CHOSEN = KM_NEAR - 6 };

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
    net.limits = km_allocate(context, size, sizeof *net.limits);
    net.masks = km_allocate(context, size, sizeof *net.masks);
    net.listed = km_allocate(context, size + KM_PANEL, sizeof *net.listed);
    net.arcs = km_allocate(context, size, sizeof *net.arcs);
    if (context->status) return net;
    net.excess = net.sink_flows + size, net.closed = net.heap + size;
    for (int64_t node = 0; node < size; node++) {
        net.visits[node] = (km_visit){INFINITY, KM_NONE, KM_NONE, KM_NONE, KM_NONE};
        net.limits[node] = INFINITY;
        net.largest_potential = fmax(net.largest_potential, fabs(net.potentials[node]));
    }
    return net;
}

void km_network_free(km_network *net) {
    void *owned[] = {net->sink_flows, net->visits, net->near, net->heap, net->lower_bounds,
                     net->limits,     net->listed, net->arcs, net->masks};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
}

KM_INLINE double reduced(const km_network *net, int32_t from, int32_t to, double key) {
    const double cost = (key + net->potentials[to]) - net->potentials[from];
    return KM_MAX(cost, 0);
}

KM_INLINE const double *least_keys(const km_network *net, int32_t from) {
    return net->moves->least + (int64_t)from * net->sink;
}

KM_INLINE double length_between(const km_network *net, int32_t from, int32_t to) {
    return reduced(net, from, to, least_keys(net, from)[to]);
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
    if (through > net->limits[to] || through == INFINITY) return;
    if (through == visit->distance && net->visits[visit->parent].turn < net->visits[from].turn)
        return;
    net->limits[to] = visit->distance = through, visit->parent = from;
    sift_up(net, to, visit->place == KM_NONE ? net->heap_size++ : visit->place);
}

static void lower_rest(km_network *net, int32_t from, double rest) {
    const double room = ROUNDING * (net->largest_potential + fabs(rest));
    if (rest < INFINITY) net->near[from].rest = KM_MIN(net->near[from].rest, rest - room);
}

KM_INLINE uint32_t mask_word(int32_t to) { return (uint32_t)to / 64 % KM_MASK_WORDS; }
KM_INLINE uint64_t mask_bit(int32_t to) { return (uint64_t)1 << (uint32_t)to % 64; }

KM_INLINE int32_t add_near(km_near *near, int32_t to) {
    near->mask[mask_word(to)] |= mask_bit(to);
    near->targets[near->count] = to;
    return near->count++;
}

KM_INLINE void copy_arc(km_network *net, int32_t from, int32_t place, int32_t supplier) {
    km_near *near = net->near + from;
    near->keys[place] = least_keys(net, from)[near->targets[place]];
    near->suppliers[place] = supplier;
}

/* Fills `arcs` with a cluster's arcs that are no longer than the radius, and returns how many. */
static int32_t arcs_within(km_network *net, int32_t from, double radius) {
    const int32_t found =
        net->context->kernels->short_arcs(least_keys(net, from), net->potentials, net->sink,
                                          net->potentials[from], -radius, NULL, net->listed);
    int32_t count = 0;
    for (int32_t i = 0; i < found; i++) {
        const km_keyed arc = {length_between(net, from, net->listed[i]), net->listed[i]};
        net->arcs[count] = arc;
        count += arc.id != from && arc.key < INFINITY;
    }
    return count;
}

/* Chooses a cluster's near arcs anew. */
static void choose_near(km_network *net, int32_t from) {
    km_near *near = net->near + from;
    double radius = near->radius > 0 ? RADIUS_GROWTH * near->radius : INFINITY;
    int32_t count = arcs_within(net, from, radius);
    if (count < CHOSEN / 2 && radius < INFINITY) count = arcs_within(net, from, radius *= 2);
    if (count < CHOSEN / 2 && radius < INFINITY) count = arcs_within(net, from, radius = INFINITY);
    if (count > CHOSEN) {
        km_select(net->arcs, count, CHOSEN);
        radius = net->arcs[count = CHOSEN].key;
    }
    memset(near->mask, 0, sizeof near->mask);
    near->count = 0, near->radius = radius, near->rest = INFINITY;
    for (int32_t i = 0; i < count; i++)
        copy_arc(net, from, add_near(near, net->arcs[i].id), KM_NONE);
    lower_rest(net, from, radius);
}

/* The place of a target among the near arcs, or KM_NONE. Without branches the loop vectorizes. */
KM_INLINE int32_t find_near(const km_near *near, int32_t to) {
    int32_t place = KM_NONE;
    for (int32_t i = 0; i < KM_NEAR; i++)
        place += (i + 1) & -((near->targets[i] == to) & (i < near->count));
    return place;
}

void km_note_shorter(km_network *net, int32_t from, int32_t to) {
    km_near *near = net->near + from;
    int32_t place = find_near(near, to);
    if (place == KM_NONE) {
        const double arc = length_between(net, from, to);
        if (near->count == KM_NEAR || arc >= near->rest) {
            lower_rest(net, from, arc);
            return;
        }
        place = add_near(near, to);
    }
    copy_arc(net, from, place, KM_NONE);
}

/* Relaxes a closed cluster's near arcs, and returns a lower bound on the distances through its
 * others. Few arcs improve a distance, so they are first listed without branches. */
static double relax_near(km_network *net, int32_t from) {
    const km_near *near = net->near + from;
    const double distance = net->visits[from].distance, own = net->potentials[from];
    int32_t places[KM_NEAR], count = 0;
    for (int32_t i = 0; i < near->count; i++) {
        const int32_t to = near->targets[i];
        places[count] = i;
        count += distance + ((near->keys[i] + net->potentials[to]) - own) <= net->limits[to];
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t to = near->targets[places[i]];
        if (near->suppliers[places[i]] == KM_NONE)
            KM_PREFETCH(net->moves->pairs + (int64_t)from * net->sink + to);
        relax(net, from, to, reduced(net, from, to, near->keys[places[i]]));
    }
    memcpy(net->masks[from], near->mask, sizeof near->mask);
    return distance + KM_MAX(near->rest, 0);
}

static void relax_all(km_network *net, int32_t from) {
    memset(net->masks[from], 0xff, sizeof *net->masks);
    const int32_t count = net->context->kernels->short_arcs(
        least_keys(net, from), net->potentials, net->sink, net->potentials[from],
        net->visits[from].distance, net->limits, net->listed);
    for (int32_t i = 0; i < count; i++)
        relax(net, from, net->listed[i], length_between(net, from, net->listed[i]));
}

static void close_node(km_network *net, int32_t node) {
    int32_t place = net->visits[node].turn = net->closed_count++;
    net->closed[place] = node, net->limits[node] = -INFINITY;
    km_keyed own = {INFINITY, node}, *bounds = net->lower_bounds;
    if (node == net->sink) {
        for (int32_t to = 0; to < node; to++) relax(net, node, to, length(net, node, to));
    } else {
        relax(net, node, net->sink, length(net, node, net->sink));
        own.key = relax_near(net, node);
    }
    for (; place > 0 && own.key < bounds[(place - 1) / 2].key; place = (place - 1) / 2)
        bounds[place] = bounds[(place - 1) / 2];
    bounds[place] = own;
}

/* Relaxes more arcs of the closed node with the least lower bound: new near arcs if those raise the
 * bound past `needed`, and otherwise all. */
static void relax_more_arcs(km_network *net, double needed) {
    km_keyed *bounds = net->lower_bounds, own = bounds[0];
    const km_near *near = net->near + own.id;
    const double distance = net->visits[own.id].distance;
    if (near->radius == 0 || distance + near->radius > needed) {
        choose_near(net, own.id);
        own.key = relax_near(net, own.id);
    }
    if (own.key <= needed) relax_all(net, own.id), own.key = INFINITY;
    int32_t place = 0;
    for (int32_t child; (child = 2 * place + 1) < net->closed_count; place = child) {
        child += child + 1 < net->closed_count && bounds[child + 1].key < bounds[child].key;
        if (bounds[child].key >= own.key) break;
        bounds[place] = bounds[child];
    }
    bounds[place] = own;
}

/* Sets the supplier of the cheapest move from a cluster's parent, and returns the arc's length. */
static double exact_length(km_network *net, int32_t to, int64_t wanted) {
    km_visit *visit = net->visits + to;
    const int32_t from = visit->parent;
    km_near *near = net->near + from;
    const int32_t place = find_near(near, to);
    visit->supplier = place == KM_NONE ? KM_NONE : near->suppliers[place];
    if (visit->supplier != KM_NONE && km_held(net->moves->problem, visit->supplier, from))
        return reduced(net, from, to, near->keys[place]);
    visit->supplier = km_moves_cheapest(net->context, net->moves, from, to, wanted);
    if (place != KM_NONE) copy_arc(net, from, place, visit->supplier);
    return length_between(net, from, to);
}

/* Makes the arc to the first open node exact, and tells whether the node keeps its distance. If
 * not, it takes the best of the relaxed arcs, since the lower bounds still cover the others. */
static int verify_arc(km_network *net, int32_t node, int64_t wanted) {
    km_visit *visit = net->visits + node;
    const double arc = visit->parent == net->sink || node == net->sink
                           ? length(net, visit->parent, node)
                           : exact_length(net, node, wanted);
    if (net->visits[visit->parent].distance + arc == visit->distance) return 1;
    visit->distance = INFINITY;
    for (int32_t turn = 0; turn < net->closed_count; turn++) {
        const int32_t from = net->closed[turn];
        const int are_clusters = from != net->sink && node != net->sink;
        if (are_clusters && !(net->masks[from][mask_word(node)] & mask_bit(node))) continue;
        const double through = net->visits[from].distance + length(net, from, node);
        if (through < visit->distance) visit->distance = through, visit->parent = from;
    }
    net->limits[node] = visit->distance;
    replace_top(net, node);
    return 0;
}

static int32_t search(km_network *net, int32_t source, int64_t wanted) {
    net->visits[source].distance = 0;
    close_node(net, source);
    while (!net->context->status) {
        const int32_t node = net->heap_size ? net->heap[0] : KM_NONE;
        const double distance = node == KM_NONE ? INFINITY : net->visits[node].distance;
        const double lower_bound = net->lower_bounds[0].key;
        if (lower_bound <= distance) {
            if (lower_bound == INFINITY) break;
            relax_more_arcs(net, node == KM_NONE ? lower_bound : distance);
        } else if (verify_arc(net, node, wanted)) {
            if (net->excess[node] < 0) return node;
            if (--net->heap_size) replace_top(net, net->heap[net->heap_size]);
            close_node(net, node);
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
        net->limits[node] = INFINITY;
    }
    net->heap_size = net->closed_count = 0;
    const int32_t target = search(net, source, wanted);
    if (target != KM_NONE) update_potentials(net, net->visits[target].distance);
    return target;
}
