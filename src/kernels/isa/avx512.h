/* The vector operations of AVX-512 (F, DQ, BW, VL) that avx512.c and avx512bw.c share. baseline.c
 * defines what each means. */
#define LANES 16
#define TILE_ROWS 8
#define TILE_VECTORS 2
#define REGISTER "v" /* gcc's name for the 32 vector registers */

typedef __m512 vf;
typedef __m512i vi;
typedef __mmask16 vm;
typedef __m512d vd;

KM_INLINE vf vf_set(float a) { return _mm512_set1_ps(a); }
KM_INLINE vf vf_load(const float *p) { return _mm512_loadu_ps(p); }
KM_INLINE vf vf_load_part(const float *p, int count) {
    return _mm512_maskz_loadu_ps((vm)((1u << count) - 1), p);
}
KM_INLINE void vf_store(float *p, vf a) { _mm512_storeu_ps(p, a); }
KM_INLINE vf vf_gather(const float *p, vi at) { return _mm512_i32gather_ps(at, p, 4); }
KM_INLINE vf vf_lookup(const float *p, vi at) { return _mm512_permutexvar_ps(at, vf_load(p)); }
KM_INLINE void vf_store_where(float *p, vm m, vf a) { _mm512_mask_storeu_ps(p, m, a); }
KM_INLINE vf vf_add(vf a, vf b) { return _mm512_add_ps(a, b); }
KM_INLINE vf vf_sub(vf a, vf b) { return _mm512_sub_ps(a, b); }
KM_INLINE vf vf_mul(vf a, vf b) { return _mm512_mul_ps(a, b); }
KM_INLINE vf vf_madd(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
KM_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
KM_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
KM_INLINE vf vf_sqrt(vf a) { return _mm512_sqrt_ps(a); }
/* The estimate of the reciprocal root is within 2^-14. */
KM_INLINE vf vf_sqrt_below(vf a) {
    vf inverse = _mm512_rsqrt14_ps(vf_max(a, vf_set(KM_UNDERFLOW)));
    return vf_mul(vf_mul(a, vf_set(1 - 0x1.1p-14f)), inverse);
}
KM_INLINE vm vf_less(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
KM_INLINE vf vf_from_ints(vi a) { return _mm512_cvtepi32_ps(a); }
KM_INLINE vf vf_from_bits(vi a) { return _mm512_castsi512_ps(a); }

KM_INLINE vi vi_from_bits(vf a) { return _mm512_castps_si512(a); }
KM_INLINE vi vi_set(int32_t a) { return _mm512_set1_epi32(a); }
KM_INLINE vi vi_load(const int32_t *p) { return _mm512_loadu_si512(p); }
KM_INLINE vi vi_load_int8(const int8_t *p) {
    return _mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)p));
}
KM_INLINE void vi_store(int32_t *p, vi a) { _mm512_storeu_si512(p, a); }
KM_INLINE vi vi_add(vi a, vi b) { return _mm512_add_epi32(a, b); }
KM_INLINE vi vi_mul(vi a, vi b) { return _mm512_mullo_epi32(a, b); }
KM_INLINE vi vi_and(vi a, vi b) { return _mm512_and_epi32(a, b); }
KM_INLINE vi vi_or(vi a, vi b) { return _mm512_or_epi32(a, b); }
KM_INLINE vi vi_min(vi a, vi b) { return _mm512_min_epi32(a, b); }
KM_INLINE vi vi_max(vi a, vi b) { return _mm512_max_epi32(a, b); }
KM_INLINE vm vi_less(vi a, vi b) { return _mm512_cmplt_epi32_mask(a, b); }
KM_INLINE vm vi_equal(vi a, vi b) { return _mm512_cmpeq_epi32_mask(a, b); }
KM_INLINE vi vi_select(vm m, vi a, vi b) { return _mm512_mask_blend_epi32(m, b, a); }
KM_INLINE vi vi_half(vi a, vi b, int half, int level) {
    vf x = vf_from_bits(a), y = vf_from_bits(b);
    if (level < 2) {
        return vi_from_bits(half ? _mm512_shuffle_ps(x, y, 0xdd) : _mm512_shuffle_ps(x, y, 0x88));
    }
    return half ? _mm512_shuffle_i32x4(a, b, 0xdd) : _mm512_shuffle_i32x4(a, b, 0x88);
}
KM_INLINE vi vi_compress(vi a, unsigned bits) { return _mm512_mask_compress_epi32(a, (vm)bits, a); }
KM_INLINE vi vi_expand(vi a, unsigned bits) { return _mm512_mask_expand_epi32(a, (vm)bits, a); }
KM_INLINE vf vf_div(vf a, vf b) { return _mm512_div_ps(a, b); }
KM_INLINE vi vi_round(vf a) { return _mm512_cvtps_epi32(a); }
/* The same eight bytes in every pair of lanes. */
KM_INLINE vi vi_load_eight_int8(const char *p) {
    return _mm512_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)p));
}
KM_INLINE void vi_store_int16(char *p, vi a) {
    _mm256_storeu_si256((__m256i *)p, _mm512_cvtepi32_epi16(a));
}
KM_INLINE void vi_store_int8(char *p, vi a) {
    _mm_storeu_si128((__m128i *)p, _mm512_cvtepi32_epi8(a));
}

KM_INLINE vm vm_from_bits(unsigned bits) { return (vm)bits; }
KM_INLINE unsigned vm_bits(vm m) { return m; }
KM_INLINE int count_bits(unsigned bits) { return (int)_mm_popcnt_u32(bits); }

KM_INLINE vd vd_set(double a) { return _mm512_set1_pd(a); }
KM_INLINE vd vd_load(const double *p) { return _mm512_loadu_pd(p); }
KM_INLINE vd vd_load_part(const double *p, int count) {
    return _mm512_maskz_loadu_pd((__mmask8)((1u << count) - 1), p);
}
KM_INLINE vd vd_load_floats(const float *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
KM_INLINE vd vd_load_floats_part(const float *p, int count) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((__mmask8)((1u << count) - 1), p));
}
KM_INLINE void vd_store(double *p, vd a) { _mm512_storeu_pd(p, a); }
KM_INLINE void vd_store_floats(float *p, vd a) { _mm256_storeu_ps(p, _mm512_cvtpd_ps(a)); }
KM_INLINE vd vd_add(vd a, vd b) { return _mm512_add_pd(a, b); }
KM_INLINE vd vd_sub(vd a, vd b) { return _mm512_sub_pd(a, b); }
KM_INLINE vd vd_mul(vd a, vd b) { return _mm512_mul_pd(a, b); }
KM_INLINE vd vd_min(vd a, vd b) { return _mm512_min_pd(a, b); }
KM_INLINE vd vd_abs(vd a) { return _mm512_abs_pd(a); }
KM_INLINE vd vd_sqrt(vd a) { return _mm512_sqrt_pd(a); }
KM_INLINE vd vd_madd(vd a, vd b, vd c) { return _mm512_fmadd_pd(a, b, c); }
KM_INLINE vd vd_fused_msub(vd a, vd b, vd c) { return _mm512_fmsub_pd(a, b, c); }
KM_INLINE double vd_sum(vd a) {
    __m256d four = _mm256_add_pd(_mm512_castpd512_pd256(a), _mm512_extractf64x4_pd(a, 1));
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd(four, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}
KM_INLINE unsigned vd_less_bits(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
KM_INLINE vd vd_select_less(vd a, vd b, vd x, vd y) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), y, x);
}
KM_INLINE vd vd_load_limbs(const int64_t *p, int upper) {
    const __m512i limbs = _mm512_loadu_si512(p), lower = _mm512_set1_epi64(0xffffffff);
    return _mm512_cvtepi64_pd(upper ? _mm512_srai_epi64(limbs, 32)
                                    : _mm512_and_si512(limbs, lower));
}
KM_INLINE void vd_accumulate(int64_t *p, vd a, vd b) {
    __m512i change = _mm512_sub_epi64(_mm512_castpd_si512(a), _mm512_castpd_si512(b));
    _mm512_storeu_si512(p, _mm512_add_epi64(_mm512_loadu_si512(p), change));
}

#include "kernels/isa/x86.h"

KM_INLINE vf vf_load_narrow(km_element type, const char *p, int count) {
    const vm used = (vm)((1u << count) - 1);
    if (type == KM_F16) return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(used, p));
    if (type == KM_BF16) {
        const vi halves = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(used, p));
        return vf_from_bits(_mm512_slli_epi32(halves, 16));
    }
    const __m128i bytes = _mm_maskz_loadu_epi8(used, p);
    return vf_from_ints(type == KM_U8 ? _mm512_cvtepu8_epi32(bytes) : _mm512_cvtepi8_epi32(bytes));
}
KM_INLINE vd vd_load_narrow(km_element type, const char *p, int count) {
    if (count == 8) return _mm512_cvtps_pd(load_eight(type, p));
    const vm bytes = (vm)((1u << count * km_elements[type].size) - 1);
    return _mm512_cvtps_pd(widen_eight(type, _mm_maskz_loadu_epi8(bytes, p)));
}
KM_INLINE vf vf_mul_double(vf a, double b) {
    const vd low = vd_mul(_mm512_cvtps_pd(_mm512_castps512_ps256(a)), vd_set(b));
    const vd high = vd_mul(_mm512_cvtps_pd(_mm512_extractf32x8_ps(a, 1)), vd_set(b));
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}
KM_INLINE vd vd_round_to_floats(vd a) { return _mm512_cvtps_pd(_mm512_cvtpd_ps(a)); }
