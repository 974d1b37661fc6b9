/* Is this peak, with no head on it, a person all the same? Judges the plan of its upper part. */
#include "detector.h"

#define SLAB_M 0.25f

void judge_body(DsDetector *detector, Peak *peak, int owner) {
    DsTop *top = &peak->top;
    BodyShape *shape = &peak->body;
    uint16_t *queue = detector->queue;
    int count = 0;
    float sx = 0, sy = 0, xx = 0, xy = 0, yy = 0, flat = 0;
    queue[count++] = peak->cell, detector->cells[peak->cell].owner = owner;
    for (int next = 0; next < count; next++) {
        const Cell *cell = detector->cells + queue[next];
        const Point *point = detector->points + cell->top_point;
        float x = point->x - top->x, y = point->y - top->y;
        sx += x, sy += y, xx += x * x, xy += x * y, yy += y * y, flat += cell->top_m > top->z - 0.05f;
        for (; point > detector->points; point = detector->points + point->next) shape->area_m2 += point->area_m2;
        for (int row = -2; row <= 2; row++)
            for (int column = -2; column <= 2; column++) {
                int index = detector->plan[cell->place + row * PLAN_SIDE + column];
                Cell *other = detector->cells + index;
                if (other->top_m < top->z - SLAB_M || other->owner == owner) continue;
                if (other->owner) shape->touches = 1;
                else other->owner = owner, queue[count++] = index;
            }
    }
    sx /= count, sy /= count, xx = xx / count - sx * sx, xy = xy / count - sx * sy, yy = yy / count - sy * sy;
    float spread = sqrtf(square((xx - yy) / 2) + xy * xy);
    shape->long_m = sqrtf(12 * larger(0, (xx + yy) / 2 + spread)), shape->short_m = sqrtf(12 * larger(0, (xx + yy) / 2 - spread));
    shape->flat_share = flat / count;
    top->x += sx, top->y += sy;
    float fits = ramp(shape->long_m, 0.15f, 0.25f) * ramp(shape->long_m, 0.7f, 0.55f) * ramp(shape->area_m2, 0.02f, 0.05f) * ramp(top->z, 1.0f, 1.2f);
    top->body = fits * (1 - shape->touches) - ramp(shape->long_m, 0.6f, 0.8f);
}
