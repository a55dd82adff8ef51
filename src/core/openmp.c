/* Teams of threads in a build with OpenMP; no other file calls it. On POSIX systems this also keeps
 * the runtime from hanging after a fork, and from ending the process when the system refuses it a
 * thread. */
#define _GNU_SOURCE
#define _DARWIN_C_SOURCE
#include "core/team.h"

#ifdef _OPENMP
#include <omp.h>

#include "core/context.h"

#ifndef _WIN32
#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __linux__
#include <link.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

/* Forks. libgomp keeps a pool of threads for each thread that starts teams, and a forked child
 * waits forever for those that the fork did not copy. Releasing the pool before each fork makes
 * both processes start a new one. LLVM's runtime handles forks itself. */

static int is_stale;
static atomic_uint exits; /* of threads that have been in a team */

int km_pool_is_stale(void) { return is_stale; }

#if defined(__linux__) && !defined(__clang__)
/* Whether this process came from a fork that no exec followed: PF_FORKNOEXEC in proc(5)'s flags. */
static int is_forked(void) {
    char text[512] = "";
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file) return 1;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    const char *name_end = strrchr(text, ')');
    unsigned flags;
    return !name_end || sscanf(name_end, ") %*c %*d %*d %*d %*d %*d %u", &flags) != 1 ||
           flags & 0x40;
}

enum { NEITHER, ENGINE, OPENMP };

static int identify(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = library->dlpi_phdr + i;
        const uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD) continue;
        if ((uintptr_t)identify - start < segment->p_memsz) return ENGINE;
        if ((uintptr_t)omp_get_max_threads - start < segment->p_memsz) return OPENMP;
    }
    return NEITHER;
}

/* If another library loaded libgomp and this is a forked child, the fork may have come while the
 * pool had threads. libgomp can neither tell that nor drop such a pool. Libraries are visited in
 * the order in which they were loaded. */
static int may_inherit_pool(void) {
    return dl_iterate_phdr(identify, NULL) == OPENMP && is_forked();
}
#else
static int may_inherit_pool(void) { return 0; }
#endif

#ifdef __clang__
static void release_pool(void) { exits++; } /* The child has none of the threads. */
#else
static void release_pool(void) { omp_pause_resource_all(omp_pause_soft); }
#endif

/* Room for threads. A limit on memory or on processes shows only when a thread is started, so
 * before the pool grows, as many threads of the same size are started and ended as a probe. */

/* What the runtime and the C library may allocate for a team, beside the stacks. */
enum { SPARE_BYTES = 1 << 21 };

static size_t stack_bytes; /* 0 for the system's default */

/* Any library that shares the runtime can shrink the pool, so each thread that has been in a team
 * counts its own exit. The size of the last team holds only while that count stands still. */
static pthread_key_t member_key;
static int counts_exits;
static _Thread_local struct {
    int threads;
    unsigned exits;
} last_team;

static void count_exit(void *unused) { (void)unused, exits++; }

/* Every thread of a team calls this first. */
static void join_team(int thread, int threads) {
    if (thread == 0) last_team.threads = threads;
    else if (counts_exits) pthread_setspecific(member_key, &member_key);
}

typedef struct {
    pthread_t handle;
    pthread_mutex_t *gate;
    long id;
} probe;

static void *wait_at_gate(void *argument) {
    probe *self = argument;
#ifdef __linux__
    self->id = syscall(SYS_gettid);
#endif
    pthread_mutex_lock(self->gate);
    pthread_mutex_unlock(self->gate);
    return NULL;
}

static void end_probe(const probe *self) {
    pthread_join(self->handle, NULL);
#ifdef __linux__
    /* A thread counts against the limit on processes for a moment after it has been joined. */
    while (syscall(SYS_tgkill, getpid(), self->id, 0) == 0) sched_yield();
#endif
}

static int can_start_threads(int count) {
    const size_t bytes = SPARE_BYTES + (size_t)count * sizeof(probe);
    probe *probes = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probes == MAP_FAILED) return 0;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes) pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_mutex_lock(&gate);
    int started = 0;
    for (; started < count; started++) {
        probe *next = probes + started;
        next->gate = &gate;
        if (pthread_create(&next->handle, &attributes, wait_at_gate, next)) break;
    }
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++) end_probe(probes + i);
    pthread_attr_destroy(&attributes);
    pthread_mutex_destroy(&gate);
    munmap(probes, bytes);
    return started == count;
}

static int can_start_team(int threads) {
    const unsigned exits_now = exits;
    if (is_stale || !counts_exits || last_team.exits != exits_now) last_team.threads = 0;
    last_team.exits = exits_now;
    const int running = last_team.threads > 1 ? last_team.threads : 1;
    return threads <= running || can_start_threads(threads - running);
}

/* The bytes that a variable in the form of OMP_STACKSIZE names: a number of B, K (the default), M
 * or G. It is 0 if the variable is unset or has another form. */
static size_t size_in(const char *variable) {
    static const char units[] = "bkmg";
    const char *text = getenv(variable);
    if (!text) return 0;
    char *rest;
    const size_t number = strtoul(text, &rest, 10);
    while (isspace((unsigned char)*rest)) rest++;
    const char *unit = strchr(units, *rest ? tolower((unsigned char)*rest) : 'k');
    return unit ? number << 10 * (unit - units) : 0;
}

/* This runs when the library is loaded, which `import kmcore` does long before the first loop. */
__attribute__((constructor)) static void start_runtime(void) {
    stack_bytes = size_in("OMP_STACKSIZE");
    if (!stack_bytes) stack_bytes = size_in("GOMP_STACKSIZE");
    counts_exits = pthread_key_create(&member_key, count_exit) == 0;
    is_stale = may_inherit_pool();
    if (!is_stale) pthread_atfork(release_pool, NULL, NULL);
}

#else
int km_pool_is_stale(void) { return 0; }
static int can_start_team(int threads) { return threads > 0; }
static void join_team(int thread, int threads) { (void)thread, (void)threads; }
#endif

static void run_region(int threads, km_member *member, void *work) {
#pragma omp parallel num_threads(threads)
    {
        join_team(omp_get_thread_num(), omp_get_num_threads());
        member(work, omp_get_thread_num(), omp_get_num_threads());
    }
}

int km_run_team(int threads, km_member *member, void *work) {
#if _OPENMP >= 200805
    threads = KM_MIN(threads, omp_get_thread_limit());
#endif
    if (!can_start_team(threads)) return 0;
    if (km_pool_is_stale()) {
        /* libgomp gives a nested team new threads, and a team of one needs none. */
#pragma omp parallel num_threads(1)
        run_region(threads, member, work);
    } else {
        run_region(threads, member, work);
    }
    return 1;
}

int km_bound_cpus(void) {
    int cpus = 0;
#if _OPENMP >= 201511
    enum { UNBOUND = 0, PRIMARY = 2 }; /* The second has changed its name between versions. */
    const int policy = (int)omp_get_proc_bind();
    if (policy == UNBOUND) return 0;
    const int places = policy == PRIMARY ? 1 : omp_get_num_places();
    for (int place = 0; place < places; place++) cpus += omp_get_place_num_procs(place);
    cpus = KM_MIN(cpus, omp_get_num_procs()); /* Places may overlap. */
#endif
    return cpus;
}

int km_openmp_threads(void) { return omp_get_max_threads(); }
int km_openmp_version(void) { return _OPENMP; }

const char *km_openmp_runtime(void) {
#if defined(__clang__)
    return "libomp";
#elif defined(_MSC_VER)
    return "vcomp";
#else
    return "libgomp";
#endif
}
#endif
