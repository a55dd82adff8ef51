#include "methods/density/dbscan.h"

#include <string.h>

#include "core/union_find.h"

enum { NO_CORE = -1, DIVIDED = -2, NO_CLUSTER = INT32_MAX };

/* The table of recent rows fits in the first cache. Copies lie close in the tree's order. */
enum { SEEN_BITS = 11 };

/* A row's first neighbors, in one cache line. They spare most rows the search for borders. */
enum { NOTED = 15 };
typedef struct {
    int32_t count, places[NOTED];
} note;

/* Arrays of rows are in the tree's order, but for the weights. */
typedef struct {
    const km_index *index;
    const double *weights;
    double least_weight;
    double sure_weight; /* so much that all negative weights cannot bring it under the least */
    uint8_t *is_core;
    note *notes;
    km_long_sum *masses; /* two doubles, so that the order of the neighbors hardly matters */
    int32_t *parents;
    int32_t *clusters;
    int32_t *delegates; /* [nodes] a core row in one set with all the node's, NO_CORE or DIVIDED */
    int32_t *lowest;    /* [nodes] the lowest cluster of a core row */
} dbscan_job;

/* Core rows. A search ends as soon as it has found enough. */

static void add_weight(km_party *party, int lane, int32_t place) {
    const dbscan_job *job = party->job;
    km_long_sum *mass = job->masses + party->places[lane];
    if (job->weights) {
        km_add_exactly(job->weights[job->index->order[place]], &mass->high, &mass->low);
    } else {
        mass->high++;
    }
    const double total = mass->high + mass->low;
    job->is_core[party->places[lane]] = total >= job->least_weight;
    if (total >= job->sure_weight) party->reach[lane] = -1;
}

static void weigh_selves(km_party *party) {
    for (int lane = 0; lane < party->count; lane++) {
        ((const dbscan_job *)party->job)->notes[party->places[lane]].count = 0;
        add_weight(party, lane, party->places[lane]);
    }
}

static void weigh_neighbor(km_party *party, int lane, int32_t place, double measure) {
    note *met = ((const dbscan_job *)party->job)->notes + party->places[lane];
    (void)measure;
    if (met->count < NOTED) met->places[met->count] = place;
    met->count++;
    add_weight(party, lane, place);
}

/* Links. A row looks only at earlier places, and passes over a node whose core rows are all in its
 * set already. That keeps a large radius from taking quadratic time. */

static unsigned lanes_to_link(km_party *party, int32_t node, unsigned lanes) {
    const dbscan_job *job = party->job;
    const int32_t delegate = km_shared_load(job->delegates + node);
    if (delegate == NO_CORE) return 0;
    const int32_t first = job->index->spans[node].first;
    const int32_t root = delegate == DIVIDED ? DIVIDED : km_find_root(job->parents, delegate);
    for (int lane = 0; lane < party->count; lane++) {
        const int32_t place = party->places[lane];
        if (place <= first || (root != DIVIDED && km_find_root(job->parents, place) == root))
            lanes &= ~(1u << lane);
    }
    return lanes;
}

static void link_neighbor(km_party *party, int lane, int32_t place, double measure) {
    const dbscan_job *job = party->job;
    (void)measure;
    if (job->is_core[place]) km_join_sets(job->parents, party->places[lane], place);
}

static int32_t common_delegate(const dbscan_job *job, int32_t a, int32_t b) {
    if (a == DIVIDED || b == DIVIDED) return DIVIDED;
    if (a == NO_CORE || b == NO_CORE) return KM_MAX(a, b);
    return km_find_root(job->parents, a) == km_find_root(job->parents, b) ? a : DIVIDED;
}

static int32_t find_delegate(const dbscan_job *job, int32_t node) {
    if (node < job->index->leaves) {
        return common_delegate(job, km_shared_load(job->delegates + 2 * node),
                               km_shared_load(job->delegates + 2 * node + 1));
    }
    const km_span span = job->index->spans[node];
    int32_t delegate = NO_CORE;
    for (int32_t place = span.first; place < span.end && delegate != DIVIDED; place++) {
        if (job->is_core[place]) delegate = common_delegate(job, delegate, place);
    }
    return delegate;
}

/* Sets only grow, so a delegate stays valid whichever thread names it. */
static void update_delegate(km_party *party, int32_t node) {
    const dbscan_job *job = party->job;
    if (km_shared_load(job->delegates + node) != DIVIDED) return;
    const int32_t delegate = find_delegate(job, node);
    if (delegate != DIVIDED) km_shared_store(job->delegates + node, delegate);
}

/* Returns an earlier place with the same dense row, if `seen` still holds one, or else `place`. */
static int32_t find_copy(const km_index *index, int32_t *seen, int32_t place) {
    if (!index->values || (index->is_zero && index->is_zero[place])) return place;
    const int64_t columns = index->space.rows.columns;
    const double *row = index->values + place * columns;
    uint64_t hash = 0;
    for (int64_t j = 0; j < columns; j++) {
        uint64_t bits;
        memcpy(&bits, row + j, sizeof bits);
        hash = ((hash ^ bits) ^ (hash ^ bits) >> 32) * 0x9e3779b97f4a7c15u; /* Fibonacci hashing */
    }
    int32_t *slot = seen + (hash >> (64 - SEEN_BITS));
    if (*slot < 0 || memcmp(index->values + *slot * columns, row, (size_t)columns * sizeof *row))
        *slot = place;
    return *slot;
}

/* Lists the core rows that must search. A copy of an earlier one has the same neighbors, and just
 * joins it: where a few rare rows divide every node, each copy would else read the whole tree. */
static int32_t start_sets(const dbscan_job *job, int32_t *list) {
    int32_t seen[1 << SEEN_BITS], count = 0;
    memset(seen, -1, sizeof seen);
    for (int32_t place = 0; place < job->index->count; place++) {
        job->parents[place] = job->is_core[place] ? find_copy(job->index, seen, place) : place;
        if (job->is_core[place] && job->parents[place] == place) list[count++] = place;
    }
    for (int32_t node = 2 * job->index->leaves - 1; node > 0; node--)
        job->delegates[node] = find_delegate(job, node);
    return count;
}

/* places [rows] is scratch. */
static void number_clusters(const dbscan_job *job, int32_t *places) {
    const km_index *index = job->index;
    int32_t *clusters = job->clusters, count = 0;
    for (int32_t place = 0; place < index->count; place++)
        places[index->order[place]] = place, clusters[place] = NO_CLUSTER;
    for (int32_t row = 0; row < index->count; row++) {
        if (!job->is_core[places[row]]) continue;
        const int32_t root = km_find_root(job->parents, places[row]);
        if (clusters[root] == NO_CLUSTER) clusters[root] = count++;
        clusters[places[row]] = clusters[root];
    }
}

/* Borders. A row passes over a node that has no lower cluster than it has found. */

static void find_lowest(const dbscan_job *job) {
    const km_index *index = job->index;
    for (int32_t node = 2 * index->leaves - 1; node >= index->leaves; node--) {
        int32_t lowest = NO_CLUSTER;
        for (int32_t place = index->spans[node].first; place < index->spans[node].end; place++)
            lowest = KM_MIN(lowest, job->clusters[place]);
        job->lowest[node] = lowest;
    }
    for (int32_t node = index->leaves - 1; node > 0; node--)
        job->lowest[node] = KM_MIN(job->lowest[2 * node], job->lowest[2 * node + 1]);
}

static unsigned lanes_to_lower(km_party *party, int32_t node, unsigned lanes) {
    const dbscan_job *job = party->job;
    for (int lane = 0; lane < party->count; lane++)
        lanes &= ~((unsigned)(job->clusters[party->places[lane]] <= job->lowest[node]) << lane);
    return lanes;
}

static void take_lower(const dbscan_job *job, int32_t place, int32_t neighbor) {
    if (job->is_core[neighbor])
        job->clusters[place] = KM_MIN(job->clusters[place], job->clusters[neighbor]);
}

static void join_lower(km_party *party, int lane, int32_t place, double measure) {
    (void)measure;
    take_lower(party->job, party->places[lane], place);
}

/* Settles the rows whose notes are complete, and lists the others. */
static int32_t settle_borders(const dbscan_job *job, int32_t *list) {
    int32_t count = 0;
    for (int32_t place = 0; place < job->index->count; place++) {
        const note *met = job->notes + place;
        if (job->is_core[place]) continue;
        if (met->count > NOTED) {
            list[count++] = place;
        } else {
            for (int32_t i = 0; i < met->count; i++) take_lower(job, place, met->places[i]);
        }
    }
    return count;
}

/* list [rows] is scratch. */
static void find_clusters(km_context *context, dbscan_job *job, double reach, int32_t *list) {
    static const km_visitor cores = {.start = weigh_selves, .meet = weigh_neighbor};
    static const km_visitor links = {
        .enter = lanes_to_link, .meet = link_neighbor, .leave = update_delegate};
    static const km_visitor borders = {.enter = lanes_to_lower, .meet = join_lower};
    const km_index *index = job->index;

    km_search(context, index, NULL, index->count, reach, &cores, job);
    if (context->status != KM_OK) return;
    km_search(context, index, list, start_sets(job, list), reach, &links, job);
    number_clusters(job, list);
    find_lowest(job);
    km_search(context, index, list, settle_borders(job, list), reach, &borders, job);
}

void km_dbscan(km_context *context, const km_index *index, double radius, double least_weight,
               const double *weights, int32_t *labels, uint8_t *is_core) {
    double sure_weight = least_weight;
    for (int32_t row = 0; weights && row < index->count; row++)
        sure_weight -= KM_MIN(weights[row], 0);
    dbscan_job job = {
        .index = index,
        .weights = weights,
        .least_weight = least_weight,
        .sure_weight = sure_weight,
        .is_core = km_allocate_zeros(context, index->count, sizeof *job.is_core),
        .notes = km_allocate(context, index->count, sizeof *job.notes),
        .masses = km_allocate_zeros(context, index->count, sizeof *job.masses),
        .parents = km_allocate(context, index->count, sizeof *job.parents),
        .clusters = km_allocate(context, index->count, sizeof *job.clusters),
        .delegates = km_allocate(context, 2 * index->leaves, sizeof *job.delegates),
        .lowest = km_allocate(context, 2 * index->leaves, sizeof *job.lowest),
    };
    if (context->status == KM_OK) find_clusters(context, &job, km_reach_of(index, radius), labels);
    for (int32_t place = 0; context->status == KM_OK && place < index->count; place++) {
        labels[index->order[place]] = job.clusters[place] == NO_CLUSTER ? -1 : job.clusters[place];
        is_core[index->order[place]] = job.is_core[place];
    }
    km_free(job.is_core);
    km_free(job.notes);
    km_free(job.masses);
    km_free(job.parents);
    km_free(job.clusters);
    km_free(job.delegates);
    km_free(job.lowest);
}
