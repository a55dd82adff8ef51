#include "neighbors/nearest_search.h"

#include <math.h>

/* So many points descend together, so that their loads overlap. */
enum { BATCH = 16 };

typedef struct {
    double sq_dist;
    int32_t row;
    int64_t distances;
} search;

/* The reference formula, which has one column in each lane here. The unused lanes hold minus zero,
 * whose addition the compiler can drop. */
KM_INLINE double sum_of_squares(int columns, const double *differences) {
    double lanes[KM_EXACT_LANES];
    for (int j = 0; j < KM_EXACT_LANES; j++)
        lanes[j] = j < columns ? differences[j] * differences[j] : -0.0;
    return km_add_lanes(lanes);
}

KM_INLINE double sq_dist_to_box(int columns, const km_kd_tree *tree, int32_t node,
                                const double *point) {
    const double *low = tree->boxes + 2 * columns * (int64_t)node, *high = low + columns;
    double gaps[KM_NEAREST_COLUMNS];
    for (int j = 0; j < columns; j++) {
        const double raised = KM_MAX(point[j], low[j]);
        gaps[j] = point[j] - KM_MIN(raised, high[j]);
    }
    return sum_of_squares(columns, gaps);
}

KM_INLINE void scan_leaf(int columns, const km_kd_tree *tree, int32_t leaf, const double *point,
                         search *found) {
    const km_node span = tree->nodes[leaf];
    const int32_t count = span.end - span.first, *rows = tree->order + span.first;
    const double *values = tree->values + (int64_t)span.first * columns;
    double sq_dists[KM_SMALL_LEAF], least = INFINITY;
    KM_ASSERT(count <= KM_SMALL_LEAF);
    for (int32_t i = 0; i < count; i++) {
        double differences[KM_NEAREST_COLUMNS];
        for (int j = 0; j < columns; j++) differences[j] = point[j] - values[i * columns + j];
        sq_dists[i] = sum_of_squares(columns, differences);
        least = KM_MIN(sq_dists[i], least);
    }
    found->distances += count;
    if (least > found->sq_dist) return;
    uint32_t row = least == found->sq_dist ? (uint32_t)found->row : UINT32_MAX;
    for (int32_t i = 0; i < count; i++) {
        const uint32_t tied = (uint32_t)rows[i] | -(uint32_t)(sq_dists[i] > least);
        row = KM_MIN(row, tied);
    }
    found->sq_dist = least, found->row = (int32_t)row;
}

/* Returns 0 for a leaf. */
KM_INLINE int32_t child_toward(const km_node *node, const double *point) {
    return node->child + ((node->child != 0) & (point[node->column] >= node->split));
}

/* A first child has an odd number. */
KM_INLINE int32_t sibling(int32_t node) { return ((node - 1) ^ 1) + 1; }

/* Searches under a node, depth first and the nearer child first. */
KM_INLINE void search_under(int columns, const km_kd_tree *tree, int32_t top, const double *point,
                            search *found) {
    int32_t stack[KM_MOST_LEVELS];
    stack[0] = top;
    for (int size = 1; size > 0;) {
        int32_t node = stack[--size];
        while (found->distances++, sq_dist_to_box(columns, tree, node, point) <= found->sq_dist) {
            const km_node *own = tree->nodes + node;
            if (!own->child) {
                scan_leaf(columns, tree, node, point, found);
                break;
            }
            const double gap = point[own->column] - own->split;
            node = child_toward(own, point);
            stack[size] = sibling(node);
            size += gap * gap <= found->sq_dist;
        }
    }
}

KM_INLINE int64_t search_batch(int columns, const km_kd_tree *tree,
                               double (*points)[KM_NEAREST_COLUMNS], int32_t count,
                               int32_t *nearest) {
    int32_t leaves[BATCH];
    for (int32_t i = 0; i < count; i++) leaves[i] = 0;
    for (int32_t moved = 1; moved;) {
        moved = 0;
        for (int32_t i = 0; i < count; i++) {
            const int32_t child = child_toward(tree->nodes + leaves[i], points[i]);
            leaves[i] = KM_MAX(leaves[i], child), moved |= child;
        }
    }
    search found = {0};
    for (int32_t i = 0; i < count; i++) {
        found.sq_dist = INFINITY;
        scan_leaf(columns, tree, leaves[i], points[i], &found);
        /* The other side of each plane above the leaf, if that is near enough. */
        int32_t others[KM_MOST_LEVELS], n_others = 0;
        for (int32_t node = leaves[i]; node > 0; node = tree->nodes[node].parent) {
            const km_node *above = tree->nodes + tree->nodes[node].parent;
            const double gap = points[i][above->column] - above->split;
            others[n_others] = sibling(node);
            n_others += gap * gap <= found.sq_dist;
        }
        for (int32_t other = 0; other < n_others; other++)
            search_under(columns, tree, others[other], points[i], &found);
        nearest[i] = found.row;
    }
    return found.distances;
}

int64_t km_kd_tree_nearest(const km_kd_tree *tree, const km_rows *points, int64_t first,
                           int32_t count, int32_t *nearest) {
    KM_ASSERT(tree->boxes && tree->space.metric == KM_SQUARED && !points->starts);
    KM_ASSERT(points->columns == tree->space.rows.columns && points->columns <= KM_NEAREST_COLUMNS);
    int64_t distances = 0;
    for (int32_t done = 0; done < count; done += BATCH) {
        const int32_t size = KM_MIN(BATCH, count - done);
        double batch[BATCH][KM_NEAREST_COLUMNS];
        for (int32_t i = 0; i < size; i++) km_read_row(points, first + done + i, batch[i]);
#define FOR_COLUMNS(n) \
    if (points->columns == (n)) distances += search_batch(n, tree, batch, size, nearest + done)
        FOR_COLUMNS(1);
        FOR_COLUMNS(2);
        FOR_COLUMNS(3);
        FOR_COLUMNS(4);
        FOR_COLUMNS(5);
        FOR_COLUMNS(6);
        FOR_COLUMNS(7);
        FOR_COLUMNS(8);
#undef FOR_COLUMNS
    }
    return distances;
}
