#include "kmeans/repair.h"

#include <string.h>

#include "core/random.h"
#include "kmeans/hartigan.h"
#include "kmeans/split_merge.h"
#include "kmeans/weighted_sampling.h"

#define ROUND_STEPS 2
#define MOST_ROUNDS 12
#define NOTABLE_MOVE 0.1
#define SLACK 1
#define OVERSHOOT 0.6
#define TOLERANCE 0.0001
#define HORIZON 8
#define FEW_ROWS 100
#define HARTIGAN_REACH 1
#define RANDOM_SHARE 0.33
#define SPLIT_NOISE 2
#define MERGE_NOISE 2
#define PATIENCE 2
#define MERGES 1
#define MANY_ROWS 30
#define FIRST_STEPS 2
enum { MOVES_PASSES = 6, HARTIGAN_PASSES = 2, MOST_HARTIGAN_PASSES = 20, MOST_STEPS = 100 };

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

static double draw(search *state) { return km_uniform(state->rng_key, state->draws++); }

static size_t center_bytes(const search *state) {
    return (size_t)state->partition.objective.format->columns * sizeof(double);
}

static double rows_per_cluster(const search *state) {
    const km_objective *objective = &state->partition.objective;
    return (double)objective->data->rows.count / (double)objective->clusters;
}

static void measure(search *state) {
    km_partition_measure(state->context, &state->partition);
    state->passes--;
}

/* Makes up to `count` Lloyd steps, and returns the gain of the last, or 0 once that is negligible.
 */
static double take_steps(search *state, int64_t count, int is_first) {
    const double overshoot = rows_per_cluster(state) < MANY_ROWS ? 0 : OVERSHOOT;
    double gain = 0;
    for (int64_t step = 0; step < count; step++) {
        gain = km_partition_step(state->context, &state->partition,
                                 is_first && step == 0 ? 0 : overshoot);
        state->passes--;
        if (gain <= TOLERANCE * state->cost / (double)state->partition.objective.clusters) return 0;
    }
    return gain;
}

/* Makes the measured partition the best. */
static void keep(search *state) {
    const km_partition *partition = &state->partition;
    km_split_merge_set(state->context, &state->moves, &state->partition);
    if (state->context->status) return;
    state->passes -= MOVES_PASSES;
    state->cost = partition->cost;
    double sum = 0;
    for (int64_t row = 0; row < partition->objective.data->rows.count; row++) {
        sum += km_row_weight(&partition->objective, row) * partition->sq_dists[row];
        state->cumulative[row] = sum;
    }
}

static void restore_centers(search *state) {
    memcpy(state->partition.centers, state->moves.centers,
           (size_t)state->partition.objective.clusters * center_bytes(state));
}

static double noise(search *state, int level) {
    double factor = 1;
    const double u = level ? draw(state) : 1;
    while (level--) factor *= u;
    return factor;
}

/* The unmarked cluster whose split gains most, or -1. */
static int64_t best_split(search *state, int level) {
    int64_t best = -1;
    double most = 0;
    for (int64_t c = 0; c < state->partition.objective.clusters; c++) {
        const double gain = state->moves.clusters[c].split_gain * noise(state, level);
        if (!state->marks[c] && gain > most) most = gain, best = c;
    }
    return best;
}

/* The unmarked cluster that merges most cheaply into an unmarked one, or -1. */
static int64_t best_merge(search *state, int level, int any_partner) {
    int64_t best = -1;
    double least = INFINITY;
    for (int64_t c = 0; c < state->partition.objective.clusters; c++) {
        const km_cluster_moves *own = state->moves.clusters + c;
        const double cost = own->merge_cost / noise(state, level);
        if (!state->marks[c] && (any_partner || !state->marks[own->partner]) && cost < least)
            least = cost, best = c;
    }
    return best;
}

/* Makes the moves that are sure to gain, in the best centers. Returns the largest gain of one. */
static double make_sure_moves(search *state) {
    const km_objective *objective = &state->partition.objective;
    const km_cluster_moves *clusters = state->moves.clusters;
    double largest = 0;
    restore_centers(state);
    memset(state->marks, 0, (size_t)objective->clusters);
    for (int64_t split; (split = best_split(state, 0)) >= 0;) {
        state->marks[split] = 1;
        const int64_t merged = best_merge(state, 0, 0);
        if (merged < 0) break;
        const double gain = clusters[split].split_gain - SLACK * clusters[merged].merge_cost;
        if (!(gain > 0)) break;
        largest = KM_MAX(largest, gain);
        state->marks[merged] = state->marks[clusters[merged].partner] = 1;
        km_apply_merge(objective, &state->moves, merged, state->partition.centers);
        km_apply_split(objective, &state->moves, split, merged, state->partition.centers);
    }
    return largest;
}

/* Moves one of the best centers on trial. Returns 0 if none may move. */
static int make_trial_move(search *state) {
    const km_objective *objective = &state->partition.objective;
    const km_rows *rows = &objective->data->rows;
    double *centers = state->partition.centers;
    restore_centers(state);
    memset(state->marks, 0, (size_t)objective->clusters);
    const int64_t split = draw(state) < RANDOM_SHARE ? -1 : best_split(state, (int)SPLIT_NOISE);
    if (split >= 0) state->marks[split] = 1;
    const int64_t merged = best_merge(state, (int)MERGE_NOISE, 1);
    if (merged < 0) return 0;
    if (draw(state) < MERGES) km_apply_merge(objective, &state->moves, merged, centers);
    if (split >= 0) {
        km_apply_split(objective, &state->moves, split, merged, centers);
    } else {
        const double point = draw(state) * state->cost;
        int64_t row;
        km_inverse_cdf(state->cumulative, rows->count, &point, 1, &row);
        km_read_row(rows, row, centers + merged * rows->columns);
    }
    return 1;
}

static void move_rows(search *state, int all) {
    km_partition *partition = &state->partition;
    const int64_t columns = partition->objective.format->columns;
    if (state->context->status || rows_per_cluster(state) >= FEW_ROWS) return;
    int any = 0;
    for (int64_t c = 0; c < partition->objective.clusters; c++) {
        any |= state->marks[c] =
            all || memcmp(partition->centers + c * columns, state->moves.centers + c * columns,
                          center_bytes(state));
    }
    for (int pass = 0; any && pass < MOST_HARTIGAN_PASSES; pass++) {
        state->passes -= HARTIGAN_PASSES;
        if (!km_hartigan_pass(state->context, partition, state->marks)) break;
        measure(state);
    }
}

/* Descends from the partition's centers, but gives up once the best cost seems out of reach. */
static void descend(search *state) {
    const km_partition *partition = &state->partition;
    const double reach =
        rows_per_cluster(state) < FEW_ROWS
            ? HARTIGAN_REACH * state->cost / (double)partition->objective.data->rows.count
            : 0;
    for (int64_t done = 0, count = (int64_t)FIRST_STEPS; done < MOST_STEPS;
         done += count, count = done) {
        const double gain = take_steps(state, count, done == 0);
        measure(state);
        if (partition->cost - state->cost > HORIZON * gain + reach) return;
        if (gain == 0) break;
    }
    if (partition->cost != state->cost) move_rows(state, 0);
}

static void make_sure_rounds(search *state) {
    const double clusters = (double)state->partition.objective.clusters;
    take_steps(state, (int64_t)ROUND_STEPS, 1);
    measure(state);
    keep(state);
    for (int round = 1; !state->context->status; round++) {
        const double gain = make_sure_moves(state);
        if (gain <= NOTABLE_MOVE * state->cost / clusters || round >= MOST_ROUNDS) return;
        take_steps(state, (int64_t)ROUND_STEPS, 1);
        measure(state);
        if (state->partition.cost >= state->cost) {
            restore_centers(state);
            return;
        }
        keep(state);
    }
}

static void make_trials(search *state) {
    const km_partition *partition = &state->partition;
    const double clusters = (double)partition->objective.clusters;
    take_steps(state, KM_MIN(MOST_STEPS, state->passes), 1);
    measure(state);
    move_rows(state, 1);
    keep(state);
    for (int64_t idle = 0; state->passes > 0 && (double)idle < PATIENCE * clusters * clusters;
         idle++) {
        if (state->context->status || state->cost == 0) break;
        if (!(idle == 0 && make_sure_moves(state) > 0) && !make_trial_move(state)) continue;
        descend(state);
        if (partition->cost < state->cost * (1 - TOLERANCE / clusters)) keep(state), idle = -1;
    }
    if (!state->context->status) restore_centers(state);
}

void km_repair(km_context *context, const km_objective *objective, km_allowed allowed, int64_t kept,
               int64_t passes, uint64_t rng_key, double *centers) {
    search state = {.context = context,
                    .partition = km_partition_new(context, objective, allowed, KM_MAX(passes, 8)),
                    .moves = km_split_merge_new(context, objective, kept),
                    .cumulative = km_allocate(context, objective->data->rows.count, sizeof(double)),
                    .marks = km_allocate(context, objective->clusters, 1),
                    .passes = passes,
                    .rng_key = rng_key};
    const size_t bytes = (size_t)objective->clusters * center_bytes(&state);
    if (!context->status) {
        memcpy(state.partition.centers, centers, bytes);
        make_sure_rounds(&state);
    }
    if (!context->status && state.passes > 20) make_trials(&state);
    if (!context->status) memcpy(centers, state.partition.centers, bytes);
    km_partition_free(&state.partition);
    km_split_merge_free(&state.moves);
    km_free(state.cumulative);
    km_free(state.marks);
}
