/* The microkernel fused with an argmin: each row's two least approximate distances within one group
 * of centers, taken from the tile while it is in registers. filter.h calls it for each group.
 *
 * A tagged distance has the center's place in its group in its lowest bits, and compares as an
 * integer, so one minimum finds both the value and the center. Negative values compare in reverse,
 * which does no harm: each stands for zero. */
#ifndef KM_KERNEL_ARGMIN2_H
#define KM_KERNEL_ARGMIN2_H

#include "kernels/filter/microkernel.h"

KM_INLINE int32_t tag_mask(int64_t width) {
    int32_t mask = KM_PANEL - 1;
    while (mask < width - 1) mask = 2 * mask + 1;
    return mask;
}

/* Lane by lane, the two least tagged distances so far. */
typedef struct {
    vi least, next;
} least_pair;

KM_INLINE void keep_two(km_form form, int vectors, int fresh, const km_pack *pack,
                        const int32_t *slots, const km_panels *panels, int64_t start, int32_t at,
                        vi value_mask, least_pair rows[TILE_ROWS]) {
    tile_approx_dists approx_dists;
    microkernel(form, vectors, pack, slots, panels, start + at, approx_dists);
    EACH_ROW(r)
        EACH_VECTOR(v) {
            const vi tagged = vi_or(vi_and(vi_from_bits(approx_dists[r][v]), value_mask),
                                    vi_count_from(at + v * LANES));
            if (fresh && v == 0) {
                rows[r] = (least_pair){tagged, vi_set(INT32_MAX)};
            } else {
                const vi loser = vi_max(rows[r].least, tagged);
                rows[r].next = fresh && v == 1 ? loser : vi_min(rows[r].next, loser);
                rows[r].least = vi_min(rows[r].least, tagged);
            }
        }
}

/* As `combine`. With `single`, neither has a second value yet. */
KM_INLINE least_pair combine_two(int single, least_pair a, least_pair b, int level) {
    const vi x = vi_half(a.least, b.least, 0, level), y = vi_half(a.least, b.least, 1, level);
    if (single) return (least_pair){vi_min(x, y), vi_max(x, y)};
    const vi next = vi_min(vi_half(a.next, b.next, 0, level), vi_half(a.next, b.next, 1, level));
    return (least_pair){vi_min(x, y), vi_min(vi_max(x, y), next)};
}

/* Lane r of the result reduces rows[r]. */
KM_INLINE least_pair reduce_each_pair(int single, least_pair rows[TILE_ROWS]) {
    KM_UNROLL for (int level = 0; level < REDUCE_LEVELS; level++) {
        const int count = TILE_ROWS >> level;
        KM_UNROLL for (int i = 0; i < TILE_ROWS / 2; i++) {
            if (2 * i < count) {
                rows[i] = combine_two(single && level == 0, rows[2 * i],
                                      rows[KM_MIN(2 * i + 1, count - 1)], level);
            }
        }
    }
    return rows[0];
}

/* Tiles are bound by arithmetic and the rest of a pass by memory, so each tile prefetches a little
 * of what comes next. */
KM_INLINE void fetch_ahead(km_ahead *ahead) {
    for (int i = 0; i < KM_AHEAD; i++) {
        const char *at = ahead[i].at, *end = at + KM_MIN(ahead[i].step, ahead[i].end - at);
        for (; at < end; at += CACHE_LINE) KM_PREFETCH_FAR(at);
        ahead[i].at = end;
    }
}

typedef enum { ONE_VECTOR, ONE_TILE, ANY_WIDTH } group_shape;

typedef struct {
    const km_pack *pack;
    const km_panels *panels;
    int32_t *slots, count; /* slots [count + a panel], count > 0 */
    int64_t group;
    int32_t *least, *next; /* out [count + a panel] */
    km_ahead *ahead;
} group_job;

KM_INLINE void least_two_of(km_form form, group_shape shape, const group_job *shared) {
    const group_job job = *shared;
    const km_pack pack = *job.pack;
    const km_panels panels = *job.panels;
    const int64_t start = job.group * panels.width;
    const int32_t width = (int32_t)KM_MIN(panels.width, panels.count - start),
                  step = TILE_VECTORS * LANES;
    const vi mask = vi_set(~tag_mask(panels.width));
    const int32_t ahead = km_is_quantized(form) ? prefetch_distance(pack.stride) : 0;
    pad_slots(job.slots, job.count);
    for (int32_t first = 0; first < job.count; first += TILE_ROWS) {
        const int32_t *slots = job.slots + first;
        /* No other group will have brought these rows in. */
        if (km_is_quantized(form) && panels.groups == 1)
            prefetch_tile(&pack, job.slots, first, job.count, ahead);
        if (first % KM_AHEAD_ROWS == 0) fetch_ahead(job.ahead);
        least_pair rows[TILE_ROWS];
        if (shape != ANY_WIDTH) {
            keep_two(form, shape == ONE_TILE ? TILE_VECTORS : 1, 1, &pack, slots, &panels, start, 0,
                     mask, rows);
        } else {
            int32_t at = 0;
            EACH_ROW(r) rows[r].least = rows[r].next = vi_set(INT32_MAX);
            for (; width - at > step - LANES; at += step)
                keep_two(form, TILE_VECTORS, 0, &pack, slots, &panels, start, at, mask, rows);
            for (; at < width; at += LANES)
                keep_two(form, 1, 0, &pack, slots, &panels, start, at, mask, rows);
        }
        const least_pair reduced = reduce_each_pair(shape == ONE_VECTOR, rows);
        vi_store(job.least + first, reduced.least);
        vi_store(job.next + first, reduced.next);
    }
}

/* Each loop is a function of its own, so that it has all the registers to itself. */
#define LEAST_TWO(form, shape)                                             \
    KM_OUT_OF_LINE void least_two_##form##_##shape(const group_job *job) { \
        least_two_of(form, shape, job);                                    \
    }
#define LEAST_TWO_SHAPES(form) \
    LEAST_TWO(form, ONE_VECTOR) LEAST_TWO(form, ONE_TILE) LEAST_TWO(form, ANY_WIDTH)
#define LEAST_TWO_ROW(form)                                               \
    [form] = {least_two_##form##_ONE_VECTOR, least_two_##form##_ONE_TILE, \
              least_two_##form##_ANY_WIDTH}
LEAST_TWO_SHAPES(KM_FLOAT32)
LEAST_TWO_SHAPES(KM_SPARSE)
#if INT8_LIMIT
LEAST_TWO_SHAPES(KM_INT8)
LEAST_TWO_SHAPES(KM_INT16)
#endif

static void least_two(km_form form, const group_job *job) {
    static void (*const loops[KM_FORMS][3])(const group_job *) = {
        LEAST_TWO_ROW(KM_FLOAT32),
        LEAST_TWO_ROW(KM_SPARSE),
#if INT8_LIMIT
        LEAST_TWO_ROW(KM_INT8),
        LEAST_TWO_ROW(KM_INT16),
#endif
    };
    const km_panels *panels = job->panels;
    KM_ASSERT(job->group < panels->groups && loops[form][0]);
    const int64_t vectors =
        km_divide_up(KM_MIN(panels->width, panels->count - job->group * panels->width), LANES);
    loops[form][vectors == 1 ? ONE_VECTOR : vectors == TILE_VECTORS ? ONE_TILE : ANY_WIDTH](job);
}

#endif
