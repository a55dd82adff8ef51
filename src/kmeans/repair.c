#include "kmeans/repair.h"

#include <string.h>

#include "core/random.h"
#include "kmeans/hartigan.h"
#include "kmeans/split_merge.h"
#include "kmeans/weighted_sampling.h"
#include "matrix/copies.h"

enum {
    ROUND_STEPS = 2,           /* Lloyd steps between two rounds of sure moves */
    MOST_ROUNDS = 40,          /* a round can double a region's centers, so few are ever needed */
    MOST_STEPS = 100,          /* of one descent */
    MOST_HARTIGAN_PASSES = 20, /* likewise */
    HARTIGAN_ROWS = 100,       /* Hartigan moves gain little with more rows a cluster than this, */
    OVERSHOOT_ROWS = 30,       /* and over-relaxation loses with fewer than this */
    PATIENCE = 4,              /* trials end after clusters^2 and so many more have failed */

    /* The budget counts a Lloyd step or a measurement as one pass. */
    MOVES_PASSES = 6, /* finding the splits and merges */
    TRIAL_PASSES = 20 /* the least that repays starting the trials */
};

/* The rounds go on while some move gains this multiple of the clusters' mean gain from a split,
 * or a Lloyd step this share of the cost: clusters that are still forming hide their splits. */
#define NOTABLE_MOVE 0.5
#define NOTABLE_STEP 0.005

/* Lloyd steps overshoot by this share, and end at a gain of this share of a cluster's mean cost. */
#define OVERSHOOT 0.6
#define TOLERANCE 1e-4

/* A trial is given up when it is further behind than so many steps like its last would gain, plus
 * the mean cost of so many rows, which Hartigan moves may gain. */
#define HORIZON 4
#define HARTIGAN_REACH 2

/* Once the neighbors have adapted, a merge often costs only about this share of Ward's figure. */
#define LIKELY_COST 0.7

/* These shares of the trials take any center rather than a little needed one, and put it on a
 * random row rather than into a split. They reach what the estimates cannot see. */
#define ANY_CENTER 0.2
#define ANY_ROW 0.3

typedef struct {
    km_context *context;
    km_partition partition; /* the one on trial */
    km_split_merge moves;   /* of the best so far, as are the next two */
    double cost;
    double *cumulative; /* [rows] the running sum of the rows' costs */
    uint8_t *marks;     /* [clusters] scratch */
    int64_t passes;     /* that are left */
    uint64_t rng_key, draws;
} search;

static size_t center_bytes(const search *state) {
    return (size_t)state->partition.objective.format->columns * sizeof(double);
}

static int has_rows_a_cluster(const search *state, int64_t count) {
    const km_objective *objective = &state->partition.objective;
    return objective->data->rows.count >= count * objective->clusters;
}

static double negligible_gain(const search *state) {
    return TOLERANCE * state->cost / (double)state->partition.objective.clusters;
}

/* Makes the measured partition the best. */
static void keep(search *state) {
    const km_partition *partition = &state->partition;
    km_split_merge_set(state->context, &state->moves, &state->partition);
    if (state->context->status) return;
    state->passes -= MOVES_PASSES;
    state->cost = 0;
    for (int64_t row = 0; row < partition->objective.data->rows.count; row++) {
        state->cost += km_row_weight(&partition->objective, row) * partition->sq_dists[row];
        state->cumulative[row] = state->cost;
    }
}

static void copy_centers(const search *state, const double *from, double *to) {
    const km_objective *objective = &state->partition.objective;
    km_copy_doubles(state->context, from, objective->clusters * objective->format->columns, to);
}

static void restore_centers(search *state) {
    copy_centers(state, state->moves.centers, state->partition.centers);
}

/* Choosing moves. A marked cluster takes part in another move already. */

typedef enum { BEST, PERTURBED, ANY } choice;

static double draw(search *state) { return km_uniform(state->rng_key, state->draws++); }

/* A random factor on a gain or a cost, which lets even a poor candidate win now and then. */
static double handicap(search *state, choice how) {
    const double uniform = how == BEST ? 1 : draw(state);
    return uniform * uniform;
}

/* Marks and returns a cluster whose split gains much, or -1. */
static int64_t choose_split(search *state, choice how) {
    int64_t chosen = -1;
    double most = 0;
    for (int64_t cluster = 0; cluster < state->partition.objective.clusters; cluster++) {
        if (state->marks[cluster]) continue;
        const double gain = state->moves.clusters[cluster].split_gain * handicap(state, how);
        if (gain > most) most = gain, chosen = cluster;
    }
    if (chosen >= 0) state->marks[chosen] = 1;
    return chosen;
}

/* Marks and returns a cluster whose merge costs little, or -1. Of the marked clusters, only
 * `shared` may be its partner. */
static int64_t choose_merge(search *state, choice how, int64_t shared) {
    int64_t chosen = -1;
    double least = INFINITY;
    for (int64_t cluster = 0; cluster < state->partition.objective.clusters; cluster++) {
        const km_cluster_moves *own = state->moves.clusters + cluster;
        if (state->marks[cluster] || own->merge_cost == INFINITY) continue;
        if (state->marks[own->partner] && own->partner != shared) continue;
        const double cost = (how == ANY ? 1 : own->merge_cost) / handicap(state, how);
        if (cost < least) least = cost, chosen = cluster;
    }
    if (chosen >= 0) state->marks[chosen] = state->marks[state->moves.clusters[chosen].partner] = 1;
    return chosen;
}

static void begin_moves(search *state) {
    restore_centers(state);
    memset(state->marks, 0, (size_t)state->partition.objective.clusters);
}

/* From the best centers, makes the moves that gain if merges cost this share of their figure.
 * Returns the largest net gain of one, or 0. If `may_overlap`, a move may merge into the cluster
 * that it splits, and its gain is then only an estimate. */
static double make_gainful_moves(search *state, double share, int may_overlap) {
    const km_objective *objective = &state->partition.objective;
    const km_cluster_moves *clusters = state->moves.clusters;
    double largest = 0;
    begin_moves(state);
    for (;;) {
        const int64_t split = choose_split(state, BEST);
        const int64_t merged = choose_merge(state, BEST, may_overlap ? split : -1);
        if (split < 0 || merged < 0) return largest;
        const double gain = clusters[split].split_gain - share * clusters[merged].merge_cost;
        if (!(gain > 0)) return largest;
        largest = KM_MAX(largest, gain);
        km_apply_merge(objective, &state->moves, merged, state->partition.centers);
        km_apply_split(objective, &state->moves, split, merged, state->partition.centers);
    }
}

/* From the best centers, moves one at random. Returns 0 if it found none that may move. */
static int make_random_move(search *state) {
    const km_objective *objective = &state->partition.objective;
    const km_rows *rows = &objective->data->rows;
    double *centers = state->partition.centers;
    begin_moves(state);
    const int64_t split = draw(state) < ANY_ROW ? -1 : choose_split(state, PERTURBED);
    const int64_t merged = choose_merge(state, draw(state) < ANY_CENTER ? ANY : PERTURBED, split);
    if (merged < 0) return 0;
    km_apply_merge(objective, &state->moves, merged, centers);
    if (split >= 0) {
        km_apply_split(objective, &state->moves, split, merged, centers);
        return 1;
    }
    double point;
    int64_t row;
    km_stratified_points(km_random(state->rng_key, state->draws++), state->cost, 1, &point);
    km_inverse_cdf(state->cumulative, rows->count, &point, 1, &row);
    km_read_row(rows, row, centers + merged * rows->columns);
    return 1;
}

/* Descending. Each of these leaves the partition measured. */

static void measure(search *state) {
    km_partition_measure(state->context, &state->partition);
    state->passes--;
}

/* Takes up to `count` Lloyd steps, and returns the gain of the last, or 0 if that is negligible.
 * `continues` says that the centers are those of an earlier step. */
static double take_steps(search *state, int64_t count, int continues) {
    const double overshoot = has_rows_a_cluster(state, OVERSHOOT_ROWS) ? OVERSHOOT : 0;
    double gain = INFINITY;
    for (int64_t step = 0; step < count && gain > 0; step++, state->passes--) {
        gain =
            km_partition_step(state->context, &state->partition, step || continues ? overshoot : 0);
        if (gain <= negligible_gain(state)) gain = 0;
    }
    measure(state);
    return gain;
}

/* About how many distances by the reference formula take as long as a Lloyd step. */
static int64_t distances_a_pass(const km_objective *objective) {
    return objective->data->rows.count * (2 + objective->clusters / KM_PANEL);
}

/* Hartigan moves. If `is_trial`, they begin with the clusters that differ from the best ones. */
static void move_rows(search *state, int is_trial) {
    km_partition *partition = &state->partition;
    const int64_t columns = partition->objective.format->columns;
    if (state->context->status || has_rows_a_cluster(state, HARTIGAN_ROWS)) return;
    for (int64_t cluster = 0; cluster < partition->objective.clusters; cluster++) {
        const int64_t at = cluster * columns;
        state->marks[cluster] = !is_trial || memcmp(partition->centers + at,
                                                    state->moves.centers + at, center_bytes(state));
    }
    for (int pass = 0; pass < MOST_HARTIGAN_PASSES && (pass == 0 || state->passes > 0); pass++) {
        const km_hartigan_counts counts = km_hartigan_pass(state->context, partition, state->marks);
        state->passes -= 1 + counts.distances / distances_a_pass(&partition->objective);
        if (counts.moves == 0) break;
        measure(state);
    }
}

/* Descends after a move, but gives up once the best cost seems out of reach. That is checked
 * whenever the number of steps has doubled. */
static void descend(search *state) {
    const km_partition *partition = &state->partition;
    const double row_cost = state->cost / (double)partition->objective.data->rows.count;
    const double reach = has_rows_a_cluster(state, HARTIGAN_ROWS) ? 0 : HARTIGAN_REACH * row_cost;
    double gain = INFINITY;
    for (int64_t done = 0; gain > 0 && done < MOST_STEPS; done += KM_MAX(done, ROUND_STEPS)) {
        gain = take_steps(state, KM_MAX(done, ROUND_STEPS), done > 0);
        if (partition->cost - state->cost > HORIZON * gain + reach) return;
    }
    if (partition->cost != state->cost) move_rows(state, 1);
}

/* The two stages. Each leaves its result in the partition's centers. */

static double mean_split_gain(const search *state) {
    const int64_t clusters = state->partition.objective.clusters;
    double sum = 0;
    for (int64_t cluster = 0; cluster < clusters; cluster++)
        sum += state->moves.clusters[cluster].split_gain;
    return sum / (double)clusters;
}

static void make_sure_rounds(search *state) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const double step_gain = take_steps(state, ROUND_STEPS, 0);
        /* Overlapping moves may fail, and so may those whose gain is mere rounding. */
        if (round > 0 && state->partition.cost >= state->cost) {
            restore_centers(state);
            return;
        }
        keep(state);
        if (state->context->status) return;
        const double notable = NOTABLE_MOVE * mean_split_gain(state);
        if (make_gainful_moves(state, 1, 0) > notable) continue;
        if (make_gainful_moves(state, 1, 1) > notable) continue;
        make_gainful_moves(state, 1, 0);
        if (step_gain <= NOTABLE_STEP * state->cost) return;
    }
}

/* Whether another center is now nearer to a kept one's last place than itself. A trial can draw a
 * kept center away to the rows of the one that it removed. */
static int displaces_kept_center(const search *state) {
    const km_kernels *kernels = state->context->kernels;
    const int64_t columns = state->partition.objective.format->columns;
    const double *centers = state->partition.centers;
    for (int64_t kept = 0; kept < state->moves.kept; kept++) {
        const double *place = state->moves.centers + kept * columns;
        const double own = km_point_sq_dist(kernels, place, centers + kept * columns, columns);
        for (int64_t other = 0; own > 0 && other < state->partition.objective.clusters; other++) {
            if (km_point_sq_dist(kernels, place, centers + other * columns, columns) < own)
                return 1;
        }
    }
    return 0;
}

/* After each success, the first trial makes all moves that are likely to gain, and the second
 * those that are sure to. */
static void make_trials(search *state) {
    const int64_t clusters = state->partition.objective.clusters;
    take_steps(state, KM_MIN(MOST_STEPS, state->passes), 0);
    move_rows(state, 0);
    keep(state);
    for (int64_t failures = 0; failures < PATIENCE + clusters * clusters;) {
        if (state->context->status || state->passes <= 0 || state->cost == 0) break;
        const int has_moved = (failures < 2 && make_gainful_moves(state, failures ? 1 : LIKELY_COST,
                                                                  !failures) > 0) ||
                              make_random_move(state);
        failures++;
        if (!has_moved) continue;
        descend(state);
        const int gains = state->partition.cost < state->cost - negligible_gain(state);
        if (gains && !displaces_kept_center(state)) keep(state), failures = 0;
    }
    restore_centers(state);
}

void km_repair(km_context *context, const km_objective *objective, km_allowed allowed, int64_t kept,
               int64_t passes, uint64_t rng_key, double *centers) {
    const int64_t likely_steps = KM_MAX(passes, 4 * ROUND_STEPS);
    search state = {.context = context,
                    .partition = km_partition_new(context, objective, allowed, likely_steps),
                    .moves = km_split_merge_new(context, objective, kept),
                    .cumulative = km_allocate(context, objective->data->rows.count, sizeof(double)),
                    .marks = km_allocate(context, objective->clusters, 1),
                    .passes = passes,
                    .rng_key = rng_key};
    copy_centers(&state, centers, state.partition.centers);
    if (!context->status) make_sure_rounds(&state);
    if (!context->status && state.passes >= TRIAL_PASSES) make_trials(&state);
    copy_centers(&state, state.partition.centers, centers);
    km_partition_free(&state.partition);
    km_split_merge_free(&state.moves);
    km_free(state.cumulative);
    km_free(state.marks);
}
