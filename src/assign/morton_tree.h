/* A tree of bounding boxes over rows of few columns, for strategies/boxes.c.
 *
 * The rows are radix-sorted in Morton order (the Z-order curve), which keeps near rows together,
 * and cut into leaves of KM_LEAF. Each level above encloses KM_FAN boxes of the one below. This is
 * much quicker to build than a k-d tree. The tree is cached in km_data, so restarts share it. */
#ifndef KM_MORTON_TREE_H
#define KM_MORTON_TREE_H

#include "matrix/packed_cache.h"

enum { KM_FAN = 4, KM_LEVELS = 5 };

/* Box i of a level holds boxes KM_FAN i and up of the level below; level 0 holds the leaves. */
struct km_morton_tree {
    KM_ATOMIC int has_rows_out_of_range; /* if so, the tree must not be used */
    int64_t counts[KM_LEVELS];
    km_box *boxes[KM_LEVELS];
    int32_t *rows;      /* [leaves][KM_LEAF]; the last leaf is filled with repeats */
    float *coordinates; /* [leaves][columns][KM_LEAF], in scaled coordinates */
};

/* Builds data->tree if it is not there. */
void km_data_tree(km_context *context, km_data *data);
void km_morton_tree_free(km_morton_tree *tree);

#endif
