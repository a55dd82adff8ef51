#include "methods/categorical/kprototypes.h"

#include <string.h>

enum {
    BLOCK = 128,      /* rows that lie side by side, so that every loop over them vectorizes */
    BYTE_SIZE = 254,  /* so many categories, with missing and unseen, differ in their low byte */
    BYTE_RUN = 255,   /* columns whose mismatches one byte can count */
    TASK_BLOCKS = 8,  /* repays the cost of a task when there is one prototype */
    KEY_LABELS = 128, /* labels that fit beside a byte in a signed 16-bit key */
    AHEAD = 16,       /* a cluster's rows are scattered, so they are fetched this many early */
    POLL_EVERY = 256, /* prototypes or rows between looks at Ctrl-C */
};

static int64_t count_blocks(const km_mixed_table *table) {
    return (table->rows + BLOCK - 1) / BLOCK;
}

static int64_t rows_in(const km_mixed_table *table, int64_t block) {
    return KM_MIN(BLOCK, table->rows - block * BLOCK);
}

static void pack_block(void *job, int64_t block, int thread) {
    const km_mixed_table table = *(const km_mixed_table *)job;
    uint8_t *codes = table.packed_codes + block * table.n_codes * BLOCK;
    double *numbers = table.packed_numbers + block * table.n_numbers * BLOCK;
    (void)thread;
    for (int64_t i = 0; i < BLOCK; i++) {
        /* The last row fills up the last block. */
        const int64_t row = KM_MIN(block * BLOCK + i, table.rows - 1);
        for (int64_t j = 0; j < table.n_codes; j++)
            codes[j * BLOCK + i] = (uint8_t)table.codes[row * table.n_codes + j];
        for (int64_t j = 0; j < table.n_numbers; j++)
            numbers[j * BLOCK + i] = table.numbers[row * table.n_numbers + j];
    }
}

km_mixed_table km_mixed_new(km_context *context, int64_t rows, int64_t n_codes, int64_t n_numbers,
                            const int32_t *codes, const double *numbers, const int64_t *sizes,
                            const double *factors, double gamma, double margin) {
    KM_ASSERT(gamma >= 0 && margin <= 1);
    km_mixed_table table = {rows,    n_codes, n_numbers, codes, numbers, sizes,
                            factors, gamma,   margin,    NULL,  NULL};
    const int64_t blocks = count_blocks(&table);
    table.packed_codes = km_allocate(context, blocks * BLOCK * n_codes, 1);
    table.packed_numbers = km_allocate(context, blocks * BLOCK * n_numbers, sizeof(double));
    const double cells = (double)rows * (double)(n_codes + n_numbers);
    km_parallel_for(context, blocks, 2 * cells, pack_block, &table);
    return table;
}

void km_mixed_free(km_mixed_table *table) {
    km_free(table->packed_codes);
    km_free(table->packed_numbers);
}

/* out [BLOCK]: how often each row equals `mode`, in at most BYTE_RUN columns from `first` on. */
static void count_matches(const km_mixed_table *table, int64_t block, const int32_t *mode,
                          int64_t first, uint8_t *restrict out) {
    const int64_t width = table->n_codes, end = KM_MIN(first + BYTE_RUN, width);
    int has_wide = 0;
    uint8_t matches[BLOCK] = {0}; /* stays in registers, since no other loop touches it */
    for (int64_t j = first; j < end; j++) {
        if (table->sizes[j] > BYTE_SIZE) {
            has_wide = 1;
            continue;
        }
        const uint8_t *cells = table->packed_codes + (block * width + j) * BLOCK;
        const uint8_t code = (uint8_t)mode[j];
        for (int i = 0; i < BLOCK; i++) matches[i] += cells[i] == code;
    }
    for (int i = 0; i < BLOCK; i++) out[i] = matches[i];
    for (int64_t j = first; has_wide && j < end; j++) {
        if (table->sizes[j] <= BYTE_SIZE) continue;
        const int32_t *cells = table->codes + block * BLOCK * width + j;
        const int64_t rows = rows_in(table, block);
        for (int64_t i = 0; i < rows; i++) out[i] += cells[i * width] == mode[j];
    }
}

/* out [BLOCK]: gamma times the columns in which each row differs from `mode`. */
static void weigh_mismatches(const km_mixed_table *table, int64_t block, const int32_t *mode,
                             double *restrict out) {
    int32_t totals[BLOCK] = {0};
    for (int64_t first = 0; first < table->n_codes; first += BYTE_RUN) {
        uint8_t matches[BLOCK];
        count_matches(table, block, mode, first, matches);
        for (int i = 0; i < BLOCK; i++) totals[i] += matches[i];
    }
    for (int i = 0; i < BLOCK; i++) out[i] = table->gamma * ((int32_t)table->n_codes - totals[i]);
}

typedef struct {
    km_context *context;
    const km_mixed_table *table;
    const km_prototypes *prototypes;
    int32_t *labels;
    double *distances;
} assignment;

static void assign_block(const assignment *job, int64_t block, int thread) {
    const km_mixed_table *table = job->table;
    const km_prototypes *prototypes = job->prototypes;
    /* Labels as doubles share the lanes of the distances that choose them. */
    double sums[BLOCK], least[BLOCK], nearest[BLOCK] = {0};
    const double margin = table->margin;
    const double *cells = table->packed_numbers + block * table->n_numbers * BLOCK;
    for (int64_t p = 0; p < prototypes->count; p++) {
        if ((p + 1) % POLL_EVERY == 0 && km_stopped(job->context, thread)) return;
        weigh_mismatches(table, block, prototypes->codes + p * table->n_codes, sums);
        job->context->kernels->add_present_squares(cells, BLOCK, table->n_numbers,
                                                   prototypes->numbers + p * table->n_numbers,
                                                   table->factors, sums);
        if (p == 0) {
            memcpy(least, sums, sizeof least);
            continue;
        }
        for (int i = 0; i < BLOCK; i++) {
            /* Labels only grow, so a maximum selects without a branch. */
            const double label = sums[i] < margin * least[i] ? (double)p : 0;
            nearest[i] = label > nearest[i] ? label : nearest[i];
        }
        for (int i = 0; i < BLOCK; i++) least[i] = sums[i] < least[i] ? sums[i] : least[i];
    }
    const int64_t rows = rows_in(table, block);
    for (int64_t i = 0; i < rows; i++) job->labels[block * BLOCK + i] = (int32_t)nearest[i];
    memcpy(job->distances + block * BLOCK, least, (size_t)rows * sizeof *least);
}

/* The same for a few modes without numbers, in a quarter of the lanes' width: a key holds the
 * matches above the reversed label, so the greatest key names the winner. */
static void assign_block_by_keys(const assignment *job, int64_t block) {
    const km_mixed_table *table = job->table;
    int16_t keys[BLOCK] = {0};
    for (int p = 0; p < job->prototypes->count; p++) {
        uint8_t matches[BLOCK];
        count_matches(table, block, job->prototypes->codes + p * table->n_codes, 0, matches);
        for (int i = 0; i < BLOCK; i++) {
            const int16_t key = (int16_t)(matches[i] * KEY_LABELS + (KEY_LABELS - 1 - p));
            keys[i] = key > keys[i] ? key : keys[i];
        }
    }
    const int64_t rows = rows_in(table, block);
    const int32_t width = (int32_t)table->n_codes;
    const double gamma = table->gamma;
    for (int64_t i = 0; i < rows; i++) {
        const uint16_t key = (uint16_t)keys[i];
        job->labels[block * BLOCK + i] = KEY_LABELS - 1 - key % KEY_LABELS;
        job->distances[block * BLOCK + i] = gamma * (width - key / KEY_LABELS);
    }
}

static void assign_blocks(void *argument, int64_t task, int thread) {
    const assignment *job = argument;
    const km_mixed_table *table = job->table;
    const int has_keys = !table->n_numbers && table->gamma > 0 && table->n_codes <= BYTE_RUN &&
                         job->prototypes->count <= KEY_LABELS;
    const int64_t end = KM_MIN((task + 1) * TASK_BLOCKS, count_blocks(table));
    for (int64_t block = task * TASK_BLOCKS; block < end; block++) {
        if (has_keys) assign_block_by_keys(job, block);
        else assign_block(job, block, thread);
    }
}

void km_mixed_assign(km_context *context, const km_mixed_table *table,
                     const km_prototypes *prototypes, int32_t *labels, double *distances) {
    assignment job = {context, table, prototypes, labels, distances};
    const double pair_cycles = 2 + (double)table->n_codes / 16 + (double)table->n_numbers / 2;
    km_parallel_for(context, (count_blocks(table) + TASK_BLOCKS - 1) / TASK_BLOCKS,
                    pair_cycles * (double)table->rows * (double)prototypes->count, assign_blocks,
                    &job);
}

/* A mean as an offset from its first number, so that equal numbers give exactly that number and
 * a large common part costs no digits. */
typedef struct {
    double origin, sum, weight;
} running_mean;

/* One task sums one cluster in the order of its rows, so threads have no part in the result. */
typedef struct {
    km_context *context;
    const km_mixed_table *table;
    const double *weights;
    km_prototypes *prototypes;
    int64_t *members; /* the rows of the stale clusters, cluster by cluster */
    int64_t *starts;  /* [count + 1]: where each cluster's members begin */
    int64_t *places;  /* [n_codes]: where code 0 is among the counts; missing comes just before */
    int64_t counts_size;
    double *counts; /* [threads][counts_size]: zero between tasks */
    int64_t means_size;
    running_mean *means; /* [threads][means_size] */
} update;

static int32_t take_mode(double *counts, int64_t size) {
    int32_t mode = size ? 0 : -1;
    for (int32_t code = 1; code < size; code++)
        if (counts[code] > counts[mode]) mode = code;
    if (counts[-1] > counts[mode]) mode = -1;
    memset(counts - 1, 0, (size_t)(size + 1) * sizeof *counts);
    return mode;
}

KM_INLINE void fetch_row(const update *job, int64_t row) {
    const km_mixed_table *table = job->table;
    /* Both ends, since even a short row may lie in two cache lines. */
    for (int side = 0; side < 2; side++) {
        KM_PREFETCH(table->codes + (row + side) * table->n_codes);
        KM_PREFETCH(table->numbers + (row + side) * table->n_numbers);
    }
    KM_PREFETCH(job->weights + row);
}

static void update_cluster(void *argument, int64_t cluster, int thread) {
    const update *job = argument;
    const km_mixed_table *table = job->table;
    const int64_t first = job->starts[cluster], end = job->starts[cluster + 1];
    const int64_t n_codes = table->n_codes, n_numbers = table->n_numbers;
    if (first == end) return;
    double *counts = job->counts + thread * job->counts_size;
    running_mean *means = job->means + thread * job->means_size;
    memset(means, 0, (size_t)n_numbers * sizeof *means);
    for (int64_t at = first; at < end; at++) {
        if ((at + 1) % POLL_EVERY == 0 && km_stopped(job->context, thread)) return;
        fetch_row(job, job->members[KM_MIN(at + AHEAD, end - 1)]);
        const int64_t row = job->members[at];
        const double weight = job->weights[row];
        KM_ASSERT(weight > 0);
        const int32_t *codes = table->codes + row * n_codes;
        for (int64_t j = 0; j < n_codes; j++) {
            KM_ASSERT(codes[j] >= -1 && codes[j] < table->sizes[j]);
            counts[job->places[j] + codes[j]] += weight;
        }
        for (int64_t j = 0; j < n_numbers; j++) {
            const double number = table->numbers[row * n_numbers + j];
            if (number != number) continue;
            if (means[j].weight == 0) means[j].origin = number;
            means[j].sum += weight * (number - means[j].origin);
            means[j].weight += weight;
        }
    }
    int32_t *mode = job->prototypes->codes + cluster * n_codes;
    double *mean = job->prototypes->numbers + cluster * n_numbers;
    for (int64_t j = 0; j < n_codes; j++)
        mode[j] = take_mode(counts + job->places[j], table->sizes[j]);
    for (int64_t j = 0; j < n_numbers; j++)
        if (means[j].weight > 0) mean[j] = means[j].origin + means[j].sum / means[j].weight;
}

/* A counting sort. `starts` comes as zeros, with one spare entry. */
static void list_members(update *job, const int32_t *labels, const uint8_t *is_stale) {
    const int64_t rows = job->table->rows, count = job->prototypes->count;
    int64_t *next = job->starts + 1;
    for (int64_t row = 0; row < rows; row++) next[labels[row] + 1] += is_stale[labels[row]];
    for (int64_t cluster = 0; cluster < count; cluster++) next[cluster + 1] += next[cluster];
    for (int64_t row = 0; row < rows; row++)
        if (is_stale[labels[row]]) job->members[next[labels[row]]++] = row;
}

void km_mixed_update(km_context *context, const km_mixed_table *table, const int32_t *labels,
                     const double *weights, const uint8_t *is_stale, km_prototypes *prototypes) {
    enum { GAP = 16 }; /* entries that keep the threads' buffers on different cache lines */
    update job = {.context = context, .table = table, .weights = weights, .prototypes = prototypes};
    job.counts_size = GAP;
    for (int64_t j = 0; j < table->n_codes; j++) job.counts_size += table->sizes[j] + 1;
    job.means_size = GAP + table->n_numbers;
    job.members = km_allocate(context, table->rows, sizeof *job.members);
    job.starts = km_allocate_zeros(context, prototypes->count + 2, sizeof *job.starts);
    job.places = km_allocate(context, table->n_codes, sizeof *job.places);
    job.counts = km_allocate_zeros(context, context->threads * job.counts_size, sizeof(double));
    job.means = km_allocate(context, context->threads * job.means_size, sizeof *job.means);
    if (context->status == KM_OK) {
        for (int64_t j = 0, place = 1; j < table->n_codes; place += table->sizes[j++] + 1)
            job.places[j] = place;
        list_members(&job, labels, is_stale);
        const double cells =
            (double)job.starts[prototypes->count] * (double)(table->n_codes + table->n_numbers);
        km_parallel_for(context, prototypes->count, 2 * cells, update_cluster, &job);
    }
    km_free(job.members);
    km_free(job.starts);
    km_free(job.places);
    km_free(job.counts);
    km_free(job.means);
}
