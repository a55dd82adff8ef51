#include "transport.h"

#include <math.h>

#include "plan.h"

/* The nodes are the clusters and a sink, to which each cluster passes a quota within its bounds. A
 * cluster's excess is its load less its quota, and the sink's is the quotas less all loads. Each
 * array has a place for every node. */
typedef struct {
    km_context *context;
    km_arcs *arcs;
    int32_t sink;
    const int64_t *lower, *upper;
    double *prices;
    int64_t *quotas, *excess;

    /* Dijkstra's search. Distances are in reduced costs, which the prices keep from being negative.
     */
    double *open;     /* at most a node's distance; infinite once it is closed */
    double *bar;      /* 0, or infinity once the node is closed */
    double *distance; /* of closed nodes */
    int32_t *closed, closed_count, *parents, *movers;
    int64_t wanted; /* items, for km_arcs_first */
} network;

KM_INLINE double reduced(const network *net, int32_t from, int32_t to, double key) {
    const double cost = (key + net->prices[to]) - net->prices[from];
    return KM_MAX(cost, 0);
}

/* What an arc to or from the sink can carry. */
KM_INLINE int64_t spare(const network *net, int32_t from, int32_t to) {
    return to == net->sink ? net->upper[from] - net->quotas[from]
                           : net->quotas[to] - net->lower[to];
}

/* At most an arc's length. */
KM_INLINE double length(const network *net, int32_t from, int32_t to) {
    if (from != net->sink && to != net->sink)
        return reduced(net, from, to, net->arcs->least[(int64_t)from * net->sink + to]);
    return spare(net, from, to) ? reduced(net, from, to, 0) : INFINITY;
}

static void close_node(network *net, int32_t node, double distance) {
    const int32_t sink = net->sink;
    double *restrict open = net->open;
    const double *bar = net->bar, *prices = net->prices, price = prices[node];
    net->distance[node] = distance, open[node] = net->bar[node] = INFINITY;
    net->closed[net->closed_count++] = node;
    if (node == sink) {
        for (int32_t to = 0; to < sink; to++) {
            const double through = distance + length(net, node, to) + bar[to];
            open[to] = KM_MIN(open[to], through);
        }
        return;
    }
    const double *keys = net->arcs->least + (int64_t)node * sink;
    for (int32_t to = 0; to < sink; to++) {
        const double cost = (keys[to] + prices[to]) - price,
                     through = distance + KM_MAX(cost, bar[to]);
        open[to] = KM_MIN(open[to], through);
    }
    const double through = distance + length(net, node, sink) + bar[sink];
    open[sink] = KM_MIN(open[sink], through);
}

/* The open node of least distance: if there are several, the first that lacks load, or the first.
 */
static int32_t next_node(const network *net) {
    double least[4] = {INFINITY, INFINITY, INFINITY, INFINITY};
    for (int32_t node = 0; node <= net->sink; node += 4) {
        for (int i = 0; i < 4; i++) least[i] = KM_MIN(least[i], net->open[node + i]);
    }
    const double distance = KM_MIN(KM_MIN(least[0], least[1]), KM_MIN(least[2], least[3]));
    int32_t first = KM_NONE;
    for (int32_t node = 0; distance < INFINITY && node <= net->sink; node++) {
        if (net->open[node] > distance) continue;
        if (net->excess[node] < 0) return node;
        if (first == KM_NONE) first = node;
    }
    return first;
}

/* Finds a node's best parent by the bounds at hand, and returns its distance through that one. */
static double choose_parent(network *net, int32_t node) {
    double least = INFINITY;
    for (int32_t i = 0; i < net->closed_count; i++) {
        const int32_t from = net->closed[i];
        const double through = net->distance[from] + length(net, from, node);
        if (through < least) least = through, net->parents[node] = from;
    }
    return least;
}

/* Returns the nearest node that lacks load. A node closes only by an arc whose length is exact, so
 * the bounds on the others have no part in the result. */
static int32_t search(network *net, int32_t source) {
    for (int32_t node = 0; node <= net->sink; node++)
        net->open[node] = INFINITY, net->bar[node] = 0;
    net->closed_count = 0;
    close_node(net, source, 0);
    for (int32_t node; (node = next_node(net)) != KM_NONE && !net->context->status;) {
        const double bound = net->open[node];
        while ((net->open[node] = choose_parent(net, node)) == bound) {
            const int32_t from = net->parents[node];
            if (from != net->sink && node != net->sink)
                net->movers[node] = km_arcs_first(net->context, net->arcs, from, node, net->wanted);
            if (net->distance[from] + length(net, from, node) > bound) continue;
            if (net->excess[node] < 0) {
                net->distance[node] = bound;
                return node;
            }
            close_node(net, node, bound);
            break;
        }
    }
    return KM_NONE;
}

/* Makes the path free. Only differences of prices count, so the smaller side is the one to move by
 * the whole distance, and a far cluster costs the others' prices no precision. */
static void adjust_prices(network *net, double distance) {
    const int raises = 2 * net->closed_count <= net->sink + 1;
    for (int32_t node = 0; node <= net->sink; node++) {
        if (net->bar[node]) {
            net->prices[node] += (raises ? distance : 0) - net->distance[node];
        } else if (!raises) {
            net->prices[node] -= distance;
        }
    }
}

static void augment(network *net, int32_t source, int32_t target) {
    km_items *items = net->arcs->items;
    int64_t amount = KM_MIN(net->excess[source], -net->excess[target]);
    for (int32_t to = target, from; to != source; to = from) {
        from = net->parents[to];
        const int64_t room = from == net->sink || to == net->sink
                                 ? spare(net, from, to)
                                 : km_held(items, net->movers[to], from);
        amount = KM_MIN(amount, room);
    }
    net->excess[source] -= amount, net->excess[target] += amount;
    for (int32_t to = target, from; to != source && !net->context->status; to = from) {
        from = net->parents[to];
        if (to == net->sink) {
            net->quotas[from] += amount;
        } else if (from == net->sink) {
            net->quotas[to] -= amount;
        } else {
            const int arrives = !km_held(items, net->movers[to], to);
            km_items_move(net->context, items, net->movers[to], from, to, amount);
            if (arrives) km_arcs_arrive(net->context, net->arcs, net->movers[to], to);
        }
    }
}

/* Returns the number of paths. */
static int64_t mend(network *net) {
    const km_items *items = net->arcs->items;
    const int32_t sink = net->sink;
    int64_t total = 0, paths = 0;
    for (int32_t c = 0; c < sink; c++) {
        const int64_t load = items->loads[c];
        net->quotas[c] = net->prices[c] > net->prices[sink] ? net->upper[c]
                         : net->prices[c] < net->prices[sink]
                             ? net->lower[c]
                             : KM_MAX(net->lower[c], KM_MIN(load, net->upper[c]));
        net->excess[c] = load - net->quotas[c];
        net->excess[sink] -= net->excess[c];
        total += load;
    }
    /* Sources take turns: one that is drained at once fills its neighbors, who then push back. */
    for (int32_t source = 0, idle = 0; idle <= sink && !km_stopped(net->context, 0);) {
        while (idle <= sink && net->excess[source] <= 0)
            source = source < sink ? source + 1 : 0, idle++;
        if (idle > sink) break;
        net->wanted = KM_MIN(net->excess[source] / (total / items->count), items->count / sink);
        const int32_t target = search(net, source);
        if (target == KM_NONE) break;
        adjust_prices(net, net->distance[target]);
        augment(net, source, target);
        source = source < sink ? source + 1 : 0, idle = 0, paths++;
    }
    return paths;
}

void km_transport_solve(km_context *context, km_transport *transport, const double *centers,
                        const int64_t *lower, const int64_t *upper, double *prices,
                        int keeps_ties) {
    km_items *items = &transport->items;
    const int64_t k = items->clusters, size = km_round_up(k + 1, 4);
    if (!transport->arcs.items)
        km_arcs_new(context, &transport->arcs, items, km_survey_room(items));
    if (context->status) return;
    km_gauge_set(context, &items->gauge, centers, k, transport->allowed & ~KM_CODES);
    transport->changed =
        km_survey_run(context, &transport->survey, &transport->arcs, prices, keeps_ties);

    network net = {context, &transport->arcs, items->clusters, lower, upper, .prices = prices};
    net.quotas = km_allocate_zeros(context, 2 * size, sizeof *net.quotas);
    net.open = km_allocate(context, 3 * size, sizeof *net.open);
    net.closed = km_allocate(context, 3 * size, sizeof *net.closed);
    if (!context->status) {
        net.excess = net.quotas + size;
        net.bar = net.open + size, net.distance = net.bar + size;
        net.parents = net.closed + size, net.movers = net.parents + size;
        for (int64_t node = 0; node < size; node++) net.open[node] = INFINITY;
        transport->paths = mend(&net);
    }
    km_items_round(context, items);
    km_free(net.quotas);
    km_free(net.open);
    km_free(net.closed);
}

void km_transport_free(km_transport *transport) {
    km_gauge_free(&transport->items.gauge);
    km_survey_free(&transport->survey);
    km_arcs_free(&transport->arcs);
}
