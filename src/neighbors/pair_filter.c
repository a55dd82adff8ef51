#include "neighbors/pair_filter.h"

#include <float.h>
#include <math.h>

#include "kernels/filter/error_bounds.h"
#include "kernels/bits.h"

enum {
    TASK_ROWS = 256,
    /* Verifying a pair costs about as much as filtering so many in float32. */
    FLOAT_PAIRS_A_CANDIDATE = 10,
    /* Queries are a tight clump if their squared radius is so many times their squared offset. */
    TIGHT_CLUMP = 1 << 12
};

typedef struct {
    km_context *context;
    const km_kd_tree *tree;
    km_data *data;
} quantize_job;

static void quantize_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const quantize_job *job = argument;
    const km_rows *rows = &job->data->rows;
    const int64_t first = task * TASK_ROWS;
    km_pack floats = km_pack_new(job->context, KM_FLOAT32, KM_PANEL, rows->columns);
    const km_pack out = km_pack_from(&job->data->cache, first);
    if (!job->context->status) {
        km_quantize_listed(job->context->kernels, job->data, job->tree->order + first,
                           (int32_t)KM_MIN(TASK_ROWS, rows->count - first), &floats, &out);
    }
    km_pack_free(&floats);
}

km_data km_quantize_tree(km_context *context, const km_kd_tree *tree) {
    const km_rows *rows = &tree->space.rows;
    km_data data = km_data_new(*rows);
    km_data_scaling(context, &data);
    if (!context->kernels->int8_limit || rows->columns > KM_QUANTIZED_COLUMNS) return data;
    data.cache = km_pack_new(context, km_quantized_form(context->kernels, rows->columns),
                             rows->count, rows->columns);
    quantize_job job = {context, tree, &data};
    km_parallel_for(context, km_divide_up(rows->count, TASK_ROWS), 2 * km_pass_cycles(rows),
                    quantize_task, &job);
    return data;
}

static int never_interrupted(void) { return 0; }

void km_pair_filter_open(km_context *context, km_pair_filter *filter, const km_kd_tree *tree,
                         const km_data *quantized) {
    *filter = (km_pair_filter){.context = km_context_new(context->kernels, 1, never_interrupted),
                               .tree = tree,
                               .quantized = quantized,
                               .recentered = km_data_new(quantized->rows)};
    if (quantized->cache.values)
        filter->quantized_queries = km_centers_new(context, quantized, KM_BATCH, KM_BATCH, 1);
    filter->float_queries = km_centers_new(context, quantized, KM_BATCH, KM_BATCH, 0);
    filter->float_run = km_pack_new(context, KM_FLOAT32, KM_ROW_RUN, quantized->rows.columns);
    km_data_take_scaling(context, &filter->recentered, &quantized->scaling);
}

void km_pair_filter_close(km_pair_filter *filter) {
    km_centers_free(&filter->quantized_queries);
    km_centers_free(&filter->float_queries);
    km_pack_free(&filter->float_run);
    km_data_free(&filter->recentered);
}

static km_rows query_rows(const km_pair_filter *filter) {
    return km_matrix_rows(filter->queries.values, filter->queries.count,
                          filter->quantized->rows.columns);
}

void km_pair_filter_set(km_pair_filter *filter, const double *queries, int count) {
    KM_ASSERT(count % KM_ROW_RUN == 0 && 0 < count && count <= KM_BATCH);
    filter->queries = (km_points){.values = queries, .count = count};
    filter->has_float_queries = 0;
    const km_rows own = query_rows(filter);
    filter->context.kernels->distances(&own, 0, NULL, count, &own, NULL, filter->offsets);
    if (filter->quantized->cache.values) {
        km_centers_set(&filter->context, &filter->quantized_queries, filter->quantized,
                       &filter->queries, NULL);
    }
}

static void pack_float_queries(km_pair_filter *filter) {
    const km_rows *rows = &filter->recentered.rows;
    const km_scaling *scaling = &filter->recentered.scaling;
    for (int64_t j = 0; j < rows->columns; j++) {
        const double origin = scaling->origin[j] = filter->queries.values[j];
        if (rows->type == KM_F64) continue;
        scaling->origin_float[j] = (float)KM_MAX(-FLT_MAX, KM_MIN(origin, FLT_MAX));
        scaling->origin[j] = scaling->origin_float[j];
    }
    km_centers_set(&filter->context, &filter->float_queries, &filter->recentered, &filter->queries,
                   NULL);
    filter->has_float_queries = 1;
}

/* With the first query o and the run's first row p as pivots, for any query q and row r,
 *     |q - r|^2 = |o - r|^2 + |q - p|^2 - |o - p|^2 - 2 (q - o).(r - p),
 * and the last term is at most 2 |q - o| |r - p|. The reference formula errs by less than
 * (columns / 8 + 7) 2^-53 of its result. Four times that share of the terms' sum covers their own
 * errors, that of the distance being bounded, and the arithmetic here. */
static uint64_t filter_by_pivots(const km_pair_filter *filter, const km_lanes *batch,
                                 uint64_t lanes, int32_t first, int count, uint32_t *hits) {
    const km_kernels *kernels = filter->context.kernels;
    const km_rows *rows = &filter->quantized->rows, queries = query_rows(filter);
    const int32_t *run = filter->tree->order + first;
    km_rows pivot = *rows;
    pivot.values += run[0] * rows->stride, pivot.count = 1;
    double to_query[KM_ROW_RUN], offsets[KM_ROW_RUN], to_row[KM_BATCH];
    int32_t repeated[KM_BATCH], numbers[KM_BATCH];
    for (int lane = 0; lane < queries.count; lane++) repeated[lane] = run[0], numbers[lane] = lane;
    kernels->distances(rows, 0, run, count, &queries, NULL, to_query);
    kernels->distances(rows, 0, run, count, &pivot, NULL, offsets);
    kernels->distances(rows, 0, repeated, (int32_t)queries.count, &queries, numbers, to_row);

    const double underflow = DBL_MIN * (double)rows->columns;
    const double share = ((double)rows->columns / 8 + 8) * 0x1p-51;
    double widest = 0, nearest = INFINITY, farthest = 0;
    for (int i = 0; i < count; i++) {
        widest = KM_MAX(widest, offsets[i]);
        nearest = KM_MIN(nearest, to_query[i]), farthest = KM_MAX(farthest, to_query[i]);
    }
    const double width = sqrt(widest + underflow);
    KM_EACH_BIT(lane, lanes) {
        const double sq_radius = batch->radii[lane] * (batch->metric == KM_COSINE ? 2 : 1);
        const double cross = 2 * sqrt(filter->offsets[lane] + underflow) * width;
        const double error = share * (farthest + to_row[lane] + to_query[0] + cross) + underflow;
        const double limit = sq_radius + (to_query[0] - to_row[lane] + cross + error);
        uint32_t near = 0;
        for (int i = 0; nearest <= limit && i < count; i++)
            near |= (uint32_t)(to_query[i] <= limit) << i;
        if (!(hits[lane] = near)) lanes &= ~km_bit((int)lane);
    }
    return lanes;
}

static int are_few(const km_pair_filter *filter, uint64_t lanes, const uint32_t *hits) {
    int candidates = 0;
    KM_EACH_BIT(lane, lanes) candidates += km_count_bits(hits[lane]);
    return FLOAT_PAIRS_A_CANDIDATE * candidates < KM_ROW_RUN * filter->queries.count;
}

uint64_t km_pair_filter_run(km_pair_filter *filter, const km_lanes *batch, uint64_t lanes,
                            int32_t first, int count, uint32_t *hits) {
    const km_kernels *kernels = filter->context.kernels;
    const double scale = filter->quantized->scaling.scale;
    if (filter->context.status) return 0;
    if (filter->quantized->cache.values) {
        const km_centers *queries = &filter->quantized_queries;
        const km_pack run = km_pack_from(&filter->quantized->cache, first);
        lanes = kernels->neighbor_candidates(queries->panels.quantized_form, batch, lanes, scale,
                                             &queries->panels, queries->errors, &run, count, hits);
        if (are_few(filter, lanes, hits)) return lanes;
    }
    const double offset = filter->offsets[filter->queries.count / 2];
    if (TIGHT_CLUMP * offset < batch->radii[km_lowest_bit(lanes)]) {
        lanes = filter_by_pivots(filter, batch, lanes, first, count, hits);
        if (are_few(filter, lanes, hits)) return lanes;
    }
    if (!filter->has_float_queries) pack_float_queries(filter);
    if (filter->context.status) return 0;
    const km_centers *queries = &filter->float_queries;
    kernels->pack(&filter->recentered.rows, &filter->recentered.scaling, 0,
                  filter->tree->order + first, count, KM_MAX_ROW_NORM, &filter->float_run);
    return kernels->neighbor_candidates(KM_FLOAT32, batch, lanes, scale, &queries->panels,
                                        queries->errors, &filter->float_run, count, hits);
}
