#include "constrained/dual_newton.h"

#include <math.h>
#include <string.h>

#include "constrained/smoothed_loads.h"
#include "core/union_find.h"

enum {
    MOST_PASSES = 6,
    MOST_RETAKES = 2,
    MOST_STEPS = 6,  /* after one pass */
    MOST_SOLVES = 4, /* for one step */
    AIM = 4,         /* the tolerance over the imbalance that steps aim at */
};

/* A step should change a difference of potentials by at most this many times its two margins.
 * Farther out, the candidates say nothing of how much supply crosses. */
#define REACH 3
/* A step that leaves more than this share of the imbalance is the last after its pass. */
#define STALL 0.8

typedef struct {
    km_context *context;
    km_dual dual;
    int32_t clusters;
    int64_t total;
    double mean; /* supply */
    /* The next are [clusters + 1]. */
    double *added, *excess, *diagonal, *step; /* added: to the loads, by smoothing or prediction */
    double *start, *last;                     /* potentials: of the pass, and before the step */
    double *best;                             /* potentials of the pass that came nearest */
    double *margins;                          /* of the pass */
    km_keyed *order;
    int32_t *parents;
    int32_t *labels; /* [suppliers] before a step that a pass has yet to judge */
} newton;

static newton newton_new(km_context *context, km_dual dual) {
    const int64_t size = dual.problem->clusters + 1;
    newton self = {.context = context, .dual = dual, .clusters = dual.problem->clusters};
    self.added = km_allocate_zeros(context, 8 * size, sizeof *self.added);
    self.order = km_allocate(context, size, sizeof *self.order);
    self.parents = km_allocate(context, size, sizeof *self.parents);
    if (context->status) return self;
    self.excess = self.added + size, self.diagonal = self.excess + size;
    self.step = self.diagonal + size, self.start = self.step + size;
    self.last = self.start + size, self.best = self.last + size, self.margins = self.best + size;
    return self;
}

static void newton_free(newton *self) {
    void *owned[] = {self->added, self->order, self->parents, self->labels};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
}

static void copy_potentials(const newton *self, double *to, const double *from) {
    memcpy(to, from, (size_t)(self->clusters + 1) * sizeof *to);
}

static void count_supply(newton *self) {
    self->total = 0;
    for (int32_t c = 0; c < self->clusters; c++) self->total += self->dual.problem->loads[c];
    self->mean = (double)self->total / self->dual.problem->count;
}

/* Makes the last pass the one that steps start from. */
static void start_from_pass(newton *self) {
    const km_dual *dual = &self->dual;
    copy_potentials(self, self->start, dual->potentials);
    memcpy(self->margins, dual->assign->last_margins, (size_t)self->clusters * sizeof(double));
    km_link_candidates(self->context, dual->problem, dual->assign, self->margins, self->mean,
                       dual->graph);
}

/* Moves the sink's potential, unless the loads that the potentials ask for admit the supply. */
static void place_sink(newton *self) {
    const km_dual *dual = &self->dual;
    double *sink = dual->potentials + self->clusters;
    int64_t least = 0, most = 0, filled = 0;
    for (int32_t c = 0; c < self->clusters; c++) {
        least += (dual->potentials[c] > *sink ? dual->upper : dual->lower)[c];
        most += (dual->potentials[c] < *sink ? dual->lower : dual->upper)[c];
        filled += dual->lower[c];
        self->order[c] = (km_keyed){-dual->potentials[c], c};
    }
    if (least <= self->total && self->total <= most) return;
    km_sort(self->order, self->clusters);
    for (int32_t i = 0; i < self->clusters && (!i || filled < self->total); i++) {
        filled += dual->upper[self->order[i].id] - dual->lower[self->order[i].id];
        *sink = -self->order[i].key;
    }
}

/* How far a cluster's load, plus `added`, lies above what its potential asks for. */
static double excess_of(const newton *self, int32_t c, double added) {
    const km_dual *dual = &self->dual;
    const double relative = dual->potentials[c] - dual->potentials[self->clusters];
    const int64_t load = dual->problem->loads[c];
    const double low = (double)(load - (relative < 0 ? dual->lower : dual->upper)[c]);
    const double high = (double)(load - (relative > 0 ? dual->upper : dual->lower)[c]);
    return KM_MAX(low / self->mean + added, KM_MIN(0, high / self->mean + added));
}

static double imbalance(newton *self) {
    double sum = 0;
    place_sink(self);
    for (int32_t c = 0; c < self->clusters; c++) sum += fabs(excess_of(self, c, 0));
    return sum / 2;
}

/* A cluster that its bound keeps from being empty must not be, or its center would be moved. */
static int is_within(const newton *self, double imbalance, double tolerance) {
    for (int32_t c = 0; c < self->clusters; c++) {
        if (self->dual.lower[c] && !self->dual.problem->loads[c]) return 0;
    }
    return imbalance <= tolerance;
}

static int has_range(const newton *self, int32_t c) {
    return (double)(self->dual.upper[c] - self->dual.lower[c]) > self->mean;
}

/* Sets the excesses, and the diagonal that the Laplacian gets. A cluster whose load has a range
 * stays at the sink's potential while the load is within it. A component of the graph without such
 * a cluster cannot shed its net excess, and moves by twice its widest margin in search of others.
 * A prediction leaves the present excess alone, since its step is not limited to the reach. */
static void set_diagonal(newton *self, int predicts) {
    const int32_t k = self->clusters;
    const km_cluster_graph *graph = self->dual.graph;
    double *nets = self->step;
    km_keyed *widest = self->order; /* with the component's size as the id */
    for (int32_t c = 0; c <= k; c++) self->parents[c] = c, nets[c] = 0, widest[c] = (km_keyed){0};
    for (int32_t i = 1; i < graph->count; i++) {
        if (graph->edges[i].weight > 0)
            km_join_sets(self->parents, graph->edges[i].one, graph->edges[i].other);
    }
    for (int32_t c = 0; c < k; c++) {
        self->excess[c] = excess_of(self, c, self->added[c]);
        const int stays = has_range(self, c) && self->excess[c] == 0 &&
                          self->dual.potentials[c] == self->dual.potentials[k];
        if (predicts && !stays) self->excess[c] -= excess_of(self, c, 0);
        self->diagonal[c] = stays ? INFINITY : 0;
        if (stays) km_join_sets(self->parents, c, k);
    }
    for (int32_t c = 0; c < k; c++) {
        const int32_t root = km_find_root(self->parents, c);
        nets[root] += self->excess[c];
        widest[root] = (km_keyed){KM_MAX(widest[root].key, self->margins[c]), widest[root].id + 1};
    }
    for (int32_t c = 0; c < k; c++) {
        const int32_t root = km_find_root(self->parents, c);
        const int is_free = root != km_find_root(self->parents, k);
        /* The least net excess keeps the system regular in spite of rounding. */
        const double net = KM_MAX(is_free * fabs(nets[root]), 0x1p-10);
        self->diagonal[c] += net / (2 * widest[root].key * widest[root].id);
    }
}

/* Makes the edges stiffer that the step stretches beyond their reach, and tells whether any is. */
static int stiffen(newton *self) {
    km_cluster_graph *graph = self->dual.graph;
    int is_beyond = 0;
    for (km_cluster_edge *edge = graph->edges + 1; edge < graph->edges + graph->count; edge++) {
        const double reach = REACH * (self->margins[edge->one] + self->margins[edge->other]);
        const double change = fabs(self->step[edge->one] - self->step[edge->other]);
        if (change > reach) edge->weight *= 2 * change / reach, is_beyond = 1;
    }
    return is_beyond;
}

/* Stops each cluster whose load has a range at the sink's potential, since passing that would ask
 * for its other bound. Tells whether any has to. */
static int stop_at_sink(newton *self) {
    const double *potentials = self->dual.potentials, sink = potentials[self->clusters];
    int stops = 0;
    for (int32_t c = 0; c < self->clusters; c++) {
        const double before = potentials[c], after = before + self->step[c];
        const int crosses = before == sink ? self->step[c] * self->excess[c] < 0
                                           : (before < sink) != (after < sink);
        if (crosses && has_range(self, c) && self->diagonal[c] < INFINITY)
            self->diagonal[c] = INFINITY, self->step[c] = sink - before, stops = 1;
    }
    return stops;
}

static void take_step(newton *self, int predicts) {
    double *potentials = self->dual.potentials;
    set_diagonal(self, predicts);
    memset(self->step, 0, (size_t)self->clusters * sizeof *self->step);
    for (int solves = 0, repeats = 1; repeats && solves < MOST_SOLVES; solves++) {
        km_cluster_graph_solve(self->dual.graph, self->diagonal, self->excess, self->step);
        repeats = stop_at_sink(self);
        repeats |= !predicts && stiffen(self);
    }
    for (int32_t c = 0; c < self->clusters; c++) {
        const double after = potentials[self->diagonal[c] < INFINITY ? c : self->clusters] +
                             (self->diagonal[c] < INFINITY ? self->step[c] : 0);
        if (fabs(after) < 0x1p1000) potentials[c] = after;
    }
}

/* How much the difference of potentials along an edge has changed since the start. */
static double change_along(const newton *self, const km_cluster_edge *edge) {
    const double *potentials = self->dual.potentials;
    return fabs((potentials[edge->one] - self->start[edge->one]) -
                (potentials[edge->other] - self->start[edge->other]));
}

/* About how much supply has been drawn to clusters that are not among its candidates. */
static double unlisted_supply(const newton *self) {
    const km_cluster_graph *graph = self->dual.graph;
    double sum = 0;
    for (km_cluster_edge *edge = graph->edges + 1; edge < graph->edges + graph->count; edge++) {
        const double margin = self->margins[edge->one] + self->margins[edge->other];
        sum += edge->density * KM_MAX(change_along(self, edge) - margin, 0);
    }
    return sum;
}

/* Takes back a step that a pass has found too long, and takes another. Where more supply has
 * crossed than the density foretold, that becomes twice the slope of the secant. */
static void retake_step(newton *self) {
    km_flow_problem *problem = self->dual.problem;
    km_cluster_graph *graph = self->dual.graph;
    for (int32_t i = 1; i < graph->count; i++) graph->edges[i].weight = 0;
    for (int32_t supplier = 0; supplier < problem->count; supplier++) {
        const int32_t before = self->labels[supplier], after = problem->labels[supplier];
        if (before == after) continue;
        const int64_t supply = km_supply(problem, supplier);
        km_cluster_graph_add(graph, before, after, (double)supply);
        km_flow_move(self->context, problem, supplier, after, before, supply);
    }
    for (km_cluster_edge *edge = graph->edges + 1; edge < graph->edges + graph->count; edge++) {
        const double change = change_along(self, edge), crossed = edge->weight / self->mean;
        if (change > 0 && crossed > 1.5 * edge->density * change)
            edge->density = 2 * crossed / change;
        edge->weight = edge->density;
    }
    copy_potentials(self, self->dual.potentials, self->start);
    memcpy(self->dual.assign->margins, self->margins, (size_t)self->clusters * sizeof(double));
    memset(self->added, 0, (size_t)self->clusters * sizeof *self->added);
    take_step(self, 0);
}

/* Relabels, and shares about so many suppliers, and four more for each cluster. */
static void smooth(newton *self, double shared) {
    const km_dual *dual = &self->dual;
    const double smoothing =
        (shared + 4.0 * self->clusters) / (double)(1 + dual->assign->candidate_count / 2);
    km_smooth_loads(dual->problem, dual->assign->candidates, dual->potentials, self->margins,
                    KM_MIN(smoothing, 0.5), self->mean, dual->graph, self->added);
}

/* Takes steps for as long as the candidates can judge them, and lowers the imbalance. Tells whether
 * it has ended with a step that only a pass can judge. */
static int descend(newton *self, double tolerance, double *least) {
    double *potentials = self->dual.potentials;
    smooth(self, 4 * *least);
    for (int steps = 0; steps < MOST_STEPS && !is_within(self, *least, tolerance / AIM); steps++) {
        if (km_stopped(self->context, 0)) break;
        copy_potentials(self, self->last, potentials);
        take_step(self, 0);
        const int is_optional = is_within(self, *least, tolerance);
        if (!(unlisted_supply(self) <= tolerance / (is_optional ? AIM * AIM : AIM))) {
            if (!is_optional) return 1;
            copy_potentials(self, potentials, self->last);
            break;
        }
        smooth(self, *least);
        const double before = *least, after = imbalance(self);
        if (after >= before) copy_potentials(self, potentials, self->last), smooth(self, 0);
        if ((*least = KM_MIN(before, after)) > STALL * before) break;
    }
    return 0;
}

static km_newton_result iterate(newton *self, km_newton_goal goal) {
    km_context *context = self->context;
    const km_dual *dual = &self->dual;
    km_flow_problem *problem = dual->problem;
    km_newton_result result = {0};
    double least = INFINITY;
    int retakes = 0;
    int is_pending = 0; /* whether the last step has yet to be judged */
    while (!result.is_met && result.passes < MOST_PASSES) {
        const km_priced_options options = {.only_open = goal.only_open && !result.passes};
        const int64_t changed =
            km_priced_assign_run(context, dual->assign, problem, dual->potentials, options);
        if (context->status) return result;
        if (!result.passes++) result.changed = changed, count_supply(self);
        const double now = imbalance(self);
        if (is_pending && now >= result.imbalance && !is_within(self, now, goal.tolerance)) {
            if (++retakes > MOST_RETAKES) break;
            retake_step(self);
            continue;
        }
        result.imbalance = now, is_pending = 0;
        if (now < least) least = now, copy_potentials(self, self->best, dual->potentials);
        if (now > goal.hopeless) break;
        if (!is_within(self, now, goal.tolerance / AIM)) {
            start_from_pass(self);
            is_pending = !context->status && descend(self, goal.tolerance, &result.imbalance);
        }
        result.is_met = is_within(self, result.imbalance, goal.tolerance);
        if (is_pending) {
            const size_t bytes = (size_t)problem->count * sizeof *self->labels;
            if (!self->labels) self->labels = km_allocate(context, 1, bytes);
            if (self->labels) memcpy(self->labels, problem->labels, bytes);
            copy_potentials(self, self->start, self->last);
        }
        if (!is_pending && result.imbalance > STALL * now) break;
    }
    if (!result.is_met)
        copy_potentials(self, dual->potentials, self->best), result.imbalance = least;
    return result;
}

km_newton_result km_dual_newton(km_context *context, km_dual dual, km_newton_goal goal) {
    newton self = newton_new(context, dual);
    const km_newton_result result = context->status ? (km_newton_result){0} : iterate(&self, goal);
    newton_free(&self);
    return result;
}

void km_dual_predict(km_context *context, km_dual dual) {
    if (!dual.assign->candidates) return;
    newton self = newton_new(context, dual);
    if (!context->status) count_supply(&self), start_from_pass(&self);
    if (!context->status) {
        km_predict_loads(context, dual.problem, dual.assign, self.margins, self.mean, dual.graph,
                         self.added);
    }
    if (!context->status) take_step(&self, 1);
    newton_free(&self);
}
