/* The distribution sort behind distinct_values.h.
 *
 * Each level deals the values into buckets of equal width, and insertion sort finishes the small
 * ones. Where a bucket gets most of the values, as beside an outlier, the next level divides the
 * range of their bit patterns instead. That bounds the depth on any data. */
#include "kmeans/distinct_values.h"

#include <string.h>

enum {
    MAX_BUCKETS = 2048,  /* so that the places being written stay in the cache */
    INSERTION_SIZE = 24, /* insertion sort takes buckets up to this size */
    POLL_SIZE = 1 << 16, /* larger buckets check for Ctrl-C */
    CYCLES_A_VALUE = 20
};

static km_column from_place(km_column column, int32_t place) {
    return (km_column){column.values + place, column.weights ? column.weights + place : NULL};
}

KM_INLINE void copy_item(km_column from, int32_t source, km_column to, int32_t target) {
    to.values[target] = from.values[source];
    if (from.weights) to.weights[target] = from.weights[source];
}

/* An integer that orders as the value does. Both zeros get the same. */
KM_INLINE uint64_t ordered_bits(double value) {
    const uint64_t sign = (uint64_t)1 << 63;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & sign ? 0 - bits : bits | sign;
}

/* A monotone map from values to buckets: by `scale` if that is not 0, and else by `shift`. */
typedef struct {
    double least, scale;
    int shift;
} bucket_map;

KM_INLINE int32_t bucket_of(bucket_map map, double value) {
    return map.scale != 0 ? (int32_t)((value - map.least) * map.scale)
                          : (int32_t)((ordered_bits(value) - ordered_bits(map.least)) >> map.shift);
}

/* Four running extremes, so that no comparison waits for the one before. */
static void find_range(const double *values, int32_t count, double *least, double *most) {
    double low[4], high[4];
    for (int lane = 0; lane < 4; lane++) low[lane] = high[lane] = values[0];
    for (int32_t i = 0; i < count; i += 4) {
        for (int lane = 0; lane < 4; lane++) {
            const double value = values[KM_MIN(i + lane, count - 1)];
            low[lane] = KM_MIN(low[lane], value);
            high[lane] = KM_MAX(high[lane], value);
        }
    }
    *least = KM_MIN(KM_MIN(low[0], low[1]), KM_MIN(low[2], low[3]));
    *most = KM_MAX(KM_MAX(high[0], high[1]), KM_MAX(high[2], high[3]));
}

/* Some values, and the buckets of `spare` that they were dealt into. */
typedef struct {
    km_context *context;
    km_column column, spare;
    int32_t count, buckets;
    int32_t ends[MAX_BUCKETS];
} level;

/* Deals the values into buckets. If they are all equal it does nothing, and returns 0. */
static int distribute(level *own, int by_bits) {
    const km_column column = own->column, spare = own->spare;
    const int32_t count = own->count;
    double least, most;
    find_range(column.values, count, &least, &most);
    if (least == most) return 0;

    /* The last level has about a bucket for each value, and the one before it leaves it work. */
    const int32_t wanted = count <= MAX_BUCKETS ? 2 * count : KM_MAX(count / 512, 64);
    const int32_t buckets = own->buckets = KM_MIN(wanted, MAX_BUCKETS);
    bucket_map map = {.least = least};
    if (by_bits || most - least < 0x1p-1000) { /* The scale would overflow. */
        while ((ordered_bits(most) - ordered_bits(least)) >> map.shift >= (uint64_t)buckets)
            map.shift++;
    } else {
        map.scale = (buckets - 0.5) / (most - least);
    }
    int32_t *next = own->ends;
    memset(next, 0, (size_t)buckets * sizeof *next);
    for (int32_t i = 0; i < count; i++) next[bucket_of(map, column.values[i])]++;
    for (int32_t b = 0, start = 0; b < buckets; b++) {
        const int32_t size = next[b];
        next[b] = start;
        start += size;
    }
    for (int32_t i = 0; i < count; i++)
        copy_item(column, i, spare, next[bucket_of(map, column.values[i])]++);
    return 1;
}

/* The two may be the same. */
static void insertion_sort(km_column from, km_column to, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const double value = from.values[i], weight = from.weights ? from.weights[i] : 1;
        int32_t place = i;
        for (; place > 0 && to.values[place - 1] > value; place--)
            copy_item(to, place - 1, to, place);
        to.values[place] = value;
        if (to.weights) to.weights[place] = weight;
    }
}

/* Sorts `size` values of a level's `spare` from `start` on, where they are. */
static void sort_bucket(const level *parent, int32_t start, int32_t size, int thread) {
    if (size > POLL_SIZE && km_stopped(parent->context, thread)) return;
    level own; /* An initializer would clear all of `ends`. */
    own.context = parent->context;
    own.column = from_place(parent->spare, start);
    own.spare = from_place(parent->column, start);
    own.count = size;
    if (!distribute(&own, size > parent->count / 4)) return;
    for (int32_t b = 0, first = 0; b < own.buckets; first = own.ends[b++])
        if (own.ends[b] - first > INSERTION_SIZE)
            sort_bucket(&own, first, own.ends[b] - first, thread);
    /* After an interruption a large bucket may be unsorted, which would take quadratic time. */
    if (own.context->status == KM_OK) insertion_sort(own.spare, own.column, size);
}

static void bucket_task(void *argument, int64_t bucket, int thread) {
    const level *top = argument;
    const int32_t start = bucket ? top->ends[bucket - 1] : 0, size = top->ends[bucket] - start;
    if (size > INSERTION_SIZE) {
        sort_bucket(top, start, size, thread);
    } else {
        insertion_sort(from_place(top->spare, start), from_place(top->spare, start), size);
    }
}

static int32_t merge_equal(km_column sorted, int32_t count, double *values, double *totals) {
    int32_t distinct = 0;
    for (int32_t i = 0; i < count;) {
        const double value = sorted.values[i];
        double total = 0;
        do total += sorted.weights ? sorted.weights[i] : 1;
        while (++i < count && sorted.values[i] == value);
        values[distinct] = value;
        totals[distinct] = total;
        distinct += total > 0;
    }
    return distinct;
}

int32_t km_distinct_values(km_context *context, km_column column, km_column spare, int32_t count,
                           double *totals) {
    KM_ASSERT(count > 0 && !column.weights == !spare.weights);
    level top = {.context = context, .column = column, .spare = spare, .count = count};
    if (!distribute(&top, 0)) return merge_equal(column, count, column.values, totals);
    km_parallel_for(context, top.buckets, (double)count * CYCLES_A_VALUE, bucket_task, &top);
    return merge_equal(spare, count, column.values, totals);
}
