#include "kmeans/large_k/online_passes.h"

#include <math.h>
#include <string.h>

#include "core/random.h"
#include "core/select.h"
#include "kmeans/large_k/seeding.h"

enum {
    /* A batch has about BATCH_ROWS for each cluster, unless that makes too few or too many. */
    BATCH_ROWS = 2,
    LEAST_BATCHES = 4,
    MOST_BATCHES = 16,
    /* A group of about this size mostly fits in two panels. */
    GROUP_CENTERS = 26,
    GROUPING_PASSES = 2,
    PROBES = 8,
    /* A seed is a poor center, so the warm-up searches widely. It takes one row in WARM_UP_PART. */
    WARM_UP_PROBES = KM_MAX_PROBES,
    WARM_UP_PART = 8
};
/* With `is_even`, a cluster is tiny below this part of the mean weight. */
#define TINY_SHARE 0.2

typedef struct {
    km_context *context;
    const km_quantized_rows *rows;
    km_training training;
    km_codebook book;
    int32_t *labels, *found; /* [rows] */
    float *costs;            /* [rows] from the last pass */
    int64_t groups;          /* of centers, in a pass that probes */
} state;

/* Lists the clusters that should start again, and returns how many. */
static int64_t list_tiny(const state *run, int only_empty, int32_t *tiny) {
    const km_codebook *book = &run->book;
    double total = 0;
    for (int64_t c = 0; c < book->count; c++) total += book->clusters[c].weight;
    const double least = only_empty ? -INFINITY : TINY_SHARE * total / (double)book->count;
    int64_t count = 0;
    for (int32_t c = 0; c < book->count; c++) {
        if (!book->clusters[c].size || book->clusters[c].weight < least) tiny[count++] = c;
    }
    return count;
}

/* For each cluster, draws a row in proportion to weight times cost, and ranks the cluster by its
 * weight or its inertia. A row within rounding of its center counts as costless, so that copies of
 * one row are never split. A cluster without a drawn row comes last. */
static void rank_clusters(const state *run, uint64_t rng_key, km_keyed *ranks, km_keyed *drawn) {
    const km_quantized_rows *rows = run->rows;
    for (int32_t c = 0; c < run->book.count; c++) ranks[c] = (km_keyed){0, c}, drawn[c].id = -1;
    for (int32_t i = 0; i < rows->count; i++) {
        const float step = rows->pack.steps[i];
        if (run->costs[i] <=
            2 * (float)rows->columns * step * step + 0x1p-20f * rows->pack.norms[i])
            continue;
        const int32_t c = run->labels[i];
        const double cost = (double)km_weight_of(rows, i) * run->costs[i];
        ranks[c].key -= cost;
        if (km_uniform(rng_key, (uint64_t)i) * -ranks[c].key <= cost) drawn[c].id = i;
    }
    for (int32_t c = 0; c < run->book.count; c++) {
        if (run->training.is_even && drawn[c].id >= 0) ranks[c].key = -run->book.clusters[c].weight;
    }
    km_sort(ranks, run->book.count);
}

/* Starts each tiny cluster again from a row of one of the largest. Every row must have a label. */
static void restart_tiny(state *run, int only_empty, uint64_t rng_key) {
    km_context *context = run->context;
    const int64_t clusters = run->book.count, count = run->rows->count;
    int32_t *tiny = km_allocate(context, clusters, sizeof *tiny);
    km_keyed *ranks = km_allocate(context, 2 * clusters, sizeof *ranks);
    uint8_t *restarts = km_allocate_zeros(context, clusters, 1);
    const int64_t wanted = context->status ? 0 : list_tiny(run, only_empty, tiny);
    if (wanted) {
        km_keyed *drawn = ranks + clusters;
        rank_clusters(run, rng_key, ranks, drawn);
        memcpy(run->found, run->labels, (size_t)count * sizeof *run->found);
        for (int64_t i = 0; i < wanted; i++) {
            const int32_t large = ranks[i].id;
            if (drawn[large].id < 0 ||
                run->book.clusters[large].weight <= 2 * run->book.clusters[tiny[i]].weight)
                break;
            run->found[drawn[large].id] = tiny[i];
            restarts[tiny[i]] = 1;
        }
        for (int64_t i = 0; i < count; i++) {
            if (restarts[run->labels[i]] && run->found[i] == run->labels[i]) run->found[i] = -1;
        }
        km_codebook_move(context, &run->book, 0, count, run->labels, run->found);
        memcpy(run->labels, run->found, (size_t)count * sizeof *run->found);
    }
    km_free(tiny);
    km_free(ranks);
    km_free(restarts);
}

/* Moves the first `count` rows to their best clusters, batch by batch. */
static void move_in_batches(state *run, const km_index *index, int64_t count) {
    const int64_t wanted = count / (BATCH_ROWS * run->book.count);
    /* Among few centers a row costs little, and packing the means would soon cost as much. */
    const int64_t batches =
        KM_MIN(run->groups > 1 ? MOST_BATCHES : MOST_BATCHES / 2, KM_MAX(LEAST_BATCHES, wanted));
    for (int64_t batch = 0; batch < batches; batch++) {
        const int64_t first = count * batch / batches, size = count * (batch + 1) / batches - first;
        km_search(run->context, index, run->rows, first, size, run->labels + first, run->found,
                  run->costs + first);
        km_codebook_move(run->context, &run->book, first, size, run->labels + first, run->found);
        if (run->context->status) return;
        memcpy(run->labels + first, run->found, (size_t)size * sizeof *run->found);
    }
}

/* A pass over the first `count` rows. If it probes, it groups the centers afresh, by k-means. So
 * two centers that one pass keeps apart can exchange rows in the next. */
static void run_pass(state *run, int64_t count, int probes, uint64_t rng_key) {
    km_context *context = run->context;
    const int64_t groups = run->groups;
    if (2 * probes > groups) {
        km_codebook_regroup(context, &run->book, NULL, 1);
        move_in_batches(run, &(km_index){.centers = &run->book}, count);
        return;
    }
    int32_t *group_of = km_allocate(context, run->book.count, sizeof *group_of);
    km_quantized_rows means = km_codebook_means(context, &run->book);
    const km_training grouping = {groups, GROUPING_PASSES, 1, km_random(rng_key, 0)};
    km_seed_randomly(context, &means, groups, km_random(rng_key, 1), group_of);
    km_online_passes(context, &means, grouping, group_of);
    km_codebook group_means = km_codebook_new(context, &means, groups, 1);
    km_codebook_move(context, &group_means, 0, means.count, NULL, group_of);
    km_codebook_regroup(context, &run->book, group_of, groups);
    move_in_batches(run, &(km_index){&run->book, &group_means, group_of, probes}, count);
    km_codebook_free(&group_means);
    km_quantized_rows_free(&means);
    km_free(group_of);
}

/* The number of groups to probe among, or 1 if probing would save little. Groups grow beyond
 * GROUP_CENTERS once ranking them would cost as much as the probes do. */
static int64_t count_groups(int64_t clusters) {
    const int64_t groups = KM_MIN(clusters / GROUP_CENTERS, (int64_t)(3 * sqrt((double)clusters)));
    return groups < 2 * PROBES ? 1 : groups;
}

void km_online_passes(km_context *context, const km_quantized_rows *rows, km_training training,
                      int32_t *labels) {
    const int64_t groups = count_groups(training.clusters);
    state run = {context,
                 rows,
                 training,
                 km_codebook_new(context, rows, training.clusters, groups),
                 labels,
                 .found = km_allocate(context, rows->count, sizeof(int32_t)),
                 .costs = km_allocate(context, rows->count, sizeof(float)),
                 .groups = groups};
    km_codebook_move(context, &run.book, 0, rows->count, NULL, labels);
    int has_only_seeds = 0;
    for (int64_t i = 0; i < rows->count && !context->status; i++) has_only_seeds |= labels[i] < 0;
    if (groups > 1 && has_only_seeds)
        run_pass(&run, rows->count / WARM_UP_PART, WARM_UP_PROBES, km_random(training.rng_key, 0));
    for (int64_t pass = 1; pass <= training.passes && !context->status; pass++) {
        const uint64_t rng_key = km_random(training.rng_key, (uint64_t)pass);
        /* A cluster that starts again needs two passes to settle. */
        const int only_empty = !training.is_even || pass == training.passes;
        if (pass > 1) restart_tiny(&run, only_empty, km_random(rng_key, 0));
        run_pass(&run, rows->count, PROBES, km_random(rng_key, 1));
    }
    km_codebook_free(&run.book);
    km_free(run.found);
    km_free(run.costs);
}
