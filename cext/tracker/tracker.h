/* What the tracker's parts share. counter.c drives them: pairing.c, estimate.c, people.c, loads.c and lines.c. */
#pragma once
#include <math.h>

#include "../detector/top.h"
#include "api.h"
#include "lists.h"

#define SURE_BELIEF 0.5    /* three verdicts in four are for a person */
#define STILL_M_S 0.32     /* the noise in the speed of someone who stands */
#define MOVED_M 0.35       /* more than anyone or anything sways */
#define COAST_S 0.35       /* a track unseen for longer is lost: it takes no more tops, or it would take anyone's */
#define MOST_CARRIED_S 0.5 /* so that two who part are soon two */

enum { MOST_NEIGHBOURS = 12, MOVER_LOOKS = 7 };

typedef struct {
    DsLine line;
    DsPoint low, high; /* of the box within which a step may concern it */
} Line;

typedef LIST(Line) Lines;

/* A track is on the far side of a line, but may yet come back. */
typedef struct {
    DsPass pass;
    bool is_through;  /* it went through the line, and not round an end */
    double past_m;    /* how far it is beyond the line */
    double stood_s;   /* how long it has been clear of the line without settling */
    double stood_metre_seconds; /* the same, multiplied by how far past it was */
    double told_t;    /* when the caller last heard of it */
} Attempt;

/* The crossings of one track. They wait in `settled` until the track is known to be a person. */
typedef struct {
    DsPoint place;
    double t;
    LIST(Attempt) attempts;
    LIST(DsPass) settled;
} Passage;

/* One moving top. Things have tracks too, so that they never pass for a person who is hidden. */
typedef struct Track {
    /* estimate.c */
    DsTop first_top, top;
    double born_t, seen_t;
    int streak; /* of frames in which it was seen */
    DsPoint place, velocity;
    double pp, pv, vv;     /* the covariance of place and velocity, which both axes share */
    double belief, lately; /* -1 for a thing to 1 for a person, over seconds and just now */
    double evidence_s, observed_s;
    bool looks_human;
    bool is_proved; /* to be a person, so that bad verdicts are forgiven for longer */
    double height_m, height_weight;
    DsPoint trail[DS_TRAIL_POINTS];
    int trail_count;
    DsPoint rest; /* where it was when it had last moved by MOVED_M... */
    double rested_t; /* ...and when that was */
    bool has_moved, has_walked; /* at all, and while it was sure to be a person */

    /* people.c */
    int id; /* 0 until it looks like a person, is walking, and is nobody's load */
    bool has_neighbours;
    int neighbour_count; /* people who were round it when it first looked human */
    DsPoint neighbours[MOST_NEIGHBOURS];

    /* loads.c */
    struct Track *owner; /* whose load it is */
    double carried_s;

    Passage passage;
} Track;

typedef LIST(Track *) Tracks;

typedef struct {
    DsMover mover;
    bool has_person, has_top; /* near it */
} Look;

/* A mover, followed from look to look. */
typedef struct {
    DsPoint start;
    Passage passage;
    int look_count; /* of which it keeps the last */
    Look looks[MOVER_LOOKS];
} Walk;

/* Someone who has lately crossed. */
typedef struct {
    DsPerson person;
    DsPass passed;
    int group;
    double opened_t; /* when the group's first crossed */
} Member;

struct DsTracker {
    DsFindings findings;
    bool must_walk;
    double t, interval_s; /* of the last frame */
    int last_id, last_group;
    Lines lines;
    Tracks tracks;
    Tracks lost; /* people, and those who look like people and have yet to walk */
    LIST(Walk) walks;
    LIST(Member) members;

    /* Kept only so that a frame need not allocate them. */
    Tracks followers, candidates; /* the first has the track of each top */
    LIST(DsPairing) pairings;
    LIST(const DsTop *) tops_by_x;
};

typedef struct {
    DsPoint place;
    double variance;
} Prediction;

Track *start_track(const DsTop *top, double t, double interval_s);
void see(Track *track, const DsTop *top, double t, double interval_s);
Prediction predict(const Track *track, double t);
double variance_of(const DsTop *top);
void extend_trail(Track *track, DsPoint place);
bool is_walking(const Track *track);
void pair_tops(DsTracker *tracker, const DsTop *tops, int count);
void review_tracks(DsTracker *tracker);
Track *hugger_of(const DsTracker *tracker, const Track *lost);
void forget(DsTracker *tracker, Track *track);
void find_owner(const DsTracker *tracker, Track *track);
void advance(Passage *passage, const Lines *lines, DsPoint place, double t);
void end_passage(Passage *passage);
void free_passage(Passage *passage);

static inline DsPoint minus(DsPoint a, DsPoint b) { return (DsPoint){a.x - b.x, a.y - b.y}; }
static inline DsPoint moved(DsPoint from, DsPoint way, double by) {
    return (DsPoint){from.x + way.x * by, from.y + way.y * by};
}
static inline double dot(DsPoint a, DsPoint b) { return a.x * b.x + a.y * b.y; }
static inline double cross(DsPoint a, DsPoint b) { return a.x * b.y - a.y * b.x; } /* positive if b is left of a */
static inline double length(DsPoint way) { return sqrt(dot(way, way)); }
static inline double distance(DsPoint a, DsPoint b) { return length(minus(a, b)); }
static inline DsPoint place_of(const DsTop *top) { return (DsPoint){top->x, top->y}; }

/* libm's fmin and fmax are calls, for the sake of NaNs that cannot arise here. */
static inline double square(double value) { return value * value; }
static inline double least(double a, double b) { return a < b ? a : b; }
static inline double most(double a, double b) { return a > b ? a : b; }
