/* The passes of linkage.h: first the search that computes distances as it goes, then those over
 * a stored condensed matrix. */
#include "methods/hierarchy/linkage.h"

#include <math.h>

enum {
    TASK_POINTS = 8 * KM_TILE_POINTS, /* a block of rows is read from memory once for so many */
    FILTERED_ROWS = 32,               /* few enough that most such runs hold nothing nearer */
    MERGE_ROWS = 16,                  /* the rows of the matrix in one task */
    ENTRY_CYCLES = 6                  /* to fetch an entry of the matrix */
};

typedef struct {
    km_context *context;
    const km_space *space;
    const int64_t *groups;
    const double *scales;
    km_condensed matrix;
    km_nearest_queries queries;
    km_merges merges;
} linkage_job;

/* A short list is cut finely, to leave work for every thread. */
static int64_t task_points(km_nearest_queries queries) {
    return queries.count < 8 * TASK_POINTS ? KM_TILE_POINTS : TASK_POINTS;
}

static km_nearest_queries queries_of_task(km_nearest_queries queries, int64_t task) {
    const int64_t first = task * task_points(queries);
    const km_nearest_queries part = {queries.rows + first,
                                     KM_MIN(task_points(queries), queries.count - first),
                                     queries.nearest + first, queries.costs + first};
    for (int64_t q = 0; q < part.count; q++) {
        KM_ASSERT(q == 0 || part.rows[q - 1] < part.rows[q]);
        part.nearest[q] = 0, part.costs[q] = INFINITY;
    }
    return part;
}

/* Rows must come in ascending order. */
KM_INLINE void keep_if_nearer(km_nearest_queries queries, int64_t q, int64_t row, double cost) {
    if (cost <= queries.costs[q] && (cost < queries.costs[q] || row < queries.rows[q]))
        queries.nearest[q] = row, queries.costs[q] = cost;
}

/* Searches a strip of rows for the tile's points, which are those of `part` from `start` on. A
 * filter without branches or divisions first tells which points may find a nearer row. */
static void scan_strip(const linkage_job *job, const km_tile *tile, km_nearest_queries part,
                       int64_t start, const double *strip, int64_t first, int count) {
    const double *scales = job->scales + first;
    double own[KM_TILE_POINTS], best[KM_TILE_POINTS], least[KM_TILE_POINTS], widest = 0;
    for (int i = 0; i < count; i++) widest = KM_MAX(scales[i], widest);
    for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
        own[lane] = job->scales[tile->points[lane]];
        best[lane] = part.costs[start + KM_MIN(lane, tile->count - 1)];
        least[lane] = strip[lane];
    }
    for (int i = 1; i < count; i++) {
        for (int lane = 0; lane < KM_TILE_POINTS; lane++)
            least[lane] = KM_MIN(least[lane], strip[i * KM_TILE_POINTS + lane]);
    }
    for (int lane = 0; lane < tile->count; lane++) {
        const double limit = best[lane] * (own[lane] + widest);
        if (least[lane] > limit) continue;
        const int64_t group = job->groups[tile->points[lane]];
        for (int i = 0; i < count; i++) {
            const double distance = strip[i * KM_TILE_POINTS + lane];
            if (distance <= limit && job->groups[first + i] != group)
                keep_if_nearer(part, start + lane, first + i, distance / (own[lane] + scales[i]));
        }
    }
}

static void outside_task(void *argument, int64_t task, int thread) {
    const linkage_job *job = argument;
    const km_space *space = job->space;
    const km_nearest_queries part = queries_of_task(job->queries, task);
    km_tile tile;
    if (!km_tile_open(job->context, &tile, space, space)) return;
    for (int64_t first = 0; first < space->rows.count; first += space->block) {
        if (km_stopped(job->context, thread)) break;
        const int32_t count = (int32_t)KM_MIN(space->block, space->rows.count - first);
        for (int64_t q = 0; q < part.count; q += KM_TILE_POINTS) {
            km_tile_set_points(&tile, part.rows, q, (int)KM_MIN(KM_TILE_POINTS, part.count - q));
            const double *in = km_tile_fill(&tile, first, count);
            for (int32_t i = 0; i < count; i += FILTERED_ROWS) {
                scan_strip(job, &tile, part, q, in + i * KM_TILE_POINTS, first + i,
                           KM_MIN(FILTERED_ROWS, count - i));
            }
        }
    }
    km_tile_close(&tile);
}

void km_nearest_outside(km_context *context, const km_space *space, const int64_t *groups,
                        const double *scales, km_nearest_queries queries) {
    linkage_job job = {
        .context = context, .space = space, .groups = groups, .scales = scales, .queries = queries};
    const double tiles = (double)km_divide_up(queries.count, KM_TILE_POINTS);
    km_parallel_for(context, km_divide_up(queries.count, task_points(queries)),
                    tiles * space->cycles * (double)space->rows.count, outside_task, &job);
}

KM_INLINE double *row_of(double *values, int64_t slot) { return values + slot * (slot - 1) / 2; }

KM_INLINE double entry(double *values, int64_t one, int64_t other) {
    KM_ASSERT(one != other);
    return row_of(values, KM_MAX(one, other))[KM_MIN(one, other)];
}

static void fill_task(void *argument, int64_t task, int thread) {
    const linkage_job *job = argument;
    const km_space *space = job->space;
    const int64_t start = task * TASK_POINTS, end = KM_MIN(start + TASK_POINTS, space->rows.count);
    km_tile tile;
    if (!km_tile_open(job->context, &tile, space, space)) return;
    for (int64_t first = 0; first < end; first += space->block) {
        if (km_stopped(job->context, thread)) break;
        const int32_t count = (int32_t)KM_MIN(space->block, end - first);
        for (int64_t slot = start; slot < end; slot += KM_TILE_POINTS) {
            km_tile_set_points(&tile, NULL, slot, (int)KM_MIN(KM_TILE_POINTS, end - slot));
            const double *in = km_tile_fill(&tile, first, count);
            for (int lane = 0; lane < tile.count; lane++) {
                double *out = row_of(job->matrix.values, slot + lane) + first;
                const int64_t length = KM_MIN(count, slot + lane - first);
                for (int64_t i = 0; i < length; i++) out[i] = in[i * KM_TILE_POINTS + lane];
                for (int64_t i = 0; job->scales && i < length; i++)
                    out[i] *= out[i] / (job->scales[slot + lane] + job->scales[first + i]);
            }
        }
    }
    km_tile_close(&tile);
}

void km_condensed_fill(km_context *context, const km_space *space, const double *scales,
                       double *values) {
    linkage_job job = {
        .context = context, .space = space, .scales = scales, .matrix = {values, NULL, 0}};
    const double rows = (double)space->rows.count;
    km_parallel_for(context, km_divide_up(space->rows.count, TASK_POINTS),
                    space->cycles * rows * rows / (2 * KM_TILE_POINTS), fill_task, &job);
}

/* A slot's distances lie along its row and then down its column. The columns of a task are read
 * together, since they share cache lines and pages. */
static void condensed_nearest_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const linkage_job *job = argument;
    const km_condensed matrix = job->matrix;
    const km_nearest_queries part = queries_of_task(job->queries, task);
    for (int64_t q = 0; q < part.count; q++) {
        const int64_t slot = part.rows[q];
        const double *row = row_of(matrix.values, slot);
        double least = INFINITY;
        for (const int64_t *other = matrix.live; *other < slot; other++) {
            if (row[*other] <= least) part.costs[q] = least = row[*other], part.nearest[q] = *other;
        }
    }
    for (int64_t at = 0; at < matrix.count; at++) {
        const int64_t other = matrix.live[at];
        const double *row = row_of(matrix.values, other);
        for (int64_t q = 0; q < part.count && part.rows[q] < other; q++)
            keep_if_nearer(part, q, other, row[part.rows[q]]);
    }
}

void km_condensed_nearest(km_context *context, km_condensed matrix, km_nearest_queries queries) {
    linkage_job job = {.matrix = matrix, .queries = queries};
    km_parallel_for(context, km_divide_up(queries.count, task_points(queries)),
                    ENTRY_CYCLES * (double)queries.count * (double)matrix.count,
                    condensed_nearest_task, &job);
}

/* The Lance-Williams update: the distance from a third cluster to the union of a slot and its
 * partner, from those to the two. Equal distances stay as they are. */
KM_INLINE double lance_williams(km_merges merges, int64_t slot, double own, double partner,
                                double third_weight) {
    if (!merges.weights)
        return merges.shares ? own + (partner - own) * merges.shares[slot] : KM_MAX(own, partner);
    const double added = merges.weights[merges.partners[slot]];
    const double total = merges.weights[slot] + added + third_weight;
    const double cost = own + (partner - own) * (added / total) +
                        (partner - merges.costs[slot]) * (third_weight / total);
    return KM_MAX(cost, 0);
}

KM_INLINE double weight_of(km_merges merges, int64_t slot) {
    return merges.weights && slot >= 0 ? merges.weights[slot] : 0;
}

/* Writes one live row. What it reads elsewhere involves a slot that has left, and nobody writes
 * those entries. */
static void merge_row(km_condensed matrix, km_merges merges, int64_t slot) {
    double *row = row_of(matrix.values, slot);
    for (int64_t at = 0; at < merges.count && merges.slots[at] < slot; at++) {
        const int64_t other = merges.slots[at];
        row[other] = lance_williams(merges, other, row[other], row[merges.partners[other]],
                                    weight_of(merges, slot));
    }
    const int64_t partner = merges.partners[slot];
    KM_ASSERT(partner < slot);
    if (partner < 0) return;
    for (const int64_t *other = matrix.live; *other < slot; other++) {
        const int64_t absorbed = merges.partners[*other];
        double theirs = entry(matrix.values, partner, *other);
        if (absorbed >= 0) {
            theirs = lance_williams(merges, *other, theirs, entry(matrix.values, partner, absorbed),
                                    weight_of(merges, partner));
        }
        row[*other] = lance_williams(merges, slot, row[*other], theirs,
                                     weight_of(merges, *other) + weight_of(merges, absorbed));
    }
}

static void merge_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const linkage_job *job = argument;
    const int64_t end = KM_MIN((task + 1) * MERGE_ROWS, job->matrix.count);
    for (int64_t at = task * MERGE_ROWS; at < end; at++)
        merge_row(job->matrix, job->merges, job->matrix.live[at]);
}

void km_condensed_merge(km_context *context, km_condensed matrix, km_merges merges) {
    KM_ASSERT(!merges.weights == !merges.costs && !(merges.weights && merges.shares));
    linkage_job job = {.matrix = matrix, .merges = merges};
    km_parallel_for(context, km_divide_up(matrix.count, MERGE_ROWS),
                    2 * ENTRY_CYCLES * (double)merges.count * (double)matrix.count, merge_task,
                    &job);
}
