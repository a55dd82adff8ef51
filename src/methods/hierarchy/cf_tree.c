#include "methods/hierarchy/cf_tree.h"

#include <math.h>

#include "methods/hierarchy/panels.h"

/* Ctrl-C is polled after about so many values have been compared. */
enum { POLL_VALUES = 1 << 22 };

/* An entry outside the tree. */
typedef struct {
    const double *mean;
    double weight, deviation;
    int32_t child;
} feature;

typedef struct {
    int32_t node, entry;
} step;

typedef struct {
    km_context *context;
    km_cf_tree tree;
    step *path;       /* [max_nodes] from the root to a leaf */
    double *mean;     /* [columns] */
    feature *moved;   /* [slots] the entries of a node that splits */
    double *points;   /* [slots][columns] their means */
    double *sq_dists; /* [8][slots] */
} inserter;

KM_INLINE int64_t slot_of(const km_cf_tree *tree, int32_t node, int32_t entry) {
    return (int64_t)node * tree->slots + entry;
}

static void write_entry(km_cf_tree *tree, int64_t slot, feature entry) {
    km_panel_write(tree->means, tree->columns, slot, entry.mean);
    tree->weights[slot] = entry.weight;
    tree->deviations[slot] = entry.deviation;
    tree->children[slot] = entry.child;
}

static void append(km_cf_tree *tree, int32_t node, feature entry) {
    KM_ASSERT(tree->counts[node] < tree->slots);
    write_entry(tree, slot_of(tree, node, tree->counts[node]++), entry);
}

/* West's (1979) update of a weighted mean. */
KM_INLINE void add_to_mean(km_cf_tree *tree, int64_t slot, feature row) {
    double *restrict mean = km_panel_point(tree->means, tree->columns, slot);
    const double share = row.weight / (tree->weights[slot] += row.weight);
    for (int64_t j = 0; j < tree->columns; j++) mean[8 * j] += (row.mean[j] - mean[8 * j]) * share;
}

/* The entry that stands for a node in its parent. Its mean lasts until the next call. */
static feature summary(inserter *job, int32_t node) {
    const km_cf_tree *tree = &job->tree;
    const int64_t first = slot_of(tree, node, 0);
    double weight = tree->weights[first];
    km_panel_read(tree->means, tree->columns, first, job->mean);
    for (int64_t slot = first + 1; slot < first + tree->counts[node]; slot++) {
        const double *own = km_panel_point(tree->means, tree->columns, slot);
        const double share = tree->weights[slot] / (weight += tree->weights[slot]);
        for (int64_t j = 0; j < tree->columns; j++)
            job->mean[j] += (own[8 * j] - job->mean[j]) * share;
    }
    return (feature){job->mean, weight, 0, node};
}

/* out [count][slots] = the squared distances from the moved entries, from `first` on, to the first
 * `end` entries of the node that they came from. */
static void distances_from(const inserter *job, int32_t node, int32_t first, int32_t count,
                           int32_t end, double *out) {
    const km_cf_tree *tree = &job->tree;
    const km_rows moved = km_matrix_rows(job->points, tree->counts[node], tree->columns);
    const double *panels = km_panel_point(tree->means, tree->columns, slot_of(tree, node, 0));
    job->context->kernels->distance_block(KM_SQUARED, &moved, first, count, panels, NULL,
                                          km_round_up(end, 8), NULL,
                                          &(km_output){KM_F64, out, tree->slots});
}

KM_INLINE double largest_of_eight(const double *values) {
    double halves[4];
    for (int i = 0; i < 4; i++) halves[i] = KM_MAX(values[i], values[i + 4]);
    return KM_MAX(KM_MAX(halves[0], halves[2]), KM_MAX(halves[1], halves[3]));
}

/* Changes the signs of the margins nearest to zero, until each sign has a quarter of them. In many
 * columns one side often gets a single entry, and the other would split again at once. */
static void balance(double *margins, int32_t count) {
    int32_t n_negative = 0;
    for (int32_t i = 0; i < count; i++) n_negative += margins[i] < 0;
    const int needs_negative = 2 * n_negative < count;
    for (int32_t n = KM_MIN(n_negative, count - n_negative); n < count / 4; n++) {
        int32_t best = -1;
        for (int32_t i = 0; i < count; i++) {
            if ((margins[i] < 0) == needs_negative) continue;
            if (best < 0 || fabs(margins[i]) < fabs(margins[best])) best = i;
        }
        margins[best] = needs_negative ? -1 : 1;
    }
}

/* Shares a node's entries between two nodes, around its farthest pair. `left` may be the node. */
static void split(inserter *job, int32_t node, int32_t left, int32_t right) {
    km_cf_tree *tree = &job->tree;
    const int32_t count = tree->counts[node];
    double *to_one = job->sq_dists, *to_other = to_one + tree->slots, farthest = -1;
    int32_t one = 0, other = 1;
    for (int32_t i = 0; i < count; i++) {
        const int64_t slot = slot_of(tree, node, i);
        double *mean = job->points + i * tree->columns;
        km_panel_read(tree->means, tree->columns, slot, mean);
        job->moved[i] =
            (feature){mean, tree->weights[slot], tree->deviations[slot], tree->children[slot]};
    }
    for (int32_t i = 0; i < count; i++) {
        if (i % 8 == 0) distances_from(job, node, i, KM_MIN(8, count - i), i + 8, job->sq_dists);
        const double *sq_dists = job->sq_dists + (int64_t)(i % 8) * tree->slots;
        for (int32_t first = 0; first < i; first += 8) {
            if (largest_of_eight(sq_dists + first) <= farthest) continue;
            for (int32_t j = first; j < KM_MIN(first + 8, i); j++) {
                if (sq_dists[j] > farthest) farthest = sq_dists[j], one = j, other = i;
            }
        }
    }
    distances_from(job, node, one, 1, count, to_one);
    distances_from(job, node, other, 1, count, to_other);
    double *margins = to_one; /* negative for the left */
    for (int32_t i = 0; i < count; i++) margins[i] -= to_other[i];
    if (margins[one] == 0) margins[one] = -1;
    /* Under a fixed radius the split stays the paper's, so that the subclusters do. */
    if (tree->max_rise > 0 || tree->max_sq_radius == 0) balance(margins, count);
    tree->counts[node] = tree->counts[left] = tree->counts[right] = 0;
    for (int32_t i = 0; i < count; i++) {
        append(tree, margins[i] < 0 ? left : right, job->moved[i]);
    }
}

/* Starts a subcluster in the leaf at this depth of the path, and splits the nodes that overflow.
 * Returns the depth of the highest node that changed, or -1 if there is no room. */
static int32_t add_subcluster(inserter *job, int32_t depth, feature row) {
    km_cf_tree *tree = &job->tree;
    int32_t top = depth;
    while (top >= 0 && tree->counts[job->path[top].node] == tree->branching) top--;
    const int32_t new_nodes = depth - top + (top < 0);
    if (tree->n_subclusters >= tree->max_subclusters ||
        new_nodes > tree->max_nodes - tree->n_nodes) {
        return -1;
    }
    tree->n_subclusters++;
    append(tree, job->path[depth].node, row);
    for (; depth > KM_MAX(top, 0); depth--) {
        const step parent = job->path[depth - 1];
        const int32_t node = job->path[depth].node, sibling = tree->n_nodes++;
        split(job, node, node, sibling);
        write_entry(tree, slot_of(tree, parent.node, parent.entry), summary(job, node));
        append(tree, parent.node, summary(job, sibling));
    }
    if (top < 0) {
        const int32_t left = tree->n_nodes++, right = tree->n_nodes++;
        split(job, 0, left, right);
        append(tree, 0, summary(job, left));
        append(tree, 0, summary(job, right));
    }
    return depth;
}

/* Returns whether there was room. If not, the tree is unchanged. */
KM_INLINE int insert(inserter *job, feature row) {
    km_cf_tree *tree = &job->tree;
    if (tree->counts[0] == 0) {
        job->path[0].node = 0;
        return add_subcluster(job, 0, row) >= 0;
    }
    const int by_rise = tree->max_rise > 0;
    int32_t depth = 0;
    int64_t slot;
    double cost;
    for (int32_t node = 0;; depth++) {
        const int64_t first = slot_of(tree, node, 0);
        const int is_weighted = by_rise && tree->children[first] == 0;
        const int32_t entry = job->context->kernels->nearest_point(
            tree->means + first * tree->columns, tree->counts[node], tree->columns, row.mean,
            is_weighted ? tree->weights + first : NULL, row.weight, &cost);
        job->path[depth] = (step){node, entry};
        slot = first + entry;
        if ((node = tree->children[slot]) == 0) break;
    }
    const double weight = tree->weights[slot] + row.weight;
    const double rise = row.weight * (by_rise ? cost : cost * (tree->weights[slot] / weight));
    const double deviation = tree->deviations[slot] + row.deviation + rise;
    if (rise <= tree->max_rise || deviation <= tree->max_sq_radius * weight) {
        tree->deviations[slot] = deviation;
        depth++;
    } else if ((depth = add_subcluster(job, depth, row)) < 0) {
        return 0;
    }
    for (const step *at = job->path; at < job->path + depth; at++) {
        add_to_mean(tree, slot_of(tree, at->node, at->entry), row);
    }
    return 1;
}

int64_t km_cf_insert(km_context *context, km_cf_tree *tree, const km_rows *rows, int64_t first,
                     const double *weights, const double *deviations) {
    KM_ASSERT(rows->columns == tree->columns && tree->slots > tree->branching);
    const int64_t columns = tree->columns, slots = tree->slots;
    inserter job = {
        .context = context,
        .tree = *tree,
        .path = km_allocate(context, tree->max_nodes, sizeof(step)),
        .mean = km_allocate(context, columns, sizeof(double)),
        .moved = km_allocate(context, slots, sizeof(feature)),
        .points = km_allocate(context, slots * columns, sizeof(double)),
        .sq_dists = km_allocate(context, 8 * slots, sizeof(double)),
    };
    double *buffer = km_allocate(context, columns, sizeof(double));
    const int is_in_place = rows->type == KM_F64 && !rows->starts;
    int64_t row = first;
    for (int64_t work = 0; row < rows->count && context->status == KM_OK; row++) {
        const double weight = weights ? weights[row] : 1;
        if (weight == 0) continue;
        if (!is_in_place) km_read_row(rows, row, buffer);
        const double *mean =
            is_in_place ? (const double *)km_row_at(KM_F64, rows, row).values : buffer;
        if (!insert(&job, (feature){mean, weight, deviations ? deviations[row] : 0, 0})) break;
        if ((work += slots * columns) > POLL_VALUES) work = 0, km_stopped(context, 0);
    }
    *tree = job.tree;
    km_free(buffer);
    km_free(job.sq_dists);
    km_free(job.points);
    km_free(job.moved);
    km_free(job.mean);
    km_free(job.path);
    return row;
}

int64_t km_cf_leaves(const km_cf_tree *tree, double *means, double *weights, double *deviations) {
    int64_t count = 0;
    for (int32_t node = 0; node < tree->n_nodes; node++) {
        const int64_t first = slot_of(tree, node, 0), end = first + tree->counts[node];
        for (int64_t slot = first; slot < end; slot++) {
            if (tree->children[slot] != 0) continue;
            if (means) {
                km_panel_read(tree->means, tree->columns, slot, means + count * tree->columns);
                weights[count] = tree->weights[slot], deviations[count] = tree->deviations[slot];
            }
            count++;
        }
    }
    return count;
}
