#include "matrix/sparse_product.h"

/* The rows of `right` are read in no order, so they are fetched so many stored values ahead. */
enum { TASK_ROWS = 256, LOOKAHEAD = 16, MOST_SUMS = 24 };

typedef struct {
    const km_rows *left;
    const double *right;
    int64_t width;
    double *out;
} product;

/* Computes `count` columns of one row from `first` on. A constant count keeps them in registers. */
KM_INLINE void multiply_row(const product *job, int64_t row, int64_t first, int count) {
    const km_rows *left = job->left;
    const double *values = (const double *)left->values, *right = job->right + first;
    const int64_t last = left->starts[left->count] - 1;
    double sums[MOST_SUMS] = {0};
    for (int64_t at = left->starts[row]; at < left->starts[row + 1]; at++) {
        const double *line = right + left->indices[at] * job->width;
        const double *later = right + left->indices[KM_MIN(at + LOOKAHEAD, last)] * job->width;
        for (int c = 0; c < count; c += 8) KM_PREFETCH(later + c);
        KM_PREFETCH(later + count - 1);
        for (int c = 0; c < count; c++) sums[c] += values[at] * line[c];
    }
    for (int c = 0; c < count; c++) job->out[row * job->width + first + c] = sums[c];
}

static void product_task(void *argument, int64_t task, int thread) {
    const product *job = argument;
    const int64_t end = KM_MIN((task + 1) * TASK_ROWS, job->left->count), width = job->width;
    (void)thread;
    for (int64_t row = task * TASK_ROWS; row < end; row++) {
        int64_t c = 0;
        for (; c + MOST_SUMS <= width; c += MOST_SUMS) multiply_row(job, row, c, MOST_SUMS);
        for (; c + 8 <= width; c += 8) multiply_row(job, row, c, 8);
        for (; c < width; c++) multiply_row(job, row, c, 1);
    }
}

void km_multiply_sparse(km_context *context, const km_rows *left, const double *right,
                        int64_t width, double *out) {
    KM_ASSERT(left->starts && left->type == KM_F64);
    product job = {left, right, width, out};
    const double cycles = km_pass_cycles(left) * (double)(1 + width / 8);
    km_parallel_for(context, km_divide_up(left->count, TASK_ROWS), cycles, product_task, &job);
}
