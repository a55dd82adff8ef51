/* The vector operations of NEON on AArch64 that neon.c and neondot.c share. baseline.c defines what
 * each means. */
#define LANES 4
#define TILE_ROWS 4
#define TILE_VECTORS 4

typedef float32x4_t vf;
typedef int32x4_t vi;
typedef uint32x4_t vm;
typedef struct {
    float64x2_t pair[4];
} vd;

/* For each mask, the source of each lane, one to a nibble. */
static const uint16_t compressions[16] = {0, 0,    0x1,  0x10,  0x2,  0x20,  0x21,  0x210,
                                          3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
static const uint16_t expansions[16] = {0, 0,      0,      0x10,   0,      0x100,  0x100,  0x210,
                                        0, 0x1000, 0x1000, 0x2010, 0x1000, 0x2100, 0x2100, 0x3210};
static const int32_t nibble_shifts[LANES] = {0, -4, -8, -12};
static const uint32_t lane_bits[LANES] = {1, 2, 4, 8};

KM_INLINE vi permute(vi a, uint32_t nibbles) {
    vm lanes = vandq_u32(vshlq_u32(vdupq_n_u32(nibbles), vld1q_s32(nibble_shifts)), vdupq_n_u32(3));
    vm bytes = vmlaq_n_u32(vdupq_n_u32(0x03020100), lanes, 0x04040404);
    return vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(a), vreinterpretq_u8_u32(bytes)));
}

KM_INLINE vf vf_set(float a) { return vdupq_n_f32(a); }
KM_INLINE vf vf_load(const float *p) { return vld1q_f32(p); }
KM_INLINE vf vf_load_part(const float *p, int count) {
    return (vf){count > 0 ? p[0] : 0, count > 1 ? p[1] : 0, count > 2 ? p[2] : 0,
                count > 3 ? p[3] : 0};
}
KM_INLINE void vf_store(float *p, vf a) { vst1q_f32(p, a); }
KM_INLINE vf vf_gather(const float *p, vi at) {
    return (vf){p[at[0]], p[at[1]], p[at[2]], p[at[3]]};
}
KM_INLINE vf vf_lookup(const float *p, vi at) {
    return vf_gather(p, vandq_s32(at, vdupq_n_s32(15)));
}
KM_INLINE void vf_store_where(float *p, vm m, vf a) { vf_store(p, vbslq_f32(m, a, vf_load(p))); }
KM_INLINE vf vf_add(vf a, vf b) { return vaddq_f32(a, b); }
KM_INLINE vf vf_sub(vf a, vf b) { return vsubq_f32(a, b); }
KM_INLINE vf vf_mul(vf a, vf b) { return vmulq_f32(a, b); }
KM_INLINE vf vf_madd(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
KM_INLINE vf vf_min(vf a, vf b) { return vminq_f32(a, b); }
KM_INLINE vf vf_max(vf a, vf b) { return vmaxq_f32(a, b); }
KM_INLINE vf vf_sqrt(vf a) { return vsqrtq_f32(a); }
KM_INLINE vf vf_sqrt_below(vf a) { return vmulq_n_f32(vsqrtq_f32(a), 1 - 0x1p-22f); }
KM_INLINE vm vf_less(vf a, vf b) { return vcltq_f32(a, b); }
KM_INLINE vf vf_from_ints(vi a) { return vcvtq_f32_s32(a); }
KM_INLINE vf vf_from_bits(vi a) { return vreinterpretq_f32_s32(a); }

KM_INLINE vi vi_from_bits(vf a) { return vreinterpretq_s32_f32(a); }
KM_INLINE vi vi_set(int32_t a) { return vdupq_n_s32(a); }
KM_INLINE vi vi_load(const int32_t *p) { return vld1q_s32(p); }
KM_INLINE vi vi_load_int8(const int8_t *p) { return (vi){p[0], p[1], p[2], p[3]}; }
KM_INLINE void vi_store(int32_t *p, vi a) { vst1q_s32(p, a); }
KM_INLINE vi vi_add(vi a, vi b) { return vaddq_s32(a, b); }
KM_INLINE vi vi_mul(vi a, vi b) { return vmulq_s32(a, b); }
KM_INLINE vi vi_and(vi a, vi b) { return vandq_s32(a, b); }
KM_INLINE vi vi_or(vi a, vi b) { return vorrq_s32(a, b); }
KM_INLINE vi vi_min(vi a, vi b) { return vminq_s32(a, b); }
KM_INLINE vi vi_max(vi a, vi b) { return vmaxq_s32(a, b); }
KM_INLINE vm vi_less(vi a, vi b) { return vcltq_s32(a, b); }
KM_INLINE vm vi_equal(vi a, vi b) { return vceqq_s32(a, b); }
KM_INLINE vi vi_select(vm m, vi a, vi b) { return vbslq_s32(m, a, b); }
KM_INLINE vi vi_half(vi a, vi b, int half, int level) {
    (void)level;
    return half ? vuzp2q_s32(a, b) : vuzp1q_s32(a, b);
}
KM_INLINE vi vi_compress(vi a, unsigned bits) { return permute(a, compressions[bits]); }
KM_INLINE vi vi_expand(vi a, unsigned bits) { return permute(a, expansions[bits]); }

KM_INLINE vf vf_div(vf a, vf b) { return vdivq_f32(a, b); }
KM_INLINE vi vi_round(vf a) { return vcvtnq_s32_f32(a); }
KM_INLINE void vi_store_int8(char *p, vi a) {
    const int16x4_t halves = vmovn_s32(a);
    const int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
    memcpy(p, &bytes, LANES);
}
KM_INLINE void vi_store_int16(char *p, vi a) { vst1_s16((int16_t *)p, vmovn_s32(a)); }
KM_INLINE vi vi_dot_int16(vi sum, vi a, vi b) {
    const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
    const vi low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
    return vaddq_s32(sum, vpaddq_s32(low, vmull_high_s16(x, y)));
}

KM_INLINE vm vm_from_bits(unsigned bits) {
    return vtstq_u32(vdupq_n_u32(bits), vld1q_u32(lane_bits));
}
KM_INLINE unsigned vm_bits(vm m) { return vaddvq_u32(vandq_u32(m, vld1q_u32(lane_bits))); }
KM_INLINE int count_bits(unsigned bits) { return __builtin_popcount(bits); }

#define PAIRS(expression)                                    \
    vd result;                                               \
    for (int i = 0; i < 4; i++) result.pair[i] = expression; \
    return result
#define PART(i) ((float64x2_t){2 * i < count ? p[2 * i] : 0, 2 * i + 1 < count ? p[2 * i + 1] : 0})
KM_INLINE vd vd_set(double a) { PAIRS(vdupq_n_f64(a)); }
KM_INLINE vd vd_load(const double *p) { PAIRS(vld1q_f64(p + 2 * i)); }
KM_INLINE vd vd_load_part(const double *p, int count) { PAIRS(PART(i)); }
KM_INLINE vd vd_load_floats(const float *p) { PAIRS(vcvt_f64_f32(vld1_f32(p + 2 * i))); }
KM_INLINE vd vd_load_floats_part(const float *p, int count) { PAIRS(PART(i)); }
KM_INLINE void vd_store(double *p, vd a) {
    for (int i = 0; i < 4; i++) vst1q_f64(p + 2 * i, a.pair[i]);
}
KM_INLINE void vd_store_floats(float *p, vd a) {
    for (int i = 0; i < 4; i++) vst1_f32(p + 2 * i, vcvt_f32_f64(a.pair[i]));
}
KM_INLINE vd vd_add(vd a, vd b) { PAIRS(vaddq_f64(a.pair[i], b.pair[i])); }
KM_INLINE vd vd_sub(vd a, vd b) { PAIRS(vsubq_f64(a.pair[i], b.pair[i])); }
KM_INLINE vd vd_mul(vd a, vd b) { PAIRS(vmulq_f64(a.pair[i], b.pair[i])); }
KM_INLINE vd vd_min(vd a, vd b) { PAIRS(vminq_f64(a.pair[i], b.pair[i])); }
KM_INLINE vd vd_abs(vd a) { PAIRS(vabsq_f64(a.pair[i])); }
KM_INLINE vd vd_sqrt(vd a) { PAIRS(vsqrtq_f64(a.pair[i])); }
KM_INLINE vd vd_madd(vd a, vd b, vd c) { PAIRS(vfmaq_f64(c.pair[i], a.pair[i], b.pair[i])); }
KM_INLINE vd vd_fused_msub(vd a, vd b, vd c) {
    PAIRS(vfmaq_f64(vnegq_f64(c.pair[i]), a.pair[i], b.pair[i]));
}
KM_INLINE double vd_sum(vd a) {
    return vaddvq_f64(vaddq_f64(vaddq_f64(a.pair[0], a.pair[2]), vaddq_f64(a.pair[1], a.pair[3])));
}
KM_INLINE unsigned vd_less_bits(vd a, vd b) {
    uint64x2_t bits = vdupq_n_u64(0);
    for (int i = 0; i < 4; i++) {
        const uint64x2_t own = {1u << 2 * i, 2u << 2 * i};
        bits = vorrq_u64(bits, vandq_u64(vcltq_f64(a.pair[i], b.pair[i]), own));
    }
    return (unsigned)vaddvq_u64(bits);
}
KM_INLINE vd vd_select_less(vd a, vd b, vd x, vd y) {
    PAIRS(vbslq_f64(vcltq_f64(a.pair[i], b.pair[i]), x.pair[i], y.pair[i]));
}
KM_INLINE vd vd_load_limbs(const int64_t *p, int upper) {
    PAIRS(vcvtq_f64_s64(upper ? vshrq_n_s64(vld1q_s64(p + 2 * i), 32)
                              : vandq_s64(vld1q_s64(p + 2 * i), vdupq_n_s64(0xffffffff))));
}
KM_INLINE void vd_accumulate(int64_t *p, vd a, vd b) {
    for (int i = 0; i < 4; i++) {
        int64x2_t change =
            vsubq_s64(vreinterpretq_s64_f64(a.pair[i]), vreinterpretq_s64_f64(b.pair[i]));
        vst1q_s64(p + 2 * i, vaddq_s64(vld1q_s64(p + 2 * i), change));
    }
}

KM_INLINE vf vf_load_narrow(km_element type, const char *p, int count) {
    if (type == KM_F16 || type == KM_BF16) {
        const uint16_t *q = (const uint16_t *)p;
        const uint16x4_t bits =
            count == LANES ? vld1_u16(q)
                           : (uint16x4_t){q[0], count > 1 ? q[1] : 0, count > 2 ? q[2] : 0, 0};
        return type == KM_F16 ? vcvt_f32_f16(vreinterpret_f16_u16(bits))
                              : vreinterpretq_f32_u32(vshll_n_u16(bits, 16));
    }
    const uint8_t *q = (const uint8_t *)p;
    uint32_t word = q[0] | (count > 1 ? q[1] << 8 : 0) | (count > 2 ? q[2] << 16 : 0);
    if (count == LANES) memcpy(&word, p, sizeof word);
    const int16x8_t whole = type == KM_U8 ? vreinterpretq_s16_u16(vmovl_u8(vcreate_u8(word)))
                                          : vmovl_s8(vcreate_s8(word));
    return vf_from_ints(vmovl_s16(vget_low_s16(whole)));
}
KM_INLINE vd vd_load_narrow(km_element type, const char *p, int count) {
    const vf low = vf_load_narrow(type, p, KM_MIN(count, LANES));
    const vf high = count > LANES
                        ? vf_load_narrow(type, p + LANES * km_elements[type].size, count - LANES)
                        : vf_set(0);
    return (vd){{vcvt_f64_f32(vget_low_f32(low)), vcvt_high_f64_f32(low),
                 vcvt_f64_f32(vget_low_f32(high)), vcvt_high_f64_f32(high)}};
}
KM_INLINE vf vf_mul_double(vf a, double b) {
    const float32x2_t low = vcvt_f32_f64(vmulq_n_f64(vcvt_f64_f32(vget_low_f32(a)), b));
    return vcvt_high_f32_f64(low, vmulq_n_f64(vcvt_high_f64_f32(a), b));
}
KM_INLINE vd vd_round_to_floats(vd a) {
    KM_UNROLL for (int i = 0; i < 4; i++) a.pair[i] = vcvt_f64_f32(vcvt_f32_f64(a.pair[i]));
    return a;
}
