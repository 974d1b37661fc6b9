/* What the files of this folder share. api.h explains the words. */
#pragma once
#include "api.h"

enum { PERIODS_AN_HOUR = 3600 / OCCUPANCY_REVIEW_S, HALF_HOURS_A_DAY = 48 };

typedef occupancy_belief Belief;
typedef occupancy_diary Diary;
typedef occupancy_diary_period Period;
typedef occupancy_drift Drift;
typedef occupancy_filter Filter;
typedef occupancy_habits Habits;
typedef occupancy_state State;
typedef occupancy_tally Tally;
typedef occupancy_traffic Traffic;
typedef occupancy_verdict Verdict;

static inline double square(double value) { return value * value; }

void belief_set(Belief *belief, double count);
void belief_blend(Belief *belief, double low, double high, double weight);
void belief_spread(Belief *belief, double gained, double lost);
void belief_floor(Belief *belief, double fewest);
double belief_scale(Belief *belief);
double belief_count(const Belief *belief, int cell);
double belief_quantile(const Belief *belief, double share);

/* A day's low, or an owner's count. */
typedef struct {
    double net;             /* the net count at the low, or the offset itself if `is_exact` */
    int is_exact;           /* someone has counted the people inside; only the crossings and the outages then apply */
    Traffic traffic;        /* its crossings are those since the last observation */
    double outage_variance; /* that outages have added to the offset since then */
    int is_quiet;           /* next to nobody crossed near the low */
    int is_lull;            /* far fewer crossed near it than in the rest of the day */
    int are_stays_brief;    /* at this place, as a rule */
    double visitors, visitors_variance; /* how many the traffic says were inside at the low */
} Observation;

int drift_is_valid(const Drift *drift);
void drift_start(Drift *drift, double count);
void drift_observe(Drift *drift, Observation observation);

void habits_add(Habits *habits, int half_hour, double went_in, double went_out, double present);
void habits_fade(Habits *habits);
double habits_mean_stay_h(const Habits *habits);
double habits_leaving(const Habits *habits, int half_hour, int is_closed);
double habits_arriving(const Habits *habits, int half_hour);
int habits_fullest_half_hour(const Habits *habits);

int diary_is_valid(const Diary *diary);
void diary_add(Diary *diary, const occupancy_period *period);
double diary_net(const Diary *diary, int length);
int diary_is_day_over(const Diary *diary, const Drift *drift);
void diary_close_day(Diary *diary, Drift *drift, Habits *habits);
void diary_close_at_count(Diary *diary, Drift *drift, Habits *habits, double count);

void trust_check_floor(State *state, const occupancy_period *period);
void trust_review(State *state);
double trust_limit(const State *state, double count);
