/* Loopy belief propagation (Pearl 1988) over must-link and cannot-link pairs, each of which is
 * wrong with a small probability. It gives every row's cluster probabilities, given its own
 * evidence and all pairs. They are exact where the pairs form no cycle. SemiSupervisedClustering
 * uses it as the E-step of its models, and to find the pairs that it believes are wrong.
 *
 * A pair has two ends, numbered 2 * pair and 2 * pair + 1. The cavity of an end is the
 * distribution of that end's row without this pair. Rows are updated in order, on one thread. */
#ifndef KM_BELIEF_PROPAGATION_H
#define KM_BELIEF_PROPAGATION_H

#include "core/context.h"

typedef struct {
    int64_t rows, clusters;
    const int64_t *starts;  /* [rows + 1]: where each row's ends lie in `ends` */
    const int64_t *ends;    /* [2 * pairs] */
    const uint8_t *is_must; /* [pairs] */
    double error_rate;      /* above 0 and below 1/2 */
} km_pair_graph;

/* Runs `sweeps` passes over the rows. `evidence` and `beliefs` (out) are [rows][clusters], and each
 * row has some positive evidence. `cavities` [2 * pairs][clusters] is read and updated. */
void km_propagate_beliefs(km_context *context, km_pair_graph graph, const double *evidence,
                          int sweeps, double *cavities, double *beliefs);

#endif
