/* The kernel table for AVX-512 without VNNI, as on Skylake servers. */
#include "kernels/isa/target.h"

#if defined(KM_X86)
KM_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c,popcnt")
#define TABLE km_avx512bw
#define TABLE_NAME "avx512bw"
#define INT8_LIMIT 64 /* as in avx2.c */
#include "kernels/isa/avx512.h"

KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    vi pairs = _mm512_maddubs_epi16(unsigned_int8, signed_int8);
    return vi_add(sum, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
}
KM_INLINE vi vi_dot_int16(vi sum, vi a, vi b) { return vi_add(sum, _mm512_madd_epi16(a, b)); }

#include "kernels/table.h"
KM_TARGET_END
#endif
