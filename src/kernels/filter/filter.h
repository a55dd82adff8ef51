/* The filter of the assignment step, which finds the nearest center of a block's pending rows from
 * approximate distances. assign/filter_verify.c calls it, and verifies what it leaves undecided.
 *
 * First, group by group, argmin2.h finds the two least approximate distances of each row for which
 * the group is a candidate. Then, for a vector of rows at a time, those become bounds on the
 * distance (error_bounds.h). A row's leader is the center with the least lower bound. The row is
 * decided if the leader's upper bound is below every other lower bound. Otherwise its leader is
 * verified, and `shortlist` lists the centers that may still beat it. */
#ifndef KM_KERNEL_FILTER_H
#define KM_KERNEL_FILTER_H

#include "kernels/filter/argmin2.h"
#include "kernels/filter/error_bounds.h"
#include "kernels/filter/group_bounds.h"

/* Floats are packed for the pending rows only, in their order; other forms have a slot a row. */
KM_INLINE void number_slots(km_form form, km_block *block) {
    for (int32_t at = 0, slot = 0; at < block->live_count; at++) {
        const int32_t i = block->live[at] * LANES;
        const unsigned bits = block->pending_masks[block->live[at]];
        vi_store(block->slots + i,
                 form == KM_FLOAT32 ? vi_expand(vi_count_from(slot), bits) : vi_count_from(i));
        slot += count_bits(bits);
    }
}

/* Makes each pending row's own group a candidate, so that the center by which the row ruled out
 * other groups takes part. */
KM_INLINE void mark_own_groups(km_block *block, const km_panels *panels) {
    const int64_t groups = panels->groups;
    if (groups * block->live_count > 2 * block->pending_count) {
        for (int32_t i = 0, count = block->pending_count; i < count; i++) {
            const uint32_t row = (uint32_t)block->pending[i];
            const uint32_t own = (uint32_t)block->positions[row] / (uint32_t)panels->width;
            block->candidate_masks[row / LANES * groups + own] |= (uint16_t)(1u << row % LANES);
        }
        return;
    }
    const vi width = vi_set((int32_t)panels->width);
    for (int32_t at = 0, live_count = block->live_count; at < live_count; at++) {
        const int64_t vector = block->live[at];
        const vi position = vi_load(block->positions + vector * LANES);
        uint16_t *candidate_masks = block->candidate_masks + vector * groups;
        unsigned later = block->pending_masks[vector];
        vi end = width;
        for (int64_t group = 0; group < groups; group++, end = vi_add(end, width)) {
            const unsigned earlier = vm_bits(vi_less(position, end));
            candidate_masks[group] |= (uint16_t)(later & earlier);
            later &= ~earlier;
        }
    }
}

/* Lists an entry for each row that has this group as a candidate; returns how many. out
 * [KM_LIST] */
KM_INLINE int32_t list_group_candidates(const km_block *block, int64_t groups, int64_t group,
                                        const int32_t *entries, int32_t *out) {
    const uint16_t *candidate_masks = block->candidate_masks + group;
    int32_t count = 0;
    for (int32_t at = 0, live_count = block->live_count; at < live_count; at++) {
        const int64_t vector = block->live[at];
        const vi values =
            entries ? vi_load(entries + vector * LANES) : vi_count_from((int32_t)vector * LANES);
        count = append(out, count, values, candidate_masks[vector * groups]);
    }
    return count;
}

/* The leaders of a vector of rows. */
typedef struct {
    vf dist, runner_up; /* lower bounds on the leader's distance, and on the other groups' */
    vi first, second,
        group; /* the two least tagged distances of the leader's group, and its number */
    center_bounds center;
} ranking;

/* The error bounds of a vector's pending rows. If they are floats, the first is in `slot`. */
KM_INLINE row_bounds bounds_of_pending(km_form form, const km_block *block, const km_pack *pack,
                                       const km_panels *panels, int32_t vector, int32_t slot) {
    const unsigned bits = block->pending_masks[vector];
    vf norms = vf_load(pack->norms + (form == KM_FLOAT32 ? slot : vector * LANES));
    vf errors = vf_load(pack->errors + (form == KM_FLOAT32 ? slot : vector * LANES));
    if (form == KM_FLOAT32) norms = vf_expand(norms, bits), errors = vf_expand(errors, bits);
    return bounds_of_rows(form, norms, errors, panels->columns);
}

KM_INLINE vf upper_bound(vf sq_dist) { return vf_mul(vf_sqrt(sq_dist), vf_set(1 + 0x1p-22f)); }

/* The leaders of a vector of rows that have met only their own groups (own_group.h). */
KM_INLINE ranking rank_own_groups(km_form form, const km_block *block, const km_panels *panels,
                                  int32_t vector, const row_bounds *row, vi value_mask) {
    const int32_t i = vector * LANES;
    const vm pending = vm_from_bits(block->pending_masks[vector]);
    const vi own = vi_select(pending, vi_load(block->own_groups + i), vi_set(0));
    const vi first = vi_load(block->own_least + i);
    const center_bounds center = bounds_of_groups(form, panels, own);
    const vf dist = dist_below(form, vf_from_bits(vi_and(first, value_mask)), row, center);
    return (ranking){dist, vf_set(KM_HUGE), first, vi_load(block->own_next + i), own, center};
}

/* Takes a vector's tagged distances from the lists of so many groups into its ranking, and renews
 * those groups' lower bounds. */
KM_INLINE ranking rank_groups(km_form form, km_block *block, const km_panels *panels,
                              int32_t vector, const int32_t *listed, int32_t count,
                              const row_bounds *row, vi value_mask, ranking best) {
    const uint16_t *candidate_masks = block->candidate_masks + vector * panels->groups;
    const int32_t *least = block->least, *next = block->next;
    const int epoch = block->epoch;
    int32_t *cursors = block->cursors;
    float *lower = km_lower(block, panels->groups, vector * LANES, 0);
    for (int32_t i = 0; i < count; i++) {
        const int64_t group = listed[i];
        const unsigned bits = candidate_masks[group];
        const int32_t at = cursors[group];
        cursors[group] = at + count_bits(bits);
        const vm present = vm_from_bits(bits);
        const vi first = vi_expand(vi_load(least + at), bits),
                 second = vi_expand(vi_load(next + at), bits);
        const center_bounds center = bounds_of_group(panels, group);
        vf dist = dist_below(form, vf_from_bits(vi_and(first, value_mask)), row, center);
        vf_store_where(lower + group * KM_PANEL, present, stamp(dist, epoch));

        dist = vf_select(present, dist, vf_set(KM_HUGE));
        const vm leads = vf_less(dist, best.dist);
        best.runner_up = vf_min(best.runner_up, vf_max(dist, best.dist));
        best.dist = vf_min(dist, best.dist);
        best.first = vi_select(leads, first, best.first);
        best.second = vi_select(leads, second, best.second);
        best.group = vi_select(leads, vi_set((int32_t)group), best.group);
        if (km_is_quantized(form)) {
            best.center.error = vf_select(leads, center.error, best.center.error);
            best.center.length = vf_select(leads, center.length, best.center.length);
        }
    }
    return best;
}

/* For rows that met their own groups first: stores the lower bounds of those and then of the
 * leaders' groups, and marks the own groups as having taken part. */
KM_INLINE void store_own_bounds(km_block *block, int64_t groups, int32_t vector, vf own_bound,
                                vi leading_group, vf leading_bound) {
    float own_bounds[LANES], leading_bounds[LANES];
    int32_t leading_groups[LANES], lanes[LANES];
    vf_store(own_bounds, own_bound), vf_store(leading_bounds, leading_bound);
    vi_store(leading_groups, leading_group);
    const int32_t count = append(lanes, 0, vi_count_from(0), block->pending_masks[vector]);
    const int32_t *own_groups = block->own_groups + vector * LANES;
    uint16_t *candidate_masks = block->candidate_masks + vector * groups;
    float *lower = km_lower(block, groups, vector * LANES, 0);
    for (int32_t i = 0; i < count; i++) {
        const int32_t lane = lanes[i];
        lower[(int64_t)own_groups[lane] * KM_PANEL + lane] = own_bounds[lane];
        lower[(int64_t)leading_groups[lane] * KM_PANEL + lane] = leading_bounds[lane];
        candidate_masks[own_groups[lane]] |= (uint16_t)(1u << lane);
    }
}

/* Makes the leader each pending row's center, and returns the rows that are still undecided: those
 * whose leader's upper bound is not below the lower bound of every other center that took part. */
KM_INLINE unsigned decide(km_form form, km_block *block, const km_pack *pack,
                          const km_panels *panels, int32_t vector, int32_t slot, int32_t tags) {
    const int64_t groups = panels->groups;
    const int32_t i = vector * LANES;
    const unsigned bits = block->pending_masks[vector];
    const vm pending = vm_from_bits(bits);
    const vi tag = vi_set(tags), value = vi_set(~tags);
    const row_bounds row = bounds_of_pending(form, block, pack, panels, vector, slot);

    /* The groups that are candidates for any of the rows. */
    const uint16_t *candidate_masks = block->candidate_masks + vector * groups;
    int32_t *listed = block->cursors + groups, count = 0;
    for (int32_t group = 0; group < groups; group++) {
        listed[count] = group;
        count += candidate_masks[group] != 0;
    }
    const vf huge = vf_set(KM_HUGE);
    ranking best = {huge, huge, vi_set(0), vi_set(0), vi_set(-1), {vf_set(0), vf_set(0)}};
    if (block->has_met_own) best = rank_own_groups(form, block, panels, vector, &row, value);
    const vf own_dist = best.dist;
    best = rank_groups(form, block, panels, vector, listed, count, &row, value, best);

    const vf above =
        upper_bound(sq_dist_above(form, vf_from_bits(vi_or(best.first, tag)), &row, best.center));
    const vf second = dist_below(form, vf_from_bits(vi_and(best.second, value)), &row, best.center);
    const vi position =
        vi_add(vi_mul(best.group, vi_set((int32_t)panels->width)), vi_and(best.first, tag));
    vi_store(block->positions + i, vi_select(pending, position, vi_load(block->positions + i)));
    const unsigned undecided = bits & ~vm_bits(vf_less(above, vf_min(second, best.runner_up)));
    if (block->drops_bounds && !undecided) return 0;
    vf_store_where(block->upper + i, pending, above);

    /* The bound of the leader's group leaves out the leader. */
    const vf others = stamp(second, block->epoch);
    if (block->has_met_own) {
        store_own_bounds(block, groups, vector, stamp(own_dist, block->epoch), best.group, others);
    } else {
        float *lower = km_lower(block, groups, i, 0);
        for (int32_t at = 0; at < count; at++) {
            vf_store_where(lower + (int64_t)listed[at] * KM_PANEL,
                           vi_equal(best.group, vi_set(listed[at])), others);
        }
    }
    return undecided;
}

/* A shortcut for a whole block that drops its bounds and has one group, so that every list is in
 * the order of the rows. Returns 0, having done nothing, unless it decides the whole vector. */
KM_INLINE int decides_in_order(km_form form, km_block *block, const km_pack *pack,
                               const km_panels *panels, int32_t vector, int32_t tags) {
    const int32_t i = vector * LANES;
    const row_bounds row =
        bounds_of_rows(form, vf_load(pack->norms + i), vf_load(pack->errors + i), panels->columns);
    const center_bounds center = bounds_of_group(panels, 0);
    const vi first = vi_load(block->least + i), second = vi_load(block->next + i);
    const vf above = sq_dist_above(form, vf_from_bits(vi_or(first, vi_set(tags))), &row, center);
    const vf below = sq_dist_below(form, vf_from_bits(vi_and(second, vi_set(~tags))), &row, center);
    if (vm_bits(vf_less(above, below)) != ALL_LANES || i + LANES > block->count) return 0;
    vi_store(block->positions + i, vi_and(first, vi_set(tags)));
    return 1;
}

KM_INLINE void decide_all(km_form form, km_block *block, const km_pack *shared_pack,
                          const km_panels *shared_panels) {
    const km_pack pack = *shared_pack;
    const km_panels panels = *shared_panels;
    const int32_t tags = tag_mask(panels.width);
    const int is_in_order = block->drops_bounds && panels.groups == 1;
    KM_ASSERT(!is_in_order || (block->pending_count == block->count && !block->has_met_own));
    pending_counts counts = {0, 0};
    for (int32_t at = 0, slot = 0, live_count = block->live_count; at < live_count; at++) {
        const int32_t vector = block->live[at];
        if (is_in_order) {
            if (decides_in_order(form, block, &pack, &panels, vector, tags)) continue;
            block->cursors[0] = slot = vector * LANES;
        }
        const unsigned undecided = decide(form, block, &pack, &panels, vector, slot, tags);
        slot += count_bits(block->pending_masks[vector]);
        set_pending(block, vector, undecided, &counts);
    }
    end_pending(block, counts);
}

/* Filters the pending rows, and leaves pending those that it cannot decide. Every row gets its
 * leader as its position, and bounds to match. Returns the (row, group) pairs that it computed. */
static int64_t filter(km_form form, km_block *block, const km_pack *pack, const km_panels *panels) {
    KM_ASSERT(block->pending_count <= block->count && block->epoch < KM_EPOCHS);
    int32_t slots[KM_LIST], pairs = 0;
    if (!block->has_met_own) {
        number_slots(form, block);
        mark_own_groups(block, panels);
    }
    for (int64_t group = 0; group < panels->groups; group++) {
        const int32_t count =
            list_group_candidates(block, panels->groups, group, block->slots, slots);
        block->cursors[group] = pairs;
        const group_job job = {
            pack,        panels, slots, count, group, block->least + pairs, block->next + pairs,
            block->ahead};
        if (count) least_two(form, &job);
        pairs += count;
    }
    vi_store(block->least + pairs, vi_set(0));
    vi_store(block->next + pairs, vi_set(0));
    FOR_FORM(form, decide_all, block, pack, panels);
    block->has_met_own = 0;
    return pairs;
}

/* Once the pending rows have tighter upper bounds, leaves as candidates only the groups that reach
 * within them. The shortlist and the verification will find those groups' lower bounds anew. */
static void narrow_candidates(km_block *block, int64_t groups) {
    const vf farthest = stamp(vf_set(KM_FARTHEST), block->epoch);
    for (int32_t at = 0, live_count = block->live_count; at < live_count; at++) {
        const int32_t vector = block->live[at];
        const unsigned pending = block->pending_masks[vector];
        const vf upper = vf_load(block->upper + vector * LANES);
        uint16_t *candidate_masks = block->candidate_masks + vector * groups;
        float *lower = km_lower(block, groups, vector * LANES, 0);
        for (int64_t group = 0; group < groups; group++, lower += KM_PANEL) {
            const unsigned open =
                candidate_masks[group] & pending & ~vm_bits(vf_less(upper, vf_load(lower)));
            candidate_masks[group] = (uint16_t)open;
            vf_store_where(lower, vm_from_bits(open), farthest);
        }
    }
}

/* Lists the rows that still have this group as a candidate; returns how many. rows [KM_LIST] */
static int32_t list_candidates(const km_block *block, int64_t groups, int64_t group,
                               int32_t *rows) {
    return list_group_candidates(block, groups, group, NULL, rows);
}

KM_INLINE void shortlist_of(km_form form, const km_block *block, const km_pack *pack,
                            const km_panels *panels, int64_t group, const int32_t *rows,
                            int32_t count, float *approx_dists, km_pairs *pairs) {
    const int32_t start = (int32_t)(group * panels->width);
    const int32_t width = (int32_t)KM_MIN(panels->width, panels->count - start);
    const center_bounds center = bounds_of_group(panels, group);
    const vf none = vf_set(KM_PADDING_NORM);
    int32_t slots[2 * KM_PANEL], length = pairs->count, *out_rows = pairs->rows,
                                 *positions = pairs->positions;
    for (int32_t i = 0; i < count; i++) slots[i] = block->slots[rows[i]];
    store_approx_dists(form, pack, slots, count, panels, start, width, approx_dists);
    for (int32_t i = 0; i < count; i++, approx_dists += km_round_up(width, KM_PANEL)) {
        const float upper = block->upper[rows[i]];
        const row_bounds row = bounds_of_slot(form, pack, slots[i], panels->columns);
        const vf limit = approx_above(form, vf_set(upper * upper), &row, center);
        const vi leader = vi_set(block->leaders[rows[i]]);
        vf least_beyond = none;
        for (int32_t c = 0; c < width; c += LANES) {
            const vi position = vi_count_from(start + c);
            const vm leads = vi_equal(position, leader);
            const vf approx_dist = vf_select(leads, none, vf_load(approx_dists + c));
            const vm beyond = vf_less(limit, approx_dist);
            const unsigned out = vm_bits(beyond) | vm_bits(leads);
            least_beyond = vf_min(least_beyond, vf_select(beyond, approx_dist, none));
            vi_store(out_rows + length, vi_set(rows[i]));
            length = append(positions, length, position, ~out & first_bits(width - c));
        }
        const vf below = sq_dist_below(form, reduce(REDUCE_MIN, least_beyond), &row, center);
        float *lower = km_lower(block, panels->groups, rows[i], group);
        *lower = KM_MIN(*lower, vf_first(stamp(vf_sqrt_below(below), block->epoch)));
    }
    pairs->count = length;
}

/* For 1 to KM_PANEL rows from list_candidates, appends each center of the group, but the leader,
 * that may lie within the row's upper bound, and lowers the group's bound for the others. `pack` is
 * that of the last filter; approx_dists [KM_PANEL][width] is scratch. */
static void shortlist(km_form form, const km_block *block, const km_pack *pack,
                      const km_panels *panels, int64_t group, const int32_t *rows, int32_t count,
                      float *approx_dists, km_pairs *pairs) {
    KM_ASSERT(0 < count && count <= KM_PANEL);
    FOR_FORM(form, shortlist_of, block, pack, panels, group, rows, count, approx_dists, pairs);
}

#endif
