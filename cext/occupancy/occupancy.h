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

typedef struct {
    double crossings, outage_variance; /* since the last observation */
    double sum;
    int is_exact; /* `sum` is the offset itself. Otherwise it is a daily low, which the rest describes. */
    int is_quiet, is_lull;            /* next to nobody crossed near it; far fewer did than in the rest of the day */
    int is_all_hours;                 /* the traffic never stopped for long */
    int are_stays_brief;              /* at this place, as a rule */
    double most_exits;                /* in one period */
    double passers, passers_variance; /* how many the traffic says were passing through */
    double rise, outgoers;            /* how many more were inside at the day's fullest, and at its quietest */
} Observation;

int drift_is_valid(const Drift *drift);
void drift_start(Drift *drift, double count);
void drift_observe(Drift *drift, Observation observation);

void habits_add(Habits *habits, int half_hour, double went_in, double went_out, double present);
void habits_fade(Habits *habits);
int habits_are_stays_brief(const Habits *habits);
double habits_leaving(const Habits *habits, int half_hour, int is_closed);
double habits_arriving(const Habits *habits, int half_hour);
int habits_fullest_half_hour(const Habits *habits);

int diary_is_valid(const Diary *diary);
void diary_add(Diary *diary, const occupancy_period *period);
double diary_net(const Diary *diary, int length);
int diary_is_day_over(const Diary *diary, const Drift *drift);
void diary_close_day(Diary *diary, Drift *drift, Habits *habits);
void diary_close_at_count(Diary *diary, Drift *drift, Habits *habits, double count);
