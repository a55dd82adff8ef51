/* Two centers part the rows by a plane, so one product a row decides, and a row is read again only
 * when the plane may have reached it.
 *
 * Let a be the anchor, s the unit, u the plane's normal and t its height above a. A row x has the
 * height h = z . v, where z = (x - a, s) and v = (u, -t / s). By Cauchy and Schwarz, its clearance
 * |h| / |z| changes by no more than v moves. A key is a clearance plus the way that v had come when
 * it was measured, so the row keeps its side until that way has grown to the key. */
#include "kmeans/two_means.h"

#include <math.h>
#include <string.h>

#include "assign/strategy.h"

/* Float32 holds heights, and their products with 1 / unit, well within these. */
#define SMALLEST_FLOAT 1e-25
#define LARGEST_FLOAT 1e25

/* Few clearances exceed this, so after a longer move all keys start afresh, and stay precise. */
#define LONGEST_MOVE 1

/* So many tasks let threads share even a small cluster, of tasks no smaller than this. */
enum { FEWEST_TASKS = 8, FEWEST_TASK_ROWS = 64 };

typedef struct {
    const km_kernels *kernels;
    km_two_means *fork;
    km_plane plane;
    int32_t task_rows;
    int is_first, reads_all;
    float doubt;  /* a smaller measured clearance leaves the side to the reference formula */
    float credit; /* turns a measured clearance into a key */
    float limit;  /* a larger key still holds */
    int64_t (*looked)[8]; /* [threads], a cache line each */
} fork_job;

void km_two_means_free(km_two_means *fork) {
    km_points_free(&fork->points);
    km_free(fork->vectors);
    km_free(fork->floats);
    km_free(fork->keys);
    km_free(fork->records);
}

static double distance(const km_kernels *kernels, const double *a, const double *b, int64_t size) {
    return sqrt(km_point_sq_dist(kernels, a, b, size));
}

/* Products are taken from an origin that the rows' type holds: near the anchor, or zero if sparse.
 */
static void start(km_context *context, km_two_means *fork) {
    const km_rows *rows = fork->rows;
    const int64_t padded = km_round_up(rows->columns, KM_PANEL);
    const int64_t slots = km_round_up(fork->count, KM_PANEL);
    fork->unit = fmax(sqrt(fork->typical) / 2, 0x1p-490);
    if (!rows->starts && km_computes_as(rows->type) == KM_F32 && fork->unit > SMALLEST_FLOAT &&
        fork->unit < LARGEST_FLOAT)
        fork->floats = km_allocate_zeros(context, 2 * padded, sizeof(float));
    fork->vectors = km_allocate_zeros(context, 3 * padded, sizeof(double));
    fork->keys = km_allocate(context, 2 * slots, sizeof(float));
    fork->records =
        km_allocate_zeros(context, context->threads * fork->layout->size, sizeof(int64_t));
    if (context->status) return;
    fork->scales = fork->keys + slots;
    for (int64_t i = fork->count; i < slots; i++) fork->keys[i] = 0;
    for (int64_t j = 0; !rows->starts && j < rows->columns; j++) {
        fork->vectors[j] = fork->anchor[j];
        if (fork->floats) fork->vectors[j] = fork->floats[j] = (float)fork->anchor[j];
    }
    fork->offset =
        distance(context->kernels, fork->vectors, fork->anchor, rows->columns) / fork->unit;
}

/* Sets the plane between the centers, and the margins for rounding. */
static void aim(fork_job *job, const double *centers) {
    km_two_means *fork = job->fork;
    const km_kernels *kernels = job->kernels;
    const int64_t columns = fork->rows->columns, padded = km_round_up(columns, KM_PANEL);
    const double *first = centers, *second = centers + columns, *anchor = fork->anchor;
    const double unit = fork->unit, gap = distance(kernels, first, second, columns);
    const double inverse = gap > 0 ? 1 / gap : 0;
    double *origin = fork->vectors, *normal = origin + padded, *before = normal + padded;
    memcpy(before, normal, (size_t)columns * sizeof *before);
    double lift = 0, level = 0;
    for (int64_t j = 0; j < columns; j++) {
        normal[j] = (second[j] - first[j]) * inverse;
        lift += ((first[j] - anchor[j]) + (second[j] - anchor[j])) * normal[j];
        level += (anchor[j] - origin[j]) * normal[j];
    }
    lift /= 2;
    float *normal_float = fork->floats ? fork->floats + padded : NULL;
    for (int64_t j = 0; normal_float && j < columns; j++) normal_float[j] = (float)normal[j];
    job->plane = (km_plane){origin, normal, fork->floats, normal_float, level + lift, 1 / unit};

    const double move =
        hypot(distance(kernels, normal, before, columns), (lift - fork->lift) / unit);
    job->reads_all = job->is_first || !(move < LONGEST_MOVE) || !km_allows(fork->allowed, "bounds");
    fork->drift = job->reads_all ? 0 : fork->drift + move * (1 + 0x1p-20);
    fork->lift = lift;

    /* A measured clearance is off by at most `slack`: its terms add up to no more than the lengths
     * from the origin to the row and to the centers, and each is rounded at most so often. */
    const double rate = (double)(columns + 16) * 0x1p-52;
    const double float_rate = fork->floats ? (double)(columns / kernels->lanes + 8) * 0x1p-23 : 0;
    const double far =
        (distance(kernels, first, anchor, columns) + distance(kernels, second, anchor, columns)) /
        unit;
    const double slack = (0x1p-20 + 4 * rate + float_rate) * (1 + fork->offset + far);
    /* The two squares differ by 2 gap |h|. The reference formula errs by `rate` of each, which is
     * at most 2 |z|^2 + 2 (far s)^2; by underflow; and for sparse rows by (rate |center|)^2. So it
     * agrees with the plane at a true clearance above `blur`. */
    const double lengths =
        2 * sqrt(fork->most) + unit * (2 + 2 * far * far + 4 * rate * fork->offset * fork->offset);
    const double blur = (rate * lengths + 0x1p-1000 / unit) / gap;
    const int is_usable = fork->allowed.filter && slack + blur < LARGEST_FLOAT;
    job->doubt = is_usable ? (float)((slack + blur) * (1 + 0x1p-20)) : INFINITY;
    job->limit = is_usable ? (float)((fork->drift + slack + blur) * (1 + 0x1p-20)) : INFINITY;
    job->credit = is_usable ? (float)(fork->drift - slack) : 0;
}

static void sparse_heights(const km_rows *rows, const int32_t *list, int32_t count,
                           const km_plane *plane, float *out) {
    for (int32_t i = 0; i < count; i++) {
        double sum = 0;
        for (int64_t at = rows->starts[list[i]]; at < rows->starts[list[i] + 1]; at++) {
            sum += km_value(rows, rows->values, at) * plane->normal[rows->indices[at]];
        }
        out[i] = (float)((sum - plane->level) * plane->scale);
    }
}

/* Finds the keys and sides of the listed rows. The list is padded as kernels/filter/hyperplane.h
 * wants it. scales [count]; keys [count, in whole panels] and sides [count], out. */
static void judge(const fork_job *job, const int32_t *list, const float *restrict scales,
                  int32_t count, float *restrict keys, int32_t *restrict sides) {
    const km_two_means *fork = job->fork;
    const float doubt = job->doubt, credit = job->credit;
    float heights[KM_LIST];
    (fork->rows->starts ? sparse_heights : job->kernels->plane_distances)(fork->rows, list, count,
                                                                          &job->plane, heights);
    for (int32_t i = 0; i < count; i++) {
        const float height = fabsf(heights[i]), clearance = height * scales[i];
        const int is_sure = (clearance > doubt) & (height < (float)LARGEST_FLOAT);
        keys[i] = is_sure ? clearance + credit : -1;
        sides[i] = heights[i] > 0;
    }
    int32_t doubts[KM_LIST];
    const int32_t doubt_count = job->kernels->list_expired(keys, count, -1, doubts);
    for (int32_t at = 0; at < doubt_count; at++) {
        const int32_t i = doubts[at], twice[2] = {list[i], list[i]}, both[2] = {0, 1};
        double squares[2];
        km_distances(job->kernels, fork->rows, 0, twice, 2, &fork->points, both, 0, squares);
        sides[i] = squares[1] < squares[0];
    }
}

static void pad(int32_t *list, int32_t count) {
    const int32_t last = list[count - 1];
    for (int32_t i = 0; i < KM_PLANE_PADDING; i++) list[count + i] = last;
}

/* Updates a thread's totals with the listed rows whose side changes. */
static void move_rows(const fork_job *job, int thread, const int32_t *list, const int32_t *before,
                      const int32_t *now, int32_t count) {
    const km_two_means *fork = job->fork;
    int64_t *const records[2] = {NULL, fork->records + thread * fork->layout->size};
    km_move moves[KM_BLOCK];
    int32_t changed[KM_LIST], move_count = 0;
    const int32_t changes = job->kernels->differences(before, now, count, changed);
    for (int32_t c = 0; c < changes; c++) {
        const int32_t i = changed[c];
        moves[move_count] = (km_move){list[i], records[before[i]], records[now[i]]};
        move_count += !fork->weights || fork->weights[list[i]] > 0;
    }
    km_totals_move(job->kernels, fork->layout, fork->rows, fork->weights, moves, move_count);
    job->looked[thread][0] += count;
}

static void read_all_task(void *argument, int64_t task, int thread) {
    const fork_job *job = argument;
    const km_two_means *fork = job->fork;
    const int64_t first = task * job->task_rows;
    const int32_t count = (int32_t)KM_MIN(job->task_rows, fork->count - first);
    float *scales = fork->scales + first;
    if (job->is_first) {
        const double factor = job->plane.scale * job->plane.scale, *squares = fork->squares + first;
        for (int32_t i = 0; i < count; i++) scales[i] = 1 / sqrtf(1 + (float)(squares[i] * factor));
    }
    int32_t list[KM_BLOCK + KM_PLANE_PADDING], now[KM_BLOCK];
    memcpy(list, fork->members + first, (size_t)count * sizeof *list);
    pad(list, count);
    judge(job, list, scales, count, fork->keys + first, now);
    move_rows(job, thread, list, fork->sides + first, now, count);
    memcpy(fork->sides + first, now, (size_t)count * sizeof *now);
}

static void read_lapsed_task(void *argument, int64_t task, int thread) {
    const fork_job *job = argument;
    const km_two_means fork = *job->fork;
    const int64_t first = task * job->task_rows;
    const int32_t size = (int32_t)KM_MIN(job->task_rows, fork.count - first);
    int32_t places[KM_LIST], list[KM_BLOCK + KM_PLANE_PADDING], before[KM_BLOCK], now[KM_BLOCK];
    float scales[KM_BLOCK], keys[KM_LIST];
    const int32_t count = job->kernels->list_expired(fork.keys + first, size, job->limit, places);
    if (count == 0) return;
    for (int32_t i = 0; i < count; i++) {
        const int64_t at = first + places[i];
        list[i] = fork.members[at], before[i] = fork.sides[at], scales[i] = fork.scales[at];
    }
    /* The kernel asks for rows ahead of time, but a short list ends before that helps. */
    for (int32_t i = 0; !fork.rows->starts && i < KM_MIN(count, KM_PLANE_PADDING); i++) {
        const char *row = fork.rows->values + list[i] * fork.rows->stride;
        KM_PREFETCH(row);
        KM_PREFETCH(row + km_row_bytes(fork.rows) - 1);
    }
    pad(list, count);
    memset(keys + count, 0, KM_PANEL * sizeof *keys);
    judge(job, list, scales, count, keys, now);
    move_rows(job, thread, list, before, now, count);
    for (int32_t i = 0; i < count; i++) {
        const int64_t at = first + places[i];
        fork.keys[at] = keys[i], fork.sides[at] = now[i];
    }
}

void km_two_means_step(km_context *context, km_two_means *fork, const double *centers,
                       int64_t *record) {
    fork_job job = {.kernels = context->kernels, .fork = fork, .is_first = !fork->vectors};
    if (job.is_first) start(context, fork);
    km_points_set(context, &fork->points, fork->rows, centers, 2);
    job.looked = km_allocate_zeros(context, context->threads, sizeof *job.looked);
    if (context->status) {
        km_free(job.looked);
        return;
    }
    aim(&job, centers);
    /* A few lapsed rows stay in the cache however far apart they lie, and must be asked for early.
     */
    const int64_t most =
        job.reads_all || 2 * fork->looked > fork->count ? km_task_rows(fork->rows) : KM_BLOCK;
    const int64_t share = km_round_up(fork->count / FEWEST_TASKS, KM_PANEL);
    job.task_rows = (int32_t)KM_MIN(most, KM_MAX(share, FEWEST_TASK_ROWS));
    const double expected = (double)(job.reads_all ? fork->count : fork->looked);
    const double cycles = (double)fork->count / 2 +
                          expected * (20 + km_pass_cycles(fork->rows) / (double)fork->rows->count);
    fork->threads = KM_MAX(fork->threads, km_threads_for(context, cycles));
    km_parallel_for(context, km_divide_up(fork->count, job.task_rows), cycles,
                    job.reads_all ? read_all_task : read_lapsed_task, &job);

    const int64_t size = fork->layout->size;
    memset(record, 0, (size_t)size * sizeof *record);
    fork->looked = 0;
    for (int t = 0; t < fork->threads; t++) {
        for (int64_t i = 0; i < size; i++) record[i] += fork->records[t * size + i];
        fork->looked += job.looked[t][0];
    }
    km_free(job.looked);
}
