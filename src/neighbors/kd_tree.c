/* Builds the k-d tree of kd_tree.h a level at a time, with the nodes of a level on threads. Short
 * rows are moved as they are partitioned, and long ones are reached through their numbers. */
#include "neighbors/kd_tree.h"

#include <math.h>
#include <string.h>

#include "core/select.h"

enum {
    MEDIUM_LEAF = 64,
    LARGE_LEAF = 256,
    /* Below this level the split is at the median. Each then leaves at most about three quarters of
     * the rows on either side, which keeps 2^31 of them within KM_MOST_LEVELS. */
    MEAN_LEVELS = 64,
    LEVEL_TASKS = 256, /* enough to balance threads, and few enough to cost nothing */
    COPY_ROWS = 4096   /* in a task */
};

typedef struct {
    km_context *context;
    km_kd_tree *tree;
    const km_space *source;
    int32_t leaf_rows, level;
    int32_t first, end; /* the level's nodes */
    int64_t room;       /* for nodes */
} tree_job;

static double key_at(const tree_job *job, int32_t position, int64_t column) {
    const km_rows *rows = &job->source->rows;
    if (job->tree->values) return job->tree->values[position * rows->columns + column];
    return km_value(rows, rows->values + job->tree->order[position] * rows->stride, column);
}

/* Sets a node's box, and returns the sums of its columns. */
KM_INLINE void measure_short_rows(int columns, const double *values, const km_node *node,
                                  double *box, double *sums) {
    double low[KM_SHORT_ROW], high[KM_SHORT_ROW], sum[KM_SHORT_ROW];
    for (int j = 0; j < columns; j++) low[j] = INFINITY, high[j] = -INFINITY, sum[j] = 0;
    for (int64_t position = node->first; position < node->end; position++) {
        for (int j = 0; j < columns; j++) {
            const double value = values[position * columns + j];
            low[j] = KM_MIN(low[j], value), high[j] = KM_MAX(high[j], value), sum[j] += value;
        }
    }
    for (int j = 0; j < columns; j++) box[j] = low[j], box[columns + j] = high[j], sums[j] = sum[j];
}

/* Finds the box in the rows' own type, in `ends` [2][columns], and four rows at a time. */
#define MEASURE_LONG_ROWS(name, real)                                                            \
    static void name(const km_rows *rows, const int32_t *order, const km_node *node,             \
                     real *restrict ends, double *box) {                                         \
        const int64_t columns = rows->columns;                                                   \
        for (int64_t j = 0; j < columns; j++) ends[j] = INFINITY, ends[columns + j] = -INFINITY; \
        for (int64_t at = node->first; at < node->end; at += 4) {                                \
            const real *of[4];                                                                   \
            for (int i = 0; i < 4; i++)                                                          \
                of[i] = (const real *)(rows->values +                                            \
                                       order[KM_MIN(at + i, node->end - 1)] * rows->stride);     \
            for (int64_t j = 0; j < columns; j++) {                                              \
                real low = ends[j], high = ends[columns + j];                                    \
                for (int i = 0; i < 4; i++) {                                                    \
                    const real value = of[i][j];                                                 \
                    low = KM_MIN(low, value), high = KM_MAX(high, value);                        \
                }                                                                                \
                ends[j] = low, ends[columns + j] = high;                                         \
            }                                                                                    \
        }                                                                                        \
        for (int64_t j = 0; j < 2 * columns; j++) box[j] = ends[j];                              \
    }
MEASURE_LONG_ROWS(measure_floats, float)
MEASURE_LONG_ROWS(measure_doubles, double)

static int32_t widest_column(const double *box, int64_t columns) {
    int64_t widest = 0;
    for (int64_t j = 1; j < columns; j++) {
        if (box[columns + j] - box[j] > box[columns + widest] - box[widest]) widest = j;
    }
    return (int32_t)widest;
}

/* The keys are selected in a scattered order, since selection is quadratic on some regular ones. */
static double median_key(const tree_job *job, const km_node *node) {
    const int32_t count = node->end - node->first;
    km_keyed *items = km_allocate(job->context, count, sizeof *items);
    if (!items) return 0;
    uint64_t state = 0;
    for (int32_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u; /* Knuth's MMIX */
        const uint64_t other = (state >> 32) * ((uint64_t)i + 1) >> 32;
        const km_keyed item = {key_at(job, node->first + i, node->column), i};
        items[i] = item;
        items[i] = items[other], items[other] = item;
    }
    km_select(items, count, count / 2);
    const double median = items[count / 2].key;
    km_free(items);
    return median;
}

/* Lomuto's partition, without branches. Returns the first position of the second child. `columns`
 * is 0 for long rows. With `shares_ties`, rows at the split go to either side in turn. */
KM_INLINE int32_t partition(int columns, int shares_ties, const tree_job *job, km_node node) {
    double *values = job->tree->values;
    int32_t *order = job->tree->order;
    int64_t middle = node.first;
    for (int64_t position = node.first, turn = 0; position < node.end; position++) {
        const double key = columns ? values[position * columns + node.column]
                                   : key_at(job, (int32_t)position, node.column);
        double moved[KM_SHORT_ROW];
        const size_t size = (size_t)columns * sizeof *moved;
        if (columns) {
            memcpy(moved, values + position * columns, size);
            memmove(values + position * columns, values + middle * columns, size);
            memcpy(values + middle * columns, moved, size);
        }
        const int32_t row = order[position];
        order[position] = order[middle], order[middle] = row;
        middle += key < node.split || (shares_ties && key == node.split && (turn ^= 1));
    }
    return (int32_t)middle;
}

/* Gives a node its box. If it is too large for a leaf, this partitions its rows, and leaves the
 * first position of the second child in `child`. `ends` is scratch for long rows. */
KM_INLINE void split_node(int short_columns, const tree_job *job, int32_t number, void *ends) {
    const km_kd_tree *tree = job->tree;
    const km_rows *rows = &job->source->rows;
    km_node *node = tree->nodes + number;
    double *box = tree->boxes + 2 * rows->columns * number, sums[KM_SHORT_ROW];
    if (short_columns) {
        measure_short_rows(short_columns, tree->values, node, box, sums);
    } else if (rows->type == KM_F64) {
        measure_doubles(rows, tree->order, node, ends, box);
    } else {
        measure_floats(rows, tree->order, node, ends, box);
    }
    const int32_t count = node->end - node->first;
    if (count <= job->leaf_rows) return;

    node->column = widest_column(box, rows->columns);
    const double low = box[node->column], high = box[rows->columns + node->column];
    if (low == high) {
        node->split = low, node->child = node->first + count / 2;
    } else if (job->level >= MEAN_LEVELS) {
        node->split = median_key(job, node);
        node->child = partition(short_columns, 1, job, *node);
    } else {
        double sum = short_columns ? sums[node->column] : 0;
        for (int32_t position = node->first; !short_columns && position < node->end; position++)
            sum += key_at(job, position, node->column);
        /* Rounding must not leave a side empty. */
        const double mean = sum / count;
        node->split = low < mean && mean < high ? mean : high;
        node->child = partition(short_columns, 0, job, *node);
    }
}

static void level_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const tree_job *job = argument;
    const int64_t columns = job->source->rows.columns, count = job->end - job->first;
    const int64_t tasks = KM_MIN(count, LEVEL_TASKS);
    void *ends = job->tree->values ? NULL : km_allocate(job->context, 2 * columns, sizeof(double));
    if (job->context->status == KM_OK) {
        for (int64_t at = count * task / tasks; at < count * (task + 1) / tasks; at++) {
            const int32_t node = job->first + (int32_t)at;
            switch (columns) {
            case 1: split_node(1, job, node, ends); break;
            case 2: split_node(2, job, node, ends); break;
            case 3: split_node(3, job, node, ends); break;
            case 4: split_node(4, job, node, ends); break;
            case 5: split_node(5, job, node, ends); break;
            case 6: split_node(6, job, node, ends); break;
            case 7: split_node(7, job, node, ends); break;
            case 8: split_node(8, job, node, ends); break;
            default: split_node(0, job, node, ends);
            }
        }
    }
    km_free(ends);
}

static void *enlarged(km_context *context, void *old, int64_t used, int64_t room, size_t size) {
    void *memory = km_allocate(context, room, size);
    if (memory && old) memcpy(memory, old, (size_t)used * size);
    km_free(old);
    return memory;
}

static void make_room(tree_job *job, int64_t nodes, int has_boxes) {
    km_kd_tree *tree = job->tree;
    if (nodes <= job->room) return;
    if (nodes > INT32_MAX) job->context->status = KM_NO_MEMORY;
    job->room = KM_MAX(nodes, 2 * job->room);
    tree->nodes = enlarged(job->context, tree->nodes, tree->n_nodes, job->room, sizeof(km_node));
    if (has_boxes) {
        const size_t size = 2 * (size_t)job->source->rows.columns * sizeof(double);
        tree->boxes = enlarged(job->context, tree->boxes, tree->n_nodes, job->room, size);
    }
}

static void build_nodes(tree_job *job, int has_boxes) {
    km_kd_tree *tree = job->tree;
    make_room(job, 1 + 4 * (int64_t)tree->count / job->leaf_rows, has_boxes);
    if (job->context->status) return;
    tree->nodes[tree->n_nodes++] = (km_node){.end = tree->count};
    for (double rows = tree->count; job->end < tree->n_nodes; job->level++) {
        KM_ASSERT(job->level < KM_MOST_LEVELS);
        job->first = job->end, job->end = tree->n_nodes;
        if (has_boxes) {
            km_parallel_for(job->context, KM_MIN(job->end - job->first, LEVEL_TASKS),
                            rows * (4 + (double)job->source->rows.columns), level_task, job);
        }
        int64_t needed = tree->n_nodes;
        for (int32_t node = job->first; node < job->end; node++)
            needed += 2 * (tree->nodes[node].end - tree->nodes[node].first > job->leaf_rows);
        make_room(job, needed, has_boxes);
        if (job->context->status) return;
        rows = 0;
        for (int32_t parent = job->first; parent < job->end; parent++) {
            km_node *node = tree->nodes + parent;
            const int32_t count = node->end - node->first;
            if (count <= job->leaf_rows) continue;
            const int32_t middle = has_boxes ? node->child : node->first + count / 2;
            KM_ASSERT(node->first < middle && middle < node->end);
            node->child = tree->n_nodes;
            tree->nodes[tree->n_nodes++] = (km_node){0, 0, node->first, middle, 0, parent};
            tree->nodes[tree->n_nodes++] = (km_node){0, 0, middle, node->end, 0, parent};
            rows += count;
        }
    }
}

static void copy_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const tree_job *job = argument;
    const km_rows rows = job->source->rows;
    const int64_t end = KM_MIN(rows.count, (task + 1) * COPY_ROWS);
    for (int64_t position = task * COPY_ROWS; position < end; position++) {
        const char *row = rows.values + job->tree->order[position] * rows.stride;
        double *out = job->tree->values + position * rows.columns;
        for (int64_t j = 0; j < rows.columns; j++) out[j] = km_value(&rows, row, j);
    }
}

/* Copies the rows in their order so far. */
static void copy_rows(tree_job *job) {
    const km_rows *rows = &job->source->rows;
    job->tree->values = km_allocate(job->context, rows->count * rows->columns, sizeof(double));
    km_parallel_for(job->context, km_divide_up(rows->count, COPY_ROWS), 4 * km_pass_cycles(rows),
                    copy_task, job);
}

static void adopt_copy(km_context *context, km_kd_tree *tree) {
    tree->space.rows = km_matrix_rows(tree->values, tree->count, tree->space.rows.columns);
    if (!tree->space.is_zero) return;
    tree->is_zero = km_allocate(context, tree->count, 1);
    for (int32_t position = 0; context->status == KM_OK && position < tree->count; position++)
        tree->is_zero[position] = tree->space.is_zero[tree->order[position]];
    tree->space.is_zero = tree->is_zero;
}

static int is_bounded_by_boxes(km_metric metric) {
    return km_sums_squares(metric) || metric == KM_MANHATTAN || metric == KM_CHEBYSHEV ||
           metric == KM_MINKOWSKI;
}

void km_kd_tree_build(km_context *context, km_kd_tree *tree, const km_space *space) {
    const int64_t columns = space->rows.columns;
    const int64_t count = space->metric == KM_GIVEN ? columns : space->rows.count;
    KM_ASSERT(0 < count && count <= INT32_MAX);
    *tree = (km_kd_tree){*space, space->metric, .is_in_order = 1, .count = (int32_t)count};
    if (space->metric == KM_EUCLIDEAN || space->metric == KM_HAVERSINE)
        tree->space.metric = KM_SQUARED;
    const int has_boxes = !space->rows.starts && is_bounded_by_boxes(tree->space.metric);
    tree_job job = {.context = context, .tree = tree, .source = space};
    job.leaf_rows = space->metric == KM_GIVEN   ? LARGE_LEAF
                    : !has_boxes                ? space->block
                    : columns <= KM_SHORT_ROW   ? KM_SMALL_LEAF
                    : columns < KM_MANY_COLUMNS ? MEDIUM_LEAF
                                                : LARGE_LEAF;
    tree->order = km_allocate(context, count, sizeof *tree->order);
    if (context->status) return;
    for (int32_t position = 0; position < tree->count; position++) tree->order[position] = position;
    if (has_boxes && columns <= KM_SHORT_ROW) copy_rows(&job);
    build_nodes(&job, has_boxes);
    if (has_boxes && !tree->values && !km_sums_squares(tree->space.metric)) copy_rows(&job);
    if (tree->values) adopt_copy(context, tree);
    tree->is_in_order = !has_boxes || tree->values;
}

void km_kd_tree_free(km_kd_tree *tree) {
    km_free(tree->order);
    km_free(tree->nodes);
    km_free(tree->boxes);
    km_free(tree->values);
    km_free(tree->is_zero);
}
