/* The threads, mutexes and condition variables of Windows and POSIX under one set of names, for
 * thread_pool.c. C11's threads.h is missing from macOS and mingw-w64. */
#ifndef KM_OS_THREADS_H
#define KM_OS_THREADS_H

#include "kernels/base.h"

/* macOS would give a thread only 512 KiB. Pages that are not touched cost nothing. */
enum { KM_STACK_BYTES = 1 << 22 };

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

typedef HANDLE km_thread;
typedef SRWLOCK km_mutex;
typedef CONDITION_VARIABLE km_condition;
typedef unsigned km_thread_result;
#define KM_THREAD_CALL __stdcall
#define KM_MUTEX_INITIALIZER SRWLOCK_INIT
#define KM_CONDITION_INITIALIZER CONDITION_VARIABLE_INIT

/* Returns whether the thread started. */
KM_INLINE int km_start_thread(km_thread *thread, km_thread_result(KM_THREAD_CALL *run)(void *),
                              void *argument) {
    *thread = (HANDLE)_beginthreadex(NULL, KM_STACK_BYTES, run, argument,
                                     STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *thread != NULL;
}
KM_INLINE void km_join_thread(km_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}
KM_INLINE void km_lock(km_mutex *mutex) { AcquireSRWLockExclusive(mutex); }
KM_INLINE void km_unlock(km_mutex *mutex) { ReleaseSRWLockExclusive(mutex); }
KM_INLINE void km_wait(km_condition *condition, km_mutex *mutex) {
    SleepConditionVariableSRW(condition, mutex, INFINITE, 0);
}
KM_INLINE void km_wake_all(km_condition *condition) { WakeAllConditionVariable(condition); }
KM_INLINE void km_destroy(km_condition *condition, km_mutex *mutex) {
    (void)condition, (void)mutex;
}
/* Tells the CPU that this is a spin loop. */
KM_INLINE void km_pause(void) { YieldProcessor(); }

#else
#include <pthread.h>

typedef pthread_t km_thread;
typedef pthread_mutex_t km_mutex;
typedef pthread_cond_t km_condition;
typedef void *km_thread_result;
#define KM_THREAD_CALL
#define KM_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define KM_CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER

KM_INLINE int km_start_thread(km_thread *thread, km_thread_result (*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return 0;
    pthread_attr_setstacksize(&attributes, KM_STACK_BYTES);
    const int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return !error;
}
KM_INLINE void km_join_thread(km_thread thread) { pthread_join(thread, NULL); }
KM_INLINE void km_lock(km_mutex *mutex) { pthread_mutex_lock(mutex); }
KM_INLINE void km_unlock(km_mutex *mutex) { pthread_mutex_unlock(mutex); }
KM_INLINE void km_wait(km_condition *condition, km_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}
KM_INLINE void km_wake_all(km_condition *condition) { pthread_cond_broadcast(condition); }
KM_INLINE void km_destroy(km_condition *condition, km_mutex *mutex) {
    pthread_cond_destroy(condition);
    pthread_mutex_destroy(mutex);
}
KM_INLINE void km_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
#endif

#endif
