/* Rows of few columns, sorted along a space-filling curve and cut into nested boxes. */
#ifndef KM_MORTON_TREE_H
#define KM_MORTON_TREE_H

#include "matrix/packed_cache.h"

enum { KM_FAN = 4, KM_LEVELS = 5 };

/* Box i of a level holds boxes KM_FAN i and up of the level below; level 0 holds the leaves. */
struct km_morton_tree {
    volatile int has_rows_out_of_range; /* if so, the rest is void */
    int64_t counts[KM_LEVELS];
    km_box *boxes[KM_LEVELS];
    int32_t *rows;      /* [leaves][KM_LEAF]; the last leaf is filled with repeats */
    float *coordinates; /* [leaves][columns][KM_LEAF], in the frame */
};

/* Builds data->tree if it is not there. */
void km_data_tree(km_context *context, km_data *data);
void km_morton_tree_free(km_morton_tree *tree);

#endif
