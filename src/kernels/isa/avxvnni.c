/* The kernel table for AVX2 with AVX-VNNI, its integer dot products: Alder Lake and later. */
#include "kernels/isa/target.h"

#if defined(KM_AVX_VNNI)
KM_TARGET_BEGIN("avxvnni,avx2,fma,f16c,popcnt")
#define TABLE km_avxvnni
#define TABLE_NAME "avxvnni"
#define INT8_LIMIT 127
#define INT8_COLUMNS 96
#include "kernels/isa/avx2.h"

KM_INLINE vi vi_dot_int16(vi sum, vi a, vi b) {
    return KM_DOT_IN_PLACE("%{vex%} vpdpwssd", _mm256_dpwssd_avx_epi32, sum, a, b);
}
KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    return KM_DOT_IN_PLACE("%{vex%} vpdpbusd", _mm256_dpbusd_avx_epi32, sum, unsigned_int8,
                           signed_int8);
}

#include "kernels/table.h"
KM_TARGET_END
#endif
