/* The grid of the masses, and draws from them. */
#include <math.h>

#include "core/random.h"
#include "kmeans/kmeanspp.h"

typedef struct {
    km_seeds *seeds;
    double *largest; /* [blocks] */
} rescale_job;

static int64_t block_end(const km_seeds *seeds, int64_t block) {
    return KM_MIN(seeds->data->rows.count, (block + 1) * seeds->plan.block_rows);
}

static void largest_task(void *argument, int64_t block, int thread) {
    (void)thread;
    const rescale_job *job = argument;
    const km_seeds *seeds = job->seeds;
    double largest = 0;
    for (int64_t i = block * seeds->plan.block_rows, end = block_end(seeds, block); i < end; i++) {
        const double mass = seeds->squares[i] * (seeds->weights ? seeds->weights[i] : 1);
        largest = KM_MAX(largest, mass);
    }
    job->largest[block] = largest;
}

static void mass_task(void *argument, int64_t block, int thread) {
    (void)thread;
    km_seeds *seeds = ((rescale_job *)argument)->seeds;
    uint64_t total = 0;
    for (int64_t i = block * seeds->plan.block_rows, end = block_end(seeds, block); i < end; i++) {
        total += km_d2_weight(seeds, i, seeds->squares[i]);
    }
    seeds->block_d2_weights[block] = total;
}

static void add_blocks(km_seeds *seeds) {
    seeds->total = 0;
    for (int64_t block = 0; block < seeds->blocks; block++)
        seeds->total += seeds->block_d2_weights[block];
}

void km_seeds_set_grid(km_seeds *seeds, int exponent) {
    seeds->exponent = exponent;
    seeds->factors[0] = ldexp(1, exponent / 2);
    seeds->factors[1] = ldexp(1, exponent - exponent / 2);
}

void km_seeds_total(km_context *context, km_seeds *seeds, int rescale) {
    if (context->status) return;
    if (!rescale) {
        add_blocks(seeds);
        if (seeds->total >= seeds->total_at_rescale / KM_D2_WEIGHT_FALL) return;
    }
    const double rows = (double)seeds->data->rows.count;
    rescale_job job = {seeds, km_allocate(context, seeds->blocks, sizeof(double))};
    km_parallel_for(context, seeds->blocks, 2 * rows, largest_task, &job);
    double largest = 0;
    for (int64_t block = 0; !context->status && block < seeds->blocks; block++) {
        largest = KM_MAX(largest, job.largest[block]);
    }
    int mass_exponent, rows_exponent;
    frexp(largest, &mass_exponent);
    frexp(rows, &rows_exponent);
    km_seeds_set_grid(seeds, KM_D2_WEIGHT_BITS - rows_exponent - mass_exponent);
    km_parallel_for(context, seeds->blocks, 2 * rows, mass_task, &job);
    if (!context->status) add_blocks(seeds);
    seeds->total_at_rescale = seeds->total;
    km_free(job.largest);
}

void km_seeds_draw(const km_seeds *seeds, uint64_t rng_key, int64_t count, int64_t *rows) {
    for (int64_t draw = 0; draw < count; draw++) {
        uint64_t target = (uint64_t)(km_uniform(rng_key, (uint64_t)draw) * (double)seeds->total);
        target = KM_MIN(target, seeds->total - 1);
        int64_t block = 0;
        while (target >= seeds->block_d2_weights[block]) target -= seeds->block_d2_weights[block++];
        int64_t row = block * seeds->plan.block_rows;
        for (uint64_t mass; target >= (mass = km_d2_weight(seeds, row, seeds->squares[row])); row++)
            target -= mass;
        rows[draw] = row;
    }
}
