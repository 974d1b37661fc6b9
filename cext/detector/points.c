/* From foreground samples to points in the floor frame, filed under the cells of a plan view. Near surfaces are
 * thinned to about one point for each 27 mm square, so that a person costs the same at any distance. */
#include <string.h>

#include "detector.h"

#define FINEST_SPACING_M 0.0226f
#define SURFACE_M 0.04f      /* neighbours lie on one surface within this... */
#define SURFACE_SHARE 0.015f /* ...and this share of their depth */

enum { OCTAVES = 5, TICKS_PER_M = 8192, USUAL_MOST_POINTS = 10000 };

static int octave_of(int index) { return __builtin_ctz(index | 1 << (OCTAVES - 1)); }

/* Each time that a sample's area halves, half of the samples are dropped: first to a chequerboard, then to every second
 * row and column, and so on. Gives the least depth at which each sample of a block is kept, for each kind of row. */
static void plan_thinning(const DsDetector *detector, float full_from_m, uint16_t nearest[OCTAVES][BLOCK]) {
    uint16_t from[2 * OCTAVES];
    for (int level = 0; level < 2 * OCTAVES; level++, full_from_m *= 0.70710678f)
        from[level] = to_units(detector, larger(full_from_m, TOO_CLOSE_M));
    for (int row = 0; row < OCTAVES; row++)
        for (int lane = 0; lane < BLOCK; lane++) {
            int column = octave_of(lane);
            nearest[row][lane] = from[2 * (row < column ? row : column) + (row == column)];
        }
}

/* An area in units of the finest, doubled until it is at least 1: the dropped samples' share. */
static float with_dropped(float area) {
    union {
        float value;
        uint32_t bits;
    } doubled = {area};
    doubled.bits = (doubled.bits & 0x007fffff) | 0x3f800000;
    return larger(area, doubled.value);
}

static bool in_plan(int index) { return (unsigned)index - PLAN_RIM < PLAN_SIDE - 2 * PLAN_RIM; }

/* No branch here depends on the scene, for it would be mispredicted; so cells are wiped ahead of their use.
 * `highest` holds a height above a point's number, and `lowest` a height upside down, so that each is one maximum. */
static void fill_plan(DsDetector *detector, int points) {
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + detector->cell_count; cell++)
        detector->plan[cell->place] = 0, *cell = (Cell){0};
    int cells = 0;
    for (int number = 1; number <= points; number++) {
        int place = detector->places[number], index = detector->plan[place], fresh = !index;
        cells += fresh, index |= -fresh & cells;
        detector->plan[place] = index;
        Cell *cell = detector->cells + index;
        const float *point = (const float *)(detector->points + number);
        int z = (int)(point[2] * TICKS_PER_M), highest = z << 16 | number;
        cell->place = place, cell->area_m2 += point[3];
        cell->highest = highest = cell->highest > highest ? cell->highest : highest;
        cell->lowest = cell->lowest > INT16_MAX - z ? cell->lowest : INT16_MAX - z;
        detector->earlier_point[number] = cell->last_point;
        cell->last_point ^= (cell->last_point ^ number) & -(z + (int)(CAP_M * TICKS_PER_M) > highest >> 16);
    }
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + cells; cell++)
        cell->top = detector->points[cell->highest & 0xffff],
        cell->bottom_m = (INT16_MAX - cell->lowest) / (float)TICKS_PER_M;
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
    Tolerance surface = {to_units(detector, SURFACE_M), (uint16_t)(SURFACE_SHARE * 65536)};
    int marked = 0;
    for (int row = 0, start = 0; row < grid->camera.height; row++, start += grid->stride)
        marked += detector->kernels->foreground(grid->samples + start, grid->stride, grid->limit + start,
                                                nearest[octave_of(row)], surface, grid->stride / BLOCK,
                                                bits_of(detector, row));
    return marked;
}

void collect_points(DsDetector *detector) {
    const DsGrid grid = detector->grid;
    float focal = sqrtf(grid.camera.fx * grid.camera.fy), spacing_m = FINEST_SPACING_M;
    for (int marked; (marked = mark_foreground(detector, spacing_m * focal)) > USUAL_MOST_POINTS && spacing_m < 1;)
        spacing_m *= 1.5f * sqrtf((float)marked / USUAL_MOST_POINTS); /* more foreground than a crowd makes */

    const Vector origin = {0, 0, detector->height_m}, *column_rays = detector->column_rays;
    float per_unit = grid.camera.depth_unit_m / (spacing_m * focal);
    int points = 0;
    for (int row = 0; row < grid.camera.height && points + grid.camera.width <= MAX_POINTS; row++) {
        const uint16_t *samples = grid.samples + row * grid.stride;
        Vector ray = row_ray(detector, row);
        for (int block = 0; block < grid.stride / BLOCK; block += 4) {
            uint64_t bits;
            memcpy(&bits, bits_of(detector, row) + block, sizeof bits);
            for (; bits; bits &= bits - 1) {
                int column = block * BLOCK + __builtin_ctzll(bits);
                float depth = samples[column];
                Vector point = origin + (ray + column_rays[column]) * depth;
                point[3] = with_dropped(square(depth * per_unit)) * square(spacing_m);
                detector->points[points + 1] = point;
                Ints at = __builtin_convertvector(point * (1 / CELL_M) + PLAN_SIDE / 2, Ints);
                detector->places[points + 1] = at[1] * PLAN_SIDE + at[0];
                points += (point[2] < HIGHEST_M) & (point[2] > 0) & in_plan(at[0]) & in_plan(at[1]);
            }
        }
    }
    fill_plan(detector, points);
}
