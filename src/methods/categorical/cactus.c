#include "methods/categorical/cactus.h"

#include <string.h>

#include "kernels/bits.h"

enum {
    WORDS = 64,        /* in a set of rows: those of a few hundred values stay in the cache */
    ROWS = 64 * WORDS, /* in a block */
    GROUP = 16         /* regions in a task */
};

KM_INLINE void flip(uint64_t *set, int64_t bit) { set[bit / 64] ^= (uint64_t)1 << bit % 64; }

/* The first member of the set from `bit` on, or -1. */
static int64_t next_member(const uint64_t *set, int64_t words, int64_t bit) {
    for (uint64_t mask = UINT64_MAX << bit % 64; bit / 64 < words; bit += 64, mask = UINT64_MAX) {
        if (set[bit / 64] & mask) return bit / 64 * 64 + km_lowest_bit(set[bit / 64] & mask);
    }
    return -1;
}

/* One level of the search of Bron and Kerbosch (1973), as sets of values. */
typedef struct {
    uint64_t *chosen;
    uint64_t *open;     /* linked to all that are chosen */
    uint64_t *closed;   /* the same, but every clique with one of them has been found */
    uint64_t *branches; /* the open values that are still to be tried */
} level;

enum { LEVEL_SETS = 4 };

static level level_at(uint64_t *stack, int64_t words, int64_t depth) {
    uint64_t *sets = stack + LEVEL_SETS * words * depth;
    return (level){sets, sets + words, sets + 2 * words, sets + 3 * words};
}

/* How many columns the chosen and the open values touch. */
static int64_t reach(const km_value_graph *graph, level at, int64_t *budget) {
    int64_t count = 0, last = -1;
    for (int64_t w = 0; w < graph->words; w++) {
        for (uint64_t bits = at.chosen[w] | at.open[w]; bits; bits &= bits - 1, --*budget) {
            const int64_t column = graph->column_of[64 * w + km_lowest_bit(bits)];
            count += column != last;
            last = column;
        }
    }
    return count;
}

/* A maximal clique holds the pivot or a value not linked to it, so only those need a branch. The
 * pivot with most open links leaves fewest (Tomita, Tanaka and Takahashi 2006). Returns 0 if no
 * value is open or closed, which makes the chosen ones a maximal clique. */
static int choose_branches(const km_value_graph *graph, level at, int64_t *budget) {
    const int64_t words = graph->words;
    const uint64_t *pivot = NULL;
    int64_t most = -1;
    for (int64_t w = 0; w < words; w++) {
        for (uint64_t bits = at.open[w] | at.closed[w]; bits; bits &= bits - 1, *budget -= words) {
            const uint64_t *links = graph->links + (64 * w + km_lowest_bit(bits)) * words;
            int64_t count = 0;
            for (int64_t i = 0; i < words; i++) count += km_count_bits(links[i] & at.open[i]);
            if (count > most) most = count, pivot = links;
        }
    }
    for (int64_t w = 0; pivot && w < words; w++) at.branches[w] = at.open[w] & ~pivot[w];
    return pivot != NULL;
}

static void record(km_regions *found, const uint64_t *set, int64_t words) {
    for (int64_t value = -1; (value = next_member(set, words, value + 1)) >= 0; found->size++) {
        if (found->members) found->members[found->size] = (int32_t)value;
    }
    found->count++;
    if (found->starts) found->starts[found->count] = found->size;
}

int km_find_regions(km_context *context, const km_value_graph *graph, int64_t min_columns,
                    int64_t most, int64_t budget, km_regions *found) {
    const int64_t words = graph->words;
    KM_ASSERT(graph->values <= 64 * words);
    uint64_t *stack =
        km_allocate_zeros(context, (graph->values + 1) * LEVEL_SETS * words, sizeof *stack);
    if (!stack) return 0;
    found->count = found->size = 0;
    if (found->starts) found->starts[0] = 0;
    const level root = level_at(stack, words, 0);
    for (int64_t value = 0; value < graph->values; value++) flip(root.open, value);
    choose_branches(graph, root, &budget);

    int64_t depth = 0;
    for (int64_t turn = 0; depth >= 0 && budget > 0 && found->count <= most; turn++) {
        if (turn % 256 == 0 && km_stopped(context, 0)) break;
        const level at = level_at(stack, words, depth);
        const int64_t value = next_member(at.branches, words, 0);
        if (value < 0) {
            depth--;
            continue;
        }
        const level next = level_at(stack, words, depth + 1);
        const uint64_t *links = graph->links + value * words;
        for (int64_t w = 0; w < words; w++) {
            next.chosen[w] = at.chosen[w];
            next.open[w] = at.open[w] & links[w];
            next.closed[w] = at.closed[w] & links[w];
        }
        budget -= LEVEL_SETS * words;
        flip(next.chosen, value);
        flip(at.branches, value);
        flip(at.open, value);
        flip(at.closed, value);
        if (reach(graph, next, &budget) < min_columns) continue;
        if (choose_branches(graph, next, &budget)) depth++;
        else record(found, next.chosen, words);
    }
    km_free(stack);
    return depth < 0;
}

typedef struct {
    km_context *context;
    const km_value_rows *table;
    const int32_t *column_of;
    const km_regions *regions;
    uint64_t *holders; /* [values][WORDS]: the rows of a block that hold each value */
    int64_t first;     /* the block's first row */
    double *supports;
    int32_t *labels;
} scan;

static void index_block(const km_value_rows *table, int64_t first, uint64_t *holders) {
    const int64_t rows = KM_MIN(table->rows - first, ROWS), columns = table->columns;
    memset(holders, 0, (size_t)table->values * WORDS * sizeof *holders);
    for (int64_t row = 0; row < rows; row++) {
        const int32_t *cells = table->cells + (first + row) * columns;
        for (int64_t j = 0; j < columns; j++) flip(holders + (int64_t)cells[j] * WORDS, row);
    }
}

/* inside [WORDS], out: the rows of the block that lie in the region. */
static void select_rows(const scan *self, const uint64_t *holders, int64_t region,
                        uint64_t *inside) {
    const int32_t *member = self->regions->members + self->regions->starts[region];
    const int32_t *end = self->regions->members + self->regions->starts[region + 1];
    KM_ASSERT(member < end); /* or the bits past the last row would stay set */
    memset(inside, 0xff, WORDS * sizeof *inside);
    for (uint64_t any = 1; any && member < end;) {
        uint64_t allowed[WORDS] = {0};
        const int32_t column = self->column_of[*member];
        for (; member < end && self->column_of[*member] == column; member++) {
            for (int w = 0; w < WORDS; w++) allowed[w] |= holders[(int64_t)*member * WORDS + w];
        }
        any = 0;
        for (int w = 0; w < WORDS; w++) any |= inside[w] &= allowed[w];
    }
}

static void support_group(void *job, int64_t group, int thread) {
    const scan *self = job;
    const double *weights = self->table->weights;
    const int64_t end = KM_MIN((group + 1) * GROUP, self->regions->count);
    (void)thread;
    for (int64_t region = group * GROUP; region < end; region++) {
        uint64_t inside[WORDS];
        select_rows(self, self->holders, region, inside);
        double support = 0;
        for (int w = 0; w < WORDS; w++) {
            if (!weights) support += km_count_bits(inside[w]);
            for (uint64_t bits = inside[w]; weights && bits; bits &= bits - 1)
                support += weights[self->first + 64 * w + km_lowest_bit(bits)];
        }
        self->supports[region] += support;
    }
}

void km_region_supports(km_context *context, const km_value_rows *table, const int32_t *column_of,
                        const km_regions *regions, double *supports) {
    scan job = {context, table, column_of, regions, NULL, 0, supports, NULL};
    job.holders = km_allocate(context, table->values * WORDS, sizeof *job.holders);
    for (; job.first < table->rows && !km_stopped(context, 0); job.first += ROWS) {
        index_block(table, job.first, job.holders);
        km_parallel_for(context, (regions->count + GROUP - 1) / GROUP,
                        (double)regions->size * WORDS, support_group, &job);
    }
    km_free(job.holders);
}

static void label_block(void *job, int64_t block, int thread) {
    const scan *self = job;
    uint64_t *holders = self->holders + thread * self->table->values * WORDS;
    uint64_t inside[WORDS], taken[WORDS] = {0};
    index_block(self->table, block * ROWS, holders);
    for (int64_t region = 0; region < self->regions->count; region++) {
        if (region % 1024 == 0 && km_stopped(self->context, thread)) return;
        select_rows(self, holders, region, inside);
        for (int w = 0; w < WORDS; w++) {
            for (uint64_t bits = inside[w] & ~taken[w]; bits; bits &= bits - 1)
                self->labels[block * ROWS + 64 * w + km_lowest_bit(bits)] = (int32_t)region;
            taken[w] |= inside[w];
        }
    }
}

void km_first_regions(km_context *context, const km_value_rows *table, const int32_t *column_of,
                      const km_regions *regions, int32_t *labels) {
    const int64_t blocks = (table->rows + ROWS - 1) / ROWS;
    const double cycles =
        (double)table->rows * (3 * (double)table->columns + (double)regions->size / 64);
    scan job = {context, table, column_of, regions, NULL, 0, NULL, labels};
    job.holders = km_allocate(context, km_threads_for(context, cycles) * table->values * WORDS,
                              sizeof *job.holders);
    km_parallel_for(context, blocks, cycles, label_block, &job);
    km_free(job.holders);
}

enum { SCORED_ROWS = 256 }; /* in a task */

typedef struct {
    const km_value_rows *table;
    const double *scores;
    int64_t count, stride;
    double *sums; /* [threads][stride] */
    int32_t *labels;
} scoring;

static int32_t nearest_region(const scoring *job, const int32_t *cells, double *restrict sums) {
    const int64_t columns = job->table->columns, count = job->count;
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t j = 0; j < columns; j++) {
        const double *line = job->scores + cells[j] * count;
        for (int64_t region = 0; region < count; region++) sums[region] += line[region];
    }
    int32_t best = 0;
    for (int32_t region = 1; region < count; region++)
        if (sums[region] > sums[best]) best = region;
    int64_t allowed = 0, excluded = 0;
    for (int64_t j = 0; j < columns; j++) {
        const double score = job->scores[cells[j] * count + best];
        allowed += score > 0, excluded += score < 0;
    }
    return allowed >= 2 && (sums[best] > 0 || excluded < 2 * allowed) ? best : -1;
}

static void score_rows(void *argument, int64_t task, int thread) {
    const scoring *job = argument;
    const km_value_rows *table = job->table;
    double *sums = job->sums + thread * job->stride;
    for (int64_t row = task * SCORED_ROWS; row < KM_MIN((task + 1) * SCORED_ROWS, table->rows);
         row++)
        job->labels[row] = nearest_region(job, table->cells + row * table->columns, sums);
}

void km_nearest_regions(km_context *context, const km_value_rows *table, const double *scores,
                        int64_t count, int32_t *labels) {
    enum { GAP = 16 }; /* entries that keep the threads' sums on different cache lines */
    const double cycles = (double)table->rows * (double)table->columns * (double)(4 + count / 2);
    scoring job = {table, scores, count, count + GAP, NULL, labels};
    job.sums = km_allocate(context, km_threads_for(context, cycles) * job.stride, sizeof *job.sums);
    km_parallel_for(context, (table->rows + SCORED_ROWS - 1) / SCORED_ROWS, cycles, score_rows,
                    &job);
    km_free(job.sums);
}
