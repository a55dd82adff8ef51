#include "assign/prepared_centers.h"

#include <float.h>
#include <string.h>

enum { TASK_BYTES = 1 << 18 };

/* The centers' own scaling, within the range that rows of this type allow. */
static km_scaling scaling_for(km_context *context, const km_rows *centers, km_element type) {
    km_data data = km_data_new(*centers);
    km_data_scaling(context, &data);
    km_scaling scaling = data.scaling;
    if (context->status || km_computes_as(type) == KM_F64) return scaling;
    for (int64_t j = 0; j < centers->columns; j++) {
        const double origin = KM_MAX(-FLT_MAX, KM_MIN(scaling.origin[j], FLT_MAX));
        scaling.origin[j] = scaling.origin_float[j] = (float)origin;
    }
    scaling.scale = KM_MAX(1 / KM_MAX_FLOAT_SCALE, KM_MIN(scaling.scale, KM_MAX_FLOAT_SCALE));
    return scaling;
}

static void widen_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const km_prepared *prepared = argument;
    const km_rows *values = &prepared->values;
    for (int64_t c = task * KM_PANEL; c < KM_MIN(values->count, (task + 1) * KM_PANEL); c++)
        km_read_row(values, c, prepared->widened + c * values->columns);
}

km_prepared km_prepare(km_context *context, const km_rows *centers, const km_rows *rows,
                       int64_t n_rows, km_allowed allowed) {
    KM_ASSERT(!km_is_narrow(centers->type) && centers->stride == km_row_bytes(centers));
    KM_ASSERT(centers->columns == rows->columns);
    const int64_t count = centers->count;
    km_prepared prepared = {
        .values = *centers, .like = km_data_new(*rows), .is_forced = allowed.forced != NULL};
    /* The plan reads the lengths of sparse rows, so it can only be told of those at hand. */
    km_rows planned = *rows;
    if (!rows->starts) planned.count = n_rows;
    const km_plan plan = km_choose_plan(context, &planned, count, allowed, 1);
    const int filters = plan.filter || (rows->starts && allowed.filter && n_rows > rows->count);
    if (!filters && !rows->starts) return prepared;

    const double *doubles = (const double *)centers->values;
    if (centers->type != KM_F64) {
        doubles = prepared.widened = km_allocate(context, count * rows->columns, sizeof(double));
        km_parallel_for(context, km_divide_up(count, KM_PANEL), km_pass_cycles(centers), widen_task,
                        &prepared);
    }
    km_points_set(context, &prepared.points, rows, doubles, count);
    if (filters) {
        prepared.like.scaling = scaling_for(context, centers, rows->type);
        /* Centers in float32 need no second copy in it. */
        if (centers->type != KM_F64) prepared.like.rows.type = KM_F64;
        prepared.packed = km_centers_new(context, &prepared.like, count,
                                         km_round_up(count, KM_PANEL), plan.quantized);
        km_centers_set(context, &prepared.packed, &prepared.like, &prepared.points, NULL);
    }
    if (prepared.points.floats) {
        prepared.values =
            km_dense_rows(KM_F32, prepared.points.floats, count, rows->columns, 4 * rows->columns);
    }
    if (!rows->starts) {
        km_free(prepared.widened);
        prepared.points.values = prepared.widened = NULL;
    }
    return prepared;
}

void km_prepared_free(km_prepared *prepared) {
    km_centers_free(&prepared->packed);
    km_data_free(&prepared->like);
    km_points_free(&prepared->points);
    km_free(prepared->widened);
    *prepared = (km_prepared){0};
}

typedef struct {
    const char *one, *other;
    int64_t size;
    char *differs; /* [threads] */
} comparison;

static void compare_task(void *argument, int64_t task, int thread) {
    const comparison *job = argument;
    const int64_t first = task * TASK_BYTES, size = KM_MIN(TASK_BYTES, job->size - first);
    if (!job->differs[thread] && memcmp(job->one + first, job->other + first, (size_t)size))
        job->differs[thread] = 1;
}

int km_same_bytes(km_context *context, const char *one, const char *other, int64_t size) {
    comparison job = {one, other, size, km_allocate_zeros(context, context->threads, 1)};
    km_parallel_for(context, km_divide_up(size, TASK_BYTES), (double)size / 16, compare_task, &job);
    const int same = !context->status && !memchr(job.differs, 1, (size_t)context->threads);
    km_free(job.differs);
    return same;
}
