#include "classes.h"

/* Smaller shares count as zero, which keeps slow subnormal numbers out of the totals. */
#define NEGLIGIBLE_SHARE 0x1p-200

typedef struct {
    const km_kernels *kernels;
    const km_mixed_rows *rows;
    const km_classes *classes;
    const km_class_outputs *outputs;
} class_job;

/* A thread's scratch. */
typedef struct {
    double *cells;   /* [classes][KM_STRIP] costs, then shares, then pulls */
    double *filled;  /* [numeric][KM_STRIP] the numbers, with zero for a missing one */
    double *present; /* [numeric][KM_STRIP] one or zero */
    double *line;    /* [classes] one row's cells */
} workspace;

int64_t km_class_totals_size(const km_mixed_rows *rows, int64_t classes) {
    return KM_CLASS_HEAD + classes * (1 + 3 * rows->numeric + rows->starts[rows->categorical]);
}

/* A category's costs for all classes lie side by side, so here the classes take the lanes. */
static void price_categories(const class_job *job, const km_strip *strip, const workspace *space) {
    const km_mixed_rows *rows = job->rows;
    const int64_t count = job->classes->count;
    double *restrict line = space->line;
    memset(space->cells, 0, (size_t)count * KM_STRIP * sizeof(double));
    for (int i = 0; i < strip->count && rows->categorical; i++) {
        const int32_t *codes = rows->codes + (strip->first + i) * rows->categorical;
        memset(line, 0, (size_t)count * sizeof *line);
        for (int64_t j = 0; j < rows->categorical; j++) {
            if (codes[j] < 0) continue;
            const double *costs = job->classes->costs + (rows->starts[j] + codes[j]) * count;
            for (int64_t c = 0; c < count; c++) line[c] += costs[c];
        }
        for (int64_t c = 0; c < count; c++) space->cells[c * KM_STRIP + i] = line[c];
    }
}

static void price_numbers(const class_job *job, const km_strip *strip, const workspace *space) {
    const km_classes *classes = job->classes;
    const int64_t numeric = job->rows->numeric;
    for (int64_t at = 0; at < numeric * KM_STRIP; at++) {
        const double value = strip->values[at];
        space->present[at] = value == value ? 1.0 : 0.0;
        space->filled[at] = value == value ? value : 0.0;
    }
    for (int64_t c = 0; c < classes->count; c++) {
        double *restrict cells = space->cells + c * KM_STRIP;
        for (int64_t j = 0, at = c * numeric; j < numeric; j++, at++) {
            const double mean = classes->means[at], precision = classes->precisions[at];
            const double toll = classes->tolls[at];
            const double *filled = space->filled + j * KM_STRIP;
            const double *present = space->present + j * KM_STRIP;
            for (int i = 0; i < KM_STRIP; i++) {
                const double step = filled[i] - mean;
                cells[i] += present[i] * (toll + precision * step * step);
            }
        }
    }
}

static double entropy(const class_job *job, const km_strip *strip, const double *shares) {
    double sums[KM_STRIP] = {0};
    for (int64_t c = 0; c < job->classes->count; c++, shares += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) {
            sums[i] -= shares[i] * km_log(KM_MAX(shares[i], NEGLIGIBLE_SHARE));
        }
    }
    return job->kernels->strip_dot(sums, strip->weights);
}

/* Leaves the pulls in the cells. */
static void add_moments(const class_job *job, const km_strip *strip, const workspace *space) {
    const int64_t count = job->classes->count, numeric = job->rows->numeric;
    double *masses = strip->totals + KM_CLASS_HEAD;
    for (int64_t c = 0; c < count; c++) {
        double *pulls = space->cells + c * KM_STRIP, *counts = masses + count + c * numeric;
        double *sums = counts + count * numeric, *squares = sums + count * numeric;
        masses[c] += job->kernels->strip_pulls(pulls, strip->weights, NEGLIGIBLE_SHARE);
        job->kernels->strip_moments(space->present, numeric, pulls, NULL, counts, NULL);
        job->kernels->strip_moments(space->filled, numeric, pulls, NULL, sums, squares);
    }
}

static void add_tallies(const class_job *job, const km_strip *strip, const workspace *space) {
    const km_mixed_rows *rows = job->rows;
    const int64_t count = job->classes->count;
    double *tallies = strip->totals + KM_CLASS_HEAD + count * (1 + 3 * rows->numeric);
    for (int i = 0; i < strip->count && rows->categorical; i++) {
        const int32_t *codes = rows->codes + (strip->first + i) * rows->categorical;
        for (int64_t c = 0; c < count; c++) space->line[c] = space->cells[c * KM_STRIP + i];
        for (int64_t j = 0; j < rows->categorical; j++) {
            if (codes[j] < 0) continue;
            double *restrict tally = tallies + (rows->starts[j] + codes[j]) * count;
            for (int64_t c = 0; c < count; c++) tally[c] += space->line[c];
        }
    }
}

static void visit(const void *argument, const km_strip *strip) {
    const class_job *job = argument;
    const km_class_outputs *outputs = job->outputs;
    const int64_t count = job->classes->count, size = job->rows->numeric * KM_STRIP;
    double *rest = strip->scratch + count * KM_STRIP, scores[KM_STRIP];
    const workspace space = {strip->scratch, rest, rest + size, rest + 2 * size};
    int32_t labels[KM_STRIP];
    price_categories(job, strip, &space);
    price_numbers(job, strip, &space);
    job->kernels->strip_posteriors(space.cells, count, job->classes->offsets, strip->known, scores,
                                   labels);
    strip->totals[KM_CLASS_LIKELIHOOD] += job->kernels->strip_dot(scores, strip->weights);
    if (outputs->labels) {
        memcpy(outputs->labels + strip->first, labels, (size_t)strip->count * sizeof *labels);
        strip->totals[KM_CLASS_ENTROPY] += entropy(job, strip, space.cells);
    }
    if (outputs->scores) km_strip_store(strip, scores, 1, 1, outputs->scores);
    if (outputs->shares) km_strip_store(strip, space.cells, count, 1, outputs->shares);
    add_moments(job, strip, &space);
    add_tallies(job, strip, &space);
}

void km_class_sweep(km_context *context, const km_mixed_rows *rows, const km_classes *classes,
                    const km_class_outputs *outputs, double *totals) {
    const class_job job = {context->kernels, rows, classes, outputs};
    const km_rows numbers = km_matrix_rows(rows->numbers, rows->count, rows->numeric);
    const int64_t count = classes->count, columns = rows->numeric + rows->categorical;
    const km_sweep sweep = {.rows = &numbers,
                            .weights = rows->weights,
                            .totals_size = km_class_totals_size(rows, count),
                            .scratch_size = (count + 2 * rows->numeric) * KM_STRIP + count,
                            .row_cycles = (double)((4 + count) * (4 + columns)),
                            .visit = visit,
                            .job = &job};
    km_sweep_run(context, &sweep, totals);
}
