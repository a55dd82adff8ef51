/* The caller's rows, with the caches that seeding, iterations and restarts share. */
#ifndef KM_PACKED_CACHE_H
#define KM_PACKED_CACHE_H

#include "matrix/matrix.h"

typedef struct km_morton_tree km_morton_tree;

/* Each cache is built when first asked for. */
typedef struct {
    km_rows rows;
    km_scaling scaling;
    km_pack cache;        /* a slot a row: the codes of dense rows, or the values of sparse ones */
    km_morton_tree *tree; /* spatial boxes; assign/morton_tree.h */
} km_data;

KM_INLINE km_data km_data_new(km_rows rows) { return (km_data){.rows = rows}; }

/* The codes that serve so many columns. Words are nearly as sharp as floats; bytes leave more rows
 * in doubt, which only long rows repay. */
KM_INLINE km_form km_quantized_form(const km_kernels *kernels, int64_t columns) {
    return columns < (kernels->int8_limit == 127 ? 96 : 512) ? KM_INT16 : KM_INT8;
}

void km_data_scaling(km_context *context, km_data *data);
/* Gives dense rows a copy of this frame, and drops what they have cached in another. */
void km_data_take_scaling(km_context *context, km_data *data, const km_scaling *scaling);
void km_data_cache(km_context *context, km_data *data);
/* Frees the frame and the cache. */
void km_data_free(km_data *data);

/* Room for `slots` dense vectors, as floats or as codes. */
km_pack km_pack_new(km_context *context, km_form form, int64_t slots, int64_t columns);
void km_pack_free(km_pack *pack);
/* A pack from slot `first` on. */
km_pack km_pack_from(const km_pack *pack, int64_t first);

/* The codes of consecutive rows. `floats` is scratch for one panel of slots. */
void km_quantize_rows(const km_kernels *kernels, const km_data *data, int64_t first, int32_t count,
                      const km_pack *floats, const km_pack *out);

#endif
