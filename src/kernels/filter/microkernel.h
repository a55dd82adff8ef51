/* The microkernel: the approximate distances from a few rows to a few vectors of centers, as a
 * small matrix product that stays in registers. That block of results is a tile. The design is that
 * of a fast GEMM (Goto and van de Geijn 2008), with versions for float32, sparse and quantized
 * rows. Every filter on distances inlines it, and store_approx_dists offers it to the layers above.
 *
 * Centers lie across the lanes and rows are broadcast from wherever they sit, so any list of rows
 * makes full tiles without being moved. */
#ifndef KM_KERNEL_MICROKERNEL_H
#define KM_KERNEL_MICROKERNEL_H

#include "kernels/filter/pack.h"

typedef vf tile_approx_dists[TILE_ROWS][TILE_VECTORS];

#define EACH_ROW(r) KM_UNROLL for (int r = 0; r < TILE_ROWS; r++)
#define EACH_VECTOR(v) KM_UNROLL for (int v = 0; v < TILE_VECTORS; v++) if (v < vectors)

/* Where the first entry of a tile's vector lies, in panels that are `depth` entries deep. A tile
 * either starts a panel or lies within one. */
KM_INLINE int64_t panel_offset(int64_t position, int vector, int64_t depth) {
    const int64_t start = (position & -KM_PANEL) * depth + (position & (KM_PANEL - 1));
    return start + (vector * LANES & -KM_PANEL) * depth + vector * LANES % KM_PANEL;
}

KM_INLINE void float_products(int vectors, const km_pack *pack, const int32_t *slots,
                              const km_panels *panels, int64_t position, tile_approx_dists sums) {
    const int64_t depth = panels->columns;
    const float *rows[TILE_ROWS], *centers[TILE_VECTORS];
    EACH_ROW(r) rows[r] = slot_floats(pack, slots[r]);
    EACH_VECTOR(v) centers[v] = panels->floats + panel_offset(position, v, depth);
    EACH_ROW(r)
        EACH_VECTOR(v) sums[r][v] = vf_set(0);
    int64_t j = 0;
    do {
        vf center[TILE_VECTORS];
        EACH_VECTOR(v) center[v] = vf_load(centers[v] + j * KM_PANEL);
        EACH_ROW(r) {
            vf value = vf_set(rows[r][j]);
            EACH_VECTOR(v) sums[r][v] = vf_madd(value, center[v], sums[r][v]);
        }
    } while (++j < depth);
}

/* One multiply-add per stored value and vector, in two chains to hide its latency. */
KM_INLINE void sparse_products(int vectors, const km_pack *pack, const int32_t *slots,
                               const km_panels *panels, int64_t position, tile_approx_dists sums) {
    const float *values = (const float *)pack->values, *centers[TILE_VECTORS];
    const int32_t *indices = pack->indices;
    EACH_VECTOR(v) {
        centers[v] = panels->floats + panel_offset(position, v, panels->columns);
    }
    for (int r = 0; r < TILE_ROWS; r++) {
        vf even[TILE_VECTORS], odd[TILE_VECTORS];
        EACH_VECTOR(v) even[v] = odd[v] = vf_set(0);
        int64_t at = pack->starts[slots[r]], end = pack->starts[slots[r] + 1];
        for (; at + 1 < end; at += 2) {
            int64_t one = (int64_t)indices[at] * KM_PANEL,
                    two = (int64_t)indices[at + 1] * KM_PANEL;
            EACH_VECTOR(v) {
                even[v] = vf_madd(vf_set(values[at]), vf_load(centers[v] + one), even[v]);
                odd[v] = vf_madd(vf_set(values[at + 1]), vf_load(centers[v] + two), odd[v]);
            }
        }
        if (at < end) {
            int64_t last = (int64_t)indices[at] * KM_PANEL;
            EACH_VECTOR(v)
                even[v] = vf_madd(vf_set(values[at]), vf_load(centers[v] + last), even[v]);
        }
        EACH_VECTOR(v) sums[r][v] = vf_add(even[v], odd[v]);
    }
}

#if LANES == 16 && !SUMS_IN_INT16
/* One vector of centers alone would need a load for every product. In the paired layout it is
 * spread over two, at eight columns a step, and neighboring lanes are added at the end. */
KM_INLINE void paired_products(const km_pack *pack, const int32_t *slots, const km_panels *panels,
                               int64_t position, tile_approx_dists products) {
    const int64_t depth = (panels->columns + 7) >> 3;
    const int32_t *centers =
        (const int32_t *)panels->quantized + 2 * panel_offset(position, 0, depth);
    const char *rows[TILE_ROWS];
    vi sums[TILE_ROWS][2];
    EACH_ROW(r) rows[r] = pack->values + slots[r] * pack->stride;
    EACH_ROW(r) sums[r][0] = sums[r][1] = vi_set(0);
    int64_t j = 0;
    do {
        const vi first = vi_load(centers + 2 * j * KM_PANEL),
                 second = vi_load(centers + 2 * j * KM_PANEL + LANES);
        EACH_ROW(r) {
            const vi value = vi_load_eight_int8(rows[r] + 8 * j);
            sums[r][0] = vi_dot_int8(sums[r][0], value, first);
            sums[r][1] = vi_dot_int8(sums[r][1], value, second);
        }
    } while (++j < depth);
    const vi bias = vi_load(panels->biases + position);
    const vf steps = vf_load(panels->steps + position);
    EACH_ROW(r) {
        const vi sum =
            vi_add(vi_half(sums[r][0], sums[r][1], 0, 0), vi_half(sums[r][0], sums[r][1], 1, 0));
        products[r][0] = vf_mul(vf_from_ints(vi_add(sum, bias)), steps);
    }
}
#else
#define paired_products(...) KM_ASSERT(0)
#endif

KM_INLINE vi four_bytes(const char *row, int64_t j) {
    int32_t bytes;
    memcpy(&bytes, row + 4 * j, sizeof bytes);
    return vi_set(bytes);
}

KM_INLINE void scale_products(int vectors, vi sums[TILE_ROWS][TILE_VECTORS], const float *steps,
                              tile_approx_dists products) {
    EACH_VECTOR(v) {
        const vf step = vf_load(steps + v * LANES);
        EACH_ROW(r) products[r][v] = vf_mul(vf_from_ints(sums[r][v]), step);
    }
}

/* The quantized products, exact in integers, times the centers' steps. */
KM_INLINE void quantized_products(km_form form, int vectors, const km_pack *pack,
                                  const int32_t *slots, const km_panels *panels, int64_t position,
                                  tile_approx_dists products) {
    if (form == KM_INT8 && LANES == KM_PANEL && !SUMS_IN_INT16 && vectors == 1 && panels->paired) {
        paired_products(pack, slots, panels, position, products);
        return;
    }
    const int64_t depth = (panels->columns * km_entry_size(form) + 3) >> 2;
    const char *rows[TILE_ROWS];
    const int32_t *centers[TILE_VECTORS];
    vi sums[TILE_ROWS][TILE_VECTORS];
    EACH_ROW(r) rows[r] = pack->values + slots[r] * pack->stride;
    EACH_VECTOR(v) {
        centers[v] = (const int32_t *)panels->quantized + panel_offset(position, v, depth);
        vi bias = form == KM_INT8 && !DOT_REMOVES_OFFSET
                      ? vi_load(panels->biases + position + v * LANES)
                      : vi_set(0);
        EACH_ROW(r) sums[r][v] = bias;
    }
    int64_t j = 0;
    do {
        vi center[TILE_VECTORS];
        EACH_VECTOR(v) center[v] = vi_load(centers[v] + j * KM_PANEL);
        EACH_ROW(r) {
            const vi value = four_bytes(rows[r], j);
            EACH_VECTOR(v) {
                sums[r][v] = form == KM_INT8 ? vi_dot_int8(sums[r][v], value, center[v])
                                             : vi_dot_int16(sums[r][v], value, center[v]);
            }
        }
    } while (++j < depth);
    scale_products(vectors, sums, panels->steps + position, products);
}

#if SUMS_IN_INT16
/* The same int8 products with half the multiplications, by widening to int32 only after each run.
 *
 * An int16 takes every other pair of a run's columns, and starts from a bias that cancels the rows'
 * offset there. It may wrap on the way, so it ends as the product of those columns modulo 2^16.
 * pack.h keeps each such half of a run shorter than 181. By the Cauchy-Schwarz inequality the
 * product is then within 181^2 < 2^15, and so the int16 is exact. */
KM_INLINE void products_by_runs(int vectors, const km_pack *pack, const int32_t *slots,
                                const km_panels *panels, int64_t position,
                                tile_approx_dists products) {
    const int64_t depth = (panels->columns + 3) >> 2;
    const int64_t runs = (int64_t)((uint64_t)(panels->columns + KM_RUN - 1) / KM_RUN);
    const char *rows[TILE_ROWS];
    const int32_t *centers[TILE_VECTORS], *biases[TILE_VECTORS];
    vi sums[TILE_ROWS][TILE_VECTORS];
    EACH_ROW(r) rows[r] = pack->values + slots[r] * pack->stride;
    EACH_VECTOR(v) {
        centers[v] = (const int32_t *)panels->quantized + panel_offset(position, v, depth);
        biases[v] = panels->biases + panel_offset(position, v, runs);
        EACH_ROW(r) sums[r][v] = vi_set(0);
    }
    int64_t j = 0;
    do {
        vi halves[TILE_ROWS][TILE_VECTORS];
        EACH_VECTOR(v) {
            EACH_ROW(r) halves[r][v] = vi_load(biases[v]);
            biases[v] += KM_PANEL;
        }
        const int64_t end = KM_MIN(depth, j + KM_RUN / 4);
        do {
            vi center[TILE_VECTORS];
            EACH_VECTOR(v) center[v] = vi_load(centers[v] + j * KM_PANEL);
            EACH_ROW(r) {
                const vi value = four_bytes(rows[r], j);
                EACH_VECTOR(v) {
                    halves[r][v] = vi_add_int16(halves[r][v], vi_pairs_int8(value, center[v]));
                }
            }
        } while (++j < end);
        EACH_ROW(r)
            EACH_VECTOR(v) sums[r][v] = vi_add_halves(sums[r][v], halves[r][v]);
    } while (j < depth);
    scale_products(vectors, sums, panels->steps + position, products);
}
#else
#define products_by_runs(...) KM_ASSERT(0)
#endif

/* The tile of the rows in slots [TILE_ROWS] and `vectors` vectors of centers from `position` on. */
KM_INLINE void microkernel(km_form form, int vectors, const km_pack *pack, const int32_t *slots,
                           const km_panels *panels, int64_t position,
                           tile_approx_dists approx_dists) {
    if (SUMS_IN_INT16 && form == KM_INT8) {
        products_by_runs(vectors, pack, slots, panels, position, approx_dists);
    } else if (INT8_LIMIT && km_is_quantized(form)) {
        quantized_products(form, vectors, pack, slots, panels, position, approx_dists);
    } else if (form == KM_SPARSE) {
        sparse_products(vectors, pack, slots, panels, position, approx_dists);
    } else {
        float_products(vectors, pack, slots, panels, position, approx_dists);
    }
    EACH_ROW(r) {
        /* Read again, so that the slots do not hold registers through the loop above. */
        const int64_t slot = ((const volatile int32_t *)slots)[r];
        EACH_VECTOR(v) {
            vf norms =
                vf_add(vf_set(pack->norms[slot]), vf_load(panels->norms + position + v * LANES));
            approx_dists[r][v] = km_is_quantized(form)
                                     ? vf_madd(approx_dists[r][v], vf_set(pack->steps[slot]), norms)
                                     : vf_add(approx_dists[r][v], norms);
        }
    }
}

/* Fills the last tile of a list that is not empty, with repeats. */
KM_INLINE void pad_slots(int32_t *slots, int32_t count) {
    KM_ASSERT(count > 0);
    vi_store(slots + count, vi_set(slots[count - 1]));
}

/* Prefetches the rows of a tile that lies `ahead` of the one at `first` in a list. */
KM_INLINE void prefetch_tile(const km_pack *pack, const int32_t *slots, int32_t first,
                             int32_t count, int32_t ahead) {
    for (int32_t i = first ? first + ahead : 0; i < KM_MIN(count, first + ahead + TILE_ROWS); i++) {
        const char *row = pack->values + slots[i] * pack->stride;
        if (pack->stride <= CACHE_LINE) {
            KM_PREFETCH(row);
        } else {
            prefetch_row(row, pack->stride);
        }
    }
}

KM_INLINE void store_tile(km_form form, int vectors, const km_pack *pack, const int32_t *slots,
                          const km_panels *panels, int64_t position, int64_t stride, float *out) {
    tile_approx_dists approx_dists;
    microkernel(form, vectors, pack, slots, panels, position, approx_dists);
    EACH_ROW(r)
        EACH_VECTOR(v) vf_store(out + r * stride + v * LANES, approx_dists[r][v]);
}

/* Stores the first row of each whole tile, and returns the width that they cover. The compiler
 * drops the products of the other rows, so a query of one row does not pay for them. */
KM_INLINE int64_t store_one_row(km_form form, const km_pack *pack, const int32_t *slots,
                                const km_panels *panels, int64_t position, int64_t width,
                                float *out) {
    int64_t at = 0;
    for (; at + TILE_VECTORS * LANES <= width; at += TILE_VECTORS * LANES) {
        tile_approx_dists approx_dists;
        microkernel(form, TILE_VECTORS, pack, slots, panels, position + at, approx_dists);
        KM_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
            vf_store(out + at + v * LANES, approx_dists[0][v]);
        }
    }
    return at;
}

KM_INLINE void store_approx_dists_of(km_form form, const km_pack *pack, int32_t *slots,
                                     int32_t count, const km_panels *panels, int64_t position,
                                     int64_t width, float *out) {
    const int64_t stride = km_round_up(width, KM_PANEL), step = TILE_VECTORS * LANES;
    pad_slots(slots, count);
    int64_t at = count == 1 ? store_one_row(form, pack, slots, panels, position, width, out) : 0;
    while (at < width) {
        const int whole = width - at > step - LANES;
        for (int32_t i = 0; i < count; i += TILE_ROWS) {
            float *corner = out + i * stride + at;
            if (whole) {
                store_tile(form, TILE_VECTORS, pack, slots + i, panels, position + at, stride,
                           corner);
            } else {
                store_tile(form, 1, pack, slots + i, panels, position + at, stride, corner);
            }
        }
        at += whole ? step : LANES;
    }
}

/* The approximate distances from the listed slots to `width` positions from the start of a panel.
 * slots [count + a panel], count > 0; out [count][width], both rounded up to whole panels. */
static void store_approx_dists(km_form form, const km_pack *pack, int32_t *slots, int32_t count,
                               const km_panels *panels, int64_t position, int64_t width,
                               float *out) {
    KM_ASSERT(position % KM_PANEL == 0 && (INT8_LIMIT || !km_is_quantized(form)));
    const km_pack own_pack = *pack;
    const km_panels own_panels = *panels;
    FOR_FORM(form, store_approx_dists_of, &own_pack, slots, count, &own_panels, position, width,
             out);
}

#endif
