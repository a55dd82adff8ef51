/* Merges come by height, so their rows lie anywhere, and cache misses are the whole cost. Union by
 * size keeps the paths short, and the first two steps of each are prefetched. */
#include "methods/hierarchy/linkage_matrix.h"

enum { MERGES_AHEAD = 12 };

typedef struct {
    int32_t parent; /* or, in a root, minus the size of its set */
    uint32_t node;  /* of a root: its set's number in the dendrogram */
} member;

KM_INLINE int32_t root_of(member *members, int64_t row) {
    int32_t root = (int32_t)row;
    while (members[root].parent >= 0) root = members[root].parent;
    if (root != row) members[row].parent = root;
    return root;
}

void km_linkage_matrix(km_context *context, int32_t rows, const int64_t *pairs, double *matrix) {
    member *members = km_allocate(context, rows, sizeof *members);
    if (!members) return;
    for (int32_t row = 0; row < rows; row++) members[row] = (member){-1, (uint32_t)row};
    for (int64_t at = 0; at < rows - 1; at++, pairs += 2, matrix += 4) {
        for (int side = 0; side < 2 && at + 2 * MERGES_AHEAD < rows - 1; side++) {
            const int32_t parent = members[pairs[2 * MERGES_AHEAD + side]].parent;
            KM_PREFETCH((const char *)(members + pairs[4 * MERGES_AHEAD + side]));
            KM_PREFETCH((const char *)(members + KM_MAX(parent, 0)));
        }
        const int32_t a = root_of(members, pairs[0]), b = root_of(members, pairs[1]);
        KM_ASSERT(a != b);
        const member one = members[a], other = members[b];
        const int32_t larger = one.parent <= other.parent ? a : b;
        members[a ^ b ^ larger].parent = larger;
        members[larger] = (member){one.parent + other.parent, (uint32_t)(rows + at)};
        matrix[0] = KM_MIN(one.node, other.node), matrix[1] = KM_MAX(one.node, other.node);
        matrix[2] = 0, matrix[3] = -members[larger].parent;
    }
    km_free(members);
}
