/* Short rows have many cheap distances, so eight queries keep their lists sorted at once, in
 * vectors. Otherwise, and for long lists, each query has a max-heap. */
#include "neighbors/k_nearest.h"

#include <math.h>

/* An insertion takes time in proportion to the list, and loses to a heap beyond this length. */
enum { LONGEST_SORTED_LIST = 160 };

typedef struct {
    const km_kernels *kernels;
    const km_search_index *index;
    km_queries queries;
    km_nearest_report report;
    int64_t wanted;
    double *lists;   /* [threads][KM_OCTETS][wanted][2][8], as keep_nearest has them */
    km_keyed *heaps; /* or [threads][KM_BATCH][wanted] */
} nearest_job;

/* Reports a lane's sorted list, of which `entry` gives each item. */
KM_INLINE void report_lane(const km_batch *batch, int lane,
                           km_keyed (*entry)(const void *list, int64_t i), const void *list) {
    const nearest_job *job = batch->job;
    const km_nearest_report report = job->report;
    const km_kd_tree *tree = &job->index->tree;
    const int64_t query = report.is_internal
                              ? batch->queries[lane]
                              : km_query_row(job->index, &job->queries, batch->queries[lane]);
    for (int64_t i = 0; i < report.listed; i++) {
        const km_keyed item = entry(list, i);
        report.rows[query * report.listed + i] =
            report.is_internal || item.id < 0 ? item.id : tree->order[item.id];
        report.distances[query * report.listed + i] =
            report.is_internal ? item.key : km_true_distance(tree, item.key);
    }
    if (report.rank) {
        const double distance = entry(list, report.rank - 1).key;
        report.at_rank[query] = report.is_internal ? distance : km_true_distance(tree, distance);
    }
}

static double *lists_of(const km_batch *batch, int octet) {
    const nearest_job *job = batch->job;
    return job->lists + (batch->thread * KM_OCTETS + octet) * 16 * job->wanted;
}

/* Spare lanes get lists that no distance enters. */
static void empty_lists(km_batch *batch) {
    const int64_t wanted = ((const nearest_job *)batch->job)->wanted;
    for (int first = 0; first < batch->count; first += 8) {
        double *lists = lists_of(batch, first / 8), empty[8];
        for (int lane = 0; lane < 8; lane++)
            empty[lane] = first + lane < batch->count ? INFINITY : 0;
        for (int64_t i = 0; i < wanted; i++, lists += 16) {
            for (int lane = 0; lane < 8; lane++) lists[lane] = empty[lane], lists[8 + lane] = -1;
        }
    }
}

static void insert_run(km_batch *batch, int octet, int count) {
    const nearest_job *job = batch->job;
    job->kernels->keep_nearest(batch->distances[octet], count, batch->first, (int)job->wanted,
                               lists_of(batch, octet), batch->lanes.radii + 8 * octet);
}

static inline km_keyed list_entry(const void *list, int64_t i) {
    const double *entry = (const double *)list + 16 * i;
    return (km_keyed){entry[0], (int32_t)entry[8]};
}

static void report_lists(km_batch *batch) {
    for (int lane = 0; lane < batch->count; lane++)
        report_lane(batch, lane, list_entry, lists_of(batch, lane / 8) + lane % 8);
}

static km_keyed *heap_of(const km_batch *batch, int lane) {
    const nearest_job *job = batch->job;
    return job->heaps + (batch->thread * KM_BATCH + lane) * job->wanted;
}

static void empty_heaps(km_batch *batch) {
    km_keyed *heaps = heap_of(batch, 0);
    for (int64_t i = 0; i < batch->count * ((const nearest_job *)batch->job)->wanted; i++)
        heaps[i] = (km_keyed){INFINITY, -1};
}

KM_INLINE void replace_top(km_keyed *heap, int64_t size, km_keyed item) {
    int64_t hole = 0;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && heap[child + 1].key > heap[child].key;
        if (heap[child].key <= item.key) break;
        heap[hole] = heap[child];
    }
    heap[hole] = item;
}

static void push_hits(km_batch *batch, int lane, uint32_t hits) {
    const int64_t wanted = ((const nearest_job *)batch->job)->wanted;
    km_keyed *heap = heap_of(batch, lane);
    KM_EACH_BIT(hit, hits) {
        const double distance = km_hit_distance(batch, lane, (int)hit);
        if (distance >= heap->key) continue;
        replace_top(heap, wanted, (km_keyed){distance, batch->first + (int32_t)hit});
        km_seek_below(batch, lane, heap->key);
        if (heap->key == 0) return;
    }
}

static inline km_keyed heap_entry(const void *list, int64_t i) {
    return ((const km_keyed *)list)[i];
}

static void report_heaps(km_batch *batch) {
    const nearest_job *job = batch->job;
    for (int lane = 0; lane < batch->count; lane++) {
        km_keyed *heap = heap_of(batch, lane);
        /* Heapsort, of which the first step suffices for the last distance alone. */
        const int64_t last_sorted = job->report.listed ? 1 : KM_MAX(1, job->wanted - 1);
        for (int64_t size = job->wanted - 1; size >= last_sorted; size--) {
            const km_keyed item = heap[size];
            heap[size] = heap[0];
            replace_top(heap, size, item);
        }
        report_lane(batch, lane, heap_entry, heap);
    }
}

void km_k_nearest(km_context *context, const km_search_index *index, km_queries queries,
                  km_nearest_report report) {
    static const km_visitor by_lists = {
        .begin = empty_lists, .visit_octet = insert_run, .finish = report_lists};
    static const km_visitor by_heaps = {
        .begin = empty_heaps, .visit = push_hits, .finish = report_heaps};
    nearest_job job = {.kernels = context->kernels,
                       .index = index,
                       .queries = queries,
                       .report = report,
                       .wanted = KM_MAX(report.listed, report.rank)};
    KM_ASSERT(job.wanted > 0);
    const int64_t items = job.wanted * context->threads * KM_BATCH;
    if (km_has_short_rows(index) && job.wanted <= LONGEST_SORTED_LIST) {
        job.lists = km_allocate(context, 2 * items, sizeof *job.lists);
    } else {
        job.heaps = km_allocate(context, items, sizeof *job.heaps);
    }
    km_search_neighbors(context, index, queries, INFINITY, job.lists ? &by_lists : &by_heaps, &job);
    km_free(job.lists);
    km_free(job.heaps);
}
