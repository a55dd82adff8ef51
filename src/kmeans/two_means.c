/* Two centers divide the rows by a hyperplane, so one dot product a row decides its side, and a row
 * is read again only when the plane may have reached it.
 *
 * Let a be the anchor, s the unit, u the plane's normal and t its height above a. A row x has the
 * height h = z . v, where z = (x - a, s) and v = (u, -t / s). By Cauchy and Schwarz, its margin
 * |h| / |z| changes by no more than v moves. The drift is the total distance that v has moved. A
 * row's bound is its margin plus the drift at the time that it was measured, so the row keeps its
 * side until the drift has grown to the bound. The bound has then expired. */
#include "kmeans/two_means.h"

#include <math.h>
#include <string.h>

#include "assign/strategy.h"
#include "matrix/copies.h"

/* Float32 holds heights, and their products with 1 / unit, well within these. */
#define SMALLEST_FLOAT 1e-25
#define LARGEST_FLOAT 1e25

/* Few margins exceed this, so after a longer move all bounds allocate afresh, and stay precise. */
#define LONGEST_MOVE 1

/* So many tasks let threads share even a small cluster, of tasks no smaller than this. */
enum { FEWEST_TASKS = 8, FEWEST_TASK_ROWS = 64 };
/* The integers of a record that one task merges. */
enum { MERGED_INTEGERS = 4096 };

typedef struct {
    const km_kernels *kernels;
    km_two_means *state;
    km_plane plane;
    km_task *read;
    int64_t tasks;
    int32_t task_rows;
    int is_first, reads_all;
    float sure_margin;  /* a smaller measured margin leaves the side to the reference formula */
    float bound_offset; /* turns a measured margin into a bound */
    float limit;        /* a larger bound has not expired */
    int64_t (*rows_read)[8]; /* [threads], a cache line each */
    const int64_t *whole;
    int64_t *records;
} step_job;

km_two_means km_two_means_new(const km_rows *rows, const km_accumulator_format *format,
                              const double *weights, const int32_t *members, int64_t count,
                              const double *anchor, const double *sq_dists, double mean_sq_dist,
                              double max_sq_dist, int32_t *sides, km_allowed allowed) {
    KM_ASSERT(count > 0 && format->columns == rows->columns);
    memset(sides, 0, (size_t)count * sizeof *sides);
    return (km_two_means){rows,        format, weights,           members,
                          count,       anchor, sq_dists,          mean_sq_dist,
                          max_sq_dist, sides,  .allowed = allowed};
}

void km_two_means_free(km_two_means *state) {
    km_points_free(&state->points);
    km_free(state->vectors);
    km_free(state->floats);
    km_free(state->bounds);
    km_free(state->records);
}

static double distance(const km_kernels *kernels, const double *a, const double *b, int64_t size) {
    return sqrt(km_point_sq_dist(kernels, a, b, size));
}

/* Products are taken from an origin that the rows' type holds: near the anchor, or zero if sparse.
 */
static void allocate(km_context *context, km_two_means *state) {
    const km_rows *rows = state->rows;
    const int64_t padded = km_round_up(rows->columns, KM_PANEL);
    const int64_t slots = km_round_up(state->count, KM_PANEL);
    state->unit = fmax(sqrt(state->mean_sq_dist) / 2, 0x1p-490);
    if (!rows->starts && km_computes_as(rows->type) == KM_F32 && state->unit > SMALLEST_FLOAT &&
        state->unit < LARGEST_FLOAT)
        state->floats = km_allocate_zeros(context, 2 * padded, sizeof(float));
    state->vectors = km_allocate_zeros(context, 3 * padded, sizeof(double));
    state->bounds = km_allocate(context, 2 * slots, sizeof(float));
    const double values = (double)state->count * km_row_length(rows);
    state->parts = (int)fmin(context->threads, 2 + values / (double)state->format->size);
    state->records =
        km_allocate_many_zeros(context, state->parts * state->format->size, sizeof(int64_t));
    if (context->status) return;
    state->scales = state->bounds + slots;
    for (int64_t i = state->count; i < slots; i++) state->bounds[i] = 0;
    for (int64_t j = 0; !rows->starts && j < rows->columns; j++) {
        state->vectors[j] = state->anchor[j];
        if (state->floats) state->vectors[j] = state->floats[j] = (float)state->anchor[j];
    }
    state->offset =
        distance(context->kernels, state->vectors, state->anchor, rows->columns) / state->unit;
}

/* Sets the plane between the centers, and the allowances for rounding. */
static void set_plane(step_job *job, const double *centers) {
    km_two_means *state = job->state;
    const km_kernels *kernels = job->kernels;
    const int64_t columns = state->rows->columns, padded = km_round_up(columns, KM_PANEL);
    const double *first = centers, *second = centers + columns, *anchor = state->anchor;
    const double unit = state->unit, gap = distance(kernels, first, second, columns);
    const double inverse = gap > 0 ? 1 / gap : 0;
    const int turn = state->turn ^= 1;
    double *origin = state->vectors, *normal = origin + (1 + turn) * padded;
    const double *before = origin + (2 - turn) * padded;
    for (int64_t j = 0; j < columns; j++) normal[j] = (second[j] - first[j]) * inverse;
    double heights[KM_EXACT_LANES] = {0}, levels[KM_EXACT_LANES] = {0};
#define ADD_TERMS(lane, j)                                                            \
    (heights[lane] += ((first[j] - anchor[j]) + (second[j] - anchor[j])) * normal[j], \
     levels[lane] += (anchor[j] - origin[j]) * normal[j])
    const int64_t whole = columns / KM_EXACT_LANES * KM_EXACT_LANES;
    for (int64_t j = 0; j < whole; j += KM_EXACT_LANES) {
        for (int lane = 0; lane < KM_EXACT_LANES; lane++) ADD_TERMS(lane, j + lane);
    }
    for (int64_t j = whole; j < columns; j++) ADD_TERMS(0, j);
#undef ADD_TERMS
    const double plane_height = km_add_lanes(heights) / 2, level = km_add_lanes(levels);
    float *normal_float = state->floats ? state->floats + padded : NULL;
    for (int64_t j = 0; normal_float && j < columns; j++) normal_float[j] = (float)normal[j];
    job->plane =
        (km_plane){origin, normal, state->floats, normal_float, level + plane_height, 1 / unit};

    const double move = hypot(distance(kernels, normal, before, columns),
                              (plane_height - state->plane_height) / unit);
    job->reads_all =
        job->is_first || !(move < LONGEST_MOVE) || !km_allows(state->allowed, "bounds");
    state->drift = job->reads_all ? 0 : state->drift + move * (1 + 0x1p-20);
    state->plane_height = plane_height;

    /* A measured margin is off by at most `filter_error`: its terms add up to no more than the
     * lengths from the origin to the row and to the centers, and each is rounded at most so often.
     */
    const double rate = (double)(columns + 16) * 0x1p-52;
    const double float_rate = state->floats ? (double)(columns / kernels->lanes + 8) * 0x1p-23 : 0;
    const double far =
        (distance(kernels, first, anchor, columns) + distance(kernels, second, anchor, columns)) /
        unit;
    const double filter_error = (0x1p-20 + 4 * rate + float_rate) * (1 + state->offset + far);
    /* The two squared distances differ by 2 gap |h|. The reference formula errs by `rate` of each,
     * which is at most 2 |z|^2 + 2 (far s)^2; by underflow; and for sparse rows by (rate
     * |center|)^2. So it agrees with the plane at a true margin above `reference_error`. */
    const double lengths = 2 * sqrt(state->max_sq_dist) +
                           unit * (2 + 2 * far * far + 4 * rate * state->offset * state->offset);
    const double reference_error = (rate * lengths + 0x1p-1000 / unit) / gap;
    const int is_usable = state->allowed.filter && filter_error + reference_error < LARGEST_FLOAT;
    job->sure_margin =
        is_usable ? (float)((filter_error + reference_error) * (1 + 0x1p-20)) : INFINITY;
    job->limit = is_usable
                     ? (float)((state->drift + filter_error + reference_error) * (1 + 0x1p-20))
                     : INFINITY;
    job->bound_offset = is_usable ? (float)(state->drift - filter_error) : 0;
}

/* Four sums hide the latency of the additions. */
KM_INLINE double sparse_product(km_element type, const km_rows *rows, int64_t row,
                                const double *vector) {
    const int64_t end = rows->starts[row + 1];
    int64_t at = rows->starts[row];
    double sums[4] = {0};
    for (; at + 4 <= end; at += 4) {
        for (int i = 0; i < 4; i++)
            sums[i] += km_load(type, rows->values, at + i) * vector[rows->indices[at + i]];
    }
    for (; at < end; at++) sums[0] += km_load(type, rows->values, at) * vector[rows->indices[at]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void sparse_heights(const km_rows *rows, const int32_t *list, int32_t count,
                           const km_plane *plane, float *out) {
    enum { AHEAD = 4, LINE_VALUES = 8 };
    const int64_t size = km_elements[rows->type].size;
    for (int32_t i = 0; i < count; i++) {
        const int32_t later = list[KM_MIN(i + AHEAD, count - 1)];
        for (int64_t at = rows->starts[later]; at < rows->starts[later + 1]; at += LINE_VALUES) {
            KM_PREFETCH(rows->values + at * size);
            KM_PREFETCH(rows->indices + at);
        }
        const double sum = rows->type == KM_F64
                               ? sparse_product(KM_F64, rows, list[i], plane->normal)
                               : sparse_product(KM_F32, rows, list[i], plane->normal);
        out[i] = (float)((sum - plane->level) * plane->scale);
    }
}

/* Finds the bounds and sides of the listed rows. The list is padded as kernels/filter/hyperplane.h
 * wants it. scales [count]; bounds [count, in whole panels] and sides [count], out. */
static void filter_and_verify(const step_job *job, const int32_t *list,
                              const float *restrict scales, int32_t count, float *restrict bounds,
                              int32_t *restrict sides) {
    const km_two_means *state = job->state;
    const float sure_margin = job->sure_margin, bound_offset = job->bound_offset;
    float heights[KM_LIST];
    (state->rows->starts ? sparse_heights : job->kernels->plane_distances)(state->rows, list, count,
                                                                           &job->plane, heights);
    for (int32_t i = 0; i < count; i++) {
        const float height = fabsf(heights[i]), margin = height * scales[i];
        const int is_sure = (margin > sure_margin) & (height < (float)LARGEST_FLOAT);
        bounds[i] = is_sure ? margin + bound_offset : -1;
        sides[i] = heights[i] > 0;
    }
    int32_t candidates[KM_LIST];
    const int32_t candidate_count = job->kernels->list_expired(bounds, count, -1, candidates);
    for (int32_t at = 0; at < candidate_count; at++) {
        const int32_t i = candidates[at], twice[2] = {list[i], list[i]}, both[2] = {0, 1};
        double sq_dists[2];
        km_distances(job->kernels, state->rows, 0, twice, 2, &state->points, both, 0, sq_dists);
        sides[i] = sq_dists[1] < sq_dists[0];
    }
}

static void pad(int32_t *list, int32_t count) {
    KM_ASSERT(0 < count && count <= KM_BLOCK);
    const int32_t last = list[count - 1];
    for (int32_t i = 0; i < KM_PLANE_PADDING; i++) list[count + i] = last;
}

/* Updates a thread's totals with the listed rows whose side changes. */
static void move_rows(const step_job *job, int thread, const int32_t *list, const int32_t *before,
                      const int32_t *now, int32_t count) {
    const km_two_means *state = job->state;
    int64_t *const records[2] = {NULL, state->records + thread * state->format->size};
    km_move moves[KM_BLOCK];
    int32_t changed[KM_LIST], move_count = 0;
    const int32_t changes = job->kernels->differences(before, now, count, changed);
    for (int32_t c = 0; c < changes; c++) {
        const int32_t i = changed[c];
        moves[move_count] = (km_move){list[i], records[before[i]], records[now[i]]};
        move_count += !state->weights || state->weights[list[i]] > 0;
    }
    km_totals_move(job->kernels, state->format, state->rows, state->weights, moves, move_count);
    job->rows_read[thread][0] += count;
}

static void read_all_task(void *argument, int64_t task, int thread) {
    const step_job *job = argument;
    const km_two_means *state = job->state;
    const int64_t first = task * job->task_rows;
    const int32_t count = (int32_t)KM_MIN(job->task_rows, state->count - first);
    float *scales = state->scales + first;
    if (job->is_first) {
        const double factor = job->plane.scale * job->plane.scale,
                     *sq_dists = state->sq_dists + first;
        for (int32_t i = 0; i < count; i++)
            scales[i] = 1 / sqrtf(1 + (float)(sq_dists[i] * factor));
    }
    int32_t list[KM_BLOCK + KM_PLANE_PADDING], now[KM_BLOCK];
    memcpy(list, state->members + first, (size_t)count * sizeof *list);
    pad(list, count);
    filter_and_verify(job, list, scales, count, state->bounds + first, now);
    move_rows(job, thread, list, state->sides + first, now, count);
    memcpy(state->sides + first, now, (size_t)count * sizeof *now);
}

static void read_expired_task(void *argument, int64_t task, int thread) {
    const step_job *job = argument;
    const km_two_means state = *job->state;
    const int64_t first = task * job->task_rows;
    const int32_t size = (int32_t)KM_MIN(job->task_rows, state.count - first);
    int32_t places[KM_LIST], list[KM_BLOCK + KM_PLANE_PADDING], before[KM_BLOCK], now[KM_BLOCK];
    float scales[KM_BLOCK], bounds[KM_LIST];
    const int32_t count =
        job->kernels->list_expired(state.bounds + first, size, job->limit, places);
    if (count == 0) return;
    for (int32_t i = 0; i < count; i++) {
        const int64_t at = first + places[i];
        list[i] = state.members[at], before[i] = state.sides[at], scales[i] = state.scales[at];
    }
    /* The kernel prefetches rows, but a short list ends before that helps. */
    for (int32_t i = 0; !state.rows->starts && i < KM_MIN(count, KM_PLANE_PADDING); i++) {
        const char *row = state.rows->values + list[i] * state.rows->stride;
        KM_PREFETCH(row);
        KM_PREFETCH(row + km_row_bytes(state.rows) - 1);
    }
    pad(list, count);
    memset(bounds + count, 0, KM_PANEL * sizeof *bounds);
    filter_and_verify(job, list, scales, count, bounds, now);
    move_rows(job, thread, list, before, now, count);
    for (int32_t i = 0; i < count; i++) {
        const int64_t at = first + places[i];
        state.bounds[at] = bounds[i], state.sides[at] = now[i];
    }
}

/* With fewer records than threads, each record has its own share of the tasks. */
static void part_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const step_job *job = argument;
    for (int64_t task = part; task < job->tasks; task += job->state->parts)
        job->read(argument, task, (int)part);
}

static void merge_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const step_job *job = argument;
    const int64_t size = job->state->format->size, first = task * MERGED_INTEGERS;
    const int64_t count = KM_MIN(MERGED_INTEGERS, size - first), *whole = job->whole + first;
    int64_t *side_0 = job->records + first, *side_1 = side_0 + size;
    memcpy(side_1, job->state->records + first, (size_t)count * sizeof *side_1);
    for (int t = 1; t < job->state->used_parts; t++) {
        const int64_t *own = job->state->records + t * size + first;
        for (int64_t i = 0; i < count; i++) side_1[i] += own[i];
    }
    for (int64_t i = 0; i < count; i++) side_0[i] = whole[i] - side_1[i];
}

void km_two_means_step(km_context *context, km_two_means *state, const double *centers,
                       const int64_t *whole, int64_t *records) {
    step_job job = {.kernels = context->kernels,
                    .state = state,
                    .is_first = !state->vectors,
                    .whole = whole,
                    .records = records};
    if (job.is_first) allocate(context, state);
    km_points_set(context, &state->points, state->rows, centers, 2);
    job.rows_read = km_allocate_zeros(context, context->threads, sizeof *job.rows_read);
    if (context->status) {
        km_free(job.rows_read);
        return;
    }
    set_plane(&job, centers);
    /* Few expired rows fit the cache however far apart they lie, so tasks can be long.
     */
    const int64_t most =
        job.reads_all || 2 * state->rows_read > state->count ? km_task_rows(state->rows) : KM_BLOCK;
    const int64_t share =
        km_round_up(state->count / KM_MAX(FEWEST_TASKS, 2 * state->parts), KM_PANEL);
    job.task_rows = (int32_t)KM_MIN(most, KM_MAX(share, FEWEST_TASK_ROWS));
    const double expected = (double)(job.reads_all ? state->count : state->rows_read);
    const double cycles =
        (double)state->count / 2 +
        expected * (20 + km_pass_cycles(state->rows) / (double)state->rows->count);
    job.tasks = km_divide_up(state->count, job.task_rows);
    job.read = job.reads_all ? read_all_task : read_expired_task;
    const int threads = km_threads_for(context, cycles);
    state->used_parts = KM_MAX(state->used_parts, KM_MIN(threads, state->parts));
    if (threads > state->parts) {
        km_parallel_for(context, state->parts, cycles, part_task, &job);
    } else {
        km_parallel_for(context, job.tasks, cycles, job.read, &job);
    }

    const int64_t size = state->format->size;
    km_parallel_for(context, km_divide_up(size, MERGED_INTEGERS),
                    (double)(size * (1 + state->used_parts)), merge_task, &job);
    state->rows_read = 0;
    for (int t = 0; t < state->used_parts; t++) state->rows_read += job.rows_read[t][0];
    km_free(job.rows_read);
}
