/* From foreground samples to points in the floor frame, filed under the cells of a plan view.
 * Near surfaces are thinned, so that points are 16 to 32 mm apart and a person costs the same at any distance. */
#include <string.h>

#include "detector.h"

#define FINEST_SPACING_M 0.016f
#define SURFACE_M 0.04f /* neighbours lie on one surface within this... */
#define SURFACE_SHARE 0.015f /* ...and this share of their depth */

enum { LEVELS = 4 }; /* every sample, every 2nd, 4th and 8th */

static int level_of(int index) { return __builtin_ctz(index | 1 << (LEVELS - 1)); }

static inline void add_point(DsDetector *detector, Vector point, int *points, int *cells) {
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
    const DsGrid *grid = &detector->grid;
    const DsCamera *camera = &grid->camera;
    for (int i = 1; i <= detector->cell_count; i++) detector->plan[detector->cells[i].place] = 0;
    int points = 0, cells = 0;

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
                add_point(detector, point, &points, &cells);
            }
        }
    }
    detector->cell_count = cells;
}
