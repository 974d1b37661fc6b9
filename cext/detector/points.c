/* From foreground samples to points in the floor frame, filed under the cells of a plan view. Near surfaces are
 * thinned to about one point for each 28 mm square, so that a person costs the same at any distance. */
#include <string.h>

#include "detector.h"

#define FINEST_SPACING_M 0.024f
#define SURFACE_M 0.04f      /* neighbours lie on one surface within this... */
#define SURFACE_SHARE 0.015f /* ...and this share of their depth */
#define DAZZLED_M 0.36f      /* a sensor reads anything nearer as nearer still, which would put a spike on a head */
#define HALF_THE_AREA 0.70710678f /* of a depth: a sample covers half as much there */
#define COARSER_BY 1.5f           /* than is just enough, when there is more foreground than a crowd makes */
#define COARSEST_SPACING_M 1.0f
#define MANTISSA_BITS 0x007fffff /* of a float */
#define BITS_OF_ONE 0x3f800000

enum { OCTAVES = 5, TICKS_PER_M = 4096, USUAL_MOST_POINTS = 10000 };
enum { PAGES_AHEAD = 24, ROWS_AHEAD = 4, CACHE_LINE_PIXELS = 32 };
enum { ROWS_BEHIND = 2 }; /* a row is listed once the one below it has long been stored, or reading that would stall */

_Static_assert(TALLEST_M * TICKS_PER_M <= INT16_MAX, "a height is packed into 16 bits");
_Static_assert(MAX_POINTS <= UINT16_MAX, "and a point's number into the other 16");

static int octave_of(int index) { return __builtin_ctz(index | 1 << (OCTAVES - 1)); }

/* Each time that a sample's area halves, half of the samples are dropped: first to a chequerboard, then to every second
 * row and column, and so on. Gives the least depth at which each sample of a block is kept, for each kind of row. */
static void plan_thinning(const DsDetector *detector, float full_from_m, uint16_t nearest[OCTAVES][BLOCK]) {
    uint16_t from[2 * OCTAVES];
    for (int level = 0; level < 2 * OCTAVES; level++, full_from_m *= HALF_THE_AREA)
        from[level] = to_units(detector, full_from_m > DAZZLED_M ? full_from_m : TOO_CLOSE_M);
    for (int row = 0; row < OCTAVES; row++)
        for (int lane = 0; lane < BLOCK; lane++) {
            int column = octave_of(lane);
            nearest[row][lane] = from[2 * (row < column ? row : column) + (row == column)];
        }
}

/* A sample that is kept also stands for those that were dropped round it. So its area, in units of the finest, is
 * doubled until it is at least 1, which is done by setting the float's exponent. */
static float with_dropped(float area) {
    union {
        float value;
        uint32_t bits;
    } doubled = {area};
    doubled.bits = (doubled.bits & MANTISSA_BITS) | BITS_OF_ONE;
    return larger(area, doubled.value);
}

static bool in_plan(int index) { return (unsigned)index - PLAN_RIM < PLAN_SIDE - 2 * PLAN_RIM; }

/* A branch that depends on the scene would be mispredicted, so this has none: the last frame's cells are wiped first,
 * and a cell's `highest` and `lowest` are each kept by taking a maximum. For that, `highest` packs a height into its
 * upper half and the point's number into its lower, and `lowest` counts downwards. */
static void fill_plan(DsDetector *detector, int count) {
    Points *points = &detector->points;
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + detector->cell_count; cell++) {
        detector->plan[cell->place] = 0;
        *cell = (Cell){0};
    }
    int cells = 0;
    for (int number = 1; number <= count; number++) {
        int place = points->places[number], index = detector->plan[place], fresh = !index;
        if (!place) continue;
        cells += fresh;
        index |= -fresh & cells;
        detector->plan[place] = index;
        Cell *cell = detector->cells + index;
        int ticks = points->ticks[number], highest = ticks << 16 | number;
        cell->area_m2 += points->area_m2[number];
        cell->highest = highest = cell->highest > highest ? cell->highest : highest;
        cell->lowest = cell->lowest > INT16_MAX - ticks ? cell->lowest : INT16_MAX - ticks;
        points->earlier[number] = cell->last_point;
        cell->last_point = ticks + (int)(CAP_M * TICKS_PER_M) > highest >> 16 ? number : cell->last_point;
    }
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + cells; cell++) {
        cell->bottom_m = (INT16_MAX - cell->lowest) / (float)TICKS_PER_M;
        cell->place = points->places[cell->highest & UINT16_MAX];
        cell->top = point_numbered(detector, cell->highest & UINT16_MAX);
    }
    detector->cell_count = cells;
}

/* A fresh frame is in no cache. Asking for a row well before it is needed lets it arrive while others are worked on.
 * Its ends are asked for earlier still, since finding their pages of memory takes longest. */
static void sample_row(DsDetector *detector, const uint16_t *frame, int row) {
    const DsGrid *grid = &detector->grid;
    int rows = grid->camera.height;
    size_t pitch = (size_t)detector->step * detector->frame_width;
    for (int asked = row ? row + PAGES_AHEAD : 0; asked <= row + PAGES_AHEAD && asked < rows; asked++) {
        __builtin_prefetch(frame + asked * pitch);
        __builtin_prefetch(frame + asked * pitch + detector->frame_width - 1);
    }
    for (int asked = row ? row + ROWS_AHEAD : 0; asked <= row + ROWS_AHEAD && asked < rows; asked++)
#pragma GCC unroll 4
        for (int pixel = 0; pixel < detector->frame_width; pixel += CACHE_LINE_PIXELS)
            __builtin_prefetch(frame + asked * pitch + pixel);
    detector->kernels->sample(frame + row * pitch, detector->step, grid->samples + row * grid->stride,
                              grid->camera.width);
}

static void keep_foreground(const uint16_t *samples, const uint16_t *limit, uint16_t *restrict foreground, int count) {
    for (; count > 0; count -= BLOCK, samples += BLOCK, limit += BLOCK, foreground += BLOCK)
        for (int i = 0; i < BLOCK; i++) foreground[i] = samples[i] & -(samples[i] < limit[i]);
}

static float focal_of(const DsDetector *detector) {
    return sqrtf(detector->grid.camera.fx * detector->grid.camera.fy);
}

/* Lists the samples that become points, as far as there is room. Takes in a new `frame` on the way, if one is given. */
static void list_foreground(DsDetector *detector, const uint16_t *frame, float spacing_m) {
    const DsGrid grid = detector->grid;
    uint16_t nearest[OCTAVES][BLOCK];
    plan_thinning(detector, spacing_m * focal_of(detector), nearest);
    Tolerance surface = {to_units(detector, SURFACE_M), (uint16_t)(SURFACE_SHARE * FIXED_ONE)};
    Marks *marks = &detector->marks;
    int listed = 0, wanted = 0;
    for (int next = 0; next < grid.camera.height + ROWS_BEHIND; next++) {
        if (next < grid.camera.height) {
            int start = next * grid.stride;
            if (frame) sample_row(detector, frame, next);
            keep_foreground(grid.samples + start, grid.limit + start, detector->foreground + start, grid.camera.width);
        }
        int row = next - ROWS_BEHIND;
        if (row < 0) continue;
        Listing into = {marks->rows + listed, marks->columns + listed, marks->depths + listed};
        wanted += detector->kernels->list(detector->foreground + row * grid.stride, grid.stride, row,
                                          grid.camera.width, nearest[octave_of(row)], surface, into);
        if (wanted + grid.stride <= MAX_POINTS) listed = wanted;
    }
    marks->count = listed;
    marks->wanted = wanted;
    marks->spacing_m = spacing_m;
}

WIDE void ds_sample(DsDetector *detector, const uint16_t *frame) { list_foreground(detector, frame, FINEST_SPACING_M); }

/* Plain arithmetic on lists, which the compiler vectorises. A point that is of no use gets the place 0. */
static void place_points(DsDetector *detector, int count, float spacing_m) {
    const DsCamera camera = detector->grid.camera;
    float r[9], height_m = detector->height_m, per_m = 1 / (spacing_m * focal_of(detector));
    float per_fx = 1 / camera.fx, per_fy = 1 / camera.fy;
    float highest_m = smaller(HIGHEST_M + detector->stairs.high_m - detector->stairs.low_m, TALLEST_M);
    memcpy(r, detector->rotation, sizeof r);
    for (int i = 0; i < count; i++) {
        float depth_m = larger(detector->marks.depths[i] * camera.depth_unit_m, DAZZLED_M);
        float right = (detector->marks.columns[i] - camera.cx) * per_fx;
        float down = (detector->marks.rows[i] - camera.cy) * per_fy;
        float x = (r[0] * right + r[1] * down + r[2]) * depth_m;
        float y = (r[3] * right + r[4] * down + r[5]) * depth_m;
        float z = (r[6] * right + r[7] * down + r[8]) * depth_m + height_m;
        detector->points.x[i + 1] = x;
        detector->points.y[i + 1] = y;
        detector->points.z[i + 1] = z;
        detector->points.area_m2[i + 1] = with_dropped(square(depth_m * per_m)) * square(spacing_m);
        detector->points.ticks[i + 1] = (int)(z * TICKS_PER_M);
        int column = plan_index(x), row = plan_index(y);
        bool is_of_use = (z < highest_m) & (z > 0) & in_plan(column) & in_plan(row);
        detector->points.places[i + 1] = is_of_use ? row * PLAN_SIDE + column : 0;
    }
}

/* Drops the points that would be dropped over a level floor. */
static void follow_stairs(DsDetector *detector, int count) {
    for (int number = 1; number <= count; number++) {
        Vector point = point_numbered(detector, number);
        float height_m = point[2] - ground_at(detector, point[0], point[1]);
        if (height_m < LOWEST_M || height_m > HIGHEST_M) detector->points.places[number] = 0;
    }
}

WIDE void collect_points(DsDetector *detector) {
    const Marks *marks = &detector->marks;
    if (!marks->spacing_m) list_foreground(detector, NULL, FINEST_SPACING_M);
    while (marks->wanted > USUAL_MOST_POINTS && marks->spacing_m < COARSEST_SPACING_M)
        list_foreground(detector, NULL,
                        marks->spacing_m * COARSER_BY * sqrtf((float)marks->wanted / USUAL_MOST_POINTS));
    place_points(detector, marks->count, marks->spacing_m);
    if (detector->stairs.slope) follow_stairs(detector, marks->count);
    fill_plan(detector, marks->count);
}
