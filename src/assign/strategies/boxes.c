/* The "boxes" strategy, for rows of few columns: the filtering algorithm of Kanungo et al. (2002),
 * on a tree of bounding boxes in Morton order (morton_tree.h) instead of a k-d tree.
 *
 * Each box passes on to its children only the candidates: the centers that may be nearest somewhere
 * in it. A leaf with one candidate is labelled without reading its rows. Any other leaf goes
 * through a float32 filter, and the reference formula verifies the rows that the filter leaves.
 *
 * A chunk's memory holds the labels in the tree's order, [leaves][KM_LEAF], so that only changes
 * are scattered. After them comes each leaf's owner: the label of all its rows if known, or -1. */
#include <math.h>
#include <string.h>

#include "assign/morton_tree.h"
#include "assign/strategy.h"
#include "kernels/filter/error_bounds.h"

enum {
    MOST_COLUMNS = 4,      /* with more, boxes rule out too little, */
    CROWDED_COLUMNS = 6,   /* or with more than this, */
    CROWDED_CENTERS = 256, /* given so many centers */
    LEAST_VECTORS = 2,     /* of centers; with fewer, bounds finish before the rows are sorted */
    LEAST_ROWS = 4096,     /* fewer do not repay the sort */
    ROW_CYCLES = 3         /* the least that a pass costs */
};

/* One thread's candidates, for each level of the tree. */
typedef struct {
    km_candidates levels[KM_LEVELS];
    km_work work;
} workspace;

typedef struct {
    km_candidates all;
    int threads;
    workspace *workspaces[]; /* [threads], each made on first use */
} boxes_state;

typedef struct {
    const km_pass *pass;
    boxes_state *state;
    const km_chunk *chunk;
} box_job;

static int applies(const km_plan *plan) {
    const km_rows *rows = &plan->rows;
    return plan->filter && !plan->chunks.rows && !rows->starts && rows->columns <= KM_BOX_COLUMNS &&
           rows->count <= INT32_MAX;
}

/* How much the boxes prune depends on the data, so they get one pass on trust. */
static double cost(const km_plan *plan, const km_work *last) {
    const km_rows *rows = &plan->rows;
    const int lanes = plan->kernels->lanes;
    if (plan->passes == 1 || rows->count < LEAST_ROWS || plan->centers < LEAST_VECTORS * lanes ||
        rows->columns > (plan->centers < CROWDED_CENTERS ? MOST_COLUMNS : CROWDED_COLUMNS))
        return INFINITY;
    if (!last) return ROW_CYCLES * (double)rows->count;
    const double pair = (2 + (double)rows->columns) / 2 / lanes;
    return pair * (double)last->floats + plan->costs.reference * (double)last->reference;
}

static int64_t memory_size(const km_plan *plan, int64_t rows) {
    (void)plan;
    return km_divide_up(rows, KM_LEAF) * (KM_LEAF + 1);
}

static km_candidates new_candidates(const km_pass *pass) {
    const int64_t count = pass->points->count, stride = km_round_up(count, KM_PANEL) + KM_PANEL;
    return (km_candidates){
        (int32_t)count, stride,
        km_allocate_zeros(pass->context, stride * pass->data->rows.columns, sizeof(float)),
        km_allocate_zeros(pass->context, stride, sizeof(int32_t))};
}

static void free_candidates(km_candidates *candidates) {
    km_free(candidates->coordinates);
    km_free(candidates->ids);
}

/* Gives up if a row or a center is out of range. */
static int prepare(const km_pass *pass, void **state, const double *previous) {
    (void)previous;
    km_context *context = pass->context;
    boxes_state *own = *state;
    if (!own) {
        const size_t size = sizeof *own + (size_t)context->threads * sizeof *own->workspaces;
        if (!(*state = own = km_allocate_zeros(context, 1, size))) return 0;
        own->threads = context->threads;
        own->all = new_candidates(pass);
        km_data_tree(context, pass->data);
    }
    if (context->status || pass->data->tree->has_rows_out_of_range) return 0;
    const km_scaling *scaling = &pass->data->scaling;
    const int64_t columns = pass->data->rows.columns;
    for (int32_t c = 0; c < own->all.count; c++) {
        own->all.ids[c] = c;
        for (int64_t j = 0; j < columns; j++) {
            const double value =
                (pass->points->values[c * columns + j] - scaling->origin[j]) * scaling->scale;
            if (value * value > KM_MAX_CENTER_NORM) return 0;
            own->all.coordinates[j * own->all.stride + c] = (float)value;
        }
    }
    return 1;
}

static int32_t verify_row(const km_pass *pass, int64_t row, const km_candidates *candidates) {
    double least = INFINITY, sq_dist;
    int32_t label = 0;
    for (int32_t c = 0; c < candidates->count; c++) {
        km_distances(pass->context->kernels, &pass->data->rows, row, NULL, 1, pass->points, NULL,
                     candidates->ids[c], &sq_dist);
        if (sq_dist < least) least = sq_dist, label = candidates->ids[c];
    }
    return label;
}

static void label_leaf(const box_job *job, workspace *own, int64_t leaf,
                       const km_candidates *candidates) {
    const km_kernels *kernels = job->pass->context->kernels;
    const km_morton_tree *tree = job->pass->data->tree;
    const int64_t columns = job->pass->data->rows.columns;
    const int32_t owner = candidates->count == 1 ? candidates->ids[0] : -1;
    const int32_t *rows = tree->rows + leaf * KM_LEAF;
    int32_t *memory = job->chunk->memory;
    int32_t *known = memory + leaf * KM_LEAF, *owners = memory + tree->counts[0] * KM_LEAF;
    int32_t labels[KM_LEAF], changed[KM_LEAF + KM_PANEL];
    if (!job->chunk->is_known) {
        memset(known, -1, sizeof labels);
    } else if (owner >= 0 && owner == owners[leaf]) {
        return;
    }
    owners[leaf] = owner;
    if (owner >= 0) {
        for (int i = 0; i < KM_LEAF; i++) labels[i] = owner;
    } else {
        uint64_t pending = kernels->leaf(tree->coordinates + leaf * columns * KM_LEAF,
                                         tree->boxes[0] + leaf, columns, candidates, labels);
        own->work.floats += KM_LEAF * (int64_t)candidates->count;
        for (int i = 0; pending; i++, pending >>= 1) {
            if (!(pending & 1)) continue;
            labels[i] = verify_row(job->pass, rows[i], candidates);
            own->work.reference += candidates->count;
        }
    }
    const int32_t count = kernels->differences(known, labels, KM_LEAF, changed);
    for (int32_t i = 0; i < count; i++)
        job->chunk->labels[rows[changed[i]]] = known[changed[i]] = labels[changed[i]];
}

static void descend(const box_job *job, workspace *own, int thread, int level, int64_t index,
                    const km_candidates *candidates) {
    const km_pass *pass = job->pass;
    const km_morton_tree *tree = pass->data->tree;
    if (candidates->count > KM_BLOCK && km_stopped(pass->context, thread)) return;
    if (candidates->count > 1) {
        pass->context->kernels->filter_box(tree->boxes[level] + index, pass->data->rows.columns,
                                           candidates, own->levels + level);
        own->work.floats += 4 * (int64_t)candidates->count; /* a test costs about four distances */
        candidates = own->levels + level;
    }
    if (level == 0) {
        label_leaf(job, own, index, candidates);
        return;
    }
    const int64_t end = KM_MIN(tree->counts[level - 1], (index + 1) * KM_FAN);
    for (int64_t c = index * KM_FAN; c < end; c++)
        descend(job, own, thread, level - 1, c, candidates);
}

static void box_task(void *argument, int64_t top, int thread) {
    const box_job *job = argument;
    km_context *context = job->pass->context;
    KM_ASSERT(thread < job->state->threads);
    workspace **own = job->state->workspaces + thread;
    if (!*own && (*own = km_allocate_zeros(context, 1, sizeof **own))) {
        for (int level = 0; level < KM_LEVELS; level++)
            (*own)->levels[level] = new_candidates(job->pass);
    }
    if (!context->status) descend(job, *own, thread, KM_LEVELS - 1, top, &job->state->all);
}

static void assign(const km_pass *pass, void *state, const km_chunk *chunk) {
    KM_ASSERT(chunk->memory && pass->data->tree);
    box_job job = {pass, state, chunk};
    const double cycles = ROW_CYCLES * (double)chunk->count + 100 * (double)pass->points->count;
    km_parallel_for(pass->context, pass->data->tree->counts[KM_LEVELS - 1], cycles, box_task, &job);
    for (int t = 0; t < job.state->threads; t++) {
        if (job.state->workspaces[t]) km_collect_work(pass->work, &job.state->workspaces[t]->work);
    }
}

static void free_state(void *state) {
    boxes_state *own = state;
    for (int t = 0; t < own->threads; t++) {
        for (int level = 0; own->workspaces[t] && level < KM_LEVELS; level++)
            free_candidates(own->workspaces[t]->levels + level);
        km_free(own->workspaces[t]);
    }
    free_candidates(&own->all);
    km_free(own);
}

const km_strategy km_boxes_strategy = {
    .name = "boxes",
    .algorithm = KM_AUTO,
    .applies = applies,
    .cost = cost,
    .prepare = prepare,
    .assign = assign,
    .free = free_state,
    .memory_size = memory_size,
};
