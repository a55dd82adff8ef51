/* What every C file of the engine uses: hints to the compiler, assertions and integer rounding. */
#ifndef KM_BASE_H
#define KM_BASE_H

#include <stddef.h>
#include <stdint.h>

#if defined(_MSC_VER) && !defined(__clang__)
#define KM_INLINE static __forceinline
#define KM_OUT_OF_LINE static __declspec(noinline)
#define KM_THREAD_LOCAL __declspec(thread)
/* For a flag that threads share, and that orders no other memory. MSVC's C has no _Atomic. */
#define KM_ATOMIC volatile
#ifdef _M_X64
#include <xmmintrin.h>
#define KM_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define KM_PREFETCH_FAR(address) _mm_prefetch((const char *)(address), _MM_HINT_T1)
#else
#define KM_PREFETCH(address) ((void)(address))
#define KM_PREFETCH_FAR(address) ((void)(address))
#endif
#else
#define KM_INLINE static inline __attribute__((always_inline, unused))
#define KM_OUT_OF_LINE static __attribute__((noinline))
#define KM_THREAD_LOCAL _Thread_local
#define KM_ATOMIC _Atomic
#define KM_PREFETCH(address) __builtin_prefetch(address)
#define KM_PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2)
#endif

/* An invariant, checked in builds with -DKM_ASSERTIONS, such as the sanitizer build. It has a
 * switch of its own because Python's flags define NDEBUG on some systems and not on others. */
#ifdef KM_ASSERTIONS
#undef NDEBUG
#include <assert.h>
#define KM_ASSERT(condition) assert(condition)
#else
#define KM_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#define KM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KM_MAX(a, b) ((a) > (b) ? (a) : (b))

KM_INLINE int64_t km_divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }
KM_INLINE int64_t km_round_up(int64_t value, int64_t step) {
    return km_divide_up(value, step) * step;
}

#endif
