/* A cluster never changes, so neither does the goodness of a pair. Each cluster lists its links as
 * they were when it was made, and answers for its pairs with older clusters. Those can only vanish,
 * so its best goodness stays an upper bound, and is checked only when it leads all others. No merge
 * touches the list of a third cluster. */
#include "methods/categorical/rock.h"

#include "kernels/exact/transcendental.h"

/* Each round of counting is spread over all rows, and is large enough to foretell the total. */
enum { ROWS_A_ROUND = 512 };

/* Closer to 1 than this, the differences of powers drown in rounding. */
#define LEAST_EXCESS 1e-6

typedef uint64_t entry; /* links above, a cluster below */

typedef struct {
    entry *entries;
    double goodness; /* of entries[0]; 0 once the cluster is merged or has no open entry */
    int32_t length;
    int32_t open;   /* the first entries: older clusters not yet known to be gone, the best first */
    int32_t size;   /* in rows */
    int32_t parent; /* itself, or a cluster that contains it */
    int is_heap;    /* whether the open entries form one; most clusters merge before they need it */
} cluster;

typedef struct {
    const km_neighbor_graph *graph;
    km_context *context;
    cluster *clusters; /* [2 rows] */
    double *expected;  /* [rows + 1]: the links within a cluster of each size, up to a factor */
    int32_t *winners; /* [4 rows]: a tournament tree; node i is the better of nodes 2i and 2i + 1 */
    uint64_t *sums;   /* [2 rows], zero between merges */
    int32_t *counts;  /* [threads][rows], zero between rows */
    int32_t *touched; /* [threads][rows] */
    int64_t round, rounds;
} forest;

static entry make_entry(int32_t to, uint64_t links) {
    KM_ASSERT(to >> KM_CLUSTER_BITS == 0 && links >> (64 - KM_CLUSTER_BITS) == 0);
    return links << KM_CLUSTER_BITS | (uint64_t)to;
}
static int32_t partner_of(entry e) { return (int32_t)(e & ((1u << KM_CLUSTER_BITS) - 1)); }
static int64_t links_of(entry e) { return (int64_t)(e >> KM_CLUSTER_BITS); }

static int is_gone(const forest *f, entry e) {
    return f->clusters[partner_of(e)].parent != partner_of(e);
}

static double goodness_of(const forest *f, const cluster *c, entry e) {
    const int32_t a = c->size, b = f->clusters[partner_of(e)].size;
    return (double)links_of(e) / (f->expected[a + b] - (f->expected[a] + f->expected[b]));
}

static int beats(double goodness, int32_t number, double other_goodness, int32_t other) {
    return goodness > other_goodness || (goodness == other_goodness && number < other);
}

static int precedes(const forest *f, const cluster *c, entry a, entry b) {
    return beats(goodness_of(f, c, a), partner_of(a), goodness_of(f, c, b), partner_of(b));
}

static void swap(entry *entries, int32_t i, int32_t j) {
    const entry kept = entries[i];
    entries[i] = entries[j], entries[j] = kept;
}

static void put_best_first(const forest *f, cluster *c) {
    for (int32_t at = 0; at < c->open; at++) {
        const double goodness = goodness_of(f, c, c->entries[at]);
        if (beats(goodness, partner_of(c->entries[at]), c->goodness, partner_of(c->entries[0])))
            c->goodness = goodness, swap(c->entries, 0, at);
    }
}

static void sift_down(const forest *f, cluster *c, int32_t at) {
    for (int32_t child; (child = 2 * at + 1) < c->open; at = child) {
        child += child + 1 < c->open && precedes(f, c, c->entries[child + 1], c->entries[child]);
        if (!precedes(f, c, c->entries[child], c->entries[at])) return;
        swap(c->entries, at, child);
    }
}

/* Closed entries stay in the list: their links now lead to whatever absorbed their clusters. */
static void close_gone_entries(const forest *f, cluster *c) {
    if (!c->is_heap) {
        for (int32_t at = c->open; at-- > 0;)
            if (is_gone(f, c->entries[at])) swap(c->entries, at, --c->open);
        for (int32_t at = c->open / 2; at-- > 0;) sift_down(f, c, at);
        c->is_heap = 1;
    }
    while (c->open && is_gone(f, c->entries[0])) {
        swap(c->entries, 0, --c->open);
        sift_down(f, c, 0);
    }
    c->goodness = c->open ? goodness_of(f, c, c->entries[0]) : 0;
}

static void link_row(void *argument, int64_t task, int thread) {
    const forest *f = argument;
    const int64_t *starts = f->graph->starts, row = f->round + task * f->rounds;
    const int32_t *neighbors = f->graph->neighbors;
    int32_t *counts = f->counts + thread * f->graph->rows;
    int32_t *touched = f->touched + thread * f->graph->rows, length = 0;
    counts[row] = 1; /* keeps the row out of its own list */
    for (int64_t at = starts[row]; at < starts[row + 1]; at++) {
        const int32_t *end = neighbors + starts[neighbors[at] + 1];
        for (const int32_t *other = neighbors + starts[neighbors[at]]; other < end; other++)
            if (!counts[*other]++) touched[length++] = *other;
    }
    counts[row] = 0;
    cluster *c = f->clusters + row;
    if (!length || !(c->entries = km_allocate(f->context, length, sizeof(entry)))) return;
    c->length = length;
    for (int32_t at = 0, last = length; at < length; at++) {
        const int32_t other = touched[at];
        c->entries[other < row ? c->open++ : --last] = make_entry(other, (uint64_t)counts[other]);
        counts[other] = 0;
    }
    put_best_first(f, c);
}

/* Returns whether the linked pairs are within the limit. */
static int link_rows(forest *f, int64_t max_pairs, double cycles) {
    const int64_t rows = f->graph->rows;
    int64_t entries = 0; /* two for each pair */
    for (f->round = 0; f->round < f->rounds; f->round++) {
        const int64_t tasks = (rows - f->round + f->rounds - 1) / f->rounds;
        km_parallel_for(f->context, tasks, cycles, link_row, f);
        for (int64_t row = f->round; row < rows; row += f->rounds)
            entries += f->clusters[row].length;
        /* Allowing for one more round without links, it is cautious at first. */
        const int64_t forecast = entries * f->rounds / (f->round + 2);
        if (KM_MAX(entries, forecast) > 2 * max_pairs) return 0;
    }
    return 1;
}

static void update_node(forest *f, int64_t node) {
    const int32_t a = f->winners[2 * node], b = f->winners[2 * node + 1];
    f->winners[node] = beats(f->clusters[a].goodness, a, f->clusters[b].goodness, b) ? a : b;
}

static void update_path(forest *f, int32_t changed) {
    for (int64_t node = (2 * f->graph->rows + changed) / 2; node > 0; node /= 2)
        update_node(f, node);
}

static int32_t root_of(cluster *clusters, int32_t at) {
    while (clusters[at].parent != at) {
        clusters[at].parent = clusters[clusters[at].parent].parent;
        at = clusters[at].parent;
    }
    return at;
}

static void merge(forest *f, const int32_t parts[2], int32_t number) {
    cluster *c = f->clusters + number;
    int32_t length = 0;
    f->clusters[parts[0]].parent = f->clusters[parts[1]].parent = number;
    c->size = f->clusters[parts[0]].size + f->clusters[parts[1]].size;
    for (int side = 0; side < 2; side++) {
        cluster *part = f->clusters + parts[side];
        for (int32_t at = 0; at < part->length; at++) {
            const int32_t other = root_of(f->clusters, partner_of(part->entries[at]));
            if (other == number) continue;
            if (!f->sums[other]) f->touched[length++] = other;
            f->sums[other] += (uint64_t)links_of(part->entries[at]);
        }
        km_free(part->entries);
        part->entries = NULL, part->goodness = 0;
        update_path(f, parts[side]);
    }
    if (!(c->entries = km_allocate(f->context, length, sizeof(entry)))) return;
    c->length = c->open = length;
    for (int32_t at = 0; at < length; at++) {
        c->entries[at] = make_entry(f->touched[at], f->sums[f->touched[at]]);
        f->sums[f->touched[at]] = 0;
    }
    put_best_first(f, c);
    update_path(f, number);
}

static int64_t merge_all(forest *f, int64_t max_partners, int32_t *merges) {
    const int64_t rows = f->graph->rows;
    for (int32_t number = 0; number < 2 * rows; number++) f->winners[2 * rows + number] = number;
    for (int64_t node = 2 * rows - 1; node > 0; node--) update_node(f, node);
    int64_t count = 0;
    while (!km_stopped(f->context, 0)) {
        const int32_t winner = f->winners[1];
        cluster *c = f->clusters + winner;
        if (c->goodness == 0) break;
        if (is_gone(f, c->entries[0])) {
            close_gone_entries(f, c);
            update_path(f, winner);
        } else {
            int32_t *record = merges + 3 * count;
            record[0] = partner_of(c->entries[0]), record[1] = winner;
            merge(f, record, (int32_t)(rows + count));
            if (f->clusters[rows + count].length > max_partners) return KM_TOO_MANY_PARTNERS;
            record[2] = f->clusters[rows + count++].size;
        }
    }
    return count;
}

void km_integer_powers(int64_t count, double exponent, double *out) {
    for (int64_t i = 0; i < count; i++) out[i] = i ? km_exp(exponent * km_log((double)i)) : 0;
}

static void expect_links(int64_t rows, double exponent, double *expected) {
    km_integer_powers(rows + 1, exponent, expected);
    if (exponent - 1 >= LEAST_EXCESS) return;
    /* n^e tends to n + (e - 1) n log n, and the first term cancels in every goodness. */
    for (int64_t size = 1; size <= rows; size++)
        expected[size] = (double)size * km_log((double)size);
}

int64_t km_merge_by_links(km_context *context, const km_neighbor_graph *graph, double exponent,
                          int64_t max_pairs, int64_t max_partners, int32_t *merges) {
    const int64_t rows = graph->rows;
    forest f = {.graph = graph, .context = context};
    f.rounds = (rows + ROWS_A_ROUND - 1) / ROWS_A_ROUND;
    const double degree = (double)graph->starts[rows] / (double)rows;
    const double cycles = 3 * degree * degree * (double)KM_MIN(rows, ROWS_A_ROUND);
    const int threads = km_threads_for(context, cycles);
    f.clusters = km_allocate_zeros(context, 2 * rows, sizeof *f.clusters);
    f.expected = km_allocate(context, rows + 1, sizeof *f.expected);
    f.winners = km_allocate(context, 4 * rows, sizeof *f.winners);
    f.sums = km_allocate_zeros(context, 2 * rows, sizeof *f.sums);
    f.counts = km_allocate_zeros(context, threads * rows, sizeof *f.counts);
    f.touched = km_allocate(context, threads * rows, sizeof *f.touched);
    int64_t count = 0;
    if (context->status == KM_OK) {
        expect_links(rows, exponent, f.expected);
        for (int32_t number = 0; number < 2 * rows; number++)
            f.clusters[number].parent = number, f.clusters[number].size = 1;
        count = link_rows(&f, max_pairs, cycles) ? merge_all(&f, max_partners, merges)
                                                 : KM_TOO_MANY_PAIRS;
    }
    for (int64_t number = 0; number < 2 * rows && f.clusters; number++)
        km_free(f.clusters[number].entries);
    km_free(f.clusters), km_free(f.expected), km_free(f.winners);
    km_free(f.sums), km_free(f.counts), km_free(f.touched);
    return count;
}
