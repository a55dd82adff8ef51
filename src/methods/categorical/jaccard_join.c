#include "methods/categorical/jaccard_join.h"

#include <string.h>

enum { QUERIES_A_TASK = 16, CYCLES_A_PAIR = 10 };

typedef struct {
    uint64_t common[KM_COMMON_ITEMS / 64];
    int32_t size, n_rare;
} summary;

/* One thread's scratch. All but `found` is zero between queries. */
typedef struct {
    int32_t *found, *votes; /* [sets], [clusters] */
    uint8_t *is_found;      /* [sets] */
    uint8_t *is_held;       /* [items] */
} scratch;

typedef struct {
    km_context *context;
    const km_basket_index *index;
    const km_baskets *queries;
    const int32_t *chosen;
    int64_t count, clusters;
    summary *summaries; /* [sets] */
    scratch *scratches; /* [threads] */
    const int64_t *starts;
    int64_t *degrees;
    int32_t *out;
    const int32_t *labels;
    const double *norms;
} search;

static summary summarize(const km_baskets *sets, int64_t set) {
    summary result = {.size = (int32_t)(sets->starts[set + 1] - sets->starts[set])};
    for (int64_t at = sets->starts[set]; at < sets->starts[set + 1]; at++) {
        const int32_t item = sets->items[at];
        KM_ASSERT(at == sets->starts[set] || item >= sets->items[at - 1]);
        if (item < KM_COMMON_ITEMS) result.common[item / 64] |= (uint64_t)1 << item % 64;
        else result.n_rare++;
    }
    return result;
}

/* The baseline instruction set has no bit count, so this adds ever wider fields. */
static int64_t count_common(const summary *a, const summary *b) {
    uint64_t bytes = 0;
    for (int word = 0; word < KM_COMMON_ITEMS / 64; word++) {
        uint64_t x = a->common[word] & b->common[word];
        x -= x >> 1 & 0x5555555555555555u;
        x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
        bytes += (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu;
    }
    return (int64_t)(bytes * 0x0101010101010101u >> 56);
}

/* The fewest items that two neighbors of these sizes share, or one less where it rounds. */
static int64_t least_shared(double share, const summary *a, const summary *b) {
    return (int64_t)(share * ((double)a->size + b->size));
}

/* Lists the sets whose tails meet the query's, or all sets if that is less work. */
static int64_t list_candidates(const search *job, int64_t query, const scratch *own) {
    const km_basket_index *index = job->index;
    const int32_t *tail = job->queries->items + job->queries->tails[query];
    const int32_t *end = job->queries->items + job->queries->starts[query + 1];
    const int64_t *starts = index->holder_starts;
    int64_t listed = 0, count = 0;
    for (const int32_t *item = tail; item < end; item++)
        listed += starts[*item + 1] - starts[*item];
    if (listed >= index->sets.count) {
        for (; count < index->sets.count; count++) own->found[count] = (int32_t)count;
        return count;
    }
    for (const int32_t *item = tail; item < end; item++) {
        for (int64_t at = starts[*item]; at < starts[*item + 1]; at++) {
            const int32_t set = index->holders[at];
            own->found[count] = set;
            count += !own->is_found[set];
            own->is_found[set] = 1;
        }
    }
    for (int64_t at = 0; at < count; at++) own->is_found[own->found[at]] = 0;
    return count;
}

static void mark_items(const km_baskets *sets, int64_t set, uint8_t *marks, uint8_t mark) {
    for (int64_t at = sets->starts[set]; at < sets->starts[set + 1]; at++)
        marks[sets->items[at]] = mark;
}

/* Leaves the query's neighbors, but for the set `skipped`, in own->found. */
static int64_t list_neighbors(const search *job, int64_t query, int64_t skipped,
                              const scratch *own) {
    const km_baskets *sets = &job->index->sets;
    const double theta = job->index->theta, share = theta / (1 + theta);
    const summary mine = summarize(job->queries, query);
    const int64_t candidates = list_candidates(job, query, own);
    int64_t count = 0;
    mark_items(job->queries, query, own->is_held, 1);
    for (int64_t at = 0; at < candidates; at++) {
        const int32_t set = own->found[at];
        const summary *other = job->summaries + set;
        int64_t shared = count_common(&mine, other);
        const int64_t most = shared + KM_MIN(mine.n_rare, other->n_rare);
        if (most < least_shared(share, &mine, other) || set == skipped) continue;
        const int32_t *end = sets->items + sets->starts[set + 1];
        for (const int32_t *item = end - other->n_rare; item < end; item++)
            shared += own->is_held[*item];
        /* The quotient rounds as theta did, so that 4 of 5 reaches 0.8. */
        own->found[count] = set;
        count += (double)shared / (double)(mine.size - shared + other->size) >= theta;
    }
    mark_items(job->queries, query, own->is_held, 0);
    return count;
}

static void store_neighbors(void *argument, int64_t task, int thread) {
    const search *job = argument;
    const scratch *own = job->scratches + thread;
    const int64_t end = KM_MIN(job->count, (task + 1) * QUERIES_A_TASK);
    for (int64_t at = task * QUERIES_A_TASK; at < end; at++) {
        const int64_t count = list_neighbors(job, job->chosen[at], job->chosen[at], own);
        job->degrees[at] = count;
        if (job->starts)
            memcpy(job->out + job->starts[at], own->found, (size_t)count * sizeof *own->found);
    }
}

static void vote(void *argument, int64_t task, int thread) {
    const search *job = argument;
    const scratch *own = job->scratches + thread;
    const int64_t end = KM_MIN(job->count, (task + 1) * QUERIES_A_TASK);
    for (int64_t query = task * QUERIES_A_TASK; query < end; query++) {
        const int64_t count = list_neighbors(job, query, -1, own);
        for (int64_t at = 0; at < count; at++) own->votes[job->labels[own->found[at]]]++;
        int32_t winner = -1;
        double best = 0;
        for (int64_t at = 0; at < count; at++) {
            const int32_t label = job->labels[own->found[at]];
            if (!own->votes[label]) continue;
            const double score = own->votes[label] / job->norms[label];
            if (score > best || (score == best && label < winner)) best = score, winner = label;
            own->votes[label] = 0;
        }
        job->out[query] = winner;
    }
}

static void run_search(search *job, km_task *run) {
    KM_ASSERT(job->index->theta > 0);
    km_context *context = job->context;
    const km_baskets *sets = &job->index->sets;
    const double cycles = CYCLES_A_PAIR * (double)job->count * (double)sets->count;
    const int threads = km_threads_for(context, cycles);
    job->summaries = km_allocate(context, sets->count, sizeof *job->summaries);
    job->scratches = km_allocate_zeros(context, threads, sizeof *job->scratches);
    for (int thread = 0; thread < threads && job->scratches; thread++) {
        scratch *own = job->scratches + thread;
        own->found = km_allocate(context, sets->count, sizeof *own->found);
        own->votes = km_allocate_zeros(context, job->clusters, sizeof *own->votes);
        own->is_found = km_allocate_zeros(context, sets->count, 1);
        own->is_held = km_allocate_zeros(context, job->index->n_items, 1);
    }
    for (int64_t set = 0; set < sets->count && job->summaries; set++)
        job->summaries[set] = summarize(sets, set);
    km_parallel_for(context, (job->count + QUERIES_A_TASK - 1) / QUERIES_A_TASK, cycles, run, job);
    for (int thread = 0; thread < threads && job->scratches; thread++) {
        const scratch *own = job->scratches + thread;
        km_free(own->found), km_free(own->votes), km_free(own->is_found), km_free(own->is_held);
    }
    km_free(job->scratches), km_free(job->summaries);
}

void km_find_neighbors(km_context *context, const km_basket_index *index, const int32_t *chosen,
                       int64_t count, int64_t *degrees, const int64_t *starts, int32_t *neighbors) {
    search job = {.context = context,
                  .index = index,
                  .queries = &index->sets,
                  .count = count,
                  .chosen = chosen,
                  .starts = starts,
                  .degrees = degrees,
                  .out = neighbors};
    run_search(&job, store_neighbors);
}

void km_label_by_neighbors(km_context *context, const km_basket_index *index,
                           const km_baskets *queries, const int32_t *labels, const double *norms,
                           int64_t clusters, int32_t *out) {
    search job = {.context = context,
                  .index = index,
                  .queries = queries,
                  .count = queries->count,
                  .clusters = clusters,
                  .out = out,
                  .labels = labels,
                  .norms = norms};
    run_search(&job, vote);
}
