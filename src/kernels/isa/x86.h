/* The conversion of narrow values that avx2.c and avx512.h share. It needs AVX2 and F16C. */

/* The first eight values in `bits`, as floats. */
KM_INLINE __m256 widen_eight(km_element type, __m128i bits) {
    if (type == KM_F16) return _mm256_cvtph_ps(bits);
    if (type == KM_BF16)
        return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
    return _mm256_cvtepi32_ps(type == KM_U8 ? _mm256_cvtepu8_epi32(bits)
                                            : _mm256_cvtepi8_epi32(bits));
}

/* Eight narrow values, as floats. */
KM_INLINE __m256 load_eight(km_element type, const char *p) {
    if (type == KM_F16 || type == KM_BF16)
        return widen_eight(type, _mm_loadu_si128((const __m128i *)p));
    return widen_eight(type, _mm_loadl_epi64((const __m128i *)p));
}
