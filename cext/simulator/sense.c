/* What a depth sensor makes of an exact picture, a row at a time. */
#include <math.h>
#include <string.h>

#include "api.h"
#include "lanes.h"

#define SHADOW_STEPS 16 /* to a pixel */

static inline float whole(float value) { return (float)(int)(value + 0.5f); }

static inline float if_read(float nearness, float mark) { return mark < 0.5f ? nearness : 0; }

/* A pixel beside a nearer surface takes its value (a fat edge), or one in between (a flying pixel).
   `up` and `down` lead to the rows that are `edge_px` away. */
WIDE static void spread_edges(sim_sensor sensor, int width, const float *row, const float *marks, int up, int down,
                              const float *chance, float *restrict out) {
    int reach = sensor.edge_px;
    memcpy(out, row, (size_t)width * sizeof *out);
    for (int u = reach; u < width - reach; u++) {
        float beside = most(if_read(row[u - reach], marks[u - reach]), if_read(row[u + reach], marks[u + reach]));
        float upright = most(if_read(row[u + up], marks[u + up]), if_read(row[u + down], marks[u + down]));
        float rise = most(beside, upright) - row[u];
        float share = within((chance[u] + sensor.edge_fat - 1) * sensor.edge_sharpness + 0.5f, 0, 1);
        out[u] = row[u] + (rise > 0.04f * row[u] ? rise * share : 0);
    }
}

/* Lose what the second imager, to the right, cannot see: the left of each near thing, and of the picture. */
WIDE static void cast_shadows(float shadow_px_m, int width, float *restrict row, int32_t *restrict leftmost) {
    for (int u = 0; u < width; u++) leftmost[u] = (int32_t)(((float)u - row[u] * shadow_px_m) * SHADOW_STEPS);
    for (int32_t u = width - 1, so_far = INT32_MAX; u >= 0; u--)
        leftmost[u] = so_far = leftmost[u] < so_far ? leftmost[u] : so_far;
    for (int u = 0; u < width; u++) {
        int32_t column = (int32_t)(((float)u - row[u] * shadow_px_m) * SHADOW_STEPS);
        row[u] = (column >= 0) & (column - leftmost[u] < SHADOW_STEPS) ? row[u] : 0;
    }
}

WIDE static void measure(sim_sensor sensor, int width, float *restrict row, const float *marks, const float *jitter,
                         const float *chance, uint16_t *restrict depth) {
    float step = most(sensor.step_per_m, 1e-6f), per_step = 1 / step, per_unit = 1 / sensor.unit_m;
    for (int u = 0; u < width; u++) {
        float nearness = whole((row[u] + sensor.noise_per_m * jitter[u]) * per_step) * step;
        row[u] = 1 / most(nearness, 0.01f) - sensor.noise_m * jitter[u];
    }
    if (sensor.root_steps > 0)
        for (int u = 0; u < width; u++) {
            float root = whole(sqrtf(most(row[u], 0)) * sensor.root_steps) / sensor.root_steps;
            row[u] = root * root;
        }
    for (int u = 0; u < width; u++) {
        int read = (row[u] > sensor.near_m) & (row[u] < sensor.far_m) & (chance[u] >= most(marks[u], sensor.holes));
        depth[u] = (uint16_t)(int)(read ? least(row[u] * per_unit + 0.5f, UINT16_MAX) : 0);
    }
}

void sim_sense(const sim_view *view, const sim_sensor *sensor, const float *nearness, const float *marks,
               const float *jitter, const float *chance, int stride, float *scratch, uint16_t *depth) {
    int width = view->width, height = view->height, reach = sensor->edge_px;
    for (int v = 0; v < height; v++) {
        int first = v * width, up = v >= reach ? -reach * width : 0, down = v + reach < height ? reach * width : 0;
        /* Edges read the texture upside down, so that they do not go with the holes. */
        const float *edge_chance = chance + (height - 1 - v) * stride;
        spread_edges(*sensor, width, nearness + first, marks + first, up, down, edge_chance, scratch);
        if (sensor->shadow_px_m > 0) cast_shadows(sensor->shadow_px_m, width, scratch, (int32_t *)(scratch + width));
        measure(*sensor, width, scratch, marks + first, jitter + v * stride, chance + v * stride, depth + first);
    }
}
