#include "assign/center_drift.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

km_travel km_travel_new(km_context *context, const km_panels *panels, int keeps_steps) {
    const int64_t positions = km_round_up(panels->count, KM_PANEL);
    km_travel travel = {.last = km_allocate_zeros(context, positions, sizeof(float))};
    travel.since = km_allocate_zeros(context, positions + panels->groups, sizeof *travel.since);
    if (keeps_steps)
        travel.steps = km_pack_new(context, KM_BYTES, positions * KM_EPOCHS, panels->columns);
    if (!context->status) travel.drifts = (km_drifts){0, travel.last, travel.since[positions]};
    return travel;
}

void km_travel_free(km_travel *travel) {
    km_free(travel->last);
    km_free(travel->since);
    km_pack_free(&travel->steps);
    *travel = (km_travel){0};
}

typedef struct {
    km_context *context;
    km_travel *travel;
    const km_centers *centers;
    double scale;
    const double *previous, *now;
} travel_job;

/* The length of a step in the frame, rounded up; zero only if the center is the same. */
static float step_length(const travel_job *job, const double *from, const double *to) {
    const int64_t columns = job->centers->panels.columns;
    const km_rows start = km_matrix_rows(from, 1, columns), end = km_matrix_rows(to, 1, columns);
    double square;
    job->context->kernels->distances(&end, 0, NULL, 1, &start, NULL, &square);
    if (square == 0 && !memcmp(from, to, (size_t)end.stride)) return 0;
    const double length = sqrt(square) * job->scale * (1 + 0x1p-20) + sqrt(KM_UNDERFLOW);
    return (float)KM_MIN(length, sqrt(KM_HUGE));
}

static void travel_task(void *argument, int64_t group, int thread) {
    (void)thread;
    const travel_job *job = argument;
    const km_panels *panels = &job->centers->panels;
    const km_travel *travel = job->travel;
    const int ended = travel->drifts.epoch; /* the newest bounds are of this epoch */
    float longest[KM_EPOCHS] = {0};
    for (int64_t at = group * panels->width;
         at < KM_MIN(panels->count, (group + 1) * panels->width); at++) {
        const int64_t offset = job->centers->order[at] * panels->columns;
        const float step = travel->last[at] =
            step_length(job, job->previous + offset, job->now + offset);
        float *since = travel->since[at], net[KM_EPOCHS];
        for (int epoch = 0; epoch < KM_EPOCHS; epoch++) {
            since[epoch] = ((epoch < ended ? since[epoch] : 0) + step) * (1 + 0x1p-22f);
            net[epoch] = KM_HUGE;
        }
        if (travel->steps.values) {
            const km_pack steps = km_pack_from(&travel->steps, at * KM_EPOCHS);
            job->context->kernels->add_step(job->previous + offset, job->now + offset,
                                            panels->columns, job->scale, step, ended, &steps, net);
        }
        for (int epoch = 0; epoch < KM_EPOCHS; epoch++) {
            since[epoch] = KM_MIN(since[epoch], net[epoch]);
            longest[epoch] = KM_MAX(longest[epoch], since[epoch]);
        }
    }
    memcpy(travel->since[km_round_up(panels->count, KM_PANEL) + group], longest, sizeof longest);
}

void km_travel_record(km_context *context, km_travel *travel, const km_centers *centers,
                      double scale, const double *previous, const double *now) {
    const km_panels *panels = &centers->panels;
    travel_job job = {context, travel, centers, scale, previous, now};
    const double cycles = 40 + (travel->steps.values ? 2 : 0.5) * (double)panels->columns;
    km_parallel_for(context, panels->groups, (double)panels->count * cycles, travel_task, &job);
    travel->drifts.epoch = (travel->drifts.epoch + 1) % KM_EPOCHS;
}
