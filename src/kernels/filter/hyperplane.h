/* The filter for two centers. The nearer one is given by the side of their bisecting hyperplane,
 * which takes one dot product in place of two distances. These kernels compute the signed distances
 * of dense rows from the plane, and list the rows that it may have crossed since.
 * kmeans/two_means.c uses them for bisecting k-means, and has the error bound. */
#ifndef KM_KERNEL_HYPERPLANE_H
#define KM_KERNEL_HYPERPLANE_H

#include "kernels/isa/vector.h"

/* Rows that share each load of the plane, and hide the latency of each other's sums. */
enum { PLANE_ROWS = 4 };

/* Lane i of sums[r] adds up every LANES-th term of row list[r], from the i-th on. */
KM_INLINE void plane_products(km_element type, const km_rows *rows, const int32_t *list, int ahead,
                              const km_plane *plane, vf *sums) {
    const int64_t columns = rows->columns, whole = (columns - 1) / LANES * LANES;
    const int64_t size = km_elements[type].size;
    km_row row[PLANE_ROWS];
    const char *later[PLANE_ROWS];
    vf sum[PLANE_ROWS];
    KM_UNROLL for (int r = 0; r < PLANE_ROWS; r++) {
        row[r] = km_row_at(type, rows, list[r]);
        later[r] = later_row(type, rows, list[r + ahead]);
        sum[r] = vf_set(0);
    }
    for (int64_t j = 0; j < whole; j += LANES) {
        const vf origin = vf_load(plane->origin_float + j);
        const vf normal = vf_load(plane->normal_float + j);
        KM_UNROLL for (int r = 0; r < PLANE_ROWS; r++) {
            KM_PREFETCH(later[r] + j * size);
            sum[r] = vf_madd(vf_sub(load_floats(type, row[r], j, LANES), origin), normal, sum[r]);
        }
    }
    const vf origin = vf_load(plane->origin_float + whole);
    const vf normal = vf_load(plane->normal_float + whole);
    const int rest = (int)(columns - whole);
    KM_UNROLL for (int r = 0; r < PLANE_ROWS; r++) {
        KM_PREFETCH(later[r] + whole * size);
        KM_PREFETCH(later[r] + (columns - 1) * size);
        sums[r] = vf_madd(vf_sub(load_floats(type, row[r], whole, rest), origin), normal, sum[r]);
    }
}

KM_INLINE void plane_distances_in_doubles(km_element type, const km_rows *rows, const int32_t *list,
                                          int32_t count, int ahead, const km_plane *plane,
                                          float *out) {
    const int64_t columns = rows->columns, whole = columns / 8 * 8, size = km_elements[type].size;
    for (int32_t i = 0; i < count; i++) {
        const km_row row = km_row_at(type, rows, list[i]);
        const char *later = later_row(type, rows, list[i + ahead]);
        KM_PREFETCH(later + columns * size - 1);
        vd sum = vd_set(0);
        for (int64_t j = 0; j < columns; j += 8) {
            KM_PREFETCH(later + j * size);
            const vd values = j < whole ? load_columns(type, row, j)
                                        : load_last_columns(type, row, j, (int)(columns - j));
            sum = vd_add(sum, vd_mul(vd_sub(values, vd_load(plane->origin + j)),
                                     vd_load(plane->normal + j)));
        }
        out[i] = (float)((vd_sum(sum) - plane->level) * plane->scale);
    }
}

/* out[i] = ((row list[i] - origin) . normal - level) * scale, in float32 if the plane has it.
 * The list goes on for KM_PLANE_PADDING more rows, and `out` has room for a whole last vector. */
static void plane_distances(const km_rows *rows, const int32_t *list, int32_t count,
                            const km_plane *plane, float *out) {
    const int ahead = (int)km_round_up(prefetch_distance(km_row_bytes(rows)), PLANE_ROWS);
    KM_ASSERT(!rows->starts && ahead + PLANE_ROWS <= KM_PLANE_PADDING);
    if (rows->type == KM_F64 || !plane->normal_float) {
        KM_FOR_ELEMENT(rows->type, plane_distances_in_doubles, rows, list, count, ahead, plane,
                       out);
    } else {
        const km_rows own = *rows;
        const vf level = vf_set((float)plane->level), scale = vf_set((float)plane->scale);
        for (int32_t i = 0; i < count; i += LANES) {
            vf sums[LANES];
            KM_UNROLL for (int r = 0; r < LANES; r += PLANE_ROWS) {
                if (i + r < count) {
                    KM_FOR_FLOAT32(own.type, plane_products, &own, list + i + r, ahead, plane,
                                   sums + r);
                } else {
                    KM_UNROLL for (int q = 0; q < PLANE_ROWS; q++) sums[r + q] = vf_set(0);
                }
            }
            vf_store(out + i, vf_mul(vf_sub(reduce_each(REDUCE_SUM, sums), level), scale));
        }
    }
}

/* Lists the places, of at most KM_BLOCK, whose margin is not above `limit`; returns how many.
 * margins [count, in whole panels]. */
static int32_t list_expired(const float *margins, int32_t count, float limit, int32_t *list) {
    KM_ASSERT(count <= KM_BLOCK);
    int32_t length = 0;
    for (int32_t i = 0; i < count; i += LANES) {
        const unsigned above = vm_bits(vf_less(vf_set(limit), vf_load(margins + i)));
        length = append(list, length, vi_count_from(i), ~above & first_bits(count - i));
    }
    return length;
}

#endif
