/* The cyclic Jacobi method: each sweep rotates every off-diagonal entry to zero in turn. */
#include "core/jacobi_eigen.h"

#include <float.h>
#include <math.h>

/* Convergence is quadratic, and takes about ten sweeps. */
enum { MOST_SWEEPS = 60 };

static void rotate(double *x, double *y, int64_t size, double cosine, double sine) {
    for (int64_t at = 0; at < size; at++) {
        const double first = x[at], second = y[at];
        x[at] = cosine * first - sine * second;
        y[at] = sine * first + cosine * second;
    }
}

/* Makes the entry [i][j] zero. */
static void annihilate(int64_t size, double *matrix, double *vectors, int64_t i, int64_t j) {
    double *x = matrix + i * size, *y = matrix + j * size;
    const double half = (y[j] - x[i]) / (2 * x[j]);
    const double tangent = copysign(1, half) / (fabs(half) + sqrt(half * half + 1));
    const double cosine = 1 / sqrt(tangent * tangent + 1), sine = tangent * cosine;
    const double first = x[i] - tangent * x[j], second = y[j] + tangent * x[j];
    rotate(x, y, size, cosine, sine);
    rotate(vectors + i * size, vectors + j * size, size, cosine, sine);
    x[i] = first, y[j] = second, x[j] = y[i] = 0;
    for (int64_t at = 0; at < size; at++) {
        matrix[at * size + i] = x[at];
        matrix[at * size + j] = y[at];
    }
}

void km_jacobi_eigen(km_context *context, int64_t size, double *matrix, double *vectors) {
    double negligible = 0;
    for (int64_t at = 0; at < size * size; at++)
        negligible = fmax(negligible, DBL_EPSILON * fabs(matrix[at]));
    for (int sweep = 0, rotated = 1; rotated && sweep < MOST_SWEEPS; sweep++) {
        rotated = 0;
        for (int64_t i = 0; i < size && !km_stopped(context, 0); i++) {
            for (int64_t j = i + 1; j < size; j++) {
                if (fabs(matrix[i * size + j]) <= negligible) continue;
                annihilate(size, matrix, vectors, i, j);
                rotated = 1;
            }
        }
    }
}
