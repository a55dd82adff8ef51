/* The buffers that the kernels work on. The layers above allocate and own them.
 *
 * These terms are used throughout the engine:
 *
 *   reference formula     The float64 squared distance that defines every label.
 *   filter                A pass of approximate distances that rules out most centers.
 *   approximate distance  A squared distance from float32 or integer products, with a proved error.
 *   scaled coordinates    The centered and scaled float32 values that filters work in.
 *   block                 A run of at most KM_BLOCK rows, which one task keeps in its cache.
 *   slot, position        The place of a row in a km_pack, and of a center in a km_panels.
 *   panel                 KM_PANEL centers, interleaved so that a vector loads one column of each.
 *   group                 Consecutive positions that share one lower bound for each row.
 *   epoch                 The number of a pass, modulo KM_EPOCHS.
 *
 * A comment such as [a][b] gives the shape of a row-major array. */
#ifndef KM_TYPES_H
#define KM_TYPES_H

#include "kernels/elements.h"

enum {
    KM_PANEL = 16,      /* centers side by side in a filtering panel; a multiple of every vector */
    KM_EXACT_LANES = 8, /* lanes of the reference formula */
    KM_BLOCK = 1024,    /* the most rows in a block */
    KM_LIST = KM_BLOCK + KM_PANEL, /* a list of a block's rows, with room for a whole last vector */
    KM_EPOCHS = 16,                /* passes that a lower bound can tell apart */
    KM_LEAF = 64,                  /* rows in the smallest spatial box */
    KM_BOX_COLUMNS = 8,            /* the most columns that boxes serve */
    KM_QUANTIZED_COLUMNS = 32768   /* the most columns whose int8 products fit in 32 bits */
};

/* The fixed order in which the reference formula adds its lanes. */
KM_INLINE double km_add_lanes(const double s[KM_EXACT_LANES]) {
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

/* The caller's rows, never modified. Dense rows have contiguous columns. Sparse rows are in
 * canonical CSR form. */
typedef struct {
    const char *values;
    int64_t count, columns;
    int64_t stride; /* dense: bytes from one row to the next */
    km_element type;
    const int32_t *indices; /* sparse: the column of each value */
    const int64_t *starts;  /* sparse: [count + 1]; NULL for dense rows */
    const double *scales;   /* narrow: [count] the row scales, or NULL for ones */
    km_widener *widen;      /* narrow: for passes outside the kernels */
} km_rows;

/* One dense row, as the loaders take it. */
typedef struct {
    const char *values;
    double scale;
} km_row;

/* `type` is that of the rows. Where it is a constant and not narrow, the scale costs nothing. */
KM_INLINE km_row km_row_at(km_element type, const km_rows *rows, int64_t row) {
    return (km_row){rows->values + row * rows->stride,
                    km_is_narrow(type) && rows->scales ? rows->scales[row] : 1};
}

/* The bytes that the values of one dense row take. */
KM_INLINE int64_t km_row_bytes(const km_rows *rows) {
    return rows->columns * km_elements[rows->type].size;
}

/* The centering and scaling that gives scaled coordinates: (x - origin) * scale, in float32. It
 * keeps the rounding errors of the filters small, and so affects speed alone, never a result. */
typedef struct {
    double *origin;      /* [columns], padded with zeros to whole panels */
    float *origin_float; /* the same numbers, when the rows compute as float32 */
    double scale;        /* a power of two */
} km_scaling;

/* An absolute error that every bound on a squared distance allows for. It covers underflow in
 * float32 and, with scales up to KM_MAX_SCALE, in the reference formula. */
#define KM_UNDERFLOW 0x1p-80f

/* How a filter holds vectors. A quantized vector is int8 or int16 multiples of its own step. */
typedef enum { KM_FLOAT32, KM_INT8, KM_INT16, KM_SPARSE, KM_FORMS } km_form;

KM_INLINE int km_is_quantized(km_form form) { return form == KM_INT8 || form == KM_INT16; }
KM_INLINE int km_entry_size(km_form form) { return form == KM_INT8 ? 1 : form == KM_INT16 ? 2 : 4; }

/* Without VNNI, x86 multiplies int8 in pairs of columns, whose sum saturates at 32,767. The mean of
 * a center's pair is therefore within KM_PAIR_LIMIT, as 2 * 255 * 64 is less. The pairs are added
 * up in int16 over a run of KM_RUN columns (filter/microkernel.h). */
#define KM_PAIR_LIMIT 64
enum { KM_RUN = 64 };

/* Rows in scaled coordinates, packed for a filter. Each sits in a numbered slot. */
typedef struct {
    char *values;           /* [slots][stride], int8 offset by 128; sparse: by `starts` */
    int64_t stride;         /* bytes; holds a whole number of panels of entries */
    float *norms;           /* [slots] squared lengths, or KM_OUT_OF_RANGE_NORM */
    float *errors;          /* [slots] quantized: the residual's length; else the rounding rate */
    float *steps;           /* [slots] quantized: the value of one unit */
    const int32_t *indices; /* sparse, as in km_rows */
    const int64_t *starts;
} km_pack;

/* Centers packed for a filter. Each sits at a numbered position; `width` consecutive positions
 * form a group. Positions past the last center hold padding, which no row is near. */
typedef struct {
    int64_t count, columns, width, groups;
    float *floats; /* [panels][columns][KM_PANEL], times -2 */
    km_form quantized_form;
    char *quantized;      /* [panels][4 bytes of columns][KM_PANEL][4], signed */
    int paired;           /* if so, `quantized` is [panels][columns / 8][2][4][2][8] */
    float *norms;         /* [positions] */
    float *steps;         /* [positions] the value of one quantized unit, times -2 */
    int32_t *biases;      /* [panels][runs][KM_PANEL] cancels the offset of the rows' int8 */
    float *group_errors;  /* [groups] the longest residual */
    float *group_lengths; /* [groups] the longest center */
} km_panels;

/* How far the centers have drifted, in scaled coordinates and rounded up. */
typedef struct {
    int epoch;           /* of this pass: below KM_EPOCHS */
    const float *last;   /* [positions] since the last pass */
    const float *groups; /* [groups][KM_EPOCHS] the most that any one has since each epoch */
} km_drifts;

/* Memory that the next block will read. A filter prefetches `step` bytes of it for every
 * KM_AHEAD_ROWS (row, group) pairs that it computes. */
enum { KM_AHEAD = 2, KM_AHEAD_ROWS = 16 };
typedef struct {
    const char *at, *end;
    int64_t step;
} km_ahead;

/* A block of rows with its bounds, which are distances in scaled coordinates, not squared.
 *
 * The invariant: row i is at most upper[i] from the center at positions[i]. Its lower bound for a
 * group carries, in its lowest bits, the epoch in which it was computed. In that epoch it held for
 * every other center of the group. */
typedef struct {
    int32_t count;
    int epoch;
    int32_t *positions; /* [count, in whole panels] */
    float *upper;       /* likewise */
    float *lower;       /* [panels of rows][groups][KM_PANEL] */
    int drops_bounds;   /* if so, the rows that a filter decides get only their positions */

    /* The pending rows, whose nearest center is not yet known: as a list, and as a mask for each
     * vector of rows. `candidate_masks` marks those of them for which a group is a candidate, that
     * is, cannot be ruled out. */
    int32_t pending_count, pending[KM_LIST];
    uint16_t pending_masks[KM_BLOCK / 4];
    uint16_t *candidate_masks; /* [vectors][groups] */

    /* If the pending rows have met their own groups first: each one's group, and its two least
     * tagged distances there. */
    int has_met_own;
    int32_t own_groups[KM_BLOCK], own_least[KM_BLOCK], own_next[KM_BLOCK];

    /* What a filter leaves for the shortlist, and its scratch. */
    int32_t live_count, live[KM_BLOCK / 4 + 1]; /* the vectors that have pending rows */
    int32_t slots[KM_BLOCK];                    /* of each pending row */
    int32_t leaders[KM_BLOCK];                  /* its best position when the filter ended */
    km_ahead ahead[KM_AHEAD];
    int32_t *cursors;      /* [2][groups] */
    int32_t *least, *next; /* [groups * count + a panel] */
} km_block;

KM_INLINE float *km_lower(const km_block *block, int64_t groups, int32_t row, int64_t group) {
    return block->lower + (row & -KM_PANEL) * groups + group * KM_PANEL + (row & (KM_PANEL - 1));
}

/* The floats that the gaps from one center to all groups take (filter/own_group.h). */
KM_INLINE int64_t km_gaps_stride(int64_t groups) { return km_round_up(groups, KM_PANEL); }

/* Rows of a block, each with the position of a center. */
typedef struct {
    int32_t count, *rows, *positions;
} km_pairs;

/* A row that leaves one cluster's sums and joins another's. Either may be NULL. */
typedef struct {
    int64_t row;
    int64_t *leaves, *joins; /* [limbs][columns, padded to KM_EXACT_LANES] */
} km_move;

/* Up to KM_SPAN positions from the start of a panel, and the factors that turn a squared distance
 * from one of them into a cost: `leave` for a row's own center, and `join` for any other. */
enum { KM_SPAN = 256 };
typedef struct {
    int32_t start, width;
    const float *join, *leave; /* [positions] */
    const int32_t *own;        /* [slots] the position of each row's center, or -1 */
} km_cost_span;

/* The centers that may be among one row's several nearest. Distances are squared and scaled. */
typedef struct {
    int32_t *positions; /* [count] ascending */
    float *low, *high;  /* [count] bounds on each distance */
    int32_t count;
    float bound; /* on the distance of the last center that is wanted; at first, KM_HUGE */
} km_nearest_list;

/* Centers that may be nearest somewhere in a box. */
typedef struct {
    int32_t count;
    int64_t stride;     /* at least `count` plus a panel */
    float *coordinates; /* [columns][stride] */
    int32_t *ids;       /* [stride] ascending */
} km_candidates;

typedef struct {
    float low[KM_BOX_COLUMNS], high[KM_BOX_COLUMNS];
} km_box;

/* What up to KM_PANEL candidates for the next seed could gain on a block of rows. */
typedef struct {
    float low[KM_PANEL], high[KM_PANEL];
    int32_t count;                   /* rows that some candidate may improve */
    uint16_t *rows;                  /* [count] out */
    uint16_t *masks;                 /* [count] out: which candidates may */
    float (*approx_dists)[KM_PANEL]; /* [rows + a panel] scratch */
} km_gains;

/* The dual potentials of a size-constrained assignment: what each center adds to the cost of a row.
 * Arrays are [count, in whole panels]. Padding has an infinite potential. */
typedef struct {
    int32_t count;
    const float *low, *high; /* bounds on each; `high` is infinite for a center out of range */
} km_potentials;

/* With D a row's squared distance and A its approximate distance, rate * D lies between rate_low *
 * A and rate_high * A, but for two slacks that add up to `slack`. */
typedef struct {
    float rate_low, rate_high, slack;
} km_row_terms;

/* matrix/pairwise.h defines these. */
typedef enum {
    KM_EUCLIDEAN,
    KM_MANHATTAN,
    KM_COSINE,
    KM_GIVEN,
    KM_SQUARED,
    KM_CORRELATION,
    /* From here on, exact/metric_formulas.h has the formula. */
    KM_HAVERSINE,
    KM_CHEBYSHEV,
    KM_MINKOWSKI,
    KM_HAMMING,
    KM_JACCARD,
    KM_CANBERRA,
    KM_GOWER,
    KM_BRAY_CURTIS
} km_metric;

/* A center's squared length, as a compensated sum in each lane. */
typedef struct {
    double high[KM_EXACT_LANES], low[KM_EXACT_LANES];
} km_sq_norm;

/* Where a block of results goes: float32 or float64 values, with `step` from one row to the next.
 */
typedef struct {
    km_element type;
    void *values;
    int64_t step;
} km_output;

/* The distance_block kernel takes so many dense rows at a time, and widens them in so many doubles.
 */
enum { KM_DISTANCE_ROWS = 4 };
KM_INLINE int64_t km_distance_scratch(int64_t columns) {
    return KM_DISTANCE_ROWS * km_round_up(columns, 8);
}

/* A row in k-medoids (a client, as facility location calls it), with its distances to its two
 * nearest medoids. */
typedef struct {
    double nearest, second, weight;
    int32_t nearest_slot, second_slot;
} km_client;

/* A neighbor search compares a batch of queries, one in each lane, with a run of consecutive rows.
 * A set of lanes is the bits of a uint64, and a set of a run's rows those of a uint32. Eight lanes
 * are an octet. Rows of at most KM_SHORT_ROW columns have kernels for each width. */
enum { KM_BATCH = 64, KM_OCTETS = KM_BATCH / 8, KM_ROW_RUN = 32, KM_SHORT_ROW = KM_EXACT_LANES };

typedef struct {
    km_metric metric;
    int64_t columns;
    double *panels;         /* [KM_OCTETS][columns][8] the queries, or NULL */
    double radii[KM_BATCH]; /* a row counts if its distance is at most this */
} km_lanes;

/* The distances from a run of rows to an octet. */
typedef double km_run_distances[KM_ROW_RUN][8];

/* The hyperplane between two centers. Vectors are [columns, in whole panels], padded with zeros.
 * The float32 pair may be NULL. */
enum { KM_PLANE_PADDING = 48 };
typedef struct {
    const double *origin, *normal;
    const float *origin_float, *normal_float;
    double level, scale;
} km_plane;

#endif
