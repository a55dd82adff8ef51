/* The element types that rows may be stored in: one table of their sizes and loaders. Everything
 * that reads the caller's rows, in C or in the bindings, goes through it.
 *
 * A type is stored in one way and *computes as* float32 or float64. Those two compute as
 * themselves. Any other type is *narrow*: float32 holds each of its values exactly, so it computes
 * as float32 and gives the bits that a float32 copy of the rows would give. Only dense rows may be
 * narrow. Sparse values and outputs are float32 or float64.
 *
 * Narrow rows may also have a *row scale*, which stands in for a copy at unit length: a loader
 * multiplies each value by it in float64 and rounds to float32, just as that copy would be made.
 *
 * To add a narrow type, write its loader here and give it a line in the table and in
 * KM_FOR_NARROW. Then give it a vector loader in each of isa/x86.h, isa/avx512.h and isa/neon.h. */
#ifndef KM_ELEMENTS_H
#define KM_ELEMENTS_H

#include <string.h>

#include "kernels/base.h"

KM_INLINE float km_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* IEEE 754 binary16. Its exponent has a bias of 15, which is 112 less than float32's, and its
 * highest exponent, that of infinity and NaN, is 224 less. A subnormal counts units of 2^-24. */
KM_INLINE float km_from_float16(uint16_t bits) {
    const int32_t magnitude = bits & 0x7fff, offset = magnitude < 0x7c00 ? 112 : 224;
    const float normal = km_float_from_bits((uint32_t)((magnitude << 13) + (offset << 23)));
    const float value = magnitude < 0x400 ? (float)magnitude * 0x1p-24f : normal;
    return bits & 0x8000 ? -value : value;
}

/* bfloat16 is the upper half of a float32. */
KM_INLINE float km_from_bfloat16(uint16_t bits) { return km_float_from_bits((uint32_t)bits << 16); }

/* A line has: the enumerator, the name, the format code in Python's buffer protocol, the C type
 * that is stored, and the loader, a cast or a function that gives the number a stored value means.
 * Narrow types come after the first two. bfloat16 has no code, and arrives as uint16. */
#define KM_ELEMENT_TABLE(LINE)                                 \
    LINE(KM_F32, "float32", 'f', float, (float))               \
    LINE(KM_F64, "float64", 'd', double, (double))             \
    LINE(KM_F16, "float16", 'e', uint16_t, km_from_float16)    \
    LINE(KM_BF16, "bfloat16", 'H', uint16_t, km_from_bfloat16) \
    LINE(KM_U8, "uint8", 'B', uint8_t, (float))                \
    LINE(KM_I8, "int8", 'b', int8_t, (float))

#define KM_ENUMERATOR(type, name, code, stored, load) type,
typedef enum { KM_ELEMENT_TABLE(KM_ENUMERATOR) KM_ELEMENTS } km_element;

typedef struct {
    const char *name;
    char code;
    int size; /* in bytes */
} km_element_traits;

#define KM_TRAITS(type, name, code, stored, load) {name, code, sizeof(stored)},
static const km_element_traits km_elements[KM_ELEMENTS] = {KM_ELEMENT_TABLE(KM_TRAITS)};

KM_INLINE int km_is_narrow(km_element type) { return type > KM_F64; }

KM_INLINE km_element km_computes_as(km_element type) { return type == KM_F64 ? KM_F64 : KM_F32; }

/* Calls `body`, which is inlined, with float32 or float64 as a compile-time constant. All narrow
 * types share a third copy that picks the loader at run time, so they do not multiply the code. */
#define KM_FOR_ELEMENT(type, body, ...) \
    ((type) == KM_F64 ? body(KM_F64, __VA_ARGS__) : KM_FOR_FLOAT32(type, body, __VA_ARGS__))
/* The same for a type that is known to compute as float32. */
#define KM_FOR_FLOAT32(type, body, ...) \
    (km_is_narrow(type) ? body(type, __VA_ARGS__) : body(KM_F32, __VA_ARGS__))

/* The same for a narrow type, with a copy for each. Small loops that meet every row use this, since
 * on rows of a few columns the choice of the loader would cost as much as the work. */
#define KM_FOR_NARROW(type, body, ...)                \
    ((type) == KM_F16    ? body(KM_F16, __VA_ARGS__)  \
     : (type) == KM_BF16 ? body(KM_BF16, __VA_ARGS__) \
     : (type) == KM_U8   ? body(KM_U8, __VA_ARGS__)   \
                         : body(KM_I8, __VA_ARGS__))
/* A copy for every type. */
#define KM_FOR_EACH_ELEMENT(type, body, ...)        \
    ((type) == KM_F32   ? body(KM_F32, __VA_ARGS__) \
     : (type) == KM_F64 ? body(KM_F64, __VA_ARGS__) \
                        : KM_FOR_NARROW(type, body, __VA_ARGS__))

/* The bytes of a value in the type that it computes as. Plans go by this, so narrow rows get the
 * caches and bounds that a float32 copy would get. */
KM_INLINE int km_computed_size(km_element type) { return km_elements[km_computes_as(type)].size; }

/* Converts `count` narrow values to float32. This defines what the vector loaders give. */
KM_INLINE void km_widen(km_element type, const char *values, int count, float *out) {
#define KM_WIDEN(enumerator, name, code, stored, load)                                     \
    if (km_is_narrow(enumerator) && type == enumerator) {                                  \
        for (int i = 0; i < count; i++) out[i] = (float)load(((const stored *)values)[i]); \
    }
    KM_ELEMENT_TABLE(KM_WIDEN)
}

/* Converts `count` narrow values to float32 under a row scale, in vector code. `out` has room for
 * whole panels. */
typedef void km_widener(km_element type, const char *values, int count, double scale, float *out);

/* values[at], which is float32 or float64. */
KM_INLINE double km_load(km_element type, const char *values, int64_t at) {
    KM_ASSERT(!km_is_narrow(type));
    return type == KM_F64 ? ((const double *)values)[at] : ((const float *)values)[at];
}

/* Rounds `count` values that lie `step` apart to an output's type, and stores them from out[at] on.
 */
KM_INLINE void km_store(km_element type, const double *values, int64_t step, int64_t count,
                        void *out, int64_t at) {
    KM_ASSERT(!km_is_narrow(type));
    if (type == KM_F64) {
        for (int64_t i = 0; i < count; i++) ((double *)out)[at + i] = values[i * step];
    } else {
        for (int64_t i = 0; i < count; i++) ((float *)out)[at + i] = (float)values[i * step];
    }
}

#endif
