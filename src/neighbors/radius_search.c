/* The depth-first traversal of radius_search.h, and the search for the k-th nearest neighbor,
 * which is a radius search whose radius shrinks. */
#include "neighbors/radius_search.h"

#include <math.h>

enum {
    TASK_ROWS = 8 * KM_TILE_POINTS, /* repays opening a tile */
    POLL_LEAVES = 32                /* reading the clock costs about as much as a small leaf */
};

double km_reduced_radius(const km_kd_tree *tree, double radius) {
    if (tree->space.metric != KM_SQUARED) return radius;
    double sq_radius = radius * radius;
    while (sqrt(sq_radius) > radius) sq_radius = nextafter(sq_radius, 0);
    while (sq_radius < INFINITY && sqrt(nextafter(sq_radius, INFINITY)) <= radius)
        sq_radius = nextafter(sq_radius, INFINITY);
    return sq_radius;
}

double km_true_distance(const km_kd_tree *tree, double reduced_dist) {
    return tree->space.metric == KM_SQUARED ? sqrt(reduced_dist) : reduced_dist;
}

typedef struct {
    km_context *context;
    const km_kd_tree *tree;
    const int32_t *list;
    int32_t count;
    double radius;
    km_visitor visitor;
    void *job;
} search_job;

typedef struct {
    search_job search;
    km_query_batch batch;
    km_tile tile;
    unsigned leaves_seen;
    int stopped;
} traversal;

KM_INLINE void add_gaps(int is_squared, const double *box, int64_t columns, const double *panel,
                        double sums[KM_TILE_POINTS]) {
    for (int64_t j = 0; j < columns; j++, panel += KM_TILE_POINTS) {
        const double low = box[j], high = box[columns + j];
        for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
            const double raised = KM_MAX(panel[lane], low);
            const double gap = KM_MIN(raised, high) - panel[lane];
            sums[lane] += is_squared ? gap * gap : fabs(gap);
        }
    }
}

/* The lanes that may have a row of this node within their radius.
 *
 * Rounding is monotone, so no term of the gap to a box exceeds that term for a row inside. The two
 * sums differ in order, and each is within columns * 2^-53 of exact, relatively; `shrink` takes off
 * twice what both need. Under the cosine a row of zeros is at 1, which is above its bound. */
static unsigned lanes_in_radius(const traversal *at, int32_t node) {
    const km_kd_tree *tree = at->search.tree;
    const km_metric metric = tree->space.metric;
    const int64_t columns = tree->space.rows.columns;
    const double shrink = (metric == KM_COSINE ? 0.5 : 1) * (1 - 0x1p-51 * (double)(columns + 1));
    double sums[KM_TILE_POINTS] = {0};
    if (tree->boxes) {
        const double *box = tree->boxes + 2 * columns * node;
        if (metric == KM_MANHATTAN) {
            add_gaps(0, box, columns, at->tile.panel, sums);
        } else {
            add_gaps(1, box, columns, at->tile.panel, sums);
        }
    }
    unsigned lanes = 0;
    for (int lane = 0; lane < KM_TILE_POINTS; lane++)
        lanes |= (unsigned)(sums[lane] * shrink <= at->batch.radius[lane]) << lane;
    /* Rows of zeros are at 1 from each other too, though they share a box. */
    for (int lane = 0; tree->space.is_zero && lane < KM_TILE_POINTS; lane++) {
        if (tree->space.is_zero[at->batch.positions[lane]] && at->batch.radius[lane] < 1)
            lanes &= ~(1u << lane);
    }
    return lanes;
}

static void scan_leaf(traversal *at, km_span span, unsigned lanes) {
    km_query_batch *batch = &at->batch;
    const double *reduced_dists = km_tile_fill(&at->tile, span.first, span.end - span.first);
    for (int lane = 0; lane < batch->count; lane++) {
        if (!(lanes >> lane & 1)) continue;
        const double *reduced_dist = reduced_dists + lane;
        for (int32_t position = span.first; position < span.end;
             position++, reduced_dist += KM_TILE_POINTS) {
            if (*reduced_dist <= batch->radius[lane] && position != batch->positions[lane])
                at->search.visitor.visit(batch, lane, position, *reduced_dist);
        }
    }
    if (++at->leaves_seen % POLL_LEAVES == 0)
        at->stopped = km_stopped(at->search.context, batch->thread);
}

static void descend(traversal *at, int32_t node, unsigned lanes) {
    const km_kd_tree *tree = at->search.tree;
    const km_visitor *visitor = &at->search.visitor;
    lanes &= lanes_in_radius(at, node);
    if (lanes && visitor->enter) lanes = visitor->enter(&at->batch, node, lanes);
    if (!lanes || at->stopped) return;
    if (node >= tree->leaves) {
        scan_leaf(at, tree->spans[node], lanes);
    } else {
        /* The batch's own side comes first, since near rows end most searches early. */
        const int32_t near = 2 * node + (at->batch.positions[0] >= tree->spans[2 * node].end);
        descend(at, near, lanes);
        descend(at, near ^ 1, lanes);
    }
    if (visitor->leave) visitor->leave(&at->batch, node);
}

static void scan_given(traversal *at, int lane) {
    const km_rows rows = at->search.tree->space.rows;
    km_query_batch *batch = &at->batch;
    const int64_t row = batch->positions[lane];
    const char *values = rows.starts ? rows.values : rows.values + row * rows.stride;
    const int64_t end = rows.starts ? rows.starts[row + 1] : rows.columns;
    for (int64_t j = rows.starts ? rows.starts[row] : 0; j < end && batch->radius[lane] >= 0; j++) {
        const double distance = km_value(&rows, values, j);
        const int32_t other = rows.starts ? rows.indices[j] : (int32_t)j;
        if (distance <= batch->radius[lane] && other != row)
            at->search.visitor.visit(batch, lane, other, distance);
    }
}

static void search_batch(traversal *at, int64_t first) {
    const search_job *search = &at->search;
    km_query_batch *batch = &at->batch;
    int64_t points[KM_TILE_POINTS];
    batch->count = (int)KM_MIN(KM_TILE_POINTS, search->count - first);
    for (int lane = 0; lane < KM_TILE_POINTS; lane++) {
        const int64_t entry = first + KM_MIN(lane, batch->count - 1);
        KM_ASSERT(!search->list || entry == 0 || search->list[entry - 1] < search->list[entry]);
        points[lane] = batch->positions[lane] = search->list ? search->list[entry] : (int32_t)entry;
        batch->radius[lane] = lane < batch->count ? search->radius : -1;
    }
    if (search->visitor.begin) search->visitor.begin(batch);
    if (search->tree->space.metric == KM_GIVEN) {
        for (int lane = 0; lane < batch->count; lane++) scan_given(at, lane);
    } else {
        km_tile_set_points(&at->tile, points, 0, batch->count);
        descend(at, 1, ~0u);
    }
    if (search->visitor.finish) search->visitor.finish(batch);
}

static void search_task(void *argument, int64_t task, int thread) {
    const search_job *search = argument;
    const km_space *space = &search->tree->space;
    traversal at = {.search = *search, .batch = {.job = search->job, .thread = thread}};
    if (space->metric != KM_GIVEN && !km_tile_open(search->context, &at.tile, space, space)) return;
    const int64_t end = KM_MIN(search->count, (task + 1) * TASK_ROWS);
    for (int64_t first = task * TASK_ROWS; first < end && !at.stopped; first += KM_TILE_POINTS)
        search_batch(&at, first);
    km_tile_close(&at.tile);
}

void km_radius_search(km_context *context, const km_kd_tree *tree, const int32_t *list,
                      int32_t count, double radius, const km_visitor *visitor, void *job) {
    KM_ASSERT(0 <= count && count <= tree->count && visitor->visit);
    const km_rows *rows = &tree->space.rows;
    /* Each column about doubles the leaves that border on a row's own. */
    const double near = tree->boxes ? ldexp(64, (int)KM_MIN(rows->columns, 32)) : INFINITY;
    const double cycles = tree->space.metric == KM_GIVEN
                              ? 2 * km_row_length(rows)
                              : KM_MIN(near, tree->count) * tree->space.cycles / KM_TILE_POINTS;
    search_job search = {context, tree, list, count, radius, *visitor, job};
    km_parallel_for(context, km_divide_up(count, TASK_ROWS), cycles * count, search_task, &search);
}

typedef struct {
    const km_kd_tree *tree;
    int64_t rank;
    double *heaps; /* [threads][KM_TILE_POINTS][rank] max-heaps of the least reduced distances */
    double *out;
} knn_job;

static double *heap_of(const km_query_batch *batch, int lane) {
    const knn_job *job = batch->job;
    return job->heaps + (batch->thread * KM_TILE_POINTS + lane) * job->rank;
}

static void empty_heaps(km_query_batch *batch) {
    const knn_job *job = batch->job;
    double *heaps = heap_of(batch, 0);
    for (int64_t i = 0; i < batch->count * job->rank; i++) heaps[i] = INFINITY;
}

static void keep_nearer(km_query_batch *batch, int lane, int32_t position, double reduced_dist) {
    const int64_t size = ((const knn_job *)batch->job)->rank;
    double *heap = heap_of(batch, lane);
    int64_t hole = 0;
    (void)position;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (heap[child] <= reduced_dist) break;
        heap[hole] = heap[child];
    }
    heap[hole] = reduced_dist;
    /* Ties change nothing, and among copies of one row they would make the search quadratic. The
     * product is the next double down. */
    batch->radius[lane] = heap[0] > 0 ? heap[0] * (1 - 0x1p-53) : -1;
}

static void store_kth_distances(km_query_batch *batch) {
    const knn_job *job = batch->job;
    for (int lane = 0; lane < batch->count; lane++) {
        const int32_t row = job->tree->order[batch->positions[lane]];
        job->out[row] = km_true_distance(job->tree, heap_of(batch, lane)[0]);
    }
}

void km_kth_neighbor_distances(km_context *context, const km_kd_tree *tree, int32_t rank,
                               double *out) {
    KM_ASSERT(rank >= 1);
    static const km_visitor visitor = {
        .begin = empty_heaps, .visit = keep_nearer, .finish = store_kth_distances};
    const int64_t size = (int64_t)context->threads * KM_TILE_POINTS * rank;
    knn_job job = {tree, rank, km_allocate(context, size, sizeof(double)), out};
    km_radius_search(context, tree, NULL, tree->count, INFINITY, &visitor, &job);
    km_free(job.heaps);
}
