/* The engine's one parallel loop: a static partition of the tasks, with work stealing, on a team of
 * OpenMP threads. Only this file and runtime.c know about OpenMP. context.h has the interface. */
#include <math.h>
#include <time.h>

#include "core/context.h"
#include "core/runtime.h"

#ifdef _OPENMP
#include <omp.h>
#endif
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
        struct timespec clock;
        timespec_get(&clock, TIME_UTC);
        double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
        if (fabs(now - context->last_poll) > POLL_SECONDS) {
            if (context->last_poll != 0 && context->interrupted()) context->status = KM_INTERRUPTED;
            context->last_poll = now;
        }
    }
    return context->status != KM_OK;
}

/* A loop gets one thread or all of them: libgomp ends and restarts threads whenever the size of
 * a team changes. */
int km_threads_for(const km_context *context, double cycles) {
    if (!km_openmp_version()) return 1;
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
static _Thread_local struct {
    double seconds, rest_until;
} stall;

void km_forget_stalls(void) { stall.seconds = 0; }

#ifdef _OPENMP
static int is_resting(double cycles) {
    if (stall.seconds > 0 && omp_get_wtime() > stall.rest_until) km_forget_stalls();
    return cycles < stall.seconds * CYCLES_A_SECOND;
}

static void rest(double seconds) {
    stall.seconds = fmin(seconds, POLL_SECONDS);
    stall.rest_until = omp_get_wtime() + REST_RATIO * stall.seconds;
}

/* A team that the system has no room for counts as a long stall, so that it is not tried in every
 * loop. */
static int can_have_team(int threads, double cycles) {
    if (is_resting(cycles)) return 0;
#if _OPENMP >= 200805
    threads = KM_MIN(threads, omp_get_thread_limit());
#endif
    if (km_can_start_team(threads)) return 1;
    rest(POLL_SECONDS);
    return 0;
}

static void note_team(double start, double worked) {
    const double waited = omp_get_wtime() - start - worked;
    if (waited >= STALL_SECONDS && waited >= STALL_RATIO * worked) rest(waited);
}

typedef struct {
    int64_t next, end;
    char padding[112]; /* CPUs fetch cache lines in pairs */
} range;

/* OpenMP 2.0, which is all that MSVC has, cannot fetch and add. */
static int64_t take_task(range *tasks) {
#if defined(_MSC_VER) && !defined(__clang__)
    return _InterlockedExchangeAdd64(&tasks->next, 1);
#else
    if (__atomic_load_n(&tasks->next, __ATOMIC_RELAXED) >= tasks->end) return tasks->end;
    return __atomic_fetch_add(&tasks->next, 1, __ATOMIC_RELAXED);
#endif
}

/* Each thread starts on a range of its own, the same in every pass, so that what it wrote last
 * time is in its cache. Then it helps with the others' ranges. */
static void run_team(km_context *context, int threads, range *ranges, km_task *run, void *job) {
    const double start = omp_get_wtime();
    double worked = 0;
#pragma omp parallel num_threads(threads)
    {
        const int thread = omp_get_thread_num();
        const double begun = omp_get_wtime();
        double latest = begun, longest = 0;
        km_join_team(thread, omp_get_num_threads());
        if (thread == 0)
            context->peak_threads = KM_MAX(context->peak_threads, omp_get_num_threads());
        for (int turn = 0; turn < threads; turn++) {
            range *own = ranges + (thread + turn) % threads;
            for (int64_t task;
                 (task = take_task(own)) < own->end && !km_stopped(context, thread);) {
                run(job, task, thread);
                if (thread != 0) continue;
                const double now = omp_get_wtime();
                longest = fmax(longest, now - latest), latest = now;
            }
        }
        if (thread == 0) {
            context->team_seconds += worked = omp_get_wtime() - begun;
            context->shortest_seconds += fmax(longest, worked / threads);
        }
    }
    note_team(start, worked);
}
#endif

void km_parallel_for(km_context *context, int64_t tasks, double cycles, km_task *run, void *job) {
    int threads = tasks > 1 ? km_threads_for(context, cycles) : 1;
#ifdef _OPENMP
    if (threads > 1 && !can_have_team(threads, cycles)) threads = 1;
#endif
    if (threads == 1) {
        context->peak_threads = KM_MAX(context->peak_threads, 1);
        for (int64_t task = 0; task < tasks && !km_stopped(context, 0); task++) run(job, task, 0);
        return;
    }
#ifdef _OPENMP
    range *ranges = km_allocate(context, threads, sizeof *ranges);
    if (!ranges) return;
    for (int t = 0; t < threads; t++) {
        ranges[t].next = tasks * t / threads;
        ranges[t].end = tasks * (t + 1) / threads;
    }
    if (km_pool_is_stale()) {
        /* libgomp gives a nested team new threads, and a team of one needs none. */
#pragma omp parallel num_threads(1)
        run_team(context, threads, ranges, run, job);
    } else {
        run_team(context, threads, ranges, run, job);
    }
    km_free(ranges);
#endif
}

int km_bound_cpus(void) {
    int cpus = 0;
#if defined(_OPENMP) && _OPENMP >= 201511
    enum { UNBOUND = 0, PRIMARY = 2 }; /* The second has changed its name between versions. */
    const int policy = (int)omp_get_proc_bind();
    if (policy == UNBOUND) return 0;
    const int places = policy == PRIMARY ? 1 : omp_get_num_places();
    for (int place = 0; place < places; place++) cpus += omp_get_place_num_procs(place);
    cpus = KM_MIN(cpus, omp_get_num_procs()); /* Places may overlap. */
#endif
    return cpus;
}

#ifdef _OPENMP
int km_openmp_threads(void) { return omp_get_max_threads(); }
int km_openmp_version(void) { return _OPENMP; }
#else
int km_openmp_threads(void) { return 1; }
int km_openmp_version(void) { return 0; }
#endif

const char *km_openmp_runtime(void) {
#if defined(__clang__)
    return "libomp";
#elif defined(_MSC_VER)
    return "vcomp";
#else
    return "libgomp";
#endif
}
