/* From foreground samples to points in the floor frame, filed under the cells of a plan view.
 * Near surfaces are thinned, so that points are 14 to 28 mm apart and a person costs the same at any distance. */
#include "detector.h"

#define FINEST_SPACING_M 0.014f
#define SURFACE_M 0.04f /* neighbours lie on one surface within this... */
#define SURFACE_SHARE 0.015f /* ...and this share of their depth */

enum { LEVELS = 4 }; /* every sample, every 2nd, 4th and 8th */

static int level_of(int index) { return __builtin_ctz(index | 1 << (LEVELS - 1)); }

static void add_point(DsDetector *detector, Vector at, float area_m2, bool at_edge) {
    const float reach_m = (PLAN_SIDE / 2 - PLAN_RIM - 1) * CELL_M;
    if (at[2] > HIGHEST_M || larger(fabsf(at[0]), fabsf(at[1])) > reach_m || detector->point_count == MAX_POINTS) return;
    int place = plan_place(at[0], at[1]), index = ++detector->point_count;
    if (!detector->plan[place]) {
        detector->plan[place] = ++detector->cell_count;
        detector->cells[detector->cell_count] = (Cell){.top_m = at[2], .place = place, .top_point = index};
    }
    Cell *cell = detector->cells + detector->plan[place];
    detector->points[index] = (Point){at[0], at[1], at[2], area_m2, cell->first_point, at_edge};
    cell->first_point = index;
    cell->top_point = at[2] > cell->top_m ? index : cell->top_point;
    cell->top_m = larger(cell->top_m, at[2]);
}

void collect_points(DsDetector *detector) {
    const DsGrid *grid = &detector->grid;
    const DsCamera *camera = &grid->camera;
    for (int i = 1; i <= detector->cell_count; i++) detector->plan[detector->cells[i].place] = 0;
    detector->point_count = detector->cell_count = 0;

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
    for (int row = 0; row < camera->height; row++) {
        const uint16_t *samples = grid->samples + row * grid->stride;
        detector->kernels->foreground(samples, grid->stride, grid->limit + row * grid->stride, nearest[level_of(row)],
                                      surface, blocks, detector->foreground_bits);
        Vector ray = row_ray(detector, row);
        int rows_from_edge = row < camera->height / 2 ? row : camera->height - 1 - row;
        for (int block = 0; block < blocks; block++)
            for (unsigned bits = detector->foreground_bits[block]; bits; bits &= bits - 1) {
                int column = block * BLOCK + __builtin_ctz(bits), depth = samples[column];
                int spacing = 1 << ((depth < level_from[0]) + (depth < level_from[1]) + (depth < level_from[2]));
                bool at_edge = (rows_from_edge <= spacing) | (column <= spacing) | (column >= camera->width - 1 - spacing);
                add_point(detector, origin + (ray + detector->column_rays[column]) * (float)depth,
                          square(depth * spacing) * unit_area, at_edge);
            }
    }
}
