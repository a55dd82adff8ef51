/* What each file in isa/ starts with: macros that compile part of a file for one instruction set,
 * so that the build needs no flag per file. MSVC accepts any intrinsic without being told. */
#ifndef KM_TARGET_H
#define KM_TARGET_H

/* Library headers come first: they must not be compiled for the special target. */
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

#define KM_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define KM_TARGET_BEGIN(features) \
    KM_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define KM_TARGET_END KM_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define KM_TARGET_BEGIN(features) KM_PRAGMA(GCC push_options) KM_PRAGMA(GCC target(features))
#define KM_TARGET_END KM_PRAGMA(GCC pop_options)
#else
#define KM_TARGET_BEGIN(features)
#define KM_TARGET_END
#endif

/* A tile stays in registers only if the loops over it are unrolled. */
#if defined(__clang__)
#define KM_UNROLL KM_PRAGMA(unroll)
#elif defined(__GNUC__)
#define KM_UNROLL KM_PRAGMA(GCC unroll 16)
#else
#define KM_UNROLL
#endif

/* gcc keeps each integer sum of a tile twice, once for each element type that the intrinsics view
 * it as, and runs out of registers. It cannot see through this. */
#if defined(__GNUC__) && !defined(__clang__)
#define KM_KEEP_ONCE(sum) __asm__("" : "+v"(sum))
#else
#define KM_KEEP_ONCE(sum)
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define KM_X86 1
#include <immintrin.h>
#elif defined(__aarch64__)
#define KM_NEON 1
#include <arm_neon.h>
#endif

#endif
