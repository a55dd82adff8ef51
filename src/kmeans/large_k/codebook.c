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

/* A row, as an offset from the first, joins this cluster, or leaves cluster -1 - `cluster`. */
typedef struct {
    int32_t row, cluster;
} step;

/* The rows and the clusters are each cut into `parts` ranges. The steps of a range of rows are
 * sorted by their range of clusters, so that no task must look at all rows. */
typedef struct {
    km_context *context;
    km_codebook *book;
    int64_t first, count, parts;
    uint32_t part_clusters;
    const int32_t *from, *to;
    step *steps;   /* [2 * count] */
    int64_t *ends; /* [parts][ends_stride]: where the steps for each range of clusters end */
    int64_t ends_stride;
} move_job;

KM_INLINE int64_t first_row(const move_job *job, int64_t part) {
    return job->count * part / job->parts;
}

/* A counting sort, which keeps each cluster's steps in the order of the rows. */
static void sort_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const move_job job = *(move_job *)argument;
    const int64_t start = first_row(&job, part), end = first_row(&job, part + 1);
    int64_t *ends = job.ends + part * job.ends_stride;
    memset(ends, 0, (size_t)job.parts * sizeof *ends);
    for (int is_placing = 0; is_placing < 2; is_placing++) {
        for (int64_t block = start; block < end; block += KM_BLOCK) {
            int32_t changed[KM_LIST], count = 0;
            for (int32_t i = (int32_t)block; i < KM_MIN(end, block + KM_BLOCK); i++)
                changed[count] = i, count += (job.from ? job.from[i] : -1) != job.to[i];
            for (int32_t at = 0; at < count; at++) {
                const int32_t i = changed[at], both[2] = {job.from ? job.from[i] : -1, job.to[i]};
                for (int joins = 0; joins < 2; joins++) {
                    const int32_t c = both[joins];
                    if (c < 0) continue;
                    const int64_t place = ends[(uint32_t)c / job.part_clusters]++;
                    if (is_placing) job.steps[place] = (step){i, joins ? c : -1 - c};
                }
            }
        }
        for (int64_t p = 0, place = 2 * start; !is_placing && p < job.parts; p++) {
            const int64_t size = ends[p];
            ends[p] = place, place += size;
        }
    }
}

KM_INLINE int32_t cluster_of(step own) { return own.cluster < 0 ? -1 - own.cluster : own.cluster; }

static void take_steps(const move_job *job, const step *steps, int64_t count) {
    km_codebook *book = job->book;
    const km_pack *pack = &book->rows->pack;
    for (int64_t i = 0; i < count; i++) {
        const step later = steps[KM_MIN(i + 4, count - 1)];
        const char *row = pack->values + (job->first + later.row) * pack->stride;
        const float *sum = book->sums + cluster_of(later) * book->stride;
        for (int64_t at = 0; at < KM_MIN(pack->stride, 256); at += 64) KM_PREFETCH(row + at);
        for (int64_t at = 0; at < KM_MIN(book->stride, 128); at += 16) KM_PREFETCH(sum + at);
        add_row(job->context->kernels, book, job->first + steps[i].row, cluster_of(steps[i]),
                steps[i].cluster < 0 ? -1 : 1);
    }
}

/* Each task owns a range of the clusters. */
static void move_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const move_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    km_codebook *book = job->book;
    const int32_t low = (int32_t)(part * job->part_clusters),
                  high = (int32_t)KM_MIN(book->count, (part + 1) * job->part_clusters);
    scratch own = new_scratch(job->context, book);
    for (int64_t source = 0; source < job->parts; source++) {
        const int64_t *ends = job->ends + source * job->ends_stride;
        const int64_t start = part ? ends[part - 1] : 2 * first_row(job, source);
        take_steps(job, job->steps + start, ends[part] - start);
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
    const int64_t part_clusters = km_divide_up(book->count, km_threads_for(context, cycles));
    const int64_t parts = km_divide_up(book->count, part_clusters), stride = km_round_up(parts, 16);
    move_job job = {context,
                    book,
                    first,
                    count,
                    parts,
                    (uint32_t)part_clusters,
                    from,
                    to,
                    km_allocate(context, 2 * count, sizeof(step)),
                    km_allocate(context, parts * stride, sizeof(int64_t)),
                    stride};
    km_parallel_for(context, parts, 10 * (double)count, sort_task, &job);
    km_parallel_for(context, parts, cycles, move_task, &job);
    km_free(job.steps);
    km_free(job.ends);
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
