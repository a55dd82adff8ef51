#include "methods/medoids/fasterpam.h"

#include <math.h>

enum {
    TALLY_CYCLES = 6,    /* for one row and a strip */
    SETTLE_CYCLES = 10,  /* for one row, with its share of the rows that read all their slots */
    TASK_ROWS = 1 << 12, /* that settle in one task */
    POLL_ROWS = 1 << 12  /* between looks at the clock; a multiple of every block */
};

static const double *stored_strip(const km_swaps *swaps, int64_t strip) {
    return swaps->stored + (strip - swaps->first_stored) * swaps->rows * KM_TILE_POINTS;
}

double km_strip_cycles(const km_swaps *swaps) {
    return (double)swaps->rows * (TALLY_CYCLES + (swaps->stored ? 0 : swaps->space->cycles));
}

typedef struct {
    km_context *context;
    const km_swaps *swaps;
    const int64_t *strips;
} price_job;

static void tally_computed(const price_job *job, int64_t first, int count, int thread,
                           double *gains, double *losses) {
    const km_swaps *swaps = job->swaps;
    km_tile tile;
    if (!km_tile_open(job->context, &tile, swaps->space, swaps->space)) return;
    km_tile_set_points(&tile, NULL, first, count);
    for (int64_t row = 0; row < swaps->rows; row += swaps->space->block) {
        if (row && row % POLL_ROWS == 0 && km_stopped(job->context, thread)) break;
        const int32_t rows = (int32_t)KM_MIN(swaps->space->block, swaps->rows - row);
        tile.kernels->add_swap_gains(km_tile_fill(&tile, row, rows), swaps->clients + row, rows,
                                     gains, losses);
    }
    km_tile_close(&tile);
}

static void price_task(void *argument, int64_t task, int thread) {
    const price_job *job = argument;
    const km_swaps *swaps = job->swaps;
    const int64_t strip = job->strips[task], first = strip * KM_TILE_POINTS;
    const int count = (int)KM_MIN(KM_TILE_POINTS, swaps->rows - first);
    double gains[KM_TILE_POINTS] = {0};
    double *losses = km_allocate_zeros(job->context, swaps->slots, sizeof gains);
    if (!losses) return;
    if (swaps->stored) {
        job->context->kernels->add_swap_gains(stored_strip(swaps, strip), swaps->clients,
                                              (int32_t)swaps->rows, gains, losses);
    } else {
        tally_computed(job, first, count, thread, gains, losses);
    }
    for (int lane = 0; lane < count; lane++) {
        km_offer offer = {gains[lane], losses[lane], 0};
        for (int64_t slot = 1; slot < swaps->slots; slot++) {
            const double loss = losses[slot * KM_TILE_POINTS + lane];
            if (loss < offer.loss && swaps->table[slot] < INFINITY)
                offer.loss = loss, offer.slot = slot;
        }
        swaps->offers[first + lane] = offer;
    }
    km_free(losses);
}

void km_swaps_evaluate(km_context *context, const km_swaps *swaps, const int64_t *strips,
                       int64_t count) {
    price_job job = {context, swaps, strips};
    km_parallel_for(context, count, (double)count * km_strip_cycles(swaps), price_task, &job);
}

/* Tells a client of a slot that is neither its nearest nor its second. Ties go to the lower slot,
 * so the nearest depends on the medoids alone, and not on how they came about. */
KM_INLINE void consider(km_client *client, int32_t slot, double distance) {
    if (distance > client->second) return;
    if (distance < client->nearest ||
        (distance == client->nearest && slot < client->nearest_slot)) {
        client->second = client->nearest, client->second_slot = client->nearest_slot;
        client->nearest = distance, client->nearest_slot = slot;
    } else {
        client->second = distance, client->second_slot = slot;
    }
}

typedef struct {
    const km_swaps *swaps;
    int32_t slot;
    const double *strip; /* the new medoid's lane, or NULL if the table has its distances */
} settle_job;

static void settle_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const settle_job job = *(settle_job *)argument;
    const km_swaps swaps = *job.swaps;
    for (int64_t i = task * TASK_ROWS; i < KM_MIN(swaps.rows, (task + 1) * TASK_ROWS); i++) {
        km_client *client = swaps.clients + i;
        double *distances = swaps.table + i * swaps.slots;
        if (job.strip) distances[job.slot] = job.strip[i * KM_TILE_POINTS];
        if (client->nearest_slot != job.slot && client->second_slot != job.slot) {
            consider(client, job.slot, distances[job.slot]);
            continue;
        }
        km_client fresh = {distances[0], INFINITY, client->weight, 0, -1};
        for (int32_t slot = 1; slot < swaps.slots; slot++) {
            if (distances[slot] < fresh.second) consider(&fresh, slot, distances[slot]);
        }
        *client = fresh;
    }
}

void km_swaps_place(km_context *context, const km_swaps *swaps, int32_t slot, int64_t row) {
    settle_job job = {swaps, slot, NULL};
    if (swaps->stored) {
        job.strip = stored_strip(swaps, row / KM_TILE_POINTS) + row % KM_TILE_POINTS;
    } else {
        const km_tiled_matrix column = {swaps->table + slot, swaps->slots, 0};
        km_space_distances(context, swaps->space, swaps->space, &row, 1, column);
    }
    km_parallel_for(context, km_divide_up(swaps->rows, TASK_ROWS),
                    SETTLE_CYCLES * (double)swaps->rows, settle_task, &job);
}
