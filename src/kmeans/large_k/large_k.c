#include "kmeans/large_k/large_k.h"

#include <string.h>

#include "core/random.h"
#include "kmeans/large_k/merge.h"
#include "kmeans/large_k/seeding.h"
#include "kmeans/large_k/two_level.h"

/* Rows are dealt out to this many runs of slots, so that each batch of a pass is a run of slots and
 * yet a fair sample of rows that come sorted. */
enum { RUNS = 16 };
enum { CELL_PASSES = 3 };
/* For the least inertia, the first pass has one spare cluster for every so many (merge.h). */
enum { CLUSTERS_A_SPARE = 8 };

static void deal_slots(int64_t count, int32_t *slots) {
    int32_t slot = 0;
    for (int run = 0; run < RUNS; run++) {
        for (int64_t i = run; i < count; i += RUNS) slots[i] = slot++;
    }
}

static km_training stage(km_training whole, uint64_t number, int64_t clusters, int64_t passes) {
    return (km_training){clusters, passes, whole.is_even, km_random(whole.rng_key, number)};
}

/* Passes over all rows end better from bare seeds than from clustered cells, whose borders they
 * never quite erase. So the cells are clustered only if no such pass follows. */
static void cluster(km_context *context, const km_quantized_rows *rows, km_training whole,
                    int32_t *labels) {
    const int64_t count = whole.clusters;
    if (!whole.passes) {
        km_two_level(context, rows, stage(whole, 1, count, CELL_PASSES), labels);
    } else if (whole.is_even) {
        km_seed_randomly(context, rows, count, km_random(whole.rng_key, 1), labels);
        km_online_passes(context, rows, stage(whole, 2, count, whole.passes), labels);
    } else {
        const int64_t more = KM_MIN(rows->count, count + count / CLUSTERS_A_SPARE);
        km_two_level(context, rows, stage(whole, 1, more, 0), labels);
        km_online_passes(context, rows, stage(whole, 2, more, 1), labels);
        km_merge_clusters(context, rows, more, count, labels);
        km_online_passes(context, rows, stage(whole, 3, count, whole.passes - 1), labels);
    }
}

/* Trains on the listed rows [count], in the form that `like` has. */
static int train(km_context *context, const km_data *data, const double *weights,
                 const km_quantized_rows *like, const int32_t *list, int64_t count,
                 km_training training, int32_t *labels) {
    km_quantized_rows rows = km_quantized_rows_new(context, like, count, weights != NULL);
    int32_t *slots = km_allocate(context, 2 * count, sizeof *slots);
    if (slots) deal_slots(count, slots);
    const int is_quantized = km_quantize_into(context, data, weights, list, slots, &rows);
    if (is_quantized) {
        int32_t *found = slots + count;
        cluster(context, &rows, training, found);
        memset(labels, -1, (size_t)data->rows.count * sizeof *labels);
        for (int64_t i = 0; i < count && !context->status; i++) labels[list[i]] = found[slots[i]];
    }
    km_quantized_rows_free(&rows);
    km_free(slots);
    return is_quantized;
}

int km_train_large_k(km_context *context, const km_rows *rows, const double *weights, int on_sphere,
                     km_training training, int32_t *labels) {
    const int64_t columns = rows->columns;
    if (rows->starts || rows->count > INT32_MAX || columns > KM_QUANTIZED_COLUMNS) return 0;
    km_data data = km_data_new(*rows);
    km_data_scaling(context, &data);
    int32_t *list = km_allocate(context, rows->count, sizeof *list);
    double *zero = km_allocate(context, columns, sizeof *zero); /* in scaled coordinates */
    int64_t count = 0;
    for (int32_t i = 0; i < rows->count && !context->status; i++) {
        if (!weights || weights[i] > 0) list[count++] = i;
    }
    int is_trained = 0;
    if (count >= training.clusters) {
        for (int64_t j = 0; j < columns; j++)
            zero[j] = -data.scaling.origin[j] * data.scaling.scale;
        const km_rows sphere_center = km_matrix_rows(zero, 1, columns);
        const km_quantized_rows like = {.form = km_choose_form(context, &data, list, count,
                                                               training.clusters,
                                                               km_random(training.rng_key, 0)),
                                        .columns = columns,
                                        .sphere_center = on_sphere ? &sphere_center : NULL,
                                        .radius = data.scaling.scale};
        is_trained = like.form != KM_FORMS &&
                     train(context, &data, weights, &like, list, count, training, labels);
    }
    km_data_free(&data);
    km_free(list);
    km_free(zero);
    return is_trained;
}
