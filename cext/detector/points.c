/* From foreground samples to points in the floor frame, filed under the cells of a plan view.
 * Near surfaces are thinned, so that points are 16 to 32 mm apart and a person costs the same at any distance. */
#include <string.h>

#include "detector.h"

#define FINEST_SPACING_M 0.016f
#define SURFACE_M 0.04f /* neighbours lie on one surface within this... */
#define SURFACE_SHARE 0.015f /* ...and this share of their depth */

enum { LEVELS = 4 }; /* every sample, every 2nd, 4th and 8th */

static int level_of(int index) { return __builtin_ctz(index | 1 << (LEVELS - 1)); }

/* Few branches, since they would be mispredicted; so unused cells are kept blank. Returns the new count of cells. */
static inline int file_point(DsDetector *detector, int number, int cells) {
    const float reach_m = (PLAN_SIDE / 2 - PLAN_RIM - 1) * CELL_M;
    const float *point = (const float *)(detector->points + number), z = point[2];
    if ((z > HIGHEST_M) | (larger(fabsf(point[0]), fabsf(point[1])) > reach_m)) return cells;
    int place = plan_place(point[0], point[1]), index = detector->plan[place], fresh = !index;
    cells += fresh, index |= -fresh & cells;
    detector->plan[place] = index;
    Cell *cell = detector->cells + index;
    cell->place = place, cell->area_m2 += point[3];
    cell->bottom_m = smaller(cell->bottom_m + HIGHEST_M * fresh, z);
    detector->earlier_point[number] = cell->last_point;
    cell->last_point ^= (cell->last_point ^ number) & -(z > cell->top[2] - CAP_M);
    cell->top_point ^= (cell->top_point ^ number) & -(z > cell->top[2]);
    ((float *)&cell->top)[2] = larger(cell->top[2], z);
    return cells;
}

static void fill_plan(DsDetector *detector, int points) {
    for (Cell *cell = detector->cells + 1; cell <= detector->cells + detector->cell_count; cell++)
        detector->plan[cell->place] = 0, *cell = (Cell){0};
    int cells = 0;
    for (int number = 1; number <= points; number++) cells = file_point(detector, number, cells);
    for (int i = 1; i <= cells; i++) detector->cells[i].top = detector->points[detector->cells[i].top_point];
    detector->cell_count = cells;
}

void collect_points(DsDetector *detector) {
    const DsGrid *grid = &detector->grid;
    const DsCamera *camera = &grid->camera;
    int points = 0;

    uint16_t level_from[LEVELS], nearest[LEVELS][BLOCK];
    for (int level = 0; level < LEVELS; level++) {
        float depth_m = level < LEVELS - 1 ? FINEST_SPACING_M * camera->fx / (1 << level) : 0;
        level_from[level] = to_units(detector, larger(depth_m, TOO_CLOSE_M));
        for (int lane = 0; lane < BLOCK; lane++) nearest[level][lane] = level_from[level_of(lane) < level ? level_of(lane) : level];
    }

    Tolerance surface = {to_units(detector, SURFACE_M), (uint16_t)(SURFACE_SHARE * 65536)};
    float unit_area = square(camera->depth_unit_m) / (camera->fx * camera->fy);
    Vector origin = {0, 0, detector->height_m};
    int blocks = grid->stride / BLOCK;
    for (int row = 0; row < camera->height && points + camera->width < MAX_POINTS; row++) {
        const uint16_t *samples = grid->samples + row * grid->stride;
        detector->kernels->foreground(samples, grid->stride, grid->limit + row * grid->stride, nearest[level_of(row)],
                                      surface, blocks, detector->foreground_bits);
        Vector ray = row_ray(detector, row);
        for (int block = 0; block < blocks; block += 4) {
            uint64_t bits;
            memcpy(&bits, detector->foreground_bits + block, sizeof bits);
            for (; bits; bits &= bits - 1) {
                int column = block * BLOCK + __builtin_ctzll(bits), depth = samples[column];
                int spacing = depth << ((depth < level_from[0]) + (depth < level_from[1]) + (depth < level_from[2]));
                Vector point = origin + (ray + detector->column_rays[column]) * (float)depth;
                point[3] = square(spacing) * unit_area;
                detector->points[++points] = point;
            }
        }
    }
    fill_plan(detector, points);
}
