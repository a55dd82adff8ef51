/* The kernel table for NEON with the dot-product instructions of Armv8.2: Apple silicon, Neoverse,
 * Cortex-A55 and later. */
#include "kernels/isa/target.h"

#if defined(KM_NEON_DOT)
#if !defined(__ARM_FEATURE_DOTPROD)
KM_TARGET_BEGIN("arch=armv8.2-a+dotprod")
#endif
#define TABLE km_neondot
#define TABLE_NAME "neondot"
#define INT8_LIMIT 127
#define INT8_COLUMNS 48 /* sooner than on x86, since int16 is no faster than float32 here */
#include "kernels/isa/neon.h"

/* The instruction takes two signed operands, so this removes the offset of 128 itself, and the sums
 * need no bias. */
#define DOT_REMOVES_OFFSET 1
KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(signed_int8),
                     veorq_s8(vreinterpretq_s8_s32(unsigned_int8), vdupq_n_s8(INT8_MIN)));
}

#include "kernels/table.h"
#if !defined(__ARM_FEATURE_DOTPROD)
KM_TARGET_END
#endif
#endif
