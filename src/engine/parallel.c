/* The only file that knows about OpenMP. */
#include <math.h>
#include <time.h>

#include "context.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef _MSC_VER
#include <intrin.h>
#endif

/* Waking a team and waiting for it costs about this many cycles, and this many more a thread. */
#define TEAM_CYCLES 6e4
#define MEMBER_CYCLES 2e3
#define POLL_SECONDS 0.05

int km_stopped(km_context *context, int thread) {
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
    return cycles > TEAM_CYCLES + MEMBER_CYCLES * context->threads ? context->threads : 1;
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

static void note_team(double start, double worked) {
    const double now = omp_get_wtime(), waited = now - start - worked;
    if (waited < STALL_SECONDS || waited < STALL_RATIO * worked) return;
    stall.seconds = fmin(waited, POLL_SECONDS);
    stall.rest_until = now + REST_RATIO * stall.seconds;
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
#endif

void km_parallel_for(km_context *context, int64_t tasks, double cycles, km_task *run, void *job) {
    int threads = tasks > 1 ? km_threads_for(context, cycles) : 1;
#ifdef _OPENMP
    if (threads > 1 && is_resting(cycles)) threads = 1;
#endif
    if (threads == 1) {
        context->peak_threads = KM_MAX(context->peak_threads, 1);
        for (int64_t task = 0; task < tasks && !km_stopped(context, 0); task++) run(job, task, 0);
        return;
    }
#ifdef _OPENMP
    /* Each thread starts on a range of its own, the same in every pass, so that what it wrote last
     * time is in its cache. Then it helps with the others' ranges. */
    range *ranges = km_allocate(context, threads, sizeof *ranges);
    if (!ranges) return;
    for (int t = 0; t < threads; t++) {
        ranges[t].next = tasks * t / threads;
        ranges[t].end = tasks * (t + 1) / threads;
    }
    const double start = omp_get_wtime();
    double worked = 0;
#pragma omp parallel num_threads(threads)
    {
        const int thread = omp_get_thread_num();
        const double begun = omp_get_wtime();
        if (thread == 0)
            context->peak_threads = KM_MAX(context->peak_threads, omp_get_num_threads());
        for (int turn = 0; turn < threads; turn++) {
            range *own = ranges + (thread + turn) % threads;
            for (int64_t task;
                 (task = take_task(own)) < own->end && !km_stopped(context, thread);) {
                run(job, task, thread);
            }
        }
        if (thread == 0) worked = omp_get_wtime() - begun;
    }
    note_team(start, worked);
    km_free(ranges);
#endif
}

#if defined(_OPENMP) && defined(__GNUC__) && !defined(__clang__) && !defined(_WIN32)
#include <pthread.h>
/* libgomp waits forever, in a forked child, for threads that the fork did not copy. Releasing the
 * pool first makes both processes start a new one. LLVM's runtime handles forks itself. */
static void release_threads(void) { omp_pause_resource_all(omp_pause_soft); }
void km_start_runtime(void) { pthread_atfork(release_threads, NULL, NULL); }
#else
void km_start_runtime(void) {}
#endif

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
