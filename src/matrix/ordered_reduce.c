/* The reduction of ordered_reduce.h. Segments run in batches, which bounds the memory that their
 * totals take. */
#include "matrix/ordered_reduce.h"

enum {
    WANTED_SEGMENTS = 256, /* enough to keep many threads evenly busy */
    SLICE = 4096           /* totals that one task merges */
};
/* A segment works for at least this many cycles for each total that it must clear and merge, and
 * otherwise for at most LONGEST_CYCLES, since Ctrl-C waits for the other threads' segments. */
#define CYCLES_PER_TOTAL 16.0
#define LONGEST_CYCLES 0x1p28
/* Small totals let more segments than threads be under way, up to this many doubles. */
#define BATCH_DOUBLES 0x1p17

void km_strip_load(const km_rows *rows, int64_t first, int count, double *values) {
    KM_ASSERT(!rows->starts && 0 < count && count <= KM_STRIP);
    const km_rows own = *rows;
    const km_element type = km_computes_as(own.type);
    float buffers[8][KM_SEGMENT];
    for (int64_t column = 0; column < own.columns; column += KM_SEGMENT) {
        const int64_t width = KM_MIN(KM_SEGMENT, own.columns - column);
        double *out = values + column * KM_STRIP;
        /* Eight rows at a time fill whole cache lines. */
        for (int i = 0; i < KM_STRIP; i += 8) {
            const char *from[8];
            for (int r = 0; r < 8; r++) {
                const int64_t row = first + KM_MIN(i + r, count - 1);
                from[r] = km_segment(&own, row, column, width, buffers[r]);
            }
            for (int64_t j = 0; j < width; j++) {
                for (int r = 0; r < 8; r++) out[j * KM_STRIP + i + r] = km_load(type, from[r], j);
            }
        }
    }
}

void km_strip_store(const km_strip *strip, const double *cells, int64_t width, km_element out_type,
                    void *out) {
    for (int i = 0; i < strip->count; i++) {
        km_store(out_type, cells + i, KM_STRIP, width, out, (strip->first + i) * width);
    }
}

/* The segments that are under way. */
typedef struct {
    km_context *context;
    const km_ordered_reduce *pass;
    int64_t segment_rows, first_segment, segments;
    int64_t part_size, space_size;
    double *parts;  /* [segments][part_size] */
    double *spaces; /* [threads][space_size]: scratch, then a strip's values */
    double *totals;
} batch;

static int64_t segment_rows(const km_ordered_reduce *pass) {
    const double even = (double)pass->rows->count / WANTED_SEGMENTS;
    const double shortest = CYCLES_PER_TOTAL * (double)pass->totals_size / pass->row_cycles;
    const double longest = LONGEST_CYCLES / pass->row_cycles;
    return km_round_up(1 + (int64_t)KM_MAX(shortest, KM_MIN(even, longest)), KM_STRIP);
}

static void segment_task(void *argument, int64_t task, int thread) {
    const batch *job = argument;
    const km_ordered_reduce *pass = job->pass;
    const int64_t start = (job->first_segment + task) * job->segment_rows;
    const int64_t end = KM_MIN(pass->rows->count, start + job->segment_rows);
    km_strip strip = {.thread = thread,
                      .scratch = job->spaces + thread * job->space_size,
                      .totals = job->parts + task * job->part_size};
    double *values = strip.scratch + km_round_up(pass->scratch_size, 8);
    strip.values = values;
    memset(strip.totals, 0, (size_t)pass->totals_size * sizeof(double));
    for (strip.first = start; strip.first < end; strip.first += KM_STRIP) {
        if (km_stopped(job->context, thread)) return;
        strip.count = (int)KM_MIN(KM_STRIP, end - strip.first);
        for (int i = 0; i < KM_STRIP; i++) strip.weights[i] = i < strip.count, strip.known[i] = -1;
        const size_t count = (size_t)strip.count;
        if (pass->weights) memcpy(strip.weights, pass->weights + strip.first, 8 * count);
        if (pass->known) memcpy(strip.known, pass->known + strip.first, 4 * count);
        if (!pass->rows->starts) km_strip_load(pass->rows, strip.first, strip.count, values);
        pass->visit(pass->job, &strip);
    }
}

static void merge_task(void *argument, int64_t task, int thread) {
    (void)thread;
    const batch job = *(batch *)argument;
    const int64_t end = KM_MIN(job.pass->totals_size, (task + 1) * SLICE);
    for (int64_t segment = 0; segment < job.segments; segment++) {
        const double *part = job.parts + segment * job.part_size;
        for (int64_t at = task * SLICE; at < end; at++) job.totals[at] += part[at];
    }
}

void km_ordered_reduce_run(km_context *context, const km_ordered_reduce *pass, double *totals) {
    const km_rows *rows = pass->rows;
    KM_ASSERT(pass->row_cycles > 0 && pass->totals_size > 0);
    const double cycles = (double)rows->count * pass->row_cycles;
    batch job = {.context = context, .pass = pass, .totals = totals};
    job.segment_rows = segment_rows(pass);
    job.part_size = km_round_up(pass->totals_size, 16); /* CPUs fetch cache lines in pairs */
    job.space_size =
        km_round_up(pass->scratch_size, 16) + (rows->starts ? 0 : rows->columns * KM_STRIP);

    const int64_t segments = km_divide_up(rows->count, job.segment_rows);
    const int threads = segments > 1 ? km_threads_for(context, cycles) : 1;
    const int64_t turns = (int64_t)(BATCH_DOUBLES / threads / (double)job.part_size);
    const int64_t width = threads > 1 ? KM_MIN(segments, threads * KM_MAX(turns, 1)) : 1;
    job.parts = km_allocate(context, width * job.part_size, sizeof(double));
    job.spaces = km_allocate(context, threads * job.space_size, sizeof(double));
    memset(totals, 0, (size_t)pass->totals_size * sizeof *totals);
    for (; job.first_segment < segments && context->status == KM_OK; job.first_segment += width) {
        job.segments = KM_MIN(width, segments - job.first_segment);
        km_parallel_for(context, job.segments, cycles, segment_task, &job);
        km_parallel_for(context, km_divide_up(pass->totals_size, SLICE),
                        (double)(job.segments * pass->totals_size), merge_task, &job);
    }
    km_free(job.parts);
    km_free(job.spaces);
}
