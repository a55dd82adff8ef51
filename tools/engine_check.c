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

#include "constrained/cost_table.h"
#include "matrix/distances.h"
#include "assign/top_k.h"
#include "core/random.h"
#include "kmeans/kmeanspp.h"
#include "assign/assigner.h"
#include "kmeans/cluster_sums.h"
#include "constrained/min_cost_flow.h"
#include "assign/morton_tree.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { STEPS = 4, TRIALS = 3, NEAREST = 3, WEIGHT_BITS = 3, THREADS = 2 };

/* The cost table and the flow run on one problem in so many, which still meets every variant.
 */
enum { CONSTRAINED_EVERY = 5 };

typedef struct {
    int64_t rows, columns, centers;
} shape;

/* Around the sizes of a vector, a panel, a box and a block. */
static const shape shapes[] = {
    {1, 1, 1},    {17, 1, 3},  {67, 2, 17},   {300, 3, 33}, {1100, 4, 20},
    {131, 8, 16}, {97, 9, 35}, {150, 17, 70}, {70, 65, 18}, {41, 131, 5},
};

typedef enum { BLOBS, TIES, NEAR_TIES, OFFSET, OUTLIERS, TINY } kind;
static const char *const kinds[] = {"blobs", "ties", "near ties", "offset", "outliers", "tiny"};

/* One forced strategy on one kernel table, with the work that its Lloyd steps did. */
typedef struct {
    const km_kernels *kernels;
    km_allowed allowed;
    km_work work;
} setting;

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

static char problem_name[128], run_name[64];

static void require(int condition, const char *fault) {
    if (condition) return;
    fprintf(stderr, "FAILED: %s\n  %s\n  %s\n", fault, problem_name, run_name);
    exit(1);
}

static void *zeros(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    require(memory != NULL, "out of memory");
    return memory;
}

/* FNV-1a. */
static void mix(uint64_t *hash, const void *values, int64_t count, size_t size) {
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

static problem new_problem(shape shape, kind kind, km_element type, int sparse, uint64_t rng_key) {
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

/* Dense rows of random bits. A half's highest exponent bit is clear, which keeps it finite. */
static problem new_narrow_problem(shape shape, km_element type, int is_scaled, uint64_t rng_key) {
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

static void free_problem(problem *p) {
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

/* labels and sq_dists [rows][wanted] must be each row's nearest centers, ties in their order. */
static void check(problem *p, int step, const double *centers, int64_t wanted,
                  const int32_t *labels, const double *sq_dists) {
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

/* Checks a table of every center; or with factors [rows] and potentials [centers], the cheapest
 * few. */
static void check_cost_table(km_context *context, const problem *p, km_node_part part,
                             const double *history, const double *factors,
                             const double *potentials) {
    const int64_t n = p->rows.count, k = p->centers, width = potentials ? KM_MIN(NEAREST, k) : k;
    km_node_costs costs = km_node_costs_new(part, km_node_part_new(NULL, NULL, 0, part.allowed), k,
                                            zeros(n, sizeof(int32_t)), factors, potentials);
    km_cost_table table = km_cost_table_new(&costs, width, zeros(n * width, sizeof(double)),
                                            width < k ? zeros(n * width, sizeof(int32_t)) : NULL);
    for (int step = STEPS - 2; step < STEPS; step++) {
        km_node_costs_set(context, &costs, history + step * k * p->rows.columns);
        km_cost_table_fill(context, &table, NULL);
        for (int64_t i = 0; i < n; i++) {
            int32_t best = 0;
            double least = INFINITY;
            for (int32_t c = 0; c < k; c++) {
                const double term = potentials ? factors[i] * potentials[c] : 0;
                const double value = p->sq_dists[(step * n + i) * k + c] + term;
                require(km_cost_table_exact(&table, i, c) == value,
                        "a value in the cost table differs");
                if (value < least) best = c, least = value;
            }
            require(costs.nearest[i] == best, "the cost table's nearest center differs");
        }
    }
    km_node_costs_free(&costs);
    free(table.entries), free(table.ids), free(costs.nearest);
}

/* Balances the clusters twice. The potentials [centers + 1], out, must prove the labels optimal. */
static void check_min_cost_flow(km_context *context, const problem *p, km_node_part part,
                                const double *history, double *potentials, uint64_t *hash) {
    const int64_t n = p->rows.count, k = p->centers;
    int32_t *labels = zeros(n, sizeof *labels);
    int64_t *loads = zeros(3 * k, sizeof *loads), *lower = loads + k, *upper = lower + k;
    km_min_cost_flow flow =
        km_min_cost_flow_new(km_flow_problem_new(part.filter.data, (int32_t)n, (int32_t)k,
                                                 part.rows, p->weights, NULL, labels, loads),
                             zeros(k, sizeof(double)), part.allowed);
    for (int64_t c = 0; c < k; c++) {
        lower[c] = n / k, upper[c] = n / k + 1;
        flow.assign.margins[c] = p->sq_dists[c] / 16;
    }
    for (int step = 0; step < 2; step++) {
        const double *centers = history + step * k * p->rows.columns;
        const km_dual dual =
            km_min_cost_flow_set(context, &flow, centers, lower, upper, potentials);
        km_dual_predict(context, dual);
        km_dual_newton(context, dual, (km_newton_goal){(double)k, INFINITY, 0});
        km_min_cost_flow_solve(context, &flow, dual, step, INFINITY);
        double rounding = 0;
        for (int64_t c = 0; c <= k; c++) rounding = fmax(rounding, 0x1p-40 * fabs(potentials[c]));
        for (int64_t i = 0; i < n; i++) {
            const double *plain = p->sq_dists + (step * n + i) * k;
            const double rate = p->weights ? p->weights[i] : 1, own = rate * plain[labels[i]];
            for (int64_t c = 0; c < k; c++) {
                require(own * (1 - 0x1p-40) + potentials[labels[i]] <=
                            rate * plain[c] + potentials[c] + rounding,
                        "a row is not in its cheapest cluster");
            }
        }
        for (int64_t c = 0; c < k; c++) {
            const double relative = potentials[c] - potentials[k];
            int64_t load = 0;
            for (int64_t i = 0; i < n; i++) load += labels[i] == c;
            require(load == loads[c] && lower[c] <= load && load <= upper[c], "a load is wrong");
            require(fabs(relative) <= rounding || load == (relative > 0 ? upper : lower)[c],
                    "a bound that does not bind has a potential");
        }
        mix(hash, labels, n, sizeof *labels);
        mix(hash, potentials, k + 1, sizeof *potentials);
    }
    km_min_cost_flow_free(&flow);
    free(labels), free(loads), free(flow.assign.margins);
}

static int never(void) { return 0; }

/* The cost table and the min-cost flow, for the centers of the Lloyd steps. Returns a hash. */
static uint64_t run_constrained(km_context *context, const problem *p, km_data *data,
                                km_allowed allowed, const double *history) {
    const int64_t n = p->rows.count, k = p->centers;
    int32_t *rows = zeros(n, sizeof *rows);
    double *factors = zeros(n, sizeof *factors), *potentials = zeros(k + 1, sizeof *potentials);
    for (int32_t i = 0; i < n; i++) rows[i] = i, factors[i] = i % 3;
    const km_node_part part = km_node_part_new(data, rows, n, allowed);
    uint64_t hash = 0;
    if (!allowed.quantized) check_min_cost_flow(context, p, part, history, potentials, &hash);
    for (int64_t c = 0; c < k; c++) potentials[c] = p->sq_dists[c] / 4;
    check_cost_table(context, p, part, history, NULL, NULL);
    check_cost_table(context, p, part, history, factors, potentials);
    free(rows), free(factors), free(potentials);
    return hash;
}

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
