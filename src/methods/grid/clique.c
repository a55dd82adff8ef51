#include "methods/grid/clique.h"

enum { ROWS_PER_POLL = 1 << 20 };

typedef struct {
    km_context *context;
    const km_unit_members *members;
    const uint16_t *codes;
    const double *weights;
    const int64_t *chosen;
    int64_t n_rows, intervals, n_keys;
    double *out;
} weigh_job;

static void weigh_task(void *argument, int64_t task, int thread) {
    const weigh_job *job = argument;
    const km_unit_members members = *job->members;
    const uint16_t *codes = job->codes + job->chosen[task] * job->n_rows;
    double *out = job->out + task * job->n_keys;
    for (int64_t start = 0; start < members.count; start += ROWS_PER_POLL) {
        if (start && km_stopped(job->context, thread)) return;
        for (int64_t i = start; i < KM_MIN(members.count, start + ROWS_PER_POLL); i++) {
            int32_t row = members.rows[i];
            int64_t key = members.units[i] * job->intervals + codes[row];
            KM_ASSERT(key >= 0 && key < job->n_keys);
            out[key] += job->weights ? job->weights[row] : 1;
        }
    }
}

void km_weigh_units(km_context *context, const km_unit_members *members, const uint16_t *codes,
                    int64_t n_rows, int64_t intervals, const double *weights, const int64_t *chosen,
                    int64_t n_chosen, int64_t n_keys, double *out) {
    weigh_job job = {context, members, codes, weights, chosen, n_rows, intervals, n_keys, out};
    km_parallel_for(context, n_chosen, 3.0 * (double)members->count * (double)n_chosen, weigh_task,
                    &job);
}

int64_t km_narrow_members(const km_unit_members *members, const uint16_t *codes, int64_t intervals,
                          const int32_t *numbers, int32_t *rows, int32_t *units) {
    int64_t kept = 0;
    for (int64_t i = 0; i < members->count; i++) {
        int32_t row = members->rows[i], unit = numbers[members->units[i] * intervals + codes[row]];
        rows[kept] = row;
        units[kept] = unit;
        kept += unit >= 0;
    }
    return kept;
}
