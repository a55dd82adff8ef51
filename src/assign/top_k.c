#include "assign/top_k.h"

#include <math.h>

#include "kernels/filter/error_bounds.h"
#include "assign/packed_centers.h"
#include "core/select.h"

enum { TASK_ROWS = 64, TASK_PAIRS = 1 << 18 };

static int before(km_keyed a, km_keyed b) {
    return a.key < b.key || (a.key == b.key && a.id < b.id);
}

/* Replaces the top of a heap that has its last item on top. */
static void replace_top(km_keyed *heap, int64_t size, km_keyed item) {
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && before(heap[child], heap[child + 1]);
        if (!before(item, heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static void clear_heap(km_keyed *heap, int64_t size) {
    for (int64_t i = 0; i < size; i++) heap[i] = (km_keyed){INFINITY, INT32_MAX};
}

typedef struct {
    km_pack floats;
    float *approx_dists; /* [task_rows][centers, in whole panels] */
    km_keyed *heap;      /* [wanted] */
} scratch;

typedef struct {
    km_context *context;
    const km_data *data;
    km_points points;
    km_centers centers; /* empty when every center goes to the reference formula */
    int64_t wanted, task_rows;
    int32_t *labels;
    double *sq_dists;
    scratch *scratches; /* [threads] */
} top_k_job;

/* The largest approximate distance that one of the wanted centers can have. */
static float candidate_limit(const top_k_job *job, const float *approx_dists, float norm,
                             float rate, km_keyed *heap) {
    clear_heap(heap, job->wanted);
    float last = INFINITY;
    for (int64_t c = 0, count = job->points.count; c < count; c++) {
        if (approx_dists[c] >= last) continue;
        replace_top(heap, job->wanted, (km_keyed){approx_dists[c], 0});
        last = (float)heap[0].key;
    }
    return km_approx_above(km_sq_dist_above(last, norm, rate), norm, rate);
}

static void rank_row(const top_k_job *job, int64_t row, const float *approx_dists, float limit,
                     km_keyed *heap) {
    clear_heap(heap, job->wanted);
    for (int32_t c = 0, count = (int32_t)job->points.count; c < count; c++) {
        if (approx_dists && approx_dists[c] > limit) continue;
        km_keyed item = {0, c};
        km_distances(job->context->kernels, &job->data->rows, row, NULL, 1, &job->points, NULL, c,
                     &item.key);
        if (before(item, heap[0])) replace_top(heap, job->wanted, item);
    }
    for (int64_t rank = job->wanted - 1; rank >= 0; rank--) {
        job->labels[row * job->wanted + rank] = heap[0].id;
        job->sq_dists[row * job->wanted + rank] = heap[0].key;
        replace_top(heap, rank, heap[rank]);
    }
}

static void top_k_task(void *argument, int64_t task, int thread) {
    const top_k_job *job = argument;
    km_context *context = job->context;
    const km_rows *rows = &job->data->rows;
    const int64_t first = task * job->task_rows, stride = km_round_up(job->points.count, KM_PANEL);
    const int32_t count = (int32_t)KM_MIN(job->task_rows, rows->count - first);
    const int filtered = job->centers.order != NULL;
    scratch *own = job->scratches + thread;
    if (!own->heap) {
        own->heap = km_allocate(context, job->wanted, sizeof *own->heap);
        if (filtered)
            own->approx_dists = km_allocate(context, job->task_rows * stride, sizeof(float));
        if (filtered && !rows->starts)
            own->floats = km_pack_new(context, KM_FLOAT32, job->task_rows, rows->columns);
    }
    if (context->status) return;
    km_pack pack = own->floats;
    if (filtered) {
        int32_t slots[TASK_ROWS + KM_PANEL];
        for (int32_t i = 0; i < count; i++) slots[i] = i;
        if (rows->starts) {
            pack = km_pack_from(&job->data->cache, first);
        } else {
            context->kernels->pack(rows, &job->data->scaling, first, NULL, count, KM_MAX_ROW_NORM,
                                   &pack);
        }
        context->kernels->approx_dists(rows->starts ? KM_SPARSE : KM_FLOAT32, &pack, slots, count,
                                       &job->centers.panels, 0, job->points.count,
                                       own->approx_dists);
    }
    for (int32_t i = 0; i < count; i++) {
        const float *approx_dists = filtered ? own->approx_dists + i * stride : NULL;
        const float limit =
            filtered ? candidate_limit(job, approx_dists, pack.norms[i], pack.errors[i], own->heap)
                     : 0;
        rank_row(job, first + i, approx_dists, limit, own->heap);
    }
}

void km_top_k(km_context *context, km_data *data, const double *centers, int64_t count,
              km_allowed allowed, int64_t wanted, int32_t *labels, double *sq_dists) {
    KM_ASSERT(1 <= wanted && wanted <= count);
    const km_rows *rows = &data->rows;
    top_k_job job = {
        .context = context, .data = data, .wanted = wanted, .labels = labels, .sq_dists = sq_dists};
    job.task_rows = km_round_up(KM_MIN(TASK_ROWS, 1 + TASK_PAIRS / count), KM_PANEL);
    job.scratches = km_allocate_zeros(context, context->threads, sizeof *job.scratches);
    km_points_set(context, &job.points, rows, centers, count);
    if (km_choose_plan(context, rows, count, allowed, 1).filter) {
        (rows->starts ? km_data_cache : km_data_scaling)(context, data);
        job.centers = km_centers_new(context, data, count, km_round_up(count, KM_PANEL), 0);
        km_centers_set(context, &job.centers, data, &job.points, NULL);
    }
    km_parallel_for(context, km_divide_up(rows->count, job.task_rows),
                    km_pass_cycles(rows) * ((double)wanted + (double)count / 8), top_k_task, &job);
    for (int t = 0; job.scratches && t < context->threads; t++) {
        km_pack_free(&job.scratches[t].floats);
        km_free(job.scratches[t].approx_dists);
        km_free(job.scratches[t].heap);
    }
    km_free(job.scratches);
    km_centers_free(&job.centers);
    km_points_free(&job.points);
}
