#include "assign/distance_intervals.h"

#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "assign/plan.h"

enum {
    READING_KEYS = 1 << 12, /* a reading of this size stays in the first-level cache */
    TYPICAL_PASSES = 10
};

static void start(km_context *context, km_gauge *gauge, int64_t count, int strategies) {
    km_data *data = gauge->data;
    gauge->threads = context->threads;
    gauge->readings = km_allocate_zeros(context, gauge->threads, sizeof *gauge->readings);
    gauge->stride = km_round_up(count, KM_PANEL);
    gauge->rows =
        (int32_t)KM_MIN(KM_GAUGE_ROWS, km_round_up(1 + READING_KEYS / gauge->stride, KM_PANEL));
    gauge->unit = 1;
    if (!(strategies & KM_FILTER)) return;
    (data->rows.starts || strategies & KM_QUANTIZED ? km_data_cache : km_data_scaling)(context,
                                                                                       data);
    gauge->centers = km_centers_new(context, data, count, gauge->stride, strategies & KM_QUANTIZED);
    if (!context->status) gauge->unit = 1 / (data->scaling.scale * data->scaling.scale);
}

void km_gauge_set(km_context *context, km_gauge *gauge, const double *centers, int64_t count,
                  int allowed) {
    const km_rows *rows = &gauge->data->rows;
    const int strategies = km_choose_plan(context, rows, count, allowed, TYPICAL_PASSES).strategies;
    if (!gauge->readings) start(context, gauge, count, strategies);
    km_points_set(context, &gauge->points, rows, centers, count);
    if (!gauge->centers.order) return;
    km_centers_set(context, &gauge->centers, gauge->data, &gauge->points, NULL);
    const km_panels *panels = &gauge->centers.panels;
    gauge->form = rows->starts                                     ? KM_SPARSE
                  : panels->quantized && strategies & KM_QUANTIZED ? panels->quantized_form
                                                                   : KM_FLOAT32;
}

void km_gauge_free(km_gauge *gauge) {
    for (int t = 0; gauge->readings && t < gauge->threads; t++) {
        km_free(gauge->readings[t].low);
        km_pack_free(&gauge->readings[t].floats);
    }
    km_free(gauge->readings);
    km_centers_free(&gauge->centers);
    km_points_free(&gauge->points);
}

double km_gauge_cycles(const km_kernels *kernels, const km_gauge *gauge) {
    const km_costs costs = km_estimate(kernels, &gauge->data->rows);
    if (!gauge->centers.order) return costs.reference * (double)gauge->points.count;
    const double panels = (double)gauge->stride / KM_PANEL;
    return km_is_quantized(gauge->form) ? panels * costs.quantized
                                        : costs.read + panels * costs.floats;
}

const km_reading *km_gauge_read(km_context *context, const km_gauge *gauge, int thread,
                                const int32_t *list, int32_t count, int approx_only) {
    const km_data *data = gauge->data;
    const int64_t size = gauge->rows * gauge->stride;
    const int packs = gauge->centers.order && gauge->form == KM_FLOAT32;
    km_reading *reading = gauge->readings + thread;
    if (!reading->low) reading->low = km_allocate(context, 2 * size, sizeof(float));
    if (packs && !reading->floats.values)
        reading->floats = km_pack_new(context, KM_FLOAT32, gauge->rows, data->rows.columns);
    if (context->status) return NULL;
    reading->high = reading->low + size;
    if (!gauge->centers.order) {
        for (int64_t i = 0; i < count * gauge->stride; i++)
            reading->low[i] = 0, reading->high[i] = KM_HUGE;
        return reading;
    }
    int32_t *slots = reading->slots;
    const km_panels *panels = &gauge->centers.panels;
    reading->pack = packs ? &reading->floats : &data->cache;
    for (int32_t i = 0; i < count; i++) slots[i] = packs ? i : list[i];
    if (packs)
        context->kernels->pack(&data->rows, &data->scaling, 0, list, count, KM_MAX_ROW_NORM,
                               &reading->floats);
    if (approx_only) {
        context->kernels->approx_dists(gauge->form, reading->pack, slots, count, panels, 0,
                                       panels->count, reading->low);
    } else {
        context->kernels->intervals(gauge->form, reading->pack, slots, count, panels, reading->low,
                                    reading->high);
    }
    return reading;
}

void km_gauge_measure(const km_kernels *kernels, const km_gauge *gauge, int64_t row,
                      const int32_t *centers, int64_t count, double *out) {
    static const int32_t same_row[KM_BLOCK];
    for (int64_t done = 0; done < count; done += KM_BLOCK) {
        km_distances(kernels, &gauge->data->rows, row, same_row,
                     (int32_t)KM_MIN(KM_BLOCK, count - done), &gauge->points, centers + done, 0,
                     out + done);
    }
}
