#include "matrix/packed_centers.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

/* The biases that a center has: one for each run where int8 products are added up in int16. */
static int64_t count_biases(const km_kernels *kernels, int64_t columns) {
    return kernels->int8_limit == KM_PAIR_LIMIT ? km_divide_up(columns, KM_RUN) : 1;
}

km_centers km_centers_new(km_context *context, const km_data *data, int64_t count, int64_t width,
                          int with_quantized) {
    KM_ASSERT(count > 0 && width > 0 && width % KM_PANEL == 0);
    KM_ASSERT(!with_quantized || !data->rows.starts);
    const int64_t columns = data->rows.columns, groups = km_divide_up(count, width);
    const int64_t positions = km_round_up(count, KM_PANEL);
    km_centers centers = {
        .panels = {.count = count, .columns = columns, .width = width, .groups = groups}};
    km_panels *panels = &centers.panels;
    panels->floats = km_allocate(context, positions * columns, sizeof(float));
    panels->quantized_form = km_quantized_form(context->kernels, columns);
    if (with_quantized)
        panels->quantized = km_allocate(context, positions * km_round_up(columns, 8),
                                        (size_t)km_entry_size(panels->quantized_form));
    panels->paired = panels->quantized_form == KM_INT8 && width == context->kernels->lanes &&
                     context->kernels->int8_limit != KM_PAIR_LIMIT;
    if (with_quantized && panels->quantized_form == KM_INT8 &&
        km_computes_as(data->rows.type) == KM_F32) {
        centers.copy = km_allocate(context, count * columns, sizeof(float));
        centers.rounded = km_allocate(context, positions / KM_PANEL, 1);
    }
    const int64_t biases =
        positions * (with_quantized ? count_biases(context->kernels, columns) : 0);
    panels->biases = km_allocate_zeros(context, biases + positions, sizeof(int32_t));
    panels->norms = km_allocate_zeros(context, 3 * positions + 2 * groups, sizeof(float));
    if (context->status) return centers;
    centers.order = panels->biases + biases;
    panels->steps = panels->norms + positions;
    centers.errors = panels->steps + positions;
    panels->group_errors = centers.errors + positions;
    panels->group_lengths = panels->group_errors + groups;
    for (int32_t i = 0; i < count; i++) centers.order[i] = i;
    return centers;
}

void km_centers_free(km_centers *centers) {
    km_free(centers->panels.floats);
    km_free(centers->panels.quantized);
    km_free(centers->panels.biases);
    km_free(centers->panels.norms);
    km_free(centers->copy);
    km_free(centers->rounded);
    *centers = (km_centers){0};
}

typedef struct {
    km_context *context;
    km_centers *centers;
    const km_data *data;
    const km_points *points;
    const float *moves;
} pack_job;

static void pack_for_sparse(const pack_job *job, int64_t first, int32_t count) {
    const km_panels *panels = &job->centers->panels;
    const double scale = job->data->scaling.scale, *values[KM_PANEL];
    double factors[KM_PANEL];
    for (int32_t c = 0; c < KM_PANEL; c++) {
        const int64_t center = job->centers->order[first + KM_MIN(c, count - 1)];
        const double norm = km_add_lanes(job->points->norms[center].high) * scale * scale;
        const int in_range = norm < KM_MAX_CENTER_NORM;
        values[c] = job->points->values + center * panels->columns;
        factors[c] = in_range && c < count ? -2 * scale : 0;
        panels->norms[first + c] = c >= count ? KM_PADDING_NORM
                                   : in_range ? (float)norm
                                              : KM_OUT_OF_RANGE_CENTER_NORM;
    }
    float *out = panels->floats + first * panels->columns;
    for (int64_t j = 0, columns = panels->columns; j < columns; j++) {
        for (int c = 0; c < KM_PANEL; c++)
            out[j * KM_PANEL + c] = (float)(values[c][j] * factors[c]);
    }
}

/* A row's int8 entries are offset by 128, which adds 128 times the center's sum to their product.
 * `bytes` is the center with that offset too. */
static void set_biases(const km_kernels *kernels, const uint8_t *bytes, int64_t count,
                       int32_t *out) {
    if (kernels->int8_limit != KM_PAIR_LIMIT) {
        int32_t sum = 0;
        for (int64_t j = 0; j < count; j++) sum += bytes[j] - 128;
        *out = -128 * sum;
        return;
    }
    for (int64_t start = 0; start < count; start += KM_RUN, out += KM_PANEL) {
        /* Two int16 side by side, for the even and the odd pairs. */
        uint32_t sums = 0;
        const int64_t end = KM_MIN(count, start + KM_RUN);
        for (int64_t j = start; j < end; j += 4) {
            uint32_t four;
            memcpy(&four, bytes + j, 4);
            sums += (four & 0x00ff00ff) + (four >> 8 & 0x00ff00ff);
        }
        const uint32_t offsets = 128 * (uint32_t)(end - start) / 2;
        const uint16_t halves[2] = {(uint16_t)(128 * (offsets - (sums & 0xffff))),
                                    (uint16_t)(128 * (offsets - (sums >> 16)))};
        memcpy(out, halves, sizeof halves);
    }
}

static void pack_quantized(const pack_job *job, int64_t first, const km_pack *floats) {
    const km_kernels *kernels = job->context->kernels;
    const km_panels *panels = &job->centers->panels;
    const km_form form = panels->quantized_form;
    const int64_t depth =
        km_round_up(panels->columns * km_entry_size(form), panels->paired ? 8 : 4) / 4;
    km_pack quantized = km_pack_new(job->context, form, KM_PANEL, panels->columns);
    if (!job->context->status)
        kernels->quantize(form, floats, KM_PANEL, panels->columns, kernels->int8_limit, NULL,
                          &quantized);
    for (int c = 0; c < KM_PANEL && !job->context->status; c++) {
        const uint8_t *bytes = (uint8_t *)quantized.values + c * quantized.stride;
        const uint32_t to_signed = form == KM_INT8 ? 0x80808080 : 0;
        uint32_t *out = (uint32_t *)panels->quantized + first * depth;
        /* The pairs of lanes of a center lie where vi_half at level 0 expects them. */
        out += panels->paired ? c / 2 % 2 * KM_PANEL + c / 4 * 4 + c % 2 * 2 : c;
        for (int64_t j = 0, paired = panels->paired; j < depth; j++) {
            uint32_t four;
            memcpy(&four, bytes + 4 * j, 4);
            out[(j & ~paired) * KM_PANEL + (j & paired)] = four ^ to_signed;
        }
        if (form == KM_INT8)
            set_biases(kernels, bytes, 4 * depth,
                       panels->biases + first * count_biases(kernels, panels->columns) + c);
        panels->steps[first + c] = -2 * quantized.steps[c];
        job->centers->errors[first + c] = quantized.errors[c];
    }
    km_pack_free(&quantized);
}

static void pack_for_dense(const pack_job *job, int64_t first, int32_t count) {
    const km_panels *panels = &job->centers->panels;
    const int64_t columns = panels->columns;
    const km_rows rows = km_matrix_rows(job->points->values, job->points->count, columns);
    km_pack floats = km_pack_new(job->context, KM_FLOAT32, KM_PANEL, columns);
    if (!job->context->status) {
        job->context->kernels->pack(&rows, &job->data->scaling, 0, job->centers->order + first,
                                    count, KM_MAX_CENTER_NORM, &floats);
        const float *values = (float *)floats.values;
        const int64_t stride = floats.stride / 4;
        float *out = panels->floats + first * columns;
        for (int64_t j = 0; j < columns; j++) {
            for (int c = 0; c < KM_PANEL; c++) out[j * KM_PANEL + c] = -2 * values[c * stride + j];
        }
        for (int32_t c = 0; c < KM_PANEL; c++) {
            const float norm = floats.norms[c];
            panels->norms[first + c] = c >= count ? KM_PADDING_NORM
                                       : norm < 0 ? KM_OUT_OF_RANGE_CENTER_NORM
                                                  : norm;
        }
        if (panels->quantized) pack_quantized(job, first, &floats);
    }
    km_pack_free(&floats);
}

static void copy_as_floats(const pack_job *job, int64_t first, int32_t count) {
    const int64_t columns = job->data->rows.columns;
    uint64_t differing = 0;
    for (int64_t position = first; position < first + count; position++) {
        const double *values = job->points->values + job->centers->order[position] * columns;
        float *copy = job->centers->copy + job->centers->order[position] * columns;
        for (int64_t j = 0; j < columns; j++) copy[j] = (float)values[j];
        for (int64_t j = 0; j < columns; j++) {
            const double widened = copy[j];
            uint64_t bits[2];
            memcpy(bits, &widened, 8);
            memcpy(bits + 1, values + j, 8);
            differing |= bits[0] ^ bits[1];
        }
    }
    job->centers->rounded[first / KM_PANEL] = differing != 0;
}

static void pack_task(void *argument, int64_t panel, int thread) {
    (void)thread;
    const pack_job *job = argument;
    const int64_t first = panel * KM_PANEL;
    const int32_t count = (int32_t)KM_MIN(KM_PANEL, job->points->count - first);
    int moved = !job->moves;
    for (int32_t c = 0; !moved && c < count; c++) moved = job->moves[first + c] > 0;
    if (!moved) return;
    (job->data->rows.starts ? pack_for_sparse : pack_for_dense)(job, first, count);
    if (job->centers->copy) copy_as_floats(job, first, count);
}

void km_centers_set(km_context *context, km_centers *centers, const km_data *data,
                    km_points *points, const float *moves) {
    km_panels *panels = &centers->panels;
    KM_ASSERT(context->status || data->scaling.scale > 0);
    KM_ASSERT(points->count <= panels->groups * panels->width);
    panels->count = points->count;
    pack_job job = {context, centers, data, points, moves};
    km_parallel_for(context, km_divide_up(points->count, KM_PANEL),
                    (double)points->count * (80 + 3 * (double)panels->columns), pack_task, &job);
    if (context->status) return;
    if (centers->copy &&
        !memchr(centers->rounded, 1, (size_t)km_divide_up(points->count, KM_PANEL))) {
        points->floats = centers->copy;
    }
    for (int64_t group = 0; group < panels->groups; group++) {
        const int64_t first = group * panels->width,
                      end = KM_MIN(panels->count, first + panels->width);
        float error = 0, norm = 0;
        for (int64_t at = first; at < end; at++) {
            error = KM_MAX(error, centers->errors[at]);
            norm = KM_MAX(norm, panels->norms[at]);
        }
        panels->group_errors[group] = error;
        panels->group_lengths[group] = sqrtf(norm);
    }
}
