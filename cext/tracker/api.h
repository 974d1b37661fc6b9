/* Follows tops from frame to frame, and says who is a person and which lines they cross. A DsTracker shares nothing
 * with any other. Lengths are metres in the floor frame, and times are seconds that never go back or jump. */
#pragma once
#include "../detector/api.h"

enum { DS_MAX_LINE_POINTS = 16, DS_TRAIL_POINTS = 24 };

typedef struct {
    double x, y;
} DsPoint;

/* See Line in shapes.py. A line that keeps its key keeps the crossings that are in progress. */
typedef struct {
    int key, point_count;
    DsPoint points[DS_MAX_LINE_POINTS];
} DsLine;

/* When and where a line was stepped over. */
typedef struct {
    double t;
    DsPoint place;
    int line_key;
    bool is_in;
} DsPass;

typedef struct {
    int id;
    double x, y, height_m;
    bool has_surely_walked; /* they surely are a person, and have been followed for some way */
    double seen_t;
    DsPoint seen_at, pace; /* the pace is their velocity, smoothed over a straight walk */
} DsPerson;

/* A pass that is settled, or else one whose person may still turn back. */
typedef struct {
    DsPass passed;
    DsPerson person;
    bool is_settled;
    int path_count;
    DsPoint path[DS_TRAIL_POINTS + 1]; /* to the centimetre */
} DsCrossing;

/* A mover that has passed a line, as it looked in its last second. */
typedef struct {
    DsPass passed;
    DsMover median;
    float with_person, with_top; /* the shares of the looks in which one was near it */
} DsPassing;

/* What the last call has found. It lives as long as the tracker, but the lists' items may move. */
typedef struct {
    struct {
        DsPerson *items;
        int count, room;
    } people;
    struct {
        DsCrossing *items;
        int count, room;
    } crossings;
    struct {
        DsTop *items; /* without those whose tracks are known to be things */
        int count, room;
    } heads;
    struct {
        DsTop *items; /* of all that may be someone, beneath which the background must not be learnt */
        int count, room;
    } standing;
    struct {
        DsPassing *items;
        int count, room;
    } passings;
    bool is_about_to_count; /* the next frame or two may settle a crossing */
} DsFindings;

typedef struct {
    int track, top;
    double gain;
} DsPairing;

typedef struct DsTracker DsTracker;

/* With `must_walk`, what has never walked is not a person. That is for one camera's tops, which include things. */
DsTracker *ds_tracker_new(bool must_walk);
void ds_tracker_free(DsTracker *tracker);
const DsFindings *ds_findings(const DsTracker *tracker);

/* Copies the lines, which must be in the order of their keys. */
void ds_set_lines(DsTracker *tracker, const DsLine *lines, int count);

/* Takes the tops of a frame, which counts for `interval_s`. */
void ds_track(DsTracker *tracker, const DsTop *tops, int count, double t, double interval_s);

/* Settles the crossings of those who were last seen past a line, and forgets everyone. */
void ds_give_up_all(DsTracker *tracker);

/* The number of the group to which one of the findings' crossings belongs. Ask once for each that counts. */
int ds_join_group(DsTracker *tracker, const DsCrossing *crossing);

/* For the second opinion: follows the movers of the last frame over the lines. Returns how many passings it found. */
int ds_follow_movers(DsTracker *tracker, const DsMover *movers, int count, const DsTop *tops, int top_count);

/* From pairings that are listed track by track, keeps the one-to-one choice with the most gain in all. Returns how
 * many that is. */
int ds_assign(DsPairing *pairings, int count);
