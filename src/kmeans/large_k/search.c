#include "kmeans/large_k/search.h"

#include <string.h>

/* A task's rows should stay in the second-level cache while each group passes over some of them. */
enum { TASK_BYTES = 1 << 18, LEAST_TASK_ROWS = 256, MOST_TASK_ROWS = 4096, PROBE_ROWS = 64 };

typedef struct {
    km_context *context;
    const km_index *index;
    const km_quantized_rows *rows;
    int64_t first, count, task_rows;
    const int32_t *labels;
    int32_t *found;
    float *costs;
} search_job;

/* One task's rows. */
typedef struct {
    const search_job *job;
    km_pack pack;
    int32_t count;
    int32_t *own;   /* [count] the position of each one's center */
    int32_t *least; /* [count + a panel] scratch */
    int64_t *best;  /* [count] the bits of the least cost so far, above its position */
} batch;

/* Offers a group's centers to the listed rows. slots [count + a panel] */
static void meet_group(const batch *rows, int64_t group, int32_t *slots, int32_t count) {
    const km_codebook *book = rows->job->index->centers;
    for (int32_t at = 0; count && at < book->widths[group]; at += KM_SPAN) {
        const km_cost_span span = {book->starts[group] + at,
                                   KM_MIN(KM_SPAN, book->widths[group] - at), book->join,
                                   book->leave, rows->own};
        rows->job->context->kernels->least_costs(book->rows->form, &rows->pack, slots, count,
                                                 &book->panels, &span, rows->least);
        for (int32_t i = 0; i < count; i++) {
            const int64_t offer = (rows->least[i] & -KM_SPAN) * ((int64_t)1 << 32) + span.start +
                                  (rows->least[i] & (KM_SPAN - 1));
            rows->best[slots[i]] = KM_MIN(rows->best[slots[i]], offer);
        }
    }
}

/* Fills probes [index->probes + 1][count] with the groups of each row. The last is the group of its
 * own center, or one past the last group if that is among the others. */
static void choose_probes(const batch *rows, const int32_t *labels, int32_t *probes) {
    km_context *context = rows->job->context;
    const km_index *index = rows->job->index;
    const km_panels *means = &index->groups->panels;
    float *sq_dists = km_allocate(context, PROBE_ROWS * means->count, sizeof *sq_dists);
    for (int32_t first = 0; first < rows->count && sq_dists; first += PROBE_ROWS) {
        const int32_t count = KM_MIN(PROBE_ROWS, rows->count - first);
        int32_t slots[PROBE_ROWS + KM_PANEL], nearest[KM_MAX_PROBES * PROBE_ROWS];
        for (int32_t i = 0; i < count; i++) slots[i] = first + i;
        context->kernels->quantized_sq_dists(rows->job->rows->form, &rows->pack, slots, count,
                                             means, sq_dists);
        context->kernels->least_columns(sq_dists, count, means->count, index->probes, nearest);
        const int32_t none = (int32_t)index->centers->groups;
        int32_t *own = probes + index->probes * rows->count + first;
        for (int32_t i = 0; i < count; i++)
            own[i] = labels && labels[first + i] >= 0 ? index->group_of[labels[first + i]] : none;
        for (int rank = 0; rank < index->probes; rank++) {
            const int32_t *groups = nearest + rank * km_round_up(count, KM_PANEL);
            int32_t *out = probes + rank * rows->count + first;
            for (int32_t i = 0; i < count; i++) out[i] = KM_MIN(groups[i], none);
            for (int32_t i = 0; i < count; i++) own[i] = own[i] == groups[i] ? none : own[i];
        }
    }
    km_free(sq_dists);
}

/* Sorts the pairs of a row and a probe by group, so that each group meets a list of rows. */
static void meet_probed_groups(const batch *rows, const int32_t *labels) {
    km_context *context = rows->job->context;
    const int64_t groups = rows->job->index->centers->groups;
    const int32_t ranks = rows->job->index->probes + 1, pairs = ranks * rows->count;
    int32_t *probes = km_allocate(context, 2 * pairs + KM_PANEL, sizeof *probes);
    int32_t *ends = km_allocate_zeros(context, groups + 2, sizeof *ends);
    if (!context->status) choose_probes(rows, labels, probes);
    if (!context->status) {
        int32_t *lists = probes + pairs;
        for (int32_t i = 0; i < pairs; i++) ends[probes[i] + 1]++;
        for (int64_t group = 0; group < groups; group++) ends[group + 1] += ends[group];
        for (int32_t rank = 0; rank < ranks; rank++) {
            for (int32_t i = 0; i < rows->count; i++)
                lists[ends[probes[rank * rows->count + i]]++] = i;
        }
        /* Backwards, since the kernel writes padding past the end of a list. */
        for (int64_t group = groups; group-- > 0;) {
            const int32_t start = group ? ends[group - 1] : 0;
            meet_group(rows, group, lists + start, ends[group] - start);
        }
    }
    km_free(probes);
    km_free(ends);
}

static void search_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const search_job *job = argument;
    const km_codebook *book = job->index->centers;
    const int64_t first = task * job->task_rows;
    const int32_t count = (int32_t)KM_MIN(job->task_rows, job->count - first);
    const int32_t *labels = job->labels ? job->labels + first : NULL;
    batch rows = {job, km_pack_from(&job->rows->pack, job->first + first), count,
                  .own = km_allocate(job->context, 3 * count + 2 * KM_PANEL, sizeof(int32_t)),
                  .best = km_allocate(job->context, count, sizeof(int64_t))};
    if (!job->context->status) {
        rows.least = rows.own + count;
        int32_t *all = rows.least + count + KM_PANEL;
        for (int32_t i = 0; i < count; i++) {
            rows.own[i] = labels && labels[i] >= 0 ? book->clusters[labels[i]].position : -1;
            rows.best[i] = INT64_MAX, all[i] = i;
        }
        if (job->index->groups) {
            meet_probed_groups(&rows, labels);
        } else {
            meet_group(&rows, 0, all, count);
        }
    }
    for (int32_t i = 0; i < count && !job->context->status; i++) {
        job->found[first + i] = book->order[rows.best[i] & INT32_MAX];
        KM_ASSERT(job->found[first + i] >= 0);
        const int32_t bits = (int32_t)(KM_MAX(rows.best[i], 0) >> 32);
        if (job->costs) memcpy(job->costs + first + i, &bits, sizeof bits);
    }
    km_free(rows.own);
    km_free(rows.best);
}

void km_search(km_context *context, const km_index *index, const km_quantized_rows *rows,
               int64_t first, int64_t count, const int32_t *labels, int32_t *found, float *costs) {
    const int64_t most_rows =
        KM_MIN(MOST_TASK_ROWS, KM_MAX(LEAST_TASK_ROWS, TASK_BYTES / rows->pack.stride));
    const int64_t tasks = km_round_up(km_divide_up(count, most_rows), context->threads);
    const int64_t met = index->groups
                            ? index->centers->count / index->centers->groups * index->probes
                            : index->centers->count;
    search_job job = {context, index, rows, first, count, km_divide_up(count, KM_MAX(tasks, 1)),
                      labels,  found, costs};
    km_parallel_for(context, count ? km_divide_up(count, job.task_rows) : 0,
                    (double)(count * (KM_PANEL + met)) * (0.3 + (double)rows->pack.stride / 64),
                    search_task, &job);
}
