/* The cycle of multigrid.h: a damped Jacobi step, a correction from the graph of small groups of
 * nodes, and another Jacobi step. */
#include "methods/graph/multigrid.h"

/* An edge is strong if it has this share of the largest affinity at either end. */
#define STRONG_SHARE 0.4
/* Jacobi steps damp every error if this is below 1. */
#define DAMPING 0.8
/* A correction that is constant on groups has too much energy, and so comes out too short. Below 2,
 * the cycle stays positive definite. */
#define STRETCH 1.7

/* A coarser level with so many times fewer entries is visited twice (a W-cycle). */
enum { LEAST_SHRINKAGE = 3, TASK_ENTRIES = 1 << 14 };

/* One level, which owns the coarser ones. */
struct km_multigrid {
    km_graph graph;
    int64_t width;
    double *degrees; /* [nodes] */
    double *ties;    /* [nodes]: the degrees without the loops */
    int32_t *groups; /* [nodes]: each node's node on the coarser level */
    double *guess;   /* a block */
    /* Blocks of the coarser level: its right side, and the results of its two visits. */
    double *right, *first, *second;
    km_multigrid *coarser; /* NULL if only loops are left */
};

/* Forms small groups of strongly connected nodes, and returns their number. A node that has a
 * neighbor is never alone, so each level halves the nodes that have one. */
static int32_t aggregate(km_context *context, const km_graph *graph, const int32_t *closest,
                         const double *heaviest, int32_t *groups) {
    int32_t count = 0;
    for (int32_t node = 0; node < graph->nodes; node++) groups[node] = -1;
    for (int32_t node = 0; node < graph->nodes && !km_graph_stopped(context, node); node++) {
        if (groups[node] >= 0) continue;
        if (closest[node] == node) groups[node] = count;
        for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
            const int32_t other = graph->neighbors[e];
            const double least = STRONG_SHARE * KM_MAX(heaviest[node], heaviest[other]);
            if (other != node && groups[other] < 0 && graph->affinities[e] >= least) {
                groups[node] = groups[other] = count;
            }
        }
        count += groups[node] >= 0;
    }
    /* The rest follow their closest neighbors. No strong edge joins two of them, so affinities grow
     * along the way, and it ends in a group. */
    for (int32_t node = 0; node < graph->nodes && context->status == KM_OK; node++) {
        int32_t end = node;
        while (groups[end] < 0) end = closest[end];
        for (int32_t at = node; groups[at] < 0; at = closest[at]) groups[at] = groups[end];
    }
    return count;
}

/* Fills a level's degrees, ties and groups, and returns the number of groups. */
static int32_t measure_level(km_context *context, km_multigrid *level) {
    const km_graph *graph = &level->graph;
    int32_t *closest = km_allocate(context, graph->nodes, sizeof *closest);
    double *heaviest = level->guess; /* which is not in use yet */
    if (closest) {
        km_heaviest_edges(context, graph, NULL, closest, heaviest, level->degrees, level->ties);
    }
    int32_t count = 0;
    if (context->status == KM_OK) {
        count = aggregate(context, graph, closest, heaviest, level->groups);
        for (int32_t node = 0; node < graph->nodes; node++) {
            if (level->degrees[node] == 0) level->degrees[node] = 1;
        }
    }
    km_free(closest);
    return count;
}

km_multigrid *km_multigrid_new(km_context *context, const km_graph *graph, int64_t width) {
    km_multigrid *level = km_allocate(context, 1, sizeof *level);
    if (!level) return NULL;
    *level = (km_multigrid){.graph = *graph, .width = width};
    level->degrees = km_allocate(context, graph->nodes, sizeof *level->degrees);
    level->ties = km_allocate(context, graph->nodes, sizeof *level->ties);
    level->groups = km_allocate(context, graph->nodes, sizeof *level->groups);
    level->guess = km_allocate(context, graph->nodes * width, sizeof *level->guess);
    if (context->status != KM_OK) return level;
    const int32_t count = measure_level(context, level);
    if (context->status != KM_OK || count == graph->nodes) return level;
    level->right = km_allocate(context, count * width, sizeof *level->right);
    level->first = km_allocate(context, count * width, sizeof *level->first);
    level->second = km_allocate(context, count * width, sizeof *level->second);
    km_graph coarse = km_contract_graph(context, graph, level->groups, count, NULL);
    level->coarser = km_multigrid_new(context, &coarse, width);
    if (!level->coarser) km_free_graph(&coarse);
    return level;
}

void km_multigrid_free(km_multigrid *grid) {
    if (!grid) return;
    if (grid->coarser) km_free_graph(&grid->coarser->graph);
    km_multigrid_free(grid->coarser);
    void *owned[] = {grid->degrees, grid->ties,  grid->groups, grid->guess,
                     grid->right,   grid->first, grid->second, grid};
    for (size_t at = 0; at < sizeof owned / sizeof *owned; at++) km_free(owned[at]);
}

const double *km_multigrid_degrees(const km_multigrid *grid) { return grid->degrees; }

static double jacobi_factor(const km_multigrid *level, double shift, int64_t node) {
    return DAMPING / (level->ties[node] + shift * level->degrees[node]);
}

/* With A = L + shift D, `out` becomes A block, right - A block, or block after a Jacobi step. */
typedef enum { PRODUCT, RESIDUAL, JACOBI_STEP } pass_kind;

typedef struct {
    const km_multigrid *level;
    pass_kind kind;
    double shift;
    const double *block, *right;
    double *out;
    int64_t tasks;
} pass_job;

/* `count` columns of one row, at most 8. Summing differences keeps the product accurate for the
 * nearly constant vectors that matter here. */
KM_INLINE void pass_row(const pass_job *job, int64_t node, int64_t column, int count) {
    const km_graph *graph = &job->level->graph;
    const int64_t width = job->level->width, at = node * width + column;
    double own[8], sums[8];
    for (int c = 0; c < count; c++) {
        own[c] = job->block[at + c];
        sums[c] = job->shift * job->level->degrees[node] * own[c];
    }
    for (int64_t e = graph->starts[node]; e < graph->starts[node + 1]; e++) {
        const double *theirs = job->block + graph->neighbors[e] * width + column;
        for (int c = 0; c < count; c++) sums[c] += graph->affinities[e] * (own[c] - theirs[c]);
    }
    if (job->kind != PRODUCT) {
        for (int c = 0; c < count; c++) sums[c] = job->right[at + c] - sums[c];
    }
    if (job->kind == JACOBI_STEP) {
        const double factor = jacobi_factor(job->level, job->shift, node);
        for (int c = 0; c < count; c++) sums[c] = own[c] + factor * sums[c];
    }
    for (int c = 0; c < count; c++) job->out[at + c] = sums[c];
}

static void pass_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const pass_job job = *(pass_job *)argument;
    const int64_t nodes = job.level->graph.nodes, width = job.level->width;
    const int64_t end = nodes * (task + 1) / job.tasks;
    for (int64_t node = nodes * task / job.tasks; node < end; node++) {
        int64_t column = 0;
        for (; column + 8 <= width; column += 8) pass_row(&job, node, column, 8);
        if (width & 4) pass_row(&job, node, column, 4);
        if (width & 2) pass_row(&job, node, column + (width & 4), 2);
        if (width & 1) pass_row(&job, node, width - 1, 1);
    }
}

static int64_t entries_of(const km_multigrid *level) {
    return level->graph.starts[level->graph.nodes];
}

static void pass(km_context *context, const km_multigrid *level, pass_kind kind, double shift,
                 const double *block, const double *right, double *out) {
    const int64_t tasks = KM_MIN(level->graph.nodes, 1 + entries_of(level) / TASK_ENTRIES);
    pass_job job = {level, kind, shift, block, right, out, tasks};
    const double cycles = (double)entries_of(level) * (double)(4 + level->width) / 2;
    km_parallel_for(context, tasks, cycles, pass_task, &job);
}

void km_laplacian_product(km_context *context, const km_multigrid *grid, const double *block,
                          double *out) {
    pass(context, grid, PRODUCT, 0, block, NULL, out);
}

/* Adds to the level's guess the coarser level's solution for this residual. */
static void correct(km_context *context, km_multigrid *level, double shift,
                    const double *residual) {
    km_multigrid *coarser = level->coarser;
    const int64_t width = level->width, size = coarser->graph.nodes * width;
    for (int64_t at = 0; at < size; at++) level->right[at] = 0;
    for (int64_t node = 0; node < level->graph.nodes; node++) {
        double *sums = level->right + level->groups[node] * width;
        for (int64_t c = 0; c < width; c++) sums[c] += residual[node * width + c];
    }
    km_multigrid_cycle(context, coarser, shift, level->right, level->first);
    /* Two visits never overshoot, so only their result may be stretched. */
    if (LEAST_SHRINKAGE * entries_of(coarser) <= entries_of(level)) {
        pass(context, coarser, RESIDUAL, shift, level->first, level->right, level->right);
        km_multigrid_cycle(context, coarser, shift, level->right, level->second);
        for (int64_t at = 0; at < size; at++) {
            level->first[at] = STRETCH * (level->first[at] + level->second[at]);
        }
    }
    for (int64_t node = 0; node < level->graph.nodes; node++) {
        const double *correction = level->first + level->groups[node] * width;
        for (int64_t c = 0; c < width; c++) level->guess[node * width + c] += correction[c];
    }
}

void km_multigrid_cycle(km_context *context, km_multigrid *grid, double shift, const double *right,
                        double *out) {
    if (context->status != KM_OK) return;
    /* On the last level the matrix is diagonal, and an undamped step solves it. */
    double *guess = grid->coarser ? grid->guess : out;
    const double scale = grid->coarser ? 1 : 1 / DAMPING;
    for (int64_t node = 0, at = 0; node < grid->graph.nodes; node++) {
        const double factor = scale * jacobi_factor(grid, shift, node);
        for (int64_t c = 0; c < grid->width; c++, at++) guess[at] = factor * right[at];
    }
    if (!grid->coarser) return;
    pass(context, grid, RESIDUAL, shift, guess, right, out);
    correct(context, grid, shift, out);
    pass(context, grid, JACOBI_STEP, shift, guess, right, out);
}
