/* An optional first step of the filter: each pending row meets its own group before the others.
 * assign/filter_verify.c runs it between group_bounds.h and filter.h, where groups are costly.
 *
 * That gives the row a tight upper bound u, on its distance to a center a, which rules out further
 * groups in two ways. A group's lower bound may exceed u. Or the group's gap from a, the least
 * distance from a to one of its centers, may exceed 2u: by the triangle inequality, the row is at
 * least gap - u from each of them (Elkan 2003, lemma 1). Gaps need no earlier pass, so they prune
 * in the first one too. A row's own group is then a guess: the one with the nearest mean. */
#ifndef KM_KERNEL_OWN_GROUP_H
#define KM_KERNEL_OWN_GROUP_H

#include "kernels/filter/filter.h"

/* Puts each row of a block without bounds in the group, of `width` positions, whose mean seems
 * nearest. Any guess is legal. `means` has one group, with a position for each mean. */
static void guess_groups(km_form form, km_block *block, const km_pack *pack, const km_panels *means,
                         int64_t width) {
    KM_ASSERT(block->pending_count == block->count && means->groups == 1);
    least_two(form, &(group_job){pack, means, block->pending, block->count, 0, block->least,
                                 block->next, block->ahead});
    const vi tags = vi_set(tag_mask(means->width)), last = vi_set((int32_t)means->count - 1);
    for (int32_t i = 0; i < block->count; i += LANES) {
        const vi group = vi_min(vi_and(vi_load(block->least + i), tags), last);
        vi_store(block->positions + i, vi_mul(group, vi_set((int32_t)width)));
    }
}

/* Finds each pending row's own group, and its two least tagged distances there. */
KM_INLINE void meet_own_groups(km_form form, km_block *block, const km_pack *pack,
                               const km_panels *panels) {
    int32_t *ends = block->cursors, rows[KM_BLOCK], slots[KM_LIST];
    const int32_t count = block->pending_count, groups = (int32_t)panels->groups;
    const uint32_t width = (uint32_t)panels->width;

    /* A counting sort by group. */
    memset(ends, 0, (size_t)groups * sizeof *ends);
    for (int32_t i = 0; i < count; i++) {
        const int32_t row = block->pending[i];
        ends[block->own_groups[row] = (int32_t)((uint32_t)block->positions[row] / width)]++;
    }
    for (int32_t group = 0, start = 0; group < groups; group++) {
        start += ends[group];
        ends[group] = start - ends[group];
    }
    for (int32_t i = 0; i < count; i++)
        rows[ends[block->own_groups[block->pending[i]]]++] = block->pending[i];

    for (int32_t group = 0, start = 0; group < groups; start = ends[group++]) {
        const int32_t size = ends[group] - start, *members = rows + start;
        if (!size) continue;
        for (int32_t i = 0; i < size; i++) slots[i] = block->slots[members[i]];
        least_two(form, &(group_job){pack, panels, slots, size, group, block->least, block->next,
                                     block->ahead});
        for (int32_t i = 0; i < size; i++) {
            block->own_least[members[i]] = block->least[i];
            block->own_next[members[i]] = block->next[i];
        }
    }
}

/* Lane i of vectors[j] becomes what lane j of vectors[i] was. */
KM_INLINE void transpose(vf vectors[LANES]) {
    KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) {
        vf halves[LANES];
        KM_UNROLL for (int i = 0; i < LANES; i++) {
            const int pair = 2 * i % LANES;
            halves[i] = vf_half(vectors[pair], vectors[pair + 1], i >= LANES / 2, level);
        }
        KM_UNROLL for (int i = 0; i < LANES; i++) vectors[i] = halves[i];
    }
}

/* Drops the candidates of a vector of rows whose gaps are wide, and renews their lower bounds.
 * Returns how many. */
KM_INLINE int32_t prune_by_gaps(km_block *block, int64_t groups, int32_t vector, vf upper,
                                const float *gaps) {
    const int64_t stride = km_gaps_stride(groups);
    const int32_t *positions = block->positions + vector * LANES;
    const int epoch = block->epoch;
    uint16_t *candidate_masks = block->candidate_masks + vector * groups;
    float *lower = km_lower(block, groups, vector * LANES, 0);
    int32_t count = 0;
    for (int64_t first = 0; first < groups; first += LANES) {
        vf by_group[LANES];
        KM_UNROLL for (int r = 0; r < LANES; r++) by_group[r] =
            vf_load(gaps + positions[r] * stride + first);
        transpose(by_group);
        for (int64_t group = first; group < KM_MIN(groups, first + LANES); group++) {
            const vf bound = stamp(vf_sub(by_group[group - first], upper), epoch);
            const unsigned pruned = vm_bits(vf_less(upper, bound)) & candidate_masks[group];
            vf_store_where(lower + group * KM_PANEL, vm_from_bits(pruned), bound);
            candidate_masks[group] ^= (uint16_t)pruned;
            count += count_bits(pruned);
        }
    }
    return count;
}

KM_INLINE int32_t tighten_all(km_form form, km_block *block, const km_pack *pack,
                              const km_panels *panels, const float *drifts, const float *gaps) {
    const int64_t groups = panels->groups;
    const vi tag = vi_set(tag_mask(panels->width));
    int32_t pruned = 0;
    for (int32_t at = 0, slot = 0, live_count = block->live_count; at < live_count; at++) {
        const int32_t vector = block->live[at], i = vector * LANES;
        const vm pending = vm_from_bits(block->pending_masks[vector]);
        const row_bounds row = bounds_of_pending(form, block, pack, panels, vector, slot);
        slot += count_bits(block->pending_masks[vector]);
        const vi own = vi_select(pending, vi_load(block->own_groups + i), vi_set(0));
        const vi least = vi_load(block->own_least + i);
        const vf upper = upper_bound(sq_dist_above(form, vf_from_bits(vi_or(least, tag)), &row,
                                                   bounds_of_groups(form, panels, own)));
        const vi position = vi_add(vi_mul(own, vi_set((int32_t)panels->width)), vi_and(least, tag));
        vi_store(block->positions + i, vi_select(pending, position, vi_load(block->positions + i)));

        uint16_t *candidate_masks = block->candidate_masks + vector * groups;
        const float *lower = km_lower(block, groups, i, 0);
        for (int64_t group = 0; group < groups; group++) {
            unsigned out = vm_bits(vi_equal(own, vi_set((int32_t)group)));
            if (drifts) out |= ruled_out(upper, lower, drifts, group);
            candidate_masks[group] &= (uint16_t)~out;
        }
        if (gaps) pruned += prune_by_gaps(block, groups, vector, upper, gaps);
    }
    return pruned;
}

/* Filters the pending rows against their own groups, and drops the candidates that this rules out.
 * `filter` must follow, on the same pack. `drifts` is NULL if the block has no bounds, and `gaps`
 * [positions][km_gaps_stride] may be NULL. Returns the (row, group) pairs that the gaps dropped. */
static int32_t filter_own_groups(km_form form, km_block *block, const km_pack *shared_pack,
                                 const km_panels *shared_panels, const km_drifts *drifts,
                                 const float *gaps) {
    const km_pack pack = *shared_pack;
    const km_panels panels = *shared_panels;
    number_slots(form, block);
    meet_own_groups(form, block, &pack, &panels);
    block->has_met_own = 1;
    /* In the first epoch the bounds are already up to date, so the drift only loosens them. */
    return FOR_FORM(form, tighten_all, block, &pack, &panels, drifts ? drifts->groups : NULL, gaps);
}

#endif
