/* A team of threads, for the parallel loop of parallel.c. It has two implementations: openmp.c in a
 * build with OpenMP, and thread_pool.c in any other. */
#ifndef KM_TEAM_H
#define KM_TEAM_H

/* `thread` is below `threads`, the size of the team. The calling thread is number 0. */
typedef void km_member(void *work, int thread, int threads);

/* Runs `member` on a team of at most so many threads, and returns once none of them is in it. A
 * thread that has not begun when the caller's own part ends may be left out, so that part must
 * finish whatever work the others have not taken. Returns 0, with nothing run, if the system has no
 * room for the threads. */
int km_run_team(int threads, km_member *member, void *work);

/* Whether each team must start its threads anew. */
int km_pool_is_stale(void);

#endif
