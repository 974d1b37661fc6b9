/* Who each track is: someone who was lost, someone's load, someone new, or nobody yet. */
#include "tracker.h"

#define PROBATION_S 2.0 /* a person this new may yet turn out to be a load */
#define LOAD_AFTER_S 0.25 /* of being carried, a person is one no more */
#define REACH_M 0.55    /* from a head to its owner's hand or bag */

/* How a new track may differ from the lost one that it carries on. */
#define OVERLAP_S 0.35
#define TURNED_BACK (-0.2) /* m^2/s^2, the product of their velocities */
#define MOST_LEAD_M 0.2    /* whoever turns up farther behind a lost walker is the next in the file */
#define HURRY 1.8          /* someone unseen may have walked this much faster */
#define DETOUR_M 0.45
#define CUT_DETOUR_M 0.55
#define DETOUR_M_S 0.1 /* more, for each second unseen */
#define HEIGHTS_WITHIN_M 0.25
#define HEIGHT_MISFIT_PER_M 3.0

/* Someone who vanishes this near to another, with nobody else about, may be hidden by them for this long. */
#define HUG_M 0.7
#define ALONE_WITHIN_M 1.2
#define LONGEST_HUG_S 15.0

/* Nobody comes out of thin air: whoever is first seen in the thick of a crowd has walked there hidden. This is the last
 * of that walk. Any longer, and it takes in those who were counted before they were lost. */
#define HIDDEN_WALK_M 0.5
#define HIDDEN_WALK_S 0.5
#define HIDDEN_WITHIN_M 0.6
enum { HIDDEN_BY = 2 /* others, who were that near its start */ };

static void take_out(Tracks *tracks, const Track *track) {
    for (int i = 0; i < tracks->count; i++)
        if (tracks->items[i] == track) REMOVE_AT(*tracks, i);
}

void forget(DsTracker *tracker, Track *track) {
    Tracks *lists[] = {&tracker->tracks, &tracker->lost};
    for (int i = 0; i < 2; i++) {
        take_out(lists[i], track);
        FOR_EACH(other, *lists[i]) {
            if ((*other)->owner != track) continue;
            (*other)->owner = NULL;
            (*other)->carried_s = 0;
        }
    }
    free_passage(&track->passage);
    free(track);
}

/* Who hides a lost person in a hug, if anyone. In a crowd there is always someone near, so that says nothing. */
Track *hugger_of(const DsTracker *tracker, const Track *lost) {
    if (!lost->id || tracker->t - lost->seen_t > LONGEST_HUG_S) return NULL;
    Track *only = NULL;
    FOR_EACH(other, tracker->tracks) {
        if (!(*other)->id || distance((*other)->place, lost->place) >= ALONE_WITHIN_M) continue;
        if (only) return NULL;
        only = *other;
    }
    return only && distance(only->place, lost->place) < HUG_M ? only : NULL;
}

/* How far `later` began from where `earlier` could have got to unseen, walking on or stopping. */
static double detour_m(const Track *earlier, const Track *later) {
    DsPoint start = place_of(&later->first_top);
    DsPoint velocity = moved(earlier->velocity, minus(later->velocity, earlier->velocity), 0.5);
    double nearest_s = dot(minus(start, earlier->place), velocity) / (dot(velocity, velocity) + 1e-6);
    double walked_s = most(least(nearest_s, HURRY * (later->born_t - earlier->seen_t)), 0);
    return distance(start, moved(earlier->place, velocity, walked_s));
}

/* Under 1 where both can be one person's. */
static double misfit(const Track *earlier, const Track *later) {
    if (earlier->seen_t == later->seen_t) /* it slid onto a hand or a bag, and the head got a new track */
        return distance(earlier->place, later->place) / REACH_M;
    if (later->owner == earlier) /* only the load is still seen */
        return later->seen_t - earlier->seen_t > COAST_S ? 0 : INFINITY;
    double unseen_s = later->born_t - earlier->seen_t;
    if (unseen_s < -OVERLAP_S || dot(earlier->velocity, later->velocity) < TURNED_BACK) return INFINITY;
    double speed_m_s = length(earlier->velocity);
    double lead = dot(minus(earlier->place, place_of(&later->first_top)), earlier->velocity);
    if (unseen_s > COAST_S && speed_m_s > STILL_M_S && lead / speed_m_s > MOST_LEAD_M) return INFINITY;
    if (earlier->top.cut || later->top.cut) return detour_m(earlier, later) / (CUT_DETOUR_M + DETOUR_M_S * unseen_s);
    double taller_m = most(fabs(earlier->height_m - later->height_m) - HEIGHTS_WITHIN_M, 0);
    return detour_m(earlier, later) / (DETOUR_M + DETOUR_M_S * unseen_s) + taller_m * HEIGHT_MISFIT_PER_M;
}

static void swap_people(Track *one, Track *other) {
    Track was = *one;
    one->id = other->id;
    one->passage = other->passage;
    other->id = was.id;
    other->passage = was.passage;
}

/* Two who meet and hug can show as one top, whose track then leaves with either. If that would have both turn back, it
 * has left with the wrong one. */
static void part_huggers(const DsTracker *tracker, const Track *newcomer) {
    FOR_EACH(each, tracker->lost) {
        Track *hidden = *each;
        bool goes_against = dot(hidden->velocity, newcomer->velocity) < TURNED_BACK;
        if (!goes_against || distance(hidden->place, place_of(&newcomer->first_top)) > HUG_M) continue;
        Track *hugger = hugger_of(tracker, hidden);
        if (!hugger || dot(hidden->velocity, hugger->velocity) <= 0) continue;
        swap_people(hidden, hugger);
        hidden->velocity = (DsPoint){0};
    }
}

/* `earlier` is left as nobody. */
static void carry_on_from(Track *earlier, Track *it) {
    swap_people(earlier, it);
    it->owner = NULL;
    it->neighbour_count = 0;
    it->is_proved |= earlier->is_proved;
    for (int i = 0; i < it->trail_count; i++) extend_trail(earlier, it->trail[i]);
    memcpy(it->trail, earlier->trail, sizeof it->trail);
    it->trail_count = earlier->trail_count;
    if (distance(it->rest, earlier->rest) < MOVED_M) {
        it->rest = earlier->rest;
        it->rested_t = earlier->rested_t;
        it->has_moved = earlier->has_moved;
        it->has_walked = earlier->has_walked;
    } else {
        it->rested_t = it->seen_t;
        it->has_moved = it->has_walked = true;
    }
}

static bool find_again(DsTracker *tracker, Track *it) {
    Track *best = NULL;
    double least_misfit = 1;
    part_huggers(tracker, it);
    Tracks *lists[] = {&tracker->lost, &tracker->tracks};
    for (int i = 0; i < 2; i++)
        FOR_EACH(each, *lists[i]) {
            Track *other = *each;
            bool is_missing =
                lists[i] == &tracker->lost || (other->id && (other->seen_t < tracker->t || other->lately < 0));
            if (!is_missing || misfit(other, it) >= least_misfit) continue;
            best = other;
            least_misfit = misfit(other, it);
        }
    if (!best) return false;
    carry_on_from(best, it);
    FOR_EACH(follower, tracker->followers)
        if (*follower == best) *follower = NULL;
    FOR_EACH(candidate, tracker->candidates)
        if (*candidate == best) *candidate = NULL;
    forget(tracker, best);
    return true;
}

static void note_neighbours(const DsTracker *tracker, Track *it) {
    it->has_neighbours = true;
    FOR_EACH(other, tracker->tracks) {
        DsPoint place = place_of(&(*other)->top);
        bool may_hide = distance(place, place_of(&it->first_top)) < HIDDEN_WALK_M + HIDDEN_WITHIN_M;
        if (may_hide && (*other)->looks_human && *other != it && it->neighbour_count < MOST_NEIGHBOURS)
            it->neighbours[it->neighbour_count++] = place;
    }
}

/* Starts a new person's passage from where they were hidden, if that was over a line. */
static void retrace(const DsTracker *tracker, Track *it) {
    DsPoint first = place_of(&it->first_top), walked = minus(it->place, first);
    if (it->first_top.cut || !it->has_moved || !length(walked)) return; /* the edge hid them, or their way is unknown */
    Passage hidden = {.place = moved(first, walked, -HIDDEN_WALK_M / length(walked)), .t = it->born_t - HIDDEN_WALK_S};
    int hiders = 0;
    for (int i = 0; i < it->neighbour_count; i++) hiders += distance(it->neighbours[i], hidden.place) < HIDDEN_WITHIN_M;
    if (hiders < HIDDEN_BY) return;
    advance(&hidden, &tracker->lines, first, it->born_t);
    bool is_crossing = false;
    FOR_EACH(attempt, hidden.attempts) is_crossing |= attempt->is_through;
    free_passage(is_crossing ? &it->passage : &hidden);
    if (is_crossing) it->passage = hidden;
}

static void review(DsTracker *tracker, Track *it) {
    if (!it->has_neighbours) note_neighbours(tracker, it);
    if (!it->id && find_again(tracker, it)) return;
    find_owner(tracker, it);
    if (it->id && it->carried_s >= LOAD_AFTER_S) {
        it->id = 0;
    } else if (!it->id && !it->owner && (is_walking(it) || !tracker->must_walk)) {
        it->id = ++tracker->last_id;
        retrace(tracker, it);
        it->neighbour_count = 0;
    }
}

/* The surest go first, so that a load finds its owner already a person. */
void review_tracks(DsTracker *tracker) {
    Tracks *candidates = &tracker->candidates;
    candidates->count = 0;
    FOR_EACH(each, tracker->tracks) {
        Track *it = *each;
        bool is_settled = it->id && it->has_walked && !it->owner && tracker->t - it->born_t >= PROBATION_S;
        if (!it->looks_human || it->seen_t < tracker->t || is_settled) continue;
        APPENDED(*candidates) = it;
        int at = candidates->count - 1;
        for (; at && candidates->items[at - 1]->belief < it->belief; at--)
            candidates->items[at] = candidates->items[at - 1];
        candidates->items[at] = it;
    }
    FOR_EACH(candidate, *candidates)
        if (*candidate) review(tracker, *candidate);
}
