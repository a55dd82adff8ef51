#include "constrained.h"

#include <math.h>
#include <stdlib.h>

#include "constrained/cost_table.h"
#include "constrained/min_cost_flow.h"

/* Checks a table of every center; or with factors [rows] and potentials [centers], the cheapest
 * few. */
static void check_cost_table(km_context *context, const problem *p, km_node_part part,
                             const double *history, const double *factors,
                             const double *potentials) {
    const int64_t n = p->rows.count, k = p->centers, width = potentials ? KM_MIN(NEAREST, k) : k;
    km_node_costs costs = km_node_costs_new(part, km_node_part_new(NULL, NULL, 0, part.allowed), k,
                                            zeros(n, sizeof(int32_t)), factors, potentials);
    km_cost_table table = km_cost_table_new(&costs, width, zeros(n * width, sizeof(double)),
                                            width < k ? zeros(n * width, sizeof(int32_t)) : NULL);
    for (int step = STEPS - 2; step < STEPS; step++) {
        km_node_costs_set(context, &costs, history + step * k * p->rows.columns);
        km_cost_table_fill(context, &table, NULL);
        for (int64_t i = 0; i < n; i++) {
            int32_t best = 0;
            double least = INFINITY;
            for (int32_t c = 0; c < k; c++) {
                const double term = potentials ? factors[i] * potentials[c] : 0;
                const double value = p->sq_dists[(step * n + i) * k + c] + term;
                require(km_cost_table_exact(&table, i, c) == value,
                        "a value in the cost table differs");
                if (value < least) best = c, least = value;
            }
            require(costs.nearest[i] == best, "the cost table's nearest center differs");
        }
    }
    km_node_costs_free(&costs);
    free(table.entries), free(table.ids), free(costs.nearest);
}

/* Balances the clusters twice. The potentials [centers + 1], out, must prove the labels optimal. */
static void check_min_cost_flow(km_context *context, const problem *p, km_node_part part,
                                const double *history, double *potentials, uint64_t *hash) {
    const int64_t n = p->rows.count, k = p->centers;
    int32_t *labels = zeros(n, sizeof *labels);
    int64_t *loads = zeros(3 * k, sizeof *loads), *lower = loads + k, *upper = lower + k;
    km_min_cost_flow flow =
        km_min_cost_flow_new(km_flow_problem_new(part.filter.data, (int32_t)n, (int32_t)k,
                                                 part.rows, p->weights, NULL, labels, loads),
                             zeros(k, sizeof(double)), part.allowed);
    for (int64_t c = 0; c < k; c++) {
        lower[c] = n / k, upper[c] = n / k + 1;
        flow.assign.margins[c] = p->sq_dists[c] / 16;
    }
    for (int step = 0; step < 2; step++) {
        const double *centers = history + step * k * p->rows.columns;
        const km_dual dual =
            km_min_cost_flow_set(context, &flow, centers, lower, upper, potentials);
        km_dual_predict(context, dual);
        km_dual_newton(context, dual, (km_newton_goal){(double)k, INFINITY, 0});
        km_min_cost_flow_solve(context, &flow, dual, step, INFINITY);
        double rounding = 0;
        for (int64_t c = 0; c <= k; c++) rounding = fmax(rounding, 0x1p-40 * fabs(potentials[c]));
        for (int64_t i = 0; i < n; i++) {
            const double *plain = p->sq_dists + (step * n + i) * k;
            const double rate = p->weights ? p->weights[i] : 1, own = rate * plain[labels[i]];
            for (int64_t c = 0; c < k; c++) {
                require(own * (1 - 0x1p-40) + potentials[labels[i]] <=
                            rate * plain[c] + potentials[c] + rounding,
                        "a row is not in its cheapest cluster");
            }
        }
        for (int64_t c = 0; c < k; c++) {
            const double relative = potentials[c] - potentials[k];
            int64_t load = 0;
            for (int64_t i = 0; i < n; i++) load += labels[i] == c;
            require(load == loads[c] && lower[c] <= load && load <= upper[c], "a load is wrong");
            require(fabs(relative) <= rounding || load == (relative > 0 ? upper : lower)[c],
                    "a bound that does not bind has a potential");
        }
        mix(hash, labels, n, sizeof *labels);
        mix(hash, potentials, k + 1, sizeof *potentials);
    }
    km_min_cost_flow_free(&flow);
    free(labels), free(loads), free(flow.assign.margins);
}

uint64_t run_constrained(km_context *context, const problem *p, km_data *data, km_allowed allowed,
                         const double *history) {
    const int64_t n = p->rows.count, k = p->centers;
    int32_t *rows = zeros(n, sizeof *rows);
    double *factors = zeros(n, sizeof *factors), *potentials = zeros(k + 1, sizeof *potentials);
    for (int32_t i = 0; i < n; i++) rows[i] = i, factors[i] = i % 3;
    const km_node_part part = km_node_part_new(data, rows, n, allowed);
    uint64_t hash = 0;
    if (!allowed.quantized) check_min_cost_flow(context, p, part, history, potentials, &hash);
    for (int64_t c = 0; c < k; c++) potentials[c] = p->sq_dists[c] / 4;
    check_cost_table(context, p, part, history, NULL, NULL);
    check_cost_table(context, p, part, history, factors, potentials);
    free(rows), free(factors), free(potentials);
    return hash;
}
