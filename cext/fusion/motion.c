/* The dynamics of Wetzel et al. as a noisy OR: a cell is empty only if nobody is born on it, stays on it or steps in.
   Only the number of occupied neighbours matters, so their 256 states fold into 9. */
#include <math.h>

#include "api.h"

void fusion_motion_init(fusion_motion *motion, float birth, float stay) {
    for (int self = 0; self < 2; self++)
        for (int k = 0; k < 9; k++) {
            double empty = (1.0 - birth) * pow(1.0 - stay, self) * pow(1.0 - (1.0 - stay) / 8, k);
            motion->log_on[self][k] = (float)log(1 - empty);
            motion->log_off[self][k] = (float)log(empty);
        }
}

/* The chance that k of the cell's neighbours, `skipped` aside, are occupied. Returns the greatest possible k. */
static int count_neighbours(const float *cell, int stride, const float *skipped, float chance[9]) {
    int most = 0;
    chance[0] = 1;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
            const float *other = cell + dy * stride + dx;
            if (other == cell || other == skipped || *other == 0) continue;
            chance[++most] = 0;
            for (int k = most; k > 0; k--) chance[k] += (chance[k - 1] - chance[k]) * *other;
            chance[0] *= 1 - *other;
        }
    return most;
}

float fusion_past(const fusion_motion *motion, const float *previous, int stride) {
    float chance[9], sum = 0;
    int most = count_neighbours(previous, stride, previous, chance);
    for (int k = 0; k <= most; k++)
        sum += chance[k] * ((1 - *previous) * (motion->log_on[0][k] - motion->log_off[0][k]) +
                            *previous * (motion->log_on[1][k] - motion->log_off[1][k]));
    return sum;
}

static float expected_log(const fusion_motion *motion, float next, int self, int k) {
    return next * motion->log_on[self][k] + (1 - next) * motion->log_off[self][k];
}

float fusion_future(const fusion_motion *motion, const float *current, const float *next, int stride) {
    float chance[9], sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
            int at = dy * stride + dx, most = count_neighbours(current + at, stride, current, chance);
            for (int k = 0; k <= most; k++) {
                float off = expected_log(motion, next[at], 0, k), on = expected_log(motion, next[at], 1, k);
                sum += chance[k] * (at == 0 ? on - off
                                            : (1 - current[at]) * (expected_log(motion, next[at], 0, k + 1) - off) +
                                                  current[at] * (expected_log(motion, next[at], 1, k + 1) - on));
            }
        }
    return sum;
}
