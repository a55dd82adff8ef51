/* Triangle-inequality pruning with grouped bounds, as in Yinyang k-means (Ding et al. 2015). With
 * one group it is Hamerly's method (2010). assign/filter_verify.c runs it before filter.h.
 *
 * Each row keeps an upper bound on the distance to its center, and a lower bound for each group of
 * centers. A center that has moved by p is no more than p nearer or farther. So a group is a
 * candidate again only when its bound, less its drift, falls to the upper one. A lower bound is not
 * rewritten in each pass: it is stamped with its epoch, and read together with the farthest that a
 * center of its group has drifted since. Rows lie across the lanes. */
#ifndef KM_KERNEL_GROUP_BOUNDS_H
#define KM_KERNEL_GROUP_BOUNDS_H

#include "kernels/filter/error_bounds.h"

/* As km_stamp, for bounds that are already in its range. */
KM_INLINE vf stamp(vf lower, int epoch) {
    vi bits = vi_from_bits(vf_mul(lower, vf_set(KM_STAMP_ROOM)));
    return vf_from_bits(vi_or(vi_and(bits, vi_set(-KM_EPOCHS)), vi_set(epoch)));
}

/* The lists of pending rows and vectors, as they are built. */
typedef struct {
    int32_t rows, vectors;
} pending_counts;

KM_INLINE void set_pending(km_block *block, int32_t vector, unsigned bits, pending_counts *counts) {
    block->pending_masks[vector] = (uint16_t)bits;
    block->live[counts->vectors] = vector;
    counts->vectors += bits != 0;
    counts->rows = append(block->pending, counts->rows, vi_count_from(vector * LANES), bits);
}

KM_INLINE void end_pending(km_block *block, pending_counts counts) {
    block->pending_count = counts.rows;
    block->live_count = counts.vectors;
}

/* Starts a block with no bounds: every row is pending, and every group is a candidate. */
static void reset_bounds(km_block *block, int64_t groups) {
    KM_ASSERT(block->count <= KM_BLOCK);
    pending_counts counts = {0, 0};
    for (int32_t i = 0, vector = 0; i < block->count; i += LANES, vector++) {
        const unsigned bits = first_bits(block->count - i);
        uint16_t *candidate_masks = block->candidate_masks + vector * groups;
        float *lower = km_lower(block, groups, i, 0);
        for (int64_t group = 0; group < groups; group++) {
            candidate_masks[group] = (uint16_t)bits;
            vf_store(lower + group * KM_PANEL, vf_set(0));
        }
        vi_store(block->positions + i, vi_set(0));
        vf_store(block->upper + i, vf_set(KM_HUGE));
        set_pending(block, vector, bits, &counts);
    }
    end_pending(block, counts);
}

/* When the epochs start over, every bound is brought up to date. */
KM_INLINE void restamp(float *lower, int64_t groups, const float *drifts) {
    for (int64_t group = 0; group < groups; group++, lower += KM_PANEL, drifts += KM_EPOCHS) {
        vf bound = vf_sub(vf_load(lower), vf_lookup(drifts, vi_from_bits(vf_load(lower))));
        vf_store(lower, stamp(vf_max(bound, vf_set(0)), 0));
    }
}

/* The rows of a vector whose lower bound for a group, less the drift, exceeds their upper one. */
KM_INLINE unsigned ruled_out(vf upper, const float *lower, const float *drifts, int64_t group) {
    const vf bound = vf_load(lower + group * KM_PANEL);
    const vf drift = vf_lookup(drifts + group * KM_EPOCHS, vi_from_bits(bound));
    return vm_bits(vf_less(vf_add(upper, drift), bound));
}

/* Loosens the bounds by the centers' drift, and makes pending each row whose bounds now overlap. */
static void apply_drift(km_block *block, const km_panels *panels, const km_drifts *shared_drifts) {
    const km_drifts drifts = *shared_drifts;
    KM_ASSERT(block->count <= KM_BLOCK && drifts.epoch < KM_EPOCHS);
    const int64_t groups = panels->groups;
    const int32_t count = block->count, *positions = block->positions;
    const int few = panels->count <= KM_PANEL;
    float *uppers = block->upper;
    uint16_t *candidate_masks = block->candidate_masks;
    pending_counts counts = {0, 0};
    for (int32_t i = 0, vector = 0; i < count; i += LANES, vector++, candidate_masks += groups) {
        const vi position = vi_load(positions + i);
        const vf drift = few ? vf_lookup(drifts.last, position) : vf_gather(drifts.last, position);
        const vf upper = vf_madd(vf_load(uppers + i), vf_set(1 + 0x1p-22f), drift);
        vf_store(uppers + i, upper);
        float *lower = km_lower(block, groups, i, 0);
        const unsigned present = first_bits(count - i);
        unsigned pending = 0;
        for (int64_t group = 0; group < groups; group++) {
            const unsigned bits = ~ruled_out(upper, lower, drifts.groups, group) & present;
            candidate_masks[group] = (uint16_t)bits;
            pending |= bits;
        }
        if (drifts.epoch == 0) restamp(lower, groups, drifts.groups);
        set_pending(block, vector, pending, &counts);
    }
    end_pending(block, counts);
}

#endif
