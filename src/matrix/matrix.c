/* The passes of matrix.h. Each adds in a fixed order, so threads do not affect a result. */
#include "matrix/matrix.h"

#include <math.h>
#include <string.h>

void km_read_row(const km_rows *rows, int64_t row, double *out) {
    KM_ASSERT(0 <= row && row < rows->count);
    if (rows->starts) {
        memset(out, 0, (size_t)rows->columns * sizeof *out);
        for (int64_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
            out[rows->indices[at]] = km_value(rows, rows->values, at);
        }
        return;
    }
    const km_element type = km_computes_as(rows->type);
    float buffer[KM_SEGMENT];
    for (int64_t first = 0; first < rows->columns; first += KM_SEGMENT) {
        const int64_t count = KM_MIN(KM_SEGMENT, rows->columns - first);
        const char *values = km_segment(rows, row, first, count, buffer);
        for (int64_t j = 0; j < count; j++) out[first + j] = km_load(type, values, j);
    }
}

typedef struct {
    const km_kernels *kernels;
    const km_rows *rows;
    int64_t task_values;
    double (*extents)[8]; /* [threads], a cache line each */
} extent_job;

static void extent_task(void *argument, int64_t task, int thread) {
    const extent_job *job = argument;
    const km_rows *rows = job->rows;
    const int64_t size = km_elements[rows->type].size, total = rows->count * rows->columns;
    const int64_t end = KM_MIN(total, (task + 1) * job->task_values);
    const int contiguous = rows->stride == rows->columns * size && !rows->scales;
    float buffer[KM_SEGMENT];
    double *extent = job->extents[thread];
    for (int64_t at = task * job->task_values, count; at < end; at += count) {
        const int64_t row = at / rows->columns, column = at % rows->columns;
        count = contiguous ? end - at : KM_MIN(end - at, rows->columns - column);
        if (km_is_narrow(rows->type)) count = KM_MIN(count, KM_SEGMENT);
        job->kernels->extent(km_segment(rows, row, column, count, buffer), count,
                             km_computes_as(rows->type), extent, extent + 1);
    }
}

void km_extent(km_context *context, const km_rows *rows, double *out) {
    const int64_t total = rows->count * rows->columns;
    KM_ASSERT(!rows->starts);
    const double cycles = 0.2 * (double)total;
    const int threads = km_threads_for(context, cycles);
    extent_job job = {context->kernels, rows, 1 << 16, km_allocate(context, threads, 64)};
    if (!job.extents) return;
    for (int t = 0; t < threads; t++) job.extents[t][0] = 0, job.extents[t][1] = INFINITY;
    km_parallel_for(context, km_divide_up(total, job.task_values), cycles, extent_task, &job);
    out[0] = 0, out[1] = INFINITY;
    for (int t = 0; t < threads; t++) {
        if (isnan(job.extents[t][0]) || job.extents[t][0] > out[0]) out[0] = job.extents[t][0];
        out[1] = KM_MIN(out[1], job.extents[t][1]);
    }
    km_free(job.extents);
}

typedef struct {
    const km_rows *rows;
    const double *origin, *direction;
    double offset; /* sparse: origin . direction */
    double *out;
    int64_t task_rows;
} project_job;

/* Adds the terms of `count` columns. Only a row's last segment has columns beyond whole vectors. */
KM_INLINE void add_projection(km_element type, const char *values, int64_t count,
                              const double *origin, const double *direction, double *lanes) {
    int64_t j = 0;
#define TERM(j) (km_load(type, values, j) - origin[j]) * direction[j]
    for (; j + KM_EXACT_LANES <= count; j += KM_EXACT_LANES) {
        for (int lane = 0; lane < KM_EXACT_LANES; lane++) lanes[lane] += TERM(j + lane);
    }
    for (; j < count; j++) lanes[0] += TERM(j);
#undef TERM
}

static void project_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const project_job job = *(project_job *)argument;
    const km_rows rows = *job.rows;
    const int64_t size = job.task_rows;
    for (int64_t i = task * size; i < KM_MIN(rows.count, (task + 1) * size); i++) {
        double lanes[KM_EXACT_LANES] = {0};
        if (rows.starts) {
            for (int64_t at = rows.starts[i]; at < rows.starts[i + 1]; at++) {
                lanes[0] += km_value(&rows, rows.values, at) * job.direction[rows.indices[at]];
            }
        } else {
            float buffer[KM_SEGMENT];
            for (int64_t j = 0; j < rows.columns; j += KM_SEGMENT) {
                const int64_t count = KM_MIN(KM_SEGMENT, rows.columns - j);
                add_projection(km_computes_as(rows.type), km_segment(&rows, i, j, count, buffer),
                               count, job.origin + j, job.direction + j, lanes);
            }
        }
        job.out[i] = km_add_lanes(lanes) - job.offset;
    }
}

void km_project(km_context *context, const km_rows *rows, const double *origin,
                const double *direction, double *out) {
    project_job job = {rows, origin, direction, 0, out, km_shared_task_rows(context, rows)};
    for (int64_t j = 0; rows->starts && j < rows->columns; j++)
        job.offset += origin[j] * direction[j];
    km_parallel_for(context, km_divide_up(rows->count, job.task_rows), km_pass_cycles(rows),
                    project_task, &job);
}

double km_sum_of_squares(const double *values, int64_t count) {
    double lanes[KM_EXACT_LANES] = {0};
    int64_t j = 0;
    for (; j + KM_EXACT_LANES <= count; j += KM_EXACT_LANES) {
        for (int lane = 0; lane < KM_EXACT_LANES; lane++)
            lanes[lane] += values[j + lane] * values[j + lane];
    }
    for (; j < count; j++) lanes[j % KM_EXACT_LANES] += values[j] * values[j];
    return km_add_lanes(lanes);
}

/* Below this, squares may have underflowed. */
#define LEAST_SQ_NORM 0x1p-900

/* What brings `count` values with this positive squared norm to unit length. */
static double unit_factor(double sq_norm, int64_t count, int round_to_float) {
    /* Two sums of count / 8 terms, the root, the division and the product all round. */
    const double tolerance = (round_to_float ? 0x1p-22 : 0) + ((double)count / 4 + 24) * 0x1p-53;
    return fabs(sq_norm - 1) <= tolerance ? 1 : 1 / sqrt(sq_norm);
}

int km_scale_to_unit(double *values, int64_t count, int round_to_float) {
    double sq_norm = km_sum_of_squares(values, count);
    if (sq_norm < LEAST_SQ_NORM) {
        for (int64_t j = 0; j < count; j++) values[j] *= 0x1p700;
        sq_norm = km_sum_of_squares(values, count);
        if (sq_norm == 0) return 0;
    }
    const double factor = unit_factor(sq_norm, count, round_to_float);
    for (int64_t j = 0; j < count; j++) {
        values[j] = round_to_float ? (float)(values[j] * factor) : values[j] * factor;
    }
    return 1;
}

typedef struct {
    km_context *context;
    const km_rows *rows;
    km_element out_type;
    void *out;
    uint8_t *is_zero;
    km_rows origin; /* for dense rows of float32 or the output's type, else without values */
} unit_job;

/* Stored zeros are passed over, so that they cannot change the order of the sum. */
static int unit_sparse_row(const unit_job *job, int64_t row, double *buffer) {
    const km_rows *rows = job->rows;
    const int64_t start = rows->starts[row], end = rows->starts[row + 1];
    int64_t count = 0;
    for (int64_t at = start; at < end; at++) {
        buffer[count] = km_value(rows, rows->values, at);
        count += buffer[count] != 0;
    }
    const int scaled = km_scale_to_unit(buffer, count, job->out_type == KM_F32);
    for (int64_t at = start; at < end; at++) {
        const double value = km_value(rows, rows->values, at) != 0 ? *buffer++ : 0;
        km_store(job->out_type, &value, 1, 1, job->out, at);
    }
    return scaled;
}

/* km_scale_to_unit in vector code. The reference formula adds in the order of km_sum_of_squares, so
 * a row's squared distance from the origin has the same bits. Returns 0 if the row is too short. */
static int unit_dense_row(const unit_job *job, int64_t row) {
    const km_kernels *kernels = job->context->kernels;
    const km_rows *rows = job->rows;
    double sq_norm;
    kernels->distances(rows, row, NULL, 1, &job->origin, NULL, &sq_norm);
    if (sq_norm < LEAST_SQ_NORM) return 0;
    const char *values = rows->values + row * rows->stride;
    char *out = (char *)job->out + row * rows->columns * km_elements[job->out_type].size;
    if (rows->type != job->out_type) {
        km_read_row(rows, row, (double *)out);
        values = out;
    }
    kernels->scale_values(job->out_type, values, rows->columns,
                          unit_factor(sq_norm, rows->columns, job->out_type == KM_F32), out);
    return 1;
}

static void unit_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const unit_job job = *(unit_job *)argument;
    const km_rows rows = *job.rows;
    const int64_t size = km_shared_task_rows(job.context, &rows);
    double *buffer = km_allocate(job.context, rows.columns, sizeof *buffer);
    if (!buffer) return;
    for (int64_t i = task * size; i < KM_MIN(rows.count, (task + 1) * size); i++) {
        if (rows.starts) {
            job.is_zero[i] = !unit_sparse_row(&job, i, buffer);
            continue;
        }
        job.is_zero[i] = 0;
        if (job.origin.values && unit_dense_row(&job, i)) continue;
        km_read_row(&rows, i, buffer);
        job.is_zero[i] = !km_scale_to_unit(buffer, rows.columns, job.out_type == KM_F32);
        km_store(job.out_type, buffer, 1, rows.columns, job.out, i * rows.columns);
    }
    km_free(buffer);
}

void km_unit_rows(km_context *context, const km_rows *rows, km_element out_type, void *out,
                  uint8_t *is_zero) {
    double *zeros = !rows->starts && (rows->type == out_type || rows->type == KM_F32)
                        ? km_allocate_zeros(context, rows->columns, sizeof *zeros)
                        : NULL;
    unit_job job = {context, rows, out_type, out, is_zero, km_matrix_rows(zeros, 1, rows->columns)};
    km_parallel_for(context, km_divide_up(rows->count, km_shared_task_rows(context, rows)),
                    4 * km_pass_cycles(rows), unit_task, &job);
    km_free(zeros);
}

typedef struct {
    const km_kernels *kernels;
    const km_rows *rows;
    km_rows origin;
    double *scales;
    uint8_t *is_zero;
} scales_job;

/* As in unit_dense_row. No square of a narrow value underflows. */
static void scales_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const scales_job job = *(scales_job *)argument;
    const int64_t size = km_task_rows(job.rows), first = task * size;
    const int32_t count = (int32_t)KM_MIN(size, job.rows->count - first);
    job.kernels->distances(job.rows, first, NULL, count, &job.origin, NULL, job.scales + first);
    for (int64_t i = first; i < first + count; i++) {
        job.is_zero[i] = job.scales[i] == 0;
        job.scales[i] = job.is_zero[i] ? 1 : unit_factor(job.scales[i], job.rows->columns, 1);
    }
}

void km_unit_scales(km_context *context, const km_rows *rows, double *scales, uint8_t *is_zero) {
    KM_ASSERT(km_is_narrow(rows->type) && !rows->scales);
    double *zeros = km_allocate_zeros(context, rows->columns, sizeof *zeros);
    if (!zeros) return;
    scales_job job = {context->kernels, rows, km_matrix_rows(zeros, 1, rows->columns), scales,
                      is_zero};
    km_parallel_for(context, km_divide_up(rows->count, km_task_rows(rows)), km_pass_cycles(rows),
                    scales_task, &job);
    km_free(zeros);
}
