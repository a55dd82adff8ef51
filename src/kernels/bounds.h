/* One round of screening for a block: which groups each row still needs, their keys, and the
 * bounds and verdicts that follow. Here rows lie across the lanes, so no branch depends on a row.
 * kernels.h states the invariant that every function keeps. */

/* Each covers the rounding of the operation that it scales. */
#define OUTWARD_UP (1 + 0x1p-22f)
#define OUTWARD_DOWN (1 - 0x1p-22f)

KM_INLINE void set_pending(km_block *block, int32_t i, unsigned bits, int32_t *count) {
    block->pending_masks[i / LANES] = (uint16_t)bits;
    *count = append(block->pending, *count, vi_count_from(i), bits);
}

/* Starts a block with no knowledge: every row is pending, in every group. */
static void open_all(km_block *block, int64_t groups) {
    const size_t bytes = (size_t)block->stride * sizeof(float);
    memset(block->lower, 0, (size_t)groups * bytes);
    memset(block->positions, 0, bytes);
    int32_t count = 0;
    for (int32_t i = 0; i < block->count; i += LANES) {
        vf_store(block->upper + i, vf_set(KM_HUGE));
        set_pending(block, i, first_bits(block->count - i), &count);
    }
    block->pending_count = count;
}

/* Follows moved centers by the triangle inequality, and makes pending each row whose bounds
 * now overlap. center_drifts [positions] and group_drifts [groups] are rounded up. */
static void loosen(km_block *block, int64_t groups, const float *center_drifts,
                   const float *group_drifts) {
    const int32_t rows = block->count;
    float least[KM_BLOCK], *upper = block->upper;
    const int32_t *positions = block->positions;
    for (int64_t group = 0; group < groups; group++) {
        float *lower = block->lower + group * block->stride;
        const vf drift = vf_set(-group_drifts[group]);
        for (int32_t i = 0; i < rows; i += LANES) {
            vf bound = vf_madd(vf_load(lower + i), vf_set(OUTWARD_DOWN), drift);
            vf_store(lower + i, bound);
            vf_store(least + i, group ? vf_min(bound, vf_load(least + i)) : bound);
        }
    }
    int32_t count = 0;
    for (int32_t i = 0; i < rows; i += LANES) {
        vf drift = vf_gather(center_drifts, vi_load(positions + i));
        vf bound = vf_madd(vf_load(upper + i), vf_set(OUTWARD_UP), drift);
        vf_store(upper + i, bound);
        unsigned settled = vm_bits(vf_less(bound, vf_load(least + i)));
        set_pending(block, i, ~settled & first_bits(rows - i), &count);
    }
    block->pending_count = count;
}

/* What a round knows of a vector of rows. The leader is the center with the least lower bound. */
typedef struct {
    row_bounds bounds;
    vi slots;
    vf leader_square, rival_square; /* lower bounds: the leader's, and the other groups' */
    vi leader_key, mate_key;        /* the two least tagged keys of the leader's group */
    vi leader_group;
} standings;

/* Floats are packed for the pending rows only, in their order; other forms have a slot a row. */
KM_INLINE void open_round(km_form form, const km_block *block, const km_pack *pack,
                          int64_t columns, standings *all) {
    for (int32_t i = 0, slot = 0; i < block->count; i += LANES, all++) {
        const unsigned bits = block->pending_masks[i / LANES];
        vf norms = vf_load(pack->norms + slot), errors = vf_load(pack->errors + slot);
        all->slots = vi_count_from(slot);
        if (form == KM_FLOATS) {
            norms = vf_expand(norms, bits);
            errors = vf_expand(errors, bits);
            all->slots = vi_expand(all->slots, bits);
        }
        slot += form == KM_FLOATS ? count_bits(bits) : LANES;
        all->bounds = bounds_of_rows(form, norms, errors, columns);
        all->leader_square = all->rival_square = vf_set(KM_HUGE);
        all->leader_key = all->mate_key = all->leader_group = vi_set(0);
    }
}

/* Lists the slots of the pending rows that cannot rule out this group. A row's own group is
 * always among its groups, so the center that rules out the others takes part. */
KM_INLINE int32_t select_rows(const km_block *block, const standings *all, int64_t group,
                              int64_t width, uint16_t *masks, int32_t *slots) {
    const float *lower = block->lower + group * block->stride, *upper = block->upper;
    const int32_t *positions = block->positions, rows = block->count;
    const vi before = vi_set((int32_t)(group * width - 1));
    const vi after = vi_set((int32_t)((group + 1) * width));
    int32_t count = 0;
    for (int32_t i = 0, v = 0; i < rows; i += LANES, v++) {
        vi position = vi_load(positions + i);
        unsigned own = vm_bits(vi_less(before, position)) & vm_bits(vi_less(position, after));
        unsigned beyond = vm_bits(vf_less(vf_load(upper + i), vf_load(lower + i)));
        unsigned bits = (own | ~beyond) & block->pending_masks[v];
        masks[v] = (uint16_t)bits;
        count = append(slots, count, all[v].slots, bits);
    }
    return count;
}

/* Enters one group's keys, which come in the order of select_rows. */
KM_INLINE void enter_group(km_form form, km_block *block, standings *all, const km_panels *panels,
                           int64_t group, const uint16_t *masks, const int32_t *least,
                           const int32_t *next) {
    float *lower = block->lower + group * block->stride;
    const int32_t rows = block->count;
    const vi value_mask = vi_set(~tag_mask(panels->width)), number = vi_set((int32_t)group);
    const center_bounds center = {vf_set(panels->group_errors[group]),
                                  vf_set(panels->group_lengths[group])};
    for (int32_t i = 0, at = 0; i < rows; i += LANES, all++) {
        const unsigned bits = *masks++;
        const vm present = vm_from_bits(bits);
        const vi key = vi_expand(vi_load(least + at), bits), mate = vi_expand(vi_load(next + at), bits);
        at += count_bits(bits);

        vf square = square_below(form, vf_from_bits(vi_and(key, value_mask)), &all->bounds, center);
        vf_store(lower + i, vf_select(present, vf_sqrt_below(square), vf_load(lower + i)));
        square = vf_select(present, square, vf_set(KM_HUGE));
        const vf leader = all->leader_square;
        const vm leads = vf_less(square, leader);
        all->rival_square = vf_min(all->rival_square, vf_max(square, leader));
        all->leader_square = vf_min(square, leader);
        all->leader_key = vi_select(leads, key, all->leader_key);
        all->mate_key = vi_select(leads, mate, all->mate_key);
        all->leader_group = vi_select(leads, number, all->leader_group);
    }
}

/* Makes the leader each pending row's center. The row is decided if the leader's upper bound is
 * below the lower bound of every other center that took part. */
KM_INLINE void close_round(km_form form, km_block *block, standings *all, const km_panels *panels) {
    const int32_t tags = tag_mask(panels->width), rows = block->count, stride = block->stride;
    const vi tag = vi_set(tags), value = vi_set(~tags);
    const vi width = vi_set((int32_t)panels->width);
    int32_t count = 0;
    for (int32_t i = 0; i < rows; i += LANES, all++) {
        const unsigned bits = block->pending_masks[i / LANES];
        const vm pending = vm_from_bits(bits);
        center_bounds center = {vf_set(0), vf_set(0)};
        if (form == KM_CODES) {
            center.error = vf_gather(panels->group_errors, all->leader_group);
            center.length = vf_gather(panels->group_lengths, all->leader_group);
        }
        vf above = square_above(form, vf_from_bits(vi_or(all->leader_key, tag)), &all->bounds, center);
        vf mate = square_below(form, vf_from_bits(vi_and(all->mate_key, value)), &all->bounds, center);
        unsigned decided = vm_bits(vf_less(above, vf_min(mate, all->rival_square)));
        set_pending(block, i, bits & ~decided, &count);

        vi position = vi_add(vi_mul(all->leader_group, width), vi_and(all->leader_key, tag));
        vi_store(block->positions + i, vi_select(pending, position, vi_load(block->positions + i)));
        vf upper = vf_mul(vf_sqrt(above), vf_set(OUTWARD_UP));
        vf_store(block->upper + i, vf_select(pending, upper, vf_load(block->upper + i)));

        /* The bound of the leader's group passes over the leader. */
        vf others = vf_sqrt_below(mate);
        vi groups = vi_select(pending, all->leader_group, vi_set(-1));
        all->leader_square = others;
        all->leader_group = groups;
    }
    block->pending_count = count;
    all -= km_divide_up(rows, LANES);
    for (int64_t group = 0; group < panels->groups; group++) {
        float *lower = block->lower + group * stride;
        const vi number = vi_set((int32_t)group);
        for (int32_t i = 0, v = 0; i < rows; i += LANES, v++) {
            vm leads = vi_equal(all[v].leader_group, number);
            vf_store(lower + i, vf_select(leads, all[v].leader_square, vf_load(lower + i)));
        }
    }
}

KM_INLINE int64_t screen_of(km_form form, km_block *block, const km_pack *pack,
                            const km_panels *panels) {
    standings all[KM_BLOCK / LANES];
    uint16_t masks[KM_BLOCK / LANES];
    int32_t slots[KM_LIST], least[KM_LIST], next[KM_LIST];
    int64_t pairs = 0;
    open_round(form, block, pack, panels->columns, all);
    for (int64_t group = 0; group < panels->groups; group++) {
        int32_t count = select_rows(block, all, group, panels->width, masks, slots);
        if (count == 0) continue;
        least_two(form, pack, slots, count, panels, group, least, next);
        vi_store(least + count, vi_set(0));
        vi_store(next + count, vi_set(0));
        enter_group(form, block, all, panels, group, masks, least, next);
        pairs += count;
    }
    close_round(form, block, all, panels);
    return pairs;
}

/* Screens the pending rows, and leaves pending those that these keys cannot decide.
 * Returns the number of (row, group) pairs computed. */
static int64_t screen(km_form form, km_block *block, const km_pack *pack, const km_panels *panels) {
    const km_pack own_pack = *pack;
    const km_panels own_panels = *panels;
    return FOR_FORM(form, screen_of, block, &own_pack, &own_panels);
}
