/* The kernel table for NEON, which every AArch64 CPU has. */
#include "kernels/isa/target.h"

#if defined(KM_NEON)
#define TABLE km_neon
#define TABLE_NAME "neon"
#define INT8_LIMIT 0
#define INT8_COLUMNS 0
#include "kernels/isa/neon.h"

/* The even and the odd bytes are widened in place, once for all the products that a vector is in.
 */
KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    const uint16x8_t x = vreinterpretq_u16_s32(unsigned_int8);
    const int16x8_t y = vreinterpretq_s16_s32(signed_int8);
    const int16x8_t even = vmulq_s16(vreinterpretq_s16_u16(vandq_u16(x, vdupq_n_u16(255))),
                                     vshrq_n_s16(vshlq_n_s16(y, 8), 8));
    return vpadalq_s16(
        sum, vmlaq_s16(even, vreinterpretq_s16_u16(vshrq_n_u16(x, 8)), vshrq_n_s16(y, 8)));
}

#include "kernels/table.h"
#endif
