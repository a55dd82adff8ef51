/* The assignment step under dual potentials, for the min-cost flow of size-constrained k-means
 * (constrained/priced_assign.c). A center costs a row rate * D + potential, with D the squared
 * distance. These kernels find the centers that may cost a row the least, and bound each center's
 * extra cost, its reduced cost: how much more it costs the row than the row's own center does.
 *
 * The bounds of error_bounds.h are linear in a float32 approximate distance, so one multiply-add
 * gives each. The caller has widened the rates and the potentials to cover the rounding here. */
#ifndef KM_KERNEL_PRICED_ARGMIN_H
#define KM_KERNEL_PRICED_ARGMIN_H

#include "kernels/bits.h"
#include "kernels/isa/vector.h"

/* least = min(least, values); both [count, in whole panels]. */
static void keep_least(float *least, const float *values, int32_t count) {
    for (int32_t c = 0; c < count; c += LANES)
        vf_store(least + c, vf_min(vf_load(least + c), vf_load(values + c)));
}

/* At least what this center costs a row. */
KM_INLINE float cost_above(const float *row, km_row_terms terms, const km_potentials *potentials,
                           int32_t center) {
    return row[center] * terms.rate_high + potentials->high[center] + terms.slack;
}

/* At least what the cheapest center costs a row. */
KM_INLINE float least_cost_above(const float *row, km_row_terms terms,
                                 const km_potentials *potentials) {
    vf least = vf_set(INFINITY);
    for (int32_t c = 0; c < potentials->count; c += LANES) {
        least = vf_min(least, vf_madd(vf_load(row + c), vf_set(terms.rate_high),
                                      vf_load(potentials->high + c)));
    }
    return vf_first(reduce(REDUCE_MIN, least)) + terms.slack;
}

/* Lists the centers that may cost a row less than the limit, and returns how many. Few do, so they
 * are gathered as bits, 64 centers at a time. */
KM_INLINE int32_t centers_under(const float *row, float rate, const km_potentials *potentials,
                                float limit, int32_t *out) {
    const int32_t count = potentials->count;
    const float *low = potentials->low;
    int32_t found = 0;
    for (int32_t first = 0; first < count; first += 64) {
        uint64_t bits = 0;
        KM_UNROLL for (int32_t c = 0; c < 64; c += LANES) {
            if (first + c >= count) continue;
            const vf cost =
                vf_madd(vf_load(row + first + c), vf_set(rate), vf_load(low + first + c));
            bits |= (uint64_t)vm_bits(vf_less(cost, vf_set(limit))) << c;
        }
        /* Without a branch for the first bit, which is as often absent as not. */
        out[found] = first + km_lowest_bit(bits | (uint64_t)1 << 63);
        found += bits != 0;
        for (bits &= bits - 1; bits; bits &= bits - 1) out[found++] = first + km_lowest_bit(bits);
    }
    return found;
}

/* Lists, row after row, every center that is the cheapest under some potentials within their
 * bounds, and perhaps a few more. Row i's list ends at ends[i]. With guesses [count], one that is
 * nearly the cheapest saves a pass. approx_dists and out [count][centers, in whole panels], out
 * with a place more */
static void priced_candidates(const float *approx_dists, const km_row_terms *terms,
                              const int32_t *guesses, int32_t count,
                              const km_potentials *potentials, int32_t *ends, int32_t *out) {
    enum { MANY = 8 };
    const km_potentials own = *potentials;
    const int64_t stride = km_round_up(own.count, KM_PANEL);
    for (int32_t i = 0, end = 0; i < count; i++) {
        const float *row = approx_dists + i * stride;
        int32_t found = INT32_MAX;
        if (guesses) {
            const float limit = cost_above(row, terms[i], &own, guesses[i]);
            found = centers_under(row, terms[i].rate_low, &own, limit, out + end);
        }
        if (found > MANY) {
            const float limit = least_cost_above(row, terms[i], &own);
            found = centers_under(row, terms[i].rate_low, &own, limit, out + end);
        }
        ends[i] = end += found;
    }
}

/* Turns a row's approximate distances into lower bounds on its extra costs. */
static void extra_costs(float *row, km_row_terms terms, const km_potentials *potentials,
                        int32_t label) {
    const vf own = vf_set(cost_above(row, terms, potentials, label));
    for (int32_t c = 0; c < potentials->count; c += LANES) {
        const vf cost =
            vf_madd(vf_load(row + c), vf_set(terms.rate_low), vf_load(potentials->low + c));
        vf_store(row + c, vf_sub(cost, own));
    }
}

#endif
