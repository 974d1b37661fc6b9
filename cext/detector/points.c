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

_Static_assert(TALLEST_M * TICKS_PER_M <= INT16_MAX, "fill_plan packs a height into 16 bits");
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
static void fill_plan(DsDetector *detector, int points) {
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + detector->cell_count; cell++) {
        detector->plan[cell->place] = 0;
        *cell = (Cell){0};
    }
    int cells = 0;
    for (int number = 1; number <= points; number++) {
        int place = detector->places[number], index = detector->plan[place], fresh = !index;
        if (!place) continue;
        cells += fresh;
        index |= -fresh & cells;
        detector->plan[place] = index;
        Cell *cell = detector->cells + index;
        const float *point = (const float *)(detector->points + number);
        int z = (int)(point[2] * TICKS_PER_M), highest = z << 16 | number;
        cell->place = place;
        cell->area_m2 += point[3];
        cell->highest = highest = cell->highest > highest ? cell->highest : highest;
        cell->lowest = cell->lowest > INT16_MAX - z ? cell->lowest : INT16_MAX - z;
        detector->earlier_point[number] = cell->last_point;
        cell->last_point ^= (cell->last_point ^ number) & -(z + (int)(CAP_M * TICKS_PER_M) > highest >> 16);
    }
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + cells; cell++) {
        cell->top = detector->points[cell->highest & UINT16_MAX];
        cell->bottom_m = (INT16_MAX - cell->lowest) / (float)TICKS_PER_M;
    }
    detector->cell_count = cells;
}

/* Each row is followed by blanks, so that it can be read 64 bits at a time. */
static uint16_t *bits_of(const DsDetector *detector, int row) {
    return detector->foreground_bits + row * (detector->grid.stride / BLOCK + 3);
}

/* Marks the samples that become points, and returns how many. */
static int mark_foreground(DsDetector *detector, float full_from_m) {
    const DsGrid *grid = &detector->grid;
    uint16_t nearest[OCTAVES][BLOCK];
    plan_thinning(detector, full_from_m, nearest);
    Tolerance surface = {to_units(detector, SURFACE_M), (uint16_t)(SURFACE_SHARE * FIXED_ONE)};
    int marked = 0;
    for (int row = 0, start = 0; row < grid->camera.height; row++, start += grid->stride)
        marked += detector->kernels->foreground(grid->samples + start, grid->stride, grid->limit + start,
                                                nearest[octave_of(row)], surface, grid->stride / BLOCK,
                                                bits_of(detector, row));
    return marked;
}

/* Lists the marked samples, and returns how many. */
static int list_marked(DsDetector *detector) {
    const DsGrid grid = detector->grid;
    int count = 0;
    for (int row = 0; row < grid.camera.height && count + grid.camera.width <= MAX_POINTS; row++) {
        const uint16_t *samples = grid.samples + row * grid.stride;
        for (int block = 0; block < grid.stride / BLOCK; block += 4) {
            uint64_t bits;
            memcpy(&bits, bits_of(detector, row) + block, sizeof bits);
            for (; bits; bits &= bits - 1) {
                int column = block * BLOCK + __builtin_ctzll(bits);
                detector->marked_at[count] = row << 16 | column;
                detector->marked_depth[count] = samples[column];
                count++;
            }
        }
    }
    return count;
}

/* Plain arithmetic on lists, which the compiler vectorises. A point that is of no use gets the place 0. */
static void place_points(DsDetector *detector, int count, float spacing_m, float focal) {
    const DsCamera camera = detector->grid.camera;
    float r[9], height_m = detector->height_m, per_m = 1 / (spacing_m * focal);
    float per_fx = 1 / camera.fx, per_fy = 1 / camera.fy;
    float highest_m = smaller(HIGHEST_M + detector->stairs.high_m - detector->stairs.low_m, TALLEST_M);
    memcpy(r, detector->rotation, sizeof r);
    float *restrict points = (float *)(detector->points + 1);
    int *restrict places = detector->places + 1;
    for (int i = 0; i < count; i++) {
        float depth_m = larger(detector->marked_depth[i] * camera.depth_unit_m, DAZZLED_M);
        float right = ((detector->marked_at[i] & UINT16_MAX) - camera.cx) * per_fx;
        float down = ((detector->marked_at[i] >> 16) - camera.cy) * per_fy;
        float x = (r[0] * right + r[1] * down + r[2]) * depth_m;
        float y = (r[3] * right + r[4] * down + r[5]) * depth_m;
        float z = (r[6] * right + r[7] * down + r[8]) * depth_m + height_m;
        points[4 * i] = x;
        points[4 * i + 1] = y;
        points[4 * i + 2] = z;
        points[4 * i + 3] = with_dropped(square(depth_m * per_m)) * square(spacing_m);
        int column = plan_index(x), row = plan_index(y);
        places[i] = (row * PLAN_SIDE + column) & -((z < highest_m) & (z > 0) & in_plan(column) & in_plan(row));
    }
}

/* Drops the points that would be dropped over a level floor. */
static void follow_stairs(DsDetector *detector, int count) {
    for (int number = 1; number <= count; number++) {
        Vector point = detector->points[number];
        float height_m = point[2] - ground_at(detector, point[0], point[1]);
        if (height_m < LOWEST_M || height_m > HIGHEST_M) detector->places[number] = 0;
    }
}

WIDE void collect_points(DsDetector *detector) {
    float focal = sqrtf(detector->grid.camera.fx * detector->grid.camera.fy);
    float spacing_m = FINEST_SPACING_M;
    int marked = mark_foreground(detector, spacing_m * focal);
    while (marked > USUAL_MOST_POINTS && spacing_m < COARSEST_SPACING_M) {
        spacing_m *= COARSER_BY * sqrtf((float)marked / USUAL_MOST_POINTS);
        marked = mark_foreground(detector, spacing_m * focal);
    }
    int count = list_marked(detector);
    place_points(detector, count, spacing_m, focal);
    if (detector->stairs.slope) follow_stairs(detector, count);
    fill_plan(detector, count);
}
