/* The kernel table for x86 with AVX2, FMA and F16C. */
#include "kernels/isa/target.h"

#if defined(KM_X86)
KM_TARGET_BEGIN("avx2,fma,f16c,popcnt")
#define TABLE km_avx2
#define TABLE_NAME "avx2"
#define INT8_LIMIT KM_PAIR_LIMIT
#define INT8_COLUMNS 96
#include "kernels/isa/avx2.h"

KM_INLINE vi vi_dot_int16(vi sum, vi a, vi b) {
    return KM_IN_PLACE("vpaddd", _mm256_add_epi32, sum, _mm256_madd_epi16(a, b));
}
KM_INLINE vi vi_add_int16(vi a, vi b) { return KM_IN_PLACE("vpaddw", _mm256_add_epi16, a, b); }
KM_INLINE vi vi_pairs_int8(vi unsigned_int8, vi signed_int8) {
    return _mm256_maddubs_epi16(unsigned_int8, signed_int8);
}

#include "kernels/table.h"
KM_TARGET_END
#endif
