#include "constrained/cost_reader.h"

#include <string.h>

/* The cache should fit in the second-level cache of a core, and hold a batch of nodes. */
enum { CACHE_BYTES = 1 << 18, FEWEST_SLOTS = 64 };

void km_cost_reader_open(km_context *context, km_cost_reader *reader, km_node_costs *costs,
                         int thread) {
    if (!reader->nodes) {
        const int64_t nodes = km_node_count(costs);
        const int64_t room = CACHE_BYTES / (2 * (int64_t)sizeof(float) * costs->centers);
        for (reader->slots = 1; reader->slots < KM_MIN(nodes, KM_MAX(room, FEWEST_SLOTS));)
            reader->slots *= 2;
        reader->nodes = km_allocate(context, reader->slots, sizeof *reader->nodes);
        reader->bounds = km_allocate(context, 2 * reader->slots * costs->centers, sizeof(float));
    }
    if (context->status) return;
    reader->costs = costs, reader->context = context, reader->thread = thread;
    memset(reader->nodes, -1, (size_t)reader->slots * sizeof *reader->nodes);
}

void km_cost_reader_close(km_cost_reader *reader) {
    for (int p = 0; reader->costs && p < 2; p++) {
        reader->costs->parts[p].filtered += reader->filtered[p];
        reader->costs->parts[p].verified += reader->verified[p];
        reader->filtered[p] = reader->verified[p] = 0;
    }
    reader->costs = NULL, reader->context = NULL;
}

void km_cost_reader_free(km_cost_reader *reader) {
    km_free(reader->nodes);
    km_free(reader->bounds);
}

/* The nodes lie far apart, so the hardware cannot foresee their rows. */
static void prefetch_rows(const km_interval_filter *filter, const int32_t *rows, int32_t count) {
    const km_data *data = filter->data;
    if (data->rows.starts) return;
    for (int32_t i = 0; i < count; i++) {
        const char *values = data->rows.values + rows[i] * data->rows.stride;
        if (filter->centers.order && km_is_quantized(filter->form)) {
            values = data->cache.values + rows[i] * data->cache.stride;
            KM_PREFETCH(data->cache.norms + rows[i]);
            KM_PREFETCH(data->cache.errors + rows[i]);
            KM_PREFETCH(data->cache.steps + rows[i]);
        }
        KM_PREFETCH(values);
    }
}

static void filter_batch(km_cost_reader *reader, int p, const int32_t *nodes, int32_t count) {
    const km_node_costs *costs = reader->costs;
    const km_node_part *part = costs->parts + p;
    const int64_t size = 2 * costs->centers, first_node = p * costs->parts[0].count;
    int32_t rows[KM_INTERVAL_ROWS];
    float *out[KM_INTERVAL_ROWS];
    if (count <= 0) return;
    reader->filtered[p] += count;
    for (int32_t i = 0; i < count; i++) {
        const int64_t slot = nodes[i] & (reader->slots - 1), at = nodes[i] - first_node;
        reader->nodes[slot] = nodes[i], out[i] = reader->bounds + slot * size;
        if (part->bounds) memcpy(out[i], part->bounds + at * size, (size_t)size * sizeof(float));
        else rows[i] = part->rows[at];
    }
    if (part->bounds) return;
    prefetch_rows(&part->filter, rows, count);
    km_node_filter(reader->context, part, reader->thread, rows, count, out);
}

void km_cost_reader_load(km_cost_reader *reader, const int32_t *nodes, int64_t count) {
    const km_node_costs *costs = reader->costs;
    int32_t batches[2][KM_INTERVAL_ROWS], sizes[2] = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        if (km_cost_reader_has(reader, nodes[i])) continue;
        const int part = km_node_part_of(costs, nodes[i]);
        batches[part][sizes[part]++] = nodes[i];
        if (sizes[part] < costs->parts[part].filter.rows) continue;
        filter_batch(reader, part, batches[part], sizes[part]);
        sizes[part] = 0;
    }
    for (int part = 0; part < 2; part++) filter_batch(reader, part, batches[part], sizes[part]);
}

double km_cost_reader_exact(km_cost_reader *reader, int32_t node, int32_t center) {
    const km_node_costs *costs = reader->costs;
    const double sq_dist = km_node_sq_dist(costs, node, center);
    if (km_cost_reader_has(reader, node)) {
        const km_cost_row row = km_cost_reader_row(reader, node);
        const double scaled = sq_dist / row.unit;
        reader->verified[km_node_part_of(costs, node)]++;
        /* The margin covers the rounding to float32, within its normal range. */
        if (scaled > 0x1p-100 && scaled < 0x1p100) {
            row.low[center] = (float)(scaled * (1 - 0x1p-22));
            row.high[center] = (float)(scaled * (1 + 0x1p-22));
        }
    }
    return sq_dist + km_node_potential(costs, node, center);
}

km_interval km_cost_reader_interval(km_cost_reader *reader, int32_t node, int32_t center) {
    const km_node_costs *costs = reader->costs;
    if (km_cost_reader_has(reader, node) ||
        costs->parts[km_node_part_of(costs, node)].prefers_filter) {
        const km_cost_row row = km_cost_reader_row(reader, node);
        if (row.high[center] < KM_HUGE) return km_cost_row_interval(costs, row, center);
    }
    const double value = km_cost_reader_exact(reader, node, center);
    return (km_interval){value, value};
}
