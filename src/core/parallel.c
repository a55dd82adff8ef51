/* The engine's one parallel loop: a static partition of the tasks, with work stealing, on a team of
 * threads (team.h). context.h has the interface. */
#include <math.h>

#include "core/clock.h"
#include "core/context.h"
#include "core/team.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

/* Waking a team and waiting for it costs about this many cycles, and this many more a thread. */
#define TEAM_CYCLES 6e4
#define MEMBER_CYCLES 2e3
/* Without a pool, each team starts its threads anew. */
#define NEW_MEMBER_CYCLES 4e5
#define POLL_SECONDS 0.05

int km_stopped(km_context *context, int thread) {
    KM_ASSERT(0 <= thread && thread < KM_MAX(context->threads, 1));
    if (thread == 0 && context->status == KM_OK) {
        const double now = km_seconds();
        if (now - context->last_poll > POLL_SECONDS) {
            if (context->last_poll != 0 && context->interrupted()) context->status = KM_INTERRUPTED;
            context->last_poll = now;
        }
    }
    return context->status != KM_OK;
}

/* A loop gets one thread or all of them: libgomp ends and restarts threads whenever the size of
 * a team changes. */
int km_threads_for(const km_context *context, double cycles) {
    const double member_cycles = km_pool_is_stale() ? NEW_MEMBER_CYCLES : MEMBER_CYCLES;
    return cycles > TEAM_CYCLES + member_cycles * context->threads ? context->threads : 1;
}

/* A team ends with its slowest member, and one that has lost its core to another process takes
 * milliseconds. After such a stall, loops shorter than it stay on the calling thread for a while.
 */
#define STALL_SECONDS 1e-3
#define STALL_RATIO 2 /* to the time that the calling thread worked */
#define REST_RATIO 20 /* to the stall */
#define CYCLES_A_SECOND 3e9
static KM_THREAD_LOCAL struct {
    double seconds, rest_until;
} stall;

void km_forget_stalls(void) { stall.seconds = 0; }

static int is_resting(double cycles) {
    if (stall.seconds > 0 && km_seconds() > stall.rest_until) km_forget_stalls();
    return cycles < stall.seconds * CYCLES_A_SECOND;
}

static void rest(double seconds) {
    stall.seconds = fmin(seconds, POLL_SECONDS);
    stall.rest_until = km_seconds() + REST_RATIO * stall.seconds;
}

static void note_team(double start, double worked) {
    const double waited = km_seconds() - start - worked;
    if (waited >= STALL_SECONDS && waited >= STALL_RATIO * worked) rest(waited);
}

typedef struct {
    int64_t next, end;
    char padding[112]; /* CPUs fetch cache lines in pairs */
} range;

static int64_t take_task(range *tasks) {
#if defined(_MSC_VER) && !defined(__clang__)
    return _InterlockedExchangeAdd64(&tasks->next, 1);
#else
    if (__atomic_load_n(&tasks->next, __ATOMIC_RELAXED) >= tasks->end) return tasks->end;
    return __atomic_fetch_add(&tasks->next, 1, __ATOMIC_RELAXED);
#endif
}

typedef struct {
    km_context *context;
    range *ranges; /* [count] */
    int count;
    km_task *run;
    void *job;
    double worked; /* out: the seconds that the calling thread spent on tasks */
} loop;

/* Each thread starts on a range of its own, the same in every pass, so that what it wrote last
 * time is in its cache. Then it helps with the others' ranges. */
static void run_ranges(void *work, int thread, int threads) {
    loop *self = work;
    km_context *context = self->context;
    const double begun = km_seconds();
    double latest = begun, longest = 0;
    for (int turn = 0; turn < self->count; turn++) {
        range *own = self->ranges + (thread + turn) % self->count;
        for (int64_t task; (task = take_task(own)) < own->end && !km_stopped(context, thread);) {
            self->run(self->job, task, thread);
            if (thread != 0) continue;
            const double now = km_seconds();
            longest = fmax(longest, now - latest), latest = now;
        }
    }
    if (thread != 0) return;
    context->peak_threads = KM_MAX(context->peak_threads, threads);
    context->team_seconds += self->worked = km_seconds() - begun;
    context->shortest_seconds += fmax(longest, self->worked / self->count);
}

/* Returns 0 if the tasks are still to be run. A team that the system has no room for counts as a
 * long stall, so that it is not tried in every loop. */
static int run_in_team(km_context *context, int threads, int64_t tasks, km_task *run, void *job) {
    range *ranges = km_allocate(context, threads, sizeof *ranges);
    if (!ranges) return 0;
    for (int t = 0; t < threads; t++) {
        ranges[t].next = tasks * t / threads;
        ranges[t].end = tasks * (t + 1) / threads;
    }
    loop work = {.context = context, .ranges = ranges, .count = threads, .run = run, .job = job};
    const double start = km_seconds();
    const int has_run = km_run_team(threads, run_ranges, &work);
    if (has_run) note_team(start, work.worked);
    else rest(POLL_SECONDS);
    km_free(ranges);
    return has_run;
}

void km_parallel_for(km_context *context, int64_t tasks, double cycles, km_task *run, void *job) {
    const int threads = tasks > 1 ? km_threads_for(context, cycles) : 1;
    if (threads > 1 && !is_resting(cycles) && run_in_team(context, threads, tasks, run, job))
        return;
    context->peak_threads = KM_MAX(context->peak_threads, 1);
    for (int64_t task = 0; task < tasks && !km_stopped(context, 0); task++) run(job, task, 0);
}
