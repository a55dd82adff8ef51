/* The element types that rows may be stored in: one table of their sizes and loaders. Everything
 * that reads the caller's rows, in C or in the bindings, goes through it.
 *
 * A type is stored in one way and *computes as* float32 or float64. Those two compute as
 * themselves. Any other type is *narrow*: float32 holds each of its values exactly, so it computes
 * as float32 and gives the bits that a float32 copy of the rows would give. Only dense rows may be
 * narrow. Sparse values and outputs are float32 or float64.
 *
 * To add a narrow type, write its loader here and give it a line in the table. */
#ifndef KM_ELEMENTS_H
#define KM_ELEMENTS_H

#include "kernels/base.h"

/* A line has: the enumerator, the name, the format code in Python's buffer protocol, the C type
 * that is stored, and the loader, a cast or a function that gives the number a stored value means.
 * Narrow types come after the first two. */
#define KM_ELEMENT_TABLE(LINE)                   \
    LINE(KM_F32, "float32", 'f', float, (float)) \
    LINE(KM_F64, "float64", 'd', double, (double))

#define KM_ENUMERATOR(type, name, code, stored, load) type,
typedef enum { KM_ELEMENT_TABLE(KM_ENUMERATOR) KM_ELEMENTS } km_element;

typedef struct {
    const char *name;
    char code;
    int size; /* in bytes */
} km_element_traits;

#define KM_TRAITS(type, name, code, stored, load) {name, code, sizeof(stored)},
static const km_element_traits km_elements[KM_ELEMENTS] = {KM_ELEMENT_TABLE(KM_TRAITS)};

/* The first test is a constant, which lets the compiler drop branches that no type can take. */
KM_INLINE int km_is_narrow(km_element type) { return KM_ELEMENTS > KM_F64 + 1 && type > KM_F64; }

KM_INLINE km_element km_computes_as(km_element type) { return type == KM_F64 ? KM_F64 : KM_F32; }

/* Calls `body`, which is inlined, with float32 or float64 as a compile-time constant. All narrow
 * types share a third copy that picks the loader at run time, so they do not multiply the code. */
#define KM_FOR_ELEMENT(type, body, ...) \
    ((type) == KM_F64 ? body(KM_F64, __VA_ARGS__) : KM_FOR_FLOAT32(type, body, __VA_ARGS__))
/* The same for a type that is known to compute as float32. */
#define KM_FOR_FLOAT32(type, body, ...) \
    (km_is_narrow(type) ? body(type, __VA_ARGS__) : body(KM_F32, __VA_ARGS__))

/* Converts `count` values, from values[at] on, to float32. With a constant count, each type's loop
 * is one that compilers can turn into vector code. */
KM_INLINE void km_widen(km_element type, const char *values, int64_t at, int count, float *out) {
#define KM_WIDEN(enumerator, name, code, stored, load)                                          \
    if (type == enumerator) {                                                                   \
        for (int i = 0; i < count; i++) out[i] = (float)load(((const stored *)values)[at + i]); \
    }
    KM_ELEMENT_TABLE(KM_WIDEN)
}

/* values[at], exactly. */
KM_INLINE double km_load(km_element type, const char *values, int64_t at) {
    if (type == KM_F64) return ((const double *)values)[at];
    if (!km_is_narrow(type)) return ((const float *)values)[at];
    float value = 0;
    km_widen(type, values, at, 1, &value);
    return value;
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
