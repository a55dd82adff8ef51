/* Counter-based random numbers. Each is a pure function of an RNG key, which names a sequence, and
 * an index in that sequence. So no draw depends on the order in which draws are made, or on the
 * threads. Everything in kmcore that draws does so through this file, in Python by way of
 * kmcore/_sampling. */
#ifndef KM_RANDOM_H
#define KM_RANDOM_H

#include "core/context.h"

#define KM_GAMMA 0x9e3779b97f4a7c15u

/* Output `index` of SplitMix64 (Steele, Lea and Flood 2014) started at `rng_key`. */
KM_INLINE uint64_t km_random(uint64_t rng_key, uint64_t index) {
    uint64_t bits = rng_key + (index + 1) * KM_GAMMA;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

/* The key whose sequence is that of `rng_key` without its first `count` outputs. */
KM_INLINE uint64_t km_skip(uint64_t rng_key, uint64_t count) { return rng_key + count * KM_GAMMA; }

/* Strictly between 0 and 1. */
KM_INLINE double km_uniform(uint64_t rng_key, uint64_t index) {
    return ((double)(km_random(rng_key, index) >> 12) + 0.5) * 0x1p-52;
}

/* Weighted sampling without replacement (Efraimidis and Spirakis 2006). out [count] gets an
 * exponential variate for each row, with rate weights[i], or 1 without weights. The rows with the m
 * least values are a sample of size m. */
void km_sampling_priorities(km_context *context, uint64_t rng_key, const double *weights,
                            int64_t count, double *out);

/* out [count]: independent standard normal numbers. */
void km_normals(km_context *context, uint64_t rng_key, int64_t count, double *out);

#endif
