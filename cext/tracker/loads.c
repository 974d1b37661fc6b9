/* What moves rigidly with a person, where no second person could be, is their load.
 * The verdict knows most loads. Without these rules, some rucksacks at head height and some mop trolleys would count. */
#include "tracker.h"

#define WALKING_M_S 0.5   /* in a slower crush, heads are as close as a head and its rucksack */
#define SAME_PACE_M_S 0.6 /* a young track's speed is rough */

/* One who follows another keeps more room the faster they go. Beside each other, they may be nearer. */
#define PRESSED_M 0.2
#define HEADWAY_S 0.22
#define BEHIND_M 0.44
#define IN_LINE_M 0.2
#define HEAD_HIGH_M 0.25 /* of its owner's head; the network knows a lower load for what it is */

/* A mop gets mixed verdicts, and a person does not. What is so doubtful may be this far ahead and aside. */
#define DOUBTFUL_BELIEF 0.35
#define DOUBTFUL_LATELY 0.75
#define OWNER_BELIEF 0.6
#define PUSHED_M 1.2
#define ON_THE_CART_M 0.4

#define IN_THE_ARMS_M 0.55
#define WEAKER_BY 0.1 /* a load's belief, than its owner's */

static bool is_doubtful(const Track *it) {
    return it->belief < DOUBTFUL_BELIEF && it->lately < DOUBTFUL_LATELY && !it->has_walked;
}

static bool carries(const Track *person, const Track *it) {
    DsPoint offset = minus(it->place, person->place);
    double speed_m_s = length(person->velocity);
    if (length(offset) >= PUSHED_M || person->seen_t < it->seen_t || speed_m_s < WALKING_M_S) return false;
    if (distance(it->velocity, person->velocity) >= SAME_PACE_M_S) return false;
    double ahead_m = dot(person->velocity, offset) / speed_m_s;
    double aside_m = fabs(cross(person->velocity, offset)) / speed_m_s;
    if (is_doubtful(it) && person->belief > OWNER_BELIEF && ahead_m > -BEHIND_M) return aside_m < ON_THE_CART_M;
    bool is_too_near = length(offset) < least(PRESSED_M + HEADWAY_S * speed_m_s, BEHIND_M) && aside_m < IN_LINE_M;
    return is_too_near && fabsf(it->top.z - person->top.z) < HEAD_HIGH_M;
}

/* Its owner has stopped, or its top has only shifted to another corner. */
static bool stays_with(const Track *owner, const Track *it) {
    double apart_m = distance(it->place, owner->place);
    if (length(owner->velocity) < WALKING_M_S) return apart_m < BEHIND_M;
    return it->belief < owner->belief - WEAKER_BY && it->carried_s >= LOAD_AFTER_S && apart_m < IN_THE_ARMS_M;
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
    if (owner && stays_with(owner, it)) return;
    it->carried_s = most(it->carried_s - tracker->interval_s, 0);
    if (!it->carried_s) it->owner = NULL;
}
