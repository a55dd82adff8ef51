#include "matrix/copies.h"

#include <string.h>

enum {
    TASK_BYTES = 1 << 17,
    /* A transposing task copies one tile, a few columns at a time. Each of those is a long
     * sequential read, and they are too few to compete for one cache set. */
    TILE_ROWS = 512,
    TILE_COLUMNS = 64,
    STREAMS = 8
};
#define CYCLES_A_BYTE 0.15

typedef struct {
    km_strided source;
    const int64_t *list;
    int64_t count, task_rows;
    char *out;
} copy_job;

KM_INLINE void copy_columns(int64_t size, int64_t width, const copy_job *job, int64_t first,
                            int64_t end, int64_t column) {
    const km_strided source = job->source;
    const char *from = source.values + column * source.column_stride;
    char *to = job->out + column * size;
    for (int64_t i = first; i < end; i++) {
        for (int64_t j = 0; j < width; j++) {
            memcpy(to + (i * source.columns + j) * size,
                   from + i * source.row_stride + j * source.column_stride, (size_t)size);
        }
    }
}

KM_INLINE void copy_tile(int64_t size, const copy_job *job, int64_t task) {
    const int64_t across = km_divide_up(job->source.columns, TILE_COLUMNS);
    const int64_t first = task / across * TILE_ROWS, left = task % across * TILE_COLUMNS;
    const int64_t end = KM_MIN(job->count, first + TILE_ROWS);
    const int64_t right = KM_MIN(job->source.columns, left + TILE_COLUMNS);
    int64_t j = left;
    for (; j + STREAMS <= right; j += STREAMS) copy_columns(size, STREAMS, job, first, end, j);
    for (; j < right; j++) copy_columns(size, 1, job, first, end, j);
}

static void tile_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const copy_job *job = argument;
    switch (job->source.size) {
    case 1: copy_tile(1, job, task); break;
    case 2: copy_tile(2, job, task); break;
    case 4: copy_tile(4, job, task); break;
    default: KM_ASSERT(job->source.size == 8); copy_tile(8, job, task);
    }
}

static void rows_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const copy_job job = *(copy_job *)argument;
    const int64_t bytes = job.source.columns * job.source.size;
    for (int64_t i = task * job.task_rows; i < KM_MIN(job.count, (task + 1) * job.task_rows); i++) {
        const int64_t row = job.list ? job.list[i] : i;
        KM_ASSERT(0 <= row && row < job.source.rows);
        memcpy(job.out + i * bytes, job.source.values + row * job.source.row_stride, (size_t)bytes);
    }
}

void km_copy_rows(km_context *context, const km_strided *source, const int64_t *list, int64_t count,
                  char *out) {
    const int64_t bytes = source->columns * source->size;
    const double cycles = (double)count * (10 + CYCLES_A_BYTE * (double)bytes);
    copy_job job = {*source, list, count, 1 + TASK_BYTES / (64 + bytes), out};
    if (source->column_stride == source->size || source->columns == 1) {
        km_parallel_for(context, km_divide_up(count, job.task_rows), cycles, rows_task, &job);
        return;
    }
    KM_ASSERT(!list);
    const int64_t across = km_divide_up(source->columns, TILE_COLUMNS);
    km_parallel_for(context, km_divide_up(count, TILE_ROWS) * across, 2 * cycles, tile_task, &job);
}

typedef struct {
    const char *from; /* NULL for zeros */
    char *to;
    int64_t bytes;
} bytes_job;

static void bytes_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const bytes_job *job = argument;
    const int64_t at = task * TASK_BYTES;
    const size_t size = (size_t)KM_MIN(TASK_BYTES, job->bytes - at);
    if (job->from) {
        memcpy(job->to + at, job->from + at, size);
    } else {
        memset(job->to + at, 0, size);
    }
}

static void fill_bytes(km_context *context, bytes_job job) {
    km_parallel_for(context, km_divide_up(job.bytes, TASK_BYTES), CYCLES_A_BYTE * (double)job.bytes,
                    bytes_task, &job);
}

void km_copy_doubles(km_context *context, const double *from, int64_t count, double *to) {
    fill_bytes(context, (bytes_job){(const char *)from, (char *)to, count * (int64_t)sizeof *to});
}

void *km_allocate_many_zeros(km_context *context, int64_t count, size_t size) {
    char *memory = km_allocate(context, count, size);
    if (memory) fill_bytes(context, (bytes_job){NULL, memory, count * (int64_t)size});
    return memory;
}

typedef struct {
    const km_rows *rows;
    const int64_t *list;
    int64_t count, task_rows;
    double *out;
} read_job;

static void read_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const read_job job = *(read_job *)argument;
    for (int64_t i = task * job.task_rows; i < KM_MIN(job.count, (task + 1) * job.task_rows); i++)
        km_read_row(job.rows, job.list[i], job.out + i * job.rows->columns);
}

void km_read_rows(km_context *context, const km_rows *rows, const int64_t *list, int64_t count,
                  double *out) {
    const int64_t bytes = rows->columns * (int64_t)sizeof *out;
    read_job job = {rows, list, count, 1 + TASK_BYTES / (64 + bytes), out};
    km_parallel_for(context, km_divide_up(count, job.task_rows),
                    (double)count * (20 + CYCLES_A_BYTE * (double)bytes), read_task, &job);
}
