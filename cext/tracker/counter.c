/* One frame: from tops to people and their crossings. */
#include "tracker.h"

#define COAST_FRAMES 1.5     /* as COAST_S, when frames are slow */
#define HIDDEN_FOR_S 2.5     /* how long a lost person may be found again, as a new track that fits */
#define WALKED_OFF_S 0.7     /* someone who vanishes at the edge has been last seen by then... */
#define IN_STRIDE_M_S 0.5    /* ...and so has someone who was this fast; anyone else is only hidden */
#define STANDING_AFTER_S 0.5 /* longer than a hand or a foot passes for a person */
#define KNOWN_AFTER_S 0.15   /* by then a track knows more than its last top */
#define NEARLY_PAST_M 0.3    /* from here, a brisk walker settles a crossing within a tenth of a second */
#define TOLD_EVERY_S 0.7     /* of a crossing that stays unsettled */

/* Beliefs. */
#define CLEARLY_A_THING (-0.25)
#define HARDLY_A_PERSON 0.1
#define STILL_A_PERSON 0.25

/* Someone who has surely walked. */
#define WALKER_HEIGHT_M 1.2
#define WALKED_M 0.6

/* How long the background is kept from swallowing what has just appeared, what has never walked, and a person. */
#define NEWBORN_S 0.5
#define NEVER_WALKED_S 12.0
#define STANDS_STILL_S 3600.0

#define STRIDE_S 0.3   /* the latest velocity is noisy, so it counts only for this long beside the whole walk's... */
#define STRAIGHT_S 6.0 /* ...unless that has lasted long enough to hold stops and turns */

_Static_assert(offsetof(DsPerson, x) == 8 && sizeof(DsPerson) == 80, "tracker.py reads it as i4x3d48x");
_Static_assert(offsetof(DsPass, is_in) == 28, "and this as 3di?");

DsTracker *ds_tracker_new(bool must_walk) {
    DsTracker *tracker = or_abort(calloc(1, sizeof *tracker));
    tracker->must_walk = must_walk;
    return tracker;
}

void ds_tracker_free(DsTracker *tracker) {
    ds_give_up_all(tracker);
    FOR_EACH(walk, tracker->walks) free_passage(&walk->passage);
    DsFindings *findings = &tracker->findings;
    void *lists[] = {findings->people.items,  findings->crossings.items, findings->heads.items,
                     findings->standing.items, findings->passings.items,  tracker->lines.items,
                     tracker->tracks.items,   tracker->lost.items,       tracker->walks.items,
                     tracker->followers.items, tracker->candidates.items, tracker->pairings.items,
                     tracker->tops_by_x.items, tracker->members.items};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) free(lists[i]);
    free(tracker);
}

const DsFindings *ds_findings(const DsTracker *tracker) { return &tracker->findings; }

static DsPerson person_of(const Track *it, double t) {
    double age_s = it->seen_t - it->born_t;
    DsPoint walked = moved(minus(it->place, place_of(&it->first_top)), it->velocity, STRIDE_S);
    DsPoint pace = age_s < STRAIGHT_S ? moved((DsPoint){0}, walked, 1 / (age_s + STRIDE_S)) : it->velocity;
    bool has_surely_walked = it->has_walked && it->belief > SURE_BELIEF && it->height_m > WALKER_HEIGHT_M &&
                             distance(it->trail[0], it->trail[it->trail_count - 1]) > WALKED_M;
    DsPoint now = moved(it->place, it->velocity, t - it->seen_t);
    return (DsPerson){it->id, now.x, now.y, it->height_m, has_surely_walked, it->seen_t, it->place, pace};
}

static void report(DsTracker *tracker, const Track *it, DsPass pass, bool is_settled) {
    DsCrossing *crossing = &APPENDED(tracker->findings.crossings);
    *crossing = (DsCrossing){.passed = pass, .person = person_of(it, tracker->t), .is_settled = is_settled};
    crossing->path_count = it->trail_count + 1;
    for (int i = 0; i < crossing->path_count; i++) {
        DsPoint place = i < it->trail_count ? it->trail[i] : it->place;
        crossing->path[i] = (DsPoint){rint(place.x * 100) / 100, rint(place.y * 100) / 100};
    }
}

static void report_settled(DsTracker *tracker, Track *it) {
    FOR_EACH(pass, it->passage.settled) report(tracker, it, *pass, true);
    it->passage.settled.count = 0;
}

static void report_person(DsTracker *tracker, Track *it) {
    APPENDED(tracker->findings.people) = person_of(it, tracker->t);
    if (it->owner) return;
    report_settled(tracker, it);
    FOR_EACH(attempt, it->passage.attempts) {
        tracker->findings.is_about_to_count |= attempt->past_m > NEARLY_PAST_M;
        if (!attempt->is_through || tracker->t - attempt->told_t < TOLD_EVERY_S) continue;
        attempt->told_t = tracker->t;
        report(tracker, it, attempt->pass, false);
    }
}

static void see_the_last_of(DsTracker *tracker, Track *it) {
    if (!it->id || !it->looks_human) return;
    if (it->is_proved || it->belief > HARDLY_A_PERSON) end_passage(&it->passage);
    report_settled(tracker, it);
}

static void lose_the_unseen(DsTracker *tracker) {
    double coast_s = most(COAST_S, COAST_FRAMES * tracker->interval_s);
    for (int i = tracker->tracks.count - 1; i >= 0; i--) {
        Track *it = tracker->tracks.items[i];
        if (it->seen_t == tracker->t) continue;
        it->streak = 0;
        if (tracker->t - it->seen_t <= coast_s && it->seen_t > it->born_t) continue;
        bool was_standing = it->belief > SURE_BELIEF && !it->owner && it->seen_t - it->born_t > STANDING_AFTER_S;
        if (it->looks_human && (it->id || was_standing)) {
            REMOVE_AT(tracker->tracks, i);
            APPENDED(tracker->lost) = it;
        } else {
            forget(tracker, it);
        }
    }
}

static void give_up_the_lost(DsTracker *tracker, double previous_t) {
    for (int i = 0; i < tracker->lost.count;) {
        Track *it = tracker->lost.items[i];
        bool is_given_up = tracker->t - it->seen_t > HIDDEN_FOR_S && !hugger_of(tracker, it);
        bool is_due = previous_t <= it->seen_t + WALKED_OFF_S && it->seen_t + WALKED_OFF_S < tracker->t;
        if (is_given_up || (is_due && (it->top.cut || length(it->velocity) > IN_STRIDE_M_S)))
            see_the_last_of(tracker, it);
        if (is_given_up)
            forget(tracker, it);
        else
            i++;
    }
}

static bool is_person(const Track *it) { return it->id && it->looks_human; }

static bool is_known_thing(const Track *it) {
    return !is_person(it) && it->belief < SURE_BELIEF && it->seen_t - it->born_t > KNOWN_AFTER_S && !is_walking(it);
}

static bool may_be_someone(const Track *it, double t) {
    if (!it->looks_human) return t - it->born_t < NEWBORN_S && it->top.body > SURE_BELIEF;
    return t - it->rested_t < (it->has_walked && it->belief > STILL_A_PERSON ? STANDS_STILL_S : NEVER_WALKED_S);
}

static void clear(DsFindings *findings) {
    findings->people.count = findings->crossings.count = findings->heads.count = findings->standing.count = 0;
    findings->is_about_to_count = false;
}

void ds_track(DsTracker *tracker, const DsTop *tops, int count, double t, double interval_s) {
    DsFindings *findings = &tracker->findings;
    double previous_t = tracker->t;
    tracker->t = t;
    tracker->interval_s = interval_s;
    clear(findings);
    pair_tops(tracker, tops, count);
    lose_the_unseen(tracker);
    review_tracks(tracker);
    FOR_EACH(each, tracker->tracks) {
        Track *it = *each;
        if (it->seen_t == t) advance(&it->passage, &tracker->lines, it->place, t);
        if (is_person(it))
            report_person(tracker, it);
        else if (it->belief < CLEARLY_A_THING || it->carried_s >= MOST_CARRIED_S)
            it->passage.settled.count = 0; /* or it would count if it later passed for a person */
        if (may_be_someone(it, t)) APPENDED(findings->standing) = it->top;
    }
    for (int i = 0; i < count; i++) {
        const Track *follower = tracker->followers.items[i];
        if (is_head(tops + i) && !(follower && is_known_thing(follower))) APPENDED(findings->heads) = tops[i];
    }
    give_up_the_lost(tracker, previous_t);
}

void ds_give_up_all(DsTracker *tracker) {
    clear(&tracker->findings);
    Tracks *lists[] = {&tracker->lost, &tracker->tracks};
    for (int i = 0; i < 2; i++) {
        FOR_EACH(it, *lists[i]) {
            see_the_last_of(tracker, *it);
            free_passage(&(*it)->passage);
            free(*it);
        }
        lists[i]->count = 0;
    }
}
