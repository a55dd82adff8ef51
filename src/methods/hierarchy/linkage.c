/* The passes of linkage.h: first the search that computes distances as it goes, then those over
 * a stored condensed matrix. */
#include "methods/hierarchy/linkage.h"

#include <math.h>
#include <string.h>

enum {
    TASK_POINTS = 8 * KM_TILE_POINTS, /* a block of rows is read from memory once for so many */
    FILTERED_ROWS = 32,               /* few enough that most such runs hold nothing nearer */
    MERGE_ROWS = 16,                  /* the rows of the matrix in one task */
    ENTRIES_AHEAD = 32,               /* that a walk down columns prefetches */
    CACHED_ROWS = 1024,               /* up to so many rows, the matrix lies in the cache */
    ENTRY_CYCLES = 6                  /* to fetch an entry of the matrix */
};

typedef struct {
    km_context *context;
    const km_space *space;
    const double *scales;
    km_nearest_queries queries;
    double *matrix;
    km_linkage linkage;
    const km_rounds *rounds;
    int64_t *places; /* [rows] each live slot's place in `live` */
    int64_t *starts; /* [n_live] where the row of each starts in the matrix */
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
        for (int i = 0; i < count; i++) {
            const double distance = strip[i * KM_TILE_POINTS + lane];
            if (distance <= limit && first + i != tile->points[lane])
                keep_if_nearer(part, start + lane, first + i, distance / (own[lane] + scales[i]));
        }
    }
}

static void partners_task(void *argument, int64_t task, int thread) {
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

void km_cheapest_partners(km_context *context, const km_space *space, const double *scales,
                          km_nearest_queries queries) {
    linkage_job job = {context, space, scales, .queries = queries};
    const double tiles = (double)km_divide_up(queries.count, KM_TILE_POINTS);
    km_parallel_for(context, km_divide_up(queries.count, task_points(queries)),
                    tiles * space->cycles * (double)space->rows.count, partners_task, &job);
}

KM_INLINE double *row_of(double *values, int64_t slot) { return values + slot * (slot - 1) / 2; }

KM_INLINE double entry(double *values, int64_t one, int64_t other) {
    KM_ASSERT(one != other);
    return row_of(values, KM_MAX(one, other))[KM_MIN(one, other)];
}

/* With scales, the entries are Ward's costs: each squared distance over the sum of two scales. */
static void fill_task(void *argument, int64_t task, int thread) {
    const linkage_job *job = argument;
    const km_space *space = job->space;
    /* The longest rows come first, so that the threads finish together. */
    const int64_t start = (km_divide_up(space->rows.count, TASK_POINTS) - 1 - task) * TASK_POINTS;
    const int64_t end = KM_MIN(start + TASK_POINTS, space->rows.count);
    km_tile tile;
    if (!km_tile_open_wide(job->context, &tile, space, space)) return;
    for (int64_t slot = start; slot < end; slot += tile.width) {
        km_tile_set_points(&tile, NULL, slot, (int)KM_MIN(tile.width, end - slot));
        for (int64_t first = 0; first < slot + tile.count; first += space->block) {
            if (km_stopped(job->context, thread)) break;
            const int32_t count = (int32_t)KM_MIN(space->block, slot + tile.count - first);
            const double *in = km_tile_fill(&tile, first, count);
            for (int lane = 0, width = tile.width; lane < tile.count; lane++) {
                double *restrict out = row_of(job->matrix, slot + lane) + first;
                const int64_t length = KM_MIN(count, slot + lane - first);
                for (int64_t i = 0; i < length; i++) out[i] = in[i * width + lane];
                if (!job->scales) continue;
                const double own = job->scales[slot + lane], *scales = job->scales + first;
                for (int64_t i = 0; i < length; i++) out[i] *= out[i] / (own + scales[i]);
            }
        }
    }
    km_tile_close(&tile);
}

static void fill_matrix(linkage_job job) {
    const int64_t rows = job.rounds->rows;
    double *scales = job.linkage == KM_WARD ? km_allocate(job.context, rows, sizeof *scales) : NULL;
    for (int64_t i = 0; scales && i < rows; i++) scales[i] = 1 / job.rounds->weights[i];
    job.scales = scales;
    km_parallel_for(job.context, km_divide_up(rows, TASK_POINTS),
                    job.space->cycles * (double)rows * (double)rows / (2 * KM_TILE_POINTS),
                    fill_task, &job);
    km_free(scales);
}

KM_INLINE uint64_t magnitude_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits << 1;
}

/* Returns the place i of the least values[offsets[i]], the first or the last of equals. Costs are
 * not negative, so without their signs they order as their bits do, and integers select without a
 * branch. */
KM_INLINE int64_t least_entry(const double *values, const int64_t *offsets, int64_t count,
                              int takes_last) {
    KM_ASSERT(count > 0);
#define VALUE(i) values[offsets[i]]
    uint64_t least = UINT64_MAX;
    int64_t start = 0;
    for (int64_t next = 0; count > 8 && next < count; next += 8) {
        const int64_t at = KM_MIN(next, count - 8);
        double own[4];
        for (int i = 0; i < 4; i++) own[i] = KM_MIN(VALUE(at + i), VALUE(at + i + 4));
        const uint64_t bits =
            magnitude_bits(KM_MIN(KM_MIN(own[0], own[1]), KM_MIN(own[2], own[3])));
        start ^= (start ^ at) & -(int64_t)(takes_last ? bits <= least : bits < least);
        least = KM_MIN(least, bits);
    }
    int64_t place = 0;
    least = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        const int64_t at = KM_MIN(start + i, count - 1);
        const uint64_t bits = magnitude_bits(VALUE(at));
        place ^= (place ^ at) & -(int64_t)(takes_last ? bits <= least : bits < least);
        least = KM_MIN(least, bits);
    }
    return place;
#undef VALUE
}

/* A slot's distances lie along its row and then down its column. This answers query q from the
 * row alone. */
KM_INLINE void search_row(const linkage_job *job, km_nearest_queries queries, int64_t q) {
    const int64_t *live = job->rounds->live, place = job->places[queries.rows[q]];
    const double *row = row_of(job->matrix, queries.rows[q]);
    queries.nearest[q] = place ? live[least_entry(row, live, place, 1)] : 0;
    queries.costs[q] = place ? row[queries.nearest[q]] : INFINITY;
}

/* Improves that answer from the column. */
KM_INLINE void search_column(const linkage_job *job, km_nearest_queries queries, int64_t q) {
    const int64_t next = job->places[queries.rows[q]] + 1, count = job->rounds->n_live - next;
    if (count == 0) return;
    const double *column = job->matrix + queries.rows[q];
    const int64_t at = next + least_entry(column, job->starts + next, count, 0);
    const double cost = column[job->starts[at]];
    queries.nearest[q] ^=
        (queries.nearest[q] ^ job->rounds->live[at]) & -(int64_t)(cost < queries.costs[q]);
    queries.costs[q] = KM_MIN(cost, queries.costs[q]);
}

/* In a large matrix, the columns of a task are read together, since they share cache lines and
 * pages. */
static void condensed_nearest_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const linkage_job *job = argument;
    const int64_t *live = job->rounds->live, n_live = job->rounds->n_live;
    const km_nearest_queries part = queries_of_task(job->queries, task);
    for (int64_t q = 0; q < part.count; q++) search_row(job, part, q);
    const int64_t ahead = km_divide_up(ENTRIES_AHEAD, part.count);
    for (int64_t at = 0, earlier = 0; at < n_live; at++) {
        const double *row = row_of(job->matrix, live[at]);
        const double *later = row_of(job->matrix, live[KM_MIN(at + ahead, n_live - 1)]);
        while (earlier < part.count && part.rows[earlier] < live[at]) earlier++;
        for (int64_t q = 0; q < earlier; q++) {
            KM_PREFETCH((const char *)(later + part.rows[q]));
            if (row[part.rows[q]] < part.costs[q])
                part.costs[q] = row[part.rows[q]], part.nearest[q] = live[at];
        }
    }
}

/* The Lance-Williams update: the distance from a third cluster to the union of a slot and its
 * partner, from those to the two. Equal distances stay as they are. */
KM_INLINE double lance_williams(km_linkage linkage, const km_rounds *rounds, int64_t slot,
                                double own, double partner, double third_weight) {
    if (linkage == KM_COMPLETE) return KM_MAX(own, partner);
    if (linkage == KM_AVERAGE) return own + (partner - own) * rounds->merges.shares[slot];
    const double added = rounds->weights[rounds->merges.partners[slot]];
    const double total = rounds->weights[slot] + added + third_weight;
    const double cost = own + (partner - own) * (added / total) +
                        (partner - rounds->merges.costs[slot]) * (third_weight / total);
    return KM_MAX(cost, 0);
}

/* Writes one live row, and may prefetch the entries of a later one. What it reads elsewhere
 * involves a slot that has left, and nobody writes those entries. */
KM_INLINE void merge_row(km_linkage linkage, int prefetches, double *restrict matrix,
                         const km_rounds *rounds, int64_t slot, int64_t later_slot) {
    const km_merges merges = rounds->merges;
    const double *weights = rounds->weights;
    double *row = row_of(matrix, slot);
    const double *later = row_of(matrix, later_slot);
    for (int64_t at = 0; at < merges.count && merges.slots[at] < slot; at++) {
        const int64_t other = merges.slots[at];
        if (prefetches) {
            KM_PREFETCH((const char *)(later + other));
            KM_PREFETCH((const char *)(later + merges.partners[other]));
        }
        row[other] = lance_williams(linkage, rounds, other, row[other], row[merges.partners[other]],
                                    weights[slot]);
    }
    const int64_t partner = merges.partners[slot];
    KM_ASSERT(partner < slot);
    if (partner < 0) return;
    const int64_t *end = rounds->live + rounds->n_live;
    for (const int64_t *other = rounds->live; *other < slot; other++) {
        if (prefetches && end - other > ENTRIES_AHEAD && other[ENTRIES_AHEAD] > partner)
            KM_PREFETCH((const char *)(row_of(matrix, other[ENTRIES_AHEAD]) + partner));
        const int64_t absorbed = merges.partners[*other];
        double theirs = entry(matrix, partner, *other), weight = weights[*other];
        if (absorbed >= 0) {
            theirs = lance_williams(linkage, rounds, *other, theirs,
                                    entry(matrix, partner, absorbed), weights[partner]);
            weight += weights[absorbed];
        }
        row[*other] = lance_williams(linkage, rounds, slot, row[*other], theirs, weight);
    }
}

/* Writes the live rows from place `first` to `end`. */
KM_INLINE void merge_rows(const linkage_job *job, int prefetches, int64_t first, int64_t end) {
    const km_rounds rounds = *job->rounds;
    const int64_t ahead = 1 + ENTRIES_AHEAD / (1 + 2 * rounds.merges.count);
    for (int64_t at = first; at < end; at++) {
        const int64_t slot = rounds.live[at],
                      later = rounds.live[KM_MIN(at + ahead, rounds.n_live - 1)];
        switch (job->linkage) { /* Each call is compiled for its constant. */
        case KM_WARD: merge_row(KM_WARD, prefetches, job->matrix, &rounds, slot, later); break;
        case KM_AVERAGE:
            merge_row(KM_AVERAGE, prefetches, job->matrix, &rounds, slot, later);
            break;
        default: merge_row(KM_COMPLETE, prefetches, job->matrix, &rounds, slot, later);
        }
    }
}

static void merge_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const linkage_job *job = argument;
    merge_rows(job, 1, task * MERGE_ROWS, KM_MIN((task + 1) * MERGE_ROWS, job->rounds->n_live));
}

/* A round on a matrix in the cache. A second core would have to fetch all that it reads. */
static void run_cached_round(const linkage_job *job, km_rounds *rounds) {
    for (int64_t at = 0; at < rounds->n_live; at++)
        job->starts[at] = row_of(job->matrix, rounds->live[at]) - job->matrix;
    for (int64_t q = 0; q < job->queries.count; q++) search_row(job, job->queries, q);
    for (int64_t q = 0; q < job->queries.count; q++) search_column(job, job->queries, q);
    km_rounds_pair(rounds);
    merge_rows(job, 0, 0, rounds->n_live);
}

static void run_round(linkage_job *job, km_rounds *rounds) {
    km_parallel_for(job->context, km_divide_up(job->queries.count, task_points(job->queries)),
                    ENTRY_CYCLES * (double)job->queries.count * (double)rounds->n_live,
                    condensed_nearest_task, job);
    if (job->context->status != KM_OK) return;
    km_rounds_pair(rounds);
    km_parallel_for(job->context, km_divide_up(rounds->n_live, MERGE_ROWS),
                    2 * ENTRY_CYCLES * (double)rounds->merges.count * (double)rounds->n_live,
                    merge_task, job);
}

void km_matrix_linkage(km_context *context, const km_space *space, km_linkage linkage,
                       double *matrix, km_rounds *rounds) {
    KM_ASSERT(rounds->rows == space->rows.count);
    linkage_job job = {context, space, .matrix = matrix, .linkage = linkage, .rounds = rounds};
    job.places = km_allocate(context, 2 * rounds->rows, sizeof *job.places);
    if (!job.places) return;
    job.starts = job.places + rounds->rows;
    fill_matrix(job);
    while (!km_stopped(context, 0) && km_rounds_begin(rounds)) {
        job.queries = rounds->queries;
        for (int64_t at = 0; at < rounds->n_live; at++) job.places[rounds->live[at]] = at;
        if (rounds->rows <= CACHED_ROWS) run_cached_round(&job, rounds);
        else run_round(&job, rounds);
    }
    km_free(job.places);
}
