/* A split is found by cutting the cluster across a direction, and taking the line between the two
 * halves' centers as the next direction, as 2-means does. The first direction points to the
 * farthest row, and is cut at the mean. Later cuts go where they separate the projections best, so
 * that they can also take off a few far rows, which 2-means would not find from the mean. */
#include "kmeans/split_merge.h"

#include <string.h>

#include "assign/top_k.h"

enum {
    CUTS = 3,    /* for one split */
    BINS = 32,   /* a cut lies between two of so many equal intervals */
    PARTNERS = 4 /* a cluster may merge into one of so many nearest ones */
};

km_split_merge km_split_merge_new(km_context *context, const km_objective *objective,
                                  int64_t kept) {
    KM_ASSERT(objective->fixed <= kept && kept <= objective->clusters);
    const int64_t values = objective->clusters * objective->format->columns;
    return (km_split_merge){
        .kept = kept,
        .centers = km_allocate(context, values, sizeof(double)),
        .halves = km_allocate(context, 2 * values, sizeof(double)),
        .clusters = km_allocate(context, objective->clusters, sizeof(km_cluster_moves))};
}

void km_split_merge_free(km_split_merge *moves) {
    km_free(moves->centers);
    km_free(moves->halves);
    km_free(moves->clusters);
}

/* The members of one cluster, while its split is sought. */
typedef struct {
    km_context *context;
    const km_partition *partition;
    const int32_t *members; /* [count] */
    int64_t count;
    double *heights; /* [count] the projections on the direction, scaled to [0, BINS) */
    uint8_t *is_far; /* [count] whether beyond the cut */
    int64_t *record; /* the totals of those that are */
} cluster_split;

/* Projects on the direction from the center to a point: the difference of the squared distances
 * from those two is linear in the row. Returns 0 if all projections are equal. */
static int project(const cluster_split *split, const double *point) {
    const km_partition *partition = split->partition;
    double *heights = split->heights, low = INFINITY, high = -INFINITY;
    km_distances_to_point(split->context, &partition->objective.data->rows, split->members,
                          split->count, point, heights);
    for (int64_t i = 0; i < split->count; i++) {
        heights[i] = partition->sq_dists[split->members[i]] - heights[i];
        low = KM_MIN(low, heights[i]), high = KM_MAX(high, heights[i]);
    }
    const double scale = (BINS - 0.5) / (high - low);
    if (!(0 < scale && scale < INFINITY)) return 0;
    for (int64_t i = 0; i < split->count; i++) heights[i] = (heights[i] - low) * scale;
    return 1;
}

/* Returns the mean height, or else the edge between bins that leaves the least variance. */
static double choose_cut(const cluster_split *split, int at_mean) {
    double weights[BINS] = {0}, sums[BINS] = {0}, weight = 0, sum = 0;
    for (int64_t i = 0; i < split->count; i++) {
        const double height = split->heights[i];
        const double own = km_row_weight(&split->partition->objective, split->members[i]);
        weights[(int)height] += own, sums[(int)height] += own * height;
        weight += own, sum += own * height;
    }
    const double mean = sum / weight;
    double cut = mean, best = 0, far_weight = 0, far_sum = 0;
    for (int bin = BINS - 1; !at_mean && bin > 0; bin--) {
        if (weights[bin] == 0) continue;
        far_weight += weights[bin], far_sum += sums[bin];
        const double offset = far_sum / far_weight - mean, share = far_weight / weight;
        const double gain = share < 1 ? offset * offset * share / (1 - share) : 0;
        if (gain > best) best = gain, cut = bin;
    }
    return cut;
}

/* Updates the far side's totals, and returns whether any member has changed sides. */
static int apply_cut(const cluster_split *split, double cut) {
    const km_objective *objective = &split->partition->objective;
    km_move moves[KM_BLOCK];
    int has_changed = 0;
    for (int64_t first = 0; first < split->count; first += KM_BLOCK) {
        int32_t count = 0;
        for (int64_t i = first; i < KM_MIN(split->count, first + KM_BLOCK); i++) {
            const uint8_t is_far = split->heights[i] >= cut;
            int64_t *const records[2] = {NULL, split->record};
            moves[count] = (km_move){split->members[i], records[!is_far], records[is_far]};
            count += is_far != split->is_far[i];
            split->is_far[i] = is_far;
        }
        km_totals_move(split->context->kernels, objective->format, &objective->data->rows,
                       objective->weights, moves, count);
        has_changed |= count > 0;
    }
    return has_changed;
}

/* Sets halves [2][columns], and returns the gain. */
static double find_split(const cluster_split *split, int64_t cluster, double *halves) {
    const km_kernels *kernels = split->context->kernels;
    const km_partition *partition = split->partition;
    const km_objective *objective = &partition->objective;
    const int64_t columns = objective->format->columns, size = objective->format->size;
    double *near = halves, *far = halves + columns, far_mass = 0, near_mass = INFINITY;
    int32_t farthest = split->members[0];
    for (int64_t i = 1; i < split->count; i++) {
        if (partition->sq_dists[split->members[i]] > partition->sq_dists[farthest])
            farthest = split->members[i];
    }
    km_read_row(&objective->data->rows, farthest, far);
    memset(split->is_far, 0, (size_t)split->count);
    memset(split->record, 0, (size_t)size * sizeof *split->record);
    for (int round = 0; round < CUTS && project(split, far); round++) {
        if (!apply_cut(split, choose_cut(split, round == 0))) break;
        far_mass = km_record_center(kernels, objective, split->record, far);
        if (far_mass == 0) break;
    }
    if (far_mass == 0) return 0;

    if (cluster < objective->fixed) {
        memcpy(near, partition->centers + cluster * columns, (size_t)columns * sizeof *near);
    } else {
        const int64_t *whole = partition->records + cluster * size;
        for (int64_t i = 0; i < size; i++) split->record[i] = whole[i] - split->record[i];
        near_mass = km_record_center(kernels, objective, split->record, near);
        if (near_mass == 0) return 0;
    }
    for (int64_t j = 0; near_mass < far_mass && j < columns; j++) {
        const double swapped = near[j];
        near[j] = far[j], far[j] = swapped;
    }
    return km_merge_cost(objective, near_mass, far_mass,
                         km_point_sq_dist(kernels, near, far, columns));
}

typedef struct {
    km_context *context;
    km_split_merge *moves;
    const km_partition *partition;
    double *heights;  /* [rows], in the order of the members */
    uint8_t *is_far;  /* likewise */
    int64_t *records; /* [threads][format's size] */
} split_job;

static int never(void) { return 0; }

static void split_task(void *argument, int64_t cluster, int thread) {
    const split_job *job = argument;
    const km_partition *partition = job->partition;
    const km_accumulator_format *format = partition->objective.format;
    const size_t bytes = (size_t)format->columns * sizeof(double);
    const double *center = partition->centers + cluster * format->columns;
    double *known = job->moves->centers + cluster * format->columns;
    km_cluster_moves *own = job->moves->clusters + cluster;
    const double mass = partition->masses[cluster];
    if (job->moves->is_set && own->mass == mass && mass < INFINITY && !memcmp(known, center, bytes))
        return;
    memcpy(known, center, bytes);
    /* Only the calling thread may ask about Ctrl-C, so a task has a context of its own. */
    km_context context = km_context_new(job->context->kernels, 1, never);
    const int64_t first = partition->starts[cluster];
    const cluster_split split = {&context,
                                 partition,
                                 partition->members + first,
                                 partition->starts[cluster + 1] - first,
                                 job->heights + first,
                                 job->is_far + first,
                                 job->records + thread * format->size};
    double *halves = job->moves->halves + 2 * cluster * format->columns;
    own->mass = mass;
    own->split_gain = split.count > 1 ? find_split(&split, cluster, halves) : 0;
    if (context.status) job->context->status = context.status;
}

static void find_splits(km_context *context, km_split_merge *moves, km_partition *partition) {
    const km_objective *objective = &partition->objective;
    const km_rows *rows = &objective->data->rows;
    const int64_t size = objective->format->size;
    const double cycles = CUTS * (2 * km_pass_cycles(rows) + (double)(objective->clusters * size));
    split_job job = {context,
                     moves,
                     partition,
                     km_allocate(context, rows->count, sizeof(double)),
                     km_allocate(context, rows->count, 1),
                     km_allocate(context, km_threads_for(context, cycles) * size, sizeof(int64_t))};
    km_partition_list_members(partition);
    km_parallel_for(context, objective->clusters, cycles, split_task, &job);
    km_free(job.heights);
    km_free(job.is_far);
    km_free(job.records);
}

static void find_merges(km_context *context, km_split_merge *moves, const km_partition *partition) {
    const km_objective *objective = &partition->objective;
    const int64_t count = objective->clusters, wanted = KM_MIN(count, 1 + PARTNERS);
    km_data centers =
        km_data_new(km_matrix_rows(partition->centers, count, objective->format->columns));
    int32_t *near = km_allocate(context, count * wanted, sizeof *near);
    double *sq_dists = km_allocate(context, count * wanted, sizeof *sq_dists);
    km_top_k(context, &centers, partition->centers, count, partition->assigner.allowed, wanted,
             near, sq_dists);
    for (int32_t cluster = 0; !context->status && cluster < count; cluster++) {
        km_cluster_moves *own = moves->clusters + cluster;
        own->partner = cluster;
        own->merge_cost = cluster >= moves->kept && own->mass == 0 ? 0 : INFINITY;
        if (cluster < moves->kept) continue;
        for (int64_t at = cluster * wanted; at < (cluster + 1) * wanted; at++) {
            /* A kept center stays behind, since a far merge could take it from its own rows. */
            const double mass = near[at] < moves->kept ? INFINITY : partition->masses[near[at]];
            if (near[at] == cluster || mass == 0) continue;
            const double cost = km_merge_cost(objective, own->mass, mass, sq_dists[at]);
            if (cost < own->merge_cost) own->merge_cost = cost, own->partner = near[at];
        }
    }
    km_data_free(&centers);
    km_free(near);
    km_free(sq_dists);
}

void km_split_merge_set(km_context *context, km_split_merge *moves, km_partition *partition) {
    if (!context->status) find_splits(context, moves, partition);
    if (!context->status) find_merges(context, moves, partition);
    moves->is_set = 1;
}

void km_apply_merge(const km_objective *objective, const km_split_merge *moves, int64_t cluster,
                    double *centers) {
    KM_ASSERT(cluster >= moves->kept);
    const km_cluster_moves *own = moves->clusters + cluster;
    if (own->partner == cluster || own->partner < moves->kept) return;
    const int64_t columns = objective->format->columns;
    const double share = own->mass / (own->mass + moves->clusters[own->partner].mass);
    double *merged = centers + own->partner * columns;
    for (int64_t j = 0; j < columns; j++)
        merged[j] += share * (centers[cluster * columns + j] - merged[j]);
    if (!km_round_center(objective, merged))
        memcpy(merged, centers + cluster * columns, (size_t)columns * sizeof *merged);
}

void km_apply_split(const km_objective *objective, const km_split_merge *moves, int64_t cluster,
                    int64_t freed, double *centers) {
    KM_ASSERT(moves->clusters[cluster].split_gain > 0 && freed != cluster);
    const int64_t columns = objective->format->columns;
    const double *halves = moves->halves + 2 * cluster * columns;
    memcpy(centers + cluster * columns, halves, (size_t)columns * sizeof *centers);
    memcpy(centers + freed * columns, halves + columns, (size_t)columns * sizeof *centers);
}
