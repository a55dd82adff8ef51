#include "kmeans/large_k/codebook.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

/* Once the weight is this small a part of the turnover, rounding may be most of the sum. */
#define LEAST_REMAINDER 0x1p-16
/* A row's part in its own mean is discounted this many times. Rows then leave a little more readily
 * than Hartigan's rule allows, which gains more in the first few passes. */
#define OVERRELAXATION 2

/* Gives each cluster a position, which holds padding until its mean is packed. */
static void lay_out(km_codebook *book, const int32_t *group_of, int64_t groups) {
    KM_ASSERT(groups <= book->widths - book->starts);
    book->groups = groups;
    memset(book->widths, 0, (size_t)groups * sizeof *book->widths);
    for (int64_t c = 0; c < book->count; c++) {
        book->clusters[c].position = book->widths[group_of ? group_of[c] : 0]++;
        book->clusters[c].is_stale = book->clusters[c].size > 0;
    }
    book->panels.count = 0;
    for (int64_t group = 0; group < groups; group++) {
        book->starts[group] = (int32_t)book->panels.count;
        book->panels.count += km_round_up(book->widths[group], KM_PANEL);
    }
    for (int64_t at = 0; at < book->panels.count; at++) {
        book->order[at] = -1;
        book->panels.norms[at] = KM_PADDING_NORM;
        book->panels.steps[at] = 0;
        book->join[at] = book->leave[at] = 1;
    }
    for (int32_t c = 0; c < book->count; c++) {
        book->clusters[c].position += book->starts[group_of ? group_of[c] : 0];
        book->order[book->clusters[c].position] = c;
    }
}

km_codebook km_codebook_new(km_context *context, const km_quantized_rows *rows, int64_t count,
                            int64_t most_groups) {
    const int64_t positions = km_round_up(count + (most_groups - 1) * KM_PANEL, KM_PANEL);
    km_codebook book = {
        .rows = rows, .count = count, .stride = km_round_up(rows->columns, KM_PANEL)};
    book.clusters = km_allocate_zeros(context, count, sizeof *book.clusters);
    book.sums = km_allocate(context, count * book.stride, sizeof *book.sums);
    book.starts = km_allocate(context, 2 * most_groups + positions, sizeof(int32_t));
    book.panels = (km_panels){
        .columns = rows->columns,
        .quantized = km_allocate_zeros(context, positions, (size_t)rows->pack.stride),
        .biases = km_allocate_zeros(context, positions, sizeof(int32_t)),
        .norms = km_allocate(context, 4 * positions, sizeof(float)),
    };
    if (context->status) return book;
    book.widths = book.starts + most_groups;
    book.order = book.widths + most_groups;
    book.panels.steps = book.panels.norms + positions;
    book.join = book.panels.steps + positions;
    book.leave = book.join + positions;
    lay_out(&book, NULL, 1);
    return book;
}

void km_codebook_free(km_codebook *book) {
    km_free(book->clusters);
    km_free(book->sums);
    km_free(book->starts);
    km_free(book->panels.quantized);
    km_free(book->panels.biases);
    km_free(book->panels.norms);
    *book = (km_codebook){0};
}

static void add_row(const km_kernels *kernels, km_codebook *book, int64_t row, int32_t c,
                    int sign) {
    km_cluster *cluster = book->clusters + c;
    float *sum = book->sums + c * book->stride;
    if (cluster->size == 0) {
        memset(sum, 0, (size_t)book->stride * sizeof *sum);
        cluster->weight = cluster->turnover = 0;
    }
    const float weight = km_weight_of(book->rows, row) * (float)sign;
    kernels->add_decoded(book->rows->form, &book->rows->pack, row, weight, sum);
    cluster->weight += weight;
    cluster->turnover += KM_MAX(weight, 0);
    cluster->size += sign;
    cluster->is_stale = 1;
}

/* One vector in float32, and quantized. */
typedef struct {
    float *floats;
    km_pack quantized;
} scratch;

static scratch new_scratch(km_context *context, const km_codebook *book) {
    return (scratch){km_allocate_zeros(context, book->stride, sizeof(float)),
                     km_pack_new(context, book->rows->form, 1, book->rows->columns)};
}

static void free_scratch(scratch *own) {
    km_free(own->floats);
    km_pack_free(&own->quantized);
}

/* Puts in `out` the point of the rows' sphere that is nearest to the mean. Returns the mean's
 * distance from the sphere's center, over the radius. */
static float project(const km_kernels *kernels, const km_quantized_rows *rows, const float *sum,
                     float inverse_weight, float *out) {
    const double *center = (const double *)rows->sphere_center->values;
    for (int64_t j = 0; j < rows->columns; j++) out[j] = sum[j] * inverse_weight;
    const km_rows mean = km_dense_rows(KM_F32, out, 1, rows->columns, 0);
    double sq_length;
    kernels->distances(&mean, 0, NULL, 1, rows->sphere_center, NULL, &sq_length);
    const double length = fmax(sqrt(sq_length) / rows->radius, 0x1p-20), stretch = 1 / length - 1;
    for (int64_t j = 0; j < rows->columns; j++) out[j] += (float)((out[j] - center[j]) * stretch);
    return (float)length;
}

static void pack_mean(const km_kernels *kernels, km_codebook *book, int32_t c, const scratch *own) {
    const km_quantized_rows *rows = book->rows;
    km_cluster *cluster = book->clusters + c;
    cluster->is_stale = 0;
    const int32_t at = cluster->position;
    /* How strongly one row pulls its center. On a sphere that grows with the cluster's spread. */
    float pull = 1;
    if (cluster->size && cluster->weight > LEAST_REMAINDER * cluster->turnover) {
        const float *mean = book->sums + c * book->stride;
        float factor = (float)(1 / cluster->weight);
        if (rows->sphere_center) {
            pull = 0.5f + 0.5f / fmaxf(project(kernels, rows, mean, factor, own->floats), 0.125f);
            mean = own->floats, factor = 1;
        }
        kernels->encode(rows->form, mean, rows->columns, km_center_limit(rows->form, rows->columns),
                        factor, &own->quantized, 0);
        const int64_t depth = km_divide_up(rows->columns * km_entry_size(rows->form), 4);
        const uint8_t *bytes = (const uint8_t *)own->quantized.values;
        const uint32_t to_signed = rows->form == KM_INT8 ? 0x80808080 : 0;
        uint32_t *out =
            (uint32_t *)book->panels.quantized + (at & -KM_PANEL) * depth + at % KM_PANEL;
        for (int64_t j = 0; j < depth; j++) {
            uint32_t four;
            memcpy(&four, bytes + 4 * j, 4);
            out[j * KM_PANEL] = four ^ to_signed;
        }
        int32_t sum = 0;
        for (int64_t j = 0; j < 4 * depth; j++) sum += bytes[j] - 128;
        book->panels.biases[at] = -128 * sum;
        book->panels.steps[at] = -2 * own->quantized.steps[0];
        book->panels.norms[at] = own->quantized.norms[0];
    }
    const float size = (float)KM_MAX(cluster->size, 1);
    book->join[at] = size / (size + pull);
    book->leave[at] = size > 1 ? (size - 1 + OVERRELAXATION * pull) / (size - 1) : 0;
}

typedef struct {
    km_context *context;
    km_codebook *book;
    int64_t first, count, parts;
    const int32_t *from, *to;
} move_job;

/* Each task owns a range of the clusters. */
static void move_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const move_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    km_codebook *book = job->book;
    const int32_t low = (int32_t)(book->count * part / job->parts),
                  high = (int32_t)(book->count * (part + 1) / job->parts);
    scratch own = new_scratch(job->context, book);
    for (int64_t start = 0; start < job->count; start += KM_BLOCK) {
        /* Listing the rows first spares a branch for each, and lets them be prefetched. */
        struct {
            int32_t row, cluster, sign;
        } steps[2 * KM_BLOCK + 1];
        int32_t count = 0;
        for (int32_t i = (int32_t)start; i < KM_MIN(job->count, start + KM_BLOCK); i++) {
            const int32_t from = job->from ? job->from[i] : -1, to = job->to[i];
            steps[count].row = i, steps[count].cluster = from, steps[count].sign = -1;
            count += (from != to) & (low <= from) & (from < high);
            steps[count].row = i, steps[count].cluster = to, steps[count].sign = 1;
            count += (from != to) & (low <= to) & (to < high);
        }
        const km_pack *pack = &book->rows->pack;
        for (int32_t i = 0; i < count; i++) {
            const int32_t later = KM_MIN(i + 4, count - 1);
            const char *row = pack->values + (job->first + steps[later].row) * pack->stride;
            const float *sum = book->sums + steps[later].cluster * book->stride;
            for (int64_t at = 0; at < KM_MIN(pack->stride, 256); at += 64) KM_PREFETCH(row + at);
            for (int64_t at = 0; at < KM_MIN(book->stride, 128); at += 16) KM_PREFETCH(sum + at);
            add_row(kernels, book, job->first + steps[i].row, steps[i].cluster, steps[i].sign);
        }
    }
    for (int32_t c = low; c < high && !job->context->status; c++) {
        if (book->clusters[c].is_stale) pack_mean(kernels, book, c, &own);
    }
    free_scratch(&own);
}

void km_codebook_move(km_context *context, km_codebook *book, int64_t first, int64_t count,
                      const int32_t *from, const int32_t *to) {
    KM_ASSERT(first + count <= book->rows->count);
    const double cycles = (double)(count / 4 + book->count) * (20 + (double)book->stride / 2);
    move_job job = {context, book, first, count, km_threads_for(context, cycles), from, to};
    km_parallel_for(context, job.parts, cycles, move_task, &job);
}

void km_codebook_regroup(km_context *context, km_codebook *book, const int32_t *group_of,
                         int64_t groups) {
    if (context->status || (groups == 1 && book->groups == 1)) return;
    lay_out(book, group_of, groups);
    km_codebook_move(context, book, 0, 0, NULL, NULL);
}

void km_codebook_of_rows(km_context *context, km_codebook *book, const int32_t *list,
                         int32_t count) {
    scratch own = new_scratch(context, book);
    for (int32_t c = 0; c < count && !context->status; c++) {
        book->clusters[c].size = 0;
        add_row(context->kernels, book, list[c], c, 1);
        pack_mean(context->kernels, book, c, &own);
    }
    free_scratch(&own);
}

km_quantized_rows km_codebook_means(km_context *context, const km_codebook *book) {
    km_quantized_rows means = km_quantized_rows_new(context, book->rows, book->count, 0);
    means.sphere_center = NULL;
    const int limit = km_row_limit(means.form, means.columns);
    for (int64_t c = 0; c < book->count && !context->status; c++) {
        const km_cluster *cluster = book->clusters + c;
        float *sum = book->sums + c * book->stride;
        const int has_mean = cluster->size && cluster->weight > LEAST_REMAINDER * cluster->turnover;
        if (!cluster->size) memset(sum, 0, (size_t)book->stride * sizeof *sum);
        context->kernels->encode(means.form, sum, means.columns, limit,
                                 has_mean ? (float)(1 / cluster->weight) : 0, &means.pack, c);
    }
    return means;
}
