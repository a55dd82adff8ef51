/* Builds the tree of radius_search.h. */
#include "neighbors/radius_search.h"
#include "core/select.h"

enum {
    /* Small leaves have tight boxes. In many columns boxes seldom help, and so should be few. */
    SMALL_LEAF = 32,
    LARGE_LEAF = 128,
    MANY_COLUMNS = 48,
    AXIS_SAMPLE = 32,  /* rows that choose the column of a split */
    LEVEL_TASKS = 256, /* enough to balance threads, and few enough to cost nothing */
    SELECT_CYCLES = 30 /* a row, in one level */
};

typedef struct {
    km_index *index;
    const km_space *source;
    km_keyed *items; /* [count] the rows, in their order so far */
    void (*build)(const void *job, int32_t node);
    int32_t width; /* the level's number of nodes, and also its first node */
} tree_job;

KM_INLINE double cell(const km_rows *rows, int32_t row, int64_t column) {
    return km_value(rows, rows->values + row * rows->stride, column);
}

/* Selection is quadratic on some regular orders, such as that of points along a circle. */
static void shuffle(km_keyed *items, int32_t count) {
    uint64_t state = 0;
    for (int32_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u; /* Knuth's MMIX */
        const uint64_t other = (state >> 32) * ((uint64_t)i + 1) >> 32;
        items[i].id = i;
        items[i].id = items[other].id, items[other].id = i;
    }
}

static int64_t widest_column(const km_rows *rows, const km_keyed *items, int32_t count) {
    const int32_t taken = KM_MIN(count, AXIS_SAMPLE), step = count / taken;
    int64_t widest = 0;
    double most = 0;
    for (int64_t j = 0; j < rows->columns; j++) {
        const double origin = cell(rows, items[0].id, j);
        double sum = 0, squares = 0;
        for (int32_t i = 1; i < taken; i++) {
            const double offset = cell(rows, items[i * step].id, j) - origin;
            sum += offset, squares += offset * offset;
        }
        const double spread = squares - sum * sum / taken;
        if (spread > most) most = spread, widest = j;
    }
    return widest;
}

static void split_node(const void *argument, int32_t node) {
    const tree_job *job = argument;
    const km_rows rows = job->source->rows;
    const km_span span = job->index->spans[node];
    km_keyed *items = job->items + span.first;
    const int32_t count = span.end - span.first;
    const int64_t column = widest_column(&rows, items, count);
    for (int32_t i = 0; i < count; i++) items[i].key = cell(&rows, items[i].id, column);
    km_select(items, count, job->index->spans[2 * node].end - span.first);
}

/* Fills a leaf with its rows, and gives any node its box. */
static void box_node(const void *argument, int32_t node) {
    const tree_job *job = argument;
    const km_index *index = job->index;
    const int64_t columns = job->source->rows.columns;
    double *low = index->boxes + 2 * columns * node, *high = low + columns;
    if (node < index->leaves) {
        const double *left = index->boxes + 4 * columns * node, *right = left + 2 * columns;
        for (int64_t j = 0; j < columns; j++) {
            low[j] = KM_MIN(left[j], right[j]);
            high[j] = KM_MAX(left[columns + j], right[columns + j]);
        }
        return;
    }
    const km_span span = index->spans[node];
    for (int32_t place = span.first; place < span.end; place++) {
        const int32_t row = index->order[place] = job->items[place].id;
        double *values = index->values + place * columns;
        km_read_row(&job->source->rows, row, values);
        if (index->is_zero) index->is_zero[place] = job->source->is_zero[row];
        for (int64_t j = 0; j < columns; j++) {
            low[j] = place == span.first ? values[j] : KM_MIN(low[j], values[j]);
            high[j] = place == span.first ? values[j] : KM_MAX(high[j], values[j]);
        }
    }
}

static void level_task(void *argument, int64_t task, int thread) {
    const tree_job *job = argument;
    const int32_t nodes = KM_MAX(job->width / LEVEL_TASKS, 1);
    (void)thread;
    for (int32_t i = 0; i < nodes; i++) job->build(job, job->width + (int32_t)task * nodes + i);
}

static void build_level(km_context *context, tree_job *job, double cycles) {
    km_parallel_for(context, KM_MIN(job->width, LEVEL_TASKS), cycles, level_task, job);
}

/* Leaves start at whole parties, so that the rows of a party are near each other. */
static void lay_out_spans(km_index *index) {
    const int64_t parties = km_divide_up(index->count, KM_TILE_POINTS), leaves = index->leaves;
    for (int64_t leaf = 0; leaf < leaves; leaf++) {
        const int64_t first = parties * leaf / leaves * KM_TILE_POINTS;
        const int64_t end = parties * (leaf + 1) / leaves * KM_TILE_POINTS;
        index->spans[leaves + leaf] = (km_span){(int32_t)first, (int32_t)KM_MIN(end, index->count)};
    }
    for (int64_t node = leaves - 1; node > 0; node--)
        index->spans[node] =
            (km_span){index->spans[2 * node].first, index->spans[2 * node + 1].end};
}

static void sort_into_boxes(km_context *context, km_index *index, const km_space *source) {
    const int64_t count = index->count, columns = source->rows.columns;
    tree_job job = {index, source, km_allocate(context, count, sizeof(km_keyed)), split_node, 1};
    index->values = km_allocate(context, count * columns, sizeof(double));
    index->boxes = km_allocate(context, 4 * columns * index->leaves, sizeof(double));
    if (source->is_zero) index->is_zero = km_allocate(context, count, 1);
    if (context->status == KM_OK) {
        shuffle(job.items, index->count);
        for (; job.width < index->leaves; job.width *= 2)
            build_level(context, &job, SELECT_CYCLES * (double)count);
        job.build = box_node;
        for (double rows = (double)count; job.width > 0; job.width /= 2, rows = job.width)
            build_level(context, &job, 4 * rows * (double)columns);
    }
    km_free(job.items);
    index->space.rows = km_matrix_rows(index->values, count, columns);
    index->space.is_zero = index->is_zero;
    if (source->metric == KM_EUCLIDEAN) index->space.metric = KM_SQUARED;
}

void km_index_build(km_context *context, km_index *index, const km_space *space) {
    const int has_boxes = space->metric != KM_GIVEN && !space->rows.starts;
    const int64_t leaf = space->metric == KM_GIVEN            ? space->rows.count
                         : !has_boxes                         ? space->block
                         : space->rows.columns < MANY_COLUMNS ? SMALL_LEAF
                                                              : LARGE_LEAF;
    index->space = *space;
    index->count = (int32_t)space->rows.count;
    for (index->leaves = 1; index->leaves * leaf < index->count;) index->leaves *= 2;
    index->order = km_allocate(context, index->count, sizeof *index->order);
    index->spans = km_allocate(context, 2 * index->leaves, sizeof *index->spans);
    if (context->status != KM_OK) return;
    lay_out_spans(index);
    if (has_boxes) {
        sort_into_boxes(context, index, space);
    } else {
        for (int32_t place = 0; place < index->count; place++) index->order[place] = place;
    }
}

void km_index_free(km_index *index) {
    km_free(index->order);
    km_free(index->spans);
    km_free(index->boxes);
    km_free(index->values);
    km_free(index->is_zero);
}
