/* The passes of condensed_tree.h. The tree is condensed from the bottom up, while union-find merges
 * the edges in ascending order, so the full dendrogram is never built. */
#include "methods/density/condensed_tree.h"

#include <math.h>
#include <string.h>

enum { POLL_EDGES = 1 << 14, PREFETCH_EDGES = 16 };
/* In place of a node: the component is too small for one, or has just joined several. */
enum { NO_NODE = -1, SEVERAL_NODES = -2 };

/* A row in the union-find forest. `size` and `node` hold only at a root. */
typedef struct {
    int32_t parent, size, node;
    int32_t next; /* the rows of a component without a node form a circular list */
} member;

/* A component as it was below the current level. */
typedef struct {
    int32_t root, size, node;
} piece;

typedef struct {
    member *members;
    piece *pieces; /* those that the edges of the current level touch */
    int64_t min_size;
    km_condensed_tree *tree;
    int32_t *homes;
    double *levels;
} condenser;

static int32_t root_of(member *members, int64_t row) {
    while (members[row].parent != row) {
        row = members[row].parent = members[members[row].parent].parent;
    }
    return (int32_t)row;
}

/* Lists the components of these rows once each, and returns their number. */
static int64_t list_pieces(condenser *c, const int64_t *rows, int64_t count) {
    int64_t found = 0;
    for (int64_t at = 0; at < count; at++) {
        const int32_t root = root_of(c->members, rows[at]);
        member *m = c->members + root;
        if (m->size > 0) c->pieces[found++] = (piece){root, m->size, m->node};
        m->size = 0; /* marks it as listed */
    }
    for (int64_t at = 0; at < found; at++) c->members[c->pieces[at].root].size = c->pieces[at].size;
    return found;
}

static void join(member *members, int64_t one, int64_t other) {
    member *a = members + root_of(members, one), *b = members + root_of(members, other);
    KM_ASSERT(a != b);
    member *large = a->size < b->size ? b : a, *small = a->size < b->size ? a : b;
    large->node = a->node == NO_NODE ? b->node : b->node == NO_NODE ? a->node : SEVERAL_NODES;
    large->size += small->size;
    small->parent = large->parent;
}

static void set_birth(km_condensed_tree *tree, piece child, int32_t parent, double level) {
    tree->parents[child.node] = parent;
    tree->sizes[child.node] = child.size;
    tree->births[child.node] = level;
    tree->stabilities[child.node] -= child.size / level;
    if (tree->deaths[child.node] == 0) tree->deaths[child.node] = level;
}

/* Records what becomes of a piece, now that all edges of its level are joined. */
static void place(condenser *c, piece p, double level) {
    km_condensed_tree *tree = c->tree;
    member *whole = c->members + root_of(c->members, p.root);
    if (whole->size < c->min_size) {
        const int32_t next = whole->next; /* Swapping successors joins two circular lists. */
        whole->next = c->members[p.root].next;
        c->members[p.root].next = next;
        return;
    }
    if (whole->node < 0) {
        whole->node = tree->count++;
        tree->deaths[whole->node] = tree->stabilities[whole->node] = 0;
    }
    const int32_t node = whole->node;
    if (p.node == node) return;
    if (tree->deaths[node] == 0) tree->deaths[node] = level;
    tree->stabilities[node] += level > 0 ? p.size / level : HUGE_VAL;
    if (p.node != NO_NODE) {
        set_birth(tree, p, node, level);
        return;
    }
    for (int32_t row = p.root, left = p.size; left > 0; row = c->members[row].next, left--) {
        c->homes[row] = node;
        c->levels[row] = level;
    }
}

static void condense(km_context *context, condenser *c, int64_t rows, const int64_t *pairs,
                     const double *lengths) {
    for (int32_t row = 0; row < rows; row++) c->members[row] = (member){row, 1, NO_NODE, row};
    for (int64_t first = 0, end = 0, poll = 0; first < rows - 1; first = end) {
        if (first >= poll) {
            if (km_stopped(context, 0)) return;
            poll = first + POLL_EDGES;
        }
        do {
            const int64_t *later = pairs + 2 * KM_MIN(end + PREFETCH_EDGES, rows - 2);
            KM_PREFETCH(c->members + later[0]), KM_PREFETCH(c->members + later[1]);
        } while (++end < rows - 1 && lengths[end] == lengths[first]);
        KM_ASSERT(end == rows - 1 || lengths[first] < lengths[end]);
        const int64_t count = list_pieces(c, pairs + 2 * first, 2 * (end - first));
        for (int64_t e = first; e < end; e++) join(c->members, pairs[2 * e], pairs[2 * e + 1]);
        for (int64_t at = 0; at < count; at++) place(c, c->pieces[at], lengths[first]);
    }
    set_birth(c->tree, (piece){0, (int32_t)rows, c->tree->count - 1}, -1, HUGE_VAL);
}

void km_condense_tree(km_context *context, int64_t rows, const int64_t *pairs,
                      const double *lengths, int64_t min_size, km_condensed_tree *tree,
                      int32_t *homes, double *levels) {
    KM_ASSERT(rows >= 2 && min_size >= 2);
    condenser c = {NULL, NULL, KM_MIN(min_size, rows), tree, homes, levels};
    c.members = km_allocate(context, rows, sizeof *c.members);
    c.pieces = km_allocate(context, rows, sizeof *c.pieces);
    tree->count = 0;
    if (context->status == KM_OK) condense(context, &c, rows, pairs, lengths);
    km_free(c.members);
    km_free(c.pieces);
}

/* Turns marks, where owners[node] == node, into owners. Of nested marks the highest counts. */
static void inherit(const km_condensed_tree *tree, int32_t *owners) {
    for (int32_t node = tree->count - 2; node >= 0; node--) {
        if (owners[tree->parents[node]] >= 0) owners[node] = owners[tree->parents[node]];
    }
}

/* below [nodes], zeros: becomes the most stability that each node's descendants can give. */
static void mark_excess_of_mass(const km_condensed_tree *tree, km_selection selection,
                                double *below, int32_t *owners) {
    const int32_t root = tree->count - 1;
    int64_t root_size = 0; /* As a cluster, the root keeps about the rows of its children. */
    for (int32_t node = 0; node <= root; node++) {
        const int64_t size = node == root ? root_size : tree->sizes[node];
        const int wins = size <= selection.max_size && !(below[node] > tree->stabilities[node]) &&
                         (node < root || selection.allows_root);
        owners[node] = wins ? node : -1;
        if (node < root) below[tree->parents[node]] += wins ? tree->stabilities[node] : below[node];
        if (tree->parents[node] == root) root_size += size;
    }
}

static void mark_leaves(const km_condensed_tree *tree, int32_t *owners) {
    const int32_t root = tree->count - 1;
    for (int32_t node = 0; node < root; node++) owners[node] = node;
    for (int32_t node = 0; node < root; node++) owners[tree->parents[node]] = -1;
    owners[root] = -1;
}

/* Marks the parent of each cluster that is born below epsilon, and so on upward. A parent born at
 * exactly epsilon passes the mark on too, as in scikit-learn. */
static void undo_splits(const km_condensed_tree *tree, km_selection selection, int32_t *owners) {
    enum { REACHED = -2 };
    const int32_t root = tree->count - 1;
    for (int32_t node = 0; node <= root; node++) {
        const int is_reached = owners[node] == REACHED;
        if (is_reached) owners[node] = node;
        if (owners[node] != node || node == root) continue;
        const double birth = tree->births[node];
        const int is_early = is_reached ? birth <= selection.epsilon : birth < selection.epsilon;
        if (is_early && (tree->parents[node] < root || selection.allows_root)) {
            owners[tree->parents[node]] = REACHED;
        }
    }
}

void km_select_clusters(km_context *context, const km_condensed_tree *tree, km_selection selection,
                        int32_t *owners) {
    double *below = km_allocate_zeros(context, tree->count, sizeof *below);
    if (!below) return;
    if (selection.takes_leaves) {
        mark_leaves(tree, owners);
    } else {
        mark_excess_of_mass(tree, selection, below, owners);
    }
    inherit(tree, owners);
    undo_splits(tree, selection, owners);
    inherit(tree, owners);
    km_free(below);
}

void km_least_deaths(const km_condensed_tree *tree, double *out) {
    memcpy(out, tree->deaths, (size_t)tree->count * sizeof *out);
    for (int32_t node = 0; node < tree->count - 1; node++) {
        out[tree->parents[node]] = KM_MIN(out[tree->parents[node]], out[node]);
    }
}
