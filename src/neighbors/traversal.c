/* The traversal is depth first, with the child on the queries' side first. */
#include "neighbors/traversal.h"

enum {
    POLL_VALUES = 1 << 17, /* of rows that are read between two looks at the clock */
    BOX_ROWS = 20,         /* a box costs a lane about as much as filtering so many rows */
    LARGE_NODE = 2048,     /* rows, from which on a box is worth testing at any odds */
    TRIAL_SHARE = 32, /* boxes that rule out nothing may take one part in so many of the work */
    FIRST_CREDIT = 64 * BOX_ROWS /* for each lane of a batch */
};

/* One thread's state. */
typedef struct {
    km_batch batch; /* first, so that a batch leads to its traversal */
    const km_search_job *search;
    const km_kd_tree *tree;
    int64_t rows[KM_BATCH]; /* the queries in their space; spare lanes repeat the last */
    uint64_t zero_lanes;    /* the queries that have no direction */
    int64_t credit; /* what boxes have saved less what they have cost, in lanes times rows */
    int64_t unpolled;
    int lane; /* of a query that searches alone */
    uint32_t hits[KM_BATCH];
    double *values; /* [KM_BATCH][columns] the queries, if there are boxes */
    km_run_distances *runs;
    km_tile tiles[KM_OCTETS], pair_tile;
    km_pair_filter filter;
    km_overlaps overlaps;
} traversal;

double km_verify(km_batch *batch, int lane, int32_t position) {
    traversal *at = (traversal *)batch;
    const km_space *space = &at->tree->space;
    if (space->rows.starts) return *km_tile_fill(&at->pair_tile, position, 1);
    const int32_t row = at->tree->order[position];
    if (at->zero_lanes >> lane & 1 || (space->is_zero && space->is_zero[row])) return 1;
    const int64_t columns = space->rows.columns;
    const km_rows query = km_matrix_rows(at->values + lane * columns, 1, columns);
    double sq_dist;
    at->search->context->kernels->distances(&space->rows, row, NULL, 1, &query, NULL, &sq_dist);
    return space->metric == KM_COSINE ? sq_dist * 0.5 : sq_dist;
}

uint64_t km_lanes_covering(km_batch *batch, int32_t node, uint64_t lanes) {
    const traversal *at = (traversal *)batch;
    const km_space *space = &at->tree->space;
    if (!at->tree->boxes || space->is_zero || at->zero_lanes || space->metric == KM_MINKOWSKI)
        return 0;
    const double *box = km_node_box(at->tree, node), *ends = box + at->tree->nodes[node].column;
    const double half = (ends[space->rows.columns] - ends[0]) / 2;
    const double least = km_sums_squares(space->metric) ? half * half / 2 : half;
    if (least > batch->lanes.radii[km_lowest_bit(lanes)]) return 0;
    return at->search->context->kernels->lanes_covering_box(&batch->lanes, lanes, box);
}

/* Leaves. */

static void poll(traversal *at, int64_t values) {
    if ((at->unpolled += values) < POLL_VALUES) return;
    at->unpolled = 0;
    if (km_stopped(at->search->context, at->batch.thread)) at->batch.active = 0;
}

/* Visits a lane's hits in the run, less the rows that it must not meet. */
KM_INLINE void visit_lane(traversal *at, int lane, uint32_t hits) {
    const km_queries *queries = &at->search->queries;
    const int32_t own = at->batch.queries[lane] - at->batch.first;
    if (!queries->space && own < KM_ROW_RUN) {
        const uint32_t bit = own < 0 ? 0 : 1u << own;
        hits &= !queries->looks_back ? ~bit : bit ? bit - 1 : 0;
    }
    if (hits) at->search->visitor.visit(&at->batch, lane, hits);
}

/* Visits the lanes of one octet, whose distances to a run are known. */
static void visit_distances(traversal *at, int octet, uint64_t lanes, double *distances,
                            int count) {
    const km_search_job *search = at->search;
    km_batch *batch = &at->batch;
    batch->distances[octet] = distances, batch->is_verified = 1;
    if (search->visitor.visit_octet) {
        const int32_t *own = batch->queries + 8 * octet, first = batch->first;
        if (!search->queries.space && own[0] < first + count && own[7] >= first) {
            for (int lane = 0; lane < 8; lane++) {
                const int32_t row = own[lane] - first;
                if (0 <= row && row < count) distances[8 * row + lane] = INFINITY;
            }
        }
        search->visitor.visit_octet(batch, octet, count);
        return;
    }
    search->context->kernels->mark_within(distances, count, batch->lanes.radii + 8 * octet,
                                          at->hits + 8 * octet);
    KM_EACH_BIT(lane, lanes & batch->active & (uint64_t)255 << 8 * octet) {
        visit_lane(at, (int)lane, at->hits[lane]);
    }
}

static void scan_short_rows(traversal *at, const km_node *leaf, uint64_t lanes) {
    const int count = leaf->end - leaf->first;
    const double *rows = at->tree->values + leaf->first * at->batch.lanes.columns;
    lanes = at->search->context->kernels->short_distances(&at->batch.lanes, lanes, rows, count,
                                                          at->runs);
    at->batch.first = leaf->first;
    for (int octet = 0; octet < KM_OCTETS && lanes >> 8 * octet; octet++) {
        if (lanes >> 8 * octet & 255) visit_distances(at, octet, lanes, at->runs[octet][0], count);
    }
}

static void scan_filtered(traversal *at, const km_node *leaf, uint64_t lanes) {
    km_batch *batch = &at->batch;
    batch->is_verified = 0;
    for (int64_t first = leaf->first; first < leaf->end && (lanes &= batch->active);
         first += KM_ROW_RUN) {
        batch->first = (int32_t)first;
        const int count = (int)KM_MIN(KM_ROW_RUN, leaf->end - first);
        const uint64_t found =
            km_pair_filter_run(&at->filter, &batch->lanes, lanes, batch->first, count, at->hits);
        KM_EACH_BIT(lane, found) visit_lane(at, (int)lane, at->hits[lane]);
    }
}

/* Precomputed distances are read from each query's own row, and clipped at zero. */
static double *read_matrix(traversal *at, int octet, int64_t first, int count) {
    const km_rows rows = at->search->space.rows;
    for (int lane = 0; lane < 8; lane++) {
        const char *row = rows.values + at->rows[8 * octet + lane] * rows.stride;
        for (int i = 0; i < count; i++) {
            const double distance = km_value(&rows, row, first + i);
            at->runs[octet][i][lane] = KM_MAX(distance, 0);
        }
    }
    return at->runs[octet][0];
}

static void scan_tiles(traversal *at, const km_node *leaf, uint64_t lanes) {
    for (int octet = 0; octet < KM_OCTETS; octet++) {
        if (!((lanes & at->batch.active) >> 8 * octet & 255)) continue;
        km_tile *tile = at->search->method == KM_BY_TILES ? at->tiles + octet : NULL;
        if (tile) km_tile_fill(tile, leaf->first, leaf->end - leaf->first);
        for (int64_t first = leaf->first; first < leaf->end; first += KM_ROW_RUN) {
            const int count = (int)KM_MIN(KM_ROW_RUN, leaf->end - first);
            at->batch.first = (int32_t)first;
            visit_distances(at, octet, lanes,
                            tile ? tile->distances + 8 * (first - leaf->first)
                                 : read_matrix(at, octet, first, count),
                            count);
        }
    }
}

/* The traversal. */

/* Long rows may have boxes that rule out nothing, so their tests must pay for themselves. */
static uint64_t lanes_near_node(traversal *at, int32_t number, uint64_t lanes) {
    const km_kernels *kernels = at->search->context->kernels;
    const km_node *node = at->tree->nodes + number;
    const double *box = km_node_box(at->tree, number);
    if (at->batch.lanes.columns <= KM_SHORT_ROW)
        return kernels->lanes_near_box(&at->batch.lanes, lanes, box);
    const int64_t rows = node->end - node->first, tested = km_count_bits(lanes);
    if (!node->child) at->credit += tested * rows / TRIAL_SHARE;
    if (at->credit <= 0 && rows < LARGE_NODE) return lanes;
    lanes = kernels->lanes_near_box(&at->batch.lanes, lanes, box);
    at->credit += (tested - km_count_bits(lanes)) * rows - tested * BOX_ROWS;
    return lanes;
}

static int is_on_second_side(const traversal *at, const km_node *node, int lane) {
    const int32_t position = at->batch.queries[lane];
    const int holds_query =
        !at->search->queries.space && node->first <= position && position < node->end;
    if (holds_query) return position >= at->tree->nodes[node->child].end;
    return at->values && at->values[lane * at->batch.lanes.columns + node->column] >= node->split;
}

static void descend(traversal *at, int32_t number, uint64_t lanes) {
    const km_search_job *search = at->search;
    const km_node *node = at->tree->nodes + number;
    km_batch *batch = &at->batch;
    if (search->queries.looks_back && node->first >= batch->queries[batch->count - 1]) return;
    /* Rows of zeros are at 1 from every row, which no box shows. */
    KM_EACH_BIT(lane, at->zero_lanes & lanes) {
        if (batch->lanes.radii[lane] < 1) km_end_lane(batch, (int)lane);
    }
    lanes &= batch->active;
    if (lanes && at->tree->boxes) lanes = lanes_near_node(at, number, lanes);
    if (lanes && search->visitor.enter) lanes = search->visitor.enter(batch, number, lanes);
    if (!lanes) return;
    if (node->child) {
        /* The first lane chooses, whether or not it is among these, since they depend on credit. */
        const int side = is_on_second_side(at, node, 0);
        descend(at, node->child + side, lanes);
        descend(at, node->child + !side, lanes);
    } else {
        batch->node = number;
        (search->method == KM_BY_SHORT_KERNEL ? scan_short_rows
         : search->method == KM_BY_FILTER     ? scan_filtered
                                              : scan_tiles)(at, node, lanes);
        poll(at, (node->end - node->first) * (8 + batch->lanes.columns));
    }
    if (search->visitor.leave) search->visitor.leave(batch, number);
}

/* Sparse queries that search alone, and meet one row at a time. */

static void offer_row(void *argument, int32_t position) {
    traversal *at = argument;
    at->batch.first = position;
    visit_lane(at, at->lane, 1);
}

static void scan_graph(traversal *at) {
    const km_rows *rows = &at->search->space.rows;
    const int lane = at->lane;
    const int64_t *starts = rows->starts + at->rows[lane];
    at->batch.is_verified = 1, at->batch.distances[lane / 8] = at->runs[lane / 8][0];
    for (int64_t entry = starts[0]; entry < starts[1]; entry++) {
        const double stored = km_value(rows, rows->values, entry);
        const double distance = at->runs[lane / 8][0][lane % 8] = KM_MAX(stored, 0);
        if (distance <= at->batch.lanes.radii[lane]) offer_row(at, rows->indices[entry]);
    }
}

static void search_alone(traversal *at) {
    const km_search_job *search = at->search;
    km_batch *batch = &at->batch;
    const int32_t query = batch->queries[at->lane];
    const double *radius = batch->lanes.radii + at->lane;
    batch->node = 0;
    if (search->method == KM_FROM_MATRIX) {
        scan_graph(at);
    } else {
        const int32_t end = search->queries.looks_back ? query : at->tree->count;
        batch->is_verified = 0;
        km_tile_set_points(&at->pair_tile, NULL, query, 1);
        if (!km_overlap_search(&at->overlaps, query, end, radius, offer_row, at)) return;
    }
    km_end_lane(batch, at->lane);
}

/* Batches. */

static void load_queries(traversal *at) {
    const km_search_job *search = at->search;
    const km_batch *batch = &at->batch;
    const km_rows rows = search->space.rows;
    const int count =
        (int)km_round_up(batch->count, search->method == KM_BY_FILTER ? KM_ROW_RUN : 8);
    for (int lane = 0; at->values && lane < count; lane++) {
        const char *row = rows.values + at->rows[lane] * rows.stride;
        double *values = at->values + lane * rows.columns;
        double *panel = batch->lanes.panels + lane / 8 * 8 * rows.columns + lane % 8;
        for (int64_t j = 0; j < rows.columns; j++)
            panel[8 * j] = values[j] = km_value(&rows, row, j);
    }
    if (search->method == KM_BY_FILTER) km_pair_filter_set(&at->filter, at->values, count);
    for (int lane = 0; search->method == KM_BY_TILES && lane < count; lane += 8)
        km_tile_set_points(at->tiles + lane / 8, at->rows, lane, KM_MIN(8, batch->count - lane));
}

void km_traverse(km_batch *batch) {
    traversal *at = (traversal *)batch;
    const km_search_job *search = at->search;
    const int is_own = !search->queries.space;
    batch->active = km_low_bits(batch->count);
    at->zero_lanes = 0, at->credit = FIRST_CREDIT * batch->count;
    for (int lane = 0; lane < search->width; lane++) {
        const int32_t query = batch->queries[lane] = batch->queries[KM_MIN(lane, batch->count - 1)];
        at->rows[lane] = is_own ? km_row_at_position(at->tree, query) : query;
        batch->lanes.radii[lane] = lane < batch->count ? search->radius : -1;
        if (search->space.is_zero && search->space.is_zero[at->rows[lane]])
            at->zero_lanes |= km_bit(lane);
    }
    if (search->visitor.begin) search->visitor.begin(batch);
    if (search->index->by_total ||
        (search->method == KM_FROM_MATRIX && search->space.rows.starts)) {
        KM_EACH_BIT(lane, batch->active) at->lane = (int)lane, search_alone(at);
    }
    if (batch->active) {
        load_queries(at);
        descend(at, 0, batch->active);
    }
    if (at->filter.context.status) search->context->status = at->filter.context.status;
    if (search->visitor.finish) search->visitor.finish(batch);
}

km_batch *km_traversal_open(const km_search_job *search, int thread) {
    km_context *context = search->context;
    const km_search_index *index = search->index;
    const km_space *space = &index->tree.space;
    traversal *at = km_allocate_zeros(context, 1, sizeof *at);
    if (!at) return NULL;
    search->batches[thread] = &at->batch;
    const int64_t columns =
        search->method == KM_FROM_MATRIX ? 1 : (int64_t)km_row_length(&space->rows);
    at->search = search, at->tree = &index->tree;
    at->batch.job = search->job, at->batch.thread = thread;
    at->batch.lanes.metric = space->metric, at->batch.lanes.columns = columns;
    at->runs = km_allocate(context, KM_OCTETS, sizeof *at->runs);
    if (index->tree.boxes) {
        at->values = km_allocate(context, 2 * search->width * columns, sizeof(double));
        if (at->values) at->batch.lanes.panels = at->values + search->width * columns;
    }
    if (search->method == KM_BY_FILTER)
        km_pair_filter_open(context, &at->filter, at->tree, &index->quantized);
    for (int lane = 0; search->method == KM_BY_TILES && lane < search->width; lane += 8)
        km_tile_open(context, at->tiles + lane / 8, space, &search->space);
    if (index->by_total) {
        at->overlaps = km_overlaps_new(context, space, &search->space, index->by_total);
        km_tile_open(context, &at->pair_tile, space, &search->space);
    }
    return context->status ? NULL : &at->batch;
}

void km_traversal_close(km_batch *batch) {
    traversal *at = (traversal *)batch;
    if (!at) return;
    km_free(at->runs);
    km_free(at->values);
    km_pair_filter_close(&at->filter);
    for (int octet = 0; octet < KM_OCTETS; octet++) km_tile_close(at->tiles + octet);
    km_tile_close(&at->pair_tile);
    km_overlaps_free(&at->overlaps);
    km_free(at);
}
