/* The whole matrix of exact distances from rows to centers, which `transform` returns. Every entry
 * has the bits of the reference formula (distances.h), rounded once to the output's type. */
#ifndef KM_DISTANCE_MATRIX_H
#define KM_DISTANCE_MATRIX_H

#include "matrix/distances.h"

/* out [rows][count], float64 or float32: the root of each squared distance, or else half of it. */
void km_distance_matrix(km_context *context, const km_rows *rows, const double *centers,
                        int64_t count, int take_root, km_element out_type, void *out);

#endif
