/* AVX-512 with VNNI: Cascade Lake, Zen 4 and later. */
#include "target.h"

#if defined(KM_X86)
KM_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx512vnni,avx2,fma,popcnt")
#define TABLE km_avx512
#define TABLE_NAME "avx512"
#define CODE_LIMIT 127
#include "avx512.h"

#if defined(__GNUC__) && !defined(__clang__)
/* Around these intrinsics, gcc copies every sum twice a step and spills a full tile. */
#define DOT(name, sum, a, b) __asm__("vp" #name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#else
#define DOT(name, sum, a, b) sum = _mm512_##name##_epi32(sum, a, b)
#endif

/* Adds to each lane the dot product of its four unsigned and four signed bytes. */
KM_INLINE vi vi_dot_bytes(vi sum, vi unsigned_bytes, vi signed_bytes) {
    DOT(dpbusd, sum, unsigned_bytes, signed_bytes);
    return sum;
}

/* Likewise, for two signed words each. */
KM_INLINE vi vi_dot_words(vi sum, vi a, vi b) {
    DOT(dpwssd, sum, a, b);
    return sum;
}

#include "table.h"
KM_TARGET_END
#endif
