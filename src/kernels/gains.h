/* Screens for greedy k-means++: which rows a panel of candidates may improve, and by how much.
 * `closest` holds each row's squared distance to its nearest seed, in the frame, rounded up and
 * capped at KM_HUGE. */

/* Lists the rows, of at most KM_BLOCK, that lie beyond the reach[label] within which no candidate
 * can beat their seed. Both arrays of rows are padded to whole panels. */
static int32_t within_reach(const float *closest, const int32_t *labels, const float *reach,
                            int32_t count, int32_t *list) {
    int32_t length = 0;
    for (int32_t i = 0; i < count; i += LANES) {
        vm open = vf_less(vf_gather(reach, vi_load(labels + i)), vf_load(closest + i));
        length = append(list, length, vi_count_from(i), vm_bits(open) & first_bits(count - i));
    }
    return length;
}

KM_INLINE void weigh_of(km_form form, const km_pack *pack, const int32_t *list, int32_t count,
                        const km_panels *panels, const float *closest, const double *weights,
                        km_gains *gains) {
    enum { BATCH = 128, VECTORS = KM_PANEL / LANES };
    const float weight_error = 0x1p-40f; /* keeps products clear of underflow; weights are <= 1 */
    const int64_t columns = panels->columns, width = panels->count;
    const center_bounds center = {vf_set(panels->group_errors[0]), vf_set(panels->group_lengths[0])};
    const vf zero = vf_set(0);
    vf low[VECTORS], high[VECTORS];
    KM_UNROLL for (int v = 0; v < VECTORS; v++) low[v] = high[v] = zero;
    int32_t found = 0;

    for (int32_t first = 0; first < count; first += BATCH) {
        const int32_t size = KM_MIN(BATCH, count - first);
        int32_t slots[BATCH + KM_PANEL], hits[BATCH], hit_count = 0;
        float keys[BATCH][KM_PANEL], limits[BATCH];
        for (int32_t i = 0; i < size; i += LANES) {
            vi rows = vi_select(vm_from_bits(first_bits(size - i)), vi_load(list + first + i), vi_set(0));
            vi slot = form == KM_FLOATS ? vi_count_from(first + i) : rows;
            vf norms = form == KM_FLOATS ? vf_load(pack->norms + first + i) : vf_gather(pack->norms, slot);
            vf errors = form == KM_FLOATS ? vf_load(pack->errors + first + i) : vf_gather(pack->errors, slot);
            row_bounds row = bounds_of_rows(form, norms, errors, columns);
            vf_store(limits + i, key_above(form, vf_gather(closest, rows), &row, center));
            vi_store(slots + i, slot);
        }
        store_keys_of(form, pack, slots, size, panels, 0, width, keys[0]);

        for (int32_t i = 0; i < size; i++) {
            unsigned mask = 0;
            KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                if (v * LANES >= width) continue;
                mask |= vm_bits(vf_less(vf_load(keys[i] + v * LANES), vf_set(limits[i]))) << v * LANES;
            }
            gains->rows[found + hit_count] = (uint16_t)list[first + i];
            gains->masks[found + hit_count] = (uint16_t)mask;
            hits[hit_count] = i;
            hit_count += mask != 0;
        }
        found += hit_count;

        for (int32_t hit = 0; hit < hit_count; hit++) {
            const int32_t i = hits[hit], at = list[first + i];
            const row_bounds row = bounds_of_slot(form, pack, slots[i], columns);
            const float weight = weights ? (float)weights[at] : 1;
            const vf light = vf_set(KM_MAX(weight - weight_error, 0));
            const vf heavy = vf_set(weight + weight_error);
            const vf most = vf_set(closest[at] < KM_HUGE ? closest[at] : INFINITY);
            const vf least = vf_set(closest[at] * (1 - 0x1p-20f) - 2 * KM_UNDERFLOW);
            KM_UNROLL for (int v = 0; v < VECTORS; v++) {
                if (v * LANES >= width) continue;
                vf key = vf_load(keys[i] + v * LANES);
                vf below = square_below(form, key, &row, center);
                vf above = square_above(form, key, &row, center);
                above = vf_select(vf_less(above, vf_set(KM_TRUSTED_KEY)), above, vf_set(KM_HUGE));
                high[v] = vf_madd(heavy, vf_max(vf_sub(most, below), zero), high[v]);
                low[v] = vf_madd(light, vf_max(vf_sub(least, above), zero), low[v]);
            }
        }
    }
    /* A sum of KM_BLOCK terms is within 2^-13 of exact. */
    KM_UNROLL for (int v = 0; v < VECTORS; v++) {
        vf_store(gains->low + v * LANES, vf_mul(low[v], vf_set(1 - 0x1p-13f)));
        vf_store(gains->high + v * LANES, vf_mul(high[v], vf_set(1 + 0x1p-13f)));
    }
    gains->count = found;
}

/* Bounds each candidate's weighted gain over the listed rows of a block, and notes the rows.
 * Slots are as in bounds.h. list [count + a panel]; closest and weights are indexed by it. */
static void weigh(km_form form, const km_pack *pack, const int32_t *list, int32_t count,
                  const km_panels *panels, const float *closest, const double *weights,
                  km_gains *gains) {
    const km_pack own_pack = *pack;
    const km_panels own_panels = *panels;
    km_gains own = *gains;
    FOR_FORM(form, weigh_of, &own_pack, list, count, &own_panels, closest, weights, &own);
    *gains = own;
}
