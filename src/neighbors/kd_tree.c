/* Builds the k-d tree of kd_tree.h a level at a time. Each node is split near the median of the
 * column that varies most in a sample of its rows. */
#include "neighbors/kd_tree.h"

#include "core/select.h"

enum {
    /* In many columns boxes seldom help, and so should be few. */
    LARGE_LEAF = 128,
    MANY_COLUMNS = 48,
    AXIS_SAMPLE = 32,  /* rows that choose the column of a split */
    LEVEL_TASKS = 256, /* enough to balance threads, and few enough to cost nothing */
    SELECT_CYCLES = 30 /* a row, in one level */
};

typedef struct {
    km_kd_tree *tree;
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
        double sum = 0, sum_of_squares = 0;
        for (int32_t i = 1; i < taken; i++) {
            const double offset = cell(rows, items[i * step].id, j) - origin;
            sum += offset, sum_of_squares += offset * offset;
        }
        const double spread = sum_of_squares - sum * sum / taken;
        if (spread > most) most = spread, widest = j;
    }
    return widest;
}

static void split_node(const void *argument, int32_t node) {
    const tree_job *job = argument;
    const km_rows rows = job->source->rows;
    const km_span span = job->tree->spans[node];
    km_keyed *items = job->items + span.first;
    const int32_t count = span.end - span.first;
    KM_ASSERT(count > 0);
    const int64_t column = widest_column(&rows, items, count);
    for (int32_t i = 0; i < count; i++) items[i].key = cell(&rows, items[i].id, column);
    const int32_t middle = job->tree->spans[2 * node].end - span.first;
    km_select(items, count, middle);
    job->tree->splits[node] = (km_split){items[middle].key, column};
}

/* Fills a leaf with its rows, and gives any node its box. */
static void box_node(const void *argument, int32_t node) {
    const tree_job *job = argument;
    const km_kd_tree *tree = job->tree;
    const int64_t columns = job->source->rows.columns;
    double *low = tree->boxes + 2 * columns * node, *high = low + columns;
    if (node < tree->leaves) {
        const double *left = tree->boxes + 4 * columns * node, *right = left + 2 * columns;
        for (int64_t j = 0; j < columns; j++) {
            low[j] = KM_MIN(left[j], right[j]);
            high[j] = KM_MAX(left[columns + j], right[columns + j]);
        }
        return;
    }
    const km_span span = tree->spans[node];
    for (int32_t position = span.first; position < span.end; position++) {
        const int32_t row = tree->order[position] = job->items[position].id;
        double *values = tree->values + position * columns;
        km_read_row(&job->source->rows, row, values);
        if (tree->is_zero) tree->is_zero[position] = job->source->is_zero[row];
        for (int64_t j = 0; j < columns; j++) {
            low[j] = position == span.first ? values[j] : KM_MIN(low[j], values[j]);
            high[j] = position == span.first ? values[j] : KM_MAX(high[j], values[j]);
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

/* Leaves start at whole batches, so that the rows of a batch are near each other. */
static void lay_out_spans(km_kd_tree *tree) {
    const int64_t batches = km_divide_up(tree->count, KM_TILE_POINTS), leaves = tree->leaves;
    for (int64_t leaf = 0; leaf < leaves; leaf++) {
        const int64_t first = batches * leaf / leaves * KM_TILE_POINTS;
        const int64_t end = batches * (leaf + 1) / leaves * KM_TILE_POINTS;
        tree->spans[leaves + leaf] = (km_span){(int32_t)first, (int32_t)KM_MIN(end, tree->count)};
    }
    for (int64_t node = leaves - 1; node > 0; node--)
        tree->spans[node] = (km_span){tree->spans[2 * node].first, tree->spans[2 * node + 1].end};
}

static void build_nodes(km_context *context, km_kd_tree *tree, const km_space *source) {
    const int64_t count = tree->count, columns = source->rows.columns;
    tree_job job = {tree, source, km_allocate(context, count, sizeof(km_keyed)), split_node, 1};
    tree->values = km_allocate(context, count * columns, sizeof(double));
    tree->boxes = km_allocate(context, 4 * columns * tree->leaves, sizeof(double));
    tree->splits = km_allocate(context, tree->leaves, sizeof *tree->splits);
    if (source->is_zero) tree->is_zero = km_allocate(context, count, 1);
    if (context->status == KM_OK) {
        shuffle(job.items, tree->count);
        for (; job.width < tree->leaves; job.width *= 2)
            build_level(context, &job, SELECT_CYCLES * (double)count);
        job.build = box_node;
        for (double rows = (double)count; job.width > 0; job.width /= 2, rows = job.width)
            build_level(context, &job, 4 * rows * (double)columns);
    }
    km_free(job.items);
    tree->space.rows = km_matrix_rows(tree->values, count, columns);
    tree->space.is_zero = tree->is_zero;
    if (source->metric == KM_EUCLIDEAN) tree->space.metric = KM_SQUARED;
}

void km_kd_tree_build(km_context *context, km_kd_tree *tree, const km_space *space) {
    const int has_boxes = space->metric != KM_GIVEN && !space->rows.starts;
    const int64_t leaf = space->metric == KM_GIVEN            ? space->rows.count
                         : !has_boxes                         ? space->block
                         : space->rows.columns < MANY_COLUMNS ? KM_SMALL_LEAF
                                                              : LARGE_LEAF;
    KM_ASSERT(0 < space->rows.count && space->rows.count <= INT32_MAX);
    KM_ASSERT(space->metric != KM_GIVEN || space->rows.count == space->rows.columns);
    *tree = (km_kd_tree){.space = *space, .count = (int32_t)space->rows.count};
    for (tree->leaves = 1; tree->leaves * leaf < tree->count;) tree->leaves *= 2;
    tree->order = km_allocate(context, tree->count, sizeof *tree->order);
    tree->spans = km_allocate(context, 2 * tree->leaves, sizeof *tree->spans);
    if (context->status != KM_OK) return;
    lay_out_spans(tree);
    if (has_boxes) {
        build_nodes(context, tree, space);
    } else {
        for (int32_t position = 0; position < tree->count; position++)
            tree->order[position] = position;
    }
}

void km_kd_tree_free(km_kd_tree *tree) {
    km_free(tree->order);
    km_free(tree->spans);
    km_free(tree->boxes);
    km_free(tree->splits);
    km_free(tree->values);
    km_free(tree->is_zero);
}
