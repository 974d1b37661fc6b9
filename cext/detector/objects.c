/* The tops of objects: cells of the plan view with nothing higher within 100 mm, tallest first. */
#include "detector.h"

#define LOWEST_PEAK_M 0.7f

static bool is_peak(const DsDetector *detector, int index) {
    static const int8_t around[][2] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}, {2, 0}, {0, 2}, {2, 1}, {2, -1}, {1, 2}, {-1, 2}};
    const Cell *cell = detector->cells + index;
    int neighbours = 0;
    for (size_t i = 0; i < sizeof around / sizeof *around; i++) {
        int offset = around[i][1] * PLAN_SIDE + around[i][0];
        int after = detector->plan[cell->place + offset], before = detector->plan[cell->place - offset];
        if (detector->cells[after].top[2] > cell->top[2] || detector->cells[before].top[2] >= cell->top[2]) return false;
        neighbours += !!after + !!before;
    }
    return neighbours >= 2;
}

void find_peaks(DsDetector *detector) {
    uint16_t *tallest = detector->queue;
    int count = 0;
    for (int index = 1; index <= detector->cell_count; index++) {
        float top_m = detector->cells[index].top[2];
        if (top_m < LOWEST_PEAK_M || !is_peak(detector, index)) continue;
        int at = count;
        for (; at && detector->cells[tallest[at - 1]].top[2] < top_m; at--) tallest[at] = tallest[at - 1];
        tallest[at] = index;
        count += count < MAX_PEAKS;
    }
    for (int i = 0; i < count; i++) {
        detector->peaks[i] = (Peak){.cell = tallest[i]};
    }
    detector->peak_count = count;
}

void gather_region(DsDetector *detector, const DsTop *round, Region *region) {
    const uint16_t *centre = detector->plan + plan_place(round->x, round->y);
    int occupied = 0;
    for (int row = -REGION_CELLS; row <= REGION_CELLS; row++)
        for (int column = -REGION_CELLS; column <= REGION_CELLS; column++) {
            int index = region->cells[occupied] = centre[row * PLAN_SIDE + column];
            occupied += index != 0;
        }
    int count = 0;
    for (int i = 0; i < occupied; i++) {
        int index = region->cells[count] = region->cells[i];
        count += detector->cells[index].state != TAKEN;
    }
    region->count = count;
    detector->effort += 60 + occupied;
}

void take_region(DsDetector *detector, const DsTop *round, float radius_m) {
    Region region;
    gather_region(detector, round, &region);
    for (int i = 0; i < region.count; i++) {
        Cell *cell = detector->cells + region.cells[i];
        cell->state = square(cell->top[0] - round->x) + square(cell->top[1] - round->y) < square(radius_m) ? TAKEN : FREE;
    }
}
