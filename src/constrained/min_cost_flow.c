#include "constrained/min_cost_flow.h"

#include <math.h>

#include "constrained/shortest_paths.h"
#include "assign/plan.h"

/* From zero, no price comes to exceed the whole cost. One so many times that is a leftover. */
#define INFLATION 16

/* A far outlier rightly has a price that hides the others' costs: this many times the squares of
 * most of so many rows. Only paths from zero prices then keep those rows near their centers. */
#define DWARFING 0x1p40
enum { WITNESSES = 64 };

/* Paths can pass one tiny item to and fro, and gain only its supply each time. So they end when a
 * round, of one path an item and so many more, moves under 1 / (TRICKLE x clusters) of a mean
 * supply a path. Equal supplies never do that. */
enum { ROUND_PATHS = 1024, TRICKLE = 16 };

/* A split item that would enter a cluster and leave it again goes straight on. Otherwise its part
 * in that cluster, however small, limits this path and all the next. */
static void straighten(km_network *net, int32_t source, int32_t target) {
    for (int32_t to = target; to != source;) {
        km_visit *last = net->visits + to;
        const km_visit *before = net->visits + last->parent;
        const int is_detour = to != net->sink && last->parent != net->sink &&
                              last->parent != source && before->parent != net->sink &&
                              before->mover == last->mover;
        if (is_detour) {
            last->parent = before->parent;
        } else {
            to = last->parent;
        }
    }
}

static int64_t capacity_of_path(const km_network *net, int32_t source, int32_t target) {
    int64_t amount = KM_MIN(net->excess[source], -net->excess[target]);
    for (int32_t to = target, from; to != source; to = from) {
        from = net->visits[to].parent;
        const int64_t room = from == net->sink || to == net->sink
                                 ? km_spare(net, from, to)
                                 : km_held(net->arcs->items, net->visits[to].mover, from);
        amount = KM_MIN(amount, room);
    }
    return amount;
}

/* Lists the arcs of items that are new to their clusters. */
static void welcome(km_network *net, const double *margins, const int32_t *movers,
                    const int32_t *clusters, int32_t count) {
    km_arcs *arcs = net->arcs;
    const km_interval_filter *gauge = &arcs->items->gauge;
    int32_t rows[KM_PANEL];
    for (int32_t i = 0; i < count; i++) rows[i] = arcs->items->rows[movers[i]];
    const km_interval_batch *reading =
        km_interval_filter_run(net->context, gauge, 0, rows, count, 0);
    for (int32_t i = 0; reading && i < count; i++) {
        const int32_t shorter =
            km_arcs_arrive(net->context, arcs, movers[i], clusters[i],
                           reading->low + i * gauge->stride, net->prices, margins);
        for (int32_t j = 0; j < shorter; j++) km_note_shorter(net, clusters[i], arcs->targets[j]);
    }
}

/* Returns the amount moved. */
static int64_t augment(km_network *net, const double *margins, int32_t source, int32_t target) {
    km_items *items = net->arcs->items;
    const int64_t amount = capacity_of_path(net, source, target);
    int32_t movers[KM_PANEL], clusters[KM_PANEL], count = 0;
    net->excess[source] -= amount, net->excess[target] += amount;
    for (int32_t to = target, from; to != source && !net->context->status; to = from) {
        from = net->visits[to].parent;
        if (to == net->sink) {
            net->quotas[from] += amount;
        } else if (from == net->sink) {
            net->quotas[to] -= amount;
        } else {
            const int32_t mover = net->visits[to].mover;
            if (!km_held(items, mover, to)) movers[count] = mover, clusters[count++] = to;
            km_items_move(net->context, items, mover, from, to, amount);
        }
        if (count == KM_PANEL || (count && from == source)) {
            welcome(net, margins, movers, clusters, count);
            count = 0;
        }
    }
    return amount;
}

/* Returns the number of paths. */
static int64_t mend(km_network *net, const double *margins) {
    const km_items *items = net->arcs->items;
    const int32_t sink = net->sink;
    int64_t total = 0, paths = 0;
    for (int32_t c = 0; c < sink; c++) {
        const int64_t load = items->loads[c],
                      within = KM_MAX(net->lower[c], KM_MIN(load, net->upper[c]));
        const double premium = net->prices[c] - net->prices[sink];
        net->quotas[c] = premium > 0 ? net->upper[c] : premium < 0 ? net->lower[c] : within;
        net->excess[c] = load - net->quotas[c];
        net->excess[sink] -= net->excess[c];
        total += load;
    }
    const int64_t mean = total / items->count, round = (int64_t)items->count + ROUND_PATHS;
    int64_t moved = 0;
    /* Sources take turns: one that is drained at once fills its neighbors, who then push back. */
    for (int32_t source = 0, idle = 0; idle <= sink; source = source < sink ? source + 1 : 0) {
        idle = net->excess[source] > 0 ? 0 : idle + 1;
        if (idle) continue;
        const int64_t wanted = net->excess[source] / mean;
        const int32_t target = km_find_path(net, source, KM_MIN(wanted, items->count / sink));
        if (target == KM_NONE || km_stopped(net->context, 0)) break;
        straighten(net, source, target);
        moved += augment(net, margins, source, target);
        if (++paths % round) continue;
        if ((double)moved * TRICKLE * sink < (double)mean * (double)round) break;
        moved = 0;
    }
    return paths;
}

static double largest_price(const km_items *items, const double *prices) {
    double largest = 0;
    for (int32_t c = 0; c <= items->clusters; c++) largest = fmax(largest, fabs(prices[c]));
    return largest;
}

static double own_square(const km_context *context, const km_items *items, int64_t item) {
    double square;
    km_interval_filter_verify(context->kernels, &items->gauge, items->rows[item],
                              items->labels + item, 1, &square);
    return square;
}

/* Whether the rounding of the prices hides costs. */
static int is_inflated(km_context *context, const km_items *items, const double *prices) {
    const double price = largest_price(items, prices);
    int64_t votes = 0, total = 0;
    for (int64_t item = 0; item < items->count; item += 1 + items->count / WITNESSES) {
        const double square = own_square(context, items, item);
        votes += square == 0 ? 0 : square * DWARFING < price ? 1 : -1;
    }
    if (votes > 0) return 1;
    for (int32_t c = 0; c < items->clusters; c++) total += items->loads[c];
    double rest = price / INFLATION * (double)(total / items->count);
    for (int32_t item = 0; rest > 0 && item < items->count; item++) {
        if (item % KM_BLOCK == 0 && km_stopped(context, 0)) return 0;
        rest -= km_rate(items, item) * own_square(context, items, item) *
                (double)km_supply(items, item);
    }
    return rest > 0;
}

static void place(km_context *context, km_transport *transport, const int64_t *lower,
                  const int64_t *upper, double *prices, int keeps_ties) {
    km_items *items = &transport->items;
    transport->changed +=
        km_survey_run(context, &transport->survey, &transport->arcs, prices, keeps_ties);
    km_network net = {context, &transport->arcs, items->clusters, lower, upper, .prices = prices};
    km_network_start(&net);
    if (!context->status) transport->paths += mend(&net, transport->survey.margins);
    km_items_round(context, items);
    km_network_free(&net);
}

void km_transport_solve(km_context *context, km_transport *transport, const double *centers,
                        const int64_t *lower, const int64_t *upper, double *prices,
                        int keeps_ties) {
    km_items *items = &transport->items;
    const int64_t k = items->clusters;
    if (!transport->arcs.items)
        km_arcs_new(context, &transport->arcs, items, km_survey_room(items));
    if (context->status) return;
    km_interval_filter_set(context, &items->gauge, centers, k,
                           km_without_quantized(transport->allowed));
    const int has_prices = largest_price(items, prices) > 0;
    transport->changed = transport->paths = 0;
    place(context, transport, lower, upper, prices, keeps_ties);
    if (!has_prices || context->status || !is_inflated(context, items, prices)) return;
    for (int64_t c = 0; c <= k; c++) prices[c] = 0;
    place(context, transport, lower, upper, prices, keeps_ties);
}

void km_transport_free(km_transport *transport) {
    km_interval_filter_free(&transport->items.gauge);
    km_survey_free(&transport->survey);
    km_arcs_free(&transport->arcs);
}
