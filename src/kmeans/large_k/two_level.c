#include "kmeans/large_k/two_level.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/random.h"
#include "core/select.h"
#include "kmeans/large_k/seeding.h"

enum { SAMPLE_ROWS = 128 /* for each cell */, SAMPLE_PASSES = 4 };

typedef struct {
    int64_t first, size; /* its part of `members` */
    double weight;
    int64_t share, first_label;
    km_seeding seeding;
} cell;

typedef struct {
    km_context *context;
    const km_quantized_rows *rows;
    km_training training;
    int64_t count;
    cell *cells;      /* [count] */
    int32_t *members; /* [rows] cell by cell */
    int32_t *labels;  /* [rows] */
} partition;

/* Gives each row's cell to `labels`, from a clustering of a stratified sample. */
static void find_cells(const partition *part, uint64_t rng_key) {
    km_context *context = part->context;
    const int64_t total = part->rows->count, size = KM_MIN(total, SAMPLE_ROWS * part->count);
    int32_t *list = part->members;
    for (int64_t i = 0; i < size; i++) {
        const int64_t first = total * i / size, stratum = total * (i + 1) / size - first;
        list[i] =
            (int32_t)(first + (int64_t)(km_random(rng_key, (uint64_t)(2 + i)) % (uint64_t)stratum));
    }
    km_quantized_rows sample = km_gather_rows(context, part->rows, list, size);
    km_seed_randomly(context, &sample, part->count, km_random(rng_key, 0), part->labels);
    km_online_passes(context, &sample,
                     (km_training){part->count, SAMPLE_PASSES, 1, km_random(rng_key, 1)},
                     part->labels);
    km_codebook book = km_codebook_new(context, &sample, part->count, 1);
    km_codebook_move(context, &book, 0, size, NULL, part->labels);
    km_search(context, &(km_index){.centers = &book}, part->rows, 0, total, NULL, part->labels,
              NULL);
    km_codebook_free(&book);
    km_quantized_rows_free(&sample);
}

static void list_members(const partition *part) {
    cell *cells = part->cells;
    for (int64_t i = 0; i < part->rows->count; i++) {
        cells[part->labels[i]].size++;
        cells[part->labels[i]].weight += km_weight_of(part->rows, i);
    }
    for (int64_t c = 0, end = 0; c < part->count; c++) cells[c].first = end += cells[c].size;
    for (int64_t i = part->rows->count; i-- > 0;)
        part->members[--cells[part->labels[i]].first] = (int32_t)i;
}

/* The method of Sainte-Laguë, which gives the next center to the cell with the highest weight /
 * (share + 1/2). A cell that has rows gets one center at least, and one for each row at most. */
static void share_by_weight(const partition *part) {
    double total = 0;
    int64_t left = part->training.clusters;
    for (int64_t c = 0; c < part->count; c++) total += part->cells[c].weight;
    for (cell *own = part->cells; own < part->cells + part->count; own++) {
        /* Most of each share is certain. */
        const double quota = own->weight / total * (double)(part->training.clusters - part->count);
        left -= own->share = KM_MIN(own->size, KM_MAX(1, (int64_t)quota));
    }
    for (; left > 0; left--) {
        cell *best = NULL;
        for (cell *own = part->cells; own < part->cells + part->count; own++) {
            if (own->share < own->size && (!best || own->weight * ((double)best->share + 0.5) >
                                                        best->weight * ((double)own->share + 0.5)))
                best = own;
        }
        best->share++;
    }
}

static int never(void) { return 0; }

/* A task's own context, for loops on one thread. */
static km_context serial(const km_context *context) {
    return km_context_new(context->kernels, 1, never);
}

static double cell_cycles(const partition *part) {
    return (double)part->rows->count * (double)(part->rows->pack.stride + 64);
}

static void seed_task(void *argument, int64_t index, int thread) {
    (void)thread;
    const partition *part = argument;
    cell *own = part->cells + index;
    if (own->share <= own->seeding.count) return;
    km_context context = serial(part->context);
    km_quantized_rows rows =
        km_gather_rows(&context, part->rows, part->members + own->first, own->size);
    km_seed_greedily(&context, &rows, own->share, &own->seeding);
    km_quantized_rows_free(&rows);
    if (context.status) part->context->status = context.status;
}

/* The least gain among the best seeds so far, as many as there are clusters; -1 while too few. */
static double least_kept_gain(const partition *part, km_keyed *gains) {
    int64_t count = 0;
    for (const cell *own = part->cells; own < part->cells + part->count; own++) {
        for (int64_t i = 0; i < own->seeding.count; i++) gains[count++].key = own->seeding.gains[i];
    }
    if (count < part->training.clusters) return -1;
    km_select(gains, count, count - part->training.clusters);
    return gains[count - part->training.clusters].key;
}

/* Seeds the cells in rounds. A cell goes on for as long as its latest seeds would be kept. Then
 * each cell's seeding is cut down to the kept seeds, and their number becomes its share. */
static void share_by_gain(partition *part) {
    km_keyed *gains = km_allocate(part->context, part->rows->count, sizeof *gains);
    /* The first round is short even in a large cell, which may hold little but copies of a row. */
    for (cell *own = part->cells; own < part->cells + part->count; own++)
        own->share = KM_MIN(own->share - own->share / 2, part->count);
    double least = 0;
    for (int goes_on = 1; goes_on && !part->context->status;) {
        km_parallel_for(part->context, part->count, cell_cycles(part), seed_task, part);
        least = least_kept_gain(part, gains);
        goes_on = 0;
        for (cell *own = part->cells; own < part->cells + part->count; own++) {
            const int64_t count = own->seeding.count;
            if (count == own->size) continue;
            if (count > 1 &&
                fmax(own->seeding.gains[count - 1], own->seeding.gains[count - 2]) <= least)
                continue;
            own->share = KM_MIN(own->size, count + 2 + count / 4);
            goes_on = 1;
        }
    }
    km_free(gains);
    int64_t ties = part->training.clusters;
    for (cell *own = part->cells; own < part->cells + part->count; own++) {
        for (int64_t i = 0; i < own->seeding.count; i++) ties -= own->seeding.gains[i] > least;
    }
    for (cell *own = part->cells; own < part->cells + part->count; own++) {
        own->share = 0;
        for (int64_t i = 0; i < own->seeding.count; i++) {
            const double gain = own->seeding.gains[i];
            if (gain > least || (gain == least && ties-- > 0))
                own->seeding.seeds[own->share++] = own->seeding.seeds[i];
        }
    }
}

static void cluster_task(void *argument, int64_t index, int thread) {
    (void)thread;
    const partition *part = argument;
    const cell *own = part->cells + index;
    if (!own->size) return;
    const int32_t *members = part->members + own->first;
    km_context context = serial(part->context);
    km_quantized_rows rows = km_gather_rows(&context, part->rows, members, own->size);
    int32_t *labels = km_allocate(&context, own->size, sizeof *labels);
    km_training training = part->training;
    training.clusters = own->share,
    training.rng_key = km_random(own->seeding.rng_key, UINT64_MAX - 1);
    if (training.is_even) {
        km_seed_randomly(&context, &rows, own->share, own->seeding.rng_key, labels);
    } else if (labels) {
        memset(labels, -1, (size_t)own->size * sizeof *labels);
        for (int32_t c = 0; c < own->share; c++) labels[own->seeding.seeds[c]] = c;
    }
    if (training.passes) km_online_passes(&context, &rows, training, labels);
    for (int64_t i = 0; i < own->size && !context.status; i++)
        part->labels[members[i]] = labels[i] < 0 ? -1 : (int32_t)own->first_label + labels[i];
    km_free(labels);
    km_quantized_rows_free(&rows);
    if (context.status) part->context->status = context.status;
}

void km_two_level(km_context *context, const km_quantized_rows *rows, km_training training,
                  int32_t *labels) {
    KM_ASSERT(training.clusters <= rows->count);
    const int64_t count = (int64_t)sqrt((double)training.clusters);
    partition part = {context,
                      rows,
                      training,
                      count,
                      km_allocate_zeros(context, count, sizeof(cell)),
                      km_allocate(context, rows->count, sizeof(int32_t)),
                      labels};
    const int64_t seeded = training.is_even ? 0 : rows->count;
    int32_t *seeds = km_allocate(context, seeded, sizeof *seeds);
    double *gains = km_allocate(context, seeded, sizeof *gains);
    float *closest = km_allocate(context, seeded, sizeof *closest);
    if (!context->status) find_cells(&part, km_random(training.rng_key, 0));
    if (!context->status) {
        list_members(&part);
        share_by_weight(&part);
        for (int64_t c = 0; c < count; c++) {
            const int64_t first = KM_MIN(part.cells[c].first, seeded);
            part.cells[c].seeding = (km_seeding){0, seeds + first, gains + first, closest + first,
                                                 km_random(training.rng_key, (uint64_t)(1 + c))};
        }
        if (!training.is_even) share_by_gain(&part);
        for (int64_t c = 1; c < count; c++)
            part.cells[c].first_label = part.cells[c - 1].first_label + part.cells[c - 1].share;
    }
    km_parallel_for(context, count, cell_cycles(&part), cluster_task, &part);
    km_free(part.cells);
    km_free(part.members);
    km_free(seeds);
    km_free(gains);
    km_free(closest);
}
