/* The only file that knows about OpenMP. */
#include <math.h>
#include <time.h>

#include "context.h"

#ifdef _OPENMP
#include <omp.h>
#endif

/* Waking a team and waiting for it costs about this many cycles, and this many more a thread. */
#define TEAM_CYCLES 6e4
#define MEMBER_CYCLES 2e3
/* Nobody polls while the calling thread waits for the last runs, so they are kept this short. */
#define RUN_CYCLES 1e8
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

void km_parallel_for(km_context *context, int64_t tasks, double cycles, km_task *run, void *job) {
    const int threads = tasks > 1 ? km_threads_for(context, cycles) : 1;
    if (threads == 1) {
        context->peak_threads = KM_MAX(context->peak_threads, 1);
        for (int64_t task = 0; task < tasks && !km_stopped(context, 0); task++) run(job, task, 0);
        return;
    }
#ifdef _OPENMP
    /* Runs of consecutive tasks keep memory access sequential, and many runs even out the load. */
    const double share = fmin(1 / (32.0 * threads), RUN_CYCLES / cycles);
    const int64_t length = 1 + (int64_t)(share * (double)tasks), runs = km_divide_up(tasks, length);
#pragma omp parallel num_threads(threads)
    {
        const int thread = omp_get_thread_num();
        if (thread == 0)
            context->peak_threads = KM_MAX(context->peak_threads, omp_get_num_threads());
        int64_t index;
#pragma omp for schedule(dynamic) nowait
        for (index = 0; index < runs; index++) {
            const int64_t end = KM_MIN(tasks, (index + 1) * length);
            for (int64_t task = index * length; task < end && !km_stopped(context, thread);
                 task++) {
                run(job, task, thread);
            }
        }
    }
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
