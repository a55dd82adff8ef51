#include "assign/top_k.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "core/select.h"

enum {
    BLOCK_ROWS = 64,
    BLOCK_PAIRS = 140000,  /* so many approximate distances stay in the second-level cache */
    SPAN = 2048 + 32,      /* centers at a time; a power of two would collide in the cache */
    CENTERS_A_WANTED = 16, /* in a span or a part, so that most of them are ruled out */
    LEAST_PART = 256,
    SPARE_CANDIDATES = 64, /* that a row may keep from span to span, beyond twice those wanted */
    ROW_TILE = 8,          /* a multiple of the rows of every microkernel */
    SINGLE_ROW_COST = 3,   /* in rows of a full tile */
    FILTER_CYCLES = 2000,  /* to start a filter on prepared centers */
    RANK_CYCLES = 30,      /* for each center that is ranked */
    SELECT_CYCLES = 150,   /* for a row, to list its candidates */
    ROUND_CYCLES = 15,     /* for each candidate, to verify them in two rounds */
    FEW_WANTED = 4,        /* that insertion alone selects */
    SHORT_RUN = 24         /* insertion sorts so many items */
};

/* One thread's buffers. */
typedef struct {
    km_pack floats, quantized;
    float *approx_dists;   /* [block_rows][span] */
    km_nearest_list lists; /* the arrays [block_rows][kept], and then [longest] for one row */
    km_keyed *best;        /* [block_rows][wanted] */
    km_keyed *items;       /* [2][most_items] */
    int32_t *ends;         /* [2 * most_items + 1] */
    double *sq_dists;      /* [longest], and then one dense row */
    int avoids_quantized;
} workspace;

typedef struct {
    km_context *context;
    const km_prepared *prepared;
    km_data data; /* borrows the scaling */
    km_costs costs;
    int filters;
    int64_t wanted, block_rows, parts, span;
    int64_t kept;       /* the most candidates that a row keeps from span to span */
    int64_t longest;    /* the room of a list that takes a span */
    int64_t most_items; /* that are sorted at once */
    km_keyed *partial;  /* [rows][parts][wanted], if there are several parts */
    int32_t *labels;
    double *sq_dists;
    workspace *workspaces; /* [threads] */
} search_job;

static workspace *workspace_for(const search_job *job, int thread) {
    km_context *context = job->context;
    workspace *own = job->workspaces + thread;
    const int64_t columns = job->data.rows.columns, rows = job->block_rows;
    const int is_dense = !job->data.rows.starts;
    if (own->best) return own;
    const int64_t listed = rows * job->kept + job->longest;
    own->best = km_allocate(context, rows * job->wanted + 2 * job->most_items, sizeof(km_keyed));
    own->lists.positions = km_allocate(context, listed + 2 * job->most_items + 1, sizeof(int32_t));
    own->lists.low = km_allocate(context, 2 * listed, sizeof(float));
    own->sq_dists = km_allocate(context, job->longest + (is_dense ? columns : 0), sizeof(double));
    if (job->filters) {
        const km_panels *panels = &job->prepared->packed.panels;
        own->approx_dists =
            km_allocate(context, km_round_up(rows, KM_PANEL) * job->span, sizeof(float));
        if (is_dense) own->floats = km_pack_new(context, KM_FLOAT32, rows, columns);
        if (panels->quantized) {
            own->quantized =
                km_pack_new(context, panels->quantized_form, km_round_up(rows, KM_PANEL), columns);
        }
    }
    if (context->status) return NULL;
    own->items = own->best + rows * job->wanted;
    own->ends = own->lists.positions + listed;
    own->lists.high = own->lists.low + listed;
    return own;
}

static void free_workspace(workspace *own) {
    km_pack_free(&own->floats);
    km_pack_free(&own->quantized);
    km_free(own->approx_dists);
    km_free(own->best);
    km_free(own->lists.positions);
    km_free(own->lists.low);
    km_free(own->sq_dists);
}

KM_INLINE int is_before(km_keyed a, km_keyed b) {
    return a.key < b.key || (a.key == b.key && a.id < b.id);
}

/* Puts the first `wanted` of items [count] in `out`, in order. The two may be the same. */
static void insertion_sort(const km_keyed *items, int64_t count, int64_t wanted, km_keyed *out) {
    for (int64_t i = 0; i < count; i++) {
        const km_keyed item = items[i];
        int64_t at = KM_MIN(i, wanted - 1);
        if (i >= wanted && !is_before(item, out[at])) continue;
        for (; at > 0 && is_before(item, out[at - 1]); at--) out[at] = out[at - 1];
        out[at] = item;
    }
}

/* Returns the wanted first of items [count], in the second half of the workspace's items. One pass
 * of a bucket sort leaves so little disorder that insertion finishes it. */
static const km_keyed *rank(const search_job *job, workspace *own, const km_keyed *items,
                            int64_t count) {
    km_keyed *sorted = own->items + job->most_items;
    if (job->wanted <= FEW_WANTED) {
        insertion_sort(items, count, job->wanted, sorted);
        return sorted;
    }
    double least = INFINITY, most = 0;
    for (int64_t i = 0; i < count; i++)
        least = KM_MIN(least, items[i].key), most = KM_MAX(most, items[i].key);
    const int64_t buckets = 2 * count;
    const double factor = (double)(buckets - 1) / KM_MAX(most - least, 0x1p-900);
    int32_t *ends = memset(own->ends, 0, (size_t)(buckets + 1) * sizeof *ends), fullest = 0;
    for (int64_t i = 0; i < count; i++) ends[1 + (int64_t)((items[i].key - least) * factor)]++;
    for (int64_t b = 1, sum = 0; b <= buckets; b++) {
        fullest = KM_MAX(fullest, ends[b]);
        ends[b] = (int32_t)(sum += ends[b]);
    }
    for (int64_t i = 0; i < count; i++)
        sorted[ends[(int64_t)((items[i].key - least) * factor)]++] = items[i];
    for (int64_t b = 0, first = 0; fullest > SHORT_RUN && b < buckets; first = ends[b++]) {
        if (ends[b] - first > SHORT_RUN) km_sort(sorted + first, ends[b] - first);
    }
    insertion_sort(sorted, count, job->wanted, sorted);
    return sorted;
}

/* The dense formula is symmetric, and the kernel prefetches the side that is listed. */
static void measure_dense(const search_job *job, const km_rows *row, const int32_t *positions,
                          int32_t count, double *out) {
    job->context->kernels->distances(&job->prepared->values, 0, positions, count, row, NULL, out);
}

/* Measures the centers that are surely within the list's bound first. If they are enough, the
 * farthest of them gives a bound without the filter's error, which rules out most of the others. */
static void measure_in_two_rounds(const search_job *job, workspace *own, const km_rows *row,
                                  km_nearest_list *list) {
    int32_t *others = own->ends, n_first = 0, n_others = 0;
    for (int32_t i = 0; i < list->count; i++) {
        const int32_t position = list->positions[i], is_first = list->high[i] <= list->bound;
        list->low[n_others] = list->low[i];
        others[n_others] = list->positions[n_first] = position;
        n_first += is_first, n_others += !is_first;
    }
    measure_dense(job, row, list->positions, n_first, own->sq_dists);
    double farthest = n_first < job->wanted ? INFINITY : 0;
    for (int32_t i = 0; i < n_first; i++) farthest = KM_MAX(farthest, own->sq_dists[i]);
    const double scale = job->data.scaling.scale;
    const double bound = farthest * scale * scale * (1 + 0x1p-20) + KM_UNDERFLOW;
    list->count = n_first;
    for (int32_t i = 0; i < n_others; i++) {
        list->positions[list->count] = others[i];
        list->count += list->low[i] <= bound;
    }
    measure_dense(job, row, list->positions + n_first, list->count - n_first,
                  own->sq_dists + n_first);
}

/* Fills the workspace's `sq_dists` for a row's candidates. The list may lose some that cannot be
 * wanted, and its `low` and `high` are spoiled. */
static void measure(const search_job *job, workspace *own, int64_t row, km_nearest_list *list) {
    const km_rows *rows = &job->data.rows;
    if (rows->starts) {
        for (int32_t i = 0; i < list->count; i++) {
            km_distances(job->context->kernels, rows, row, NULL, 1, &job->prepared->points, NULL,
                         list->positions[i], own->sq_dists + i);
        }
        return;
    }
    double *values = own->sq_dists + job->longest;
    const km_rows one = km_matrix_rows(values, 1, rows->columns);
    km_read_row(rows, row, values);
    const double surplus_cycles = (double)(list->count - job->wanted) * job->costs.verify;
    if (job->filters && surplus_cycles > ROUND_CYCLES * (double)(list->count + KM_PANEL)) {
        measure_in_two_rounds(job, own, &one, list);
    } else {
        measure_dense(job, &one, list->positions, list->count, own->sq_dists);
    }
}

/* Verifies a row's candidates, and merges them into its `n_best` centers so far. Returns their new
 * number. */
static int64_t verify(const search_job *job, workspace *own, int64_t row, km_nearest_list *list,
                      km_keyed *best, int64_t n_best) {
    if (!list->count) return n_best;
    measure(job, own, row, list);
    const double worst = n_best == job->wanted ? best[n_best - 1].key : INFINITY;
    int64_t count = n_best;
    memcpy(own->items, best, (size_t)n_best * sizeof *best);
    for (int32_t i = 0; i < list->count; i++) {
        own->items[count] = (km_keyed){own->sq_dists[i], list->positions[i]};
        count += own->sq_dists[i] < worst; /* Of equal ones, the earlier are in `best`. */
    }
    n_best = KM_MIN(count, job->wanted);
    memcpy(best, rank(job, own, own->items, count), (size_t)n_best * sizeof *best);
    return n_best;
}

static km_nearest_list list_at(const search_job *job, const workspace *own, int64_t slot) {
    const int64_t at = slot * job->kept;
    return (km_nearest_list){own->lists.positions + at, own->lists.low + at, own->lists.high + at,
                             0, KM_HUGE};
}

static void copy_list(km_nearest_list *to, const km_nearest_list *from) {
    to->count = from->count, to->bound = from->bound;
    memcpy(to->positions, from->positions, (size_t)from->count * sizeof *to->positions);
    memcpy(to->low, from->low, (size_t)from->count * sizeof *to->low);
    memcpy(to->high, from->high, (size_t)from->count * sizeof *to->high);
}

static km_pack pack_block(const search_job *job, workspace *own, km_form form, int64_t first,
                          int32_t count) {
    const km_kernels *kernels = job->context->kernels;
    if (form == KM_SPARSE) return km_pack_from(&job->data.cache, first);
    if (km_is_quantized(form)) {
        km_quantize_rows(kernels, &job->data, first, count, &own->floats, &own->quantized);
        return own->quantized;
    }
    kernels->pack(&job->data.rows, &job->data.scaling, first, NULL, count, KM_MAX_ROW_NORM,
                  &own->floats);
    return own->floats;
}

/* Fills the workspace's `best` for `count` rows from `first` on, among the centers from `start` to
 * `end`. Returns 0 instead once quantization has left more to verify than it can save. */
static int search_block(const search_job *job, workspace *own, int thread, km_form form,
                        int64_t first, int32_t count, int64_t start, int64_t end) {
    const km_kernels *kernels = job->context->kernels;
    const km_centers *packed = &job->prepared->packed;
    const km_pack pack = job->filters ? pack_block(job, own, form, first, count) : own->floats;
    const double saved = (job->costs.floats - job->costs.quantized) * (double)(end - start);
    double credit = count * (saved / KM_PANEL + job->costs.verify * (double)job->kept);
    if (!km_is_quantized(form) || job->prepared->is_forced) credit = INFINITY;
    km_nearest_list lists[BLOCK_ROWS], list = list_at(job, own, job->block_rows);
    int64_t n_best[BLOCK_ROWS];
    int32_t slots[BLOCK_ROWS + KM_PANEL];
    for (int32_t i = 0; i < count; i++)
        lists[i] = list_at(job, own, i), n_best[i] = 0, slots[i] = i;

    for (int64_t at = start; at < end; at += job->span) {
        const int32_t width = (int32_t)KM_MIN(job->span, end - at);
        const int is_last = at + width == end;
        if (at > start && km_stopped(job->context, thread)) return 1;
        if (job->filters) {
            kernels->approx_dists(form, &pack, slots, count, &packed->panels, at, width,
                                  own->approx_dists);
        }
        for (int32_t i = 0; i < count; i++) {
            copy_list(&list, lists + i);
            if (job->filters) {
                kernels->nearest_candidates(form, &pack, i, &packed->panels, packed->errors,
                                            (int32_t)at, width,
                                            own->approx_dists + i * km_round_up(width, KM_PANEL),
                                            (int32_t)job->wanted, &list);
            } else {
                for (int32_t c = 0; c < width; c++) list.positions[list.count++] = (int32_t)at + c;
            }
            if (is_last || !job->filters || list.count > job->kept) {
                n_best[i] =
                    verify(job, own, first + i, &list, own->best + i * job->wanted, n_best[i]);
                if ((credit -= job->costs.verify * list.count) < 0) return 0;
                list.count = 0;
            }
            KM_ASSERT(!is_last || n_best[i] == job->wanted);
            if (!is_last) copy_list(lists + i, &list);
        }
    }
    return 1;
}

static void deliver(const search_job *job, int64_t row, const km_keyed *best) {
    for (int64_t i = 0; i < job->wanted; i++) {
        job->labels[row * job->wanted + i] = best[i].id;
        job->sq_dists[row * job->wanted + i] = best[i].key;
    }
}

static int64_t part_start(const search_job *job, int64_t part) {
    const int64_t count = job->prepared->values.count;
    return KM_MIN(count, km_round_up(count * part / job->parts, 2 * KM_PANEL));
}

static void search_task(void *argument, int64_t task, int thread) {
    const search_job *job = argument;
    const km_rows *rows = &job->data.rows;
    const km_panels *panels = &job->prepared->packed.panels;
    const int64_t blocks = km_divide_up(rows->count, job->block_rows), part = task / blocks;
    const int64_t first = task % blocks * job->block_rows;
    const int64_t start = part_start(job, part), end = part_start(job, part + 1);
    const int32_t count = (int32_t)KM_MIN(job->block_rows, rows->count - first);
    workspace *own = workspace_for(job, thread);
    if (!own) return;
    own->avoids_quantized =
        own->avoids_quantized || !job->filters || !panels->quantized ||
        !search_block(job, own, thread, panels->quantized_form, first, count, start, end);
    if (own->avoids_quantized) {
        search_block(job, own, thread, rows->starts ? KM_SPARSE : KM_FLOAT32, first, count, start,
                     end);
    }
    for (int32_t i = 0; i < count && !job->context->status; i++) {
        const km_keyed *best = own->best + i * job->wanted;
        if (job->partial) {
            memcpy(job->partial + ((first + i) * job->parts + part) * job->wanted, best,
                   (size_t)job->wanted * sizeof *best);
        } else {
            deliver(job, first + i, best);
        }
    }
}

static void merge_task(void *argument, int64_t row, int thread) {
    const search_job *job = argument;
    const int64_t count = job->parts * job->wanted;
    workspace *own = workspace_for(job, thread);
    if (own) deliver(job, row, rank(job, own, job->partial + row * count, count));
}

/* Divides the rows into blocks and the centers into parts, so that every thread has a task. */
static void divide_work(search_job *job, int threads) {
    const int64_t rows = job->data.rows.count, count = job->prepared->values.count;
    const int64_t enough = CENTERS_A_WANTED * job->wanted;
    job->span = km_round_up(KM_MIN(count, KM_MAX(SPAN, enough + 2 * KM_PANEL)), KM_PANEL);
    const int64_t most_rows = KM_MAX(ROW_TILE, KM_MIN(BLOCK_ROWS, BLOCK_PAIRS / job->span));
    int64_t blocks = km_divide_up(rows, most_rows / ROW_TILE * ROW_TILE);
    job->parts = KM_MAX(1, KM_MIN(threads / blocks, count / KM_MAX(LEAST_PART, enough)));
    blocks = km_round_up(blocks, threads / job->parts);
    job->block_rows = KM_MIN(rows, km_round_up(km_divide_up(rows, blocks), ROW_TILE));
    job->kept = KM_MIN(count, 2 * job->wanted + SPARE_CANDIDATES);
    job->longest = job->kept + job->span + KM_PANEL;
    job->most_items = job->longest + job->parts * job->wanted;
}

void km_search_prepared(km_context *context, const km_prepared *prepared, const km_rows *rows,
                        int64_t wanted, int32_t *labels, double *sq_dists) {
    const int64_t count = prepared->values.count;
    KM_ASSERT(1 <= wanted && wanted <= count && rows->columns == prepared->values.columns);
    if (context->status) return;
    const km_costs costs = km_estimate(context->kernels, rows);
    search_job job = {.context = context,
                      .prepared = prepared,
                      .data = {.rows = *rows, .scaling = prepared->like.scaling},
                      .costs = costs,
                      .wanted = wanted,
                      .labels = labels,
                      .sq_dists = sq_dists};
    double cycles = (double)rows->count * (double)count * costs.reference;
    const double overhead = FILTER_CYCLES + SELECT_CYCLES * (double)rows->count;
    job.filters = prepared->packed.order && (prepared->is_forced || cycles > overhead);
    if (job.filters) {
        const double panel = prepared->packed.panels.quantized ? costs.quantized : costs.floats;
        /* A single dense row skips the rest of its tile, but waits for the centers to be read. */
        const int is_single = rows->count == 1 && !rows->starts;
        const int64_t computed = is_single ? SINGLE_ROW_COST : km_round_up(rows->count, ROW_TILE);
        cycles = (double)computed * (double)count / KM_PANEL * panel;
        if (rows->starts) km_data_cache(context, &job.data);
    }
    cycles += (double)rows->count * (double)(wanted + 2) * (costs.verify + RANK_CYCLES);
    divide_work(&job, km_threads_for(context, cycles));
    job.workspaces = km_allocate_zeros(context, context->threads, sizeof *job.workspaces);
    const int64_t listed = rows->count * job.parts * wanted;
    if (job.parts > 1) job.partial = km_allocate(context, listed, sizeof *job.partial);
    km_parallel_for(context, km_divide_up(rows->count, job.block_rows) * job.parts, cycles,
                    search_task, &job);
    if (job.partial)
        km_parallel_for(context, rows->count, RANK_CYCLES * (double)listed, merge_task, &job);
    for (int t = 0; job.workspaces && t < context->threads; t++) free_workspace(job.workspaces + t);
    km_free(job.workspaces);
    km_free(job.partial);
    km_pack_free(&job.data.cache);
}

void km_top_k(km_context *context, km_data *data, const double *centers, int64_t count,
              km_allowed allowed, int64_t wanted, int32_t *labels, double *sq_dists) {
    const km_rows *rows = &data->rows, values = km_matrix_rows(centers, count, rows->columns);
    km_prepared prepared = km_prepare(context, &values, rows, rows->count, allowed);
    km_search_prepared(context, &prepared, rows, wanted, labels, sq_dists);
    km_prepared_free(&prepared);
}
