/* The vector operations of AVX2, FMA and F16C that avx2.c and avxvnni.c share. baseline.c defines
 * what each means. */
#define LANES 8
#define TILE_ROWS 4
#define TILE_VECTORS 2
#define REGISTER "x" /* gcc's name for the 16 vector registers */

typedef __m256 vf;
typedef __m256i vi;
typedef __m256i vm;
typedef struct {
    __m256d low, high;
} vd;

/* Permutations for every mask m, a lane number to a nibble. BELOW counts m's set bits below i. */
#define BIT(m, i) ((m) >> (i) & 1u)
#define BELOW(m, i) (((((m) & ((1u << (i)) - 1)) * 0x08040201u >> 3) & 0x11111111u) % 15)
#define TO_FRONT(m, i) (BIT(m, i) * (i) << 4 * BELOW(m, i))
#define FROM_FRONT(m, i) (BELOW(m, i) << 4 * (i))
#define NIBBLES(f, m) (f(m, 1) | f(m, 2) | f(m, 3) | f(m, 4) | f(m, 5) | f(m, 6) | f(m, 7))
#define MASKS_4(f, m) NIBBLES(f, m), NIBBLES(f, m + 1), NIBBLES(f, m + 2), NIBBLES(f, m + 3)
#define MASKS_16(f, m) MASKS_4(f, m), MASKS_4(f, m + 4), MASKS_4(f, m + 8), MASKS_4(f, m + 12)
#define MASKS_64(f, m) MASKS_16(f, m), MASKS_16(f, m + 16), MASKS_16(f, m + 32), MASKS_16(f, m + 48)
#define MASKS(f) {MASKS_64(f, 0u), MASKS_64(f, 64u), MASKS_64(f, 128u), MASKS_64(f, 192u)}
static const uint32_t compressions[256] = MASKS(TO_FRONT), expansions[256] = MASKS(FROM_FRONT);

KM_INLINE vi permute(vi a, uint32_t nibbles) {
    vi shifts = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    return _mm256_permutevar8x32_epi32(a,
                                       _mm256_srlv_epi32(_mm256_set1_epi32((int)nibbles), shifts));
}
KM_INLINE vi first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

KM_INLINE vf vf_set(float a) { return _mm256_set1_ps(a); }
KM_INLINE vf vf_load(const float *p) { return _mm256_loadu_ps(p); }
KM_INLINE vf vf_load_part(const float *p, int count) {
    return _mm256_maskload_ps(p, first_lanes(count));
}
KM_INLINE void vf_store(float *p, vf a) { _mm256_storeu_ps(p, a); }
KM_INLINE vf vf_gather(const float *p, vi at) { return _mm256_i32gather_ps(p, at, 4); }
KM_INLINE vf vf_lookup(const float *p, vi at) {
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(vf_load(p), at),
                            _mm256_permutevar8x32_ps(vf_load(p + 8), at),
                            _mm256_castsi256_ps(_mm256_slli_epi32(at, 28)));
}
KM_INLINE void vf_store_where(float *p, vm m, vf a) {
    vf_store(p, _mm256_blendv_ps(vf_load(p), a, _mm256_castsi256_ps(m)));
}
KM_INLINE vf vf_add(vf a, vf b) { return _mm256_add_ps(a, b); }
KM_INLINE vf vf_sub(vf a, vf b) { return _mm256_sub_ps(a, b); }
KM_INLINE vf vf_mul(vf a, vf b) { return _mm256_mul_ps(a, b); }
KM_INLINE vf vf_madd(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
KM_INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
KM_INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
KM_INLINE vf vf_sqrt(vf a) { return _mm256_sqrt_ps(a); }
/* The estimate of the reciprocal root is within 1.5 * 2^-12. */
KM_INLINE vf vf_sqrt_below(vf a) {
    vf inverse = _mm256_rsqrt_ps(vf_max(a, vf_set(KM_UNDERFLOW)));
    return vf_mul(vf_mul(a, vf_set(1 - 0x1.9p-12f)), inverse);
}
KM_INLINE vm vf_less(vf a, vf b) { return _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_LT_OQ)); }
KM_INLINE vf vf_from_ints(vi a) { return _mm256_cvtepi32_ps(a); }
KM_INLINE vf vf_from_bits(vi a) { return _mm256_castsi256_ps(a); }

KM_INLINE vi vi_from_bits(vf a) { return _mm256_castps_si256(a); }
KM_INLINE vi vi_set(int32_t a) { return _mm256_set1_epi32(a); }
KM_INLINE vi vi_load(const int32_t *p) { return _mm256_loadu_si256((const vi *)p); }
KM_INLINE vi vi_load_int8(const int8_t *p) {
    return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)p));
}
KM_INLINE void vi_store(int32_t *p, vi a) { _mm256_storeu_si256((vi *)p, a); }
KM_INLINE vi vi_add(vi a, vi b) { return _mm256_add_epi32(a, b); }
KM_INLINE vi vi_mul(vi a, vi b) { return _mm256_mullo_epi32(a, b); }
KM_INLINE vi vi_and(vi a, vi b) { return _mm256_and_si256(a, b); }
KM_INLINE vi vi_or(vi a, vi b) { return _mm256_or_si256(a, b); }
KM_INLINE vi vi_min(vi a, vi b) { return _mm256_min_epi32(a, b); }
KM_INLINE vi vi_max(vi a, vi b) { return _mm256_max_epi32(a, b); }
KM_INLINE vm vi_less(vi a, vi b) { return _mm256_cmpgt_epi32(b, a); }
KM_INLINE vm vi_equal(vi a, vi b) { return _mm256_cmpeq_epi32(a, b); }
KM_INLINE vi vi_select(vm m, vi a, vi b) { return _mm256_blendv_epi8(b, a, m); }
KM_INLINE vi vi_half(vi a, vi b, int half, int level) {
    vf x = vf_from_bits(a), y = vf_from_bits(b);
    if (level < 2) {
        return vi_from_bits(half ? _mm256_shuffle_ps(x, y, 0xdd) : _mm256_shuffle_ps(x, y, 0x88));
    }
    return half ? _mm256_permute2x128_si256(a, b, 0x31) : _mm256_permute2x128_si256(a, b, 0x20);
}
KM_INLINE vi vi_compress(vi a, unsigned bits) { return permute(a, compressions[bits]); }
KM_INLINE vi vi_expand(vi a, unsigned bits) { return permute(a, expansions[bits]); }

KM_INLINE vf vf_div(vf a, vf b) { return _mm256_div_ps(a, b); }
KM_INLINE vi vi_round(vf a) { return _mm256_cvtps_epi32(a); }
KM_INLINE vi vi_load_eight_int8(const char *p) {
    return _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)p));
}
KM_INLINE void vi_store_int8(char *p, vi a) {
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    _mm_storel_epi64((__m128i *)p, _mm_packus_epi16(halves, halves));
}
KM_INLINE void vi_store_int16(char *p, vi a) {
    _mm_storeu_si128((__m128i *)p,
                     _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)));
}

KM_INLINE vm vm_from_bits(unsigned bits) {
    vi each = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    return vi_equal(vi_and(vi_set((int32_t)bits), each), each);
}
KM_INLINE unsigned vm_bits(vm m) { return (unsigned)_mm256_movemask_ps(vf_from_bits(m)); }
KM_INLINE int count_bits(unsigned bits) { return (int)_mm_popcnt_u32(bits); }

#define BOTH(operation) \
    return (vd) { operation(a.low, b.low), operation(a.high, b.high) }
KM_INLINE vd widen(vf a) {
    return (vd){_mm256_cvtps_pd(_mm256_castps256_ps128(a)),
                _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1))};
}
KM_INLINE vd vd_set(double a) { return (vd){_mm256_set1_pd(a), _mm256_set1_pd(a)}; }
KM_INLINE vd vd_load(const double *p) { return (vd){_mm256_loadu_pd(p), _mm256_loadu_pd(p + 4)}; }
KM_INLINE vd vd_load_part(const double *p, int count) {
    __m256d low = _mm256_maskload_pd(p, first_lanes(2 * count));
    if (count <= 4) return (vd){low, _mm256_setzero_pd()};
    return (vd){low, _mm256_maskload_pd(p + 4, first_lanes(2 * count - 8))};
}
KM_INLINE vd vd_load_floats(const float *p) {
    return (vd){_mm256_cvtps_pd(_mm_loadu_ps(p)), _mm256_cvtps_pd(_mm_loadu_ps(p + 4))};
}
KM_INLINE vd vd_load_floats_part(const float *p, int count) {
    return widen(vf_load_part(p, count));
}
KM_INLINE void vd_store(double *p, vd a) {
    _mm256_storeu_pd(p, a.low);
    _mm256_storeu_pd(p + 4, a.high);
}
KM_INLINE void vd_store_floats(float *p, vd a) {
    _mm_storeu_ps(p, _mm256_cvtpd_ps(a.low));
    _mm_storeu_ps(p + 4, _mm256_cvtpd_ps(a.high));
}
KM_INLINE vd vd_add(vd a, vd b) { BOTH(_mm256_add_pd); }
KM_INLINE vd vd_sub(vd a, vd b) { BOTH(_mm256_sub_pd); }
KM_INLINE vd vd_mul(vd a, vd b) { BOTH(_mm256_mul_pd); }
KM_INLINE vd vd_min(vd a, vd b) { BOTH(_mm256_min_pd); }
KM_INLINE vd vd_abs(vd a) {
    const __m256d sign = _mm256_set1_pd(-0.0);
    return (vd){_mm256_andnot_pd(sign, a.low), _mm256_andnot_pd(sign, a.high)};
}
KM_INLINE vd vd_sqrt(vd a) { return (vd){_mm256_sqrt_pd(a.low), _mm256_sqrt_pd(a.high)}; }
KM_INLINE vd vd_madd(vd a, vd b, vd c) {
    return (vd){_mm256_fmadd_pd(a.low, b.low, c.low), _mm256_fmadd_pd(a.high, b.high, c.high)};
}
KM_INLINE vd vd_fused_msub(vd a, vd b, vd c) {
    return (vd){_mm256_fmsub_pd(a.low, b.low, c.low), _mm256_fmsub_pd(a.high, b.high, c.high)};
}
KM_INLINE double vd_sum(vd a) {
    __m256d four = _mm256_add_pd(a.low, a.high);
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd(four, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}
KM_INLINE unsigned vd_less_bits(vd a, vd b) {
    return (unsigned)(_mm256_movemask_pd(_mm256_cmp_pd(a.low, b.low, _CMP_LT_OQ)) |
                      _mm256_movemask_pd(_mm256_cmp_pd(a.high, b.high, _CMP_LT_OQ)) << 4);
}
KM_INLINE vd vd_select_less(vd a, vd b, vd x, vd y) {
    return (vd){_mm256_blendv_pd(y.low, x.low, _mm256_cmp_pd(a.low, b.low, _CMP_LT_OQ)),
                _mm256_blendv_pd(y.high, x.high, _mm256_cmp_pd(a.high, b.high, _CMP_LT_OQ))};
}
KM_INLINE __m256d load_four_limbs(const int64_t *p, int upper) {
    /* Only signed halves convert, so the lower ones are shifted into their range and back. */
    const vi halves = permute(_mm256_loadu_si256((const vi *)p), upper ? 0x7531 : 0x6420);
    const __m128i shifted =
        _mm_xor_si128(_mm256_castsi256_si128(halves), _mm_set1_epi32(upper ? 0 : INT32_MIN));
    return _mm256_add_pd(_mm256_cvtepi32_pd(shifted), _mm256_set1_pd(upper ? 0 : 0x1p31));
}
KM_INLINE vd vd_load_limbs(const int64_t *p, int upper) {
    return (vd){load_four_limbs(p, upper), load_four_limbs(p + 4, upper)};
}
KM_INLINE void accumulate_half(int64_t *p, __m256d a, __m256d b) {
    vi change = _mm256_sub_epi64(_mm256_castpd_si256(a), _mm256_castpd_si256(b));
    _mm256_storeu_si256((vi *)p, _mm256_add_epi64(_mm256_loadu_si256((vi *)p), change));
}
KM_INLINE void vd_accumulate(int64_t *p, vd a, vd b) {
    accumulate_half(p, a.low, b.low);
    accumulate_half(p + 4, a.high, b.high);
}

#include "kernels/isa/x86.h"

/* From 1 to 8 bytes, and zeros. AVX2 has no masked load of bytes, so two loads overlap. */
KM_INLINE int64_t load_bytes(const char *p, int count) {
    if (count < 4) {
        const uint8_t *bytes = (const uint8_t *)p;
        return bytes[0] | bytes[count / 2] << count / 2 * 8 | bytes[count - 1] << (count - 1) * 8;
    }
    uint32_t first, last;
    memcpy(&first, p, 4);
    memcpy(&last, p + count - 4, 4);
    return (int64_t)(first | (uint64_t)last << (count - 4) * 8);
}
KM_INLINE vf vf_load_narrow(km_element type, const char *p, int count) {
    if (count == LANES) return load_eight(type, p);
    const int bytes = count * km_elements[type].size;
    if (bytes <= 8) return widen_eight(type, _mm_cvtsi64_si128(load_bytes(p, bytes)));
    return widen_eight(type, _mm_set_epi64x(load_bytes(p + 8, bytes - 8), load_bytes(p, 8)));
}
KM_INLINE vd vd_load_narrow(km_element type, const char *p, int count) {
    return widen(vf_load_narrow(type, p, count));
}
KM_INLINE vf vf_mul_double(vf a, double b) {
    const vd product = vd_mul(widen(a), vd_set(b));
    return _mm256_set_m128(_mm256_cvtpd_ps(product.high), _mm256_cvtpd_ps(product.low));
}
KM_INLINE vd vd_round_to_floats(vd a) {
    return (vd){_mm256_cvtps_pd(_mm256_cvtpd_ps(a.low)), _mm256_cvtps_pd(_mm256_cvtpd_ps(a.high))};
}
