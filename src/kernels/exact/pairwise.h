/* Strips: the distances from a run of rows to eight points, one point in each lane. Lanes never
 * mix, so a point's results do not depend on its lane, its companions or the instruction set. */

KM_INLINE void strip_of(km_metric metric, const double *rows, int32_t count, int64_t columns,
                        const double *panel, double *out) {
    for (int32_t i = 0; i < count; i += 4, rows += 4 * columns, out += 4 * 8) {
        panel_sums(metric == KM_MANHATTAN, rows, 4, columns, panel, out);
        KM_UNROLL for (int r = 0; r < 4; r++) {
            const vd sum = vd_load(out + 8 * r);
            if (metric == KM_EUCLIDEAN) vd_store(out + 8 * r, vd_sqrt(sum));
            if (metric == KM_COSINE) vd_store(out + 8 * r, vd_mul(sum, vd_set(0.5)));
        }
    }
}

/* The buffers are those of distance_panel. For the cosine, rows and points have unit length. */
static void distance_strip(km_metric metric, const double *rows, int32_t count, int64_t columns,
                           const double *panel, double *out) {
    if (metric == KM_EUCLIDEAN) {
        strip_of(KM_EUCLIDEAN, rows, count, columns, panel, out);
    } else if (metric == KM_SQUARED) {
        distance_panel(rows, count, columns, panel, out);
    } else if (metric == KM_MANHATTAN) {
        strip_of(KM_MANHATTAN, rows, count, columns, panel, out);
    } else {
        strip_of(KM_COSINE, rows, count, columns, panel, out);
    }
}

/* Adds a strip to sums [count][8], and sets totals [8] to the sums of its own lanes. The sums
 * cost nothing beside roots, which is why those may be left to it. */
static void add_strip(int takes_roots, const double *strip, int32_t count, double *sums,
                      double *totals) {
    vd even = vd_set(0), odd = even;
    for (int32_t i = 0; i < count; i++) {
        const vd given = vd_load(strip + 8 * i), row = takes_roots ? vd_sqrt(given) : given;
        const vd total = vd_add(even, row);
        vd_store(sums + 8 * i, vd_add(vd_load(sums + 8 * i), row));
        even = odd, odd = total;
    }
    vd_store(totals, vd_add(even, odd));
}

/* Adds what each point would change for these rows if it replaced a medoid. A row that is nearer
 * to the point gains, whichever medoid leaves. Any other row loses only if its own medoid leaves,
 * and then goes to the point or to its second medoid.
 * strip [count][8]; clients [count]; in and out: gains [8], losses [medoids][8]. */
static void add_swap_gains(const double *strip, const km_client *clients, int32_t count,
                           double *gains, double *losses) {
    vd gained = vd_load(gains);
    for (int32_t i = 0; i < count; i++) {
        const km_client client = clients[i];
        const vd after = vd_min(vd_load(strip + 8 * i), vd_set(client.second));
        const vd change = vd_mul(vd_sub(after, vd_set(client.nearest)), vd_set(client.weight));
        const vd fall = vd_min(change, vd_set(0));
        double *lost = losses + 8 * (int64_t)client.nearest_slot;
        gained = vd_sub(gained, fall);
        vd_store(lost, vd_add(vd_load(lost), vd_sub(change, fall)));
    }
    vd_store(gains, gained);
}
