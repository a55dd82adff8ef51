/* The problems of the engine check, their solution by a plain loop, and the report of a failure. */
#ifndef ENGINE_CHECK_PROBLEMS_H
#define ENGINE_CHECK_PROBLEMS_H

#include "matrix/distances.h"

enum { STEPS = 4, NEAREST = 3, WEIGHT_BITS = 3 };

typedef struct {
    int64_t rows, columns, centers;
} shape;

typedef enum { BLOBS, TIES, NEAR_TIES, OFFSET, OUTLIERS, TINY } kind;

typedef struct {
    km_rows rows;
    int64_t centers;
    double *matrix;  /* [rows][columns]: the same values, for the plain loop */
    double *weights; /* [rows] or NULL */
    int is_constrained;
    /* The first run fills these; every other run must come by the same centers. */
    int solved;
    double *sq_dists; /* [STEPS][rows][centers] */
    uint64_t placed;  /* a hash of the min-cost flow's results */
} problem;

/* Unless the condition holds, prints the fault with these two names and exits. */
extern char problem_name[128], run_name[64];
void require(int condition, const char *fault);

void *zeros(int64_t count, size_t size);
void mix(uint64_t *hash, const void *values, int64_t count, size_t size);

problem new_problem(shape shape, kind kind, km_element type, int sparse, uint64_t rng_key);
/* Dense rows of random bits. A half's highest exponent bit is clear, which keeps it finite. */
problem new_narrow_problem(shape shape, km_element type, int is_scaled, uint64_t rng_key);
void free_problem(problem *p);

/* labels and sq_dists [rows][wanted] must be each row's nearest centers, ties in their order. */
void check(problem *p, int step, const double *centers, int64_t wanted, const int32_t *labels,
           const double *sq_dists);

#endif
