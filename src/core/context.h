/* The context of one call into the engine, and the services that go through it: the one parallel
 * loop (parallel.c), cancellation by Ctrl-C, and checked allocation (memory.c). The bindings make a
 * context for each call, and every pass takes it as its first argument. */
#ifndef KM_CONTEXT_H
#define KM_CONTEXT_H

#include "kernels/kernels.h"

typedef enum { KM_OK, KM_NO_MEMORY, KM_INTERRUPTED } km_status;

/* A pass reports failure in `status`. Once that is set, every later loop does nothing, and the
 * objects that the call worked on are good only for freeing. */
typedef struct {
    const km_kernels *kernels;
    int threads;              /* the most that a loop may use */
    int (*interrupted)(void); /* asked now and then, on the calling thread only */
    KM_ATOMIC km_status status;
    int peak_threads; /* out: the most that ran one loop */
    /* out: how long the calling thread worked in teams, and the least time in which all the threads
     * could have run those same tasks. The second holds only if it ran all of them. */
    double team_seconds, shortest_seconds;
    double last_poll;
} km_context;

/* `interrupted` may be NULL only if the context will run no loop. */
KM_INLINE km_context km_context_new(const km_kernels *kernels, int threads,
                                    int (*interrupted)(void)) {
    return (km_context){
        .kernels = kernels, .threads = KM_MAX(threads, 1), .interrupted = interrupted};
}

/* `thread` is below the context's thread count, and no two running tasks share it. */
typedef void km_task(void *job, int64_t task, int thread);

/* Runs the tasks in any order, on threads if `cycles`, their estimated total, repays that. */
void km_parallel_for(km_context *context, int64_t tasks, double cycles, km_task *run, void *job);

/* After a team of threads has stalled, short loops run on the calling thread alone for a while
 * (parallel.c). This ends that period. */
void km_forget_stalls(void);

/* The most threads that km_parallel_for would give to so much work. */
int km_threads_for(const km_context *context, double cycles);

/* Whether to give up. A task that can run for long asks this as it goes. */
int km_stopped(km_context *context, int thread);

/* Memory aligned to a cache line, or NULL with the status set. */
void *km_allocate(km_context *context, int64_t count, size_t size);
void *km_allocate_zeros(km_context *context, int64_t count, size_t size);
void km_free(void *memory);

/* The CPUs that OpenMP binds a team's threads to, or 0 if it does not bind them. */
int km_bound_cpus(void);
/* OpenMP's own limit on threads, and its version as yyyymm; 1 and 0 without it. */
int km_openmp_threads(void);
int km_openmp_version(void);
const char *km_openmp_runtime(void);

#endif
