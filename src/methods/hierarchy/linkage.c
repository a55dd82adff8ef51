#include "methods/hierarchy/linkage.h"

#include <math.h>

enum {
    TASK_POINTS = 8 * KM_TILE_POINTS, /* a block of rows is read from memory once for so many */
    FILTERED_ROWS = 32,               /* few enough that most such runs hold nothing nearer */
    MERGE_ROWS = 16,                  /* the rows of the triangle in one task */
    ENTRY_CYCLES = 6                  /* to fetch an entry of the triangle */
};

typedef struct {
    km_context *context;
    const km_space *space;
    const int64_t *groups;
    const double *scales;
    km_triangle triangle;
    km_tree_search search;
    km_merges merges;
} linkage_job;

/* A short list is cut finely, to leave work for every thread. */
static int64_t task_points(km_tree_search search) {
    return search.count < 8 * TASK_POINTS ? KM_TILE_POINTS : TASK_POINTS;
}

static km_tree_search start_part(km_tree_search search, int64_t task) {
    const int64_t first = task * task_points(search);
    const km_tree_search part = {search.rows + first,
                                 KM_MIN(task_points(search), search.count - first),
                                 search.nearest + first, search.costs + first};
    for (int64_t q = 0; q < part.count; q++) part.nearest[q] = 0, part.costs[q] = INFINITY;
    return part;
}

/* Rows must be offered in ascending order. */
KM_INLINE void offer(km_tree_search search, int64_t q, int64_t row, double cost) {
    if (cost <= search.costs[q] && (cost < search.costs[q] || row < search.rows[q]))
        search.nearest[q] = row, search.costs[q] = cost;
}

/* Offers rows to the tile's points, which are those of `part` from `start` on. A first look, free
 * of branches and divisions, tells which points can gain. */
static void offer_strip(const linkage_job *job, const km_tile *tile, km_tree_search part,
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
        const double reach = best[lane] * (own[lane] + widest);
        if (least[lane] > reach) continue;
        const int64_t group = job->groups[tile->points[lane]];
        for (int i = 0; i < count; i++) {
            const double distance = strip[i * KM_TILE_POINTS + lane];
            if (distance <= reach && job->groups[first + i] != group)
                offer(part, start + lane, first + i, distance / (own[lane] + scales[i]));
        }
    }
}

static void outside_task(void *argument, int64_t task, int thread) {
    const linkage_job *job = argument;
    const km_space *space = job->space;
    const km_tree_search part = start_part(job->search, task);
    km_tile tile;
    if (!km_tile_open(job->context, &tile, space, space)) return;
    for (int64_t first = 0; first < space->rows.count; first += space->block) {
        if (km_stopped(job->context, thread)) break;
        const int32_t count = (int32_t)KM_MIN(space->block, space->rows.count - first);
        for (int64_t q = 0; q < part.count; q += KM_TILE_POINTS) {
            km_tile_set_points(&tile, part.rows, q, (int)KM_MIN(KM_TILE_POINTS, part.count - q));
            const double *in = km_tile_fill(&tile, first, count);
            for (int32_t i = 0; i < count; i += FILTERED_ROWS) {
                offer_strip(job, &tile, part, q, in + i * KM_TILE_POINTS, first + i,
                            KM_MIN(FILTERED_ROWS, count - i));
            }
        }
    }
    km_tile_close(&tile);
}

void km_nearest_outside(km_context *context, const km_space *space, const int64_t *groups,
                        const double *scales, km_tree_search search) {
    linkage_job job = {
        .context = context, .space = space, .groups = groups, .scales = scales, .search = search};
    const double tiles = (double)km_divide_up(search.count, KM_TILE_POINTS);
    km_parallel_for(context, km_divide_up(search.count, task_points(search)),
                    tiles * space->cycles * (double)space->rows.count, outside_task, &job);
}

KM_INLINE double *row_of(double *values, int64_t slot) { return values + slot * (slot - 1) / 2; }

KM_INLINE double entry(double *values, int64_t one, int64_t other) {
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
                double *out = row_of(job->triangle.values, slot + lane) + first;
                const int64_t length = KM_MIN(count, slot + lane - first);
                for (int64_t i = 0; i < length; i++) out[i] = in[i * KM_TILE_POINTS + lane];
                for (int64_t i = 0; job->scales && i < length; i++)
                    out[i] *= out[i] / (job->scales[slot + lane] + job->scales[first + i]);
            }
        }
    }
    km_tile_close(&tile);
}

void km_triangle_fill(km_context *context, const km_space *space, const double *scales,
                      double *values) {
    linkage_job job = {
        .context = context, .space = space, .scales = scales, .triangle = {values, NULL, 0}};
    const double rows = (double)space->rows.count;
    km_parallel_for(context, km_divide_up(space->rows.count, TASK_POINTS),
                    space->cycles * rows * rows / (2 * KM_TILE_POINTS), fill_task, &job);
}

/* A slot's distances lie along its row and then down its column. The columns of a task are read
 * together, since they share cache lines and pages. */
static void triangle_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const linkage_job *job = argument;
    const km_triangle triangle = job->triangle;
    const km_tree_search part = start_part(job->search, task);
    for (int64_t q = 0; q < part.count; q++) {
        const int64_t slot = part.rows[q];
        const double *row = row_of(triangle.values, slot);
        double least = INFINITY;
        for (const int64_t *other = triangle.live; *other < slot; other++) {
            if (row[*other] <= least) part.costs[q] = least = row[*other], part.nearest[q] = *other;
        }
    }
    for (int64_t at = 0; at < triangle.count; at++) {
        const int64_t other = triangle.live[at];
        const double *row = row_of(triangle.values, other);
        for (int64_t q = 0; q < part.count && part.rows[q] < other; q++)
            offer(part, q, other, row[part.rows[q]]);
    }
}

void km_triangle_nearest(km_context *context, km_triangle triangle, km_tree_search search) {
    linkage_job job = {.triangle = triangle, .search = search};
    km_parallel_for(context, km_divide_up(search.count, task_points(search)),
                    ENTRY_CYCLES * (double)search.count * (double)triangle.count, triangle_task,
                    &job);
}

/* The Lance-Williams update: the distance from a third cluster to the union of a slot and its
 * partner, from those to the two. Equal distances stay as they are. */
KM_INLINE double blend(km_merges merges, int64_t slot, double own, double partner,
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
static void merge_row(km_triangle triangle, km_merges merges, int64_t slot) {
    double *row = row_of(triangle.values, slot);
    for (int64_t at = 0; at < merges.count && merges.slots[at] < slot; at++) {
        const int64_t other = merges.slots[at];
        row[other] =
            blend(merges, other, row[other], row[merges.partners[other]], weight_of(merges, slot));
    }
    const int64_t partner = merges.partners[slot];
    if (partner < 0) return;
    for (const int64_t *other = triangle.live; *other < slot; other++) {
        const int64_t absorbed = merges.partners[*other];
        double theirs = entry(triangle.values, partner, *other);
        if (absorbed >= 0) {
            theirs = blend(merges, *other, theirs, entry(triangle.values, partner, absorbed),
                           weight_of(merges, partner));
        }
        row[*other] = blend(merges, slot, row[*other], theirs,
                            weight_of(merges, *other) + weight_of(merges, absorbed));
    }
}

static void merge_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const linkage_job *job = argument;
    const int64_t end = KM_MIN((task + 1) * MERGE_ROWS, job->triangle.count);
    for (int64_t at = task * MERGE_ROWS; at < end; at++)
        merge_row(job->triangle, job->merges, job->triangle.live[at]);
}

void km_triangle_merge(km_context *context, km_triangle triangle, km_merges merges) {
    linkage_job job = {.triangle = triangle, .merges = merges};
    km_parallel_for(context, km_divide_up(triangle.count, MERGE_ROWS),
                    2 * ENTRY_CYCLES * (double)merges.count * (double)triangle.count, merge_task,
                    &job);
}
