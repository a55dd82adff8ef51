/* DIANA on a full matrix of distances. Each row's sum of distances and its eccentricity are kept
 * from one split to the next. */
#include "methods/hierarchy/diana.h"

#include <string.h>

enum { TASK_ROWS = 16, ENTRY_CYCLES = 4 };

/* A sum that subtraction has brought below this share of its measured value has lost bits, and is
 * measured again. */
#define TRUSTED_SHARE 0.25

/* A row within its cluster. Most of this survives a split that takes few rows, so peeling rows off
 * one by one does not cost a pass over all pairs each time. */
typedef struct {
    double sum, measured_sum; /* of its distances: now, and when last added up */
    double to_splinter;       /* the part of `sum` that goes to the splinter group */
    double eccentricity;      /* its greatest distance; a bound once `farthest` has left */
    int64_t farthest;         /* the row that lies there */
    int64_t cluster;          /* where its cluster starts in the order */
} member;

typedef struct {
    km_context *context;
    const double *matrix;
    int64_t count;
    member *members; /* [count] by row */
    int64_t *spare;  /* [count] */
    int64_t *rows;   /* [size] the cluster at hand, ascending */
    int64_t size;
    double least_diameter; /* a distance within that cluster */
} diana_job;

static int holds_farthest(const diana_job *job, const member *own) {
    return job->members[own->farthest].cluster == own->cluster;
}

static void measure_row(const diana_job *job, int64_t row) {
    member *own = job->members + row;
    const double *distances = job->matrix + row * job->count;
    double sum = 0, eccentricity = 0;
    for (int64_t j = 0; j < job->size; j++) {
        const double distance = job->rows[j] == row ? 0 : distances[job->rows[j]];
        sum += distance;
        if (distance > eccentricity) eccentricity = distance, own->farthest = job->rows[j];
    }
    own->sum = own->measured_sum = sum, own->eccentricity = eccentricity;
}

static void measure_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const diana_job *job = argument;
    for (int64_t at = task * TASK_ROWS; at < KM_MIN((task + 1) * TASK_ROWS, job->size); at++) {
        const member *own = job->members + job->rows[at];
        if (own->sum <= TRUSTED_SHARE * own->measured_sum ||
            (own->eccentricity > job->least_diameter && !holds_farthest(job, own)))
            measure_row(job, job->rows[at]);
    }
}

static int64_t widest_row(const diana_job *job) {
    int64_t widest = job->rows[0];
    for (int64_t at = 1; at < job->size; at++) {
        if (job->members[job->rows[at]].eccentricity > job->members[widest].eccentricity)
            widest = job->rows[at];
    }
    return widest;
}

/* Brings the sums up to date, and returns the cluster's diameter. In many columns one outlier is
 * the farthest from every row, so renewing every eccentricity when it leaves would take cubic time.
 * Only those that could exceed a known distance are renewed. */
static double update_diameter(diana_job *job) {
    const int64_t widest = widest_row(job);
    measure_row(job, widest);
    job->least_diameter = job->members[widest].eccentricity;
    km_parallel_for(job->context, km_divide_up(job->size, TASK_ROWS),
                    ENTRY_CYCLES * (double)job->size * (double)job->size, measure_task, job);
    return job->members[widest_row(job)].eccentricity;
}

/* Moves rows to the splinter group, whose cluster is -1 for now, and returns how many stay. The
 * most remote row goes first, and then whichever is most clearly nearer to the group, on average,
 * than to the others that stay. */
static int64_t splinter(const diana_job *job) {
    member *members = job->members;
    int64_t *staying = memcpy(job->spare, job->rows, (size_t)job->size * sizeof *staying);
    int64_t left = job->size, next = 0;
    for (int64_t at = 0; at < left; at++) {
        members[staying[at]].to_splinter = 0;
        if (members[staying[at]].sum > members[staying[next]].sum) next = at;
    }
    while (next >= 0 && !km_stopped(job->context, 0)) {
        const double *distances = job->matrix + staying[next] * job->count;
        members[staying[next]].cluster = -1;
        memmove(staying + next, staying + next + 1, (size_t)(--left - next) * sizeof *staying);
        const double gone = (double)(job->size - left), others = (double)(left - 1);
        double most = 0;
        next = -1;
        for (int64_t at = 0; at < left; at++) {
            member *own = members + staying[at];
            own->to_splinter += distances[staying[at]];
            /* The difference of the two means, times both counts. */
            const double gain = (own->sum - own->to_splinter) * gone - own->to_splinter * others;
            if (gain > most && left > 1) most = gain, next = at;
        }
    }
    return left;
}

/* Puts the rows that stay first and the splinter group after them, both ascending. */
static void separate(const diana_job *job, int64_t start, int64_t left) {
    KM_ASSERT(0 < left && left < job->size);
    int64_t stayed = 0, moved = 0;
    for (int64_t at = 0; at < job->size; at++) {
        const int64_t row = job->rows[at];
        member *own = job->members + row;
        if (own->cluster < 0) {
            own->cluster = start + left, own->sum = 0;
            job->spare[moved++] = row;
        } else {
            own->sum -= own->to_splinter;
            job->rows[stayed++] = row;
        }
    }
    memcpy(job->rows + stayed, job->spare, (size_t)moved * sizeof *job->rows);
}

void km_diana(km_context *context, const double *matrix, int64_t count, int64_t *pairs,
              double *diameters) {
    diana_job job = {.context = context, .matrix = matrix, .count = count};
    job.members = km_allocate_zeros(context, count, sizeof *job.members);
    job.spare = km_allocate(context, count, sizeof *job.spare);
    /* Clusters are runs in one order of the rows; each run's size is kept at its start. */
    int64_t *order = km_allocate(context, count, sizeof *order);
    int64_t *sizes = km_allocate(context, count, sizeof *sizes);
    if (context->status == KM_OK) {
        for (int64_t row = 0; row < count; row++) order[row] = row;
        sizes[0] = count;
    }
    for (int64_t start = 0, out = count - 1; out > 0 && context->status == KM_OK;) {
        job.rows = order + start, job.size = sizes[start];
        const double diameter = job.size > 1 ? update_diameter(&job) : 0;
        if (diameter == 0) { /* equal rows, which part in any order */
            for (int64_t at = job.size - 1; at > 0; at--) {
                diameters[--out] = 0;
                pairs[2 * out] = job.rows[0], pairs[2 * out + 1] = job.rows[at];
            }
            start += job.size;
            continue;
        }
        const int64_t left = splinter(&job);
        if (context->status != KM_OK) break;
        separate(&job, start, left);
        sizes[start] = left, sizes[start + left] = job.size - left;
        diameters[--out] = diameter;
        pairs[2 * out] = job.rows[0], pairs[2 * out + 1] = job.rows[left];
    }
    km_free(job.members);
    km_free(job.spare);
    km_free(order);
    km_free(sizes);
}
