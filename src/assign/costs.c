#include "assign/costs.h"

#include <string.h>

#include "matrix/packed_cache.h"

/* The cycles that depend on the instruction set. They come from timings on a Zen 5, scaled by the
 * width of a vector, and `python -m bench sweep` checks the choices that follow from them. */
typedef struct {
    const char *name;                    /* of the kernel table */
    double reference, quantize;          /* for each column of a row */
    double float_panel, quantized_panel; /* for a row and a panel of centers */
    double float32, int16, int8;         /* the same, for each column */
    double sparse;                       /* the same, for each stored value */
} isa_costs;

/* An instruction set that is not listed gets the first row. */
static const isa_costs ISA_COSTS[] = {
    {"baseline", 0.4, 0.8, 8, 12, 2, 1.08, 1.08, 6},
    {"neon", 0.4, 0.8, 8, 12, 2, 1.08, 1.08, 6},
    {"neondot", 0.4, 0.8, 8, 12, 2, 4, 0.6, 6},
    {"avx2", 0.28, 0.4, 4, 6, 1, 0.54, 0.29, 4},
    {"avxvnni", 0.28, 0.4, 4, 6, 1, 0.5, 0.25, 4},
    {"avx512bw", 0.2, 0.2, 2, 3, 0.5, 0.27, 0.15, 3},
    {"avx512", 0.2, 0.2, 2, 3, 0.5, 0.25, 0.125, 3},
};

static const isa_costs *costs_for(const km_kernels *kernels) {
    const isa_costs *isa = ISA_COSTS + sizeof ISA_COSTS / sizeof *ISA_COSTS - 1;
    while (isa > ISA_COSTS && strcmp(isa->name, kernels->name)) isa--;
    return isa;
}

km_costs km_estimate(const km_kernels *kernels, const km_rows *rows) {
    const isa_costs *isa = costs_for(kernels);
    const double length = km_row_length(rows);
    if (rows->starts) {
        return (km_costs){.reference = 20 + 4 * length,
                          .verify = 20 + 4 * length,
                          .floats = 20 + isa->sparse * length};
    }
    const int is_int8 = km_quantized_form(kernels, rows->columns) == KM_INT8;
    return (km_costs){
        .read = 6 + length * (0.1 * km_computed_size(rows->type)),
        .quantize = 15 + isa->quantize * length,
        .reference = 8 + isa->reference * length,
        .verify = 40 + 0.35 * length,
        .floats = isa->float_panel + isa->float32 * length,
        .quantized = isa->quantized_panel + (is_int8 ? isa->int8 : isa->int16) * length,
    };
}
