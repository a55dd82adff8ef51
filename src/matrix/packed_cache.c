/* Chooses the scaling and fills the cache of packed_cache.h. The origin is a trimmed mean and the
 * scale comes from a median, so that a few outliers do not cost the other rows their precision. */
#include "matrix/packed_cache.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "core/select.h"

enum { SCALING_SAMPLE = 64, ROW_INT8_LIMIT = 127 };

/* Rows this many times farther out than the median are left out of the origin. */
#define OUTLYING 8

static double median_of_three(double a, double b, double c) {
    return KM_MAX(KM_MIN(a, b), KM_MIN(KM_MAX(a, b), c));
}

/* The median of the positive entries, or 0. Reorders them. */
static double typical(km_keyed *items, int64_t count) {
    int64_t zeros = 0;
    for (int64_t i = 0; i < count; i++) zeros += items[i].key == 0;
    if (zeros == count) return 0;
    const int64_t middle = zeros + (count - zeros - 1) / 2;
    km_select(items, count, middle);
    return items[middle].key;
}

/* Sets `origin` to the mean of a sample of dense rows without its outliers, and returns their
 * typical distance from it in any one column. */
static double locate_dense(const km_rows *rows, int64_t size, double *origin, double *pivot) {
#define SAMPLE(i, j) km_cell(rows->type, rows, rows->count / size * (i), j)
    for (int64_t j = 0; j < rows->columns; j++) {
        pivot[j] = median_of_three(SAMPLE(0, j), SAMPLE(size / 2, j), SAMPLE(size - 1, j));
    }
    km_keyed spreads[SCALING_SAMPLE];
    for (int64_t i = 0; i < size; i++) {
        double spread = 0;
        for (int64_t j = 0; j < rows->columns; j++) {
            spread = KM_MAX(spread, fabs(SAMPLE(i, j) - pivot[j]));
        }
        spreads[i] = (km_keyed){spread, (int32_t)i};
    }
    const double spread = typical(spreads, size);
    int64_t kept = 0;
    for (int64_t i = 0; i < size; i++) {
        if (spreads[i].key > OUTLYING * spread) continue;
        kept++;
        for (int64_t j = 0; j < rows->columns; j++)
            origin[j] += SAMPLE(spreads[i].id, j) - pivot[j];
    }
    for (int64_t j = 0; j < rows->columns; j++) origin[j] = pivot[j] + origin[j] / (double)kept;
    return spread;
#undef SAMPLE
}

static double typical_sparse_value(const km_rows *rows) {
    const int64_t stored = rows->starts[rows->count] - rows->starts[0];
    const int64_t size = KM_MIN(SCALING_SAMPLE, stored);
    km_keyed values[SCALING_SAMPLE];
    for (int64_t i = 0; i < size; i++) {
        values[i] =
            (km_keyed){fabs(km_value(rows, rows->values, rows->starts[0] + stored / size * i)), 0};
    }
    return typical(values, size);
}

void km_data_scaling(km_context *context, km_data *data) {
    const km_rows *rows = &data->rows;
    km_scaling *scaling = &data->scaling;
    if (scaling->scale) return;
    double spread;
    if (rows->starts) {
        spread = typical_sparse_value(rows);
    } else {
        const int64_t padded = km_round_up(rows->columns, KM_PANEL);
        scaling->origin = km_allocate_zeros(context, 2 * padded, sizeof(double));
        scaling->origin_float = km_allocate_zeros(context, padded, sizeof(float));
        if (context->status) return;
        const int64_t size = KM_MIN(SCALING_SAMPLE, km_divide_up(rows->count, 8));
        spread = locate_dense(rows, size, scaling->origin, scaling->origin + padded);
        for (int64_t j = 0; km_computes_as(rows->type) == KM_F32 && j < rows->columns; j++) {
            scaling->origin[j] = scaling->origin_float[j] = (float)scaling->origin[j];
        }
    }
    int exponent;
    frexp(spread, &exponent);
    const double limit = km_computes_as(rows->type) == KM_F64 ? KM_MAX_SCALE : KM_MAX_FLOAT_SCALE;
    scaling->scale = fmax(1 / limit, fmin(limit, ldexp(1, -exponent)));
}

void km_data_take_scaling(km_context *context, km_data *data, const km_scaling *scaling) {
    const int64_t padded = km_round_up(data->rows.columns, KM_PANEL);
    const size_t bytes = (size_t)padded * sizeof(double);
    km_scaling *own = &data->scaling;
    KM_ASSERT(!data->rows.starts && scaling->scale > 0 && scaling != own);
    if (own->scale == scaling->scale && !memcmp(own->origin, scaling->origin, bytes)) return;
    km_data_free(data);
    *own = (km_scaling){0};
    own->origin = km_allocate(context, padded, sizeof(double));
    own->origin_float = km_allocate(context, padded, sizeof(float));
    if (context->status) return;
    memcpy(own->origin, scaling->origin, bytes);
    memcpy(own->origin_float, scaling->origin_float, (size_t)padded * sizeof(float));
    own->scale = scaling->scale;
}

static void allocate_slots(km_context *context, km_pack *pack, int64_t slots) {
    /* A spare panel lets a vector be loaded from any slot. */
    const int64_t padded = km_round_up(slots, KM_PANEL) + KM_PANEL;
    pack->norms = km_allocate(context, 3 * padded, sizeof(float));
    if (!pack->norms) return;
    pack->errors = pack->norms + padded;
    pack->steps = pack->errors + padded;
    for (int64_t i = slots; i < padded; i++) pack->norms[i] = pack->errors[i] = pack->steps[i] = 0;
}

km_pack km_pack_new(km_context *context, km_form form, int64_t slots, int64_t columns) {
    KM_ASSERT(form != KM_SPARSE);
    km_pack pack = {0};
    pack.stride = km_round_up(columns, KM_PANEL) * km_entry_size(form);
    if (form == KM_FLOAT32) {
        pack.values = km_allocate_zeros(context, km_round_up(slots, KM_PANEL), (size_t)pack.stride);
    } else {
        pack.values = km_allocate(context, slots, (size_t)pack.stride);
    }
    allocate_slots(context, &pack, form == KM_FLOAT32 ? km_round_up(slots, KM_PANEL) : slots);
    if (form == KM_FLOAT32 && pack.norms)
        memset(pack.norms, 0, (size_t)(pack.steps - pack.norms) * sizeof(float));
    return pack;
}

void km_pack_free(km_pack *pack) {
    km_free(pack->values);
    km_free(pack->norms);
    *pack = (km_pack){0};
}

km_pack km_pack_from(const km_pack *pack, int64_t first) {
    return (km_pack){pack->values + first * pack->stride,
                     pack->stride,
                     pack->norms + first,
                     pack->errors + first,
                     pack->steps + first,
                     pack->indices,
                     pack->starts ? pack->starts + first : NULL};
}

KM_INLINE void quantize(const km_kernels *kernels, const km_data *data, int64_t first,
                        const int32_t *list, int32_t count, const km_pack *floats,
                        const km_pack *out) {
    for (int32_t i = 0; i < count; i += KM_PANEL) {
        const int32_t size = KM_MIN(KM_PANEL, count - i);
        const km_pack quantized = km_pack_from(out, i);
        km_rows later = data->rows;
        later.values += KM_MIN(first + i + size, later.count - size) * later.stride;
        kernels->pack(&data->rows, &data->scaling, list ? 0 : first + i, list ? list + i : NULL,
                      size, KM_MAX_ROW_NORM, floats);
        kernels->quantize(km_quantized_form(kernels, data->rows.columns), floats, size,
                          data->rows.columns, ROW_INT8_LIMIT, &later, &quantized);
    }
}

void km_quantize_rows(const km_kernels *kernels, const km_data *data, int64_t first, int32_t count,
                      const km_pack *floats, const km_pack *out) {
    quantize(kernels, data, first, NULL, count, floats, out);
}

void km_quantize_listed(const km_kernels *kernels, const km_data *data, const int32_t *list,
                        int32_t count, const km_pack *floats, const km_pack *out) {
    quantize(kernels, data, 0, list, count, floats, out);
}

static void pack_sparse_row(km_data *data, int64_t row) {
    const km_rows *rows = &data->rows;
    const int64_t start = rows->starts[row], end = rows->starts[row + 1];
    const double scale = data->scaling.scale;
    const float rate = km_rounding_rate(end - start);
    double norm = 0;
    for (int64_t at = start; at < end; at++) {
        const double value = km_value(rows, rows->values, at) * scale;
        norm += value * value;
    }
    const int in_range = norm < KM_MAX_ROW_NORM && rate <= KM_MAX_RATE;
    float *values = (float *)data->cache.values;
    for (int64_t at = start; at < end; at++) {
        values[at] = in_range ? (float)(km_value(rows, rows->values, at) * scale) : 0;
    }
    data->cache.norms[row] = in_range ? (float)norm : KM_OUT_OF_RANGE_NORM;
    data->cache.errors[row] = KM_MIN(rate, KM_MAX_RATE);
}

typedef struct {
    km_context *context;
    km_data *data;
} cache_job;

static void cache_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const cache_job *job = argument;
    km_data *data = job->data;
    const int64_t size = km_task_rows(&data->rows), first = task * size;
    const int32_t count = (int32_t)KM_MIN(size, data->rows.count - first);
    if (data->rows.starts) {
        for (int32_t i = 0; i < count; i++) pack_sparse_row(data, first + i);
        return;
    }
    km_pack floats = km_pack_new(job->context, KM_FLOAT32, KM_PANEL, data->rows.columns);
    const km_pack out = km_pack_from(&data->cache, first);
    if (!job->context->status)
        km_quantize_rows(job->context->kernels, data, first, count, &floats, &out);
    km_pack_free(&floats);
}

void km_data_cache(km_context *context, km_data *data) {
    const km_rows *rows = &data->rows;
    if (data->cache.values) return;
    km_data_scaling(context, data);
    if (rows->starts) {
        data->cache.values = km_allocate(context, rows->starts[rows->count], sizeof(float));
        data->cache.indices = rows->indices;
        data->cache.starts = rows->starts;
        allocate_slots(context, &data->cache, rows->count);
    } else {
        data->cache = km_pack_new(context, km_quantized_form(context->kernels, rows->columns),
                                  rows->count, rows->columns);
    }
    cache_job job = {context, data};
    km_parallel_for(context, km_divide_up(rows->count, km_task_rows(rows)),
                    2 * km_pass_cycles(rows), cache_task, &job);
}

void km_data_free(km_data *data) {
    km_free(data->scaling.origin);
    km_free(data->scaling.origin_float);
    km_pack_free(&data->cache);
}
