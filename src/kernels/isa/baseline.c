/* The kernel table in portable C, for any CPU. It is also the definition of the vector operations
 * that every instruction set supplies.
 *
 * vf holds LANES floats, vi as many int32, vm a mask over them, and vd eight doubles. No load or
 * store needs alignment. */
#include "kernels/isa/target.h"

#define TABLE km_baseline
#define TABLE_NAME "baseline"
#define LANES 4
#define TILE_ROWS 4
#define TILE_VECTORS 2
#define INT8_LIMIT 0
#define INT8_COLUMNS 0

typedef struct {
    float lane[LANES];
} vf;
typedef struct {
    int32_t lane[LANES];
} vi;
typedef vi vm;
typedef struct {
    double lane[8];
} vd;

#define EACH(type, count, expression)                            \
    type result;                                                 \
    for (int i = 0; i < count; i++) result.lane[i] = expression; \
    return result
#define FLOATS(expression) EACH(vf, LANES, expression)
#define INTS(expression) EACH(vi, LANES, expression)
#define DOUBLES(expression) EACH(vd, 8, expression)

KM_INLINE vf vf_set(float a) { FLOATS(a); }
KM_INLINE vf vf_load(const float *p) { FLOATS(p[i]); }
KM_INLINE vf vf_load_part(const float *p, int count) { FLOATS(i < count ? p[i] : 0); }
KM_INLINE void vf_store(float *p, vf a) { memcpy(p, &a, sizeof a); }
KM_INLINE vf vf_gather(const float *p, vi at) { FLOATS(p[at.lane[i]]); }
/* From a table of 16, by the lowest four bits. */
KM_INLINE vf vf_lookup(const float *p, vi at) { FLOATS(p[at.lane[i] & 15]); }
/* May rewrite the other lanes with what they hold. */
KM_INLINE void vf_store_where(float *p, vm m, vf a) {
    for (int i = 0; i < LANES; i++) p[i] = m.lane[i] ? a.lane[i] : p[i];
}
KM_INLINE vf vf_add(vf a, vf b) { FLOATS(a.lane[i] + b.lane[i]); }
KM_INLINE vf vf_sub(vf a, vf b) { FLOATS(a.lane[i] - b.lane[i]); }
KM_INLINE vf vf_mul(vf a, vf b) { FLOATS(a.lane[i] * b.lane[i]); }
/* a * b + c, fused or not. */
KM_INLINE vf vf_madd(vf a, vf b, vf c) { FLOATS(a.lane[i] * b.lane[i] + c.lane[i]); }
KM_INLINE vf vf_min(vf a, vf b) { FLOATS(KM_MIN(a.lane[i], b.lane[i])); }
KM_INLINE vf vf_max(vf a, vf b) { FLOATS(KM_MAX(a.lane[i], b.lane[i])); }
KM_INLINE vf vf_sqrt(vf a) { FLOATS(sqrtf(a.lane[i])); }
/* For a >= 0: at most the root, and within 2^-10 of it if a >= KM_UNDERFLOW. */
KM_INLINE vf vf_sqrt_below(vf a) { FLOATS(sqrtf(a.lane[i]) * (1 - 0x1p-22f)); }
KM_INLINE vm vf_less(vf a, vf b) { INTS(-(a.lane[i] < b.lane[i])); }
KM_INLINE vf vf_from_ints(vi a) { FLOATS((float)a.lane[i]); }
KM_INLINE vf vf_from_bits(vi a) {
    vf b;
    memcpy(&b, &a, sizeof a);
    return b;
}

KM_INLINE vi vi_from_bits(vf a) {
    vi b;
    memcpy(&b, &a, sizeof a);
    return b;
}
KM_INLINE vi vi_set(int32_t a) { INTS(a); }
KM_INLINE vi vi_load(const int32_t *p) { INTS(p[i]); }
KM_INLINE vi vi_load_int8(const int8_t *p) { INTS(p[i]); }
KM_INLINE void vi_store(int32_t *p, vi a) { memcpy(p, &a, sizeof a); }
KM_INLINE vi vi_add(vi a, vi b) { INTS(a.lane[i] + b.lane[i]); }
KM_INLINE vi vi_mul(vi a, vi b) { INTS(a.lane[i] * b.lane[i]); }
KM_INLINE vi vi_and(vi a, vi b) { INTS(a.lane[i] & b.lane[i]); }
KM_INLINE vi vi_or(vi a, vi b) { INTS(a.lane[i] | b.lane[i]); }
KM_INLINE vi vi_min(vi a, vi b) { INTS(KM_MIN(a.lane[i], b.lane[i])); }
KM_INLINE vi vi_max(vi a, vi b) { INTS(KM_MAX(a.lane[i], b.lane[i])); }
KM_INLINE vm vi_less(vi a, vi b) { INTS(-(a.lane[i] < b.lane[i])); }
KM_INLINE vm vi_equal(vi a, vi b) { INTS(-(a.lane[i] == b.lane[i])); }
KM_INLINE vi vi_select(vm m, vi a, vi b) {
    INTS((m.lane[i] & a.lane[i]) | (~m.lane[i] & b.lane[i]));
}
/* One half of the lanes of a and of b, and the other half. Combining the halves of neighboring
 * vectors at levels 0, 1, ... turns LANES vectors into one whose lane i stands for vector i. */
KM_INLINE vi vi_half(vi a, vi b, int half, int level) {
    (void)level;
    INTS(i < 2 ? a.lane[2 * i + half] : b.lane[2 * i - 4 + half]);
}
/* The lanes that `bits` marks, moved to the front; the other lanes are unspecified. */
KM_INLINE vi vi_compress(vi a, unsigned bits) {
    vi b = a;
    for (int i = 0, n = 0; i < LANES; n += bits >> i++ & 1) b.lane[n] = a.lane[i];
    return b;
}
/* The reverse of vi_compress. */
KM_INLINE vi vi_expand(vi a, unsigned bits) {
    vi b;
    for (int i = 0, n = 0; i < LANES; n += bits >> i++ & 1) b.lane[i] = a.lane[n];
    return b;
}

/* Each lane as an unsigned byte, or as an int16. The values must fit. */
KM_INLINE void vi_store_int8(char *p, vi a) {
    for (int i = 0; i < LANES; i++) ((uint8_t *)p)[i] = (uint8_t)a.lane[i];
}
KM_INLINE void vi_store_int16(char *p, vi a) {
    for (int i = 0; i < LANES; i++) ((int16_t *)p)[i] = (int16_t)a.lane[i];
}
/* Adds to each lane the dot product of its two int16 in a and in b. */
KM_INLINE vi vi_dot_int16(vi sum, vi a, vi b) {
    int16_t x[2 * LANES], y[2 * LANES];
    memcpy(x, &a, sizeof x);
    memcpy(y, &b, sizeof y);
    INTS(sum.lane[i] + x[2 * i] * y[2 * i] + x[2 * i + 1] * y[2 * i + 1]);
}
/* Likewise for four unsigned and four signed int8, if any two products add up within an int16. */
KM_INLINE vi vi_dot_int8(vi sum, vi unsigned_int8, vi signed_int8) {
    uint16_t x[2 * LANES], y[2 * LANES];
    int16_t pairs[2 * LANES];
    memcpy(x, &unsigned_int8, sizeof x);
    memcpy(y, &signed_int8, sizeof y);
    for (int i = 0; i < 2 * LANES; i++) {
        pairs[i] = (int16_t)((x[i] & 255) * ((int16_t)(y[i] << 8) >> 8) +
                             (x[i] >> 8) * ((int16_t)y[i] >> 8));
    }
    vi both;
    memcpy(&both, pairs, sizeof both);
    INTS(sum.lane[i] + (both.lane[i] >> 16) + ((int32_t)((uint32_t)both.lane[i] << 16) >> 16));
}

KM_INLINE vm vm_from_bits(unsigned bits) { INTS(-(int32_t)(bits >> i & 1)); }
KM_INLINE unsigned vm_bits(vm m) {
    return (unsigned)((m.lane[0] & 1) | (m.lane[1] & 2) | (m.lane[2] & 4) | (m.lane[3] & 8));
}
KM_INLINE int count_bits(unsigned bits) { return (int)(0x4332322132212110u >> 4 * bits & 15); }

KM_INLINE vd vd_set(double a) { DOUBLES(a); }
KM_INLINE vd vd_load(const double *p) { DOUBLES(p[i]); }
KM_INLINE vd vd_load_part(const double *p, int count) { DOUBLES(i < count ? p[i] : 0); }
KM_INLINE vd vd_load_floats(const float *p) { DOUBLES(p[i]); }
KM_INLINE vd vd_load_floats_part(const float *p, int count) { DOUBLES(i < count ? p[i] : 0); }
KM_INLINE void vd_store(double *p, vd a) { memcpy(p, &a, sizeof a); }
KM_INLINE void vd_store_floats(float *p, vd a) {
    for (int i = 0; i < 8; i++) p[i] = (float)a.lane[i];
}
KM_INLINE vd vd_add(vd a, vd b) { DOUBLES(a.lane[i] + b.lane[i]); }
KM_INLINE vd vd_sub(vd a, vd b) { DOUBLES(a.lane[i] - b.lane[i]); }
KM_INLINE vd vd_mul(vd a, vd b) { DOUBLES(a.lane[i] * b.lane[i]); }
KM_INLINE vd vd_min(vd a, vd b) { DOUBLES(KM_MIN(a.lane[i], b.lane[i])); }
KM_INLINE vd vd_abs(vd a) { DOUBLES(fabs(a.lane[i])); }
KM_INLINE vd vd_sqrt(vd a) { DOUBLES(sqrt(a.lane[i])); }
/* a * b + c, which may be fused or not. */
KM_INLINE vd vd_madd(vd a, vd b, vd c) { DOUBLES(a.lane[i] * b.lane[i] + c.lane[i]); }
/* a * b - c with one rounding. */
KM_INLINE vd vd_fused_msub(vd a, vd b, vd c) { DOUBLES(fma(a.lane[i], b.lane[i], -c.lane[i])); }
/* One bit for each lane in which a < b. */
KM_INLINE unsigned vd_less_bits(vd a, vd b) {
    unsigned bits = 0;
    for (int i = 0; i < 8; i++) bits |= (unsigned)(a.lane[i] < b.lane[i]) << i;
    return bits;
}
KM_INLINE vd vd_select_less(vd a, vd b, vd x, vd y) {
    DOUBLES(a.lane[i] < b.lane[i] ? x.lane[i] : y.lane[i]);
}
/* The tree of the reference formula. */
KM_INLINE double vd_sum(vd a) { return km_add_lanes(a.lane); }
/* The signed upper or the unsigned lower 32 bits of each integer. */
KM_INLINE vd vd_load_limbs(const int64_t *p, int upper) {
    DOUBLES((double)(upper ? p[i] >> 32 : p[i] & 0xffffffff));
}
/* p += bits(a) - bits(b), with the bits read as integers. */
KM_INLINE void vd_accumulate(int64_t *p, vd a, vd b) {
    int64_t plus[8], minus[8];
    memcpy(plus, &a, sizeof a);
    memcpy(minus, &b, sizeof b);
    for (int i = 0; i < 8; i++) p[i] += plus[i] - minus[i];
}

/* From 1 to 8 values of a narrow type, and zeros. Inlined into every kernel, the portable loaders
 * would take a long time to compile. The constant count lets them become vector code. */
KM_OUT_OF_LINE void widen_eight(km_element type, const char *p, int count, float *restrict out) {
    if (count == 8) {
        km_widen(type, p, 8, out);
    } else if (count == LANES) {
        km_widen(type, p, LANES, out);
        memset(out + LANES, 0, (8 - LANES) * sizeof *out);
    } else {
        memset(out, 0, 8 * sizeof *out);
        km_widen(type, p, count, out);
    }
}
/* From 1 to LANES values of a narrow type, and zeros. No byte past them is read. */
KM_INLINE vf vf_load_narrow(km_element type, const char *p, int count) {
    float floats[8];
    widen_eight(type, p, count, floats);
    return vf_load(floats);
}
/* Likewise, from 1 to 8. */
KM_INLINE vd vd_load_narrow(km_element type, const char *p, int count) {
    float floats[8];
    widen_eight(type, p, count, floats);
    return vd_load_floats(floats);
}
/* The product in float64, rounded to float32. */
KM_INLINE vf vf_mul_double(vf a, double b) { FLOATS((float)(a.lane[i] * b)); }
KM_INLINE vd vd_round_to_floats(vd a) { DOUBLES((float)a.lane[i]); }

#include "kernels/table.h"
