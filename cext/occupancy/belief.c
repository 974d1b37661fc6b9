/* A histogram filter: the probability of each count, on a grid that moves with it and grows coarser when it is wide. */
#include <math.h>
#include <string.h>

#include "occupancy.h"

static const double TAIL = 1e-5;         /* the chance that may fall off each end of the grid */
static const double NEGLIGIBLE = 1e-12;  /* less than this is 0, which saves work */
static const double ROOM_CELLS = 12;     /* kept free at each end, for errors to spread into */
static const double MOST_MOVED = 0.3;    /* of a cell's chance in one pass; more would make the spread lumpy */
static const double UNEXPLAINED = 0.003; /* the chance of an exit from an empty space, beyond the learnt errors */

void belief_set(Belief *belief, double count) {
    *belief = (Belief){.first = count - (int)(OCCUPANCY_CELLS / 2), .step = 1};
    belief->chance[OCCUPANCY_CELLS / 2] = 1;
}

/* The middle of a cell. */
double belief_count(const Belief *belief, int cell) {
    return belief->first + cell * belief->step + (belief->step - 1) / 2;
}

double belief_quantile(const Belief *belief, double share) {
    int cell = 0;
    for (; cell < OCCUPANCY_CELLS - 1 && share > belief->chance[cell]; cell++) share -= belief->chance[cell];
    double within = share < belief->chance[cell] ? share / belief->chance[cell] : 0;
    return belief->first + floor((cell + within) * belief->step);
}

/* Make the chances add up to 1. Returns what they added up to. */
double belief_scale(Belief *belief) {
    double total = 0;
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++) total += belief->chance[cell];
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++)
        belief->chance[cell] = belief->chance[cell] > NEGLIGIBLE * total ? (float)(belief->chance[cell] / total) : 0;
    return total;
}

/* Share a chance evenly among the counts from `low` up to, and not including, `stop`. */
static void deposit(Belief *belief, double low, double stop, double chance) {
    double from = (low - belief->first) / belief->step, to = (stop - belief->first) / belief->step;
    for (int cell = (int)fmin(fmax(from, 0), OCCUPANCY_CELLS); cell < OCCUPANCY_CELLS && cell < to; cell++)
        belief->chance[cell] += (float)(chance * (fmin(to, cell + 1) - fmax(from, cell)) / (to - from));
}

/* Take the finest grid that holds these counts. */
static void cover(Belief *belief, double low, double high) {
    double step = 1, room = ROOM_CELLS * belief->step;
    while (high - low > (OCCUPANCY_CELLS - 2 * ROOM_CELLS) * step) step *= 2;
    int fits = low - room >= belief->first && high + room < belief->first + OCCUPANCY_CELLS * step;
    if (fits && step == belief->step) return;
    Belief old = *belief;
    belief->first += round(((low + high) / 2 - old.first) / step - OCCUPANCY_CELLS / 2.0) * step;
    belief->step = step;
    memset(belief->chance, 0, sizeof belief->chance);
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++)
        if (old.chance[cell] > 0)
            deposit(belief, old.first + cell * old.step, old.first + (cell + 1) * old.step, old.chance[cell]);
}

/* With the chance `weight`, the count is anything from `low` to `high` instead. */
void belief_blend(Belief *belief, double low, double high, double weight) {
    if (weight > 1 - TAIL) belief_set(belief, low);
    cover(belief, fmin(low, belief_quantile(belief, TAIL)), fmax(high, belief_quantile(belief, 1 - TAIL)));
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++) belief->chance[cell] *= (float)(1 - weight);
    deposit(belief, low, high + 1, weight);
    belief_scale(belief);
}

/* Move a share of each cell's chance to the next, one way. */
static void push(Belief *belief, int way, double share) {
    float arriving = 0;
    for (int cell = way > 0 ? 0 : OCCUPANCY_CELLS - 1; cell >= 0 && cell < OCCUPANCY_CELLS; cell += way) {
        float leaving = (float)share * belief->chance[cell];
        belief->chance[cell] += arriving - leaving;
        arriving = leaving;
    }
}

/* So many people, on average, have come and gone uncounted. */
void belief_spread(Belief *belief, double gained, double lost) {
    if (gained + lost < NEGLIGIBLE) return;
    double reach = 3 * sqrt(gained + lost);
    cover(belief, belief_quantile(belief, TAIL) - reach - fmax(lost - gained, 0),
          belief_quantile(belief, 1 - TAIL) + reach + fmax(gained - lost, 0));
    double shift = (gained - lost) / belief->step;
    double variance = fmax((gained + lost) / (belief->step * belief->step), fabs(shift));
    int passes = (int)ceil(variance / MOST_MOVED);
    for (int pass = 0; pass < passes; pass++) {
        push(belief, 1, (variance + shift) / 2 / passes);
        push(belief, -1, (variance - shift) / 2 / passes);
    }
}

/* There are at least so many. The grid grows finer again if it can. */
void belief_floor(Belief *belief, double fewest) {
    double ruled_out = 0;
    for (int cell = 0; cell < OCCUPANCY_CELLS && belief->first + (cell + 1) * belief->step <= fewest; cell++) {
        ruled_out += belief->chance[cell];
        belief->chance[cell] = 0;
    }
    if (fewest >= belief->first + OCCUPANCY_CELLS * belief->step)
        belief_set(belief, fewest);
    else
        deposit(belief, fewest, fewest + 1, UNEXPLAINED * ruled_out);
    belief_scale(belief);
    if (belief->step > 1) cover(belief, belief_quantile(belief, TAIL), belief_quantile(belief, 1 - TAIL));
}
