/* What the parts of the mean field share.

   Each floor cell is a Bernoulli variable. A cue speaks for the cells near it: it is a camera's top, a person of the
   tick before moved on by their velocity, or a person of the tick after moved back. Only cells that hold a cue are
   candidates, so a tick costs what its people cost, however wide the floor.

   The nats and spreads were tuned together, on other seeds than those that scripts/accuracy_fusion.py reports. */
#pragma once
#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "api.h"

static const float CELL_M = FUSION_CELL_MM / 1000.f;
static const float BIRTH_NATS = -4.5f;    /* the log-odds of a cell that nobody was expected on */
static const float STAY_NATS = 2.2f;      /* and of the very place where someone was expected */
static const float FIRST_SPEED_M_S = 1.5f; /* the spread of a newcomer's velocity */
static const float MOST_LOOKS = 25;       /* the ticks over which it is judged whether something is a person */
/* In a crowd the detector cannot tell bodies apart, and calls heads things. There, whatever is tall is a person. */
static const float CROWD_COMPANY = 2.6f;
static const float TALL_M = 1.5f;

enum { PAST = -1, FUTURE = -2 }; /* the sources of cues that are not cameras, which count from 0 */
enum { BUCKETS = 64 };           /* of 1 m, each way; a wider floor wraps round */
enum { MOST_NEAR = 96, MOST_CLAIMS = 16 };
static_assert((BUCKETS & (BUCKETS - 1)) == 0, "buckets wrap round by a mask");

/* What is known of someone from earlier ticks. The motion is a Kalman filter whose axes share one covariance. */
typedef struct {
    float x, y, vx, vy, pp, pv, vv;
    float belief, looks;  /* the mean `body` of their recent tops, and how many those were */
    float hidden_s;       /* since they last had a top of their own */
    float slip_x, slip_y; /* what is left of a jump between two groups of cameras */
} history;

typedef struct cue {
    DsTop at;
    int source, group;
    float nats, weight, variance; /* it gives weight * (nats - misfit) to the cell that explains it */
    history past;                 /* not of a top */
    struct candidate *seeded;     /* the candidate that stands on it, if any */
    struct claim *claims;
    struct cue *next; /* in its bucket */
} cue;

/* That a person on a cell would explain a cue. */
typedef struct claim {
    cue *cue;
    float nats;
    float gain;         /* what other cells leave of those nats */
    float bid;          /* and what this one takes from them */
    struct claim *next; /* to the same cue */
} claim;

/* Expectations over the cells round a candidate. */
typedef struct {
    float touching, elbowing; /* people so near that it cannot hold another, or hardly a newcomer */
    float sharing;            /* their share of the bulk that is seen there */
    float screening;          /* people in view beside whom a detector would miss a head */
    float owners;             /* people whose load or hand it could be */
    float company;
} neighbourhood;

typedef struct candidate {
    cue *seed;         /* the most exact cue on the cell */
    const cue *likest; /* of the people who are expected near it; NULL if there are none */
    float bulk, empty; /* the nats that the grids' cells give for and against a body here */
    bool in_view;
    int watchers; /* the cameras that have it in view, and not behind something */
    float q, rank;
    neighbourhood round;
    int claim_count;
    claim claims[MOST_CLAIMS];
    DsTop person; /* these two are set if q is over a half */
    history history;
} candidate;

/* One tick. It has no more candidates than cues. */
typedef struct {
    cue *cues, *buckets[BUCKETS][BUCKETS];
    candidate *candidates;
    int cue_count, count;
    float step_s;
} slice;

struct fusion_field {
    int capacity, cameras;
    float past_weight, future_weight;
    slice slices[2], *now, *before;
    candidate **order;
};

static inline float square(float a) { return a * a; }
static inline float clamp(float a, float low, float high) { return a < low ? low : a > high ? high : a; }
static inline float at_least_0(float a) { return a > 0 ? a : 0; }
static inline int cell_of(float metres) { return (int)lrintf(metres / CELL_M); }
static inline bool is_top(const cue *k) { return k->source >= 0; }
static inline bool is_occupied(const candidate *c) { return c->q > 0.5f; }
/* From 0 beside one other person, whose rucksack it may be, to 1 in a crowd. */
static inline float crowdedness(const candidate *c) {
    return clamp((c->round.company - 1) / (CROWD_COMPANY - 1), 0, 1);
}
static inline cue **bucket(slice *tick, int column, int row) {
    return &tick->buckets[row & (BUCKETS - 1)][column & (BUCKETS - 1)];
}

/* cues.c */
void clear_slice(slice *tick);
void add_cue(const fusion_field *field, slice *tick, cue added);
int cues_near(slice *tick, float x, float y, float reach_m, cue *found[MOST_NEAR]);
void make_claims(slice *tick, candidate *c);
const claim *best_claim(const candidate *c, int source, const claim *except);

/* motion.c */
void add_people(const fusion_field *field, const slice *from, slice *to, int source);
void describe(slice *tick, candidate *c);
