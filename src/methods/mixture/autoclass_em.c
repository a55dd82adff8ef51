#include "methods/mixture/autoclass_em.h"

#include "core/cholesky.h"

/* Smaller responsibilities count as zero, which keeps slow subnormal numbers out of the totals. */
#define NEGLIGIBLE_RESPONSIBILITY 0x1p-200
/* The scatter's time follows the responsibilities that it keeps, so it keeps fewer. */
#define NEGLIGIBLE_IN_SCATTER 0x1p-40
#define LOG_TWO_PI 1.8378770664093453

typedef struct {
    km_context *context;
    const km_kernels *kernels;
    const km_cases *rows;
    const km_classes *classes;
    const km_row_outputs *outputs;
    int64_t width, factor_size;
    double *panels; /* [matrices][factor_size], as strip_whiten reads them */
    double *origin; /* [numeric] zeros */
} class_job;

/* A thread's scratch. */
typedef struct {
    double *cells;   /* [classes][KM_STRIP] costs, then responsibilities, then weighted ones */
    double *filled;  /* [numeric][KM_STRIP] the numbers, with zero for a missing one */
    double *present; /* [numeric][KM_STRIP] one or zero */
    double *line;    /* [classes] one row's cells */
    /* The rest is for correlations. */
    double *completed;        /* [numeric][KM_STRIP] or its transpose: with conditional means */
    double *kernel;           /* [2][width][KM_STRIP] for the kernels */
    double *block, *root;     /* [missing][missing] each */
    double *slopes, *turned;  /* [missing] each */
    int64_t *missing_columns; /* [missing] the columns that one row lacks */
    int missing[KM_STRIP], has_missing; /* how many each row lacks, and whether any row does */
} workspace;

static int64_t independent_size(const km_cases *rows, int64_t count) {
    return KM_CLASS_HEAD + count * (1 + 3 * rows->numeric + rows->starts[rows->categorical]);
}

int64_t km_class_totals_size(const km_cases *rows, const km_classes *classes) {
    const int64_t width = classes->matrices ? km_round_up(rows->numeric, KM_CLASS_WIDTH_STEP) : 0;
    return independent_size(rows, classes->count) +
           (classes->count + classes->matrices * width) * width;
}

/* A category's costs for all classes lie side by side, so here the classes take the lanes. */
static void add_category_costs(const class_job *job, const km_strip *strip,
                               const workspace *space) {
    const km_cases *rows = job->rows;
    const int64_t count = job->classes->count;
    double *restrict line = space->line;
    memset(space->cells, 0, (size_t)count * KM_STRIP * sizeof(double));
    for (int i = 0; i < strip->count && rows->categorical; i++) {
        const int32_t *codes = rows->codes + (strip->first + i) * rows->categorical;
        memset(line, 0, (size_t)count * sizeof *line);
        for (int64_t j = 0; j < rows->categorical; j++) {
            if (codes[j] < 0) continue;
            KM_ASSERT(rows->starts[j] + codes[j] < rows->starts[j + 1]);
            const double *costs = job->classes->costs + (rows->starts[j] + codes[j]) * count;
            for (int64_t c = 0; c < count; c++) line[c] += costs[c];
        }
        for (int64_t c = 0; c < count; c++) space->cells[c * KM_STRIP + i] = line[c];
    }
}

static void add_number_costs(const class_job *job, const km_strip *strip, const workspace *space) {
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
            const double constant = classes->constants[at];
            const double *filled = space->filled + j * KM_STRIP;
            const double *present = space->present + j * KM_STRIP;
            for (int i = 0; i < KM_STRIP; i++) {
                const double step = filled[i] - mean;
                cells[i] += present[i] * (constant + precision * step * step);
            }
        }
    }
}

static void count_missing(const class_job *job, workspace *space) {
    for (int64_t j = 0; j < job->rows->numeric; j++) {
        for (int i = 0; i < KM_STRIP; i++)
            space->missing[i] += space->present[j * KM_STRIP + i] == 0;
    }
    for (int i = 0; i < KM_STRIP; i++) space->has_missing |= space->missing[i];
}

/* Lists row i's missing columns M in `missing_columns`. With P the inverse covariance, their
 * conditional covariance is the inverse of P[M][M]: leaves an upper triangular V in `block`, with V
 * V' that matrix, and returns log det P[M][M]. The caller's ridge keeps P far from singular. */
static double factor_missing(const class_job *job, const km_strip *strip, const workspace *space,
                             int64_t matrix, int i) {
    const int64_t numeric = job->rows->numeric, size = space->missing[i];
    const double *inverse = job->classes->inverses + matrix * numeric * numeric;
    for (int64_t j = 0, at = 0; j < numeric; j++) {
        if (space->present[j * KM_STRIP + i] == 0) space->missing_columns[at++] = j;
    }
    for (int64_t a = 0; a < size; a++) {
        for (int64_t b = a; b < size; b++)
            space->block[a * size + b] =
                inverse[space->missing_columns[a] * numeric + space->missing_columns[b]];
    }
    km_cholesky_one(job->context, strip->thread, space->block, size, space->root);
    km_invert_upper_one(job->context, strip->thread, space->root, size, space->block);
    double logarithm = 0;
    for (int64_t a = 0; a < size; a++) logarithm += 2 * km_log(space->root[a * size + a]);
    return logarithm;
}

/* After factor_missing: writes the conditional means of row i's missing numbers in class c, which
 * are mean[M] - V V' P[M][present] (x - mean)[present], to out[column * stride]. */
static void impute(const class_job *job, const workspace *space, int64_t c, int i, double *out,
                   int64_t stride) {
    const int64_t numeric = job->rows->numeric, size = space->missing[i];
    const double *inverse = job->classes->inverses + c % job->classes->matrices * numeric * numeric;
    const double *mean = job->classes->means + c * numeric;
    double *restrict slopes = space->slopes, *restrict turned = space->turned;
    for (int64_t a = 0; a < size; a++) slopes[a] = turned[a] = 0;
    for (int64_t j = 0; j < numeric; j++) {
        if (space->present[j * KM_STRIP + i] == 0) continue;
        const double step = space->filled[j * KM_STRIP + i] - mean[j];
        for (int64_t a = 0; a < size; a++)
            slopes[a] += inverse[j * numeric + space->missing_columns[a]] * step;
    }
    job->kernels->add_multiples(space->block, size, slopes, size, size, turned);
    for (int64_t a = 0; a < size; a++) {
        double value = mean[space->missing_columns[a]];
        for (int64_t b = a; b < size; b++) value -= space->block[a * size + b] * turned[b];
        out[space->missing_columns[a] * stride] = value;
    }
}

/* The Mahalanobis distance of the numbers that are present is that of the completed row. */
static void add_mahalanobis(const class_job *job, const km_strip *strip, const workspace *space) {
    const km_classes *classes = job->classes;
    const int64_t numeric = job->rows->numeric;
    const int whitens_once = classes->matrices == 1 && !space->has_missing;
    double sq_dists[KM_STRIP], *whitened = space->kernel + job->width * KM_STRIP;
    if (whitens_once) {
        job->kernels->strip_whiten(space->filled, numeric, job->origin, job->panels, space->kernel,
                                   whitened, sq_dists);
    }
    memcpy(space->completed, space->filled, (size_t)numeric * KM_STRIP * sizeof(double));
    for (int64_t c = 0; c < classes->count; c++) {
        const int64_t matrix = c % classes->matrices;
        double *cells = space->cells + c * KM_STRIP;
        for (int i = 0; i < strip->count && space->has_missing; i++) {
            if (!space->missing[i]) continue;
            cells[i] += factor_missing(job, strip, space, matrix, i);
            impute(job, space, c, i, space->completed + i, KM_STRIP);
        }
        if (whitens_once) {
            job->kernels->strip_sq_dists(whitened, numeric, classes->whitened_means + c * numeric,
                                         NULL, sq_dists);
        } else {
            job->kernels->strip_whiten(space->completed, numeric, classes->means + c * numeric,
                                       job->panels + matrix * job->factor_size, space->kernel, NULL,
                                       sq_dists);
        }
        for (int i = 0; i < KM_STRIP; i++) cells[i] += sq_dists[i];
    }
}

/* After factor_missing: adds the conditional covariance of `size` numbers to the scatter. */
static void add_uncertainty(const class_job *job, const workspace *space, int64_t size,
                            double weight, double *scatter) {
    for (int64_t a = 0; a < size; a++) {
        for (int64_t b = a; b < size; b++) {
            double sum = 0;
            for (int64_t t = b; t < size; t++)
                sum += space->block[a * size + t] * space->block[b * size + t];
            scatter[space->missing_columns[a] * job->width + space->missing_columns[b]] +=
                weight * sum;
        }
    }
}

static void add_scatter(const class_job *job, const km_strip *strip, const workspace *space) {
    const km_classes *classes = job->classes;
    const int64_t numeric = job->rows->numeric, width = job->width;
    const km_rows completed = km_matrix_rows(space->completed, strip->count, numeric);
    double *sums = strip->totals + independent_size(job->rows, classes->count), weighted[KM_STRIP];
    memcpy(space->completed, job->rows->numbers + strip->first * numeric,
           (size_t)(strip->count * numeric) * sizeof(double));
    for (int64_t c = 0; c < classes->count; c++) {
        const int64_t matrix = c % classes->matrices;
        double *scatter = sums + (classes->count + matrix * width) * width;
        memcpy(weighted, space->cells + c * KM_STRIP, sizeof weighted);
        if (job->kernels->strip_apply_weights(weighted, strip->weights, NEGLIGIBLE_IN_SCATTER) == 0)
            continue;
        for (int i = 0; i < strip->count && space->has_missing; i++) {
            if (!space->missing[i] || weighted[i] == 0) continue;
            const double logarithm = factor_missing(job, strip, space, matrix, i);
            impute(job, space, c, i, space->completed + i * numeric, 1);
            add_uncertainty(job, space, space->missing[i], weighted[i], scatter);
            strip->totals[KM_CLASS_ENTROPY] +=
                weighted[i] * (space->missing[i] * (LOG_TWO_PI + 1) - logarithm) / 2;
        }
        job->kernels->strip_scatter(&completed, 0, weighted, classes->means + c * numeric,
                                    space->kernel, sums + c * width, scatter);
    }
}

static double entropy(const class_job *job, const km_strip *strip, const double *responsibilities) {
    double sums[KM_STRIP] = {0};
    for (int64_t c = 0; c < job->classes->count; c++, responsibilities += KM_STRIP) {
        for (int i = 0; i < KM_STRIP; i++) {
            sums[i] -= responsibilities[i] *
                       km_log(KM_MAX(responsibilities[i], NEGLIGIBLE_RESPONSIBILITY));
        }
    }
    return job->kernels->strip_dot(sums, strip->weights);
}

/* Leaves the weighted responsibilities in the cells. */
static void add_moments(const class_job *job, const km_strip *strip, const workspace *space) {
    const int64_t count = job->classes->count, numeric = job->rows->numeric;
    double *sizes = strip->totals + KM_CLASS_HEAD;
    for (int64_t c = 0; c < count; c++) {
        double *weighted = space->cells + c * KM_STRIP, *counts = sizes + count + c * numeric;
        double *sums = counts + count * numeric, *second_moments = sums + count * numeric;
        sizes[c] +=
            job->kernels->strip_apply_weights(weighted, strip->weights, NEGLIGIBLE_RESPONSIBILITY);
        job->kernels->strip_moments(space->present, numeric, weighted, NULL, counts, NULL);
        job->kernels->strip_moments(space->filled, numeric, weighted, NULL, sums, second_moments);
    }
}

static void add_category_counts(const class_job *job, const km_strip *strip,
                                const workspace *space) {
    const km_cases *rows = job->rows;
    const int64_t count = job->classes->count;
    double *category_counts = strip->totals + KM_CLASS_HEAD + count * (1 + 3 * rows->numeric);
    for (int i = 0; i < strip->count && rows->categorical; i++) {
        const int32_t *codes = rows->codes + (strip->first + i) * rows->categorical;
        for (int64_t c = 0; c < count; c++) space->line[c] = space->cells[c * KM_STRIP + i];
        for (int64_t j = 0; j < rows->categorical; j++) {
            if (codes[j] < 0) continue;
            double *restrict counts = category_counts + (rows->starts[j] + codes[j]) * count;
            for (int64_t c = 0; c < count; c++) counts[c] += space->line[c];
        }
    }
}

/* Divides a thread's scratch, and returns its size. Without `scratch` it only measures. */
static int64_t lay_out(const class_job *job, double *scratch, workspace *space) {
    const int64_t count = job->classes->count, numeric = job->rows->numeric, width = job->width;
    const struct {
        double **part;
        int64_t size;
    } parts[] = {{&space->cells, count * KM_STRIP},
                 {&space->filled, numeric * KM_STRIP},
                 {&space->present, numeric * KM_STRIP},
                 {&space->completed, width * KM_STRIP},
                 {&space->kernel, 2 * width * KM_STRIP},
                 {&space->block, width * width},
                 {&space->root, width * width},
                 {&space->slopes, width},
                 {&space->turned, width},
                 {&space->line, count}};
    int64_t used = 0;
    for (size_t at = 0; at < sizeof parts / sizeof *parts; used += parts[at++].size) {
        if (scratch) *parts[at].part = scratch + used;
    }
    if (scratch) space->missing_columns = (int64_t *)(scratch + used);
    return used + width;
}

static void visit(const void *argument, const km_strip *strip) {
    const class_job *job = argument;
    const int64_t count = job->classes->count;
    double scores[KM_STRIP];
    int32_t labels[KM_STRIP];
    workspace space = {0};
    lay_out(job, strip->scratch, &space);
    add_category_costs(job, strip, &space);
    add_number_costs(job, strip, &space);
    if (job->classes->matrices) {
        count_missing(job, &space);
        add_mahalanobis(job, strip, &space);
    }
    job->kernels->strip_posteriors(space.cells, count, job->classes->offsets, strip->known, scores,
                                   labels);
    strip->totals[KM_CLASS_LIKELIHOOD] += job->kernels->strip_dot(scores, strip->weights);
    if (job->outputs->labels) strip->totals[KM_CLASS_ENTROPY] += entropy(job, strip, space.cells);
    km_store_row_outputs(job->outputs, strip, labels, scores, space.cells, count);
    if (job->classes->matrices) add_scatter(job, strip, &space);
    add_moments(job, strip, &space);
    add_category_counts(job, strip, &space);
}

void km_autoclass_e_step(km_context *context, const km_cases *rows, const km_classes *classes,
                         const km_row_outputs *outputs, double *totals) {
    const int64_t count = classes->count, numeric = rows->numeric, matrices = classes->matrices;
    KM_ASSERT(matrices == 0 || matrices == 1 || matrices == count);
    KM_ASSERT(matrices != 1 || classes->whitened_means);
    class_job job = {.context = context,
                     .kernels = context->kernels,
                     .rows = rows,
                     .classes = classes,
                     .outputs = outputs};
    if (matrices) {
        job.width = km_round_up(numeric, KM_CLASS_WIDTH_STEP);
        job.factor_size = km_round_up(numeric, KM_FACTOR_PANEL) * numeric;
        job.panels = km_allocate(context, matrices * job.factor_size + numeric, sizeof(double));
        if (!job.panels) return;
        job.origin =
            memset(job.panels + matrices * job.factor_size, 0, (size_t)numeric * sizeof(double));
        for (int64_t at = 0; at < matrices; at++) {
            km_pack_factor(classes->factors + at * numeric * numeric, numeric,
                           job.panels + at * job.factor_size);
        }
    }
    workspace unused;
    const km_rows numbers = km_matrix_rows(rows->numbers, rows->count, numeric);
    const int64_t cells = (4 + count) * (4 + numeric + rows->categorical);
    const km_ordered_reduce reduction = {.rows = &numbers,
                                         .weights = rows->weights,
                                         .totals_size = km_class_totals_size(rows, classes),
                                         .scratch_size = lay_out(&job, NULL, &unused),
                                         .row_cycles =
                                             (double)(cells + matrices * job.factor_size / 8),
                                         .visit = visit,
                                         .job = &job};
    km_ordered_reduce_run(context, &reduction, totals);
    km_free(job.panels);
}

/* Stirling's series, whose terms are good to 1e-15 from STIRLING_START on. */
double km_log_gamma(double value) {
    enum { STIRLING_START = 12 };
    static const double terms[] = {-691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
                                   1.0 / 1260,      -1.0 / 360, 1.0 / 12};
    const double x = value + STIRLING_START;
    double product = value, series = 0;
    for (int step = 1; step < STIRLING_START; step++) product *= value + step;
    for (size_t at = 0; at < sizeof terms / sizeof *terms; at++)
        series = series / (x * x) + terms[at];
    return (x - 0.5) * km_log(x) - x + LOG_TWO_PI / 2 + series / x - km_log(product);
}
