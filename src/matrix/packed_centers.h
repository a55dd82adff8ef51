/* The centers, packed for the filters as a matrix product packs its second operand (Goto and van de
 * Geijn 2008).
 *
 * They are centered and scaled like the rows, multiplied by -2, and transposed in panels of
 * KM_PANEL, so that the microkernel reads them in order. A second copy may be quantized to int8 or
 * int16. Every user of a filter holds its centers this way: filter_verify.c, top_k.c,
 * distance_intervals.c and k-means++. */
#ifndef KM_PACKED_CENTERS_H
#define KM_PACKED_CENTERS_H

#include "matrix/packed_cache.h"
#include "matrix/distances.h"

typedef struct {
    km_panels panels;
    int32_t *order;   /* [count] the center at each position; at first, in order */
    float *copy;      /* [count][columns] or NULL: the centers in float32 */
    uint8_t *rounded; /* [panels] whether the copy lost anything */
    float *errors;    /* [positions] the lengths of the quantization errors */
} km_centers;

/* Room for up to `count` centers in groups of `width`, a multiple of KM_PANEL. */
km_centers km_centers_new(km_context *context, const km_data *data, int64_t count, int64_t width,
                          int with_quantized);
void km_centers_free(km_centers *centers);

/* Packs the points, and gives them their float32 copy if it is exact. With moves [positions],
 * panels whose centers have not moved since the last call are kept. */
void km_centers_set(km_context *context, km_centers *centers, const km_data *data,
                    km_points *points, const float *moves);

#endif
