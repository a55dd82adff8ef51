#include "kmeans/large_k/quantized_rows.h"

#include <math.h>
#include <string.h>

#include "core/random.h"
#include "kernels/filter/error_bounds.h"
#include "matrix/distances.h"

/* The test of a form looks at this many rows, and so many of them may fail it. */
enum { QUERIES = 64, UNRESOLVED = 8 };
/* The most that rounding may add to the squared distance between neighboring centers. */
#define NOISE_SHARE 0.01
/* With larger scaled coordinates or smaller weights, float32 could overflow or underflow. */
#define LARGEST_ENTRY 0x1p24f
#define LEAST_WEIGHT 0x1p-60

int km_center_limit(km_form form, int64_t columns) {
    return form == KM_INT8 ? 64 : (int)KM_MIN(INT16_MAX, sqrt((double)(INT32_MAX / columns)));
}

int km_row_limit(km_form form, int64_t columns) {
    return form == KM_INT8 ? 127 : km_center_limit(form, columns);
}

/* Random rows stand in for the centers, and each query looks for the nearest that differs from it.
 */
typedef struct {
    const km_kernels *kernels;
    const km_rows *rows;
    const int32_t *list;
    int64_t count;
    uint64_t rng_key;
    km_points queries;
    double (*spacings)[QUERIES]; /* [threads] squared distances */
} spacing_job;

static int32_t random_row(const spacing_job *job, int64_t draw) {
    return job->list[km_random(job->rng_key, (uint64_t)draw) % (uint64_t)job->count];
}

static void spacing_task(void *argument, int64_t task, int thread) {
    const spacing_job *job = argument;
    int32_t rows[KM_PANEL];
    double sq_dists[KM_PANEL], *spacings = job->spacings[thread];
    for (int i = 0; i < KM_PANEL; i++) rows[i] = random_row(job, QUERIES + task * KM_PANEL + i);
    for (int query = 0; query < QUERIES; query++) {
        km_distances(job->kernels, job->rows, 0, rows, KM_PANEL, &job->queries, NULL, query,
                     sq_dists);
        for (int i = 0; i < KM_PANEL; i++) {
            if (sq_dists[i] > 0 && sq_dists[i] < spacings[query]) spacings[query] = sq_dists[i];
        }
    }
}

/* About the error in a squared distance from a center at this point: the square of what quantizing
 * moves it by, and the rounding of its norm in float32. */
static double noise_at(km_form form, const double *point, const double *origin, int64_t columns) {
    double peak = 0, norm = 0;
    for (int64_t j = 0; j < columns; j++) {
        peak = fmax(peak, fabs(point[j] - origin[j]));
        norm += (point[j] - origin[j]) * (point[j] - origin[j]);
    }
    const double step = peak / km_center_limit(form, columns);
    return (double)columns * step * step / 12 + 0x1p-22 * norm;
}

km_form km_choose_form(km_context *context, const km_data *data, const int32_t *list, int64_t count,
                       int64_t centers, uint64_t rng_key) {
    const int64_t columns = data->rows.columns;
    double *queries = km_allocate(context, QUERIES * columns, sizeof *queries);
    spacing_job job = {context->kernels,
                       &data->rows,
                       list,
                       count,
                       rng_key,
                       .queries = {.values = queries, .count = QUERIES},
                       .spacings = km_allocate(context, context->threads, sizeof *job.spacings)};
    for (int query = 0; query < QUERIES && !context->status; query++) {
        km_read_row(&data->rows, random_row(&job, query), queries + query * columns);
        for (int t = 0; t < context->threads; t++) job.spacings[t][query] = INFINITY;
    }
    km_parallel_for(context, km_divide_up(centers, KM_PANEL),
                    (double)(QUERIES * centers) * (10 + (double)columns / 4), spacing_task, &job);
    int unresolved[KM_FORMS] = {0};
    for (int query = 0; query < QUERIES && !context->status; query++) {
        double spacing = INFINITY;
        for (int t = 0; t < context->threads; t++) spacing = fmin(spacing, job.spacings[t][query]);
        for (km_form form = KM_INT8; form <= KM_INT16; form++) {
            unresolved[form] += noise_at(form, queries + query * columns, data->scaling.origin,
                                         columns) > NOISE_SHARE * spacing;
        }
    }
    km_free(queries);
    km_free(job.spacings);
    return unresolved[KM_INT8] <= UNRESOLVED    ? KM_INT8
           : unresolved[KM_INT16] <= UNRESOLVED ? KM_INT16
                                                : KM_FORMS;
}

km_quantized_rows km_quantized_rows_new(km_context *context, const km_quantized_rows *like,
                                        int64_t count, int is_weighted) {
    km_quantized_rows rows = *like;
    rows.count = count;
    rows.pack = km_pack_new(context, rows.form, count, rows.columns);
    rows.weights = is_weighted ? km_allocate(context, count, sizeof *rows.weights) : NULL;
    return rows;
}

void km_quantized_rows_free(km_quantized_rows *rows) {
    km_pack_free(&rows->pack);
    km_free(rows->weights);
    rows->weights = NULL;
}

typedef struct {
    km_context *context;
    const km_data *data;
    const double *weights;
    const int32_t *list, *slots;
    const km_quantized_rows *out;
    uint8_t *is_out_of_range; /* [threads] */
} quantize_job;

static void quantize_task(void *argument, int64_t task, int thread) {
    const quantize_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    const km_quantized_rows *out = job->out;
    const int limit = km_row_limit(out->form, out->columns);
    const int64_t end = KM_MIN(out->count, (task + 1) * KM_BLOCK);
    km_pack floats = km_pack_new(job->context, KM_FLOAT32, KM_PANEL, out->columns);
    for (int64_t first = task * KM_BLOCK; first < end && !job->context->status; first += KM_PANEL) {
        const int32_t count = (int32_t)KM_MIN(KM_PANEL, end - first), *list = job->list + first;
        const int is_run = list[count - 1] - list[0] == count - 1;
        kernels->pack(&job->data->rows, &job->data->scaling, is_run ? list[0] : 0,
                      is_run ? NULL : list, count, KM_MAX_ROW_NORM, &floats);
        for (int32_t i = 0; i < count; i++) {
            const int32_t slot = job->slots[first + i];
            kernels->encode(out->form, (float *)(floats.values + i * floats.stride), out->columns,
                            limit, 1, &out->pack, slot);
            if (floats.norms[i] < 0 || out->pack.steps[slot] * (float)limit > LARGEST_ENTRY)
                job->is_out_of_range[thread] = 1;
            if (job->weights) out->weights[slot] = (float)fmax(job->weights[list[i]], LEAST_WEIGHT);
        }
    }
    km_pack_free(&floats);
}

int km_quantize_into(km_context *context, const km_data *data, const double *weights,
                     const int32_t *list, const int32_t *slots, const km_quantized_rows *out) {
    quantize_job job = {
        context, data, weights, list, slots, out, km_allocate_zeros(context, context->threads, 1)};
    km_parallel_for(context, km_divide_up(out->count, KM_BLOCK), 2 * km_pass_cycles(&data->rows),
                    quantize_task, &job);
    const int is_done =
        !context->status && !memchr(job.is_out_of_range, 1, (size_t)context->threads);
    km_free(job.is_out_of_range);
    return is_done;
}

km_quantized_rows km_gather_rows(km_context *context, const km_quantized_rows *rows,
                                 const int32_t *list, int64_t count) {
    enum { AHEAD = 8, CACHE_LINE = 64 };
    const km_quantized_rows out =
        km_quantized_rows_new(context, rows, count, rows->weights != NULL);
    const km_pack *from = &rows->pack;
    const int64_t stride = from->stride;
    for (int64_t i = 0; i < count && !context->status; i++) {
        const char *later = from->values + list[KM_MIN(i + AHEAD, count - 1)] * stride;
        for (int64_t at = 0; at < stride; at += CACHE_LINE) KM_PREFETCH(later + at);
        memcpy(out.pack.values + i * stride, from->values + list[i] * stride, (size_t)stride);
        out.pack.norms[i] = from->norms[list[i]];
        out.pack.steps[i] = from->steps[list[i]];
        if (out.weights) out.weights[i] = rows->weights[list[i]];
    }
    return out;
}
