/* Is this peak a head? The points round it are re-sampled into an upright outline that faces the camera, which is
 * held to Luna et al.'s tests of diameter and crown. Every test is graded, so that a doubtful head is still of use. */
#include "detector.h"

#define CAP_M 0.13f          /* how far the cap reaches below the top */
#define CAP_RADIUS_M 0.14f
#define DIAMETER_AT_M 0.10f  /* below the top */
#define OUTLINE_STEP_M 0.03f /* just over the spacing of points, so that no column is empty */
#define TALLER_M 0.04f       /* a cell that rises this far above the top belongs to something else */

enum { OUTLINE_COLUMNS = 17, REGION_CELLS = 8 };

#define FOR_CELLS_ROUND(cell, detector, centre, radius)                                   \
    for (int row_ = -(radius); row_ <= (radius); row_++)                                  \
        for (const uint16_t *at_ = detector->plan + (centre) + row_ * PLAN_SIDE - (radius), \
                            *end_ = at_ + 2 * (radius); at_ <= end_; at_++)               \
            for (const Cell *cell = detector->cells + *at_; *at_ && cell; cell = NULL)

#define FOR_POINTS_IN(point, detector, cell) \
    for (const Point *point = detector->points + cell->first_point; point > detector->points; point = detector->points + point->next)

/* Moves the top to the middle of its cap. */
static void centre_on_cap(const DsDetector *detector, DsTop *top) {
    float area_m2 = 1e-9f, dx = 0, dy = 0;
    int centre = plan_place(top->x, top->y);
    FOR_CELLS_ROUND(cell, detector, centre, 4) {
        if (cell->top_m < top->z - CAP_M || cell->top_m > top->z + TALLER_M) continue;
        FOR_POINTS_IN(point, detector, cell) {
            float x = point->x - top->x, y = point->y - top->y;
            float weight = point->area_m2 * ((point->z > top->z - CAP_M) & (x * x + y * y < square(0.16f)));
            area_m2 += weight, dx += weight * x, dy += weight * y;
        }
    }
    top->x += dx / area_m2, top->y += dy / area_m2;
}

/* The unbroken run of an outline's columns round its middle that reach the height at which diameter is taken. */
static int run_round_middle(const float *outline, int *first) {
    int left = OUTLINE_COLUMNS / 2, right = left;
    while (left && outline[left - 1] > -DIAMETER_AT_M) left--;
    while (right < OUTLINE_COLUMNS - 1 && outline[right + 1] > -DIAMETER_AT_M) right++;
    *first = left;
    return right - left + 1;
}

/* The share of the chest that the picture's edge or something nearer would hide. */
static float trunk_hidden(const DsDetector *detector, const DsTop *top, float ahead_x, float ahead_y) {
    const DsGrid *grid = &detector->grid;
    int hidden = 0;
    for (int side = -1; side <= 1; side++)
        for (int level = 0; level < 2; level++) {
            Vector at = project(detector, top->x + 0.14f * side * ahead_y, top->y - 0.14f * side * ahead_x, top->z - 0.35f - 0.2f * level);
            if (at[0] < 0 || at[1] < 0 || at[0] >= grid->camera.width || at[1] >= grid->camera.height) {
                hidden++;
                continue;
            }
            float depth_m = grid->samples[(int)at[1] * grid->stride + (int)at[0]] * grid->camera.depth_unit_m;
            hidden += depth_m > 0 && depth_m < at[2] - 0.4f;
        }
    return hidden / 6.0f;
}

static void measure(const DsDetector *detector, DsTop *top, HeadShape *shape) {
    float distance_m = sqrtf(square(top->x) + square(top->y)) + 1e-6f;
    float ahead_x = top->x / distance_m, ahead_y = (top->y + 1e-6f) / distance_m;
    float across[OUTLINE_COLUMNS], along[OUTLINE_COLUMNS], flat_m2 = 0, edge_m = -1, trunk_spread = 0;
    for (int i = 0; i < OUTLINE_COLUMNS; i++) across[i] = along[i] = -1;

    int centre = plan_place(top->x, top->y);
    FOR_CELLS_ROUND(cell, detector, centre, REGION_CELLS) {
        if (cell->top_m < top->z - 0.65f) continue;
        bool taller = cell->top_m > top->z + TALLER_M;
        FOR_POINTS_IN(point, detector, cell) {
            float x = point->x - top->x, y = point->y - top->y, z = point->z - top->z, radius2 = x * x + y * y;
            float side = x * ahead_y - y * ahead_x, ahead = x * ahead_x + y * ahead_y;
            if (taller) {
                if (z > 0 && radius2 < square(0.25f)) shape->taller_m2 += point->area_m2;
            } else if (z < -CAP_M) {
                float weight = point->area_m2 * ((z < -0.2f) & (z > -0.65f) & (radius2 < square(0.32f)));
                shape->trunk_m2 += weight, trunk_spread += weight * radius2;
            } else if (radius2 < square(0.25f)) {
                if (radius2 < square(CAP_RADIUS_M)) {
                    shape->cap_m2 += point->area_m2, flat_m2 += point->area_m2 * (z > -0.025f);
                    if (point->at_edge) edge_m = larger(edge_m, z);
                } else if (radius2 > square(0.165f)) {
                    shape->ring_m2 += point->area_m2;
                }
                int column = (int)(side / OUTLINE_STEP_M + OUTLINE_COLUMNS / 2.0f), row = (int)(ahead / OUTLINE_STEP_M + OUTLINE_COLUMNS / 2.0f);
                if (fabsf(ahead) < CAP_RADIUS_M) across[column] = larger(across[column], z);
                if (fabsf(side) < CAP_RADIUS_M) along[row] = larger(along[row], z);
            }
        }
    }
    top->cut = edge_m > -0.03f;
    shape->flat_share = flat_m2 / (shape->cap_m2 + 1e-9f);
    shape->trunk_width_m = sqrtf(trunk_spread / (shape->trunk_m2 + 1e-9f));
    shape->trunk_hidden = trunk_hidden(detector, top, ahead_x, ahead_y);
    shape->depth_m = project(detector, top->x, top->y, top->z - DIAMETER_AT_M)[2];

    int first, count;
    shape->length_m = run_round_middle(along, &first) * OUTLINE_STEP_M;
    shape->width_m = (count = run_round_middle(across, &first)) * OUTLINE_STEP_M;
    float x[OUTLINE_COLUMNS], apex = -1;
    for (int i = first; i < first + count; i++) apex = larger(apex, across[i]);
    for (int i = first; i < first + count; i++) x[i] = (i - OUTLINE_COLUMNS / 2) * OUTLINE_STEP_M, across[i] -= apex;
    shape->crown = ds_fit_parabola(x + first, across + first, count);
}

void judge_head(DsDetector *detector, Peak *peak) {
    DsTop *top = &peak->top;
    HeadShape *shape = &peak->head;
    centre_on_cap(detector, top);
    centre_on_cap(detector, top);
    measure(detector, top, shape);

    float focus_m = -0.25f / smaller(shape->crown.curvature, -1e-3f);
    float diameter = ramp(shape->width_m, 0.07f, 0.13f) * ramp(shape->width_m, 0.40f, 0.32f);
    float crown = ramp(shape->crown.rms, 0.06f, 0.035f) * ramp(focus_m, 0.35f, 0.128f) * ramp(fabsf(shape->crown.vertex), 0.12f, 0.05f);
    float cap = ramp(shape->cap_m2, 0.005f, 0.011f);
    float alone = ramp(shape->ring_m2 / (shape->cap_m2 + 1e-9f), 0.6f, 0.2f);
    float trunk = larger(ramp(shape->trunk_m2 / (shape->cap_m2 + 1e-9f), 0.2f, 0.8f), ramp(shape->trunk_hidden, 0.3f, 0.9f) * 0.8f);
    float stature = ramp(top->z, 0.85f, 0.98f) * ramp(top->z, 2.3f, 2.15f);
    top->score = diameter * (0.3f + 0.7f * crown) * cap * alone * trunk * stature;
}
