#include "kmeans/large_k/seeding.h"

#include <math.h>
#include <string.h>

#include "core/random.h"

enum { DRAWS_A_SEED = 8, STRIP_ROWS = 256 };

/* Sets ends [rows->count] to the running total of weight times `factors`, and returns the last. */
static double accumulate(const km_quantized_rows *rows, const float *factors, double *ends) {
    double total = 0;
    for (int64_t i = 0; i < rows->count; i++)
        ends[i] = total += (double)km_weight_of(rows, i) * (factors ? factors[i] : 1);
    return total;
}

/* Inverse-CDF sampling: the first row whose running total passes this fraction of the last. */
static int32_t draw_row(const double *ends, int64_t count, double fraction) {
    const double point = fraction * ends[count - 1];
    int64_t low = 0;
    for (int64_t left = count; left > 1; left -= left / 2)
        low += ends[low + left / 2 - 1] <= point ? left / 2 : 0;
    return (int32_t)low;
}

static int are_equal(const km_pack *pack, int32_t a, int32_t b) {
    return pack->steps[a] == pack->steps[b] &&
           !memcmp(pack->values + a * pack->stride, pack->values + b * pack->stride,
                   (size_t)pack->stride);
}

/* Adds a row to a hash set with linear probing, unless it has an equal one. Tells whether it did.
 * table [size] holds rows or -1, and is never full. */
static int insert(const km_pack *pack, int32_t row, int32_t *table, uint64_t size) {
    uint64_t hash = 0, word = 0;
    for (int64_t at = 0; at < pack->stride; at += 8) {
        memcpy(&word, pack->values + row * pack->stride + at, 8);
        hash = km_random(hash, word);
    }
    memcpy(&word, pack->steps + row, sizeof *pack->steps);
    for (uint64_t at = km_random(hash, word) % size;; at = (at + 1) % size) {
        if (table[at] < 0) return table[at] = row, 1;
        if (are_equal(pack, table[at], row)) return 0;
    }
}

void km_seed_randomly(km_context *context, const km_quantized_rows *rows, int64_t count,
                      uint64_t rng_key, int32_t *labels) {
    double *ends = km_allocate(context, rows->count, sizeof *ends);
    int32_t *table = km_allocate(context, 2 * count, sizeof *table), found = 0;
    if (!context->status) {
        accumulate(rows, NULL, ends);
        memset(labels, -1, (size_t)rows->count * sizeof *labels);
        memset(table, -1, 2 * (size_t)count * sizeof *table);
    }
    for (int64_t draw = 0; found < count && draw < DRAWS_A_SEED * count && !context->status;
         draw++) {
        const int32_t row = draw_row(ends, rows->count, km_uniform(rng_key, (uint64_t)draw));
        if (insert(&rows->pack, row, table, 2 * (uint64_t)count)) labels[row] = found++;
    }
    km_free(ends);
    km_free(table);
}

/* Fills sq_dists [rows][KM_PANEL] for the candidates, and gains [KM_PANEL] with what each saves. */
static void try_candidates(const km_kernels *kernels, const km_codebook *candidates,
                           const float *closest, float *sq_dists, double *gains) {
    const km_quantized_rows *rows = candidates->rows;
    memset(gains, 0, KM_PANEL * sizeof *gains);
    for (int64_t first = 0; first < rows->count; first += STRIP_ROWS) {
        const int32_t count = (int32_t)KM_MIN(STRIP_ROWS, rows->count - first);
        int32_t slots[STRIP_ROWS + KM_PANEL];
        for (int32_t i = 0; i < count; i++) slots[i] = (int32_t)first + i;
        float *strip = sq_dists + first * KM_PANEL, sums[KM_PANEL];
        kernels->quantized_sq_dists(rows->form, &rows->pack, slots, count, &candidates->panels,
                                    strip);
        kernels->sum_savings(strip, closest + first, rows->weights ? rows->weights + first : NULL,
                             count, sums);
        for (int c = 0; c < KM_PANEL; c++) gains[c] += sums[c];
    }
}

void km_seed_greedily(km_context *context, const km_quantized_rows *rows, int64_t count,
                      km_seeding *seeding) {
    KM_ASSERT(count <= rows->count);
    km_codebook candidates = km_codebook_new(context, rows, KM_PANEL, 1);
    double *ends = km_allocate(context, rows->count, sizeof *ends);
    float *sq_dists =
        km_allocate(context, km_round_up(rows->count, KM_PANEL), KM_PANEL * sizeof *sq_dists);
    float *closest = seeding->closest;
    if (!seeding->count) memset(closest, 0, (size_t)rows->count * sizeof *closest);
    for (; seeding->count < count && !context->status; seeding->count++) {
        const int64_t step = seeding->count;
        accumulate(rows, step ? closest : NULL, ends);
        int32_t drawn[KM_PANEL], best = 0;
        for (int c = 0; c < KM_PANEL; c++) {
            const double fraction = km_uniform(seeding->rng_key, (uint64_t)(step * KM_PANEL + c));
            drawn[c] = draw_row(ends, rows->count, fraction);
        }
        km_codebook_of_rows(context, &candidates, drawn, KM_PANEL);
        if (context->status) break;
        double gains[KM_PANEL];
        try_candidates(context->kernels, &candidates, closest, sq_dists, gains);
        for (int c = 1; step && c < KM_PANEL; c++) best = gains[c] > gains[best] ? c : best;
        for (int64_t i = 0; i < rows->count; i++) {
            const float sq_dist = KM_MAX(sq_dists[i * KM_PANEL + best], 0);
            closest[i] = step ? KM_MIN(closest[i], sq_dist) : sq_dist;
        }
        closest[drawn[best]] = 0;
        seeding->seeds[step] = drawn[best];
        seeding->gains[step] = step ? gains[best] : INFINITY;
    }
    km_codebook_free(&candidates);
    km_free(ends);
    km_free(sq_dists);
}
