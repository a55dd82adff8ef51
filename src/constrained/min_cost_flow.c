#include "constrained/min_cost_flow.h"

#include <math.h>

#include "constrained/shortest_paths.h"
#include "assign/plan.h"

/* Starting from zero, no potential comes to exceed the whole cost. One that is so many times that
 * cost is left over from earlier centers. */
#define INFLATION 16

/* A far outlier rightly has a potential whose rounding hides the others' costs: this many times the
 * squared distances of most of so many rows. Only paths from zero potentials then keep those rows
 * near their centers. */
#define DOMINANCE 0x1p40
enum { SAMPLED_ROWS = 64 };

/* Paths can pass one tiny supplier to and fro, and gain only its supply each time. So they end when
 * a round, of one path a supplier and so many more, moves under 1 / (STALL_FACTOR x clusters) of a
 * mean supply a path. Equal supplies never do that. */
enum { ROUND_PATHS = 1024, STALL_FACTOR = 16 };

/* A split supplier that would enter a cluster and leave it again goes straight on. Otherwise its
 * part in that cluster, however small, limits this path and all the next. */
static void remove_detours(km_network *net, int32_t source, int32_t target) {
    for (int32_t to = target; to != source;) {
        km_visit *last = net->visits + to;
        const km_visit *before = net->visits + last->parent;
        const int is_detour = to != net->sink && last->parent != net->sink &&
                              last->parent != source && before->parent != net->sink &&
                              before->supplier == last->supplier;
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
                                 ? km_residual(net, from, to)
                                 : km_held(net->moves->problem, net->visits[to].supplier, from);
        amount = KM_MIN(amount, room);
    }
    return amount;
}

/* Lists the moves of suppliers that are new to their clusters. */
static void list_new_moves(km_network *net, const double *margins, const int32_t *suppliers,
                           const int32_t *clusters, int32_t count) {
    km_move_heaps *moves = net->moves;
    const km_interval_filter *filter = &moves->problem->filter;
    int32_t rows[KM_PANEL];
    for (int32_t i = 0; i < count; i++) rows[i] = moves->problem->rows[suppliers[i]];
    const km_interval_batch *batch =
        km_interval_filter_run(net->context, filter, 0, rows, count, 0);
    for (int32_t i = 0; batch && i < count; i++) {
        const int32_t shorter =
            km_moves_arrive(net->context, moves, suppliers[i], clusters[i],
                            batch->low + i * filter->stride, net->potentials, margins);
        for (int32_t j = 0; j < shorter; j++) km_note_shorter(net, clusters[i], moves->targets[j]);
    }
}

/* Returns the amount moved. */
static int64_t augment(km_network *net, const double *margins, int32_t source, int32_t target) {
    km_flow_problem *problem = net->moves->problem;
    const int64_t amount = capacity_of_path(net, source, target);
    int32_t suppliers[KM_PANEL], clusters[KM_PANEL], count = 0;
    net->excess[source] -= amount, net->excess[target] += amount;
    for (int32_t to = target, from; to != source && !net->context->status; to = from) {
        from = net->visits[to].parent;
        if (to == net->sink) {
            net->sink_flows[from] += amount;
        } else if (from == net->sink) {
            net->sink_flows[to] -= amount;
        } else {
            const int32_t supplier = net->visits[to].supplier;
            if (!km_held(problem, supplier, to))
                suppliers[count] = supplier, clusters[count++] = to;
            km_flow_move(net->context, problem, supplier, from, to, amount);
        }
        if (count == KM_PANEL || (count && from == source)) {
            list_new_moves(net, margins, suppliers, clusters, count);
            count = 0;
        }
    }
    return amount;
}

/* Returns the number of paths, or KM_NONE if the imbalance is hopeless. */
static int64_t successive_shortest_paths(km_network *net, const double *margins, double hopeless) {
    const km_flow_problem *problem = net->moves->problem;
    const int32_t sink = net->sink;
    int64_t total = 0, paths = 0;
    for (int32_t c = 0; c < sink; c++) {
        KM_ASSERT(0 <= net->lower[c] && net->lower[c] <= net->upper[c]);
        const int64_t load = problem->loads[c],
                      within = KM_MAX(net->lower[c], KM_MIN(load, net->upper[c]));
        const double relative = net->potentials[c] - net->potentials[sink];
        net->sink_flows[c] = relative > 0 ? net->upper[c] : relative < 0 ? net->lower[c] : within;
        net->excess[c] = load - net->sink_flows[c];
        net->excess[sink] -= net->excess[c];
        total += load;
    }
    const int64_t mean = total / problem->count, round = (int64_t)problem->count + ROUND_PATHS;
    double imbalance = 0;
    for (int32_t c = 0; c <= sink; c++) imbalance += (double)KM_MAX(net->excess[c], 0);
    if (imbalance > hopeless * (double)mean) return KM_NONE;
    int64_t moved = 0;
    /* Sources take turns: one that is drained at once fills its neighbors, who then push back. */
    for (int32_t source = 0, idle = 0; idle <= sink; source = source < sink ? source + 1 : 0) {
        idle = net->excess[source] > 0 ? 0 : idle + 1;
        if (idle) continue;
        const int64_t wanted = net->excess[source] / mean;
        const int32_t target = km_find_path(net, source, KM_MIN(wanted, problem->count / sink));
        if (target == KM_NONE || km_stopped(net->context, 0)) break;
        remove_detours(net, source, target);
        moved += augment(net, margins, source, target);
        if (++paths % round) continue;
        if ((double)moved * STALL_FACTOR * sink < (double)mean * (double)round) break;
        moved = 0;
    }
    return paths;
}

static double largest_potential(const km_flow_problem *problem, const double *potentials) {
    double largest = 0;
    for (int32_t c = 0; c <= problem->clusters; c++) largest = fmax(largest, fabs(potentials[c]));
    return largest;
}

static double own_sq_dist(const km_context *context, const km_flow_problem *problem,
                          int64_t supplier) {
    double sq_dist;
    km_interval_filter_verify(context->kernels, &problem->filter, problem->rows[supplier],
                              problem->labels + supplier, 1, &sq_dist);
    return sq_dist;
}

/* Whether the rounding of the potentials hides costs. */
static int hides_costs(km_context *context, const km_flow_problem *problem,
                       const double *potentials) {
    const double potential = largest_potential(problem, potentials);
    int64_t votes = 0, total = 0;
    for (int64_t supplier = 0; supplier < problem->count;
         supplier += 1 + problem->count / SAMPLED_ROWS) {
        const double sq_dist = own_sq_dist(context, problem, supplier);
        votes += sq_dist == 0 ? 0 : sq_dist * DOMINANCE < potential ? 1 : -1;
    }
    if (votes > 0) return 1;
    for (int32_t c = 0; c < problem->clusters; c++) total += problem->loads[c];
    double rest = potential / INFLATION * (double)(total / problem->count);
    for (int32_t supplier = 0; rest > 0 && supplier < problem->count; supplier++) {
        if (supplier % KM_BLOCK == 0 && km_stopped(context, 0)) return 0;
        rest -= km_rate(problem, supplier) * own_sq_dist(context, problem, supplier) *
                (double)km_supply(problem, supplier);
    }
    return rest > 0;
}

static int solve_from_potentials(km_context *context, km_min_cost_flow *flow, km_dual dual,
                                 int keeps_ties, double hopeless) {
    const km_priced_options options = {.keeps_ties = keeps_ties, .moves = &flow->moves};
    flow->changed +=
        km_priced_assign_run(context, &flow->assign, dual.problem, dual.potentials, options);
    km_network net = km_network_new(context, &flow->moves, dual.lower, dual.upper, dual.potentials);
    const int64_t paths =
        context->status ? 0 : successive_shortest_paths(&net, flow->assign.margins, hopeless);
    flow->paths += KM_MAX(paths, 0);
    km_flow_round(context, dual.problem);
    km_network_free(&net);
    return paths != KM_NONE;
}

km_dual km_min_cost_flow_set(km_context *context, km_min_cost_flow *flow, const double *centers,
                             const int64_t *lower, const int64_t *upper, double *potentials) {
    km_flow_problem *problem = &flow->problem;
    km_interval_filter_set(context, &problem->filter, centers, problem->clusters,
                           km_without_quantized(flow->allowed));
    flow->changed = flow->paths = 0;
    return (km_dual){problem, &flow->assign, &flow->graph, lower, upper, potentials};
}

int km_min_cost_flow_solve(km_context *context, km_min_cost_flow *flow, km_dual dual,
                           int keeps_ties, double hopeless) {
    km_flow_problem *problem = &flow->problem;
    if (!flow->moves.problem)
        km_moves_new(context, &flow->moves, problem, km_priced_assign_room(problem));
    const int has_potentials = largest_potential(problem, dual.potentials) > 0;
    if (context->status || !solve_from_potentials(context, flow, dual, keeps_ties, hopeless))
        return 0;
    if (!has_potentials || context->status || !hides_costs(context, problem, dual.potentials))
        return 1;
    for (int64_t c = 0; c <= problem->clusters; c++) dual.potentials[c] = 0;
    return solve_from_potentials(context, flow, dual, keeps_ties, INFINITY);
}

void km_min_cost_flow_free(km_min_cost_flow *flow) {
    km_cluster_graph_free(&flow->graph);
    km_interval_filter_free(&flow->problem.filter);
    km_priced_assign_free(&flow->assign);
    km_moves_free(&flow->moves);
}
