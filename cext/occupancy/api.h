/* Estimates how many are inside a space whose counter makes errors, and learns those errors as it goes.

   The "net count" is entries less exits, with no floor at 0. The "offset" is the net count less the true count, which
   is the sum of all errors so far. A "period" is the time from one review to the next, and a "low" is a day's lowest
   net count.

   The state is stored field by field under the names below. To rename a field or change its meaning, raise FORMAT in
   occupancy.py and add a migration. A new field reads as 0 from an older store. */
#pragma once
#include <stdint.h>

enum {
    OCCUPANCY_REVIEW_S = 600,
    OCCUPANCY_CELLS = 128,
    OCCUPANCY_FILTERS = 160,
    OCCUPANCY_TERMS = 4,
    OCCUPANCY_HALF_HOURS = 336,   /* a week */
    OCCUPANCY_DIARY_PERIODS = 432 /* three days */
};

/* belief.c: the probability of each count. Cell i stands for `step` counts, from first + i * step on. */
typedef struct {
    double first, step;
    float chance[OCCUPANCY_CELLS];
} occupancy_belief;

/* drift.c: one Kalman filter, which assumes one kind of place and one kind of counter. */
typedef struct {
    int place, counter;          /* as numbered in hypotheses.h */
    float mean[OCCUPANCY_TERMS]; /* of the offset, the bias, the level and the swing */
    float covariance[OCCUPANCY_TERMS][OCCUPANCY_TERMS];
    float log_likelihood; /* of the lows so far, less that of the best filter */
} occupancy_filter;

/* What a day's traffic is like. */
typedef struct {
    double crossings;
    double rise;       /* how many more were inside at its fullest than at its low */
    double outgoers;   /* how many more were inside at its quietest than at its low: they sleep here and go out */
    double most_exits; /* in one period */
    double all_hours;  /* 1 if people never stopped coming and going for long, else 0 */
} occupancy_traffic;

/* What the filters say together, each weighted by its probability. */
typedef struct {
    double offset, offset_variance; /* at the last observation */
    double bias, bias_variance;     /* the offset's mean change for each crossing */
    double error_rate;              /* the variance of that change */
    double burst_chance;            /* of a burst of errors on any one day */
    double hidden_people;           /* how much of the offset may really be people who never all leave */
    int has_residents;              /* more likely than not */
    double empties_chance;          /* that this place empties on most days */
    double faultless_chance;        /* that the counter has made no error since the count was last known */
} occupancy_verdict;

/* drift.c: what the lows say of the counter's errors. */
typedef struct {
    occupancy_filter filters[OCCUPANCY_FILTERS];
    double origin;      /* the filters' offsets are measured from this, since a float could not hold years of errors */
    double first_count; /* how many were inside when learning began */
    double first_low;
    int lows;                /* observed so far */
    double known_offset;     /* when someone last counted the people inside */
    int has_erred;           /* the net count has been below that, which a faultless counter cannot give */
    int may_be_unsound;      /* there are signs short of that proof, such as a low that is absurdly high */
    occupancy_traffic usual; /* the mean of recent days */
    occupancy_verdict verdict;
} occupancy_drift;

/* habits.c: sums over past periods, in which older ones count for less. */
typedef struct {
    float periods, went_in, went_out, present;
} occupancy_tally;

typedef struct {
    occupancy_tally week[OCCUPANCY_HALF_HOURS], overall;
} occupancy_habits;

/* diary.c: the periods since the last observation, kept until hindsight can tell how many were inside. */
typedef struct {
    float went_in, went_out;
    uint16_t half_hour;
    uint8_t is_closed, is_untimed;
} occupancy_diary_period;

typedef struct {
    occupancy_diary_period periods[OCCUPANCY_DIARY_PERIODS]; /* periods[length] is the one in progress */
    int length;
    int search_from;       /* the periods before this were searched for the last low */
    int days;              /* with any crossings, since learning began */
    int fullest_half_hour; /* of the day */
    double first_net;      /* the net count before the first period */
    double crossings;
    double more_inside, more_traffic; /* in the rest of the day than round the low, summed over recent days */
    double outage_variance;           /* what outages have added to the variance of the offset */
} occupancy_diary;

/* trust.c: how far the count may be corrected. */
typedef enum {
    OCCUPANCY_TRUSTED, /* not at all, since the counter may well be faultless */
    OCCUPANCY_DOUBTED, /* by one person */
    OCCUPANCY_ERRING   /* by any number */
} occupancy_trust;

typedef struct {
    occupancy_belief belief;
    occupancy_drift drift;
    occupancy_habits habits;
    occupancy_diary diary;
    double event_chance;          /* that people are staying far longer than usual, as at a party */
    double overdue_exits;         /* for each person, how many would be usual in the time since the last crossing */
    double unseen_in, unseen_out; /* the most who may have come and gone in this outage */
    double plain_count;           /* what the count would be with no corrections since it was last set */
    int has_corrected;            /* the count differs from `plain_count` */
    occupancy_trust trust;
    int is_after_rush;            /* a crowd has left at once, and some still seem to remain */
    int had_exits;                /* in the last period */
} occupancy_state;

/* What has happened since the last call. */
typedef struct {
    double went_in, went_out;
    double count;      /* as it is now shown */
    int has_hit_floor; /* an exit found the count at 0 */
    int half_hour;     /* of the local week */
    int is_closed;     /* by its opening hours */
    int is_untimed;    /* some crossings may be missing, or known only from a door's totals */
    float lost;        /* the share of the time for which some are missing for good */
} occupancy_period;

typedef struct {
    int64_t count, low, high;
} occupancy_estimate;

void occupancy_start(occupancy_state *state);

/* Whether a stored state is safe to go on from. */
int occupancy_is_valid(const occupancy_state *state);

/* Call it every OCCUPANCY_REVIEW_S. */
occupancy_estimate occupancy_review(occupancy_state *state, const occupancy_period *period);

/* The count is to be `period->count` from now on. If someone has seen that it is so, the errors are learnt from it. */
void occupancy_set(occupancy_state *state, const occupancy_period *period, int is_seen);
