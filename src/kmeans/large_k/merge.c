#include "kmeans/large_k/merge.h"

#include <math.h>
#include <string.h>

#include "core/select.h"

typedef struct {
    km_context *context;
    const km_codebook *book;
    km_quantized_rows means;
    int64_t listed;    /* the first so many of `costs` are to be found again */
    km_keyed *costs;   /* [clusters] each one's cheapest merge, as last found */
    int32_t *partners; /* [clusters] by label */
} partner_job;

static void partner_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const partner_job *job = argument;
    const km_codebook *book = job->book;
    km_keyed *costs = job->costs + task * KM_PANEL;
    const int32_t count = (int32_t)KM_MIN(KM_PANEL, job->listed - task * KM_PANEL);
    float *sq_dists = km_allocate(job->context, KM_PANEL * book->panels.count, sizeof *sq_dists);
    if (!sq_dists) return;
    int32_t slots[2 * KM_PANEL];
    for (int32_t i = 0; i < count; i++) slots[i] = costs[i].id;
    job->context->kernels->quantized_sq_dists(book->rows->form, &job->means.pack, slots, count,
                                              &book->panels, sq_dists);
    for (int32_t i = 0; i < count; i++) {
        const float *own = sq_dists + i * book->panels.count;
        const int32_t c = costs[i].id;
        const double weight = book->clusters[c].weight;
        double least = INFINITY; /* the cost of a merge, over this cluster's weight */
        job->partners[c] = c;
        for (int32_t other = 0; other < book->count && book->clusters[c].size; other++) {
            const double theirs = book->clusters[other].weight;
            if (own[other] * theirs < least * (weight + theirs) && other != c &&
                book->clusters[other].size)
                least = own[other] * theirs / (weight + theirs), job->partners[c] = other;
        }
        costs[i].key = job->partners[c] == c ? INFINITY : least * weight;
    }
    km_free(sq_dists);
}

/* Chooses up to `most` disjoint pairs, the cheapest first. Sets targets [clusters] to the cluster
 * that each one's rows are to join, or to -1 if it is in no pair. */
static void choose_merges(const partner_job *job, int64_t most, int32_t *targets) {
    memset(targets, -1, (size_t)job->book->count * sizeof *targets);
    const double bound = job->listed < job->book->count ? job->costs[job->listed].key : INFINITY;
    /* Two clusters often name each other. Past twice `most`, a later round would find better. */
    for (int64_t i = 0, end = KM_MIN(job->listed, 2 * most); i < end && most; i++) {
        const int32_t c = job->costs[i].id, partner = job->partners[c];
        if (partner == c || job->costs[i].key > bound) break;
        if (targets[c] >= 0 || targets[partner] >= 0) continue;
        targets[c] = targets[partner] = partner;
        most--;
    }
}

/* Numbers the clusters that have rows from zero on, and returns how many they are. */
static int32_t number_clusters(const km_codebook *book, int32_t *numbers) {
    int32_t next = 0;
    for (int64_t c = 0; c < book->count; c++) numbers[c] = book->clusters[c].size ? next++ : -1;
    return next;
}

void km_merge_clusters(km_context *context, const km_quantized_rows *rows, int64_t count,
                       int64_t wanted, int32_t *labels) {
    km_codebook book = km_codebook_new(context, rows, count, 1);
    partner_job job = {context, &book, .costs = km_allocate(context, count, sizeof(km_keyed)),
                       .partners = km_allocate(context, count, sizeof(int32_t))};
    int32_t *targets = km_allocate(context, count, sizeof *targets);
    int32_t *found = km_allocate(context, rows->count, sizeof *found);
    for (int32_t c = 0; c < count && !context->status; c++) job.costs[c] = (km_keyed){0, c};
    km_codebook_move(context, &book, 0, rows->count, NULL, labels);
    for (int64_t spare;
         !context->status && (spare = number_clusters(&book, targets) - wanted) > 0;) {
        /* A merge makes no other merge cheaper, so a cost that was high need not be found again. */
        job.listed = job.listed ? KM_MIN(count, 4 * spare + count / 8) : count;
        job.means = km_codebook_means(context, &book);
        km_parallel_for(context, km_divide_up(job.listed, KM_PANEL),
                        (double)(job.listed * count) * (2 + (double)rows->pack.stride / 64),
                        partner_task, &job);
        km_quantized_rows_free(&job.means);
        if (context->status) break;
        km_sort(job.costs, job.listed);
        choose_merges(&job, spare, targets);
        km_sort(job.costs, count);
        for (int64_t i = 0; i < rows->count; i++)
            found[i] = targets[labels[i]] < 0 ? labels[i] : targets[labels[i]];
        km_codebook_move(context, &book, 0, rows->count, labels, found);
        memcpy(labels, found, (size_t)rows->count * sizeof *labels);
    }
    for (int64_t i = 0; i < rows->count && !context->status; i++) labels[i] = targets[labels[i]];
    km_codebook_free(&book);
    km_free(job.costs);
    km_free(job.partners);
    km_free(targets);
    km_free(found);
}
