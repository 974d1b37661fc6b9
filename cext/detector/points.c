/* From foreground samples to points in the floor frame, filed under the cells of a plan view. Near surfaces are
 * thinned to about one point for each 27 mm square, so that a person costs the same at any distance. */
#include <string.h>

#include "detector.h"

#define FINEST_SPACING_M 0.0226f
#define SURFACE_M 0.04f      /* neighbours lie on one surface within this... */
#define SURFACE_SHARE 0.015f /* ...and this share of their depth */

enum { OCTAVES = 5 };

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
    union { float value; uint32_t bits; } doubled = {area};
    doubled.bits = (doubled.bits & 0x007fffff) | 0x3f800000;
    return larger(area, doubled.value);
}

static inline void file_point(DsDetector *detector, Vector point, int *points, int *cells) {
    const float reach_m = (PLAN_SIDE / 2 - PLAN_RIM - 1) * CELL_M;
    if (point[2] > HIGHEST_M || larger(fabsf(point[0]), fabsf(point[1])) > reach_m) return;
    int place = plan_place(point[0], point[1]), index = detector->plan[place];
    if (!index) {
        index = detector->plan[place] = ++*cells;
        detector->cells[index] = (Cell){.top = point, .bottom_m = point[2], .place = place};
    }
    Cell *cell = detector->cells + index;
    cell->area_m2 += point[3];
    cell->bottom_m = smaller(cell->bottom_m, point[2]);
    if (point[2] < cell->top[2] - CAP_M) return;
    if (point[2] > cell->top[2]) cell->top = point;
    detector->points[++*points] = point;
    detector->earlier_point[*points] = cell->last_point;
    cell->last_point = *points;
}

void collect_points(DsDetector *detector) {
    const DsGrid grid = detector->grid;
    for (int i = 1; i <= detector->cell_count; i++) detector->plan[detector->cells[i].place] = 0;

    uint16_t nearest[OCTAVES][BLOCK];
    float full_from_m = FINEST_SPACING_M * sqrtf(grid.camera.fx * grid.camera.fy), per_unit = grid.camera.depth_unit_m / full_from_m;
    plan_thinning(detector, full_from_m, nearest);
    Tolerance surface = {to_units(detector, SURFACE_M), (uint16_t)(SURFACE_SHARE * 65536)};
    const Vector origin = {0, 0, detector->height_m}, *column_rays = detector->column_rays;
    int points = 0, cells = 0, blocks = grid.stride / BLOCK;
    for (int row = 0; row < grid.camera.height && points + grid.camera.width < MAX_POINTS; row++) {
        const uint16_t *samples = grid.samples + row * grid.stride;
        detector->kernels->foreground(samples, grid.stride, grid.limit + row * grid.stride, nearest[octave_of(row)],
                                      surface, blocks, detector->foreground_bits);
        Vector ray = row_ray(detector, row);
        for (int block = 0; block < blocks; block += 4) {
            uint64_t bits;
            memcpy(&bits, detector->foreground_bits + block, sizeof bits);
            for (; bits; bits &= bits - 1) {
                int column = block * BLOCK + __builtin_ctzll(bits);
                float depth = samples[column];
                Vector point = origin + (ray + column_rays[column]) * depth;
                point[3] = with_dropped(square(depth * per_unit)) * square(FINEST_SPACING_M);
                file_point(detector, point, &points, &cells);
            }
        }
    }
    detector->cell_count = cells;
}
