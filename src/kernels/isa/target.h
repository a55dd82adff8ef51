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

/* The tables that this compiler can build. */
#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define KM_X86 1
#include <immintrin.h>
#if __GNUC__ >= 11 || __clang_major__ >= 14 || _MSC_VER >= 1930
#define KM_AVX_VNNI 1
#endif
#elif defined(__aarch64__)
#define KM_NEON 1
#include <arm_neon.h>
#if defined(__ARM_FEATURE_DOTPROD) || (defined(__linux__) && __GNUC__ >= 9)
#define KM_NEON_DOT 1
#endif
#endif

/* The updates of a tile's integer sums. gcc keeps each sum twice, once for each element type that
 * x86's intrinsics view it as, and copies it at every step, so it is given the instruction. */
#if defined(__GNUC__) && !defined(__clang__)
#define KM_IN_PLACE(instruction, intrinsic, sum, a)                           \
    __extension__({                                                           \
        __asm__(instruction " %1, %0, %0" : "+" REGISTER(sum) : REGISTER(a)); \
        sum;                                                                  \
    })
#define KM_DOT_IN_PLACE(instruction, intrinsic, sum, a, b)                                 \
    __extension__({                                                                        \
        __asm__(instruction " %2, %1, %0" : "+" REGISTER(sum) : REGISTER(a), REGISTER(b)); \
        sum;                                                                               \
    })
#else
#define KM_IN_PLACE(instruction, intrinsic, sum, a) intrinsic(sum, a)
#define KM_DOT_IN_PLACE(instruction, intrinsic, sum, a, b) intrinsic(sum, a, b)
#endif

#endif
