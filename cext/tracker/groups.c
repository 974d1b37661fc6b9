/* Who crossed together: people who walk near each other, at the same pace, over the same line the same way. */
#include "tracker.h"

/* The half-axes of an ellipsoid that holds a companion. Pace tells strangers apart best: friends match it exactly. */
#define AHEAD_M 1.3
#define ASIDE_M 1.4
#define FASTER_M_S 0.35
#define SIDEWAYS_M_S 0.7

#define NEAR_M 2.5 /* nobody further off is in it, even if last seen a moment ago */
#define OPEN_S 4.0 /* a group takes nobody this long after its first, or a steady stream would be one group */

/* Less than 1 for companions. */
static double unlikeness(const DsPerson *one, const DsPerson *other) {
    DsPoint pace = {(one->pace.x + other->pace.x) / 2, (one->pace.y + other->pace.y) / 2};
    DsPoint heading = length(pace) > 0 ? moved((DsPoint){0}, pace, 1 / length(pace)) : (DsPoint){1, 0};
    DsPoint gap = moved(minus(other->seen_at, one->seen_at), pace, one->seen_t - other->seen_t);
    DsPoint lead = minus(other->pace, one->pace);
    return square(dot(heading, gap) / AHEAD_M) + square(cross(heading, gap) / ASIDE_M) +
           square(dot(heading, lead) / FASTER_M_S) + square(cross(heading, lead) / SIDEWAYS_M_S);
}

static bool is_open_to(const Member *member, const DsPass *pass) {
    bool is_same_way = member->passed.line_key == pass->line_key && member->passed.is_in == pass->is_in;
    return is_same_way && pass->t - member->opened_t < OPEN_S;
}

/* Someone who has yet to cross may link the two ends of a row. */
static bool is_link(const DsTracker *tracker, const DsPerson *other, const DsCrossing *crossing) {
    const DsPerson *person = &crossing->person;
    if (fabs(other->x - person->seen_at.x) >= NEAR_M || fabs(other->y - person->seen_at.y) >= NEAR_M) return false;
    if (other->id == person->id || unlikeness(person, other) >= 1) return false;
    FOR_EACH(member, tracker->members)
        if (member->person.id == other->id && is_open_to(member, &crossing->passed)) return false;
    return true;
}

/* Joins the group of the member who is likest `link`, if that is a better match than the `best` so far. */
static void join_likest(const DsTracker *tracker, const DsPerson *link, Member *joiner, double *best) {
    FOR_EACH(member, tracker->members) {
        if (member->person.id == joiner->person.id || !is_open_to(member, &joiner->passed)) continue;
        double match = unlikeness(link, &member->person);
        if (match >= *best) continue;
        *best = match;
        joiner->group = member->group;
        joiner->opened_t = member->opened_t;
    }
}

int ds_join_group(DsTracker *tracker, const DsCrossing *crossing) {
    Member joiner = {.person = crossing->person, .passed = crossing->passed, .opened_t = crossing->passed.t};
    for (int i = tracker->members.count - 1; i >= 0; i--) /* a crossing may be settled long after its pass */
        if (joiner.passed.t - tracker->members.items[i].opened_t > 2 * OPEN_S) REMOVE_AT(tracker->members, i);
    double best = 1;
    join_likest(tracker, &joiner.person, &joiner, &best);
    FOR_EACH(other, tracker->findings.people)
        if (is_link(tracker, other, crossing)) join_likest(tracker, other, &joiner, &best);
    if (!joiner.group) joiner.group = ++tracker->last_group;
    APPENDED(tracker->members) = joiner;
    return joiner.group;
}
