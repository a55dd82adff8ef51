/* Hartigan's method (1975): move one row at a time to the cluster where it costs least once both
 * centers have followed. Lloyd's algorithm ignores that shift, so these moves improve its fixed
 * points, and the more so the fewer rows a cluster has. The search in repair.h uses them. */
#ifndef KM_HARTIGAN_H
#define KM_HARTIGAN_H

#include "kmeans/partition.h"

/* The rows that a pass moved, and the distances that it computed to find them. */
typedef struct {
    int64_t moves, distances;
} km_hartigan_counts;

/* One pass over a measured partition, which then needs measuring again if a row has moved.
 *
 * is_live [clusters] is the live set of Hartigan and Wong (1979): a move is tried only if one of
 * its two clusters is in it. On return it marks the clusters that this pass has changed. */
km_hartigan_counts km_hartigan_pass(km_context *context, km_partition *partition, uint8_t *is_live);

#endif
