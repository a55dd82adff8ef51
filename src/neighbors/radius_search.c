#include "neighbors/radius_search.h"

#include <math.h>

enum {
    TASK_ROWS = 8 * KM_TILE_POINTS, /* repays opening a tile */
    POLL_LEAVES = 32                /* reading the clock costs about as much as a small leaf */
};

double km_reach_of(const km_index *index, double radius) {
    if (index->space.metric != KM_SQUARED) return radius;
    double square = radius * radius;
    while (sqrt(square) > radius) square = nextafter(square, 0);
    while (square < INFINITY && sqrt(nextafter(square, INFINITY)) <= radius)
        square = nextafter(square, INFINITY);
    return square;
}

double km_distance_of(const km_index *index, double measure) {
    return index->space.metric == KM_SQUARED ? sqrt(measure) : measure;
}

typedef struct {
    km_context *context;
    const km_index *index;
    const int32_t *list;
    int32_t count;
    double reach;
    km_visitor visitor;
    void *job;
} search_job;

typedef struct {
    search_job search;
    km_party party;
    km_tile tile;
    unsigned leaves_seen;
    int stopped;
} walk;

KM_INLINE void add_gaps(int squares, const double *box, int64_t columns, const double *panel,
                        double sums[KM_TILE_POINTS]) {
    for (int64_t j = 0; j < columns; j++, panel += KM_TILE_POINTS) {
        const double low = box[j], high = box[columns + j];
        for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
            const double raised = KM_MAX(panel[lane], low);
            const double gap = KM_MIN(raised, high) - panel[lane];
            sums[lane] += squares ? gap * gap : fabs(gap);
        }
    }
}

/* The lanes that may have a row of this node within reach.
 *
 * Rounding is monotone, so no term of the gap to a box exceeds that term for a row inside. The two
 * sums differ in order, and each is within columns * 2^-53 of exact, relatively; `shrink` takes off
 * twice what both need. Under the cosine a row of zeros is at 1, which is above its bound. */
static unsigned lanes_in_reach(const walk *at, int32_t node) {
    const km_index *index = at->search.index;
    const km_metric metric = index->space.metric;
    const int64_t columns = index->space.rows.columns;
    const double shrink = (metric == KM_COSINE ? 0.5 : 1) * (1 - 0x1p-51 * (double)(columns + 1));
    double sums[KM_TILE_POINTS] = {0};
    if (index->boxes) {
        const double *box = index->boxes + 2 * columns * node;
        if (metric == KM_MANHATTAN) {
            add_gaps(0, box, columns, at->tile.panel, sums);
        } else {
            add_gaps(1, box, columns, at->tile.panel, sums);
        }
    }
    unsigned lanes = 0;
    for (int lane = 0; lane < KM_TILE_POINTS; lane++)
        lanes |= (unsigned)(sums[lane] * shrink <= at->party.reach[lane]) << lane;
    /* Rows of zeros are at 1 from each other too, though they share a box. */
    for (int lane = 0; index->space.is_zero && lane < KM_TILE_POINTS; lane++) {
        if (index->space.is_zero[at->party.places[lane]] && at->party.reach[lane] < 1)
            lanes &= ~(1u << lane);
    }
    return lanes;
}

static void scan_leaf(walk *at, km_span span, unsigned lanes) {
    km_party *party = &at->party;
    const double *measures = km_tile_fill(&at->tile, span.first, span.end - span.first);
    for (int lane = 0; lane < party->count; lane++) {
        if (!(lanes >> lane & 1)) continue;
        const double *measure = measures + lane;
        for (int32_t place = span.first; place < span.end; place++, measure += KM_TILE_POINTS) {
            if (*measure <= party->reach[lane] && place != party->places[lane])
                at->search.visitor.meet(party, lane, place, *measure);
        }
    }
    if (++at->leaves_seen % POLL_LEAVES == 0)
        at->stopped = km_stopped(at->search.context, party->thread);
}

static void descend(walk *at, int32_t node, unsigned lanes) {
    const km_index *index = at->search.index;
    const km_visitor *visitor = &at->search.visitor;
    lanes &= lanes_in_reach(at, node);
    if (lanes && visitor->enter) lanes = visitor->enter(&at->party, node, lanes);
    if (!lanes || at->stopped) return;
    if (node >= index->leaves) {
        scan_leaf(at, index->spans[node], lanes);
    } else {
        /* The party's own side comes first, since near rows end most searches early. */
        const int32_t near = 2 * node + (at->party.places[0] >= index->spans[2 * node].end);
        descend(at, near, lanes);
        descend(at, near ^ 1, lanes);
    }
    if (visitor->leave) visitor->leave(&at->party, node);
}

static void scan_given(walk *at, int lane) {
    const km_rows rows = at->search.index->space.rows;
    km_party *party = &at->party;
    const int64_t row = party->places[lane];
    const char *values = rows.starts ? rows.values : rows.values + row * rows.stride;
    const int64_t end = rows.starts ? rows.starts[row + 1] : rows.columns;
    for (int64_t j = rows.starts ? rows.starts[row] : 0; j < end && party->reach[lane] >= 0; j++) {
        const double distance = km_value(&rows, values, j);
        const int32_t other = rows.starts ? rows.indices[j] : (int32_t)j;
        if (distance <= party->reach[lane] && other != row)
            at->search.visitor.meet(party, lane, other, distance);
    }
}

static void search_party(walk *at, int64_t first) {
    const search_job *search = &at->search;
    km_party *party = &at->party;
    int64_t points[KM_TILE_POINTS];
    party->count = (int)KM_MIN(KM_TILE_POINTS, search->count - first);
    for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
        const int64_t entry = first + KM_MIN(lane, party->count - 1);
        points[lane] = party->places[lane] = search->list ? search->list[entry] : (int32_t)entry;
        party->reach[lane] = lane < party->count ? search->reach : -1;
    }
    if (search->visitor.start) search->visitor.start(party);
    if (search->index->space.metric == KM_GIVEN) {
        for (int lane = 0; lane < party->count; lane++) scan_given(at, lane);
    } else {
        km_tile_set_points(&at->tile, points, 0, party->count);
        descend(at, 1, ~0u);
    }
    if (search->visitor.finish) search->visitor.finish(party);
}

static void search_task(void *argument, int64_t task, int thread) {
    const search_job *search = argument;
    const km_space *space = &search->index->space;
    walk at = {.search = *search, .party = {.job = search->job, .thread = thread}};
    if (space->metric != KM_GIVEN && !km_tile_open(search->context, &at.tile, space, space)) return;
    const int64_t end = KM_MIN(search->count, (task + 1) * TASK_ROWS);
    for (int64_t first = task * TASK_ROWS; first < end && !at.stopped; first += KM_TILE_POINTS)
        search_party(&at, first);
    km_tile_close(&at.tile);
}

void km_search(km_context *context, const km_index *index, const int32_t *list, int32_t count,
               double reach, const km_visitor *visitor, void *job) {
    const km_rows *rows = &index->space.rows;
    /* Each column about doubles the leaves that border on a row's own. */
    const double near = index->boxes ? ldexp(64, (int)KM_MIN(rows->columns, 32)) : INFINITY;
    const double cycles = index->space.metric == KM_GIVEN
                              ? 2 * km_row_length(rows)
                              : KM_MIN(near, index->count) * index->space.cycles / KM_TILE_POINTS;
    search_job search = {context, index, list, count, reach, *visitor, job};
    km_parallel_for(context, km_divide_up(count, TASK_ROWS), cycles * count, search_task, &search);
}

typedef struct {
    const km_index *index;
    int64_t rank;
    double *heaps; /* [threads][KM_TILE_POINTS][rank] the least measures, their greatest first */
    double *out;
} rank_job;

static double *heap_of(const km_party *party, int lane) {
    const rank_job *job = party->job;
    return job->heaps + (party->thread * KM_TILE_POINTS + lane) * job->rank;
}

static void empty_heaps(km_party *party) {
    const rank_job *job = party->job;
    double *heaps = heap_of(party, 0);
    for (int64_t i = 0; i < party->count * job->rank; i++) heaps[i] = INFINITY;
}

static void keep_nearer(km_party *party, int lane, int32_t place, double measure) {
    const int64_t size = ((const rank_job *)party->job)->rank;
    double *heap = heap_of(party, lane);
    int64_t hole = 0;
    (void)place;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (heap[child] <= measure) break;
        heap[hole] = heap[child];
    }
    heap[hole] = measure;
    /* Ties change nothing, and among copies of one row they would make the search quadratic. The
     * product is the next double down. */
    party->reach[lane] = heap[0] > 0 ? heap[0] * (1 - 0x1p-53) : -1;
}

static void store_ranked(km_party *party) {
    const rank_job *job = party->job;
    for (int lane = 0; lane < party->count; lane++) {
        const int32_t row = job->index->order[party->places[lane]];
        job->out[row] = km_distance_of(job->index, heap_of(party, lane)[0]);
    }
}

void km_ranked_distances(km_context *context, const km_index *index, int32_t rank, double *out) {
    static const km_visitor visitor = {
        .start = empty_heaps, .meet = keep_nearer, .finish = store_ranked};
    const int64_t size = (int64_t)context->threads * KM_TILE_POINTS * rank;
    rank_job job = {index, rank, km_allocate(context, size, sizeof(double)), out};
    km_search(context, index, NULL, index->count, INFINITY, &visitor, &job);
    km_free(job.heaps);
}
