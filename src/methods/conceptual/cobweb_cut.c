/* Cutting the tree of cobweb.h into a given number of clusters. A node may have any number of
 * children, and early rows may have shaped the top of the tree badly. So the cut goes deeper than
 * it needs to, and agglomerative clustering joins the subtrees again. */
#include <string.h>

#include "methods/conceptual/cobweb.h"

typedef struct {
    int32_t node;
    int32_t partner; /* the part that it is cheapest to join, or -1 if that is not known */
    double gain;     /* of opening the node, for each part that this adds */
    double score, loss;
} part;

static part part_of(const km_concept_tree *tree, int32_t node) {
    const km_concept_layout *layout = &tree->layout;
    const int32_t start = tree->starts[node], end = tree->starts[node + 1];
    const double score = km_concept_score(layout, tree->concepts + node * layout->width);
    double gain = -score;
    for (int32_t child = start; child < end; child++)
        gain += km_concept_score(layout, tree->concepts + child * layout->width);
    return (part){node, -1, start < end ? gain / (end - start - 1) : -HUGE_VAL, score, 0};
}

static int32_t open_nodes(km_context *context, const km_concept_tree *tree, int32_t wanted,
                          part *parts) {
    int32_t count = 1;
    parts[0] = part_of(tree, 0);
    while (count < wanted && !km_stopped(context, 0)) {
        int32_t best = 0;
        for (int32_t at = 1; at < count; at++) {
            if (parts[at].gain > parts[best].gain + KM_SCORE_TIE) best = at;
        }
        const int32_t start = tree->starts[parts[best].node];
        const int32_t end = tree->starts[parts[best].node + 1];
        if (start == end) break;
        parts[best] = part_of(tree, start);
        for (int32_t child = start + 1; child < end; child++) parts[count++] = part_of(tree, child);
    }
    return count;
}

/* Finds the partner of one part, and offers that part as a partner to the others. */
static void find_partner(const km_concept_layout *layout, const double *concepts, part *parts,
                         int32_t count, int32_t own, double *scratch) {
    for (int32_t other = 0; other < count; other++) {
        if (other == own) continue;
        km_concept_union(layout, concepts + own * layout->width, concepts + other * layout->width,
                         scratch);
        const double loss =
            parts[own].score + parts[other].score - km_concept_score(layout, scratch);
        if (parts[own].partner < 0 || loss < parts[own].loss - KM_SCORE_TIE)
            parts[own].partner = other, parts[own].loss = loss;
        if (parts[other].partner >= 0 && loss < parts[other].loss - KM_SCORE_TIE)
            parts[other].partner = own, parts[other].loss = loss;
    }
}

/* Joins a part with its partner, and moves the last part into the place that this frees. */
static void join(const km_concept_layout *layout, double *concepts, part *parts, int32_t count,
                 int32_t own) {
    const int32_t kept = KM_MIN(own, parts[own].partner), freed = KM_MAX(own, parts[own].partner);
    double *joined = concepts + kept * layout->width, *spare = concepts + freed * layout->width;
    km_concept_union(layout, joined, spare, joined);
    parts[kept].score = km_concept_score(layout, joined);
    parts[kept].partner = -1;
    memmove(spare, concepts + (count - 1) * layout->width, (size_t)layout->width * sizeof *spare);
    parts[freed] = parts[count - 1];
    for (int32_t at = 0; at < count - 1; at++) {
        if (parts[at].partner == kept || parts[at].partner == freed) parts[at].partner = -1;
        if (parts[at].partner == count - 1) parts[at].partner = freed;
    }
}

int32_t km_cut_concepts(km_context *context, const km_concept_tree *tree, int32_t wanted,
                        int32_t clusters, double *out) {
    KM_ASSERT(0 < clusters && clusters <= wanted);
    const km_concept_layout *layout = &tree->layout;
    part *parts = km_allocate(context, (int64_t)wanted + KM_MOST_CHILDREN, sizeof *parts);
    double *scratch = km_allocate(context, layout->width, sizeof *scratch);
    int32_t count = context->status == KM_OK ? open_nodes(context, tree, wanted, parts) : 0;
    for (int32_t at = 0; at < count; at++) {
        memcpy(out + at * layout->width, tree->concepts + parts[at].node * layout->width,
               (size_t)layout->width * sizeof *out);
    }
    for (; count > clusters; count--) {
        for (int32_t at = 0; at < count; at++) {
            if (parts[at].partner < 0 && !km_stopped(context, 0))
                find_partner(layout, out, parts, count, at, scratch);
        }
        if (context->status != KM_OK) break;
        int32_t best = 0;
        for (int32_t at = 1; at < count; at++) {
            if (parts[at].loss < parts[best].loss - KM_SCORE_TIE) best = at;
        }
        join(layout, out, parts, count, best);
    }
    km_free(parts), km_free(scratch);
    return count;
}
