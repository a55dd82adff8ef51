#include "methods/hierarchy/cure.h"

#include <math.h>

#include "methods/hierarchy/panels.h"

/* All representatives of a cluster search so many values before the next ones, which keeps those
 * in the cache. Ctrl-C is polled after about POLL_VALUES. */
enum { BLOCK_VALUES = 1 << 13, POLL_VALUES = 1 << 22 };

typedef struct {
    double sq_dist;  /* to `nearest`, or a lower bound if that has changed */
    int32_t nearest; /* -1 before the first search */
    int32_t version; /* how many merges the cluster has been part of */
    int32_t seen;    /* the version of `nearest` at the search */
} neighbor;

typedef struct {
    km_context *context;
    km_cure cure;
    int32_t n_places;
    double *panels;      /* the representatives of all clusters, without gaps */
    int32_t *rows;       /* [n_places] the scattered row behind each */
    int32_t *places;     /* [rows] the inverse of that */
    int32_t *owners;     /* [rows] the cluster of a scattered row */
    neighbor *neighbors; /* [rows] */
    int32_t *winners;    /* [2 rows] a tournament tree of the clusters, by least sq_dist */
    double *queries;     /* [max_scattered][columns] */
    int32_t *candidates; /* [2 max_scattered] */
    double *gaps;        /* [2][2 max_scattered] */
    int64_t work;
} merger;

static void replay(merger *job, int64_t match) {
    const int32_t a = job->winners[2 * match], b = job->winners[2 * match + 1];
    const double to_a = job->neighbors[a].sq_dist, to_b = job->neighbors[b].sq_dist;
    job->winners[match] = to_a == to_b ? KM_MIN(a, b) : to_a < to_b ? a : b;
}

static void set_sq_dist(merger *job, int32_t cluster, double sq_dist) {
    job->neighbors[cluster].sq_dist = sq_dist;
    for (int64_t match = ((int64_t)job->cure.rows + cluster) / 2; match; match /= 2)
        replay(job, match);
}

static void add_representatives(merger *job, int32_t cluster) {
    const km_cure *cure = &job->cure;
    const double *mean = cure->means + cluster * cure->columns;
    for (int32_t row = cure->heads[cluster]; row >= 0; row = cure->links[row]) {
        const double *point = cure->points + row * cure->columns;
        double *own = km_panel_point(job->panels, cure->columns, job->n_places);
        for (int64_t j = 0; j < cure->columns; j++) {
            own[8 * j] = point[j] + cure->shrink * (mean[j] - point[j]);
        }
        job->owners[row] = cluster;
        job->places[row] = job->n_places;
        job->rows[job->n_places++] = row;
    }
}

/* Moves a cluster's representatives from the panels to `queries`, and returns their number. */
static int32_t take_representatives(merger *job, int32_t cluster) {
    const int64_t columns = job->cure.columns;
    int32_t count = 0;
    for (int32_t row = job->cure.heads[cluster]; row >= 0; row = job->cure.links[row]) {
        const int32_t place = job->places[row], last = --job->n_places;
        km_panel_read(job->panels, columns, place, job->queries + count++ * columns);
        double *hole = km_panel_point(job->panels, columns, place);
        const double *filler = km_panel_point(job->panels, columns, last);
        for (int64_t j = 0; j < columns; j++) hole[8 * j] = filler[8 * j];
        job->places[job->rows[place] = job->rows[last]] = place;
    }
    return count;
}

static void find_nearest(merger *job, int32_t cluster) {
    const int64_t columns = job->cure.columns, block = km_round_up(1 + BLOCK_VALUES / columns, 32);
    const int32_t n_queries = take_representatives(job, cluster);
    neighbor *own = job->neighbors + cluster;
    double least = INFINITY, sq_dist;
    for (int64_t first = 0; first < job->n_places; first += block) {
        const int32_t count = (int32_t)KM_MIN(block, job->n_places - first);
        for (int32_t i = 0; i < n_queries; i++) {
            const int32_t place =
                job->context->kernels->nearest_point(job->panels + first * columns, count, columns,
                                                     job->queries + i * columns, NULL, 0, &sq_dist);
            if (sq_dist < least)
                least = sq_dist, own->nearest = job->owners[job->rows[first + place]];
        }
    }
    KM_ASSERT(least < INFINITY);
    job->work += (int64_t)job->n_places * n_queries * columns;
    own->seen = job->neighbors[own->nearest].version;
    set_sq_dist(job, cluster, least);
    add_representatives(job, cluster);
}

/* Farthest-first traversal: brings the `max_scattered` most scattered candidates to the front. The
 * first is the farthest from the mean, and each other the farthest from those before it. */
static void scatter(merger *job, int32_t count, const double *mean) {
    const km_cure *cure = &job->cure;
    const km_rows all = km_matrix_rows(cure->points, cure->rows, cure->columns);
    int32_t *rows = job->candidates;
    double *gaps = job->gaps, *fresh = gaps + count;
    for (int32_t at = 0; at < cure->max_scattered; at++) {
        const double *from = at ? cure->points + rows[at - 1] * cure->columns : mean;
        const km_rows last = km_matrix_rows(from, 1, cure->columns);
        job->context->kernels->distances(&all, 0, rows + at, count - at, &last, NULL, fresh + at);
        int32_t best = at;
        for (int32_t i = at; i < count; i++) {
            gaps[i] = at < 2 ? fresh[i] : KM_MIN(gaps[i], fresh[i]);
            if (gaps[i] > gaps[best]) best = i;
        }
        const int32_t chosen = rows[best];
        rows[best] = rows[at], gaps[best] = gaps[at], rows[at] = chosen;
    }
}

static void merge(merger *job, int32_t kept, int32_t gone) {
    const km_cure *cure = &job->cure;
    int32_t count = 0;
    for (int side = 0; side < 2; side++) {
        const int32_t part = side ? gone : kept;
        take_representatives(job, part);
        for (int32_t row = cure->heads[part]; row >= 0; row = cure->links[row])
            job->candidates[count++] = row;
        cure->heads[part] = -1;
        job->neighbors[part].version++;
    }
    double *mean = cure->means + kept * cure->columns;
    const double *other = cure->means + gone * cure->columns;
    const double share = (double)cure->sizes[gone] / (cure->sizes[kept] += cure->sizes[gone]);
    for (int64_t j = 0; j < cure->columns; j++) mean[j] += (other[j] - mean[j]) * share;
    if (count > cure->max_scattered) scatter(job, count, mean);
    for (int32_t i = KM_MIN(count, cure->max_scattered); i--;) {
        cure->links[job->candidates[i]] = cure->heads[kept];
        cure->heads[kept] = job->candidates[i];
    }
    cure->parents[gone] = kept;
    add_representatives(job, kept);
    set_sq_dist(job, gone, INFINITY);
    job->neighbors[kept].nearest = -1;
    set_sq_dist(job, kept, 0);
}

static void run(merger *job, int32_t n_left) {
    const int32_t rows = job->cure.rows;
    int32_t n_clusters = 0;
    for (int32_t cluster = 0; cluster < rows; cluster++) {
        const int is_live = job->cure.heads[cluster] >= 0;
        n_clusters += is_live;
        add_representatives(job, cluster);
        job->neighbors[cluster] = (neighbor){is_live ? 0 : INFINITY, -1, 0, 0};
        job->winners[(int64_t)rows + cluster] = cluster;
    }
    for (int32_t match = rows - 1; match; match--) replay(job, match);
    while (n_clusters > n_left && job->context->status == KM_OK) {
        const int32_t cluster = job->winners[1];
        const neighbor own = job->neighbors[cluster];
        if (own.nearest >= 0 && own.seen == job->neighbors[own.nearest].version) {
            merge(job, KM_MIN(cluster, own.nearest), KM_MAX(cluster, own.nearest));
            n_clusters--;
        } else {
            find_nearest(job, cluster);
        }
        if (job->work > POLL_VALUES) job->work = 0, km_stopped(job->context, 0);
    }
}

void km_cure_merge(km_context *context, const km_cure *cure, int32_t n_left) {
    KM_ASSERT(n_left > 0 && cure->rows > 0 && cure->max_scattered > 0);
    const int64_t rows = cure->rows, columns = cure->columns, most = cure->max_scattered;
    merger job = {
        .context = context,
        .cure = *cure,
        .panels = km_allocate_zeros(context, km_round_up(rows, 8) * columns, sizeof(double)),
        .rows = km_allocate(context, rows, sizeof(int32_t)),
        .places = km_allocate(context, rows, sizeof(int32_t)),
        .owners = km_allocate(context, rows, sizeof(int32_t)),
        .neighbors = km_allocate(context, rows, sizeof(neighbor)),
        .winners = km_allocate(context, 2 * rows, sizeof(int32_t)),
        .queries = km_allocate(context, most * columns, sizeof(double)),
        .candidates = km_allocate(context, 2 * most, sizeof(int32_t)),
        .gaps = km_allocate(context, 4 * most, sizeof(double)),
    };
    if (context->status == KM_OK) run(&job, n_left);
    km_free(job.gaps);
    km_free(job.candidates);
    km_free(job.queries);
    km_free(job.winners);
    km_free(job.neighbors);
    km_free(job.owners);
    km_free(job.places);
    km_free(job.rows);
    km_free(job.panels);
}
