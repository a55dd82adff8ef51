#include "methods/categorical/value_table.h"

#include <float.h>
#include <math.h>

#include "kernels/exact/transcendental.h"

enum {
    BLOCK = 1024,   /* rows between two looks for Ctrl-C, and the fewest that repay a task */
    MOST_PARTS = 64 /* of the rows, each with sums of its own, added in order */
};

typedef struct {
    km_context *context;
    const km_value_rows *table;
    km_combiner combiner;
    double p;
    const double *basins;
    int64_t width, parts;
    double *out;
} pass;

/* A task owns the lines of one column's values, and meets the rows in order. */
static void count_column(void *job, int64_t column, int thread) {
    const pass *self = job;
    const km_value_rows table = *self->table;
    for (int64_t row = 0; row < table.rows; row++) {
        if (row % BLOCK == 0 && km_stopped(self->context, thread)) return;
        const int32_t *cells = table.cells + row * table.columns;
        const double weight = table.weights ? table.weights[row] : 1;
        KM_ASSERT(cells[column] >= 0 && cells[column] < table.values);
        double *line = self->out + cells[column] * table.values;
        for (int64_t later = column + 1; later < table.columns; later++)
            line[cells[later]] += weight;
    }
}

void km_count_value_pairs(km_context *context, const km_value_rows *table, double *counts) {
    pass job = {.context = context, .table = table, .out = counts};
    const double cycles = (double)table->rows * (double)table->columns * (double)table->columns;
    km_parallel_for(context, table->columns - 1, cycles, count_column, &job);
}

KM_INLINE double signed_power(double x, double p) {
    const double power = km_exp(p * km_log(fabs(x)));
    return fabs(x) < DBL_MIN ? 0 : copysign(power, x);
}

KM_INLINE double join(km_combiner combiner, double a, double b) {
    if (combiner == KM_COMBINE_PRODUCT) return a * b;
    if (combiner == KM_COMBINE_MAX) return fabs(b) > fabs(a) ? b : a;
    return a + b;
}

/* Joining what precedes a cell to what follows it takes linear time, with no subtraction or
 * division. others [columns][width] and running [width] are scratch. */
KM_INLINE void combine_others(km_combiner combiner, const pass *self, const int32_t *cells,
                              double *others, double *running) {
    const int64_t width = self->width, columns = self->table->columns;
    const double neutral = combiner == KM_COMBINE_PRODUCT;
    for (int64_t b = 0; b < width; b++) running[b] = neutral;
    for (int64_t j = 0; j < columns; j++) {
        const double *own = self->basins + cells[j] * width;
        for (int64_t b = 0; b < width; b++) {
            others[j * width + b] = running[b];
            running[b] = join(combiner, running[b], own[b]);
        }
    }
    for (int64_t b = 0; b < width; b++) running[b] = neutral;
    for (int64_t j = columns - 1; j >= 0; j--) {
        const double *own = self->basins + cells[j] * width;
        for (int64_t b = 0; b < width; b++) {
            others[j * width + b] = join(combiner, others[j * width + b], running[b]);
            running[b] = join(combiner, own[b], running[b]);
        }
    }
}

/* A part's memory holds its sums, then the scratch of combine_others. */
static int64_t part_size(const pass *self) {
    const int64_t gap = 16; /* keeps two parts off one pair of cache lines */
    return (self->table->values + self->table->columns + 1) * self->width + gap;
}

static void combine_part(void *job, int64_t part, int thread) {
    const pass *self = job;
    const km_value_rows table = *self->table;
    const int64_t width = self->width, end = table.rows * (part + 1) / self->parts;
    const double root = 1 / self->p;
    double *sums = self->out + part * part_size(self), *others = sums + table.values * width;
    double *running = others + table.columns * width;
    for (int64_t row = table.rows * part / self->parts; row < end; row++) {
        if (row % BLOCK == 0 && km_stopped(self->context, thread)) return;
        const int32_t *cells = table.cells + row * table.columns;
        const double weight = table.weights ? table.weights[row] : 1;
        if (self->combiner == KM_COMBINE_PRODUCT)
            combine_others(KM_COMBINE_PRODUCT, self, cells, others, running);
        else if (self->combiner == KM_COMBINE_MAX)
            combine_others(KM_COMBINE_MAX, self, cells, others, running);
        else combine_others(KM_COMBINE_SUM, self, cells, others, running);
        if (self->combiner == KM_COMBINE_NORM) {
            for (int64_t at = 0; at < table.columns * width; at++)
                others[at] = signed_power(others[at], root);
        }
        for (int64_t j = 0; j < table.columns; j++) {
            double *sum = sums + cells[j] * width;
            for (int64_t b = 0; b < width; b++) sum[b] += weight * others[j * width + b];
        }
    }
}

void km_combine_values(km_context *context, const km_value_rows *table, km_combiner combiner,
                       double p, const double *basins, int64_t width, double *images) {
    const int64_t size = table->values * width;
    const int64_t parts = KM_MIN(1 + table->rows / KM_MAX(table->values, BLOCK), MOST_PARTS);
    pass job = {context, table, combiner, p, basins, width, parts, NULL};
    job.out = km_allocate_zeros(context, parts * part_size(&job), sizeof *job.out);
    if (!job.out) return;
    if (combiner == KM_COMBINE_NORM) {
        for (int64_t at = 0; at < size; at++) images[at] = signed_power(basins[at], p);
        job.basins = images;
    }
    const double entries = (double)table->rows * (double)table->columns * (double)width;
    km_parallel_for(context, parts, entries * (combiner == KM_COMBINE_NORM ? 40 : 6), combine_part,
                    &job);
    memcpy(images, job.out, (size_t)size * sizeof *images);
    for (int64_t part = 1; part < parts; part++) {
        const double *sums = job.out + part * part_size(&job);
        for (int64_t at = 0; at < size; at++) images[at] += sums[at];
    }
    km_free(job.out);
}

static void sum_block(void *job, int64_t block, int thread) {
    const pass *self = job;
    const km_value_rows table = *self->table;
    const int64_t width = self->width, end = KM_MIN((block + 1) * BLOCK, table.rows);
    (void)thread;
    for (int64_t row = block * BLOCK; row < end; row++) {
        for (int64_t j = 0; j < table.columns; j++) {
            const double *own = self->basins + table.cells[row * table.columns + j] * width;
            for (int64_t b = 0; b < width; b++) self->out[row * width + b] += own[b];
        }
    }
}

void km_sum_values(km_context *context, const km_value_rows *table, const double *basins,
                   int64_t width, double *sums) {
    pass job = {.table = table, .basins = basins, .width = width, .out = sums};
    const double cycles = 2 * (double)table->rows * (double)table->columns * (double)width;
    km_parallel_for(context, (table->rows + BLOCK - 1) / BLOCK, cycles, sum_block, &job);
}
