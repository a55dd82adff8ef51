/* The buffers that the kernels work on. */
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

/* The tree that combines the lanes of the reference formula. */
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
} km_rows;

/* The bytes that the values of one dense row take. */
KM_INLINE int64_t km_row_bytes(const km_rows *rows) {
    return rows->columns * km_elements[rows->type].size;
}

/* The coordinates of the filters: (x - origin) * scale, in float32. The frame affects speed
 * alone, never a result. */
typedef struct {
    double *origin;      /* [columns], padded with zeros to whole panels */
    float *origin_float; /* the same numbers, when the rows are float32 */
    double scale;        /* a power of two */
} km_scaling;

/* Covers underflow in float32 and, with scales up to KM_MAX_SCALE, in the reference formula. */
#define KM_UNDERFLOW 0x1p-80f

/* How a filter holds vectors. Bytes and words are codes: int8 and int16 multiples of a step. */
typedef enum { KM_FLOAT32, KM_INT8, KM_INT16, KM_SPARSE, KM_FORMS } km_form;

KM_INLINE int km_is_quantized(km_form form) { return form == KM_INT8 || form == KM_INT16; }
KM_INLINE int km_entry_size(km_form form) { return form == KM_INT8 ? 1 : form == KM_INT16 ? 2 : 4; }

/* Vectors in the frame, ready for a filter. Each sits in a numbered slot. */
typedef struct {
    char *values;           /* [slots][stride], bytes offset by 128; sparse: by `starts` */
    int64_t stride;         /* bytes; holds a whole number of panels of entries */
    float *norms;           /* [slots] squared lengths, or KM_OUT_OF_RANGE_NORM */
    float *errors;          /* [slots] codes: length of the residual; otherwise the rounding rate */
    float *steps;           /* [slots] codes: the value of one unit */
    const int32_t *indices; /* sparse, as in km_rows */
    const int64_t *starts;
} km_pack;

/* Centers ready for a filter. Each sits at a numbered position; `width` consecutive positions
 * form a group. Positions past the last center hold padding, which no row is near. */
typedef struct {
    int64_t count, columns, width, groups;
    float *floats; /* [panels][columns][KM_PANEL], times -2 */
    km_form quantized_form;
    char *quantized;      /* [panels][4 bytes of columns][KM_PANEL][4], signed */
    int paired;           /* where a group is one vector: codes [panels][columns / 8][2][4][2][8] */
    float *norms;         /* [positions] */
    float *steps;         /* [positions] the value of one unit of a code, times -2 */
    int32_t *biases;      /* [positions] cancels the offset of the rows' bytes */
    float *group_errors;  /* [groups] the longest residual */
    float *group_lengths; /* [groups] the longest center */
} km_panels;

/* How far the centers have drifted, in the frame and rounded up. */
typedef struct {
    int epoch;           /* of this pass: below KM_EPOCHS */
    const float *last;   /* [positions] since the last pass */
    const float *groups; /* [groups][KM_EPOCHS] the most that any one has since each epoch */
} km_drifts;

/* Memory that the next block will read. A filter asks for `step` bytes of it for every
 * KM_AHEAD_ROWS (row, group) pairs that it computes. */
enum { KM_AHEAD = 2, KM_AHEAD_ROWS = 16 };
typedef struct {
    const char *at, *end;
    int64_t step;
} km_ahead;

/* A block of rows with its bounds, which are distances in the frame. The invariant: row i is at
 * most upper[i] from the center at positions[i]. Its lower bound for a group, which carries the
 * epoch of its making in its lowest bits, held then for every other center of the group. */
typedef struct {
    int32_t count;
    int epoch;
    int32_t *positions; /* [count, in whole panels] */
    float *upper;       /* likewise */
    float *lower;       /* [panels of rows][groups][KM_PANEL] */

    /* The rows whose nearest center is in doubt: as a list, and as a mask for each vector of
     * rows. `candidate_masks` marks, among them, those that cannot rule out each group. */
    int32_t pending_count, pending[KM_LIST];
    uint16_t pending_masks[KM_BLOCK / 4];
    uint16_t *candidate_masks; /* [vectors][groups] */

    /* What a filter leaves for the shortlist, and its scratch. */
    int32_t live_count, live[KM_BLOCK / 4 + 1]; /* the vectors that have pending rows */
    int32_t slots[KM_BLOCK];                    /* of each pending row */
    int32_t leaders[KM_BLOCK];                  /* its position when the filter ended */
    km_ahead ahead[KM_AHEAD];
    int32_t *cursors;      /* [groups] */
    int32_t *least, *next; /* [groups * count + a panel] */
} km_block;

KM_INLINE float *km_lower(const km_block *block, int64_t groups, int32_t row, int64_t group) {
    return block->lower + (row & -KM_PANEL) * groups + group * KM_PANEL + (row & (KM_PANEL - 1));
}

/* Rows of a block, each with the position of a center. */
typedef struct {
    int32_t count, *rows, *positions;
} km_pairs;

/* A row that leaves one cluster's sums and joins another's. Either may be NULL. */
typedef struct {
    int64_t row;
    int64_t *leaves, *joins; /* [limbs][columns, padded to KM_EXACT_LANES] */
} km_move;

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

/* Arrays are [count, in whole panels]. Padding is infinitely dear, and within no margin. */
typedef struct {
    int32_t count;
    const float *low, *high; /* each center's price; from above it is infinite for a wild center */
    const float *margins;    /* positive */
    const float *marks;      /* count + the center's number */
} km_potentials;

/* A row's rate * D lies between rate_low * key and rate_high * key, but for two slacks that add up
 * to `slack`. */
typedef struct {
    float rate_low, rate_high, slack;
} km_row_terms;

/* matrix/pairwise.h defines these. */
typedef enum { KM_EUCLIDEAN, KM_MANHATTAN, KM_COSINE, KM_GIVEN, KM_SQUARED } km_metric;

/* A row, with its distances to its two nearest medoids. */
typedef struct {
    double nearest, second, weight;
    int32_t nearest_slot, second_slot;
} km_client;

/* Vectors are [columns, in whole panels], padded with zeros. The float32 pair may be NULL. */
enum { KM_PLANE_PADDING = 48 };
typedef struct {
    const double *origin, *normal;
    const float *origin_float, *normal_float;
    double level, scale;
} km_plane;

#endif
