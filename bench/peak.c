/* The machine's peak arithmetic rate: multiply-adds on registers, with no loads.
 * Usage: peak THREADS. Prints operations a second for float32, then for int8 (0 if unknown). */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* CHAINS independent sums hide the latency of a multiply-add and still fit in the registers. */
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, CHAINS = 16 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32, CHAINS = 12 };
#else
enum { VECTOR_BYTES = 16, CHAINS = 16 };
#endif
enum { STEPS = 10000000, RUNS = 5 };

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

/* Volatile, so that the compiler can neither merge the chains nor drop them. */
static volatile int input = 0;
static _Thread_local volatile float output;

static void float_loop(void) {
    floats sums[CHAINS], factor = (floats){0} + (float)input + 0.5f;
#pragma GCC unroll 16
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = factor + (float)input;
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 16
        for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + factor;
    }
#pragma GCC unroll 16
    for (int chain = 0; chain < CHAINS; chain++)
        for (int lane = 0; lane < VECTOR_BYTES / 4; lane++) output += sums[chain][lane];
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
typedef int integers __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__AVX512VNNI__)
#define BYTE_DOT "vpdpbusd %1, %1, %0"
#else
#define BYTE_DOT "%{vex%} vpdpbusd %1, %1, %0"
#endif

static void byte_loop(void) {
    integers sums[CHAINS], factor = (integers){0} + input + 1;
#pragma GCC unroll 16
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = factor;
    for (int step = 0; step < STEPS; step++) {
        /* Assembly, because gcc surrounds the intrinsic with register moves. */
#pragma GCC unroll 16
        for (int chain = 0; chain < CHAINS; chain++)
            __asm__ volatile(BYTE_DOT : "+v"(sums[chain]) : "v"(factor));
    }
}
#endif

static double best_rate(void (*loop)(void), int lanes, int threads) {
    double best = 0;
    for (int run = 0; run < RUNS; run++) {
        double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        loop();
        double rate = 2.0 * lanes * CHAINS * STEPS * threads / (omp_get_wtime() - start);
        if (rate > best) best = rate;
    }
    return best;
}

int main(int argc, char **argv) {
    int threads = argc > 1 ? atoi(argv[1]) : 1;
    printf("%g\n", best_rate(float_loop, VECTOR_BYTES / 4, threads));
#ifdef BYTE_DOT
    printf("%g\n", best_rate(byte_loop, VECTOR_BYTES, threads));
#else
    puts("0");
#endif
    return 0;
}
