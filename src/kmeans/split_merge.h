/* Split-and-merge moves, as in ISODATA (Ball and Hall 1965): one center leaves a place where it is
 * little needed, by merging its cluster into a neighbor, and takes half of another cluster.
 *
 * This file finds a good split and the cheapest merge for each cluster of a partition. Their gains
 * and costs are exact for the partition, and add up over moves that share no cluster. The Lloyd
 * steps that follow a move can only gain more. The search in repair.h chooses the moves. */
#ifndef KM_SPLIT_MERGE_H
#define KM_SPLIT_MERGE_H

#include "kmeans/partition.h"

typedef struct {
    double mass;
    double split_gain; /* 0 if the cluster has no split */
    double merge_cost; /* infinite if its center must stay */
    int32_t partner;   /* the cluster that it would merge into; itself if it has no mass */
} km_cluster_moves;

/* A partition's centers, and the moves that it offers. */
typedef struct {
    int64_t kept;               /* so many leading centers are never merged away */
    double *centers;            /* [clusters][columns] */
    double *halves;             /* [clusters][2][columns] the centers of a split, heavier first */
    km_cluster_moves *clusters; /* [clusters] */
    int is_set;
} km_split_merge;

/* The result must be freed even if this fails. */
km_split_merge km_split_merge_new(km_context *context, const km_objective *objective, int64_t kept);
void km_split_merge_free(km_split_merge *moves);

/* Finds the moves of a measured partition. A cluster whose center has not moved keeps its split. */
void km_split_merge_set(km_context *context, km_split_merge *moves, km_partition *partition);

/* These make a move in centers [clusters][columns]. The first frees the center of `cluster`, and
 * the second gives the center `freed` its new place. */
void km_apply_merge(const km_objective *objective, const km_split_merge *moves, int64_t cluster,
                    double *centers);
void km_apply_split(const km_objective *objective, const km_split_merge *moves, int64_t cluster,
                    int64_t freed, double *centers);

#endif
