#include "kmeans/cluster_sums.h"

#include <math.h>
#include <string.h>

#include "matrix/distances.h"

/* Threads keep private changes of this many integers each, and beyond that divide the clusters. */
enum { PRIVATE_SIZE = 1 << 15 };

static void init_fixed_point(km_fixed_point *fixed, int64_t rows, int low, int high) {
    /* A weighted row adds two limbs, of at most 2^bits each. */
    int bits = 50;
    while (rows > (int64_t)1 << (61 - bits)) bits--;
    low = KM_MAX(low, -1074);
    fixed->limbs = KM_MAX(1, (high - low + bits - 1) / bits);
    for (int limb = 0; limb < fixed->limbs; limb++) {
        fixed->units[limb] = ldexp(1, low + (fixed->limbs - 1 - limb) * bits);
        fixed->rounders[limb] = fixed->units[limb] * 0x1.8p52;
    }
}

void km_accumulator_format_init(km_accumulator_format *format, int64_t rows, int64_t columns,
                                int low, int high, int weight_low) {
    init_fixed_point(&format->values, rows, low, high);
    init_fixed_point(&format->weights, rows, weight_low, 1);
    format->columns = columns;
    format->weight_at = format->values.limbs * km_round_up(columns, 8);
    format->count_at = format->weight_at + format->weights.limbs;
    format->size = km_round_up(format->count_at + 1, 8);
}

typedef struct {
    km_context *context;
    const km_accumulator_format *format;
    const km_rows *rows;
    const double *weights;
    const int32_t *labels;
    int32_t *counted;
    int64_t clusters, row_parts, cluster_parts;
    int64_t *records, *changes; /* changes [row_parts - 1][clusters][size] */
} update_job;

static void move_sparse_row(const update_job *job, const km_move *move) {
    const km_rows *rows = job->rows;
    const km_fixed_point *fixed = &job->format->values;
    const int64_t stride = km_round_up(rows->columns, 8);
    const double weight = job->weights ? job->weights[move->row] : 1;
    for (int64_t at = rows->starts[move->row]; at < rows->starts[move->row + 1]; at++) {
        const double value = km_value(rows, rows->values, at), product = value * weight;
        const double terms[2] = {product, job->weights ? fma(value, weight, -product) : 0};
        for (int t = 0; t < (job->weights ? 2 : 1); t++) {
            if (move->leaves)
                km_accumulate(fixed, terms[t], -1, move->leaves + rows->indices[at], stride);
            if (move->joins)
                km_accumulate(fixed, terms[t], 1, move->joins + rows->indices[at], stride);
        }
    }
}

static void apply_moves(const update_job *job, const km_move *moves, int32_t count) {
    if (job->rows->starts) {
        for (int32_t i = 0; i < count; i++) move_sparse_row(job, moves + i);
    } else {
        job->context->kernels->move_rows(job->rows, job->weights, &job->format->values, moves,
                                         count);
    }
}

KM_INLINE void count_row(const km_accumulator_format *format, const double *weight, int64_t sign,
                         int64_t *record) {
    record[format->count_at] += sign;
    if (weight) km_accumulate(&format->weights, *weight, sign, record + format->weight_at, 1);
}

void km_totals_move(const km_kernels *kernels, const km_accumulator_format *format,
                    const km_rows *rows, const double *weights, const km_move *moves,
                    int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const double *weight = weights ? weights + moves[i].row : NULL;
        if (moves[i].leaves) count_row(format, weight, -1, moves[i].leaves);
        if (moves[i].joins) count_row(format, weight, 1, moves[i].joins);
    }
    km_context context = {.kernels = kernels};
    const update_job job = {
        .context = &context, .format = format, .rows = rows, .weights = weights};
    apply_moves(&job, moves, count);
}

static void update_task(void *argument, int64_t task, int thread) {
    const update_job job = *(update_job *)argument;
    const km_accumulator_format *format = job.format;
    const int64_t part = task % job.row_parts, share = task / job.row_parts, size = format->size;
    const int64_t low = job.clusters * share / job.cluster_parts;
    const int64_t high = job.clusters * (share + 1) / job.cluster_parts;
    const int64_t end = job.rows->count * (part + 1) / job.row_parts;
    int64_t *records = part ? job.changes + (part - 1) * job.clusters * size : job.records;
    if (part) memset(records + low * size, 0, (size_t)((high - low) * size) * sizeof *records);

    /* Moves are gathered into long runs, so that their rows can be prefetched well ahead. */
    km_move moves[KM_BLOCK + KM_BLOCK / 4];
    int32_t changed[KM_LIST], move_count = 0;
    for (int64_t first = job.rows->count * part / job.row_parts; first < end; first += KM_BLOCK) {
        const int32_t count =
            job.context->kernels->differences(job.counted + first, job.labels + first,
                                              (int32_t)KM_MIN(KM_BLOCK, end - first), changed);
        for (int32_t i = 0; i < count; i++) {
            const int64_t row = first + changed[i], from = job.counted[row], to = job.labels[row];
            const double *weight = job.weights ? job.weights + row : NULL;
            KM_ASSERT(-1 <= from && from < job.clusters && -1 <= to && to < job.clusters);
            KM_ASSERT(!weight || (0 <= *weight && *weight <= 1));
            if (job.cluster_parts == 1) job.counted[row] = (int32_t)to;
            if (weight && *weight == 0) continue;
            const km_move move = {row, low <= from && from < high ? records + from * size : NULL,
                                  low <= to && to < high ? records + to * size : NULL};
            if (move.leaves) count_row(format, weight, -1, move.leaves);
            if (move.joins) count_row(format, weight, 1, move.joins);
            if (move.leaves || move.joins) moves[move_count++] = move;
        }
        if (move_count >= KM_BLOCK / 4) {
            apply_moves(&job, moves, move_count);
            move_count = 0;
            if (km_stopped(job.context, thread)) return;
        }
    }
    apply_moves(&job, moves, move_count);
}

/* Merges the private changes, and notes the labels if the tasks above could not. */
static void finish_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const update_job job = *(update_job *)argument;
    const int64_t tasks = job.row_parts * job.cluster_parts,
                  total = job.clusters * job.format->size;
    for (int64_t part = 1; part < job.row_parts; part++) {
        const int64_t *changes = job.changes + (part - 1) * total, end = total * (task + 1) / tasks;
        for (int64_t i = total * task / tasks; i < end; i++) job.records[i] += changes[i];
    }
    if (job.cluster_parts == 1) return;
    const int64_t first = job.rows->count * task / tasks,
                  end = job.rows->count * (task + 1) / tasks;
    memcpy(job.counted + first, job.labels + first, (size_t)(end - first) * sizeof *job.labels);
}

void km_totals_update(km_context *context, const km_accumulator_format *format, const km_rows *rows,
                      const double *weights, const int32_t *labels, int32_t *counted,
                      int64_t clusters, int64_t *records) {
    KM_ASSERT(clusters > 0 && format->columns == rows->columns);
    const double cycles = km_pass_cycles(rows) / (rows->count && counted[0] < 0 ? 1 : 4);
    const int64_t threads = km_threads_for(context, cycles), total = clusters * format->size;
    const int64_t cluster_parts =
        KM_MIN(KM_MIN(threads, clusters), km_divide_up(total, PRIVATE_SIZE));
    /* Private copies are merged in every pass, so they must stay small beside the rows. */
    const double room =
        fmax((double)threads * PRIVATE_SIZE, (double)rows->count * km_row_length(rows) / 64);
    const int64_t row_parts = KM_MIN(threads / cluster_parts, 1 + (int64_t)(room / (double)total));
    const int64_t tasks = row_parts * cluster_parts;
    update_job job = {context,
                      format,
                      rows,
                      weights,
                      labels,
                      counted,
                      clusters,
                      row_parts,
                      cluster_parts,
                      records,
                      km_allocate(context, (row_parts - 1) * total, sizeof *records)};
    km_parallel_for(context, tasks, cycles, update_task, &job);
    km_parallel_for(context, tasks,
                    (double)((row_parts - 1) * total + (cluster_parts > 1 ? rows->count / 2 : 0)),
                    finish_task, &job);
    km_free(job.changes);
}

/* The weight as an unevaluated sum of two doubles. Without weights it is the number of rows. */
static void record_weight(const km_accumulator_format *format, const int64_t *record,
                          double weight[2]) {
    double high = 0, low = 0;
    for (int limb = 0; limb < format->weights.limbs; limb++) {
        km_add_limb(record[format->weight_at + limb], format->weights.units[limb], &high, &low);
    }
    weight[0] = high, weight[1] = 0;
    km_add_exactly(low, weight, weight + 1);
    if (weight[0] == 0) weight[0] = (double)record[format->count_at];
}

double km_record_weight(const km_accumulator_format *format, const int64_t *record) {
    double weight[2];
    record_weight(format, record, weight);
    return weight[0];
}

double km_record_mean(const km_kernels *kernels, const km_accumulator_format *format,
                      const int64_t *record, double *mean) {
    KM_ASSERT(record[format->count_at] > 0);
    double weight[2];
    record_weight(format, record, weight);
    kernels->divide(record, &format->values, format->columns, weight, mean);
    return weight[0];
}

typedef struct {
    const km_kernels *kernels;
    const km_accumulator_format *format;
    const int64_t *records;
    int64_t clusters, task_clusters;
    km_means *means;
    double *shifts; /* [clusters]; -1 for a center that is the same */
} means_job;

static void means_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const means_job *job = argument;
    const km_means *means = job->means;
    const int64_t columns = job->format->columns;
    const size_t bytes = (size_t)columns * sizeof(double);
    for (int64_t c = task * job->task_clusters;
         c < KM_MIN(job->clusters, (task + 1) * job->task_clusters); c++) {
        const int64_t *record = job->records + c * job->format->size;
        const double *previous = means->previous + c * columns;
        double *center = means->centers + c * columns;
        int has_mean = record[job->format->count_at] > 0;
        if (has_mean) {
            km_record_mean(job->kernels, job->format, record, center);
            if (means->unit_length) {
                has_mean = km_scale_to_unit(center, columns, means->round_to_float);
            } else if (means->round_to_float) {
                for (int64_t j = 0; j < columns; j++) center[j] = (float)center[j];
            }
        }
        if (!has_mean) memcpy(center, previous, bytes);
        job->shifts[c] = km_point_sq_dist(job->kernels, center, previous, columns);
        if (job->shifts[c] == 0 && !memcmp(center, previous, bytes)) job->shifts[c] = -1;
    }
}

void km_totals_means(km_context *context, const km_accumulator_format *format,
                     const int64_t *records, int64_t clusters, km_means *means) {
    means_job job = {context->kernels,
                     format,
                     records,
                     clusters,
                     1 + 4096 / format->size,
                     means,
                     km_allocate(context, clusters, sizeof(double))};
    km_parallel_for(context, km_divide_up(clusters, job.task_clusters),
                    (double)clusters * (100 + 2 * (double)format->size), means_task, &job);
    means->shift = 0;
    means->moved = 0;
    for (int64_t c = 0; !context->status && c < clusters; c++) {
        if (job.shifts[c] < 0) continue;
        means->shift += job.shifts[c];
        means->moved = 1;
    }
    km_free(job.shifts);
}
