/* Bounds on every distance of a few rows, for callers that want more than the nearest center. */

KM_INLINE void bracket_keys(km_form form, const km_pack *pack, const int32_t *slots, int32_t count,
                            const km_panels *panels, float *low, float *high) {
    const int64_t stride = km_round_up(panels->count, KM_PANEL);
    const center_bounds center = bounds_of_group(panels, 0);
    for (int32_t i = 0; i < count; i++, low += stride, high += stride) {
        const row_bounds row = bounds_of_slot(form, pack, slots[i], panels->columns);
        const vf least_high = vf_set(pack->norms[slots[i]] < 0 ? KM_HUGE : 0);
        for (int64_t c = 0; c < panels->count; c += LANES) {
            const vf key = vf_load(low + c);
            vf_store(low + c, square_below(form, key, &row, center));
            vf_store(high + c, vf_max(square_above(form, key, &row, center), least_high));
        }
    }
}

/* Bounds on D for the listed slots and all centers, which form one group. An upper bound of
 * KM_HUGE or more says nothing. The shapes are those of store_keys. */
static void brackets(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                     const km_panels *panels, float *low, float *high) {
    store_keys(form, pack, slots, count, panels, 0, panels->count, low);
    FOR_FORM(form, bracket_keys, pack, slots, count, panels, low, high);
}

/* For one row of brackets, where a center costs rate * D + price: turns `low` into a lower bound on
 * how much more each costs than the cheapest, and lists those for which that is within the center's
 * margin. rate [2] and the prices come with room for this rounding. out [centers + a panel] */
static int32_t rivals(float *low, const float *high, const float *rate, const km_prices *prices,
                      int32_t *out) {
    const int32_t centers = prices->count;
    const float *price_low = prices->low, *price_high = prices->high, *margins = prices->margins;
    const vf rate_low = vf_set(rate[0]), rate_high = vf_set(rate[1]), unknown = vf_set(INFINITY);
    vf least = unknown;
    for (int32_t c = 0; c < centers; c += LANES) {
        const vf square = vf_load(high + c);
        const vf known = vf_select(vf_less(square, vf_set(KM_HUGE)), square, unknown);
        least = vf_min(least, vf_madd(known, rate_high, vf_load(price_high + c)));
    }
    least = reduce(FOLD_MIN, least);
    int32_t count = 0;
    for (int32_t c = 0; c < centers; c += LANES) {
        const vf extra = vf_sub(vf_madd(vf_load(low + c), rate_low, vf_load(price_low + c)), least);
        const unsigned beyond = vm_bits(vf_less(vf_load(margins + c), extra));
        vf_store(low + c, extra);
        count = append(out, count, vi_count_from(c), ~beyond & first_bits(centers - c));
    }
    return count;
}

/* least = min(least, values); both [count, in whole panels]. */
static void keep_least(float *least, const float *values, int32_t count) {
    for (int32_t c = 0; c < count; c += LANES)
        vf_store(least + c, vf_min(vf_load(least + c), vf_load(values + c)));
}
