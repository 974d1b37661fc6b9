/* Follows movers over the lines, crudely, for second_opinion.py. */
#include "tracker.h"

/* To follow a mover from one look to the next. */
#define JITTER_M 0.3
#define FASTEST_M_S 2.0
#define LOST_AFTER_S 0.45

#define NEAR_M 0.7       /* from a mover to its person or its top */
#define LEAST_WALK_M 0.7 /* less is flicker, or a stereo camera's shadow... */
enum { FEWEST_LOOKS = 4 /* ...and so are fewer */ };

enum { MOVER_VALUES = sizeof(DsMover) / sizeof(float) };

static DsMover median_of(const Walk *walk, int count) {
    float sorted[MOVER_VALUES][MOVER_LOOKS] = {{0}}, values[MOVER_VALUES];
    for (int look = 0; look < count; look++) {
        memcpy(values, &walk->looks[look].mover, sizeof values);
        for (int k = 0; k < MOVER_VALUES; k++) {
            int at = look;
            for (; at && sorted[k][at - 1] > values[k]; at--) sorted[k][at] = sorted[k][at - 1];
            sorted[k][at] = values[k];
        }
    }
    for (int k = 0; k < MOVER_VALUES; k++) values[k] = (sorted[k][count / 2] + sorted[k][(count - 1) / 2]) / 2;
    DsMover median;
    memcpy(&median, values, sizeof median);
    return median;
}

static void report_passings(DsTracker *tracker, Walk *walk) {
    int count = walk->look_count < MOVER_LOOKS ? walk->look_count : MOVER_LOOKS;
    /* One that was first seen close to the line has passed it before it has walked far enough, so its passing waits. */
    if (count < FEWEST_LOOKS || distance(walk->start, walk->passage.place) < LEAST_WALK_M) return;
    FOR_EACH(pass, walk->passage.settled) {
        DsPassing passing = {.passed = *pass, .median = median_of(walk, count)};
        for (int look = 0; look < count; look++) {
            passing.with_person += (float)walk->looks[look].has_person / count;
            passing.with_top += (float)walk->looks[look].has_top / count;
        }
        APPENDED(tracker->findings.passings) = passing;
    }
    walk->passage.settled.count = 0;
}

/* The nearest that has not been seen in this look, or a new one. */
static Walk *walk_to(DsTracker *tracker, DsPoint place) {
    Walk *nearest = NULL;
    FOR_EACH(walk, tracker->walks) {
        bool is_nearer = !nearest || distance(walk->passage.place, place) < distance(nearest->passage.place, place);
        if (walk->passage.t < tracker->t && is_nearer) nearest = walk;
    }
    if (nearest) {
        double reach_m = JITTER_M + FASTEST_M_S * least(tracker->t - nearest->passage.t, LOST_AFTER_S);
        if (distance(nearest->passage.place, place) < reach_m) return nearest;
    }
    Walk *fresh = &APPENDED(tracker->walks);
    *fresh = (Walk){.start = place, .passage = {.place = place, .t = tracker->t}};
    return fresh;
}

int ds_follow_movers(DsTracker *tracker, const DsMover *movers, int count, const DsTop *tops, int top_count) {
    tracker->findings.passings.count = 0;
    for (const DsMover *mover = movers; mover < movers + count; mover++) {
        DsPoint place = {mover->x, mover->y};
        Walk *walk = walk_to(tracker, place);
        bool has_person = false, has_top = false;
        FOR_EACH(person, tracker->findings.people)
            has_person |= distance((DsPoint){person->x, person->y}, place) < NEAR_M;
        for (int i = 0; i < top_count; i++) has_top |= distance(place_of(tops + i), place) < NEAR_M;
        walk->looks[walk->look_count++ % MOVER_LOOKS] = (Look){*mover, has_person, has_top};
        advance(&walk->passage, &tracker->lines, place, tracker->t);
        report_passings(tracker, walk);
    }
    for (int i = tracker->walks.count - 1; i >= 0; i--) {
        Walk *walk = tracker->walks.items + i;
        if (tracker->t - walk->passage.t < LOST_AFTER_S) continue;
        end_passage(&walk->passage);
        report_passings(tracker, walk);
        free_passage(&walk->passage);
        REMOVE_AT(tracker->walks, i);
    }
    return tracker->findings.passings.count;
}
