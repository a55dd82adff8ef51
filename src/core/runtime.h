/* What parallel.c must know of the process before it asks OpenMP for a team of threads. */
#ifndef KM_RUNTIME_H
#define KM_RUNTIME_H

/* Whether OpenMP's pool may list threads that a fork left behind, so that no team may use it. */
int km_pool_is_stale(void);

/* Whether the calling thread can have a team of this size. OpenMP ends the process if not. */
int km_can_start_team(int threads);

/* Every thread of a team calls this first. `threads` is the size of the team. */
void km_join_team(int thread, int threads);

#endif
