/* The plan of the whole object round a peak, and of the slab that is its upper part. */
#include "detector.h"

#define SLAB_M 0.25f
#define CORE_RADIUS_M 0.33f

enum { MOST_FLOODED = 500 }; /* cells: more than a cage */

static bool in_core(const Cell *cell, const DsTop *top) {
    return square(cell->top[0] - top->x) + square(cell->top[1] - top->y) < square(CORE_RADIUS_M);
}

static bool in_slab(const Cell *cell, const DsTop *top) {
    return (cell->top[2] > top->z - SLAB_M) & (cell->top[2] < top->z + 0.04f);
}

/* Weighted sums of 1, of an offset, and of its products xx, yy and xy. */
typedef struct {
    float weight;
    Vector sum, products;
} Moments;

static void add(Moments *moments, Vector offset, float weight) {
    Vector weighted = offset * weight;
    moments->weight += weight, moments->sum += weighted;
    moments->products += (Vector){offset[0], offset[1], offset[0]} * (Vector){weighted[0], weighted[1], weighted[1]};
}

/* The sides of the rectangle that has these moments. */
static void sides(const Moments *moments, float *long_m, float *short_m) {
    Vector mean = moments->sum / moments->weight, products = moments->products / moments->weight;
    float xx = products[0] - square(mean[0]), yy = products[1] - square(mean[1]), xy = products[2] - mean[0] * mean[1];
    float middle = (xx + yy) / 2, spread = sqrtf(square(xx - middle) + square(xy));
    *long_m = sqrtf(12 * larger(0, middle + spread)), *short_m = sqrtf(12 * larger(0, middle - spread));
}

/* Returns the way from the top to the middle of the slab. */
static Vector measure_core(DsDetector *detector, const DsTop *top, Measures *shape) {
    Region region;
    gather_region(detector, top, &region);
    Vector origin = {top->x, top->y, top->z};
    Moments slab = {.weight = 1e-6f}, whole = {.weight = 1e-9f};
    float flat = 0, cells = 0, bottom_m = top->z;
    for (int i = 0; i < region.count; i++) {
        const Cell *cell = detector->cells + region.cells[i];
        Vector offset = cell->top - origin;
        float core = in_core(cell, top), upper = core * in_slab(cell, top);
        add(&whole, offset, core * cell->area_m2), add(&slab, offset, upper);
        cells += core, flat += upper * (offset[2] > -0.06f),
            bottom_m = smaller(bottom_m, cell->bottom_m + 10 * (1 - core));
    }
    sides(&slab, &shape->slab_long_m, &shape->slab_short_m), sides(&whole, &shape->whole_long_m, &shape->whole_short_m);
    shape->area_m2 = whole.weight, shape->slab_m2 = slab.weight * square(CELL_M),
    shape->skirt_m2 = larger(0, cells - slab.weight) * square(CELL_M);
    shape->flat_share = flat / slab.weight, shape->drop_m = -slab.sum[2] / slab.weight, shape->bottom_m = bottom_m;
    return slab.sum / slab.weight;
}

/* Queues the cells of the slab that hang together with the peak, and returns how many. */
static int flood(DsDetector *detector, const Peak *peak) {
    uint16_t *queue = detector->queue;
    int count = 0;
    queue[count++] = peak->cell, detector->cells[peak->cell].state = FLOODED;
    for (int next = 0; next < count && count < MOST_FLOODED; next++) {
        const uint16_t *centre = detector->plan + detector->cells[queue[next]].place;
        for (int row = -2; row <= 2; row++)
            for (int column = -2; column <= 2; column++) {
                int index = centre[row * PLAN_SIDE + column];
                Cell *cell = detector->cells + index;
                if (cell->state == FREE && in_slab(cell, &peak->top)) cell->state = FLOODED, queue[count++] = index;
            }
    }
    return count;
}

/* A top with no head is moved to the middle of its slab. A long flat thing takes all its cells, to have one top. */
void measure_body(DsDetector *detector, Peak *peak) {
    DsTop *top = &peak->top;
    Measures *shape = &peak->measures;
    for (int round = 0; round < 3; round++) {
        Vector step = measure_core(detector, top, shape);
        if (top->score >= HEAD_SCORE) return;
        top->x += step[0], top->y += step[1];
        if (square(step[0]) + square(step[1]) < square(0.05f)) break;
    }
    int count = flood(detector, peak), spilt = 0;
    for (int i = 0; i < count; i++) spilt += !in_core(detector->cells + detector->queue[i], top);
    detector->effort += 3 * count;
    shape->spill_share = (float)spilt / count;
    bool one_thing = shape->spill_share > 0.2f && shape->flat_share > 0.6f;
    for (int i = 0; i < count; i++) detector->cells[detector->queue[i]].state = one_thing ? TAKEN : FREE;
}
