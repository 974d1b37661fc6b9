/* What moves rigidly with a person, where no second person could be, is their load. The verdict knows nearly all loads,
 * but without this rule some rucksacks at head height would count. */
#include "tracker.h"

#define WALKING_M_S 0.5   /* in a slower crush, heads are as close as a head and its rucksack */
#define SAME_PACE_M_S 0.6 /* a young track's speed is rough */
#define HEAD_HIGH_M 0.25  /* of its owner's head; the network knows a lower load for what it is */
#define PLAIN_BELIEF 0.8  /* a rucksack is never believed in so well as someone who follows closely */

/* One who follows another keeps more room the faster they go. Beside each other, they may be nearer. */
#define PRESSED_M 0.2
#define HEADWAY_S 0.22
#define BEHIND_M 0.44
#define IN_LINE_M 0.2

static bool carries(const Track *person, const Track *it) {
    DsPoint offset = minus(it->place, person->place);
    double speed_m_s = length(person->velocity);
    if (speed_m_s < WALKING_M_S || length(offset) >= least(PRESSED_M + HEADWAY_S * speed_m_s, BEHIND_M)) return false;
    bool is_in_line = fabs(cross(person->velocity, offset)) / speed_m_s < IN_LINE_M;
    bool keeps_pace = person->seen_t == it->seen_t && distance(it->velocity, person->velocity) < SAME_PACE_M_S;
    return is_in_line && keeps_pace && it->belief < PLAIN_BELIEF && fabsf(it->top.z - person->top.z) < HEAD_HIGH_M;
}

/* Weighs one more frame for or against its being a load, in `carried_s`. It has an owner while that is positive. */
void find_owner(const DsTracker *tracker, Track *it) {
    const Track *owner = it->owner && it->owner->id ? it->owner : NULL;
    /* Places at the picture's edge are too rough to part them. */
    if (owner && it->carried_s >= MOST_CARRIED_S && (owner->top.cut || it->top.cut)) return;
    if (owner && owner->seen_t < it->seen_t) return;
    FOR_EACH(other, tracker->tracks) {
        if (!(*other)->id || *other == it || !carries(*other, it)) continue;
        it->owner = *other;
        it->carried_s = least(it->carried_s + tracker->interval_s, MOST_CARRIED_S);
        return;
    }
    /* When its owner stops, nothing tells it from a second person, so it stays what it was. */
    if (owner && length(owner->velocity) < WALKING_M_S && distance(it->place, owner->place) < BEHIND_M) return;
    it->carried_s = most(it->carried_s - tracker->interval_s, 0);
    if (!it->carried_s) it->owner = NULL;
}
