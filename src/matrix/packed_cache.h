/* The caller's rows together with what the filters derive from them: the centering and scaling, and
 * a packed copy, which is quantized for dense rows. Seeding, iterations and restarts share one
 * km_data, so each is computed once for a fit. The bindings' Rows object owns it. */
#ifndef KM_PACKED_CACHE_H
#define KM_PACKED_CACHE_H

#include "matrix/matrix.h"

typedef struct km_morton_tree km_morton_tree;

/* The largest scale for rows that compute as float32, which must hold it. */
#define KM_MAX_FLOAT_SCALE 0x1p120

/* Each cache is built when first asked for. */
typedef struct {
    km_rows rows;
    km_scaling scaling;
    km_pack cache;        /* a slot a row: dense rows quantized, or sparse values in float32 */
    km_morton_tree *tree; /* spatial boxes; assign/morton_tree.h */
} km_data;

KM_INLINE km_data km_data_new(km_rows rows) { return (km_data){.rows = rows}; }

/* The quantization for so many columns. int16 is nearly as precise as float32. int8 is faster but
 * leaves more rows undecided, which only long rows repay. */
KM_INLINE km_form km_quantized_form(const km_kernels *kernels, int64_t columns) {
    return columns < kernels->int8_columns ? KM_INT16 : KM_INT8;
}

/* Chooses the centering and scaling from a sample of the rows, unless that has been done. */
void km_data_scaling(km_context *context, km_data *data);
/* Gives dense rows a copy of this scaling, and drops what they have cached under another. */
void km_data_take_scaling(km_context *context, km_data *data, const km_scaling *scaling);
/* Packs every row into `cache`, unless that has been done. */
void km_data_cache(km_context *context, km_data *data);
/* Frees the scaling and the cache. */
void km_data_free(km_data *data);

/* Room for `slots` dense vectors, in float32 or quantized. */
km_pack km_pack_new(km_context *context, km_form form, int64_t slots, int64_t columns);
void km_pack_free(km_pack *pack);
/* A pack from slot `first` on. */
km_pack km_pack_from(const km_pack *pack, int64_t first);

/* Quantizes consecutive rows. `floats` is scratch for one panel of slots. */
void km_quantize_rows(const km_kernels *kernels, const km_data *data, int64_t first, int32_t count,
                      const km_pack *floats, const km_pack *out);
/* The same for the rows in list [count]. */
void km_quantize_listed(const km_kernels *kernels, const km_data *data, const int32_t *list,
                        int32_t count, const km_pack *floats, const km_pack *out);

#endif
