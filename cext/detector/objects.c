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
        if (detector->cells[after].top_m > cell->top_m || detector->cells[before].top_m >= cell->top_m) return false;
        neighbours += !!after + !!before;
    }
    return neighbours >= 2;
}

void find_peaks(DsDetector *detector) {
    uint16_t *tallest = detector->queue;
    int count = 0;
    for (int index = 1; index <= detector->cell_count; index++) {
        float top_m = detector->cells[index].top_m;
        if (top_m < LOWEST_PEAK_M || !is_peak(detector, index)) continue;
        int at = count;
        for (; at && detector->cells[tallest[at - 1]].top_m < top_m; at--) tallest[at] = tallest[at - 1];
        tallest[at] = index;
        count += count < MAX_PEAKS;
    }
    for (int i = 0; i < count; i++) {
        const Point *point = detector->points + detector->cells[tallest[i]].top_point;
        detector->peaks[i] = (Peak){.top = {.x = point->x, .y = point->y, .z = point->z}, .cell = tallest[i]};
    }
    detector->peak_count = count;
}
