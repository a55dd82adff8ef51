/* Teams of threads in a build without OpenMP, which is the default on macOS and Windows. It needs
 * no runtime library, so it cannot clash with one that another package has loaded.
 *
 * A pool is a list of workers. A caller takes an idle pool for one loop and then puts it back, so
 * there are as many pools as there have been loops at the same time. Workers last until a fork. */
#define _POSIX_C_SOURCE 200809L
#include "core/team.h"

#ifndef _OPENMP
#include <stdlib.h>

#include "core/clock.h"
#include "core/context.h"
#include "core/os_threads.h"

/* A thread spins for this long before it sleeps, which spans the gap between two passes of a fit.
 */
#define SPIN_SECONDS 2e-4

/* The caller takes a worker from IDLE to INVITED. The worker goes on to RUNNING and back to IDLE,
 * unless the caller has withdrawn the invitation. So no loop waits for a worker to wake up. */
typedef enum { IDLE = 1, INVITED = 2, RUNNING = 4, ENDING = 8 } worker_state;

typedef struct worker {
    /* It changes only under the mutex, which thus orders all memory. A spin reads it as a hint. */
    KM_ATOMIC int state;
    km_mutex mutex;
    km_condition changed;
    km_thread thread;
    int number;
    const struct pool *pool;
    struct worker *next;
    char padding[128]; /* keeps the states of two workers on different cache lines */
} worker;

typedef struct pool {
    worker *first;
    struct pool *next_idle;
    /* The current loop. */
    km_member *member;
    void *work;
    int threads;
} pool;

/* Waits until the worker is in one of a set of states, and returns with its mutex locked. */
static void lock_in_state(worker *self, int states) {
    if (!(self->state & states)) {
        const double until = km_seconds() + SPIN_SECONDS;
        while (!(self->state & states) && km_seconds() < until) km_pause();
    }
    km_lock(&self->mutex);
    while (!(self->state & states)) km_wait(&self->changed, &self->mutex);
}

static void announce(worker *self, worker_state state) {
    km_lock(&self->mutex);
    self->state = state;
    km_unlock(&self->mutex);
    km_wake_all(&self->changed);
}

static km_thread_result KM_THREAD_CALL serve(void *argument) {
    worker *self = argument;
    for (;;) {
        lock_in_state(self, INVITED | ENDING);
        const int is_ending = self->state == ENDING;
        self->state = RUNNING;
        km_unlock(&self->mutex);
        if (is_ending) return 0;
        self->pool->member(self->pool->work, self->number, self->pool->threads);
        announce(self, IDLE);
    }
}

static void free_worker(worker *self) {
    km_destroy(&self->changed, &self->mutex);
    free(self);
}

static worker *start_worker(const pool *owner, int number) {
    worker *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (worker){.state = IDLE,
                     .mutex = KM_MUTEX_INITIALIZER,
                     .changed = KM_CONDITION_INITIALIZER,
                     .number = number,
                     .pool = owner};
    if (km_start_thread(&self->thread, serve, self)) return self;
    free_worker(self);
    return NULL;
}

/* Returns whether the pool has a worker for each thread but the caller. */
static int grow(pool *self, int threads) {
    worker **link = &self->first;
    for (int number = 1; number < threads; number++, link = &(*link)->next)
        if (!*link && !(*link = start_worker(self, number))) return 0;
    return 1;
}

static void end_pool(pool *self) {
    for (worker *each = self->first; each; each = each->next) announce(each, ENDING);
    for (worker *each = self->first, *next; each; each = next) {
        next = each->next;
        km_join_thread(each->thread);
        free_worker(each);
    }
    free(self);
}

static km_mutex idle_mutex = KM_MUTEX_INITIALIZER;
static pool *idle_pools; /* a stack, so that a lone caller keeps its workers and their caches */

static pool *take_pool(void) {
    km_lock(&idle_mutex);
    pool *self = idle_pools;
    if (self) idle_pools = self->next_idle;
    km_unlock(&idle_mutex);
    return self ? self : calloc(1, sizeof *self);
}

static void put_back(pool *self) {
    km_lock(&idle_mutex);
    self->next_idle = idle_pools;
    idle_pools = self;
    km_unlock(&idle_mutex);
}

int km_run_team(int threads, km_member *member, void *work) {
    pool *self = take_pool();
    if (!self) return 0;
    if (!grow(self, threads)) {
        end_pool(self); /* Its stacks may have taken the memory that the call still needs. */
        return 0;
    }
    self->member = member, self->work = work, self->threads = threads;
    for (worker *each = self->first; each && each->number < threads; each = each->next)
        announce(each, INVITED);
    member(work, 0, threads);
    for (worker *each = self->first; each && each->number < threads; each = each->next) {
        lock_in_state(each, IDLE | INVITED);
        each->state = IDLE;
        km_unlock(&each->mutex);
    }
    put_back(self);
    return 1;
}

#ifndef _WIN32
/* A fork copies no other thread. Idle pools are ended before it, so that both processes start new
 * ones. A pool that another thread is using is on no list, so the child never meets it. */
static void before_fork(void) {
    km_lock(&idle_mutex);
    for (pool *next; idle_pools; idle_pools = next) {
        next = idle_pools->next_idle;
        end_pool(idle_pools);
    }
}

static void after_fork(void) { km_unlock(&idle_mutex); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork);
}
#endif

/* kmcore/_native/ and threadpoolctl know such a build by this exported name. */
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const int kmcore_thread_pool = 1;

int km_pool_is_stale(void) { return 0; }
int km_bound_cpus(void) { return 0; }
int km_openmp_threads(void) { return 1; }
int km_openmp_version(void) { return 0; }
const char *km_openmp_runtime(void) { return ""; }
#endif
