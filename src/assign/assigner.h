/* The assignment step of Lloyd's algorithm: the nearest center of every row, pass after pass.
 *
 * An assigner holds the centers, and the strategy (strategy.h) that it chose for them. What is kept
 * about rows lies in chunks. A pass is one km_assigner_move, and then one km_assigner_label for
 * each chunk. Rows that are all in memory are a single chunk, which the assigner keeps itself, so
 * that km_assigner_assign is a whole pass. bindings/assign.pxi offers this to Python. */
#ifndef KM_ASSIGNER_H
#define KM_ASSIGNER_H

#include "assign/strategy.h"

typedef struct {
    km_data *data;
    km_chunk own; /* of the rows in `data`; the assigner owns its memory */
    km_allowed allowed;
    int64_t passes;
    km_chunk_limits limits;

    km_plan plan;
    km_points points;
    const km_strategy *strategy; /* NULL before the first centers */
    void *state;                 /* the strategy's */
    km_work work;                /* out: since the last move */
} km_assigner;

/* Borrows `data` and labels [rows], which km_assigner_assign fills. `passes` says about how many
 * will follow. With limits, the rows come in dense chunks, and `data` is a sample of them that sets
 * the centering and scaling for all. */
km_assigner km_assigner_new(km_data *data, int32_t *labels, km_allowed allowed, int64_t passes,
                            km_chunk_limits limits);
void km_assigner_free(km_assigner *assigner);

/* Takes the next centers [count][columns], which must stay alive and unchanged until the move after
 * this one has returned. Any centers are legal, but a change in their number voids every chunk. */
void km_assigner_move(km_context *context, km_assigner *assigner, const double *centers,
                      int64_t count);

/* The 4-byte words of memory that a chunk of so many rows can use, after the first move. */
int64_t km_assigner_memory_size(const km_assigner *assigner, int64_t rows);

/* Updates a chunk from its rows. It stays known only if this is done once after every move. */
void km_assigner_label(km_context *context, km_assigner *assigner, const km_chunk *chunk,
                       km_data *data);

/* Does the same without the rows, if the chunk's memory suffices. Returns whether it does. */
int km_assigner_label_unread(km_context *context, km_assigner *assigner, const km_chunk *chunk);

/* Moves to these centers, and labels the assigner's own rows. */
void km_assigner_assign(km_context *context, km_assigner *assigner, const double *centers,
                        int64_t count);

/* The same when the labels are already right, and sq_dists [rows] holds their squared distances. */
void km_assigner_adopt(km_context *context, km_assigner *assigner, const double *centers,
                       int64_t count, const double *sq_dists);

#endif
