/* How well each of some ways down makes the outline of a flight of stairs level. See treads.py. */
#include "detector.h"

#define LEVEL_M 0.02f   /* two points of a tread's outline differ in height by less */
#define NEAREST_M 0.07f /* nearer points are level at any tilt... */
#define TREAD_M 0.3f    /* ...and beyond a tread's length a pair counts no more */

void ds_weigh_treads(const float *outline_xy, int count, const float *downs_x, const float *downs_y, int ways,
                     float *restrict levelness) {
    for (const float *one = outline_xy; one < outline_xy + 2 * count; one += 2)
        for (const float *other = outline_xy; other < one; other += 2) {
            float x = one[0] - other[0], y = one[1] - other[1];
            /* Most pairs are level at no tilt, which the first and the last show. */
            float first_m = x * downs_x[0] + y * downs_y[0], last_m = x * downs_x[ways - 1] + y * downs_y[ways - 1];
            if (smaller(first_m, last_m) >= LEVEL_M || larger(first_m, last_m) <= -LEVEL_M) continue;
            float noise = (square(one[0]) + square(one[1])) * (square(other[0]) + square(other[1]));
            float weight = (clamp(sqrtf(x * x + y * y), NEAREST_M, TREAD_M) - NEAREST_M) / noise;
            for (int way = 0; way < ways; way++)
                levelness[way] += weight * larger(LEVEL_M - fabsf(x * downs_x[way] + y * downs_y[way]), 0);
        }
}
