#include "assign/morton_tree.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "core/select.h"

enum { SAMPLE = 512, TRIMMED = 2, COLUMN_BITS = 14, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* A Morton curve over the range that holds nearly all rows; the others go to its edge. */
typedef struct {
    int bits;
    double low[KM_BOX_COLUMNS], factor[KM_BOX_COLUMNS], last_cell[KM_BOX_COLUMNS];
    uint32_t keys[KM_BOX_COLUMNS][1 << COLUMN_BITS]; /* each cell's share of the key */
} curve;

static void fit_curve(const km_rows *rows, curve *out) {
    const int64_t size = KM_MIN(SAMPLE, rows->count), trimmed = size < SAMPLE ? 0 : TRIMMED;
    double spans[KM_BOX_COLUMNS], cells[KM_BOX_COLUMNS];
    for (int64_t j = 0; j < rows->columns; j++) {
        km_keyed values[SAMPLE];
        for (int64_t i = 0; i < size; i++) {
            values[i] = (km_keyed){km_cell(rows->type, rows, i * rows->count / size, j), 0};
        }
        km_select(values, size, trimmed);
        out->low[j] = values[trimmed].key;
        km_select(values, size, size - 1 - trimmed);
        cells[j] = spans[j] = values[size - 1 - trimmed].key - out->low[j];
    }
    /* Each bit of the key halves the cells along their longest side. */
    const int wanted = rows->count < 1 << 22 ? 2 * DIGIT_BITS : 32;
    int columns[32], bits[KM_BOX_COLUMNS] = {0};
    for (out->bits = 0; out->bits < wanted; out->bits++) {
        int longest = -1;
        for (int j = 0; j < rows->columns; j++) {
            if (bits[j] < COLUMN_BITS && cells[j] > 1e-300 &&
                (longest < 0 || cells[j] > cells[longest]))
                longest = j;
        }
        if (longest < 0) break;
        columns[out->bits] = longest;
        bits[longest]++;
        cells[longest] /= 2;
    }
    for (int j = 0; j < rows->columns; j++) {
        uint32_t *keys = out->keys[j];
        int64_t filled = 1;
        keys[0] = 0;
        for (int bit = 0; bit < out->bits; bit++) {
            if (columns[out->bits - 1 - bit] != j) continue;
            for (int64_t cell = 0; cell < filled; cell++)
                keys[filled + cell] = keys[cell] | 1u << bit;
            filled *= 2;
        }
        out->factor[j] = bits[j] ? (double)filled / spans[j] : 0;
        out->last_cell[j] = (double)(filled - 1);
    }
}

typedef struct {
    km_context *context;
    const km_data *data;
    km_morton_tree *tree;
    curve *curve;
    uint64_t *items, *sorted;   /* [rows]: the key above the row's number */
    uint32_t (*places)[DIGITS]; /* [parts] */
    int64_t parts;
    int shift;
} tree_job;

static int64_t part_start(const tree_job *job, int64_t part) {
    return job->data->rows.count * part / job->parts;
}

KM_INLINE void set_keys(km_element type, const tree_job *job, int64_t part) {
    const km_rows rows = job->data->rows;
    const curve *curve = job->curve;
    for (int64_t i = part_start(job, part), end = part_start(job, part + 1); i < end; i++) {
        uint64_t key = 0;
        for (int64_t j = 0; j < rows.columns; j++) {
            double cell = (km_cell(type, &rows, i, j) - curve->low[j]) * curve->factor[j];
            cell = KM_MIN(cell, curve->last_cell[j]);
            key |= curve->keys[j][KM_MAX((int32_t)KM_MAX(cell, -1), 0)];
        }
        job->items[i] = key << 32 | (uint64_t)i;
    }
}

static void key_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const tree_job *job = argument;
    KM_FOR_EACH_ELEMENT(job->data->rows.type, set_keys, job, part);
}

static void count_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const tree_job job = *(tree_job *)argument;
    uint32_t *counts = memset(job.places[part], 0, sizeof *job.places);
    for (int64_t i = part_start(&job, part), end = part_start(&job, part + 1); i < end; i++) {
        counts[job.items[i] >> job.shift & (DIGITS - 1)]++;
    }
}

static void scatter_task(void *argument, int64_t part, int thread) {
    (void)thread;
    const tree_job job = *(tree_job *)argument;
    uint32_t *places = job.places[part];
    for (int64_t i = part_start(&job, part), end = part_start(&job, part + 1); i < end; i++) {
        job.sorted[places[job.items[i] >> job.shift & (DIGITS - 1)]++] = job.items[i];
    }
}

/* A radix sort, from the least significant digit up. */
static void sort_by_key(tree_job *job, double cycles) {
    for (job->shift = 32; job->shift < 32 + job->curve->bits; job->shift += DIGIT_BITS) {
        km_parallel_for(job->context, job->parts, cycles, count_task, job);
        if (job->context->status) return;
        for (uint32_t digit = 0, place = 0; digit < DIGITS; digit++) {
            for (int64_t part = 0; part < job->parts; part++) {
                const uint32_t count = job->places[part][digit];
                job->places[part][digit] = place;
                place += count;
            }
        }
        km_parallel_for(job->context, job->parts, cycles, scatter_task, job);
        uint64_t *swapped = job->items;
        job->items = job->sorted;
        job->sorted = swapped;
    }
}

static void fill_leaf(km_morton_tree *tree, int64_t leaf, int64_t columns, const km_pack *pack) {
    for (int i = 0; i < KM_LEAF; i++) {
        if (pack->norms[i] < 0) tree->has_rows_out_of_range = 1;
    }
    for (int64_t j = 0; j < columns; j++) {
        float *out = tree->coordinates + (leaf * columns + j) * KM_LEAF, low[8], high[8];
        for (int i = 0; i < KM_LEAF; i++) out[i] = ((float *)(pack->values + i * pack->stride))[j];
        for (int lane = 0; lane < 8; lane++) low[lane] = high[lane] = out[lane];
        for (int i = 8; i < KM_LEAF; i += 8) {
            for (int lane = 0; lane < 8; lane++) {
                low[lane] = KM_MIN(low[lane], out[i + lane]);
                high[lane] = KM_MAX(high[lane], out[i + lane]);
            }
        }
        for (int lane = 1; lane < 8; lane++) {
            low[0] = KM_MIN(low[0], low[lane]);
            high[0] = KM_MAX(high[0], high[lane]);
        }
        tree->boxes[0][leaf].low[j] = low[0];
        tree->boxes[0][leaf].high[j] = high[0];
    }
}

static void enclose_children(km_morton_tree *tree, int level, int64_t index, int64_t columns) {
    const km_box *children = tree->boxes[level - 1] + index * KM_FAN;
    km_box *box = tree->boxes[level] + index;
    *box = children[0];
    for (int64_t c = 1; c < KM_MIN(KM_FAN, tree->counts[level - 1] - index * KM_FAN); c++) {
        for (int64_t j = 0; j < columns; j++) {
            box->low[j] = KM_MIN(box->low[j], children[c].low[j]);
            box->high[j] = KM_MAX(box->high[j], children[c].high[j]);
        }
    }
}

static void fill_box(const tree_job *job, int level, int64_t index, const km_pack *pack) {
    const km_rows *rows = &job->data->rows;
    km_morton_tree *tree = job->tree;
    if (level > 0) {
        for (int64_t c = index * KM_FAN; c < KM_MIN(tree->counts[level - 1], (index + 1) * KM_FAN);
             c++) {
            fill_box(job, level - 1, c, pack);
        }
        enclose_children(tree, level, index, rows->columns);
        return;
    }
    int32_t *list = tree->rows + index * KM_LEAF;
    for (int i = 0; i < KM_LEAF; i++) {
        list[i] = (int32_t)(job->items[KM_MIN(index * KM_LEAF + i, rows->count - 1)] & INT32_MAX);
    }
    job->context->kernels->pack(rows, &job->data->scaling, 0, list, KM_LEAF, KM_MAX_ROW_NORM, pack);
    fill_leaf(tree, index, rows->columns, pack);
}

static void fill_task(void *argument, int64_t top, int thread) {
    (void)thread;
    const tree_job *job = argument;
    km_pack pack = km_pack_new(job->context, KM_FLOAT32, KM_LEAF, job->data->rows.columns);
    if (!job->context->status) fill_box(job, KM_LEVELS - 1, top, &pack);
    km_pack_free(&pack);
}

void km_data_tree(km_context *context, km_data *data) {
    const km_rows *rows = &data->rows;
    KM_ASSERT(!rows->starts && rows->columns <= KM_BOX_COLUMNS && rows->count <= INT32_MAX);
    if (data->tree) return;
    km_data_scaling(context, data);
    km_morton_tree *tree = data->tree = km_allocate_zeros(context, 1, sizeof *tree);
    if (!tree) return;
    const double cycles = 8 * (double)rows->count;
    tree_job job = {
        .context = context, .data = data, .tree = tree, .parts = km_threads_for(context, cycles)};
    job.curve = km_allocate(context, 1, sizeof *job.curve);
    job.items = km_allocate(context, rows->count, sizeof *job.items);
    job.sorted = km_allocate(context, rows->count, sizeof *job.sorted);
    job.places = km_allocate(context, job.parts, sizeof *job.places);
    if (!context->status) {
        fit_curve(rows, job.curve);
        km_parallel_for(context, job.parts, cycles, key_task, &job);
        sort_by_key(&job, cycles);
    }
    km_free(job.sorted);

    for (int level = 0; level < KM_LEVELS; level++) {
        tree->counts[level] = level ? km_divide_up(tree->counts[level - 1], KM_FAN)
                                    : km_divide_up(rows->count, KM_LEAF);
        tree->boxes[level] = km_allocate(context, tree->counts[level], sizeof(km_box));
    }
    tree->rows = km_allocate(context, tree->counts[0] * KM_LEAF, sizeof(int32_t));
    tree->coordinates =
        km_allocate(context, tree->counts[0] * KM_LEAF * rows->columns, sizeof(float));
    km_parallel_for(context, tree->counts[KM_LEVELS - 1], cycles, fill_task, &job);
    km_free(job.curve);
    km_free(job.items);
    km_free(job.places);
}

void km_morton_tree_free(km_morton_tree *tree) {
    if (!tree) return;
    for (int level = 0; level < KM_LEVELS; level++) km_free(tree->boxes[level]);
    km_free(tree->rows);
    km_free(tree->coordinates);
    km_free(tree);
}
