/* A scalar-quantized copy of dense rows, which is all that training for many clusters reads.
 *
 * Each row is centered, scaled, and held as int8 or int16 multiples of its own step. The coarser
 * form is taken if its rounding is small beside the distances between neighboring centers. The
 * limits of the entries are the same on every CPU, and so is every result. */
#ifndef KM_QUANTIZED_ROWS_H
#define KM_QUANTIZED_ROWS_H

#include "matrix/packed_cache.h"

typedef struct {
    km_form form;
    int64_t count, columns;
    km_pack pack;
    float *weights; /* [count] positive, or NULL */
    /* Borrowed. If not NULL, the rows lie on a sphere around this point, and so must the centers.
     */
    const km_rows *sphere_center;
    double radius;
} km_quantized_rows;

/* The largest entry of a center. For int8, AVX2 adds two products within an int16. For int16, which
 * has the same limit for rows, a whole dot product must fit in an int32. */
int km_center_limit(km_form form, int64_t columns);
int km_row_limit(km_form form, int64_t columns);

/* The coarsest form that tells so many centers apart among the listed rows [count], or KM_FORMS if
 * neither does. `data` must have its scaling. */
km_form km_choose_form(km_context *context, const km_data *data, const int32_t *list, int64_t count,
                       int64_t centers, uint64_t rng_key);

/* Room for `count` rows in the form of `like`, with weights if `is_weighted`. */
km_quantized_rows km_quantized_rows_new(km_context *context, const km_quantized_rows *like,
                                        int64_t count, int is_weighted);
void km_quantized_rows_free(km_quantized_rows *rows);

/* Quantizes row list[i] into slot slots[i], for every slot of `out`. Returns 0 if some row is too
 * far from the others for float32. `weights` are those of all the data's rows, or NULL. */
int km_quantize_into(km_context *context, const km_data *data, const double *weights,
                     const int32_t *list, const int32_t *slots, const km_quantized_rows *out);

/* A copy of the listed rows [count]. */
km_quantized_rows km_gather_rows(km_context *context, const km_quantized_rows *rows,
                                 const int32_t *list, int64_t count);

KM_INLINE float km_weight_of(const km_quantized_rows *rows, int64_t row) {
    return rows->weights ? rows->weights[row] : 1;
}

#endif
