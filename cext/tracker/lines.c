/* When a track has crossed a line. */
#include "tracker.h"

#define PAST_M 0.5            /* a crossing is settled this far beyond the line, so stepping over and back is nothing */
#define LAST_SEEN_PAST_M 0.15 /* or this far, for someone who is not seen again */
#define STOOD_PAST_M 0.23     /* or this far on average: 0.25 m, less what a head's place is usually out by... */
#define STOOD_PAST_S 10.0     /* ...for this long, as in a lift */
#define LINGER_S 0.3          /* someone who stops on the line crosses when they walk on */
#define CORNER_M 3.0  /* someone who is heading to cross a bent line again within this is only cutting its corner */
#define NEAR_M 1.0    /* going round a line's end this near to it is noted, so that stepping back over it is nothing */
#define TOUCHING 1e-9 /* of a leg's length: allows for rounding, so that no step slips between two legs */

enum { MOST_WAITING = 4 /* crossings for each line, since something doubtful may swing over one all day */ };

void ds_set_lines(DsTracker *tracker, const DsLine *lines, int count) {
    tracker->lines.count = 0;
    for (const DsLine *line = lines; line != lines + count; line++) {
        DsPoint low = line->points[0], high = low;
        for (const DsPoint *point = line->points; point < line->points + line->point_count; point++) {
            low = (DsPoint){least(low.x, point->x - NEAR_M), least(low.y, point->y - NEAR_M)};
            high = (DsPoint){most(high.x, point->x + NEAR_M), most(high.y, point->y + NEAR_M)};
        }
        APPENDED(tracker->lines) = (Line){*line, low, high};
    }
}

static int by_key(const void *key, const void *line) { return *(const int *)key - ((const Line *)line)->line.key; }

static DsPoint leg_of(const DsLine *line, int leg) { return minus(line->points[leg + 1], line->points[leg]); }

/* How far a place is to the "in" side of the straight line through a leg, or minus how far to the other. */
static double beside_leg_m(const DsLine *line, int leg, DsPoint place) {
    return cross(leg_of(line, leg), minus(place, line->points[leg])) / length(leg_of(line, leg));
}

/* Where a place is abreast of a leg: 0 at its start and 1 at its end. */
static double along_leg(const DsLine *line, int leg, DsPoint place) {
    DsPoint way = leg_of(line, leg);
    return dot(way, minus(place, line->points[leg])) / dot(way, way);
}

/* How far a place is to the "in" side, or minus how far to the other. The line is taken to run on past its ends. */
static double offset_m(const DsLine *line, DsPoint place) {
    int legs = line->point_count - 1, nearest = 0;
    double least_m = INFINITY;
    for (int leg = 0; leg < legs; leg++) {
        double share = least(most(along_leg(line, leg, place), 0), 1);
        double apart_m = distance(place, moved(line->points[leg], leg_of(line, leg), share));
        if (apart_m >= least_m) continue;
        least_m = apart_m;
        nearest = leg;
    }
    double along = along_leg(line, nearest, place);
    int corner = nearest + (along > 0);
    bool is_open_end = corner % legs == 0 && distance(line->points[0], line->points[legs]) > 0;
    if ((along > 0 && along < 1) || is_open_end) return beside_leg_m(line, nearest, place);
    double to_both_m = beside_leg_m(line, (corner + legs - 1) % legs, place) + beside_leg_m(line, corner % legs, place);
    return copysign(least_m, to_both_m);
}

/* The share of a step that is taken when it crosses. Negative if it misses the line, or crosses and comes back. */
static double meeting_share(const DsLine *line, DsPoint before, DsPoint after) {
    double last_share = -1;
    int balance = 0;
    for (int leg = 0; leg < line->point_count - 1; leg++) {
        double before_m = beside_leg_m(line, leg, before), after_m = beside_leg_m(line, leg, after);
        if ((before_m > 0) == (after_m > 0)) continue;
        double share = before_m / (before_m - after_m);
        double along = along_leg(line, leg, moved(before, minus(after, before), share));
        if (along < -TOUCHING || along > 1 + TOUCHING) continue;
        balance += after_m > 0 ? 1 : -1;
        last_share = most(last_share, share);
    }
    return balance ? last_share : -1;
}

static bool is_near(const Line *line, DsPoint a, DsPoint b) {
    return most(a.x, b.x) > line->low.x && least(a.x, b.x) < line->high.x && most(a.y, b.y) > line->low.y &&
           least(a.y, b.y) < line->high.y;
}

static bool is_cutting_a_corner(const Attempt *attempt, const DsLine *line, DsPoint place) {
    DsPoint walked = minus(place, attempt->pass.place);
    DsPoint ahead = moved(place, walked, CORNER_M / most(length(walked), PAST_M));
    return attempt->is_through && meeting_share(line, place, ahead) >= 0;
}

/* Takes in the time since the last step. */
static bool has_stood_past(Attempt *attempt, double elapsed_s) {
    if (attempt->past_m < LAST_SEEN_PAST_M) attempt->stood_s = attempt->stood_metre_seconds = 0;
    if (attempt->past_m < LAST_SEEN_PAST_M || elapsed_s <= 0) return false;
    double kept = least(STOOD_PAST_S / (attempt->stood_s + elapsed_s), 1);
    attempt->stood_s = (attempt->stood_s + elapsed_s) * kept;
    attempt->stood_metre_seconds = (attempt->stood_metre_seconds + elapsed_s * attempt->past_m) * kept;
    return kept < 1 && attempt->stood_metre_seconds >= STOOD_PAST_M * attempt->stood_s;
}

static void start_attempt(Passage *passage, const DsLine *line, DsPoint place, double t) {
    FOR_EACH(attempt, passage->attempts)
        if (attempt->pass.line_key == line->key) return;
    bool is_in = offset_m(line, place) > 0;
    if (is_in == (offset_m(line, passage->place) > 0)) return;
    double share = meeting_share(line, passage->place, place);
    DsPoint crossed = moved(passage->place, minus(place, passage->place), share);
    DsPass pass = {passage->t + (t - passage->t) * share, crossed, line->key, is_in};
    APPENDED(passage->attempts) = (Attempt){.pass = pass, .is_through = share >= 0, .told_t = -INFINITY};
}

/* Returns whether it is still open. */
static bool go_on_with(Attempt *attempt, Passage *passage, const Lines *lines, DsPoint place, double t) {
    const Line *line =
        lines->count ? bsearch(&attempt->pass.line_key, lines->items, lines->count, sizeof *line, by_key) : NULL;
    if (!line) return false;
    double beside_m = offset_m(&line->line, place);
    if ((beside_m > 0) != attempt->pass.is_in) return false;
    attempt->past_m = fabs(beside_m);
    if (attempt->past_m < LAST_SEEN_PAST_M) attempt->pass.t = most(attempt->pass.t, t - LINGER_S);
    bool is_well_past = attempt->past_m >= PAST_M && !is_cutting_a_corner(attempt, &line->line, place);
    if (!is_well_past && !has_stood_past(attempt, t - passage->t)) return true;
    if (attempt->is_through) APPENDED(passage->settled) = attempt->pass;
    if (passage->settled.count > MOST_WAITING * lines->count) REMOVE_AT(passage->settled, 0);
    return false;
}

/* Steps to a new place. */
void advance(Passage *passage, const Lines *lines, DsPoint place, double t) {
    FOR_EACH(line, *lines)
        if (is_near(line, passage->place, place)) start_attempt(passage, &line->line, place, t);
    int open = 0;
    FOR_EACH(attempt, passage->attempts)
        if (go_on_with(attempt, passage, lines, place, t)) passage->attempts.items[open++] = *attempt;
    passage->attempts.count = open;
    passage->place = place;
    passage->t = t;
}

/* Its last place was the last that it is seen at. */
void end_passage(Passage *passage) {
    int open = 0;
    FOR_EACH(attempt, passage->attempts) {
        if (attempt->past_m < LAST_SEEN_PAST_M)
            passage->attempts.items[open++] = *attempt;
        else if (attempt->is_through)
            APPENDED(passage->settled) = attempt->pass;
    }
    passage->attempts.count = open;
}

void free_passage(Passage *passage) {
    free(passage->attempts.items);
    free(passage->settled.items);
}
