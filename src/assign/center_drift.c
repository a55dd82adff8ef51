#include "assign/center_drift.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"
#include "matrix/distances.h"

km_center_drift km_center_drift_new(km_context *context, const km_panels *panels, int keeps_steps) {
    const int64_t positions = km_round_up(panels->count, KM_PANEL);
    km_center_drift drift = {.last = km_allocate_zeros(context, positions, sizeof(float))};
    drift.since = km_allocate_zeros(context, positions + panels->groups, sizeof *drift.since);
    if (keeps_steps)
        drift.steps = km_pack_new(context, KM_INT8, positions * KM_EPOCHS, panels->columns);
    if (!context->status) drift.drifts = (km_drifts){0, drift.last, drift.since[positions]};
    return drift;
}

void km_center_drift_free(km_center_drift *drift) {
    km_free(drift->last);
    km_free(drift->since);
    km_pack_free(&drift->steps);
    *drift = (km_center_drift){0};
}

typedef struct {
    km_context *context;
    km_center_drift *drift;
    const km_centers *centers;
    double scale;
    const double *previous, *now;
} drift_job;

/* The length of a step in scaled coordinates, rounded up; zero only if the center is the same. */
static float step_length(const drift_job *job, const double *from, const double *to) {
    const int64_t columns = job->centers->panels.columns;
    const double sq_dist = km_point_sq_dist(job->context->kernels, to, from, columns);
    if (sq_dist == 0 && !memcmp(from, to, (size_t)columns * sizeof *to)) return 0;
    const double length = sqrt(sq_dist) * job->scale * (1 + 0x1p-20) + sqrt(KM_UNDERFLOW);
    return (float)KM_MIN(length, sqrt(KM_HUGE));
}

static void drift_task(void *argument, int64_t group, int thread) {
    (void)thread;
    const drift_job *job = argument;
    const km_panels *panels = &job->centers->panels;
    const km_center_drift *drift = job->drift;
    const int ended = drift->drifts.epoch; /* the newest bounds are of this epoch */
    float longest[KM_EPOCHS] = {0};
    for (int64_t at = group * panels->width;
         at < KM_MIN(panels->count, (group + 1) * panels->width); at++) {
        const int64_t offset = job->centers->order[at] * panels->columns;
        const float step = drift->last[at] =
            step_length(job, job->previous + offset, job->now + offset);
        float *since = drift->since[at], net[KM_EPOCHS];
        for (int epoch = 0; epoch < KM_EPOCHS; epoch++) {
            since[epoch] = ((epoch < ended ? since[epoch] : 0) + step) * (1 + 0x1p-22f);
            net[epoch] = KM_HUGE;
        }
        if (drift->steps.values) {
            const km_pack steps = km_pack_from(&drift->steps, at * KM_EPOCHS);
            job->context->kernels->add_step(job->previous + offset, job->now + offset,
                                            panels->columns, job->scale, step, ended, &steps, net);
        }
        for (int epoch = 0; epoch < KM_EPOCHS; epoch++) {
            since[epoch] = KM_MIN(since[epoch], net[epoch]);
            longest[epoch] = KM_MAX(longest[epoch], since[epoch]);
        }
    }
    memcpy(drift->since[km_round_up(panels->count, KM_PANEL) + group], longest, sizeof longest);
}

void km_center_drift_record(km_context *context, km_center_drift *drift, const km_centers *centers,
                            double scale, const double *previous, const double *now) {
    const km_panels *panels = &centers->panels;
    KM_ASSERT(previous && now);
    drift_job job = {context, drift, centers, scale, previous, now};
    const double cycles = 40 + (drift->steps.values ? 2 : 0.5) * (double)panels->columns;
    km_parallel_for(context, panels->groups, (double)panels->count * cycles, drift_task, &job);
    drift->drifts.epoch = (drift->drifts.epoch + 1) % KM_EPOCHS;
}
