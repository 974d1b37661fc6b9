/* Is this peak, with no head on it, a person all the same? Judges the plan of its upper part. */
#include "detector.h"

#define SLAB_M 0.25f
#define CORE_RADIUS_M 0.33f

static bool in_core(const Cell *cell, const DsTop *top) {
    return square(cell->top[0] - top->x) + square(cell->top[1] - top->y) < square(CORE_RADIUS_M);
}

static bool in_slab(const Cell *cell, const DsTop *top) {
    return cell->top[2] > top->z - SLAB_M && cell->top[2] < top->z + 0.04f;
}

/* Moves the top to the middle of the slab round it, and measures that. */
static void measure_core(const DsDetector *detector, DsTop *top, BodyShape *shape) {
    Region region;
    gather_region(detector, top, &region);
    Vector origin = {top->x, top->y, top->z}, sum = {0}, squares = {0};
    float count = 1e-6f, xy = 0, flat = 0;
    *shape = (BodyShape){.bottom_m = top->z};
    for (int i = 0; i < region.count; i++) {
        const Cell *cell = detector->cells + region.cells[i];
        if (!in_core(cell, top)) continue;
        shape->area_m2 += cell->area_m2, shape->bottom_m = smaller(shape->bottom_m, cell->bottom_m);
        shape->lower += cell->top[2] <= top->z - SLAB_M;
        if (!in_slab(cell, top)) continue;
        Vector offset = cell->top - origin;
        count++, sum += offset, squares += offset * offset, xy += offset[0] * offset[1], flat += offset[2] > -0.06f;
    }
    Vector mean = sum / count, variance = squares / count - mean * mean;
    float middle = (variance[0] + variance[1]) / 2;
    float spread = sqrtf(square(variance[0] - middle) + square(xy / count - mean[0] * mean[1]));
    shape->long_m = sqrtf(12 * larger(0, middle + spread)), shape->short_m = sqrtf(12 * larger(0, middle - spread));
    shape->flat_share = flat / count, shape->drop_m = -mean[2], shape->cells = count;
    top->x += mean[0], top->y += mean[1];
}

/* Queues the cells of the slab that hang together with the peak, and returns how many. */
static int flood(DsDetector *detector, const Peak *peak) {
    uint16_t *queue = detector->queue;
    int count = 0;
    queue[count++] = peak->cell, detector->cells[peak->cell].state = FLOODED;
    for (int next = 0; next < count; next++) {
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

void judge_body(DsDetector *detector, Peak *peak) {
    DsTop *top = &peak->top;
    BodyShape *shape = &peak->body;
    measure_core(detector, top, shape);
    measure_core(detector, top, shape);
    int count = flood(detector, peak);
    for (int i = 0; i < count; i++) shape->spill += !in_core(detector->cells + detector->queue[i], top);
    shape->spill /= count;

    float thing = larger(ramp(shape->spill, 0.1f, 0.3f), ramp(shape->flat_share, 0.55f, 0.8f));
    float fits = ramp(shape->long_m, 0.15f, 0.25f) * ramp(shape->area_m2, 0.03f, 0.08f) * ramp(top->z, 1.0f, 1.2f) * ramp(peak->head.embedded, 0.4f, 0.1f);
    top->body = larger(fits, top->score) * (1 - thing) - thing;
    for (int i = 0; i < count; i++) detector->cells[detector->queue[i]].state = thing > 0.5f ? TAKEN : FREE;
}
