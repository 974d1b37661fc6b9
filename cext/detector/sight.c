/* What the picture round a top says of it, which the foreground alone cannot. */
#include "detector.h"

#define EDGE_SAMPLES 1.5f   /* the outermost samples lack neighbours, so they are never foreground */
#define EDGE_M 0.035f       /* a top this near the picture's edge may go on beyond it */
#define JUST_ABOVE_M 0.07f  /* a lintel that shows this far above a top... */
#define LINTEL_NEARER_M 0.1f /* ...and this much nearer may hide the rest of it */

/* A chest is looked for at two heights, each in the middle and to either side. */
static const float CHEST_BELOW_M[] = {0.35f, 0.55f};
#define CHEST_ASIDE_M 0.14f
#define HIDES_FROM_M 0.26f /* anything that is less far in front of a head's middle is its own body */

#define BROW_M 0.06f          /* below the top */
#define ROUND_THE_HEAD_M 0.13f /* from its middle */
#define SAME_DEPTH_M 0.2f
#define MOST_CLEARANCE_M 1.0f
#define AT_THE_HORIZON 0.97f /* a background so near its greatest depth stands for none */

enum { RING_POINTS = 8, CHEST_POINTS = 6 };
static const float RING[RING_POINTS][2] = {{1, 0},  {.7f, .7f},   {0, 1},  {-.7f, .7f},
                                           {-1, 0}, {-.7f, -.7f}, {0, -1}, {.7f, -.7f}};

static bool is_background(const DsDetector *detector, int sample) {
    return detector->grid.samples[sample] >= detector->grid.limit[sample];
}

/* Whether the picture's edge or a lintel could hide something higher. */
bool is_cut_off(const DsDetector *detector, Vector point) {
    const DsCamera *camera = &detector->grid.camera;
    Vector at = project(detector, point[0], point[1], point[2]);
    float inside = smaller(smaller(at[0], camera->width - 1 - at[0]), smaller(at[1], camera->height - 1 - at[1]));
    if ((inside - EDGE_SAMPLES) * at[2] / camera->fx < EDGE_M) return true;
    int above = sample_at(detector, project(detector, point[0], point[1], point[2] + JUST_ABOVE_M));
    return above < 0 || (is_background(detector, above) && depth_of(detector, above) < at[2] - LINTEL_NEARER_M);
}

/* The share of a chest beneath this top that the picture's edge or something nearer would hide. */
float hidden_share(const DsDetector *detector, const DsTop *top) {
    Vector aside = ahead_of(top) * CHEST_ASIDE_M;
    int hidden = 0;
    for (int side = -1; side <= 1; side++)
        for (int level = 0; level < 2; level++) {
            Vector at =
                project(detector, top->x + side * aside[1], top->y - side * aside[0], top->z - CHEST_BELOW_M[level]);
            int sample = sample_at(detector, at);
            hidden +=
                sample < 0 || (depth_of(detector, sample) > 0 && depth_of(detector, sample) < at[2] - HIDES_FROM_M);
        }
    return (float)hidden / CHEST_POINTS;
}

/* The share of a ring round this top that shows background at its own depth. A patch of wall which is foreground by
 * mistake can have any shape, but it has no real outline. */
float embedded_share(const DsDetector *detector, const DsTop *top) {
    Vector centre = project(detector, top->x, top->y, top->z - BROW_M);
    float radius = ROUND_THE_HEAD_M * detector->grid.camera.fx / centre[2];
    int embedded = 0;
    for (int i = 0; i < RING_POINTS; i++) {
        int sample = sample_at(detector, centre + (Vector){RING[i][0], RING[i][1]} * radius);
        embedded += sample >= 0 && is_background(detector, sample) &&
                    fabsf(depth_of(detector, sample) - centre[2]) < SAME_DEPTH_M;
    }
    return (float)embedded / RING_POINTS;
}

/* How far the background lies behind this top. What only sways, as a curtain does, is never far from its own. */
float clearance_m(const DsDetector *detector, const DsTop *top) {
    const DsGrid *grid = &detector->grid;
    Vector at = project(detector, top->x, top->y, top->z - BROW_M);
    int sample = sample_at(detector, at);
    if (sample < 0 || grid->background[sample] > AT_THE_HORIZON * detector->horizon[sample]) return MOST_CLEARANCE_M;
    return clamp(grid->background[sample] * grid->camera.depth_unit_m - at[2], 0, MOST_CLEARANCE_M);
}
