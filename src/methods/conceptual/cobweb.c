/* Growing the tree of cobweb.h. At each node, a row takes whichever of four operators gives the
 * children the highest category utility: join the best child, become a new child, merge the best
 * two children, or split the best one into its own children. */
#include "methods/conceptual/cobweb.h"

#include <string.h>

/* A row joins a leaf if that loses less of the score, as a number does that is within a fiftieth of
 * the acuity. Finer distinctions would tie at every node, and sorted rows would then form a chain.
 */
#define LEAST_LOSS 1e-4

enum { NONE = -1 };
typedef enum { JOIN, CREATE, MERGE, SPLIT } operation;

/* While the tree grows, children are linked lists, and so are the nodes that are not in use. */
typedef struct {
    const km_concept_layout *layout;
    double *concepts, *scratch;
    int32_t *first, *next;
    int32_t unused, n_unused;
} growing_tree;

/* What one pass over a node's children finds for a row. */
typedef struct {
    int32_t count, best[2];
    double gains[2], total_score;
} ranking;

static double *concept_of(const growing_tree *tree, int32_t node) {
    return tree->concepts + node * tree->layout->width;
}

/* Returns the link that ends a node's list of children. */
static int32_t *last_link(growing_tree *tree, int32_t parent) {
    int32_t *link = &tree->first[parent];
    while (*link != NONE) link = &tree->next[*link];
    return link;
}

static void attach(growing_tree *tree, int32_t parent, int32_t child) {
    *last_link(tree, parent) = child;
    tree->next[child] = NONE;
}

static void detach(growing_tree *tree, int32_t parent, int32_t child) {
    int32_t *link = &tree->first[parent];
    while (*link != child) link = &tree->next[*link];
    *link = tree->next[child];
}

static void release(growing_tree *tree, int32_t node) {
    tree->next[node] = tree->unused;
    tree->unused = node, tree->n_unused++;
}

/* Returns a new last child, with no rows. */
static int32_t new_child(growing_tree *tree, int32_t parent) {
    KM_ASSERT(tree->n_unused > 0);
    const int32_t node = tree->unused;
    tree->unused = tree->next[node], tree->n_unused--;
    tree->first[node] = NONE;
    memset(concept_of(tree, node), 0, (size_t)tree->layout->width * sizeof(double));
    attach(tree, parent, node);
    return node;
}

/* A tie goes to the smaller concept, which keeps the tree shallow. */
static int is_better(double gain, const double *stats, double other_gain, const double *other) {
    if (fabs(gain - other_gain) > KM_SCORE_TIE) return gain > other_gain;
    return stats[0] < other[0];
}

static ranking rank_children(const growing_tree *tree, int32_t parent, km_mixed_rows row) {
    ranking r = {0, {NONE, NONE}, {0, 0}, 0};
    for (int32_t child = tree->first[parent]; child != NONE; child = tree->next[child], r.count++) {
        const double *stats = concept_of(tree, child);
        const double gain = km_concept_gain(tree->layout, stats, row);
        r.total_score += km_concept_score(tree->layout, stats);
        for (int place = 0; place < 2; place++) {
            if (r.best[place] == NONE ||
                is_better(gain, stats, r.gains[place], concept_of(tree, r.best[place]))) {
                r.best[1] = r.best[0], r.gains[1] = r.gains[0];
                r.best[place] = child, r.gains[place] = gain;
                break;
            }
        }
    }
    return r;
}

/* The node already holds the row. Utilities are compared without their common factor, the rows. */
static operation choose(const growing_tree *tree, int32_t node, const ranking *r, km_mixed_rows row,
                        double cells) {
    const km_concept_layout *layout = tree->layout;
    const double *best = concept_of(tree, r->best[0]);
    const double excess = r->total_score - km_concept_score(layout, concept_of(tree, node));
    const double without_best = excess - km_concept_score(layout, best);
    double utilities[] = {(excess + r->gains[0]) / r->count, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    if (tree->n_unused > 0 && r->count < KM_MOST_CHILDREN)
        utilities[CREATE] = (excess + cells) / (r->count + 1);
    if (tree->n_unused > 0 && r->count > 2) {
        const double *second = concept_of(tree, r->best[1]);
        km_concept_union(layout, best, second, tree->scratch);
        km_concept_add(layout, tree->scratch, row);
        const double change =
            km_concept_score(layout, tree->scratch) - km_concept_score(layout, second);
        utilities[MERGE] = (without_best + change) / (r->count - 1);
    }
    const ranking below = rank_children(tree, r->best[0], row);
    const int32_t promoted = r->count - 1 + below.count;
    if (below.count > 0 && promoted <= KM_MOST_CHILDREN) {
        const double gain = KM_MAX(below.gains[0], r->gains[1]);
        utilities[SPLIT] = (without_best + below.total_score + gain) / promoted;
    }
    operation chosen = JOIN;
    for (int other = CREATE; other <= SPLIT; other++) {
        if (utilities[other] > utilities[chosen] + KM_SCORE_TIE) chosen = (operation)other;
    }
    return chosen;
}

/* A row that agrees with a leaf in every cell joins it. Any other becomes its sibling. */
static void add_to_leaf(growing_tree *tree, int32_t leaf, km_mixed_rows row, double cells) {
    double *stats = concept_of(tree, leaf);
    if (tree->n_unused >= 2 && km_concept_gain(tree->layout, stats, row) < cells - LEAST_LOSS) {
        const size_t bytes = (size_t)tree->layout->width * sizeof *stats;
        memcpy(concept_of(tree, new_child(tree, leaf)), stats, bytes);
        km_concept_add(tree->layout, concept_of(tree, new_child(tree, leaf)), row);
    }
    km_concept_add(tree->layout, stats, row);
}

/* Applies operators at a node that has children, and returns the child that is to take the row. */
static int32_t choose_child(growing_tree *tree, int32_t node, km_mixed_rows row, double cells) {
    for (;;) {
        const ranking r = rank_children(tree, node, row);
        const operation chosen = choose(tree, node, &r, row, cells);
        if (chosen == JOIN) return r.best[0];
        if (chosen == CREATE) return new_child(tree, node);
        if (chosen == MERGE) {
            const int32_t merged = new_child(tree, node);
            km_concept_union(tree->layout, concept_of(tree, r.best[0]), concept_of(tree, r.best[1]),
                             concept_of(tree, merged));
            for (int place = 0; place < 2; place++) {
                detach(tree, node, r.best[place]);
                attach(tree, merged, r.best[place]);
            }
            return merged;
        }
        detach(tree, node, r.best[0]);
        *last_link(tree, node) = tree->first[r.best[0]];
        release(tree, r.best[0]);
    }
}

static void add_row(growing_tree *tree, km_mixed_rows row) {
    const double cells = (double)km_filled_cells(tree->layout, row);
    if (cells == 0) return;
    int32_t node = 0;
    while (tree->first[node] != NONE) {
        km_concept_add(tree->layout, concept_of(tree, node), row);
        node = choose_child(tree, node, row, cells);
    }
    add_to_leaf(tree, node, row, cells);
}

static void link_nodes(growing_tree *linked, const km_concept_tree *tree, int32_t capacity) {
    for (int32_t node = 0; node < tree->count; node++) {
        const int32_t start = tree->starts[node], end = tree->starts[node + 1];
        linked->first[node] = start < end ? start : NONE;
        for (int32_t child = start; child < end; child++)
            linked->next[child] = child + 1 < end ? child + 1 : NONE;
    }
    for (int32_t node = capacity - 1; node >= tree->count; node--) release(linked, node);
}

static void number_nodes(const growing_tree *linked, km_concept_tree *tree, int32_t *places) {
    places[0] = 0, tree->count = 1;
    for (int32_t at = 0; at < tree->count; at++) {
        tree->starts[at] = tree->count;
        for (int32_t child = linked->first[places[at]]; child != NONE; child = linked->next[child])
            places[tree->count++] = child;
    }
    tree->starts[tree->count] = tree->count;
}

void km_grow_concepts(km_context *context, km_concept_tree *tree, int32_t capacity,
                      const km_mixed_rows *rows, int32_t *places) {
    KM_ASSERT(0 < tree->count && tree->count <= capacity);
    growing_tree linked = {.layout = &tree->layout, .concepts = tree->concepts, .unused = NONE};
    linked.scratch = km_allocate(context, tree->layout.width, sizeof *linked.scratch);
    linked.first = km_allocate(context, capacity, sizeof *linked.first);
    linked.next = km_allocate(context, capacity, sizeof *linked.next);
    if (context->status == KM_OK) {
        link_nodes(&linked, tree, capacity);
        for (int64_t row = 0; row < rows->count && !km_stopped(context, 0); row++)
            add_row(&linked, km_mixed_row(&tree->layout, rows, row));
        number_nodes(&linked, tree, places);
    }
    km_free(linked.scratch), km_free(linked.first), km_free(linked.next);
}

enum { TASK_ROWS = 256 };

typedef struct {
    const km_concept_tree *tree;
    const km_mixed_rows *rows;
    int32_t *leaves;
} descent;

static int32_t best_child(const km_concept_tree *tree, int32_t node, km_mixed_rows row) {
    const int64_t width = tree->layout.width;
    int32_t best = NONE;
    double most = 0;
    for (int32_t child = tree->starts[node]; child < tree->starts[node + 1]; child++) {
        const double *stats = tree->concepts + child * width;
        const double gain = km_concept_gain(&tree->layout, stats, row);
        if (best == NONE || is_better(gain, stats, most, tree->concepts + best * width))
            best = child, most = gain;
    }
    return best;
}

static void descent_task(void *argument, int64_t task, int thread) {
    const descent *job = argument;
    const int64_t end = KM_MIN((task + 1) * TASK_ROWS, job->rows->count);
    (void)thread;
    for (int64_t at = task * TASK_ROWS; at < end; at++) {
        const km_mixed_rows row = km_mixed_row(&job->tree->layout, job->rows, at);
        int32_t node = 0;
        for (int32_t child; (child = best_child(job->tree, node, row)) != NONE;) node = child;
        job->leaves[at] = node;
    }
}

void km_find_concepts(km_context *context, const km_concept_tree *tree, const km_mixed_rows *rows,
                      int32_t *leaves) {
    descent job = {tree, rows, leaves};
    const int64_t columns = tree->layout.numeric + tree->layout.categorical;
    const double cycles = 10 * (double)rows->count * (double)(columns * KM_MIN(tree->count, 30));
    km_parallel_for(context, km_divide_up(rows->count, TASK_ROWS), cycles, descent_task, &job);
}
