/* For each pair of near clusters, the distances from before the pass pick out the rows that may
 * gain. Each of those is then checked against the centers as they are by then. */
#include "kmeans/hartigan.h"

#include <string.h>

/* A move must gain this share of the row's cost, which rounded centers cannot account for. */
#define CLEAR_GAIN 1e-6

typedef struct {
    km_context *context;
    km_partition *partition;
    int32_t *live; /* [live_count] */
    int32_t live_count;
    uint8_t *has_changed; /* [clusters] */
    double *sq_gaps;      /* [clusters] from one center to others */
    double *savings;      /* [rows] for each member of one cluster: what its leaving would save */
    double *sq_dists;     /* [rows] from those members to another center */
    km_hartigan_counts counts;
} hartigan_job;

/* A row that holds nearly all of its cluster's mass stays. */
static double saving(const km_partition *partition, int32_t row, double sq_dist) {
    const km_objective *objective = &partition->objective;
    const double weight = km_row_weight(objective, row);
    const double mass = partition->masses[partition->labels[row]];
    return weight < mass * (1 - CLEAR_GAIN) ? -km_merge_cost(objective, mass, -weight, sq_dist) : 0;
}

static double sq_dist_to(const hartigan_job *job, int32_t row, int64_t cluster) {
    const km_rows *rows = &job->partition->objective.data->rows;
    double sq_dist;
    km_distances_to_point(job->context, rows, &row, 1,
                          job->partition->centers + cluster * rows->columns, &sq_dist);
    return sq_dist;
}

static void try_move(hartigan_job *job, int32_t row, int32_t from, int32_t to) {
    km_partition *partition = job->partition;
    const km_objective *objective = &partition->objective;
    if (partition->labels[row] != from) return;
    const double cost = km_merge_cost(objective, partition->masses[to],
                                      km_row_weight(objective, row), sq_dist_to(job, row, to));
    if (!(cost < saving(partition, row, sq_dist_to(job, row, from)) * (1 - CLEAR_GAIN))) return;
    km_partition_move(job->context->kernels, partition, row, to);
    job->has_changed[from] = job->has_changed[to] = 1;
    job->counts.moves++;
}

/* Tries the members of one cluster in the listed others, or in all. */
static void try_members(hartigan_job *job, int32_t from, const int32_t *others, int32_t count) {
    const km_partition *partition = job->partition;
    const km_objective *objective = &partition->objective;
    const km_rows *rows = &objective->data->rows;
    const int32_t *members = partition->members + partition->starts[from];
    const int64_t size = partition->starts[from + 1] - partition->starts[from];
    double sq_radius = 0, most_saved = 0, heaviest = 0;
    for (int64_t i = 0; i < size; i++) {
        const double sq_dist = partition->sq_dists[members[i]];
        const double weight = km_row_weight(objective, members[i]);
        job->savings[i] = saving(partition, members[i], sq_dist) / weight;
        sq_radius = KM_MAX(sq_radius, sq_dist);
        most_saved = KM_MAX(most_saved, job->savings[i]);
        heaviest = KM_MAX(heaviest, weight);
    }
    if (most_saved == 0) return;
    const km_rows centers = km_matrix_rows(partition->centers, objective->clusters, rows->columns);
    km_distances_to_point(job->context, &centers, others, count,
                          partition->centers + from * rows->columns, job->sq_gaps);
    job->counts.distances += count;
    for (int32_t at = 0; at < count; at++) {
        const int32_t to = others ? others[at] : at;
        /* A unit of weight costs at least 1 / `slack` of its squared distance in that cluster. By
         * the triangle inequality, and since (a + b)^2 <= 2 a^2 + 2 b^2, a far one takes no row. */
        const double slack = 1 + heaviest / partition->masses[to];
        if (to == from || job->sq_gaps[at] >= 2 * (sq_radius + most_saved * slack)) continue;
        km_distances_to_point(job->context, rows, members, size,
                              partition->centers + to * rows->columns, job->sq_dists);
        job->counts.distances += size;
        for (int64_t i = 0; i < size; i++) {
            if (job->sq_dists[i] < job->savings[i] * slack) try_move(job, members[i], from, to);
        }
    }
}

km_hartigan_counts km_hartigan_pass(km_context *context, km_partition *partition,
                                    uint8_t *is_live) {
    const int64_t rows = partition->objective.data->rows.count;
    const int32_t clusters = (int32_t)partition->objective.clusters;
    hartigan_job job = {.context = context,
                        .partition = partition,
                        .live = km_allocate(context, clusters, sizeof(int32_t)),
                        .has_changed = km_allocate_zeros(context, clusters, 1),
                        .sq_gaps = km_allocate(context, clusters + 2 * rows, sizeof(double))};
    if (!context->status) {
        job.savings = job.sq_gaps + clusters, job.sq_dists = job.savings + rows;
        km_partition_list_members(partition);
        for (int32_t cluster = 0; cluster < clusters; cluster++) {
            if (is_live[cluster]) job.live[job.live_count++] = cluster;
        }
        for (int32_t from = 0; from < clusters && !context->status; from++) {
            try_members(&job, from, is_live[from] ? NULL : job.live,
                        is_live[from] ? clusters : job.live_count);
        }
        memcpy(is_live, job.has_changed, (size_t)clusters);
    }
    km_free(job.live);
    km_free(job.has_changed);
    km_free(job.sq_gaps);
    return job.counts;
}
