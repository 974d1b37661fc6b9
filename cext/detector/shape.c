/* What the verdict sees of a top. The picture round it is re-sampled on a square that stands across the line of sight,
 * upright and of a fixed size in metres, so that a body looks the same at any range, roll and resolution. Each pixel
 * has three layers:
 *
 *   0  for foreground, how much nearer it is than the top, from 0 to 2; 1 is as near
 *   1  for foreground, how much higher it is than the top, likewise
 *   2  for background, how much nearer it is, likewise; or else NO_READING or OUTSIDE the picture
 *
 * Pixels are listed in squares of 3 by 3, and those in squares of 2 by 2, three times over, so that each layer of the
 * network takes its inputs in runs. */
#include "detector.h"

#define CENTRE_BELOW_M 0.1f  /* the top: the middle of a head */
#define FINEST_STEP_M 0.036f /* between two pixels there... */
#define WIDENING_M 0.0017f   /* ...and how that grows, so that the square takes in arms and loads too */
#define CENTRE_ROW 9.5f      /* more of a body is beneath its head than above it */
#define HALF_WAY_M 0.35f     /* a difference of this much moves a layer half way to its end */
#define BEHIND_M 1.3f        /* anything farther behind the top is left out */
#define NO_READING (-0.5f)
#define OUTSIDE (-1.0f)
#define RIVAL_WITHIN_M 0.9f
#define RIVAL_HEAD_M 0.3f      /* a head is a rival as if it were this much nearer */
#define DAZZLES_WITHIN_M 1.0f /* light from something this near makes phantoms elsewhere in the picture */

enum { PATCH_SIDE = 3, PATCH_PIXELS = PATCH_SIDE * PATCH_SIDE };

int ds_shape_place(int pixel) {
    int row = pixel % PATCH_PIXELS / PATCH_SIDE;
    int column = pixel % PATCH_SIDE;
    for (int patch = pixel / PATCH_PIXELS, side = PATCH_SIDE; patch; patch /= 4, side *= 2) {
        row += patch % 4 / 2 * side;
        column += patch % 2 * side;
    }
    return row * DS_SHAPE_SIDE + column;
}

static float offset_m(float pixels) { return pixels * (FINEST_STEP_M + WIDENING_M * fabsf(pixels)); }

void lay_out_shapes(DsDetector *detector) {
    for (int pixel = 0; pixel < DS_SHAPE_PIXELS; pixel++) {
        int place = ds_shape_place(pixel);
        detector->shape_across_m[pixel] = offset_m(place % DS_SHAPE_SIDE - (DS_SHAPE_SIDE - 1) / 2.0f);
        detector->shape_up_m[pixel] = offset_m(CENTRE_ROW - place / DS_SHAPE_SIDE);
    }
}

static float squashed(float length_m) { return 1 + length_m / (fabsf(length_m) + HALF_WAY_M); }

/* Counting from the lowest value makes the cast round to the nearest. */
static int16_t in_steps(float value) {
    return (int16_t)((int)((value - OUTSIDE) * DS_SHAPE_STEPS + 0.5f) + (int)OUTSIDE * DS_SHAPE_STEPS);
}

/* `sight` runs from the lens to the square's centre. The loops are apart so that the first and last are vectorised. */
static void take_picture(const DsDetector *detector, Vector sight, Vector right, Vector up, DsShape *restrict shape) {
    const DsCamera camera = detector->grid.camera;
    const float *across_m = detector->shape_across_m, *up_m = detector->shape_up_m;
    Vector centre = to_camera(detector, sight), per_across = to_camera(detector, right),
           per_up = to_camera(detector, up);
    float per_depth[DS_SHAPE_PIXELS];
    int places[DS_SHAPE_PIXELS], samples[DS_SHAPE_PIXELS], limits[DS_SHAPE_PIXELS], stride = detector->grid.stride;
    for (int i = 0; i < DS_SHAPE_PIXELS; i++) {
        float x = centre[0] + per_across[0] * across_m[i] + per_up[0] * up_m[i];
        float y = centre[1] + per_across[1] * across_m[i] + per_up[1] * up_m[i];
        per_depth[i] = 1 / larger(centre[2] + per_across[2] * across_m[i] + per_up[2] * up_m[i], AT_THE_LENS_M);
        /* Counting from one before the picture makes the cast round down. Sample -1 is blank. */
        int column = (int)clamp(x * per_depth[i] * camera.fx + camera.cx + 1.5f, 0, camera.width + 1) - 1;
        int row = (int)clamp(y * per_depth[i] * camera.fy + camera.cy + 1.5f, 0, camera.height + 1) - 1;
        bool is_inside = ((unsigned)column < (unsigned)camera.width) & ((unsigned)row < (unsigned)camera.height);
        places[i] = is_inside ? (int)((float)row * stride) + column : -1;
    }
    for (int i = 0; i < DS_SHAPE_PIXELS; i++) {
        samples[i] = detector->grid.samples[places[i]];
        limits[i] = detector->grid.limit[places[i]];
    }
    float distance_m = sqrtf(square(sight[0]) + square(sight[1]) + square(sight[2]));
    float layers[DS_SHAPE_LAYERS][DS_SHAPE_PIXELS];
    for (int i = 0; i < DS_SHAPE_PIXELS; i++) {
        float stretch = samples[i] * camera.depth_unit_m * per_depth[i]; /* from the square to what is seen */
        float nearer_m = distance_m * (1 - stretch);
        float higher_m = (sight[2] + up[2] * up_m[i]) * stretch - sight[2] - CENTRE_BELOW_M;
        float is_shown = (samples[i] > 0) & (nearer_m > -BEHIND_M) ? 1.0f : 0.0f;
        float is_foreground = samples[i] < limits[i] ? is_shown : 0.0f;
        float blank = places[i] < 0 ? OUTSIDE : samples[i] ? 0.0f : NO_READING;
        layers[0][i] = is_foreground * squashed(nearer_m);
        layers[1][i] = is_foreground * squashed(higher_m);
        layers[2][i] = (is_shown - is_foreground) * squashed(nearer_m) + blank;
    }
    for (int i = 0; i < DS_SHAPE_PIXELS; i++)
        for (int layer = 0; layer < DS_SHAPE_LAYERS; layer++) shape->picture[i][layer] = in_steps(layers[layer][i]);
}

static void measure_others(const DsDetector *detector, const Peak *peak, DsMeasures *measures) {
    Vector way = ahead_of(&peak->top);
    float least_m = RIVAL_WITHIN_M;
    for (const Peak *other = detector->found; other < detector->found + detector->found_count; other++) {
        measures->dazzle = larger(measures->dazzle, 1 - other->measures.depth_m / DAZZLES_WITHIN_M);
        if (other == peak || !is_within(&other->top, &peak->top, RIVAL_WITHIN_M)) continue;
        float x = other->top.x - peak->top.x, y = other->top.y - peak->top.y;
        float apart_m = sqrtf(x * x + y * y);
        if (apart_m - RIVAL_HEAD_M * other->top.score >= least_m) continue;
        least_m = apart_m - RIVAL_HEAD_M * other->top.score;
        measures->rival_near = 1 - apart_m / RIVAL_WITHIN_M;
        measures->rival_ahead_m = x * way[0] + y * way[1];
        measures->rival_rise_m = other->top.z - peak->top.z;
        measures->rival_score = other->top.score;
    }
}

WIDE void take_shape(const DsDetector *detector, const Peak *peak, DsShape *shape) {
    const DsTop *top = &peak->top;
    Vector sight = {top->x, top->y, top->z - CENTRE_BELOW_M - detector->height_m}, way = ahead_of(top);
    float level_m = sqrtf(square(top->x) + square(top->y));
    float nearness = 1 / sqrtf(square(level_m) + square(sight[2]) + square(TOO_CLOSE_M));
    Vector up = (Vector){-way[0] * sight[2], -way[1] * sight[2], level_m} * nearness;
    take_picture(detector, sight, (Vector){way[1], -way[0]}, up, shape);
    DsMeasures *measures = &shape->measures;
    *measures = peak->measures;
    measures->steepness = -sight[2] * nearness;
    measures->nearness = nearness;
    measures->sample_m = measures->depth_m / detector->grid.camera.fx;
    measures->clearance_m = clearance_m(detector, top);
    measure_others(detector, peak, measures);
}

int ds_find_shapes(DsDetector *detector, DsTop tops[], DsShape shapes[]) {
    find_candidates(detector);
    for (int i = 0; i < detector->found_count; i++) {
        tops[i] = detector->found[i].top;
        take_shape(detector, detector->found + i, shapes + i);
    }
    return detector->found_count;
}
