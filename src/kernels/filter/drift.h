/* A bound on a center's net drift since each earlier epoch. The length of the sum of its steps is
 * often far less than the sum of their lengths, which keeps lower bounds useful for longer (the
 * "ns" bounds of Newling and Fleuret 2016). assign/center_drift.c calls this for each center after
 * each update.
 *
 * The steps are kept quantized to int8. The sum of the true steps differs from the sum of the
 * quantized ones by at most the sum of the residuals' lengths. Each length is padded by 2^-12 of
 * the step, which covers the rounding of the step to float32 and of the running sums. */
#ifndef KM_KERNEL_DRIFT_H
#define KM_KERNEL_DRIFT_H

#include "kernels/isa/vector.h"

/* Puts the step from `from` to `to` in slot `epoch` of `steps`, and sets net[e], for e <= epoch, to
 * at least the length of the sum of the steps from slot e on. `length` bounds the new step in
 * scaled coordinates; if it is zero or extreme, `net` is left alone. */
static void add_step(const double *from, const double *to, int64_t columns, double scale,
                     float length, int epoch, const km_pack *steps, float *net) {
    KM_ASSERT(0 <= epoch && epoch < KM_EPOCHS && columns <= KM_QUANTIZED_COLUMNS);
    const int usable = length > 0x1p-30f && length < 0x1p30f;
    steps->steps[epoch] = 0;
    steps->errors[epoch] = length;
    if (!usable) return;

    const int64_t stride = steps->stride;
    int8_t *const quantized = (int8_t *)steps->values, *const newest = quantized + epoch * stride;
    /* The largest entry, by its bits, so that the loop is one of integers. */
    int32_t peak_bits = 0;
    for (int64_t j = 0; j < columns; j++) {
        const float entry = fabsf((float)((to[j] - from[j]) * scale));
        int32_t bits;
        memcpy(&bits, &entry, sizeof bits);
        peak_bits = KM_MAX(peak_bits, bits);
    }
    float unit;
    memcpy(&unit, &peak_bits, sizeof unit);
    unit /= 127;
    const double factor = scale / unit;
    for (int64_t j = 0; j < columns; j++) {
        newest[j] = (int8_t)((int32_t)((to[j] - from[j]) * factor + 128.5) - 128);
    }
    memset(newest + columns, 0, (size_t)(stride - columns));
    steps->steps[epoch] = unit;
    steps->errors[epoch] = 0.5f * unit * sqrtf((float)columns) + 0x1p-12f * length;

    vf squares[KM_EPOCHS];
    for (int e = 0; e <= epoch; e++) squares[e] = vf_set(0);
    for (int64_t j = 0; j < columns; j += LANES) {
        vf sum = vf_set(0);
        for (int e = epoch; e >= 0; e--) {
            if (steps->steps[e] == 0) continue;
            sum = vf_madd(vf_from_ints(vi_load_int8(quantized + e * stride + j)),
                          vf_set(steps->steps[e]), sum);
            squares[e] = vf_madd(sum, sum, squares[e]);
        }
    }
    float lost = 0, reach = 0;
    for (int e = epoch; e >= 0; e--) {
        lost += steps->errors[e];
        if (steps->steps[e] != 0) reach = sqrtf(vf_first(reduce(REDUCE_SUM, squares[e])));
        net[e] = (reach + lost) * (1 + 0x1p-10f) + 0x1p-40f;
    }
}

#endif
