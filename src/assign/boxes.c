#include "assign/boxes.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

/* One thread's lists, one for each level. */
typedef struct {
    km_candidates levels[KM_LEVELS];
    km_work work;
} descent;

typedef struct {
    km_context *context;
    const km_data *data;
    const km_points *points;
    km_candidates all;
    km_box_labels *known;
    int fresh; /* nothing is known yet */
    int32_t *labels;
    descent **descents; /* [threads] */
} box_job;

static km_candidates new_candidates(km_context *context, int64_t count, int64_t columns) {
    const int64_t stride = km_round_up(count, KM_PANEL) + KM_PANEL;
    return (km_candidates){(int32_t)count, stride,
                           km_allocate_zeros(context, stride * columns, sizeof(float)),
                           km_allocate_zeros(context, stride, sizeof(int32_t))};
}

static void free_candidates(km_candidates *candidates) {
    km_free(candidates->coordinates);
    km_free(candidates->ids);
}

static int32_t nearest_by_reference(const box_job *job, int64_t row,
                                    const km_candidates *candidates) {
    double least = INFINITY, square;
    int32_t label = 0;
    for (int32_t c = 0; c < candidates->count; c++) {
        km_distances(job->context->kernels, &job->data->rows, row, NULL, 1, job->points, NULL,
                     candidates->ids[c], &square);
        if (square < least) least = square, label = candidates->ids[c];
    }
    return label;
}

static void label_leaf(const box_job *job, descent *own, int64_t leaf,
                       const km_candidates *candidates) {
    const km_kernels *kernels = job->context->kernels;
    const km_morton_tree *tree = job->data->tree;
    const int64_t columns = job->data->rows.columns;
    const int32_t owner = candidates->count == 1 ? candidates->ids[0] : -1;
    const int32_t *rows = tree->rows + leaf * KM_LEAF;
    int32_t *known = job->known->labels + leaf * KM_LEAF;
    int32_t labels[KM_LEAF], changed[KM_LEAF + KM_PANEL];
    if (job->fresh) {
        memset(known, -1, sizeof labels);
    } else if (owner >= 0 && owner == job->known->owners[leaf]) {
        return;
    }
    job->known->owners[leaf] = owner;
    if (owner >= 0) {
        for (int i = 0; i < KM_LEAF; i++) labels[i] = owner;
    } else {
        uint64_t candidate_masks =
            kernels->leaf(tree->coordinates + leaf * columns * KM_LEAF, tree->boxes[0] + leaf,
                          columns, candidates, labels);
        own->work.floats += KM_LEAF * (int64_t)candidates->count;
        for (int i = 0; candidate_masks; i++, candidate_masks >>= 1) {
            if (!(candidate_masks & 1)) continue;
            labels[i] = nearest_by_reference(job, rows[i], candidates);
            own->work.reference += candidates->count;
        }
    }
    const int32_t count = kernels->differences(known, labels, KM_LEAF, changed);
    for (int32_t i = 0; i < count; i++)
        job->labels[rows[changed[i]]] = known[changed[i]] = labels[changed[i]];
}

static void descend(const box_job *job, descent *own, int thread, int level, int64_t index,
                    const km_candidates *candidates) {
    const km_morton_tree *tree = job->data->tree;
    if (candidates->count > KM_BLOCK && km_stopped(job->context, thread)) return;
    if (candidates->count > 1) {
        job->context->kernels->filter_box(tree->boxes[level] + index, job->data->rows.columns,
                                          candidates, own->levels + level);
        own->work.floats += 4 * (int64_t)candidates->count; /* a test costs about four distances */
        candidates = own->levels + level;
    }
    if (level == 0) {
        label_leaf(job, own, index, candidates);
        return;
    }
    for (int64_t c = index * KM_FAN; c < KM_MIN(tree->counts[level - 1], (index + 1) * KM_FAN);
         c++) {
        descend(job, own, thread, level - 1, c, candidates);
    }
}

static void box_task(void *argument, int64_t top, int thread) {
    const box_job *job = argument;
    descent **own = job->descents + thread;
    if (!*own && (*own = km_allocate_zeros(job->context, 1, sizeof **own))) {
        for (int level = 0; level < KM_LEVELS; level++) {
            (*own)->levels[level] =
                new_candidates(job->context, job->all.count, job->data->rows.columns);
        }
    }
    if (!job->context->status) descend(job, *own, thread, KM_LEVELS - 1, top, &job->all);
}

/* Returns whether every center fits in the frame. */
static int list_all_centers(const box_job *job) {
    const km_scaling *scaling = &job->data->scaling;
    const int64_t columns = job->data->rows.columns;
    for (int32_t c = 0; c < job->all.count; c++) {
        job->all.ids[c] = c;
        for (int64_t j = 0; j < columns; j++) {
            const double value =
                (job->points->values[c * columns + j] - scaling->origin[j]) * scaling->scale;
            if (value * value > KM_MAX_CENTER_NORM) return 0;
            job->all.coordinates[j * job->all.stride + c] = (float)value;
        }
    }
    return 1;
}

int km_assign_by_boxes(km_context *context, km_data *data, const km_points *points,
                       km_box_labels *known, int32_t *labels, km_work *work) {
    km_data_tree(context, data);
    box_job job = {context, data,
                   points,  new_candidates(context, points->count, data->rows.columns),
                   known,   !known->labels,
                   labels,  km_allocate_zeros(context, context->threads, sizeof(descent *))};
    const int usable =
        !context->status && !data->tree->has_rows_out_of_range && list_all_centers(&job);
    if (usable) {
        const km_morton_tree *tree = data->tree;
        if (job.fresh) {
            known->labels = km_allocate(context, tree->counts[0] * KM_LEAF, sizeof(int32_t));
            known->owners = km_allocate(context, tree->counts[0], sizeof(int32_t));
        }
        km_parallel_for(context, tree->counts[KM_LEVELS - 1],
                        3 * (double)data->rows.count + 100 * (double)points->count, box_task, &job);
    }
    for (int t = 0; job.descents && t < context->threads; t++) {
        descent *own = job.descents[t];
        if (!own) continue;
        work->floats += own->work.floats;
        work->reference += own->work.reference;
        for (int level = 0; level < KM_LEVELS; level++) free_candidates(own->levels + level);
        km_free(own);
    }
    km_free(job.descents);
    free_candidates(&job.all);
    return usable;
}

void km_box_labels_free(km_box_labels *known) {
    km_free(known->labels);
    km_free(known->owners);
    *known = (km_box_labels){0};
}
