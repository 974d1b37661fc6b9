/* The background: what each sample sees when nobody is there. Its upkeep is spread over the frames. */
#include <string.h>

#include "detector.h"

#define MARGIN_M 0.08f     /* foreground is nearer than the background by this... */
#define MARGIN_SHARE 0.03f /* ...and this share of the depth, for noise */
#define TRUNK_BEYOND_RANGE_M 0.3f
#define SWEEP_S 0.6f /* every row is looked at this often */
#define NEARER_S 6.0f  /* something put down becomes background in this time... */
#define FARTHER_S 0.6f /* ...something taken away stops being so... */
#define BLANK_S 10.0f  /* ...and a surface that gives no reading is forgotten */
#define CHIN_M 0.2f /* below the top of the head */
#define HELD_RADIUS_M 0.4f
#define YOUNG_SHARE 0.5f     /* a young background may be a person, so it yields in this share of its age... */
#define LEAST_NEARER_S 0.9f  /* ...but not to someone who only walks by */
#define LEAST_DESCENT 1e-3f  /* of a ray, for each metre of depth; one that is level or rises never meets the floor */

enum { LOOKS_TO_COME_NEARER = 3, LOOKS_TO_GO_FARTHER = 2 }; /* at least, however slowly frames come */

static Tolerance margin(const DsDetector *detector) {
    return (Tolerance){to_units(detector, MARGIN_M), (uint16_t)(MARGIN_SHARE * FIXED_ONE)};
}

/* A sample with no background counts as far away, so that people are seen in an open doorway. */
void forget_background(DsDetector *detector) {
    const DsGrid *grid = &detector->grid;
    for (int row = 0; row < grid->camera.height; row++) {
        Vector ray = row_ray(detector, row);
        for (int column = 0, i = row * grid->stride; column < grid->camera.width; column++, i++) {
            float descent = -(ray + detector->column_rays[column])[2] / grid->camera.depth_unit_m;
            float reach_m = smaller((detector->height_m - LOWEST_M) / larger(descent, LEAST_DESCENT),
                                    detector->range_m + TRUNK_BEYOND_RANGE_M);
            int horizon = to_units(detector, (reach_m + MARGIN_M) / (1 - MARGIN_SHARE));
            detector->horizon[i] = grid->background[i] = horizon;
            grid->limit[i] = larger(0, horizon - tolerance_at(margin(detector), horizon));
            detector->rival[i] = detector->evidence[i] = 0;
        }
    }
    detector->age_s = -1;
    detector->held_count = 0;
    detector->marks.spacing_m = 0;
}

Box box_round(const DsDetector *detector, const DsTop *person) {
    const DsCamera *camera = &detector->grid.camera;
    float left = camera->width, right = 0, top = camera->height, bottom = 0, depth_m = 0, front_m = INFINITY;
    float ground_m = ground_at(detector, person->x, person->y);
    for (int end = 0; end < 2; end++) {
        Vector at = project(detector, person->x, person->y, ground_m + (end ? LOWEST_M : person->z - CHIN_M));
        float radius = HELD_RADIUS_M * camera->fx / at[2];
        left = smaller(left, at[0] - radius);
        right = larger(right, at[0] + radius);
        top = smaller(top, at[1] - radius);
        bottom = larger(bottom, at[1] + radius);
        depth_m = larger(depth_m, at[2]);
        front_m = smaller(front_m, at[2]);
    }
    return (Box){larger(left, 0), smaller(right, camera->width), larger(top, 0), smaller(bottom, camera->height),
                 to_units(detector, front_m - HELD_RADIUS_M), to_units(detector, depth_m + HELD_RADIUS_M / 2)};
}

static uint16_t weight(float interval_s, float needed_s, int fewest_looks) {
    return (uint16_t)ceilf(CONVINCED * smaller(interval_s / needed_s, 1.0f / fewest_looks));
}

/* Whole blocks are vectorised, where a loop over the box alone would spend most of its time on its ends. */
static void hold(uint16_t *row, Box box) {
    for (int block = box.left / BLOCK * BLOCK; block < box.right; block += BLOCK) {
        int16_t left = (int16_t)(box.left - block), right = (int16_t)(box.right - block);
#pragma GCC unroll 1
        for (int16_t i = 0; i < (int16_t)BLOCK; i++) {
            uint16_t depth = (i >= left) & (i < right) ? box.depth : 0;
            row[block + i] = row[block + i] > depth ? row[block + i] : depth;
        }
    }
}

WIDE void ds_learn_background(DsDetector *detector, float elapsed_s, const DsTop *held_tops, int held_count) {
    const DsGrid *grid = &detector->grid;
    int rows = grid->camera.height;
    detector->interval_s = elapsed_s;
    detector->marks.spacing_m = 0;
    Learning learning = {margin(detector), CONVINCED, CONVINCED, CONVINCED};
    if (detector->age_s < 0) { /* the first frame is believed at once */
        detector->age_s = 0;
        detector->rows_due = rows;
    } else {
        float interval_s = larger(elapsed_s, SWEEP_S);
        detector->age_s = smaller(detector->age_s + elapsed_s, BLANK_S / YOUNG_SHARE);
        float young_s = YOUNG_SHARE * detector->age_s;
        detector->rows_due = smaller(detector->rows_due + rows * elapsed_s / SWEEP_S, rows);
        learning.nearer = weight(interval_s, clamp(young_s, LEAST_NEARER_S, NEARER_S), LOOKS_TO_COME_NEARER);
        learning.farther = weight(interval_s, FARTHER_S, LOOKS_TO_GO_FARTHER);
        learning.blank = weight(interval_s, clamp(young_s, FARTHER_S, BLANK_S), LOOKS_TO_GO_FARTHER);
    }

    Box *boxes = detector->held;
    if (held_count > DS_MAX_TOPS) held_count = DS_MAX_TOPS;
    detector->held_count = held_count;
    for (int i = 0; i < held_count; i++) boxes[i] = box_round(detector, held_tops + i);

    uint16_t *held = detector->held_row;
    for (; detector->rows_due >= 1; detector->rows_due--) {
        int row = detector->next_row, start = row * grid->stride;
        detector->next_row = (row + 1) % rows;
        memset(held, 0, grid->stride * sizeof *held);
        for (const Box *box = boxes; box < boxes + held_count; box++)
            if (row >= box->top && row < box->bottom)
                hold(held, *box);
        BackgroundRow state = {grid->samples + start,        detector->horizon + start, held,
                               grid->background + start,     grid->limit + start,       detector->rival + start,
                               detector->evidence + start};
        detector->kernels->learn(state, learning, grid->camera.width);
    }
}
