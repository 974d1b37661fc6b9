/* The tops of objects: cells of the plan view with nothing higher within 100 mm, tallest first. */
#include <string.h>

#include "detector.h"

#define LOWEST_PEAK_M 0.7f   /* a toddler's head, bowed */
#define TRUNK_RADIUS_M 0.27f /* a top takes the cells this near as its own... */
#define HEAD_RADIUS_M 0.19f  /* ...but above the chest only these, since in a crush the next head is as near */
#define CHEST_M 0.4f         /* below the top of a head */

enum { FEWEST_NEIGHBOURS = 2 /* occupied cells round a peak; with fewer it is a speck */, EFFORT_PER_REGION = 60 };

static bool is_peak(const DsDetector *detector, int index) {
    static const int8_t around[][2] = {{1, 0}, {0, 1}, {1, 1},  {1, -1}, {2, 0},
                                       {0, 2}, {2, 1}, {2, -1}, {1, 2},  {-1, 2}};
    const Cell *cell = detector->cells + index;
    int neighbours = 0;
    for (size_t i = 0; i < sizeof around / sizeof *around; i++) {
        int offset = around[i][1] * PLAN_SIDE + around[i][0];
        int after = detector->plan[cell->place + offset], before = detector->plan[cell->place - offset];
        if (detector->cells[after].top[2] > cell->top[2] || detector->cells[before].top[2] >= cell->top[2])
            return false;
        neighbours += !!after + !!before;
    }
    return neighbours >= FEWEST_NEIGHBOURS;
}

WIDE void find_peaks(DsDetector *detector) {
    /* Most cells have a higher one right beside them, which is quicker to find without branches. */
    const Cell *cells = detector->cells;
    uint16_t *likely = detector->queue, tallest[MAX_PEAKS + 1];
    int likely_count = 0, count = 0;
    for (int index = 1; index <= detector->cell_count; index++) {
        const uint16_t *at = detector->plan + cells[index].place;
        float beside_m = LOWEST_PEAK_M;
        for (int row = -PLAN_SIDE; row <= PLAN_SIDE; row += PLAN_SIDE)
            beside_m = larger(
                beside_m, larger(larger(cells[at[row - 1]].top[2], cells[at[row]].top[2]), cells[at[row + 1]].top[2]));
        likely[likely_count] = index;
        likely_count += cells[index].top[2] >= beside_m;
    }
    for (int i = 0; i < likely_count; i++) {
        int index = likely[i];
        float top_m = cells[index].top[2];
        if (top_m < LOWEST_PEAK_M + ground_at(detector, cells[index].top[0], cells[index].top[1])) continue;
        if (!is_peak(detector, index)) continue;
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
    for (int row = -REGION_CELLS; row <= REGION_CELLS; row++) {
        const uint16_t *cells = centre + row * PLAN_SIDE - REGION_CELLS;
        uint64_t words[5];
        _Static_assert(sizeof words >= (2 * REGION_CELLS + 1) * sizeof *cells, "the words must cover a row");
        _Static_assert(sizeof words <= PLAN_RIM * sizeof *cells, "and end within the plan's rim");
        memcpy(words, cells, sizeof words);
        if (!(words[0] | words[1] | words[2] | words[3] | words[4])) continue;
        for (int column = 0; column <= 2 * REGION_CELLS; column++) {
            int index = region->cells[occupied] = cells[column];
            occupied += index != 0;
        }
    }
    region->count = occupied;
    detector->effort += EFFORT_PER_REGION + occupied;
}

/* Takes cells off the plan, and returns their area. */
float take_region(DsDetector *detector, const DsTop *round, const Region *region) {
    float chest_m = round->score >= HEAD_SCORE ? round->z - CHEST_M : TALLEST_M;
    float area_m2 = 0;
    for (int i = 0; i < region->count; i++) {
        const Cell *cell = detector->cells + region->cells[i];
        float radius_m = cell->top[2] > chest_m ? HEAD_RADIUS_M : TRUNK_RADIUS_M;
        bool is_near = square(cell->top[0] - round->x) + square(cell->top[1] - round->y) < square(radius_m);
        detector->plan[cell->place] &= -!is_near;
        area_m2 += is_near * cell->area_m2;
    }
    return area_m2;
}
