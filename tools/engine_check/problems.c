#include "problems.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/random.h"

char problem_name[128], run_name[64];

void require(int condition, const char *fault) {
    if (condition) return;
    fprintf(stderr, "FAILED: %s\n  %s\n  %s\n", fault, problem_name, run_name);
    exit(1);
}

void *zeros(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    require(memory != NULL, "out of memory");
    return memory;
}

/* FNV-1a. */
void mix(uint64_t *hash, const void *values, int64_t count, size_t size) {
    for (size_t i = 0; i < (size_t)count * size; i++) {
        *hash = (*hash ^ ((const unsigned char *)values)[i]) * 0x100000001b3u;
    }
}

static double draw(kind kind, uint64_t rng_key, int64_t row, int64_t column) {
    const uint64_t own = km_random(km_random(rng_key, (uint64_t)row), (uint64_t)column);
    const uint64_t group = km_random(rng_key + 1, (uint64_t)(row % 11));
    const double noise = km_uniform(own, 0) - 0.5, level = (double)(km_random(own, 1) % 3);
    const double blob = 6 * km_uniform(group, (uint64_t)column) - 3 + 2 * noise;
    switch (kind) {
    case TIES: return level - 1;
    case NEAR_TIES: return level + 3e-7 * noise;
    case OFFSET: return blob + 3e6;
    case OUTLIERS: return row % 61 == 7 && column == 0 ? 1e30 * noise : blob;
    case TINY: return blob * 1e-41;
    default: return blob;
    }
}

problem new_problem(shape shape, kind kind, km_element type, int sparse, uint64_t rng_key) {
    const int64_t n = shape.rows, d = shape.columns, size = km_elements[type].size;
    problem p = {.centers = shape.centers};
    p.matrix = zeros(n * d, sizeof(double));
    p.sq_dists = zeros(STEPS * n * p.centers, sizeof(double));
    p.weights = km_random(rng_key, UINT32_MAX) % 2 ? zeros(n, sizeof(double)) : NULL;
    void *values = zeros(n * d, (size_t)size);
    int32_t *indices = sparse ? zeros(n * d, sizeof *indices) : NULL;
    int64_t *starts = sparse ? zeros(n + 1, sizeof *starts) : NULL, stored = 0;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < d; j++) {
            double value = draw(kind, rng_key, i, j);
            if (type == KM_F32) value = (float)value;
            if (sparse && (value == 0 || km_random(rng_key + 2, (uint64_t)(i * d + j)) % 2))
                continue;
            km_store(type, &value, 1, 1, values, stored);
            p.matrix[i * d + j] = value;
            if (sparse) indices[stored] = (int32_t)j;
            stored++;
        }
        if (sparse) starts[i + 1] = stored;
        if (p.weights) p.weights[i] = ldexp((double)(1 + i % (1 << WEIGHT_BITS)), -WEIGHT_BITS);
    }
    p.rows = sparse ? km_sparse_rows(type, values, n, d, indices, starts)
                    : km_dense_rows(type, values, n, d, d * size);
    return p;
}

problem new_narrow_problem(shape shape, km_element type, int is_scaled, uint64_t rng_key) {
    const int64_t n = shape.rows, d = shape.columns, size = km_elements[type].size;
    problem p = new_problem(shape, BLOBS, KM_F32, 0, rng_key);
    free((void *)p.rows.values);
    void *values = zeros(n * d, (size_t)size);
    double *scales = is_scaled ? zeros(n, sizeof *scales) : NULL;
    p.rows = km_narrow_rows(km_kernels_at(0), type, values, n, d, d * size, scales);
    for (int64_t at = 0; at < n * d; at++) {
        const uint64_t bits = km_random(rng_key, (uint64_t)at);
        if (size == 1) ((uint8_t *)values)[at] = (uint8_t)bits;
        if (size == 2) ((uint16_t *)values)[at] = (uint16_t)(bits & 0xbfff);
        if (scales) scales[at / d] = 1 / (double)(1 + at / d % 7);
        p.matrix[at] = km_cell(type, &p.rows, at / d, at % d);
    }
    return p;
}

void free_problem(problem *p) {
    free((void *)p->rows.scales);
    free(p->matrix), free(p->weights), free(p->sq_dists);
    free((void *)p->rows.values), free((void *)p->rows.indices), free((void *)p->rows.starts);
}

static double add_lanes(const double s[8]) {
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

/* sum [2]: a rounded sum, and the sum of its rounding errors. */
static void add_in_two(double value, double sum[2]) {
    const double large = fmax(sum[0], value), small = fmin(sum[0], value);
    sum[0] = large + small;
    sum[1] += small - (sum[0] - large);
}

/* The reference formula, as distances.h states it. */
static double plain_sq_dist(const problem *p, const double *x, const double *center) {
    double differences[8] = {0}, whole[8][2] = {{0}}, stored[8][2] = {{0}}, rest[8];
    for (int64_t j = 0; j < p->rows.columns; j++) {
        add_in_two(center[j] * center[j], whole[j % 8]);
        if (p->rows.starts && x[j] == 0) continue;
        add_in_two(center[j] * center[j], stored[j % 8]);
        differences[j % 8] += (x[j] - center[j]) * (x[j] - center[j]);
    }
    for (int i = 0; i < 8; i++)
        rest[i] = (whole[i][0] - stored[i][0]) + (whole[i][1] - stored[i][1]);
    return add_lanes(differences) + fmax(add_lanes(rest), 0);
}

void check(problem *p, int step, const double *centers, int64_t wanted, const int32_t *labels,
           const double *sq_dists) {
    const int64_t n = p->rows.count, d = p->rows.columns, k = p->centers;
    for (int64_t i = 0; i < n; i++) {
        double *plain = p->sq_dists + (step * n + i) * k;
        for (int64_t c = 0; c < k && !p->solved; c++) {
            plain[c] = plain_sq_dist(p, p->matrix + i * d, centers + c * d);
        }
        for (int64_t rank = 0; rank < wanted; rank++) {
            const int32_t label = labels[i * wanted + rank];
            require(0 <= label && label < k, "a label is out of range");
            int64_t ahead = 0;
            for (int64_t c = 0; c < k; c++) {
                ahead += plain[c] < plain[label] || (plain[c] == plain[label] && c < label);
            }
            require(ahead == rank, "a label differs from the plain loop's");
            require(sq_dists[i * wanted + rank] == plain[label], "a distance differs");
        }
    }
}
