#include "kmeans/weighted_sampling.h"

#include <math.h>

#include "core/random.h"

/* So many searches advance together, so that their cache misses overlap. */
enum { SEARCHES = 64 };

enum { D2_TOTAL_BITS = 62 };

void km_stratified_points(uint64_t rng_key, double length, int64_t count, double *points) {
    const double stratum = length / (double)count, last = nextafter(length, 0);
    for (int64_t i = 0; i < count; i++)
        points[i] = KM_MIN(((double)i + km_uniform(rng_key, (uint64_t)i)) * stratum, last);
}

void km_inverse_cdf(const double *ends, int64_t rows, const double *points, int64_t count,
                    int64_t *found) {
    for (int64_t first = 0; first < count; first += SEARCHES) {
        const int64_t end = KM_MIN(first + SEARCHES, count);
        for (int64_t i = first; i < end; i++) found[i] = 0;
        for (int64_t span = rows; span > 1; span -= span / 2) {
            const int64_t half = span / 2;
            for (int64_t i = first; i < end; i++)
                found[i] += half * (ends[found[i] + half - 1] <= points[i]);
        }
    }
}

void km_importance_ends(const km_importance *importance, int64_t rows, double *ends) {
    const km_importance own = *importance;
    const double rounder = 4, equal_share = 1 / own.total_weight;
    double sum = ends[0] = 0;
    for (int64_t row = 0; row < rows; row++) {
        const double share = own.weights ? own.weights[row] / own.total_weight : equal_share;
        const double value =
            share * own.cluster_rates[own.labels[row]] + share * own.sq_dists[row] * own.rate;
        ends[row + 1] = sum += (value + rounder) - rounder;
    }
}

km_d2_weights km_d2_weights_new(const double *sq_dists, const double *weights, int exponent) {
    const int half = exponent / 2;
    return (km_d2_weights){
        sq_dists, weights, exponent, {ldexp(1, half), ldexp(1, exponent - half)}};
}

int km_d2_exponent(int64_t rows, double largest) {
    int largest_bits, rows_bits;
    frexp(largest, &largest_bits);
    frexp((double)rows, &rows_bits);
    return D2_TOTAL_BITS - rows_bits - largest_bits;
}

uint64_t km_d2_sum(const km_d2_weights *d2, int64_t first, int64_t end) {
    uint64_t sum = 0;
    for (int64_t row = first; row < end; row++) sum += km_d2_weight(d2, row, d2->sq_dists[row]);
    return sum;
}

int64_t km_d2_pick_part(const uint64_t *sums, uint64_t total, uint64_t rng_key, int64_t draw,
                        uint64_t *offset) {
    KM_ASSERT(total > 0);
    uint64_t target = (uint64_t)(km_uniform(rng_key, (uint64_t)draw) * (double)total);
    target = KM_MIN(target, total - 1);
    int64_t part = 0;
    while (target >= sums[part]) target -= sums[part++];
    *offset = target;
    return part;
}

int64_t km_d2_pick_row(const km_d2_weights *d2, int64_t first, int64_t end, uint64_t offset) {
    for (int64_t row = first; row < end - 1; row++) {
        const uint64_t d2_weight = km_d2_weight(d2, row, d2->sq_dists[row]);
        if (offset < d2_weight) return row;
        offset -= d2_weight;
    }
    return end - 1;
}

km_d2_table km_d2_table_new(km_context *context, int64_t rows, int64_t block_rows) {
    const int64_t blocks = km_divide_up(rows, block_rows);
    return (km_d2_table){
        rows, block_rows, blocks, km_allocate_zeros(context, blocks, sizeof(uint64_t)), 0, 0};
}

typedef struct {
    const km_d2_table *table;
    const km_d2_weights *d2;
    double *largest; /* [blocks] */
} rescale_job;

static int64_t block_end(const km_d2_table *table, int64_t block) {
    return KM_MIN(table->rows, (block + 1) * table->block_rows);
}

static void largest_task(void *argument, int64_t block, int thread) {
    (void)thread;
    const rescale_job *job = argument;
    const km_d2_weights *d2 = job->d2;
    const int64_t end = block_end(job->table, block);
    double largest = 0;
    for (int64_t i = block * job->table->block_rows; i < end; i++)
        largest = KM_MAX(largest, d2->sq_dists[i] * (d2->weights ? d2->weights[i] : 1));
    job->largest[block] = largest;
}

static void sum_task(void *argument, int64_t block, int thread) {
    (void)thread;
    const rescale_job *job = argument;
    const km_d2_table *table = job->table;
    table->sums[block] = km_d2_sum(job->d2, block * table->block_rows, block_end(table, block));
}

static void add_blocks(km_d2_table *table) {
    table->total = 0;
    for (int64_t block = 0; block < table->blocks; block++) table->total += table->sums[block];
}

void km_d2_table_update(km_context *context, km_d2_table *table, km_d2_weights *d2, int rescale) {
    if (context->status) return;
    add_blocks(table);
    if (!rescale && table->total >= table->total_at_rescale / KM_D2_WEIGHT_FALL) return;
    rescale_job job = {table, d2, km_allocate(context, table->blocks, sizeof(double))};
    km_parallel_for(context, table->blocks, 2 * (double)table->rows, largest_task, &job);
    double largest = 0;
    for (int64_t block = 0; !context->status && block < table->blocks; block++)
        largest = KM_MAX(largest, job.largest[block]);
    km_free(job.largest);
    *d2 = km_d2_weights_new(d2->sq_dists, d2->weights, km_d2_exponent(table->rows, largest));
    km_parallel_for(context, table->blocks, 2 * (double)table->rows, sum_task, &job);
    add_blocks(table);
    table->total_at_rescale = table->total;
}

void km_d2_table_draw(const km_d2_table *table, const km_d2_weights *d2, uint64_t rng_key,
                      int64_t count, int64_t *rows) {
    for (int64_t draw = 0; draw < count; draw++) {
        uint64_t offset;
        const int64_t block = km_d2_pick_part(table->sums, table->total, rng_key, draw, &offset);
        rows[draw] = km_d2_pick_row(d2, block * table->block_rows, block_end(table, block), offset);
    }
}
