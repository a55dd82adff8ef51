/* The kernel table for AVX-512 with VNNI, its integer dot products: Cascade Lake, Zen 4 and
 * later. */
#include "kernels/isa/target.h"

#if defined(KM_X86)
KM_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx512vnni,avx2,fma,f16c,popcnt")
#define TABLE km_avx512
#define TABLE_NAME "avx512"
#define INT8_LIMIT 127
#define INT8_COLUMNS 96
#include "kernels/isa/avx512.h"

/* Adds to each lane the dot product of its four unsigned and four signed int8. */
KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    return KM_DOT_IN_PLACE("vpdpbusd", _mm512_dpbusd_epi32, sum, unsigned_int8, signed_int8);
}

/* Likewise, for two int16 each. */
KM_INLINE vi vi_dot_int16(vi sum, vi a, vi b) {
    return KM_DOT_IN_PLACE("vpdpwssd", _mm512_dpwssd_epi32, sum, a, b);
}

#include "kernels/table.h"
KM_TARGET_END
#endif
