/* Is this peak a head? The points round it are re-sampled into an upright outline that faces the camera, which is
 * held to Luna et al.'s tests of diameter and crown. Every test is graded, so that a doubtful head is still of use. */
#include "detector.h"

#define CAP_RADIUS_M 0.14f
#define CENTRING_RADIUS_M 0.16f /* the middle of a cap is sought among points this near... */
#define CENTRED_M 0.03f         /* ...until it moves by less than this */
#define RING_FROM_M 0.165f      /* round a head there is nothing at its height, from here... */
#define RING_TO_M 0.25f         /* ...to here */
#define DIAMETER_AT_M 0.10f     /* below the top */
#define OUTLINE_STEP_M 0.0345f  /* just over the spacing of points, so that no column is empty */
#define FLATTEST_CROWN (-0.6f)  /* a curvature; any flatter is as bad */
#define FARTHEST_VERTEX_M 0.2f  /* likewise */
#define TRUNK_FROM_M 0.2f       /* below the top */
#define TRUNK_TO_M 0.65f
#define TRUNK_RADIUS_M 0.32f
#define THINNEST_CELL_M 0.01f

enum { OUTLINE_COLUMNS = 17, MAX_CAP_POINTS = 1024, CENTRING_ROUNDS = 3, EFFORT_PER_POINT = 2 };

/* A graded test gives 0 at `fails` and beyond, and 1 at `passes` and beyond. Wider limits find more half-hidden and
 * noisy heads, and more bags and hands too. */
typedef struct {
    float fails, passes;
} Test;

/* Luna et al.'s: the diameter, and the three parameters of the crown. */
static const Test WIDE_ENOUGH_M = {0.07f, 0.14f};
static const Test NARROW_ENOUGH_M = {0.42f, 0.32f};
static const Test CROWN_RMS_M = {0.05f, 0.02f};
static const Test CROWN_FOCUS_M = {0.3f, 0.1f};
static const Test CROWN_VERTEX_M = {0.1f, 0.035f};
/* Those that the plan view adds. */
static const Test LARGER_THAN_A_HAND_M2 = {0.008f, 0.018f};
static const Test RING_PER_CAP = {0.45f, 0.1f};
static const Test EMBEDDED_SHARE = {0.4f, 0.1f};
static const Test TRUNK_PER_CAP = {0.2f, 1.0f};
static const Test TRUNK_IS_HIDDEN = {0.3f, 0.9f};
static const Test TALL_ENOUGH_M = {0.72f, 0.85f};
static const Test SHORT_ENOUGH_M = {2.3f, 2.15f};
/* Something higher close by makes it a shoulder, unless it is so low that it may be a child beside an adult. */
static const Test IS_OVERTOPPED_M2 = {0.004f, 0.02f};
static const Test IS_SHOULDER_HIGH_M = {1.1f, 1.3f};
/* A child's head is smaller, and so is one that a dazzled sensor reads too near. */
static const Test IS_GROWN_M = {1.0f, 1.5f};
static const Test IS_CLEAR_OF_THE_LENS_M = {0.45f, 0.7f};
#define CHILDS_SIZE 0.7f
#define DAZZLED_SIZE 0.65f
/* What is left of the score with a crown that fails, beneath something higher, and with no trunk in sight. */
#define WITHOUT_CROWN 0.3f
#define WHEN_OVERTOPPED 0.4f
#define WITH_TRUNK_HIDDEN 0.8f

/* The points at the height of the cap, relative to the peak. */
typedef struct {
    int count;
    Vector points[MAX_CAP_POINTS];
} Cap;

/* The cells' lists are walked side by side through one queue, since the end of each would be a mispredicted branch. */
static void gather_cap(const DsDetector *detector, const Region *region, const DsTop *top, Cap *cap) {
    Vector origin = {top->x, top->y, top->z};
    uint16_t queue[MAX_CAP_POINTS + MAX_REGION_CELLS + 1];
    int queued = 0, count = 0;
    for (int i = 0; i < region->count; i++) {
        const Cell *cell = detector->cells + region->cells[i];
        queue[queued] = cell->last_point;
        queued += (cell->top[2] >= top->z - CAP_M) & (cell->top[2] <= top->z + TALLER_M);
    }
    for (int next = 0; next < queued && next < MAX_CAP_POINTS; next++) {
        int point = queue[next], earlier = detector->points.earlier[point];
        queue[queued] = earlier;
        queued += earlier != 0;
        cap->points[count] = point_numbered(detector, point) - origin;
        count += detector->points.z[point] - top->z > -CAP_M;
    }
    cap->count = count;
}

static Vector cap_centre(const Cap *cap) {
    Vector centre = {0};
    for (int round = 0; round < CENTRING_ROUNDS; round++) {
        Vector sum = {0};
        float area_m2 = square(TINY);
        for (int i = 0; i < cap->count; i++) {
            Vector point = cap->points[i];
            float radius2 = square(point[0] - centre[0]) + square(point[1] - centre[1]);
            float weight = point[3] * (radius2 < square(CENTRING_RADIUS_M));
            sum += point * weight;
            area_m2 += weight;
        }
        Vector step = sum / area_m2 - centre;
        centre += (Vector){step[0], step[1]};
        if (square(step[0]) + square(step[1]) < square(CENTRED_M)) break;
    }
    return centre;
}

/* The unbroken run of an outline's columns round its middle that reach the height at which diameter is taken. */
static int run_round_middle(const float *outline, int *first) {
    int left = OUTLINE_COLUMNS / 2, right = left;
    while (left && outline[left - 1] > -DIAMETER_AT_M) left--;
    while (right < OUTLINE_COLUMNS - 1 && outline[right + 1] > -DIAMETER_AT_M) right++;
    *first = left;
    return right - left + 1;
}

static int outline_column(float offset_m) { return (int)(offset_m * (1 / OUTLINE_STEP_M) + OUTLINE_COLUMNS / 2.0f); }

static void measure_cap(const Cap *cap, Vector centre, const DsTop *top, DsMeasures *shape) {
    Vector way = ahead_of(top);
    float across[OUTLINE_COLUMNS], along[OUTLINE_COLUMNS]; /* the outline from the front, and from the side */
    float cap_m2 = square(TINY), ring_m2 = 0;
    for (int i = 0; i < OUTLINE_COLUMNS; i++) across[i] = along[i] = -1;
    for (int i = 0; i < cap->count; i++) {
        Vector point = cap->points[i] - centre;
        float side = point[0] * way[1] - point[1] * way[0];
        float ahead = point[0] * way[0] + point[1] * way[1];
        float radius2 = side * side + ahead * ahead;
        if (radius2 > square(RING_TO_M)) continue;
        cap_m2 += point[3] * (radius2 < square(CAP_RADIUS_M));
        ring_m2 += point[3] * (radius2 > square(RING_FROM_M));
        int column = outline_column(side), row = outline_column(ahead);
        if (fabsf(ahead) < CAP_RADIUS_M) across[column] = larger(across[column], point[2]);
        if (fabsf(side) < CAP_RADIUS_M) along[row] = larger(along[row], point[2]);
    }
    shape->cap_m2 = cap_m2;
    shape->ring_m2 = ring_m2;

    int first;
    shape->length_m = run_round_middle(along, &first) * OUTLINE_STEP_M;
    int count = run_round_middle(across, &first);
    shape->width_m = count * OUTLINE_STEP_M;
    float x[OUTLINE_COLUMNS], apex = -1;
    for (int i = first; i < first + count; i++) apex = larger(apex, across[i]);
    for (int i = first; i < first + count; i++) {
        x[i] = (i - OUTLINE_COLUMNS / 2) * OUTLINE_STEP_M;
        across[i] -= apex;
    }
    DsParabola crown = ds_fit_parabola(x + first, across + first, count);
    shape->crown_rms_m = crown.rms;
    shape->focus_m = -1 / (4 * smaller(crown.curvature, FLATTEST_CROWN));
    shape->vertex_m = smaller(fabsf(crown.vertex), FARTHEST_VERTEX_M);
}

/* The area of a cell between two heights, as if spread evenly from its bottom to its top. */
static float area_between(const Cell *cell, float low_m, float high_m) {
    float top_m = cell->top[2] + THINNEST_CELL_M;
    return cell->area_m2 * larger(0, smaller(top_m, high_m) - larger(cell->bottom_m, low_m)) / (top_m - cell->bottom_m);
}

static void measure_trunk(const DsDetector *detector, const Region *region, const DsTop *top, DsMeasures *shape) {
    float trunk_m2 = 0;
    for (int i = 0; i < region->count; i++) {
        const Cell *cell = detector->cells + region->cells[i];
        float radius2 = square(cell->top[0] - top->x) + square(cell->top[1] - top->y);
        if (cell->top[2] > top->z + TALLER_M) {
            if (radius2 < square(RING_TO_M)) shape->taller_m2 += area_between(cell, top->z, TALLEST_M);
            continue;
        }
        /* Beside the head, even shoulders hunched to its ears are trunk. */
        float below_m = cell->top[2] < top->z - CAP_M ? CAP_M : TRUNK_FROM_M;
        trunk_m2 += area_between(cell, top->z - TRUNK_TO_M, top->z - below_m) * (radius2 < square(TRUNK_RADIUS_M));
    }
    shape->trunk_m2 = trunk_m2;
}

static float passes(float value, Test test) { return ramp(value, test.fails, test.passes); }
static float at_least(float least, float grade) { return least + (1 - least) * grade; }

static float grade(const DsMeasures *shape) {
    float size = at_least(CHILDS_SIZE, passes(shape->top_m, IS_GROWN_M)) *
                 at_least(DAZZLED_SIZE, passes(shape->depth_m, IS_CLEAR_OF_THE_LENS_M));
    float diameter =
        passes(shape->width_m / size, WIDE_ENOUGH_M) * passes(larger(shape->width_m, shape->length_m), NARROW_ENOUGH_M);
    float crown = passes(shape->crown_rms_m, CROWN_RMS_M) * passes(shape->focus_m, CROWN_FOCUS_M) *
                  passes(shape->vertex_m, CROWN_VERTEX_M);
    float area = passes(shape->cap_m2 / size, LARGER_THAN_A_HAND_M2);
    float overtopped = passes(shape->taller_m2, IS_OVERTOPPED_M2) * passes(shape->top_m, IS_SHOULDER_HIGH_M);
    float alone = passes(shape->ring_m2 / shape->cap_m2, RING_PER_CAP) * passes(shape->embedded, EMBEDDED_SHARE) *
                  at_least(WHEN_OVERTOPPED, 1 - overtopped);
    float trunk = larger(passes(shape->trunk_m2 / shape->cap_m2, TRUNK_PER_CAP),
                         passes(shape->trunk_hidden, TRUNK_IS_HIDDEN) * WITH_TRUNK_HIDDEN);
    float stature = passes(shape->top_m, TALL_ENOUGH_M) * passes(shape->top_m, SHORT_ENOUGH_M);
    return diameter * at_least(WITHOUT_CROWN, crown) * area * alone * trunk * stature;
}

/* Drops the cells that are nearer to `other`. */
static void keep_own_side(const DsDetector *detector, Region *region, Vector own, Vector other) {
    Vector middle = (own + other) / 2, away = other - own;
    int count = 0;
    for (int i = 0; i < region->count; i++) {
        Vector ahead = (detector->cells[region->cells[i]].top - middle) * away;
        region->cells[count] = region->cells[i];
        count += ahead[0] + ahead[1] < 0;
    }
    region->count = count;
}

/* Leaves the cells round the peak in `region`. With a `twin`, it is judged on its own side of the two. */
WIDE void judge_head(DsDetector *detector, Peak *peak, const Peak *twin, Region *region) {
    DsTop *top = &peak->top;
    DsMeasures *shape = &peak->measures;
    *top = summit_of(detector, peak);
    top->cut = is_cut_off(detector, detector->cells[peak->cell].top);
    *shape = (DsMeasures){0};
    Cap cap;
    gather_region(detector, top, region);
    if (twin) keep_own_side(detector, region, detector->cells[peak->cell].top, detector->cells[twin->cell].top);
    gather_cap(detector, region, top, &cap);
    detector->effort += EFFORT_PER_POINT * cap.count;
    Vector centre = cap_centre(&cap);
    top->x += centre[0];
    top->y += centre[1];
    measure_cap(&cap, centre, top, shape);
    measure_trunk(detector, region, top, shape);
    shape->trunk_hidden = hidden_share(detector, top);
    shape->embedded = embedded_share(detector, top);
    shape->depth_m = project(detector, top->x, top->y, top->z)[2];
    shape->top_m = stature_of(detector, top);
    shape->cut = top->cut;
    shape->score = top->score = grade(shape);
}
