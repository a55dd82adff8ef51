#include "constrained/priced_assign.h"

#include <math.h>
#include <string.h>

#include "kernels/filter/error_bounds.h"

enum {
    TASK_READINGS = 8,
    MOST_ARCS = 16, /* an item with more rivals lists none */
    QUOTA_ROOM = 3  /* margins are guesses, so a survey may list this many times its quota */
};

/* Costs this close, relative to their terms, differ by the rounding of the prices alone. */
#define TIE 0x1p-46
/* Bounds in float32 are widened by this share, and by this amount, for their own rounding. */
#define WIDENING 0x1p-20f
#define UNDERFLOW 0x1p-100
#define LARGEST_PRICE 0x1p100
#define SMALLEST_RATE 0x1p-60

typedef struct {
    double key;
    int32_t item, from, to;
} finding;

struct km_surveyor {
    float *floors; /* [from][stride] at most the extra cost of every arc not listed */
    finding *found;
    int64_t *loads, *rivals; /* [clusters] the latter: how often each was a rival */
    int32_t *list;
    double *squares;
    int64_t found_count, room, changed;
    int started;
    char padding[48]; /* CPUs fetch cache lines in pairs */
};

typedef struct {
    km_context *context;
    km_survey *survey;
    km_items *items;
    const double *prices;
    km_potentials bounds;
    int keeps_ties, threads;
} survey_job;

/* Arcs into one cluster. Paths use a few times the root of its size, and a scan reads all of it. */
static double quota(const km_items *items) {
    const double size = (double)items->count / items->clusters;
    return 12 * sqrt(size) + size / 50;
}

int64_t km_survey_room(const km_items *items) {
    return 1024 + (int64_t)(QUOTA_ROOM * quota(items) * items->clusters);
}

static void start(const survey_job *job, km_surveyor *own) {
    km_context *context = job->context;
    const int64_t k = job->items->clusters, stride = job->items->gauge.stride;
    if (!own->floors) {
        own->room = km_survey_room(job->items) / KM_MAX(1, job->threads / 2);
        own->floors = km_allocate(context, k * stride, sizeof *own->floors);
        own->found = km_allocate(context, own->room, sizeof *own->found);
        own->loads = km_allocate(context, 2 * k, sizeof *own->loads);
        own->list = km_allocate(context, k + KM_PANEL, sizeof *own->list);
        own->squares = km_allocate(context, k, sizeof *own->squares);
    }
    if (context->status) return;
    own->rivals = own->loads + k;
    memset(own->loads, 0, 2 * (size_t)k * sizeof *own->loads);
    for (int64_t i = 0; i < k * stride; i++) own->floors[i] = INFINITY;
    own->found_count = own->changed = 0, own->started = 1;
}

/* Returns the cheapest of an item's listed clusters, and takes the arcs to the others. */
static int32_t judge(const survey_job *job, km_surveyor *own, int32_t item, int32_t count,
                     float *extras) {
    const km_items *items = job->items;
    const double rate = km_rate(items, item), *squares = own->squares;
    km_interval_filter_verify(job->context->kernels, &items->gauge, items->rows[item], own->list, count,
                     own->squares);
    int32_t best = 0, held = KM_NONE;
    double least = INFINITY;
    for (int32_t i = 0; i < count; i++) {
        const double cost = rate * squares[i] + job->prices[own->list[i]];
        if (cost < least || (cost == least && squares[i] < squares[best])) best = i, least = cost;
        if (job->keeps_ties && own->list[i] == items->labels[item]) held = i;
    }
    if (held != KM_NONE) {
        const double cost = rate * squares[held], price = job->prices[own->list[held]];
        if (cost + price - least <= TIE * (cost + fabs(price))) best = held;
    }
    const int lists = count <= MOST_ARCS && own->found_count + count <= own->room;
    for (int32_t i = 0; i < count; i++) {
        if (i == best) continue;
        own->rivals[own->list[i]]++;
        if (!lists) continue;
        own->found[own->found_count++] =
            (finding){rate * (squares[i] - squares[best]), item, own->list[best], own->list[i]};
        extras[own->list[i]] = INFINITY;
    }
    return own->list[best];
}

/* A row that no filter has read, or a wild one, has every center as a rival. */
static km_row_terms terms_of(const km_interval_batch *reading, int32_t i, double rate) {
    const float norm = reading->pack ? reading->pack->norms[reading->slots[i]] : -1;
    if (norm < 0) return (km_row_terms){0, 0, INFINITY};
    const float error = reading->pack->errors[reading->slots[i]];
    const float low = rate < SMALLEST_RATE ? 0 : (float)rate * (1 - WIDENING);
    const float high =
        (float)KM_MAX(rate, SMALLEST_RATE) * (1 + WIDENING) * (1 + KM_GROW_RATE * error);
    return (km_row_terms){low * (1 - KM_SHRINK_RATE * error), high,
                          2 * high * km_slack(norm, error)};
}

static void survey_task(void *argument, int64_t task, int thread) {
    const survey_job *job = argument;
    const km_kernels *kernels = job->context->kernels;
    km_items *items = job->items;
    const km_interval_filter *gauge = &items->gauge;
    km_surveyor *own = job->survey->surveyors + thread;
    if (!own->started) start(job, own);
    const int64_t size = TASK_READINGS * gauge->rows, end = KM_MIN(items->count, (task + 1) * size);
    for (int64_t first = task * size; first < end; first += gauge->rows) {
        const int32_t count = (int32_t)KM_MIN(gauge->rows, end - first);
        const km_interval_batch *reading =
            km_interval_filter_run(job->context, gauge, thread, items->rows + first, count, 1);
        if (!reading) return;
        km_row_terms terms[KM_INTERVAL_ROWS];
        int32_t labels[KM_INTERVAL_ROWS];
        for (int32_t i = 0; i < count; i++)
            terms[i] = terms_of(reading, i, km_rate(items, (int32_t)first + i));
        kernels->priced_argmin(reading->low, terms, count, &job->bounds, own->floors, labels);
        for (int32_t i = 0, item = (int32_t)first; i < count; i++, item++) {
            if (labels[i] < 0) {
                float *extras = reading->low + i * gauge->stride;
                labels[i] =
                    judge(job, own, item, kernels->priced_candidates(extras, &job->bounds, own->list), extras);
                kernels->keep_least(own->floors + labels[i] * gauge->stride, extras,
                                    items->clusters);
            }
            own->changed += labels[i] != items->labels[item];
            own->loads[labels[i]] += km_supply(items, item);
            items->labels[item] = labels[i];
        }
    }
}

/* out [4][stride] holds the result, which is in the frame. */
static km_potentials bound_prices(const km_items *items, const double *prices,
                                  const double *margins, float *out) {
    const km_interval_filter *gauge = &items->gauge;
    const int64_t stride = gauge->stride, k = items->clusters;
    float *low = out, *high = out + stride, *within = high + stride, *marks = within + stride;
    for (int64_t c = 0; c < k; c++) {
        const double price = prices[c] / gauge->unit;
        const double in_range = KM_MAX(-LARGEST_PRICE, KM_MIN(price, LARGEST_PRICE));
        const double slack = WIDENING * fabs(in_range) + UNDERFLOW;
        const int is_out_of_range =
            gauge->centers.order && gauge->centers.panels.norms[c] >= KM_MAX_TRUSTED_APPROX;
        low[c] = price < in_range ? -INFINITY : (float)(in_range - slack);
        high[c] = price > in_range || is_out_of_range ? INFINITY : (float)(in_range + slack);
        within[c] = (float)(KM_MIN(margins[c] / gauge->unit, LARGEST_PRICE) + UNDERFLOW);
        marks[c] = (float)(k + c);
    }
    for (int64_t c = k; c < stride; c++)
        low[c] = marks[c] = 0, high[c] = INFINITY, within[c] = -INFINITY;
    return (km_potentials){items->clusters, low, high, within, marks};
}

static int64_t merge(const survey_job *job, km_arcs *arcs) {
    km_items *items = job->items;
    km_surveyor *surveyors = job->survey->surveyors, *end = surveyors + job->survey->threads;
    const int64_t k = items->clusters, stride = items->gauge.stride;
    const double *prices = job->prices;
    while (!surveyors->started) surveyors++;
    km_surveyor *all = surveyors;
    for (km_surveyor *own = all + 1; own < end; own++) {
        for (int64_t from = 0; own->started && from < k; from++) {
            job->context->kernels->keep_least(all->floors + from * stride,
                                              own->floors + from * stride, (int32_t)k);
            all->loads[from] += own->loads[from];
            all->rivals[from] += own->rivals[from];
        }
    }
    km_arcs_clear(arcs);
    for (int64_t from = 0; from < k; from++) {
        for (int64_t to = 0; to < k; to++) {
            const double extra = all->floors[from * stride + to] * items->gauge.unit;
            const double floor =
                all->floors[from * stride + to] < INFINITY ? KM_MIN(extra, 0x1p1000) : extra;
            km_arcs_set_floor(arcs, from * k + to, floor + (prices[from] - prices[to]));
        }
        items->loads[from] = all->loads[from];
        const double growth = quota(items) / (double)(1 + all->rivals[from]);
        job->survey->margins[from] = KM_MIN(
            job->survey->margins[from] * KM_MAX(0.125, KM_MIN(growth, 2)) + 0x1p-1000, 0x1p1000);
    }
    for (km_surveyor *own = all; own < end; own++) {
        for (int64_t i = 0; own->started && i < own->found_count; i++)
            km_arcs_expect(arcs, own->found[i].from * k + own->found[i].to);
    }
    km_arcs_reserve(arcs);
    int64_t changed = 0;
    for (km_surveyor *own = all; own < end; own++) {
        for (int64_t i = 0; own->started && i < own->found_count; i++) {
            const finding arc = own->found[i];
            km_arcs_place(arcs, arc.from * k + arc.to, arc.key, arc.item);
        }
        changed += own->started ? own->changed : 0;
        own->started = 0;
    }
    return changed;
}

int64_t km_survey_run(km_context *context, km_survey *survey, km_arcs *arcs, const double *prices,
                      int keeps_ties) {
    km_items *items = arcs->items;
    const km_interval_filter *gauge = &items->gauge;
    if (!survey->surveyors) {
        survey->threads = context->threads;
        survey->surveyors = km_allocate_zeros(context, survey->threads, sizeof *survey->surveyors);
    }
    float *bounds = km_allocate(context, 4 * gauge->stride, sizeof *bounds);
    if (context->status) {
        km_free(bounds);
        return 0;
    }
    const double cycles =
        items->count * (km_interval_filter_cycles(context->kernels, gauge) + items->clusters);
    survey_job job = {context,
                      survey,
                      items,
                      prices,
                      bound_prices(items, prices, survey->margins, bounds),
                      keeps_ties,
                      km_threads_for(context, cycles)};
    km_parallel_for(context, km_divide_up(items->count, TASK_READINGS * gauge->rows), cycles,
                    survey_task, &job);
    km_free(bounds);
    return context->status ? 0 : merge(&job, arcs);
}

void km_survey_free(km_survey *survey) {
    for (int t = 0; survey->surveyors && t < survey->threads; t++) {
        km_surveyor *own = survey->surveyors + t;
        km_free(own->floors);
        km_free(own->found);
        km_free(own->loads);
        km_free(own->list);
        km_free(own->squares);
    }
    km_free(survey->surveyors);
}
