/* Arrays of exponential and normal variates, with the same bits on every machine. */
#include "core/random.h"

#include <float.h>
#include <math.h>

#include "kernels/exact/transcendental.h"

enum { TASK_ROWS = 1 << 14 };

/* The C library's logarithm differs between platforms in its last bit, so this one is built from
 * basic operations: log(m) = 2 atanh((m - 1) / (m + 1)), to 11 digits. */
static double minus_log(double value) {
    int exponent;
    const double mantissa = frexp(value, &exponent), z = (1 - mantissa) / (1 + mantissa);
    double series = 0;
    for (int term = 21; term > 0; term -= 2) series = series * (z * z) + 1.0 / term;
    return 2 * z * series - exponent * 0.6931471805599453;
}

typedef struct {
    uint64_t rng_key;
    const double *weights;
    int64_t count;
    double *out;
} priorities_job;

static void priorities_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const priorities_job job = *(priorities_job *)argument;
    for (int64_t i = task * TASK_ROWS; i < KM_MIN(job.count, (task + 1) * TASK_ROWS); i++) {
        const double exponential = minus_log(km_uniform(job.rng_key, (uint64_t)i));
        const double weight = job.weights ? job.weights[i] : 1;
        job.out[i] = weight > 0 ? KM_MIN(exponential / weight, DBL_MAX) : INFINITY;
    }
}

void km_sampling_priorities(km_context *context, uint64_t rng_key, const double *weights,
                            int64_t count, double *out) {
    priorities_job job = {rng_key, weights, count, out};
    km_parallel_for(context, km_divide_up(count, TASK_ROWS), 30 * (double)count, priorities_task,
                    &job);
}

enum { TASK_NORMALS = 1 << 14 };

typedef struct {
    uint64_t rng_key;
    int64_t count;
    double *out;
} normals_job;

/* Marsaglia's polar method, which needs no sine. Neither coordinate can be zero. */
static void normals_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const normals_job job = *(normals_job *)argument;
    for (int64_t i = task * TASK_NORMALS; i < KM_MIN(job.count, (task + 1) * TASK_NORMALS);
         i += 2) {
        const uint64_t rng_key = km_random(job.rng_key, (uint64_t)i);
        double x = 0, y = 0, sq_norm = 1;
        for (uint64_t draw = 0; sq_norm >= 1; draw += 2) {
            x = 2 * km_uniform(rng_key, draw) - 1, y = 2 * km_uniform(rng_key, draw + 1) - 1;
            sq_norm = x * x + y * y;
        }
        const double scale = sqrt(-2 * km_log(sq_norm) / sq_norm);
        job.out[i] = x * scale;
        if (i + 1 < job.count) job.out[i + 1] = y * scale;
    }
}

void km_normals(km_context *context, uint64_t rng_key, int64_t count, double *out) {
    normals_job job = {rng_key, count, out};
    km_parallel_for(context, km_divide_up(count, TASK_NORMALS), 40 * (double)count, normals_task,
                    &job);
}
