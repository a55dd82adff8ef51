/* Kernels on a strip: the distances from a run of rows to eight points, [rows][8], or with `step`
 * from one row to the next. One fills a strip for matrix/pairwise.c, and the others take the sums
 * of k-medoids and the silhouette. Lanes never mix, so a point's results do not depend on its lane,
 * the other points or the instruction set. */
#ifndef KM_KERNEL_PAIRWISE_H
#define KM_KERNEL_PAIRWISE_H

#include "kernels/exact/distance_block.h"
#include "kernels/exact/metric_formulas.h"

/* The strip of dense rows under a metric of metric_formulas.h. panel [columns][8]; scratch
 * [km_distance_scratch(columns)]. */
static void metric_strip(km_metric metric, double parameter, const km_rows *rows, int64_t first,
                         int32_t count, const double *panel, double *scratch, double *strip) {
    KM_ASSERT(!rows->starts && !km_is_narrow(rows->type));
    for (int32_t i = 0; i < count; i++) {
        const double *row = scratch;
        if (rows->type == KM_F64) {
            row = (const double *)km_row_at(KM_F64, rows, first + i).values;
        } else {
            widen_row(KM_F32, rows, first + i, scratch);
        }
        km_metric_lanes(8, metric, parameter, row, panel, rows->columns, strip + 8 * i);
    }
}

/* Adds a strip to sums [count][8], and sets totals [8] to the sums of its own lanes. With
 * `takes_roots` it first takes the root of each entry, whose latency hides the additions. */
static void add_strip(int takes_roots, const double *strip, int64_t step, int32_t count,
                      double *sums, double *totals) {
    vd even = vd_set(0), odd = even;
    for (int32_t i = 0; i < count; i++) {
        const vd given = vd_load(strip + step * i), row = takes_roots ? vd_sqrt(given) : given;
        const vd total = vd_add(even, row);
        vd_store(sums + 8 * i, vd_add(vd_load(sums + 8 * i), row));
        even = odd, odd = total;
    }
    vd_store(totals, vd_add(even, odd));
}

/* Adds each row of a strip, times its weight, to the sums of its cluster in several partitions.
 * weights [count]; clusters [count][partitions]; sums [all clusters][8]. */
static void add_by_cluster(const double *strip, int64_t step, int32_t count, const double *weights,
                           const int32_t *clusters, int64_t partitions, double *sums) {
    for (int32_t i = 0; i < count; i++, clusters += partitions) {
        const vd row = vd_mul(vd_load(strip + step * i), vd_set(weights[i]));
        for (int64_t p = 0; p < partitions; p++) {
            double *sum = sums + 8 * (int64_t)clusters[p];
            vd_store(sum, vd_add(vd_load(sum), row));
        }
    }
}

/* The swap step of FasterPAM (Schubert and Rousseeuw 2021).
 * Adds what each point would change for these rows if it replaced a medoid. A row that is nearer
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

#endif
