#include "methods/mixture/gmm_em.h"

#include <math.h>

#include "core/random.h"

/* Smaller responsibilities count as zero in the moments. A hundred million of them would not
 * change the last bit of one row's, and most rows are that far from most components. */
#define NEGLIGIBLE_RESPONSIBILITY 0x1p-80

enum {
    HEAD = 8,         /* totals before the weight sums: a cache line */
    LONG_ROW = 32,    /* so many columns repay listing the rows that a component has */
    SLOW_COLUMNS = 64 /* above this, one matrix takes long enough to look for Ctrl-C after it */
};

km_moments_layout km_moments_layout_for(int64_t count, int64_t columns,
                                        km_covariance_type moments) {
    km_moments_layout layout = {.width = km_round_up(columns, 8), .weight_sums = HEAD};
    layout.sums = layout.weight_sums + km_round_up(count, 8);
    layout.seconds = layout.sums + count * layout.width;
    const int64_t lines = moments == KM_MATRICES     ? count * layout.width
                          : moments == KM_ONE_MATRIX ? layout.width
                          : moments == KM_DIAGONALS  ? count
                                                     : 0;
    layout.size = layout.seconds + lines * layout.width;
    return layout;
}

typedef struct {
    km_context *context;
    const km_rows *rows;
    const km_mixture *mixture;
    const km_mixture_pass *pass;
    km_moments_layout layout;
    int64_t factor_size;
    double *panels;         /* [matrices][factor_size], as strip_whiten reads them */
    const double *origin;   /* one matrix: the point about which rows are whitened, once */
    double *whitened_means; /* one matrix: [count][columns] */
} mixture_job;

static int gives_up(const mixture_job *job, const km_strip *strip) {
    return job->rows->columns > SLOW_COLUMNS && km_stopped(job->context, strip->thread);
}

/* cells [count][KM_STRIP] = squared Mahalanobis distances. */
static void mahalanobis(const mixture_job *job, const km_strip *strip, double *cells,
                        double *scratch) {
    const km_kernels *kernels = job->context->kernels;
    const km_mixture *mixture = job->mixture;
    const int64_t columns = job->rows->columns;
    double *whitened = scratch + job->layout.width * KM_STRIP;
    if (mixture->covariance_type == KM_ONE_MATRIX) {
        kernels->strip_whiten(strip->values, columns, job->origin, job->panels, scratch, whitened,
                              cells);
    }
    for (int64_t c = 0; c < mixture->count && !gives_up(job, strip); c++) {
        const double *mean = mixture->means + c * columns;
        double *out = cells + c * KM_STRIP;
        if (mixture->covariance_type == KM_MATRICES) {
            kernels->strip_whiten(strip->values, columns, mean, job->panels + c * job->factor_size,
                                  scratch, NULL, out);
        } else if (mixture->covariance_type == KM_ONE_MATRIX) {
            kernels->strip_sq_dists(whitened, columns, job->whitened_means + c * columns, NULL,
                                    out);
        } else {
            kernels->strip_sq_dists(strip->values, columns, mean, mixture->factors + c * columns,
                                    out);
        }
    }
}

void km_store_row_outputs(const km_row_outputs *outputs, const km_strip *strip,
                          const int32_t *labels, const double *scores,
                          const double *responsibilities, int64_t count) {
    if (outputs->labels)
        memcpy(outputs->labels + strip->first, labels, (size_t)strip->count * sizeof *labels);
    if (outputs->scores) km_strip_store(strip, scores, 1, outputs->type, outputs->scores);
    if (outputs->responsibilities)
        km_strip_store(strip, responsibilities, count, outputs->type, outputs->responsibilities);
}

static void expect(const mixture_job *job, const km_strip *strip, double *cells, double *scratch) {
    const km_kernels *kernels = job->context->kernels;
    const int64_t count = job->mixture->count;
    double scores[KM_STRIP];
    int32_t labels[KM_STRIP];
    mahalanobis(job, strip, cells, scratch);
    if (job->context->status != KM_OK) return;
    kernels->strip_posteriors(cells, count, job->mixture->offsets, strip->known, scores, labels);
    strip->totals[0] += kernels->strip_dot(scores, strip->weights);
    km_store_row_outputs(&job->pass->outputs, strip, labels, scores, cells, count);
}

/* Responsibilities without a model: a known row's are certain, and the others' random. */
static void initial_responsibilities(const km_mixture *mixture, const km_strip *strip,
                                     double *cells) {
    memset(cells, 0, (size_t)mixture->count * KM_STRIP * sizeof *cells);
    for (int i = 0; i < strip->count; i++) {
        if (strip->known[i] >= 0) {
            KM_ASSERT(strip->known[i] < mixture->count);
            cells[(int64_t)strip->known[i] * KM_STRIP + i] = 1;
            continue;
        }
        const uint64_t rng_key = km_random(mixture->rng_key, (uint64_t)(strip->first + i));
        double sum = 0;
        for (int64_t c = 0; c < mixture->count; c++) {
            sum += cells[c * KM_STRIP + i] = km_uniform(rng_key, (uint64_t)c);
        }
        for (int64_t c = 0; c < mixture->count; c++) cells[c * KM_STRIP + i] /= sum;
    }
}

static void add_moments(const mixture_job *job, const km_strip *strip, double *cells,
                        double *scratch) {
    const km_kernels *kernels = job->context->kernels;
    const km_covariance_type moments = job->pass->moments;
    const int64_t columns = job->rows->columns, width = job->layout.width;
    for (int64_t c = 0; c < job->mixture->count && !gives_up(job, strip); c++) {
        double *weighted = cells + c * KM_STRIP;
        const double size =
            kernels->strip_apply_weights(weighted, strip->weights, NEGLIGIBLE_RESPONSIBILITY);
        if (size == 0) continue;
        const double *pivot = job->pass->pivots + c * columns;
        double *sums = strip->totals + job->layout.sums + c * width;
        double *seconds = strip->totals + job->layout.seconds;
        strip->totals[job->layout.weight_sums + c] += size;
        if (moments == KM_MATRICES || moments == KM_ONE_MATRIX) {
            if (moments == KM_MATRICES) seconds += c * width * width;
            kernels->strip_scatter(job->rows, strip->first, weighted, pivot, scratch, sums,
                                   seconds);
            continue;
        }
        double *squares = moments == KM_DIAGONALS ? seconds + c * width : NULL;
        if (columns >= LONG_ROW && !km_is_narrow(job->rows->type)) {
            kernels->row_moments(job->rows, strip->first, weighted, pivot, sums, squares);
        } else {
            kernels->strip_moments(strip->values, columns, weighted, pivot, sums, squares);
        }
    }
}

static void visit(const void *argument, const km_strip *strip) {
    const mixture_job *job = argument;
    double *cells = strip->scratch, *scratch = cells + job->mixture->count * KM_STRIP, weight = 0;
    if (job->mixture->covariance_type == KM_NO_COVARIANCE) {
        initial_responsibilities(job->mixture, strip, cells);
    } else {
        expect(job, strip, cells, scratch);
    }
    for (int i = 0; i < strip->count; i++) weight += strip->weights[i];
    strip->totals[1] += weight;
    if (job->pass->pivots) add_moments(job, strip, cells, scratch);
}

void km_pack_factor(const double *factor, int64_t columns, double *panels) {
    for (int64_t first = 0; first < columns; first += KM_FACTOR_PANEL) {
        double *panel = panels + first * columns;
        for (int64_t j = 0; j < KM_MIN(first + KM_FACTOR_PANEL, columns); j++) {
            for (int64_t c = first; c < first + KM_FACTOR_PANEL; c++) {
                *panel++ = j <= c && c < columns ? factor[j * columns + c] : 0;
            }
        }
    }
}

static void pack_task(void *argument, int64_t matrix, int thread) {
    (void)thread;
    const mixture_job *job = argument;
    const int64_t columns = job->rows->columns;
    km_pack_factor(job->mixture->factors + matrix * columns * columns, columns,
                   job->panels + matrix * job->factor_size);
}

/* The origin is the heaviest component's mean, so that a stray one cannot blur the others. Means go
 * through the same arithmetic as rows, so a row on a mean is at distance zero, however far out. */
static void whiten_means(mixture_job *job) {
    const km_mixture *mixture = job->mixture;
    const int64_t columns = job->rows->columns, size = job->layout.width * KM_STRIP;
    const km_rows means = km_matrix_rows(mixture->means, mixture->count, columns);
    int64_t heaviest = 0;
    for (int64_t c = 1; c < mixture->count; c++) {
        if (mixture->offsets[c] > mixture->offsets[heaviest]) heaviest = c;
    }
    job->origin = mixture->means + heaviest * columns;
    job->whitened_means = km_allocate(job->context, mixture->count * columns, sizeof(double));
    double *values = km_allocate(job->context, 3 * size, sizeof *values), sq_dists[KM_STRIP];
    for (int64_t first = 0; first < means.count && !km_stopped(job->context, 0);
         first += KM_STRIP) {
        const km_strip strip = {.first = first,
                                .count = (int)KM_MIN(KM_STRIP, means.count - first)};
        km_strip_load(&means, first, strip.count, values);
        job->context->kernels->strip_whiten(values, columns, job->origin, job->panels,
                                            values + size, values + 2 * size, sq_dists);
        km_strip_store(&strip, values + 2 * size, columns, KM_F64, job->whitened_means);
    }
    km_free(values);
}

void km_mixture_e_step(km_context *context, const km_rows *rows, const km_mixture *mixture,
                       const km_mixture_pass *pass, double *totals) {
    const int64_t count = mixture->count, columns = rows->columns;
    const int64_t matrices =
        mixture->covariance_type == KM_MATRICES ? count : mixture->covariance_type == KM_ONE_MATRIX;
    mixture_job job = {.context = context, .rows = rows, .mixture = mixture, .pass = pass};
    job.layout = km_moments_layout_for(count, columns, pass->moments);
    job.factor_size = km_round_up(columns, KM_FACTOR_PANEL) * columns;
    job.panels = km_allocate(context, matrices * job.factor_size, sizeof(double));
    km_parallel_for(context, matrices, (double)(matrices * job.factor_size), pack_task, &job);
    if (mixture->covariance_type == KM_ONE_MATRIX) whiten_means(&job);

    const int64_t size = pass->pivots ? job.layout.size : HEAD;
    const double products = (double)(matrices * job.factor_size + count * columns + size);
    const km_ordered_reduce reduction = {.rows = rows,
                                         .weights = pass->weights,
                                         .known = pass->known,
                                         .totals_size = size,
                                         .scratch_size = (count + 2 * job.layout.width) * KM_STRIP,
                                         .row_cycles =
                                             (double)(8 + columns + 4 * count) + products / 24,
                                         .visit = visit,
                                         .job = &job};
    km_ordered_reduce_run(context, &reduction, totals);
    km_free(job.panels);
    km_free(job.whitened_means);
}
