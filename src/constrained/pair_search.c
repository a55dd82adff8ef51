/* Decides which moves are evaluated, and makes them. pair_states.h finds the nodes to start from.
 */
#include "constrained/pair_search.h"

#include <math.h>
#include <string.h>

#include "constrained/pair_states.h"

enum { LOSES, NEARLY_GAINS, MAY_GAIN };

enum {
    /* Rounded sums could make single moves cycle, so they end after so many passes. */
    MOST_PASSES = 100,
    /* A shorter list is not worth evaluating twice. This must not depend on the threads. */
    FEWEST_SPECULATED = 128,
    /* In a dense graph one move voids many proposals, so only a few long waves put nodes off. */
    FEWEST_DEFERRING = 2048,
    DEFERRING_WAVES = 4,
    PROPOSAL_TASK = 128,
    CHAIN_TASK = 32,
    LOADED_NODES = 24,
    AHEAD = 8, /* nodes, for prefetching */
    PROPOSAL_CYCLES = 300,
    CHAIN_CYCLES = 1500,
    NODES_A_STEP = 16, /* passed over in a sweep */
    POLL_STEPS = 1 << 16
};

void km_pair_search_init(km_context *context, km_pair_search *search, km_pair_problem problem) {
    const int32_t nodes = problem.nodes;
    *search = (km_pair_search){problem, .threads = context->threads};
    search->readers = km_allocate_zeros(context, search->threads, sizeof *search->readers);
    search->movers = km_allocate_zeros(context, search->threads, sizeof *search->movers);
    search->serial = km_pair_mover_new(context, problem, search->readers, 0);
    search->states = km_allocate(context, nodes, 1);
    search->verdicts = km_allocate(context, nodes, 1);
    int32_t **lists[] = {&search->seen, &search->ideals, &search->components, &search->proposals,
                         &search->wave, &search->queue,  &search->starts};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        *lists[i] = km_allocate(context, nodes + 1, sizeof(int32_t));
    if (!context->status) km_pair_states_start(search);
}

void km_pair_search_free(km_pair_search *search) {
    for (int t = 0; search->readers && search->movers && t < search->threads; t++) {
        km_cost_reader_free(search->readers + t);
        km_pair_mover_free(search->movers + t);
    }
    km_pair_mover_free(&search->serial);
    void *owned[] = {search->readers, search->movers, search->states,     search->verdicts,
                     search->seen,    search->ideals, search->components, search->proposals,
                     search->wave,    search->queue,  search->starts};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) km_free(owned[i]);
}

KM_INLINE void prefetch_edges(const km_pair_problem *problem, int32_t node) {
    KM_PREFETCH(problem->neighbors + problem->starts[node]);
    if (problem->has_soft) KM_PREFETCH(problem->strengths + problem->starts[node]);
}

/* Speculation */

typedef struct {
    km_context *context;
    km_pair_search *search;
    const int32_t *nodes;
    int32_t count;
    double cap;
} list_job;

/* A thread's brief mover, ready for use, or NULL on failure. */
static km_pair_mover *mover_of(const list_job *job, int thread) {
    km_pair_search *search = job->search;
    km_cost_reader *reader = search->readers + thread;
    km_pair_mover *mover = search->movers + thread;
    if (!reader->costs) km_cost_reader_open(job->context, reader, search->problem.costs, thread);
    if (!mover->reader) *mover = km_pair_mover_new(job->context, search->problem, reader, 1);
    return job->context->status ? NULL : mover;
}

/* Runs the tasks of a list, and returns the steps that they took. */
static int64_t speculate(list_job job, km_task *task, int task_nodes, double cycles_a_node) {
    km_pair_search *search = job.search;
    km_parallel_for(job.context, km_divide_up(job.count, task_nodes), cycles_a_node * job.count,
                    task, &job);
    int64_t steps = 0;
    for (int t = 0; t < search->threads; t++)
        steps += search->movers[t].steps, search->movers[t].steps = 0;
    search->steps += steps;
    return steps;
}

static int is_stopped(km_context *context, km_pair_search *search) {
    if (search->serial.steps - search->polled < POLL_STEPS) return context->status != KM_OK;
    search->polled = search->serial.steps;
    return km_stopped(context, 0);
}

/* Single moves */

/* Gives a queued node the proposal that needs no distances, if there is one, and settles it if it
 * is settled. Returns whether there is one. */
KM_INLINE int propose_ideal(km_pair_search *search, int32_t node) {
    const km_pair_problem *problem = &search->problem;
    const int32_t ideal = search->ideals[node];
    search->states[node] |= KM_PROPOSED;
    search->proposals[node] = ideal;
    if (km_breaks_edge(problem, problem->labels, node, ideal, 0))
        return problem->pins[node] != KM_NO_CLUSTER;
    if (ideal == problem->labels[node])
        search->states[node] &= (uint8_t)~(KM_UNSETTLED | KM_PROMISING);
    return 1;
}

static void propose_task(void *argument, int64_t task, int thread) {
    const list_job *job = argument;
    km_pair_mover *mover = mover_of(job, thread);
    if (!mover) return;
    int32_t blocked[PROPOSAL_TASK], count = 0;
    const int64_t first = task * PROPOSAL_TASK, end = KM_MIN(job->count, first + PROPOSAL_TASK);
    for (int64_t i = first; i < end; i++) prefetch_edges(&mover->problem, job->nodes[i]);
    for (int64_t i = first; i < end; i++) {
        blocked[count] = job->nodes[i];
        count += !propose_ideal(job->search, job->nodes[i]);
    }
    mover->steps += end - first;
    for (int32_t i = 0; i < count; i++) {
        if (i % LOADED_NODES == 0)
            km_cost_reader_load(mover->reader, blocked + i, KM_MIN(count - i, LOADED_NODES));
        job->search->proposals[blocked[i]] = km_cheapest_cluster(mover, blocked[i], job->cap);
    }
}

/* Follows up a node's new label: updates the states, and queues the neighbors that it concerns.
 *
 * Leaving a cluster also opens it to a neighbor for which it is only the second choice. That is
 * rare, and costly to test, so it is left to the chains and the next call. */
static void note_move(km_pair_search *search, int32_t node) {
    const km_pair_problem *problem = &search->problem;
    const int32_t from = search->seen[node], to = problem->labels[node];
    uint8_t *states = search->states;
    int is_unsettled = to != search->ideals[node];
    search->seen[node] = to;
    for (int64_t edge = problem->starts[node]; edge < problem->starts[node + 1]; edge++) {
        const int32_t other = problem->neighbors[edge], label = problem->labels[other];
        const double strength = km_strength(problem, edge);
        if (km_is_broken(strength, label == to)) {
            is_unsettled = 1, states[other] |= KM_UNSETTLED;
        } else if (!(states[other] & KM_UNSETTLED)) {
            continue;
        } else if (strength > 0 && label != from && search->ideals[other] != from &&
                   !((states[other] & KM_PROPOSED) && search->proposals[other] == to)) {
            continue;
        }
        states[other] = (uint8_t)((states[other] & ~KM_PROPOSED) | KM_PROMISING);
        km_enqueue_node(search, other);
    }
    states[node] &= (uint8_t)~(KM_UNSETTLED | KM_PROMISING);
    if (is_unsettled) states[node] |= KM_UNSETTLED | KM_PROMISING;
    search->serial.steps += km_degree(problem, node);
}

/* Moves a node of a wave to its cheapest cluster. With `defers`, one that needs distances for a new
 * proposal waits for the next wave instead. */
KM_INLINE void move_node(km_pair_search *search, int32_t node, double cap, int defers) {
    if (!(search->states[node] & KM_PROPOSED))
        search->serial.steps += km_degree(&search->problem, node);
    const int is_known = (search->states[node] & KM_PROPOSED) || propose_ideal(search, node);
    search->states[node] &= (uint8_t)~(KM_QUEUED | KM_PROPOSED);
    if (!is_known && defers) {
        km_enqueue_node(search, node);
        return;
    }
    const int32_t best =
        is_known ? search->proposals[node] : km_cheapest_cluster(&search->serial, node, cap);
    if (best == KM_NO_CLUSTER || best == search->problem.labels[node]) return;
    search->problem.labels[node] = best;
    note_move(search, node);
}

/* Moves queued nodes until the queue is empty. A wave is what the wave before it has queued. */
static void move_singly(km_context *context, km_pair_search *search, double cap) {
    const km_pair_problem *problem = &search->problem;
    for (int64_t visits = 0, n_waves = 0; search->waiting; n_waves++) {
        int32_t *wave = search->queue;
        const int32_t count = search->waiting;
        search->queue = search->wave, search->wave = wave, search->waiting = 0;
        if ((visits += count) > (int64_t)MOST_PASSES * problem->nodes) {
            for (int32_t i = 0; i < count; i++) search->states[wave[i]] &= (uint8_t)~KM_QUEUED;
            return;
        }
        if (count >= FEWEST_SPECULATED) {
            const list_job job = {context, search, wave, count, cap};
            speculate(job, propose_task, PROPOSAL_TASK, PROPOSAL_CYCLES);
        }
        const int defers = count >= FEWEST_DEFERRING && n_waves < DEFERRING_WAVES;
        for (int32_t i = 0; i < count; i++) {
            if (is_stopped(context, search)) return;
            if (i + AHEAD < count) prefetch_edges(problem, wave[i + AHEAD]);
            move_node(search, wave[i], cap, defers);
        }
    }
}

/* Chains */

/* Filters these nodes together with the first neighbor that bars each from its ideal label. */
static void load_starts(km_pair_search *search, km_cost_reader *reader, const int32_t *nodes,
                        int64_t count) {
    const km_pair_problem *problem = &search->problem;
    int32_t wanted[2 * CHAIN_TASK], size = 0;
    for (int64_t i = 0; i < count; i++) prefetch_edges(problem, nodes[i]);
    for (int64_t i = 0; i < count; i++) {
        const int32_t node = nodes[i], ideal = search->ideals[node];
        if (problem->pins[node] != KM_NO_CLUSTER) continue;
        wanted[size++] = node;
        for (int64_t edge = problem->starts[node]; edge < problem->starts[node + 1]; edge++) {
            const int32_t other = problem->neighbors[edge];
            if (!km_is_broken(km_strength(problem, edge), problem->labels[other] == ideal))
                continue;
            if (problem->pins[other] == KM_NO_CLUSTER) wanted[size++] = other;
            break;
        }
    }
    for (int32_t i = 0; i < size; i++) prefetch_edges(problem, wanted[i]);
    km_cost_reader_load(reader, wanted, size);
}

static void chain_task(void *argument, int64_t task, int thread) {
    const list_job *job = argument;
    km_pair_mover *mover = mover_of(job, thread);
    if (!mover) return;
    const int64_t first = task * CHAIN_TASK, end = KM_MIN(job->count, first + CHAIN_TASK);
    load_starts(job->search, mover->reader, job->nodes + first, end - first);
    for (int64_t i = first; i < end; i++) {
        const int may_gain = km_find_chain(mover, job->nodes[i]) || mover->has_given_up;
        job->search->verdicts[i] = may_gain ? MAY_GAIN : mover->was_near ? NEARLY_GAINS : LOSES;
    }
}

/* Makes a chain from this node, if its verdict allows and one gains. Returns whether one did. */
static int move_chain(km_context *context, km_pair_search *search, int32_t node, int verdict) {
    km_pair_mover *mover = &search->serial;
    const int32_t length = verdict == MAY_GAIN ? km_find_chain(mover, node) : 0;
    const int is_near = verdict == MAY_GAIN ? mover->was_near : verdict == NEARLY_GAINS;
    search->states[node] =
        (uint8_t)((search->states[node] & ~KM_PROMISING) | is_near * KM_PROMISING);
    for (int32_t i = 0; i < length; i++)
        search->problem.labels[mover->chain[i]] = mover->destinations[i];
    for (int32_t i = 0; i < length; i++) {
        note_move(search, mover->chain[i]);
        km_enqueue_node(search, mover->chain[i]);
    }
    move_singly(context, search, INFINITY);
    return length > 0;
}

static void forget_explored(km_pair_mover *mover) {
    if (mover->has_explored)
        memset(mover->explored, 0, (size_t)mover->problem.nodes * sizeof *mover->explored);
    mover->has_explored = 0;
}

/* Tries chains from the nodes of a kind among the next `span`, for about `budget` steps. If it
 * `repeats`, every gain starts that count again. Speculation stops once it rules out too few. */
static void sweep(km_context *context, km_pair_search *search, int kind, int32_t span, int repeats,
                  int64_t budget) {
    const int32_t nodes = search->problem.nodes;
    int32_t *cursor = search->cursors + (kind == KM_UNSETTLED), *starts = search->starts;
    int64_t deadline = search->serial.steps + budget, batch = FEWEST_SPECULATED;
    int speculates = 1, is_spent = 0;
    for (int64_t left = span; left > 0 && !is_spent && search->serial.steps < deadline;) {
        const int32_t first = *cursor, end = (int32_t)KM_MIN(nodes, first + left);
        const int32_t count = km_list_nodes(search->states, kind, cursor, end, batch, starts);
        if (speculates && count >= FEWEST_SPECULATED) {
            const list_job job = {context, search, starts, count, INFINITY};
            const int64_t steps = speculate(job, chain_task, CHAIN_TASK, CHAIN_CYCLES);
            /* Some steps always remain for the moves that speculation has found. */
            const int64_t spare = deadline - search->serial.steps - steps;
            deadline = search->serial.steps + KM_MAX(spare, KM_MIN(spare + steps, budget / 4));
            is_spent = spare <= 0;
            batch = KM_MAX(KM_MIN(spare / (1 + steps / count), 8 * batch), FEWEST_SPECULATED);
        } else {
            memset(search->verdicts, MAY_GAIN, (size_t)count);
        }
        int32_t n_open = 0;
        left -= *cursor - first;
        for (int32_t i = 0; i < count; i++) {
            if (is_stopped(context, search)) return;
            if (search->serial.steps >= deadline) {
                *cursor = starts[i];
                return;
            }
            n_open += search->verdicts[i] == MAY_GAIN;
            if (move_chain(context, search, starts[i], search->verdicts[i]) && repeats) left = span;
        }
        search->serial.steps += (*cursor - first) / NODES_A_STEP;
        if (count >= FEWEST_SPECULATED) speculates = n_open <= count / 2;
        if (*cursor < nodes) continue;
        *cursor = 0;
        forget_explored(&search->serial);
    }
}

/* The calls */

static void begin_call(km_context *context, km_pair_search *search, double cap) {
    KM_ASSERT(context->threads == search->threads);
    km_cost_reader_open(context, search->readers, search->problem.costs, 0);
    if (context->status) return;
    km_pair_states_update(search);
    move_singly(context, search, cap);
}

static void end_call(km_pair_search *search) {
    for (int t = 0; t < search->threads; t++) km_cost_reader_close(search->readers + t);
    search->steps += search->serial.steps;
    search->polled -= search->serial.steps, search->serial.steps = 0;
}

int km_pair_search_relax(km_context *context, km_pair_search *search, double cap) {
    const km_pair_problem *problem = &search->problem;
    begin_call(context, search, cap);
    end_call(search);
    for (int32_t node = 0; node < problem->nodes; node++) {
        if ((search->states[node] & KM_UNSETTLED) &&
            km_breaks_edge(problem, problem->labels, node, problem->labels[node], cap))
            return 1;
    }
    return 0;
}

void km_pair_search_improve(km_context *context, km_pair_search *search, int64_t budget,
                            int32_t parts) {
    const int32_t nodes = search->problem.nodes, span = (int32_t)km_divide_up(nodes, parts);
    begin_call(context, search, INFINITY);
    forget_explored(&search->serial);
    if (!context->status) sweep(context, search, KM_PROMISING, nodes, 0, 2 * budget);
    if (!context->status) sweep(context, search, KM_UNSETTLED, span, parts == 1, budget);
    end_call(search);
}
