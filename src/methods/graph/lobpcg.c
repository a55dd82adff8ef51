/* The iteration of lobpcg.h. Each step takes the best vectors in the span of three blocks: the last
 * vectors, their preconditioned residuals, and the change that the last step made. */
#include "methods/graph/lobpcg.h"

#include <math.h>
#include <string.h>

#include "methods/graph/multigrid.h"
#include "methods/graph/rayleigh_ritz.h"

/* Eigenvalues lie from 0 to 2. Those below this are too near rounding to be told apart. */
#define LEAST_VALUE 1e-11
/* The preconditioner's shift, as a share of the greatest eigenvalue sought. Without one, a nearly
 * disconnected part would drown all else in the residuals. */
#define SHIFT_SHARE 0.01
/* Below this eigenvalue, the new part of a correction can be too small a share of it to survive
 * the Gram matrix, so the rest is taken out first. */
#define SMALL_VALUE 1e-4

enum { VECTORS, CORRECTIONS, CHANGES, BLOCKS };
/* Dense products take so many nodes at a time. Sums over nodes are split into a fixed number of
 * slices, whatever the number of threads. */
enum { CHUNK = 64, MOST_SLICES = 16, LEAST_SLICE = 512 };

typedef struct {
    km_context *context;
    int64_t nodes, width, slices;
    const double *degrees;
    int32_t *parts;                          /* [nodes], rising */
    double *blocks[BLOCKS], *images[BLOCKS]; /* an image is L times its block */
    double *values;                          /* [width] */
    double *coefficients; /* [2 width][3 width]: of the new vectors, then of their changes */
    double *sums;         /* [slices][2][3 width][3 width]: the Gram and energy matrices */
    double *scratch;      /* [threads][scratch_size] */
} solver;

static int64_t scratch_size(int64_t width) { return 3 * width * (2 * CHUNK + width); }

static int64_t slice_start(const solver *s, int64_t slice) { return s->nodes * slice / s->slices; }

/* out [3 width][rows]: the three blocks' rows from `first` on, transposed, times any weights. */
static void gather_columns(const solver *s, double *const *blocks, const double *weights,
                           int64_t first, int64_t rows, double *out) {
    for (int b = 0; b < BLOCKS; b++) {
        for (int64_t c = 0; c < s->width; c++, out += rows) {
            const double *column = blocks[b] + first * s->width + c;
            for (int64_t r = 0; r < rows; r++) out[r] = column[r * s->width];
            for (int64_t r = 0; weights && r < rows; r++) out[r] *= weights[first + r];
        }
    }
}

/* Adds the upper triangle of left [3 width][rows] times right [rows][3 width] to `sums`. */
static void add_products(const solver *s, const double *left, const double *right, int64_t rows,
                         double *scratch, double *sums) {
    const int64_t size = BLOCKS * s->width;
    for (int64_t top = 0; top < size; top += s->width) {
        s->context->kernels->multiply_panel(left + top * rows, right + top, s->width, rows,
                                            size - top, size, scratch + top);
        for (int64_t i = 0; i < s->width; i++) {
            for (int64_t j = top; j < size; j++)
                sums[(top + i) * size + j] += scratch[i * size + j];
        }
    }
}

static void products_task(void *argument, int64_t slice, int thread) {
    const solver *s = argument;
    const int64_t width = s->width, size = BLOCKS * width, end = slice_start(s, slice + 1);
    double *left = s->scratch + thread * scratch_size(width), *right = left + size * CHUNK;
    double *gram = s->sums + slice * 2 * size * size, *energy = gram + size * size;
    memset(gram, 0, (size_t)(2 * size * size) * sizeof *gram);
    for (int64_t first = slice_start(s, slice); first < end; first += CHUNK) {
        if (km_stopped(s->context, thread)) return;
        const int64_t rows = KM_MIN(CHUNK, end - first);
        for (int b = 0; b < BLOCKS; b++) {
            for (int64_t c = 0; c < width; c++) {
                const double *column = s->blocks[b] + first * width + c;
                for (int64_t r = 0; r < rows; r++)
                    right[r * size + b * width + c] = column[r * width];
            }
        }
        gather_columns(s, s->blocks, s->degrees, first, rows, left);
        add_products(s, left, right, rows, right + size * CHUNK, gram);
        gather_columns(s, s->images, NULL, first, rows, left);
        add_products(s, left, right, rows, right + size * CHUNK, energy);
    }
}

/* Replaces a chunk's vectors and changes, or their images, by the new combinations. */
static void combine(const solver *s, double *const *blocks, int64_t first, int64_t rows,
                    double *scratch) {
    const int64_t width = s->width, size = BLOCKS * width;
    double *combined = scratch + size * CHUNK;
    gather_columns(s, blocks, NULL, first, rows, scratch);
    s->context->kernels->multiply_panel(s->coefficients, scratch, 2 * width, size, rows, rows,
                                        combined);
    for (int64_t c = 0; c < width; c++) {
        for (int64_t r = 0, at = first * width + c; r < rows; r++, at += width) {
            blocks[VECTORS][at] = combined[c * rows + r];
            blocks[CHANGES][at] = combined[(width + c) * rows + r];
        }
    }
}

/* Takes the step, and leaves the residuals in place of the corrections' image. */
static void update_task(void *argument, int64_t slice, int thread) {
    const solver *s = argument;
    const int64_t width = s->width, end = slice_start(s, slice + 1);
    double *scratch = s->scratch + thread * scratch_size(width);
    for (int64_t first = slice_start(s, slice); first < end; first += CHUNK) {
        if (km_stopped(s->context, thread)) return;
        const int64_t rows = KM_MIN(CHUNK, end - first);
        combine(s, s->blocks, first, rows, scratch);
        combine(s, s->images, first, rows, scratch);
        for (int64_t node = first, at = first * width; node < first + rows; node++) {
            for (int64_t c = 0; c < width; c++, at++) {
                const double scaled = s->values[c] * s->degrees[node] * s->blocks[VECTORS][at];
                s->images[CORRECTIONS][at] = s->images[VECTORS][at] - scaled;
            }
        }
    }
}

static void take_best_vectors(solver *s) {
    const int64_t width = s->width, size = BLOCKS * width, area = size * size;
    const double cycles = (double)s->nodes * (double)(30 * width + 2 * width * width);
    km_parallel_for(s->context, s->slices, cycles, products_task, s);
    if (s->context->status != KM_OK) return;
    for (int64_t slice = 1; slice < s->slices; slice++) {
        for (int64_t at = 0; at < 2 * area; at++) s->sums[at] += s->sums[slice * 2 * area + at];
    }
    km_rayleigh_ritz(s->context, size, s->sums, s->sums + area, width, s->values, s->coefficients);
    /* A change is the part of a new vector that does not come from the old ones. */
    double *changes = s->coefficients + width * size;
    for (int64_t at = 0; at < width * size; at++) {
        changes[at] = at % size < width ? 0 : s->coefficients[at];
    }
    km_parallel_for(s->context, s->slices, cycles, update_task, s);
}

/* Takes from the corrections their weighted means in each connected part. */
static void deflate(solver *s) {
    const int64_t width = s->width;
    double *block = s->blocks[CORRECTIONS], *restrict means = s->scratch;
    for (int64_t first = 0, end = 0; first < s->nodes; first = end) {
        double volume = 0;
        for (int64_t c = 0; c < width; c++) means[c] = 0;
        for (; end < s->nodes && s->parts[end] == s->parts[first]; end++) {
            for (int64_t c = 0; c < width; c++)
                means[c] += s->degrees[end] * block[end * width + c];
            volume += s->degrees[end];
        }
        for (int64_t c = 0; c < width; c++) means[c] /= volume;
        for (int64_t node = first; node < end; node++) {
            for (int64_t c = 0; c < width; c++) block[node * width + c] -= means[c];
        }
    }
}

/* Takes from the corrections their projections on the vectors. */
static void orthogonalize(solver *s) {
    const int64_t width = s->width;
    double *restrict products = s->sums;
    for (int64_t at = 0; at < width * width; at++) products[at] = 0;
    for (int64_t node = 0; node < s->nodes && !km_graph_stopped(s->context, node); node++) {
        const double *correction = s->blocks[CORRECTIONS] + node * width;
        for (int64_t v = 0; v < width; v++) {
            const double factor = s->degrees[node] * s->blocks[VECTORS][node * width + v];
            for (int64_t c = 0; c < width; c++) products[v * width + c] += factor * correction[c];
        }
    }
    for (int64_t node = 0; node < s->nodes && !km_graph_stopped(s->context, node); node++) {
        double *correction = s->blocks[CORRECTIONS] + node * width;
        for (int64_t v = 0; v < width; v++) {
            const double factor = s->blocks[VECTORS][node * width + v];
            for (int64_t c = 0; c < width; c++) correction[c] -= factor * products[v * width + c];
        }
    }
}

/* A residual times its correction estimates the squared error in the norm of L. */
static int has_converged(solver *s, int64_t wanted, double greatest, double tolerance) {
    double *restrict errors = s->scratch;
    for (int64_t c = 0; c < wanted; c++) errors[c] = 0;
    for (int64_t at = 0; at < s->nodes * s->width; at += s->width) {
        for (int64_t c = 0; c < wanted; c++) {
            errors[c] += s->images[CORRECTIONS][at + c] * s->blocks[CORRECTIONS][at + c];
        }
    }
    /* Most eigenvalues of a dense graph are near 1, so there even a random vector has a small
     * residual. The bound shrinks with the distance from 1. */
    const double share = tolerance * KM_MAX(fabs(1 - greatest), 1e-3);
    for (int64_t c = 0; c < wanted; c++) {
        if (errors[c] > share * share * greatest) return 0;
    }
    return 1;
}

/* The corrections hold the initial vectors, and the other blocks zeros. */
static int iterate(solver *s, km_multigrid *grid, int64_t wanted, double tolerance, int64_t steps) {
    s->degrees = km_multigrid_degrees(grid);
    for (; steps > 0; steps--) {
        deflate(s);
        km_laplacian_product(s->context, grid, s->blocks[CORRECTIONS], s->images[CORRECTIONS]);
        take_best_vectors(s);
        if (s->context->status != KM_OK) return 0;
        double greatest = LEAST_VALUE;
        for (int64_t c = 0; c < wanted; c++) greatest = KM_MAX(greatest, s->values[c]);
        km_multigrid_cycle(s->context, grid, SHIFT_SHARE * greatest, s->images[CORRECTIONS],
                           s->blocks[CORRECTIONS]);
        if (has_converged(s, wanted, greatest, tolerance)) return 1;
        if (greatest < SMALL_VALUE) orthogonalize(s);
    }
    return 0;
}

/* Returns the graph in breadth-first order, in which neighbors lie near each other in memory and
 * each part is one range. ranks [nodes], out: each node's new number. parts [nodes], out. */
static km_graph renumbered(km_context *context, const km_graph *graph, int32_t *ranks,
                           int32_t *parts) {
    int32_t *order = km_allocate(context, graph->nodes, sizeof *order);
    int is_ordered = 1;
    if (order) km_connected_parts(context, graph, ranks, order);
    for (int32_t at = 0; at < graph->nodes && context->status == KM_OK; at++) {
        parts[at] = ranks[order[at]];
        ranks[order[at]] = at;
        is_ordered &= order[at] == at;
    }
    km_free(order);
    /* A dense graph is in that order already, and a copy would cost as much as the iteration. */
    return is_ordered ? *graph
                      : km_contract_graph(context, graph, ranks, (int32_t)graph->nodes, NULL);
}

int km_least_eigenvectors(km_context *context, const km_graph *graph, int64_t width, int64_t wanted,
                          double tolerance, int64_t most_steps, double *block) {
    KM_ASSERT(0 < wanted && wanted <= width);
    const int64_t nodes = graph->nodes, size = BLOCKS * width;
    solver s = {.context = context, .nodes = nodes, .width = width};
    s.slices = KM_MIN(MOST_SLICES, km_divide_up(nodes, LEAST_SLICE));
    int32_t *ranks = km_allocate(context, nodes, sizeof *ranks);
    s.values = km_allocate(context, width, sizeof *s.values);
    s.parts = km_allocate(context, nodes, sizeof *s.parts);
    s.coefficients = km_allocate_zeros(context, 2 * width * size, sizeof *s.coefficients);
    s.sums = km_allocate(context, s.slices * 2 * size * size, sizeof *s.sums);
    s.scratch = km_allocate(context, context->threads * scratch_size(width), sizeof *s.scratch);
    for (int b = 0; b < BLOCKS; b++) {
        s.blocks[b] = km_allocate_zeros(context, nodes * width, sizeof(double));
        s.images[b] = km_allocate_zeros(context, nodes * width, sizeof(double));
    }
    km_graph ordered = renumbered(context, graph, ranks, s.parts);
    km_multigrid *grid = km_multigrid_new(context, &ordered, width);
    int converged = 0;
    if (context->status == KM_OK) {
        const size_t row_bytes = (size_t)width * sizeof *block;
        memcpy(s.blocks[CORRECTIONS], block, (size_t)nodes * row_bytes);
        converged = iterate(&s, grid, wanted, tolerance, most_steps);
        for (int64_t node = 0; node < nodes; node++) {
            memcpy(block + node * width, s.blocks[VECTORS] + ranks[node] * width, row_bytes);
        }
    }
    km_multigrid_free(grid);
    if (ordered.starts != graph->starts) km_free_graph(&ordered);
    for (int b = 0; b < BLOCKS; b++) km_free(s.blocks[b]), km_free(s.images[b]);
    void *owned[] = {ranks, s.values, s.parts, s.coefficients, s.sums, s.scratch};
    for (size_t at = 0; at < sizeof owned / sizeof *owned; at++) km_free(owned[at]);
    return converged;
}
