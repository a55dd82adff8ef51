/* Runs seeding and Lloyd steps with every strategy on every kernel table of this CPU, without
 * Python, so that it can be cross-compiled. Labels and distances must equal those of a plain loop,
 * which also checks the cost table and the min-cost flow.
 *
 * An argument names one table. Then only its quantized filters run, beside the reference formula.
 *
 * Standard output is one hash of all results, which must be the same on every machine. So the data
 * comes from integer draws and basic arithmetic, never from the C library. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matrix/distances.h"
#include "assign/top_k.h"
#include "kmeans/kmeanspp.h"
#include "assign/assigner.h"
#include "kmeans/cluster_sums.h"
#include "assign/morton_tree.h"

#include "constrained.h"
#include "problems.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { TRIALS = 3, THREADS = 2 };

/* The cost table and the flow run on one problem in so many, which still meets every variant. */
enum { CONSTRAINED_EVERY = 5 };

/* Around the sizes of a vector, a panel, a box and a block. */
static const shape shapes[] = {
    {1, 1, 1},    {17, 1, 3},  {67, 2, 17},   {300, 3, 33}, {1100, 4, 20},
    {131, 8, 16}, {97, 9, 35}, {150, 17, 70}, {70, 65, 18}, {41, 131, 5},
};

static const char *const kinds[] = {"blobs", "ties", "near ties", "offset", "outliers", "tiny"};

/* One forced strategy on one kernel table, with the work that its Lloyd steps did. */
typedef struct {
    const km_kernels *kernels;
    km_allowed allowed;
    km_work work;
} setting;

static km_accumulator_format accumulator_format_for(const problem *p) {
    double smallest = INFINITY, largest = 0;
    for (int64_t i = 0; i < p->rows.count * p->rows.columns; i++) {
        const double size = fabs(p->matrix[i]);
        if (size > 0) smallest = KM_MIN(smallest, size), largest = KM_MAX(largest, size);
    }
    int low, high, weight_low = p->weights ? -WEIGHT_BITS : 0;
    frexp(KM_MIN(smallest, largest), &low);
    frexp(largest, &high);
    low += weight_low - (p->rows.type == KM_F64 ? 53 : 24);
    km_accumulator_format format;
    km_accumulator_format_init(&format, p->rows.count, p->rows.columns, low, high, weight_low);
    return format;
}

/* Greedy k-means++. centers [centers][columns], out. */
static void seed(km_context *context, const problem *p, km_seeds *seeds, double *centers) {
    for (int64_t c = 0; c < p->centers; c++) {
        int64_t candidates[TRIALS] = {c};
        const int64_t trials = c && seeds->table.total ? TRIALS : 1;
        if (seeds->table.total)
            km_d2_table_draw(&seeds->table, &seeds->d2, (uint64_t)c, trials, candidates);
        const int64_t row = km_seeds_add_best(context, seeds, candidates, trials);
        km_read_row(&p->rows, row, centers + c * p->rows.columns);
    }
}

static int never(void) { return 0; }

/* Returns a hash of the results, and adds the Lloyd steps' work to `work`. */
static uint64_t run(problem *p, const km_kernels *kernels, km_allowed allowed, km_work *work) {
    const int64_t n = p->rows.count, size = p->centers * p->rows.columns, k = p->centers;
    const int64_t wanted = KM_MIN(NEAREST, k);
    const km_accumulator_format format = accumulator_format_for(p);
    double *history = zeros((STEPS + 1) * size, sizeof(double));
    double *sq_dists = zeros(n * wanted, sizeof(double));
    int32_t *labels = zeros(n + KM_PANEL, sizeof(int32_t)), *counted = zeros(n, sizeof(int32_t));
    int32_t *ranked = zeros(n * wanted, sizeof(int32_t));
    int64_t *records = zeros(k * format.size, sizeof(int64_t));
    for (int64_t i = 0; i < n; i++) counted[i] = -1;

    km_context context = km_context_new(kernels, THREADS, never);
    km_data data = km_data_new(p->rows);
    km_seeds seeds = km_seeds_new(&context, &p->rows, sq_dists, labels, 0, k, allowed);
    km_seeds_start(&context, &seeds, &data, p->weights);
    seed(&context, p, &seeds, history);
    km_seeds_free(&seeds);
    check(p, 0, history, 1, labels, sq_dists);

    uint64_t hash = 0xcbf29ce484222325u, limbs[KM_SUM_LIMBS];
    km_assigner assigner = km_assigner_new(&data, labels, allowed, STEPS, (km_chunk_limits){0, 0});
    for (int step = 0; step < STEPS; step++) {
        double *centers = history + step * size;
        if (step == 0) km_assigner_adopt(&context, &assigner, centers, k, sq_dists);
        if (step > 0) km_assigner_assign(&context, &assigner, centers, k);
        work->floats += assigner.work.floats, work->quantized += assigner.work.quantized;
        km_distances_to(&context, &p->rows, centers, k, labels, p->weights, sq_dists, limbs);
        check(p, step, centers, 1, labels, sq_dists);
        mix(&hash, labels, n, sizeof *labels);
        mix(&hash, sq_dists, n, sizeof *sq_dists);
        mix(&hash, limbs, KM_SUM_LIMBS, sizeof *limbs);

        km_means means = {.round_to_float = p->rows.type != KM_F64, .previous = centers};
        means.centers = centers + size;
        km_totals_update(&context, &format, &p->rows, p->weights, labels, counted, k, records);
        km_totals_means(&context, &format, records, k, &means);
        mix(&hash, &means.shift, 1, sizeof means.shift);
    }
    km_top_k(&context, &data, history, k, allowed, wanted, ranked, sq_dists);
    check(p, 0, history, wanted, ranked, sq_dists);
    mix(&hash, history, (STEPS + 1) * size, sizeof *history);
    if (p->is_constrained && allowed.forced->algorithm == KM_LLOYD) {
        const uint64_t placed = run_constrained(&context, p, &data, allowed, history);
        if (!p->solved) p->placed = placed;
        require(placed == p->placed || allowed.quantized, "the flow differs from the first");
    }
    mix(&hash, &p->placed, 1, sizeof p->placed);
    require(context.status == KM_OK, "the engine reports a failure");

    km_assigner_free(&assigner), km_morton_tree_free(data.tree), km_data_free(&data);
    free(history), free(sq_dists), free(labels), free(counted), free(ranked), free(records);
    return hash;
}

enum { MOST_SETTINGS = 256 };

static int list_settings(const char *only, setting *out) {
    int count = 0;
    for (int table = 0; km_kernels_at(table); table++) {
        if (only && strcmp(only, km_kernels_at(table)->name)) continue;
        for (const km_strategy *const *row = km_strategies; *row; row++) {
            for (int quantized = 0; quantized <= !!(*row)->quantized_name; quantized++) {
                if (only && !quantized && row != km_strategies) continue;
                require(count < MOST_SETTINGS, "too many settings");
                out[count++] = (setting){km_kernels_at(table), km_force(*row, quantized), {0}};
            }
        }
    }
    return count;
}

static void name_run(const setting *s) {
    const km_strategy *strategy = s->allowed.forced;
    snprintf(run_name, sizeof run_name, "%s, %s", s->kernels->name,
             s->allowed.quantized ? strategy->quantized_name : strategy->name);
}

static uint64_t run_everywhere(problem *p, setting *settings, int count) {
    uint64_t first = 0;
    for (setting *s = settings; s < settings + count; s++) {
        name_run(s);
        p->rows.widen = s->kernels->widen;
        const uint64_t hash = run(p, s->kernels, s->allowed, &s->work);
        if (!p->solved) first = hash, p->solved = 1;
        require(hash == first, "the results differ from the first run's");
    }
    return first;
}

int main(int argc, char **argv) {
    setting settings[MOST_SETTINGS];
    const int count = list_settings(argc > 1 ? argv[1] : NULL, settings);
    require(count > 0, "this CPU has no such table");
    int problems = 0;
    uint64_t total = 0;
    for (const shape *s = shapes; s < shapes + COUNT(shapes); s++) {
        for (int variant = 0; variant < 4 * COUNT(kinds); variant++, problems++) {
            const km_element type = variant % 2 ? KM_F64 : KM_F32;
            const int sparse = variant / 2 % 2;
            snprintf(problem_name, sizeof problem_name, "%s, %s %s, %d x %d, k = %d",
                     kinds[variant / 4], sparse ? "sparse" : "dense", km_elements[type].name,
                     (int)s->rows, (int)s->columns, (int)s->centers);
            problem p = new_problem(*s, (kind)(variant / 4), type, sparse, 4u * (unsigned)problems);
            p.is_constrained = problems % CONSTRAINED_EVERY == 0;
            const uint64_t hash = run_everywhere(&p, settings, count);
            mix(&total, &hash, 1, sizeof hash);
            free_problem(&p);
        }
        for (int type = KM_F64 + 1; type < KM_ELEMENTS; type++, problems++) {
            const int is_scaled = (type + (int)(s - shapes)) % 2;
            snprintf(problem_name, sizeof problem_name, "%s%s, %d x %d", is_scaled ? "scaled " : "",
                     km_elements[type].name, (int)s->rows, (int)s->columns);
            problem p =
                new_narrow_problem(*s, (km_element)type, is_scaled, 4u * (unsigned)problems);
            const uint64_t hash = run_everywhere(&p, settings, count);
            mix(&total, &hash, 1, sizeof hash);
            free_problem(&p);
        }
    }

    /* A strategy that fell back to the reference formula would pass without being tested. */
    snprintf(problem_name, sizeof problem_name, "all problems");
    for (const setting *s = settings; s < settings + count; s++) {
        name_run(s);
        require(!s->allowed.filter || s->work.floats, "the float filter never ran");
        require(!(s->allowed.quantized && s->kernels->int8_limit) || s->work.quantized,
                "the quantized filter never ran");
        if (s->allowed.forced == km_strategies[0])
            fprintf(stderr, "%s: %d problems passed\n", s->kernels->name, problems);
    }
    printf("%016" PRIx64 "\n", total);
    return 0;
}
