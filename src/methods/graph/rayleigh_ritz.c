/* Orthonormalizes the basis by Cholesky elimination with diagonal pivoting, and diagonalizes the
 * projected matrix. */
#include "methods/graph/rayleigh_ritz.h"

#include <math.h>
#include <string.h>

#include "core/cholesky.h"
#include "core/jacobi_eigen.h"

/* A column is dependent if the others leave less than this share of its squared length. */
#define LEAST_REMAINDER 1e-9

static void mirror_upper(int64_t size, double *matrix) {
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < i; j++) matrix[i * size + j] = matrix[j * size + i];
    }
}

static void set_identity(int64_t size, double *matrix) {
    for (int64_t at = 0; at < size * size; at++) matrix[at] = at % (size + 1) == 0;
}

/* The column with the largest share of its length left, among the first `count` if possible. */
static int64_t choose_pivot(int64_t size, const double *gram, const double *lengths,
                            int64_t count) {
    int64_t pivot = -1;
    double most = LEAST_REMAINDER;
    for (int64_t i = 0; i < size && (i != count || pivot < 0); i++) {
        if (lengths[i] > 0 && gram[i * size + i] > most * lengths[i]) {
            most = gram[i * size + i] / lengths[i];
            pivot = i;
        }
    }
    return pivot;
}

/* basis [size][size], out: a row of coefficients for each orthonormal vector. Returns their number.
 * rests [size][size] and lengths [size] are scratch. */
static int64_t orthonormalize(km_context *context, int64_t size, double *gram, int64_t count,
                              double *rests, double *lengths, double *basis) {
    set_identity(size, rests);
    for (int64_t i = 0; i < size; i++) lengths[i] = gram[i * size + i];
    int64_t rank = 0, pivot;
    while ((pivot = choose_pivot(size, gram, lengths, count)) >= 0 && !km_stopped(context, 0)) {
        const double *products = gram + pivot * size, *rest = rests + pivot * size;
        const double scale = 1 / sqrt(products[pivot]);
        for (int64_t j = 0; j < size; j++) basis[rank * size + j] = scale * rest[j];
        rank++;
        lengths[pivot] = 0;
        for (int64_t i = 0; i < size; i++) {
            if (lengths[i] <= 0) continue;
            const double factor = products[i] / products[pivot];
            for (int64_t j = 0; j < size; j++) gram[i * size + j] -= factor * products[j];
            for (int64_t j = 0; j < size; j++) rests[i * size + j] -= factor * rest[j];
        }
    }
    return rank;
}

/* Replaces `energy` by basis energy basis', of [rank][rank]. `one` and `other` are scratch. */
static void project(km_context *context, int64_t size, int64_t rank, const double *basis,
                    double *energy, double *one, double *other) {
    km_multiply(context, basis, energy, 1, rank, size, size, one);
    for (int64_t i = 0; i < rank; i++) {
        for (int64_t j = 0; j < size; j++) other[j * rank + i] = basis[i * size + j];
    }
    km_multiply(context, one, other, 1, rank, size, rank, energy);
    mirror_upper(rank, energy);
}

void km_rayleigh_ritz(km_context *context, int64_t size, double *gram, double *energy,
                      int64_t count, double *values, double *coefficients) {
    double *basis = km_allocate(context, (2 * size + 1) * size, sizeof *basis);
    if (!basis) return;
    double *vectors = basis + size * size, *lengths = vectors + size * size;
    memset(values, 0, (size_t)count * sizeof *values);
    memset(coefficients, 0, (size_t)(count * size) * sizeof *coefficients);
    mirror_upper(size, gram);
    mirror_upper(size, energy);
    const int64_t rank = orthonormalize(context, size, gram, count, vectors, lengths, basis);
    if (rank > 0) {
        project(context, size, rank, basis, energy, gram, vectors);
        set_identity(rank, vectors);
        km_jacobi_eigen(context, rank, energy, vectors);
    }
    for (int64_t found = 0; found < KM_MIN(count, rank); found++) {
        int64_t least = 0;
        for (int64_t i = 1; i < rank; i++) {
            if (energy[i * rank + i] < energy[least * rank + least]) least = i;
        }
        values[found] = KM_MAX(energy[least * rank + least], 0);
        energy[least * rank + least] = HUGE_VAL;
        km_multiply(context, vectors + least * rank, basis, 1, 1, rank, size,
                    coefficients + found * size);
    }
    km_free(basis);
}
