/* Assignment for few columns: each box of rows passes on only the centers that may be nearest
 * somewhere in it, and a box left with one center is not read. */
#ifndef KM_BOXES_H
#define KM_BOXES_H

#include "matrix/distances.h"
#include "assign/plan.h"
#include "assign/morton_tree.h"

/* The labels in the tree's order, so that only changes are scattered. Starts as zeros, and is
 * void once anything else has written the labels. */
typedef struct {
    int32_t *labels; /* [leaves][KM_LEAF] */
    int32_t *owners; /* [leaves] the label of all its rows if known, else -1 */
} km_box_labels;

/* Updates labels [rows] and adds to `work`. Returns 0, having done nothing, if a row or a center
 * lies beyond the frame. */
int km_assign_by_boxes(km_context *context, km_data *data, const km_points *points,
                       km_box_labels *known, int32_t *labels, km_work *work);
void km_box_labels_free(km_box_labels *known);

#endif
