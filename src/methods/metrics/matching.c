/* Rows are added one at a time. Each column has a dual potential, which is zero while the column
 * is free. Every matched row holds the edge whose weight less potential is greatest. A new row
 * takes the shortest augmenting path, which ends at a free column or with a row that goes without.
 *
 * A search stops as soon as nothing can beat the best ending that it has seen, and resets only what
 * it has touched. So where most weights are equal, it reads few edges. */
#include "methods/metrics/matching.h"

enum { POLL_STEPS = 256 };

typedef struct {
    double potential, distance;
    int64_t owner;     /* the row that holds it, or -1 */
    int64_t search;    /* the last search that reached it; the next three belong to that one */
    int64_t row, edge; /* that it was reached by */
    int is_scanned;
} column;

typedef struct {
    double distance;
    int64_t column;
} entry;

typedef struct {
    km_context *context;
    km_bipartite graph;
    int64_t *matched;
    column *columns;
    entry *heap; /* [edges] a binary heap; a column is pushed again when its distance falls */
    int64_t size;
    int64_t *scanned; /* [columns] */
    int64_t steps;

    /* The best ending so far: this row takes this edge, or goes without if that is -1. */
    double best;
    int64_t last_row, last_edge;
} matching;

static void push(matching *job, entry added) {
    KM_ASSERT(job->size < job->graph.starts[job->graph.rows]);
    int64_t hole = job->size++;
    for (; hole > 0 && added.distance < job->heap[(hole - 1) / 2].distance; hole = (hole - 1) / 2)
        job->heap[hole] = job->heap[(hole - 1) / 2];
    job->heap[hole] = added;
}

static int64_t pop(matching *job) {
    entry *heap = job->heap;
    const int64_t nearest = heap[0].column, size = --job->size;
    int64_t hole = 0;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && heap[child + 1].distance < heap[child].distance;
        if (heap[size].distance <= heap[child].distance) break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[size];
    return nearest;
}

/* Relaxes the edges of a row that has lost its column. `base` is the cost if it gets no other. */
static void relax(matching *job, int64_t search, int64_t row, double base) {
    const km_bipartite graph = job->graph;
    if (row == search || base < job->best)
        job->best = base, job->last_row = row, job->last_edge = -1;
    for (int64_t edge = graph.starts[row]; edge < graph.starts[row + 1]; edge++) {
        column *next = job->columns + graph.ends[edge];
        const double distance = base + next->potential - graph.weights[edge];
        if (distance >= job->best) continue;
        if (next->owner < 0) {
            job->best = distance, job->last_row = row, job->last_edge = edge;
        } else if (next->search != search || (!next->is_scanned && distance < next->distance)) {
            *next = (column){next->potential, distance, next->owner, search, row, edge, 0};
            push(job, (entry){distance, graph.ends[edge]});
        }
    }
}

static void augment(matching *job) {
    for (int64_t row = job->last_row, edge = job->last_edge;;) {
        const int64_t released = job->matched[row];
        job->matched[row] = edge;
        if (edge >= 0) job->columns[job->graph.ends[edge]].owner = row;
        if (released < 0) return;
        const column *vacant = job->columns + job->graph.ends[released];
        row = vacant->row, edge = vacant->edge;
    }
}

static int poll_stopped(matching *job) {
    return ++job->steps % POLL_STEPS == 0 && km_stopped(job->context, 0);
}

static void add_row(matching *job, int64_t row) {
    int64_t count = 0;
    job->size = 0, job->matched[row] = -1;
    relax(job, row, row, 0);
    while (job->size && job->heap[0].distance < job->best) {
        if (poll_stopped(job)) return;
        const int64_t nearest = pop(job);
        column *taken = job->columns + nearest;
        if (taken->is_scanned) continue;
        taken->is_scanned = 1, job->scanned[count++] = nearest;
        const double profit = job->graph.weights[job->matched[taken->owner]] - taken->potential;
        relax(job, row, taken->owner, taken->distance + profit);
    }
    for (int64_t at = 0; at < count; at++) {
        column *taken = job->columns + job->scanned[at];
        taken->potential += job->best - taken->distance;
    }
    augment(job);
}

void km_best_matching(km_context *context, km_bipartite graph, int64_t *matched) {
    matching job = {.context = context, .graph = graph, .matched = matched};
    job.columns = km_allocate(context, graph.columns, sizeof *job.columns);
    job.heap = km_allocate(context, graph.starts[graph.rows], sizeof *job.heap);
    job.scanned = km_allocate(context, graph.columns, sizeof *job.scanned);
    for (int64_t j = 0; context->status == KM_OK && j < graph.columns; j++)
        job.columns[j] = (column){.owner = -1, .search = -1};
    for (int64_t row = 0; row < graph.rows && context->status == KM_OK && !poll_stopped(&job);
         row++)
        add_row(&job, row);
    km_free(job.columns);
    km_free(job.heap);
    km_free(job.scanned);
}
