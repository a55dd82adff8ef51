/* The rows outside the tree lie in panels without gaps: the last takes the place of one that
 * leaves. */
#include "methods/hierarchy/prim.h"

#include <math.h>
#include <string.h>

#include "core/random.h"
#include "kernels/bits.h"
#include "methods/hierarchy/panels.h"

/* Lowers each of gaps [count] to its entry in `sq_dists`, and returns the place of a least one.
 * Both are infinite from `count` to the end of the panel. The gaps are not negative, so they order
 * as their bits do, and integers select without a branch. */
static int64_t lower_gaps(double *restrict gaps, const double *restrict sq_dists, int64_t count) {
    uint64_t least = UINT64_MAX;
    int64_t panel = 0;
    for (int64_t at = 0; at < count; at += 8) {
        double own[8];
        for (int i = 0; i < 8; i++) gaps[at + i] = own[i] = KM_MIN(gaps[at + i], sq_dists[at + i]);
        for (int i = 0; i < 4; i++) own[i] = KM_MIN(own[i], own[i + 4]);
        for (int i = 0; i < 2; i++) own[i] = KM_MIN(own[i], own[i + 2]);
        own[0] = KM_MIN(own[0], own[1]);
        uint64_t bits;
        memcpy(&bits, own, sizeof bits);
        panel ^= (panel ^ at) & -(int64_t)(bits < least);
        least = KM_MIN(least, bits);
    }
    uint64_t bits[8], is_least = 0;
    memcpy(bits, gaps + panel, sizeof bits);
    for (int i = 0; i < 8; i++) is_least |= (uint64_t)(bits[i] == least) << i;
    return panel + km_lowest_bit(is_least);
}

/* Adds a height to a hash set with linear probing, and tells whether it was there already.
 * table [2^n_bits] has 0 where it is empty, and otherwise the complement of a height's bits. */
static int is_repeated(uint64_t *table, int n_bits, double height) {
    uint64_t key;
    memcpy(&key, &height, sizeof key);
    uint64_t at = key * KM_GAMMA >> (64 - n_bits);
    while (table[at] != 0 && table[at] != ~key) at = (at + 1) & km_low_bits(n_bits);
    const int was_there = table[at] != 0;
    table[at] = ~key;
    return was_there;
}

int km_prim_linkage(km_context *context, const km_space *space, int64_t *pairs, double *heights) {
    const km_rows *rows = &space->rows;
    KM_ASSERT(space->metric == KM_EUCLIDEAN && !rows->starts);
    const int64_t columns = rows->columns, places = km_round_up(rows->count, 8) + 8;
    double *panels = km_allocate_zeros(
        context, places * (columns + 2) + km_distance_scratch(columns), sizeof *panels);
    int64_t *outside = km_allocate(context, rows->count, sizeof *outside);
    int n_bits = 1, is_tied = 0;
    while ((int64_t)km_bit(n_bits) < 4 * rows->count) n_bits++;
    uint64_t *seen = km_allocate_zeros(context, (int64_t)km_bit(n_bits), sizeof *seen);
    if (context->status == KM_OK) {
        double *gaps = panels + places * columns, *sq_dists = gaps + places;
        double *scratch = sq_dists + places;
        for (int64_t at = 0; at < places; at++) gaps[at] = INFINITY;
        for (int64_t row = 0; row < rows->count; row++) {
            km_read_row(rows, outside[row] = row, scratch);
            km_panel_write(panels, columns, row, scratch);
        }
        for (int64_t count = rows->count - 1, latest = count; count > 0 && !is_tied; pairs += 2) {
            context->kernels->distance_block(KM_SQUARED, rows, latest, 1, panels, NULL,
                                             km_round_up(count, 8), scratch,
                                             &(km_output){KM_F64, sq_dists, places});
            for (int i = 0; i < 8; i++) sq_dists[count + i] = INFINITY;
            const int64_t place = lower_gaps(gaps, sq_dists, count--);
            pairs[0] = latest, pairs[1] = latest = outside[place];
            is_tied = is_repeated(seen, n_bits, *heights++ = sqrt(gaps[place]));
            outside[place] = outside[count], gaps[place] = gaps[count], gaps[count] = INFINITY;
            km_panel_read(panels, columns, count, scratch);
            km_panel_write(panels, columns, place, scratch);
        }
    }
    km_free(seen);
    km_free(outside);
    km_free(panels);
    return !is_tied;
}
