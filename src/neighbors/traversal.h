/* One thread's traversal of the k-d tree, for one batch of queries at a time. Only search.c uses
 * it. */
#ifndef KM_NEIGHBOR_TRAVERSAL_H
#define KM_NEIGHBOR_TRAVERSAL_H

#include "neighbors/search.h"

/* How a leaf's distances are found. */
typedef enum { KM_BY_SHORT_KERNEL, KM_BY_FILTER, KM_BY_TILES, KM_FROM_MATRIX } km_leaf_method;

typedef struct {
    km_context *context;
    const km_search_index *index;
    km_queries queries;
    km_space space; /* of the queries */
    double radius;
    km_visitor visitor;
    void *job;
    km_leaf_method method;
    int width;          /* the most lanes of a batch */
    int32_t *leaves;    /* [queries] of new rows, or NULL: each one's leaf */
    int32_t *by_leaf;   /* [queries] those rows in the order of their leaves */
    km_batch **batches; /* [threads] from km_traversal_open, or NULL */
} km_search_job;

/* Allocates a thread's state, whose batch it stores in `batches`. Returns that batch, or NULL on
 * failure. A stored batch must be closed in either case. */
km_batch *km_traversal_open(const km_search_job *search, int thread);
void km_traversal_close(km_batch *batch);

/* Searches from the batch's `queries`, which the caller has set along with their `count`. */
void km_traverse(km_batch *batch);

#endif
