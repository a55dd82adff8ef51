/* The passes of fasterpam.h: evaluating candidates and summing within clusters, a strip a task, and
 * reassigning the rows after a swap. */
#include "methods/medoids/fasterpam.h"

#include <math.h>

enum {
    EVALUATE_CYCLES = 6,  /* for one row and a strip */
    REASSIGN_CYCLES = 10, /* for one row, with its share of the rows that read all their slots */
    TASK_ROWS = 1 << 12,  /* that are reassigned in one task */
    POLL_ROWS = 1 << 12   /* between looks at the clock; a multiple of every block */
};

static const double *stored_strip(const km_pam *pam, int64_t strip) {
    KM_ASSERT(strip >= pam->first_stored);
    return pam->stored + (strip - pam->first_stored) * pam->rows * KM_TILE_POINTS;
}

double km_pam_strip_cycles(const km_pam *pam) {
    return (double)pam->rows * (EVALUATE_CYCLES + (pam->stored ? 0 : pam->space->cycles));
}

typedef struct {
    km_context *context;
    const km_pam *pam;
    const int64_t *strips;
} evaluate_job;

static void add_computed_gains(const evaluate_job *job, int64_t first, int count, int thread,
                               double *gains, double *losses) {
    const km_pam *pam = job->pam;
    KM_ASSERT(POLL_ROWS % pam->space->block == 0);
    km_tile tile;
    if (!km_tile_open(job->context, &tile, pam->space, pam->space)) return;
    km_tile_set_points(&tile, NULL, first, count);
    for (int64_t row = 0; row < pam->rows; row += pam->space->block) {
        if (row && row % POLL_ROWS == 0 && km_stopped(job->context, thread)) break;
        const int32_t rows = (int32_t)KM_MIN(pam->space->block, pam->rows - row);
        tile.kernels->add_swap_gains(km_tile_fill(&tile, row, rows), pam->clients + row, rows,
                                     gains, losses);
    }
    km_tile_close(&tile);
}

static void evaluate_task(void *argument, int64_t task, int thread) {
    const evaluate_job *job = argument;
    const km_pam *pam = job->pam;
    const int64_t strip = job->strips[task], first = strip * KM_TILE_POINTS;
    const int count = (int)KM_MIN(KM_TILE_POINTS, pam->rows - first);
    double gains[KM_TILE_POINTS] = {0};
    double *losses = km_allocate_zeros(job->context, pam->slots, sizeof gains);
    if (!losses) return;
    if (pam->stored) {
        job->context->kernels->add_swap_gains(stored_strip(pam, strip), pam->clients,
                                              (int32_t)pam->rows, gains, losses);
    } else {
        add_computed_gains(job, first, count, thread, gains, losses);
    }
    for (int lane = 0; lane < count; lane++) {
        km_swap swap = {gains[lane], losses[lane], 0};
        for (int64_t slot = 1; slot < pam->slots; slot++) {
            const double loss = losses[slot * KM_TILE_POINTS + lane];
            if (loss < swap.loss && pam->table[slot] < INFINITY) swap.loss = loss, swap.slot = slot;
        }
        pam->best_swaps[first + lane] = swap;
    }
    km_free(losses);
}

void km_pam_evaluate(km_context *context, const km_pam *pam, const int64_t *strips, int64_t count) {
    KM_ASSERT(pam->stored || pam->space);
    evaluate_job job = {context, pam, strips};
    km_parallel_for(context, count, (double)count * km_pam_strip_cycles(pam), evaluate_task, &job);
}

typedef struct {
    km_context *context;
    const km_pam *pam;
    const km_client *members;
    double *sums;
} cluster_job;

static void cluster_task(void *argument, int64_t strip, int thread) {
    (void)thread;
    const cluster_job *job = argument;
    const km_pam *pam = job->pam;
    double gains[KM_TILE_POINTS] = {0};
    double *losses = km_allocate_zeros(job->context, pam->slots, sizeof gains);
    if (!losses) return;
    job->context->kernels->add_swap_gains(stored_strip(pam, strip), job->members,
                                          (int32_t)pam->rows, gains, losses);
    for (int64_t lane = 0, row = strip * KM_TILE_POINTS; lane < KM_TILE_POINTS && row < pam->rows;
         lane++, row++)
        job->sums[row] = losses[(int64_t)job->members[row].nearest_slot * KM_TILE_POINTS + lane];
    km_free(losses);
}

void km_pam_cluster_sums(km_context *context, const km_pam *pam, const km_client *members,
                         double *sums) {
    KM_ASSERT(pam->stored && pam->first_stored == 0);
    cluster_job job = {context, pam, members, sums};
    const int64_t strips = km_divide_up(pam->rows, KM_TILE_POINTS);
    km_parallel_for(context, strips, (double)strips * km_pam_strip_cycles(pam), cluster_task, &job);
}

/* Updates a client's two nearest medoids with a slot that is neither of them. Ties go to the lower
 * slot, so the nearest depends on the medoids alone, and not on how they came about. */
KM_INLINE void update_two_nearest(km_client *client, int32_t slot, double distance) {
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
    const km_pam *pam;
    int32_t slot;
    const double *strip; /* the new medoid's lane, or NULL if the table has its distances */
} reassign_job;

static void reassign_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const reassign_job job = *(reassign_job *)argument;
    const km_pam pam = *job.pam;
    for (int64_t i = task * TASK_ROWS; i < KM_MIN(pam.rows, (task + 1) * TASK_ROWS); i++) {
        km_client *client = pam.clients + i;
        double *distances = pam.table + i * pam.slots;
        if (job.strip) distances[job.slot] = job.strip[i * KM_TILE_POINTS];
        if (client->nearest_slot != job.slot && client->second_slot != job.slot) {
            update_two_nearest(client, job.slot, distances[job.slot]);
            continue;
        }
        km_client fresh = {distances[0], INFINITY, client->weight, 0, -1};
        for (int32_t slot = 1; slot < pam.slots; slot++) {
            if (distances[slot] < fresh.second) update_two_nearest(&fresh, slot, distances[slot]);
        }
        *client = fresh;
    }
}

void km_pam_place(km_context *context, const km_pam *pam, int32_t slot, int64_t row) {
    KM_ASSERT(0 <= slot && slot < pam->slots && 0 <= row && row < pam->rows);
    reassign_job job = {pam, slot, NULL};
    if (pam->stored) {
        job.strip = stored_strip(pam, row / KM_TILE_POINTS) + row % KM_TILE_POINTS;
    } else {
        const km_tiled_matrix column = {pam->table + slot, pam->slots, 0};
        km_space_distances(context, pam->space, pam->space, &row, 1, column);
    }
    km_parallel_for(context, km_divide_up(pam->rows, TASK_ROWS),
                    REASSIGN_CYCLES * (double)pam->rows, reassign_task, &job);
}
