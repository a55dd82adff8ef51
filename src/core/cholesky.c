/* Row-by-row Cholesky factorization, inversion, solution and products, over the kernel table. */
#include "core/cholesky.h"

#include <math.h>
#include <string.h>

/* A pivot below this part of its diagonal entry is what rounding left of zero. */
#define LOST_PIVOT 0x1p-50

enum { POLL_ROWS = 32, BAND_ROWS = 32 };
enum { PANEL_ROWS = 64, PANEL_COLUMNS = 128 };

typedef struct {
    km_context *context;
    const double *matrices;
    int64_t size;
    double *out;
    uint8_t *failed;
} triangle_job;

static double triangle_cycles(int64_t count, int64_t size) {
    return (double)(count * size * size) * (4 + (double)size / 16);
}

int km_cholesky_one(km_context *context, int thread, const double *given, int64_t size,
                    double *root) {
    KM_ASSERT(root != given);
    memset(root, 0, (size_t)(size * size) * sizeof *root);
    for (int64_t i = 0; i < size; i++) {
        if (i % POLL_ROWS == POLL_ROWS - 1 && km_stopped(context, thread)) return 1;
        /* The row's left part, which ends as zeros, holds the factors meanwhile. */
        double *row = root + i * size;
        for (int64_t j = 0; j < i; j++) row[j] = -root[j * size + i];
        memcpy(row + i, given + i * size + i, (size_t)(size - i) * sizeof *row);
        context->kernels->add_multiples(root + i, size, row, i, size - i, row + i);
        memset(row, 0, (size_t)i * sizeof *row);
        if (!(row[i] > 0 && row[i] > LOST_PIVOT * given[i * size + i])) return 1;
        const double pivot = row[i] = sqrt(row[i]);
        for (int64_t j = i + 1; j < size; j++) row[j] /= pivot;
    }
    return 0;
}

static void cholesky_task(void *argument, int64_t matrix, int thread) {
    const triangle_job job = *(triangle_job *)argument;
    const int64_t at = matrix * job.size * job.size;
    job.failed[matrix] =
        (uint8_t)km_cholesky_one(job.context, thread, job.matrices + at, job.size, job.out + at);
}

void km_cholesky(km_context *context, const double *matrices, int64_t count, int64_t size,
                 double *out, uint8_t *failed) {
    triangle_job job = {context, matrices, size, out, failed};
    km_parallel_for(context, count, triangle_cycles(count, size), cholesky_task, &job);
}

void km_invert_upper_one(km_context *context, int thread, const double *root, int64_t size,
                         double *inverse) {
    KM_ASSERT(inverse != root);
    memset(inverse, 0, (size_t)(size * size) * sizeof *inverse);
    for (int64_t i = size - 1; i >= 0; i--) {
        if (i % POLL_ROWS == POLL_ROWS - 1 && km_stopped(context, thread)) return;
        const double *given = root + i * size;
        double *row = inverse + i * size;
        /* Later rows come in bands, each from its own diagonal on, to pass over their zeros. */
        for (int64_t j = i + 1; j < size; j += BAND_ROWS) {
            context->kernels->add_multiples(inverse + j * size + j, size, given + j,
                                            KM_MIN(BAND_ROWS, size - j), size - j, row + j);
        }
        row[i] = 1 / given[i];
        for (int64_t j = i + 1; j < size; j++) row[j] /= -given[i];
    }
}

static void invert_task(void *argument, int64_t matrix, int thread) {
    const triangle_job job = *(triangle_job *)argument;
    const int64_t at = matrix * job.size * job.size;
    km_invert_upper_one(job.context, thread, job.matrices + at, job.size, job.out + at);
}

void km_invert_upper(km_context *context, const double *matrices, int64_t count, int64_t size,
                     double *out) {
    triangle_job job = {context, matrices, size, out, NULL};
    km_parallel_for(context, count, triangle_cycles(count, size), invert_task, &job);
}

typedef struct {
    km_context *context;
    const double *matrices, *rights;
    int64_t size, width;
    double *out;
    int by_thread;   /* whether each thread has a slot, as the threads are fewer, or each matrix */
    double *scratch; /* [slots][size + 1][size]: a root, and one of its columns */
} solve_job;

/* Solves R'Z = -B and then RX = -Z. With these signs, both substitutions only add multiples. */
static void solve_task(void *argument, int64_t matrix, int thread) {
    const solve_job job = *(solve_job *)argument;
    const km_kernels *kernels = job.context->kernels;
    const int64_t size = job.size, width = job.width, slot = job.by_thread ? thread : matrix;
    double *root = job.scratch + slot * (size + 1) * size, *column = root + size * size;
    double *out = job.out + matrix * size * width;
    if (km_cholesky_one(job.context, thread, job.matrices + matrix * size * size, size, root)) {
        for (int64_t at = 0; at < size * width; at++) out[at] = NAN;
        return;
    }
    memcpy(out, job.rights + matrix * size * width, (size_t)(size * width) * sizeof *out);
    for (int64_t i = 0; i < size; i++) {
        double *row = out + i * width;
        for (int64_t j = 0; j < i; j++) column[j] = root[j * size + i];
        kernels->add_multiples(out, width, column, i, width, row);
        for (int64_t c = 0; c < width; c++) row[c] /= -root[i * size + i];
    }
    for (int64_t i = size - 1; i >= 0; i--) {
        double *row = out + i * width;
        kernels->add_multiples(row + width, width, root + i * size + i + 1, size - i - 1, width,
                               row);
        for (int64_t c = 0; c < width; c++) row[c] /= -root[i * size + i];
    }
}

void km_solve(km_context *context, const double *matrices, const double *rights, int64_t count,
              int64_t size, int64_t width, double *out) {
    const double cycles = triangle_cycles(count, size) + (double)(count * size * size * width) / 4;
    const int64_t threads = km_threads_for(context, cycles);
    solve_job job = {context, matrices, rights, size, width, out, threads < count, NULL};
    job.scratch = km_allocate(context, KM_MIN(threads, count) * (size + 1) * size, sizeof(double));
    km_parallel_for(context, count, cycles, solve_task, &job);
    km_free(job.scratch);
}

/* A task is a band of one matrix's rows times a panel of columns. */
typedef struct {
    const km_kernels *kernels;
    const double *left, *right;
    int64_t bands, panels, height, depth, width;
    double *out;
} product_job;

static void product_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const product_job job = *(product_job *)argument;
    const int64_t band = task / job.panels, column = task % job.panels * PANEL_COLUMNS;
    const int64_t matrix = band / job.bands, first = band % job.bands * PANEL_ROWS;
    const int64_t row = matrix * job.height + first;
    job.kernels->multiply_panel(
        job.left + row * job.depth, job.right + matrix * job.depth * job.width + column,
        KM_MIN(PANEL_ROWS, job.height - first), job.depth,
        KM_MIN(PANEL_COLUMNS, job.width - column), job.width, job.out + row * job.width + column);
}

void km_multiply(km_context *context, const double *left, const double *right, int64_t count,
                 int64_t height, int64_t depth, int64_t width, double *out) {
    KM_ASSERT(depth > 0 && width > 0);
    const int64_t bands = km_divide_up(height, PANEL_ROWS);
    const int64_t panels = km_divide_up(width, PANEL_COLUMNS);
    product_job job = {context->kernels, left, right, bands, panels, height, depth, width, out};
    km_parallel_for(context, count * bands * panels,
                    (double)(count * height) * (double)(depth * width) / 8, product_task, &job);
}
