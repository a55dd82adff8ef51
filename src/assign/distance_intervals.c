#include "assign/distance_intervals.h"

#include <string.h>

#include "kernels/filter/error_bounds.h"

enum {
    BATCH_ENTRIES = 1 << 12, /* a batch of this size stays in the first-level cache */
    TYPICAL_PASSES = 10
};

static void allocate(km_context *context, km_interval_filter *filter, int64_t count,
                     const km_plan *plan) {
    km_data *data = filter->data;
    filter->threads = context->threads;
    filter->batches = km_allocate_zeros(context, filter->threads, sizeof *filter->batches);
    filter->stride = km_round_up(count, KM_PANEL);
    filter->rows = (int32_t)KM_MIN(KM_INTERVAL_ROWS,
                                   km_round_up(1 + BATCH_ENTRIES / filter->stride, KM_PANEL));
    filter->unit = 1;
    if (!plan->filter) return;
    (data->rows.starts || plan->quantized ? km_data_cache : km_data_scaling)(context, data);
    filter->centers = km_centers_new(context, data, count, filter->stride, plan->quantized);
    if (!context->status) filter->unit = 1 / (data->scaling.scale * data->scaling.scale);
}

void km_interval_filter_set(km_context *context, km_interval_filter *filter, const double *centers,
                            int64_t count, km_allowed allowed) {
    const km_rows *rows = &filter->data->rows;
    const km_plan plan = km_choose_plan(context, rows, count, allowed, TYPICAL_PASSES);
    KM_ASSERT(!filter->batches || count == filter->points.count);
    if (!filter->batches) allocate(context, filter, count, &plan);
    km_points_set(context, &filter->points, rows, centers, count);
    if (!filter->centers.order) return;
    km_centers_set(context, &filter->centers, filter->data, &filter->points, NULL);
    const km_panels *panels = &filter->centers.panels;
    filter->form = rows->starts                          ? KM_SPARSE
                   : panels->quantized && plan.quantized ? panels->quantized_form
                                                         : KM_FLOAT32;
}

void km_interval_filter_free(km_interval_filter *filter) {
    for (int t = 0; filter->batches && t < filter->threads; t++) {
        km_free(filter->batches[t].low);
        km_pack_free(&filter->batches[t].floats);
    }
    km_free(filter->batches);
    km_centers_free(&filter->centers);
    km_points_free(&filter->points);
}

double km_interval_filter_cycles(const km_kernels *kernels, const km_interval_filter *filter) {
    const km_costs costs = km_estimate(kernels, &filter->data->rows);
    if (!filter->centers.order) return costs.reference * (double)filter->points.count;
    const double panels = (double)filter->stride / KM_PANEL;
    return km_is_quantized(filter->form) ? panels * costs.quantized
                                         : costs.read + panels * costs.floats;
}

const km_interval_batch *km_interval_filter_run(km_context *context,
                                                const km_interval_filter *filter, int thread,
                                                const int32_t *list, int32_t count,
                                                int approx_only) {
    KM_ASSERT(count <= filter->rows && thread < filter->threads);
    const km_data *data = filter->data;
    const int64_t size = filter->rows * filter->stride;
    const int packs = filter->centers.order && filter->form == KM_FLOAT32;
    km_interval_batch *batch = filter->batches + thread;
    if (!batch->low) batch->low = km_allocate(context, 2 * size, sizeof(float));
    if (packs && !batch->floats.values)
        batch->floats = km_pack_new(context, KM_FLOAT32, filter->rows, data->rows.columns);
    if (context->status) return NULL;
    batch->high = batch->low + size;
    if (!filter->centers.order) {
        for (int64_t i = 0; i < count * filter->stride; i++)
            batch->low[i] = 0, batch->high[i] = KM_HUGE;
        return batch;
    }
    int32_t *slots = batch->slots;
    const km_panels *panels = &filter->centers.panels;
    batch->pack = packs ? &batch->floats : &data->cache;
    for (int32_t i = 0; i < count; i++) slots[i] = packs ? i : list[i];
    if (packs)
        context->kernels->pack(&data->rows, &data->scaling, 0, list, count, KM_MAX_ROW_NORM,
                               &batch->floats);
    if (approx_only) {
        context->kernels->approx_dists(filter->form, batch->pack, slots, count, panels, 0,
                                       panels->count, batch->low);
    } else {
        context->kernels->intervals(filter->form, batch->pack, slots, count, panels, batch->low,
                                    batch->high);
    }
    return batch;
}

void km_interval_filter_verify(const km_kernels *kernels, const km_interval_filter *filter,
                               int64_t row, const int32_t *centers, int64_t count, double *out) {
    static const int32_t same_row[KM_BLOCK];
    for (int64_t done = 0; done < count; done += KM_BLOCK) {
        km_distances(kernels, &filter->data->rows, row, same_row,
                     (int32_t)KM_MIN(KM_BLOCK, count - done), &filter->points, centers + done, 0,
                     out + done);
    }
}
